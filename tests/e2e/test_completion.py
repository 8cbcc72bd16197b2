import asyncio
import os
import sys
from pathlib import Path

import pytest

from prime_tui.cli.arguments.parser import parse
from prime_tui.cli.commands.shell_completion import complete


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("s", "status send stop serve shutdown search skills schedule"),
        ("harness r", "reject reopen rollback remove"),
        ("--sa", "--sandbox"),
        ("go --thinking m", "minimal medium max"),
        ("harness rollback --r", "--reason"),
        ("export x --format ", "jsonl md html atif"),
        ("export --format md ", "first"),
        ("-r f", "first"),
        ("send first ", ""),
    ],
)
async def test_what_is_offered(line, offered, home, session, project, run, capsys, monkeypatch):
    await session.rename("first")
    await run("1")
    monkeypatch.chdir(project)
    await complete(home, parse(["completion", "bash", "--", *line.split(" ")]))
    assert capsys.readouterr().out.split() == offered.split()


async def test_bash_runs_the_script():
    script = 'eval "$(prime-tui completion bash)"; COMP_WORDS=(prime-tui schedule c); COMP_CWORD=2; _prime_tui; echo "${COMPREPLY[@]}"'
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shell = await asyncio.create_subprocess_exec("bash", "-c", script, env=environment, stdout=asyncio.subprocess.PIPE)
    assert (await shell.communicate())[0] == b"cancel\n"
