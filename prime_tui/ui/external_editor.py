"""Hands the terminal to $EDITOR. Agents go on meanwhile."""

import asyncio
import os
import shlex
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App

from prime_tui.support.errors import PrimeError
from prime_tui.support.text_files import read_text

# Most editors take +LINE before the path.
_WAYS_TO_A_LINE = {
    **dict.fromkeys(("code", "code-insiders", "codium", "cursor"), ("--goto", "{path}:{line}")),
    **dict.fromkeys(("subl", "zed", "hx"), ("{path}:{line}",)),
}


async def edit_text(app: App[Any], text: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "prompt.md")
        path.write_text(text, encoding="utf-8", errors="replace")
        if status := await _run_editor(app, [str(path)]):
            raise PrimeError(f"{_command()} ended with status {status}, so the text is unchanged. Is $EDITOR right?")
        return read_text(path).rstrip("\n")


async def edit_file(app: App[Any], path: Path, line: int) -> None:
    way = _WAYS_TO_A_LINE.get(os.path.basename(_command().split()[0]), ("+{line}", "{path}"))
    if status := await _run_editor(app, [each.format(path=path, line=line) for each in way]):
        raise PrimeError(f"{_command()} ended with status {status}. Is $EDITOR right?")


def _command() -> str:
    return (os.environ.get("VISUAL") or os.environ.get("EDITOR") or "").strip() or "vi"


async def _run_editor(app: App[Any], arguments: list[str]) -> int:
    # Nothing may be raised inside `suspend`, which would leave the terminal to the editor for good.
    with app.batch_update(), app.suspend():
        process = await asyncio.create_subprocess_shell(f"{_command()} {shlex.join(arguments)}")
        return await process.wait()
