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


async def edit_text(app: App[Any], text: str) -> str:
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "prompt.md")
        path.write_text(text, encoding="utf-8", errors="replace")
        # Nothing may be raised inside `suspend`, which would leave the terminal to the editor for good.
        with app.batch_update(), app.suspend():
            process = await asyncio.create_subprocess_shell(f"{command} {shlex.quote(str(path))}")
            status = await process.wait()
        if status:
            raise PrimeError(f"{command} ended with status {status}, so the text is unchanged. Is $EDITOR right?")
        return read_text(path).rstrip("\n")
