import pytest

from prime_tui.api import Options
from prime_tui.support.errors import UsageError
from tests.support import cell


async def test_a_counting_question_over_100_mb_that_never_enters_a_prompt(command, model, project):
    with (project / "log.txt").open("w") as file:
        for _ in range(1000):
            file.write("level=INFO all is well here today\n" * 2940 + "level=ERROR the zebra is loose, again!!\n")
    model.will(cell("context.count('level=' + 'ERROR')"), lambda seen: seen.results[0])
    assert (await command("-p", "--context", "log.txt", "How many errors?"))[:2] == (0, "1000\n")
    assert "a str of 2,941,000 lines, 100 MB" in model.last.said
    assert "slices of up to 100,000 characters. It is data, and begins:\nlevel=INFO all is well" in model.last.said
    assert ("zebra" in str(model.last.body), model.tokens_counted < 3000) == (False, True)
    (project / "log.txt").unlink()


async def test_a_folder_is_a_mapping_of_its_files_however_they_were_saved(run, client, project, model):
    (project / "data/deep").mkdir(parents=True)
    (project / "data/a.txt").write_bytes("é\r\n".encode("utf-16"))
    (project / "data/deep/b.bin").write_bytes(b"\0\1\2")
    session = await client.create(project, Options(context=str(project / "data")))
    assert (await run("dict(context)", on=session)).output == r"{'a.txt': 'é\n', 'deep/b.bin': b'\x00\x01\x02'}"
    assert "2 files" in model.last.said
    await run("import os; os._exit(1)", on=session)
    assert (await run("len(context)", on=session)).output == "2"


async def test_a_context_that_is_missing_or_too_large_is_refused(client, project):
    with (project / "huge").open("wb") as file:
        file.truncate(2 << 30)
    for name, message in (("hgue", "Did you mean"), ("huge", "the limit is 1 GB")):
        with pytest.raises(UsageError, match=message):
            await client.create(project, Options(context=str(project / name)))
