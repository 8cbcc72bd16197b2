"""What is written is what runs."""

import ast
import json
import random
import shlex

import pytest

from prime_tui.repl.source import to_python

PIECES = [
    *(">>> f(1)\n", "    >>> f(1)\n", "    ... g()\n", "In [1]: x\n", "   ...: y\n", "   \n", "\t\n", "\n"),
    *("!ls\n", "x = !ls\n", "%time x\n", "%%bash\n", "%%writefile other\n", "x?\n", "# note\n", "EOF \n"),
    *("\t", "    ", "\\", "\\\n", "\\n", "'''", '"""', "'", '"', "\r\n", "\f", "\u2028", "\x85", "é😀"),
    *("{x}", "{{x}}", "$x", "${x}", "`x`", "=======\n", "<<<<<<< SEARCH\n", ">>>>>>> REPLACE\n", "word", "("),
]


def awkward(seed):
    choose = random.Random(seed)
    return "first\n" + "".join(choose.choices(PIECES, k=choose.randint(1, 25))) + "\n"


def literal(text, quote):
    """As a model writes one: over several lines, with only what must be escaped."""
    return quote + text.replace("\\", "\\\\").replace("\r", "\\r").replace(quote[0], "\\" + quote[0]) + quote


def routes(text, name):
    """Cells that should each leave exactly this text in a file."""
    single, double = literal(text, "'''"), literal(text, '"""')
    write = f"open('{name}', 'w', newline='').write"
    return {
        "python": f"_ = {write}({single})",
        "beside a command": f"!true\n_ = {write}({double})\nx = !true",
        "in a block with a magic": f"if True:\n    %env A=1\n    _ = {write}({single})",
        "in an indented cell": f"    x = 1\n    _ = {write}({double})",
        "under %%time": f"%%time\n_ = {write}({single})",
        "edit": f"await edit('{name}', '', {double})",
        "edit without await": f"edit('{name}', '', {single})\n!true",
        "bash": f"await bash({literal(f'printf %s {shlex.quote(text)} > {name}', chr(34) * 3)})",
        "%%writefile": f"%%writefile {name}\n{text}",
        "%%writefile after code": f"x = 1\n%%writefile -a {name}\n{text}",
        "%%edit": f"%%edit {name}\n<<<<<<<<< SEARCH\n=========\n{text}>>>>>>>>> REPLACE\n!true",
        "%%bash": f"%%bash\ncat > {name} <<'EOF'\n{text}EOF",
        "! with a here-document": f"x = 1\n!cat > {name} <<'EOF'\n{text}EOF\nx = 2",
    }


async def test_awkward_text_reaches_a_file_unchanged_by_every_route(run, project):
    cases = [
        (f"{seed}-{number}.txt", route, awkward(seed))
        for seed in range(15)
        for number, route in enumerate(routes("", ""))
    ]
    cells = [routes(text, name)[route] for name, route, text in cases]
    for code in cells[: len(routes("", ""))]:
        assert (await run(code)).status == "ok", code
    # The rest go through the same shell, without a turn of the model for each.
    (project / "cells.json").write_text(json.dumps(cells[len(routes("", "")) :]))
    result = await run("""
shell = get_ipython()
for code in json.load(open("cells.json")):
    assert (await shell.run_cell_async(code, transformed_cell=shell.transform_cell(code))).success, code
""")
    assert result.status == "ok", result.output[-2000:]
    for name, route, text in cases:
        assert (project / name).read_bytes().decode() == text, route


def test_no_string_or_body_is_changed_over_many_seeds():
    for seed in range(500):
        text = awkward(seed)
        for route, code in routes(text, "name").items():
            strings = [each.value for each in ast.walk(ast.parse(to_python(code))) if isinstance(each, ast.Constant)]
            written = {"bash": shlex.quote(text), "under %%time": literal(text, "'''")}.get(route, text)
            assert any(written in each for each in strings if isinstance(each, str)), (seed, route)


async def test_a_line_of_a_cell_keeps_its_number(run):
    output = (await run("!echo a \\\n  b\n!python3 -c \"\nprint('c')\n\"\n1 / 0")).output
    assert output.startswith("a b\nc\n")
    assert "line 6" in output


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("!echo xx | grep -E 'x{2}'", "xx"),
        ("!echo a b | awk '{print}'", "a b"),
        ("!for f in one; do echo $f ${f}; done", "one one"),
        ("!f=two; echo $f '$f' {f,f} '{{.Id}}' {nothing}", "two $f f f {{.Id}} {nothing}"),
        ("!echo {f} $f.txt '{f.upper()}' {n + 1:02}", "$ echo py py.txt 'PY' 04\npy py.txt PY 04"),
        ("def show(word):\n    !echo $word\nshow('local')", "$ echo local\nlocal"),
        ("lines = !echo {n}\nlines", "$ echo 3\n['3']"),
        ("!echo a | sed -n '1{p}'", "a"),
        ("!echo {len(f)}", "$ echo 2\n2"),
        ("!echo '<<EOF'\nprint('''a\nEOF\n''', end='')", "<<EOF\na\nEOF"),
        ("!cat <<'END-1' - <<B\n{n}\nEND-1\n{f}\nB\nn", "{f}\n3"),
        (">>> n + 1", "4"),
        ("mkdir made\n", ""),
    ],
)
async def test_only_a_cells_own_variables_are_put_in_a_command_and_it_is_then_shown(run, code, output):
    await run("f, n, p = 'py', 3, 'q'")
    assert (await run(code)).output == output


@pytest.mark.parametrize(
    ("code", "closes"),
    [
        ('text = """\ndef f():\n    """Say hi."""\n    return 1\n"""', 3),
        ('text = """\ndef f():\n    """\n    Say hi now.\n    """\n    return 1\n"""', 3),
        ("await edit('a', '''x = 'a'''', 'b')", 1),
        ('x = 1\nawait bash("echo "hi there"")', 2),
        ('text = """\nfine\n"""\nif text\n    pass\nmore = """x"""', None),
        ('x = ("""a""" f"{1}", """x = """, """b""")\ny = 1 +', None),
    ],
)
async def test_a_string_that_closed_early_is_diagnosed(run, code, closes):
    output = (await run(code)).output
    assert "Error" in output
    assert (f"on line {closes} that was meant" in output) if closes else ("closes early" not in output)
