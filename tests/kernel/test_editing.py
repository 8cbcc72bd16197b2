import pytest

from prime_tui.repl import mismatch

CODE = """\
class Store:
    def load(self, path, default=None):
\t\treturn self.read(path) or default

    def save(self, path):
        title = "caf\u00e9\u00a0menu"
        return re.sub(r"\\bold\\b", "new", title)
"""


def blocks(name, *pairs):
    return f"%%edit {name}\n" + "".join(f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n" for old, new in pairs)


async def test_read_numbers_lines_and_says_how_to_get_those_that_did_not_fit(run, project, configure):
    configure({"kernel.output_limit": 1000})
    (project / "a.txt").write_bytes("one\r\ntwo\r\nthrée\r\n".encode("utf-16"))
    (project / "long.txt").write_text("".join(f"line {n}\n" for n in range(1, 501)))
    assert (await run("read('a.txt', 2, 3)\nfor _ in 'x': read('a.txt', end=1)\nread('a.txt', -1)")).output == (
        "2|two\n3|thrée\n1|one\n3|thrée"
    )
    *_, last, advice = (await run("read('long.txt')")).output.splitlines()
    following = int(last.partition("|")[0]) + 1
    assert advice == f"[Lines {following}-500 of 500 did not fit: read('long.txt', {following})]"
    assert (await run("'500|line 500' in read('long.txt')")).output == "True"
    assert "has 3 lines" in (await run("read('a.txt', 9)")).output


async def test_writefile_makes_folders_appends_and_shows_as_a_diff(run, project):
    result = await run("%%writefile new dir/a.js\nconst a = `${b}\\n`;")
    assert (result.output, result.actions[0].kind) == ("wrote new dir/a.js: +1 -0", "edit")
    assert result.actions[0].detail.endswith("+const a = `${b}\\n`;")
    await run("%%writefile -a 'new dir/a.js'\n\n  more\n")
    await run("%%writefile pkg/__init__.py")
    assert (project / "new dir/a.js").read_text() == "const a = `${b}\\n`;\n\n  more\n"
    assert (project / "pkg/__init__.py").read_text() == ""
    assert "went into the file" in (await run("%%writefile one\n1\n%%writefile two\n2")).output


async def test_edit_blocks_apply_all_or_none(run, project):
    (file := project / "a.txt").write_bytes(b"x = 1\r\nmax = 1\r\ngone\r\nlast")
    good = [("x = 1\n", "x = 2\ny = 3\n"), ("gone\n", ""), ("last\n", "end\n"), ("max\n", "min\n")]
    failed = await run(blocks("a.txt", *good, ("x = 9\n", "")) + "!touch ran")
    assert failed.output.startswith("EditError: a.txt is unchanged. The other blocks match")
    assert "block 5 is not in a.txt" in failed.output
    assert (file.read_bytes(), (project / "ran").exists()) == (b"x = 1\r\nmax = 1\r\ngone\r\nlast", False)
    result = await run(blocks("a.txt", *good) + blocks("b.txt", ("", "new\n")) + "!cat b.txt")
    assert result.output == "edited a.txt: +4 -4\ncreated b.txt: +1 -0\nnew"
    assert file.read_bytes() == b"x = 2\r\ny = 3\r\nmin = 1\r\nend"
    assert "has no line >>>>>>> REPLACE" in (await run("%%edit a.txt\n<<<<<<< SEARCH\nend\n=======\n")).output


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Changes\n=======\n\nold\n", "Changes\n=======\n\nnew\n"),
        ("<<<<<<< parent\nours\n=======\ntheirs\n>>>>>>> child\n", "both\n"),
        ("old\n", "History\n=======\nnew\n"),
    ],
)
async def test_a_block_can_hold_a_line_like_its_divider(run, project, old, new):
    (project / "a.rst").write_text(f"top\n{old}end\n")
    await run(blocks("a.rst", (old, new)))
    assert (project / "a.rst").read_text() == f"top\n{new}end\n"


@pytest.mark.parametrize(
    ("wanted", "diagnosis"),
    [
        ("        return self.read(path)", "Line 3 has an indent of 2 tabs, where yours has 8 spaces."),
        ("default=None):\n    return self.read", "Line 3 has an indent of 2 tabs, where yours has 4 spaces."),
        ('"café menu"', "U+00A0 NO-BREAK SPACE) after '       title = \"café', where yours has 1 space"),
        ('"cafe\u0301\u00a0menu"', "U+0301 COMBINING ACUTE ACCENT"),
        ('re.sub(r"\bold\b"', "U+0008 control character"),
        ("class Store: \n    def load(", "Line 1 has nothing after 'class Store:', where yours has 1 space."),
        ("or default\n    def save(self, path):", "Your text leaves out line 4: ''"),
        ("def save(self, file):", "5|    def save(self, path):"),
        ("5|    def save(self, path):", "Leave out the line numbers"),
        ("import json", "Nothing in the file is like it."),
    ],
)
def test_a_miss_finds_the_place_and_names_the_difference(wanted, diagnosis):
    assert diagnosis in mismatch.explain(
        (CODE + "def other(self):\n    return self\n" * 300).split("\n"), wanted.split("\n")
    )


async def test_each_edit_reports_itself_once_and_warns_of_what_it_broke(run, project):
    for name, text in {"a.py": "x = 1\n", "a.json": '{"a": 1}', "a.toml": "a = 1", "b.json": "// note\n1"}.items():
        (project / name).write_text(text)
    assert (await run("await edit('b.json', '1', '2')")).output == "edited b.json: +1 -1"
    code = r"""
await edit('a.py', '1', '("\bword"')
await edit('a.json', '1', '1,')
await edit('a.toml', '1', '')
await edit('a.toml', 'missing', '')
"""
    lines = (await run(code)).output.splitlines()
    assert [line.partition(":")[0] for line in lines[:7]] == [
        *("edited a.py", "Warning", "Warning", "edited a.json", "Warning", "edited a.toml", "Warning")
    ]
    assert "U+0008 on line 1. If you meant the text \\b" in lines[1]
    assert all("no longer parses" in lines[index] for index in (2, 4, 6))


@pytest.mark.parametrize(
    ("text", "old", "diagnosis"),
    [
        ("<<<<<<< a\nmine\n=======\ntheirs\n>>>>>>> b\n", "<<<<<<< a\nmine\n=======\ntheir\n>>>>>>> b\n", "'theirs'"),
        ("if x:\n        go()\n", "    go()\n", "an indent of 8 spaces, where yours has 4 spaces"),
        ("max_x = 10\n", "x = 1\n", "1|max_x = 10"),
    ],
)
async def test_a_block_that_only_nearly_matches_changes_nothing(run, project, text, old, diagnosis):
    (project / "a.txt").write_text(text)
    assert diagnosis in (await run(blocks("a.txt", (old, "new\n")))).output
    assert (project / "a.txt").read_text() == text


async def test_a_path_keeps_its_dollar_and_a_large_rewrite_is_counted_without_a_whole_diff(run, project):
    (project / "users.$id.csv").write_text("".join(f"{n},a\n" for n in range(20_000)))
    body = "".join(f"{n},{'ab'[n % 2]}\n" for n in range(20_000))
    result = await run(f"id = 3\n%%writefile users.$id.csv  # the route\n{body}", timeout=60)
    assert (result.output, (project / "users.$id.csv").read_text()) == ("wrote users.$id.csv: +10000 -10000", body)
