import base64
import codecs
import io
import os
import sys

import pytest
from PIL import Image

from prime_tui.api import Options
from prime_tui.core.images import MAX_BYTES, MAX_SIDE


async def test_edit_keeps_line_endings_marks_encodings_modes_and_links(run, project):
    files = {
        "crlf": (b"a\r\nold\r\nend\r\n", b"a\r\nnew\r\nline\r\nend\r\n"),
        "mixed": (b"a\nold\r\nend\n", b"a\nnew\r\nline\r\nend\n"),
        "bom": (codecs.BOM_UTF8 + b"old\nend", codecs.BOM_UTF8 + b"new\nline\nend"),
        "utf16": ("é old\r\nend".encode("utf-16"), "é new\r\nline\r\nend".encode("utf-16")),
        "utf32": ("é old\nend".encode("utf-32"), "é new\nline\nend".encode("utf-32")),
        "unmarked": ("é old\nend".encode("utf-16-le"), "é new\nline\nend".encode("utf-16-le")),
        "cyrillic": ("Привет old\nend".encode("cp1251"), "Привет new\nline\nend".encode("cp1251")),
        "latin": (b"caf\xe9 old\nend", b"caf\xe9 new\nline\nend"),
    }
    for name, (before, _) in files.items():
        (project / name).write_bytes(before)
        (project / name).chmod(0o751)
        (project / f"{name}.link").symlink_to(name)
    result = await run(f"for name in {list(files)}: await edit(name + '.link', 'old\\nend', 'new\\nline\\nend')")
    assert result.status == "ok", result.output
    for name, (_, after) in files.items():
        assert (project / name).read_bytes() == after
        assert (project / name).stat().st_mode & 0o777 == 0o751
        assert (project / f"{name}.link").is_symlink()
    assert (result.actions[0].summary, result.actions[0].detail.splitlines()[2:5]) == (
        "+2 −1",
        ["-old", "+new", "+line"],
    )


async def test_the_host_names_the_encoding_of_a_file_that_a_kernel_reads(run, client, project):
    (project / "a.txt").write_bytes("# äöüß\n".encode("cp1252"))
    session = await client.create(project, Options(context=project / "a.txt"))
    assert (await run("print(context, read('a.txt'), sep='')", on=session)).output.strip() == "# äöüß\n1|# äöüß"


async def test_a_missing_or_ambiguous_match_shows_the_nearest_lines(run, project):
    text = "import os\n\ndef load(path):\n    return open(path)\n\ndef save(path):\n    return open(path)\n"
    (project / "io.txt").write_text(text)
    missing = (await run("await edit('io.txt', 'def save(file):', '')")).output
    assert "6|def save(path):" in missing
    twice = (await run("await edit('io.txt', 'return open(path)', '')")).output
    assert all(part in twice for part in ("2 times", "4|  ", "7|  "))
    assert "Did you mean io.txt?" in (await run("await edit('oi.txt', 'a', 'b')")).output
    assert "already has content" in (await run("await edit('io.txt', '', 'b')")).output
    assert (project / "io.txt").read_text() == text


async def test_edit_can_create_a_file_and_replace_every_match(run, project):
    await run("await edit('new/a.txt', '', 'x x'); await edit('new/a.txt', 'x', r'\\1', replace_all=True)")
    assert (project / "new/a.txt").read_text() == r"\1 \1"


async def test_a_large_image_is_shrunk_and_a_false_one_refused(run, project, model):
    Image.frombytes("RGB", (3000, 2000), os.urandom(18_000_000)).save(project / "big.bmp")
    (project / "false.png").write_text("not a picture")
    await run("await attach_image('big.bmp')")
    data = base64.b64decode(model.last.texts("image")[0])
    assert len(data) <= MAX_BYTES
    assert max(Image.open(io.BytesIO(data)).size) <= MAX_SIDE
    assert "ValueError: false.png is not a PNG" in (await run("await attach_image('false.png')")).output


@pytest.mark.parametrize("show", ["plt.show()", ""])
async def test_plots_reach_the_model_as_images(run, client, project, model, show):
    session = await client.create(project, Options(python=sys.executable))
    code = f"import os, matplotlib.pyplot as plt\nplt.plot([1, 2]); print(os.environ.get('MPLBACKEND'))\n{show}"
    result = await run(code, on=session)
    assert result.output.startswith("None")
    assert len(model.last.texts("image")) == 1
