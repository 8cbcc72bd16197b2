"""Copies with a native tool, tmux or the terminal, and says which one was used."""

import asyncio
import os
import shutil
from collections.abc import Callable

_TOOLS = (
    ("pbcopy", None),
    ("wl-copy", "WAYLAND_DISPLAY"),
    ("xclip -selection clipboard", "DISPLAY"),
    ("xsel --clipboard --input", "DISPLAY"),
)


async def copy(text: str, send_to_terminal: Callable[[str], None]) -> str:
    """Returns what to tell the user."""
    # Over SSH, a native tool would fill the wrong machine's clipboard.
    if "SSH_CONNECTION" not in os.environ:
        for command, needs in _TOOLS:
            if (needs is None or os.environ.get(needs)) and await _pipe(command, text):
                return "Copied."
    send_to_terminal(text)
    is_in_tmux = os.environ.get("TMUX")
    if is_in_tmux and (await _pipe("tmux load-buffer -w -", text) or await _pipe("tmux load-buffer -", text)):
        return "Copied to the tmux buffer, and to the clipboard if tmux and your terminal allow it."
    return "Sent to your terminal, which copies it if it allows OSC 52."


async def _pipe(command: str, text: str) -> bool:
    if not shutil.which(command.split(maxsplit=1)[0]):
        return False
    pipes = asyncio.subprocess
    process = await asyncio.create_subprocess_exec(
        *command.split(), stdin=pipes.PIPE, stdout=pipes.DEVNULL, stderr=pipes.DEVNULL
    )
    try:
        await asyncio.wait_for(process.communicate(text.encode(errors="replace")), 2)
    except TimeoutError:
        process.kill()
    return await process.wait() == 0
