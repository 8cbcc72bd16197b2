"""The manual's cells run, its files load and its command lines parse. test_python.py runs its programs."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from prime_tui.api import CellResult, Options
from prime_tui.cli.arguments.parser import parse
from prime_tui.core.config import load_config, load_toml
from prime_tui.evals.task_file import read_suite
from prime_tui.ui.themes import Palette
from tests.docs.pages import PAGES, examples
from tests.support import bodies, cell
from tests.support.agents import cast

PAGES_OF_PROGRAMS = {"python", "reference/python", "reference/evals", "reference/extensions"}
CELLS = examples("python", *sorted(set(PAGES) - PAGES_OF_PROGRAMS))


@pytest.mark.parametrize("name", CELLS)
async def test_a_cell_runs(name, client, project, model, configure, ask):
    server = Path(__file__).parents[1] / "support/mcp_server.py"
    configure({"mcp.lab.command": sys.executable, "mcp.lab.args": ["-P", str(server), "stdio"]})
    (project / "notes.txt").write_text("TODO\n")
    session = await client.create(project, Options(context=str(project / "notes.txt")))
    model.otherwise = cast(root=[cell(CELLS[name])])
    await ask(session)
    [result] = await bodies(session, CellResult)
    assert result.status == "ok", result.output


@pytest.mark.parametrize("name", examples("toml"))
def test_a_config_or_a_theme_loads(name, home):
    home.config_file.write_text("")
    without, text = load_config(home), examples("toml")[name]
    home.config_file.write_text(text)
    assert (load_toml(Palette, home.config_file) if "background" in text else load_config(home)) != without


async def test_the_extension_and_the_markdown_files_load(home, session, run):
    short_command, command, spec = examples("markdown", "extensions", "reference/extensions").values()
    [extension] = examples("python", "reference/extensions").values()
    for name, text in {
        "commands/short.md": short_command,
        "commands/review.md": command,
        "agents/critic.md": spec,
        "extensions/tickets.py": extension,
    }.items():
        (home.config_dir / name).parent.mkdir(exist_ok=True)
        (home.config_dir / name).write_text(text)
    assert [(each.is_in_force, each.problems) for each in await session.extensions.listing(())] == [(True, ())] * 4
    assert "time zones" in (await run('await ticket("T-1")')).output


def test_every_command_line_parses():
    scripts = "".join((examples("sh") | examples("python", "reference/evals")).values())
    lines = [
        shlex.split(each.partition(" < ")[0], comments=True) for each in re.findall(r"prime-tui(?![\[-])(.*)", scripts)
    ]
    [editor] = json.loads(examples("json", "editors")["editors-1"])["agent_servers"].values()
    assert len([parse(words) for words in [*lines, editor["args"]]]) > 10


def test_the_task_file_loads(tmp_path):
    for name in ("logs/app.log", "parser/dates.py", "grade.sh"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")
    (tmp_path / "tasks.jsonl").write_text(examples("json", "evals")["evals-1"])
    assert [each.id for each in read_suite(tmp_path / "tasks.jsonl").tasks] == ["errors", "parser"]


def test_the_script_that_makes_a_suite_makes_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(examples("python", "reference/evals")["reference/evals-1"].replace("2_000_000", "2_000"), {})
    assert len(read_suite(tmp_path / "long/tasks.jsonl").tasks) == 50
