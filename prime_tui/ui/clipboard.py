"""Copies with a native tool, tmux or the terminal, and says which one was used. Reads an image with a native tool."""

import asyncio
import contextlib
import os
import re
import shutil
from collections.abc import Callable

from prime_tui.core.images import MAX_FILE_BYTES
from prime_tui.support.errors import PrimeError

_TOOLS = (
    ("pbcopy", None),
    ("wl-copy", "WAYLAND_DISPLAY"),
    ("xclip -selection clipboard", "DISPLAY"),
    ("xsel --clipboard --input", "DISPLAY"),
)
_IMAGE_TOOLS = (
    (("osascript", "-e", "the clipboard as «class PNGf»"), None),
    (("wl-paste", "--no-newline", "--type", "image"), "WAYLAND_DISPLAY"),
    (("xclip", "-selection", "clipboard", "-target", "image/png", "-out"), "DISPLAY"),
)
_APPLESCRIPT_DATA = re.compile(rb"data PNGf((?:[0-9A-F]{2})++)")
_IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8", b"GIF8", b"RIFF", b"BM", b"II*\0", b"MM\0*")
_READ_SECONDS = 4


class NoImage(PrimeError):
    """The clipboard has none, or cannot be read from here."""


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


async def read_image() -> bytes:
    # Terminals pass on only text, so there is nothing to fall back on, as there is for copying.
    if "SSH_CONNECTION" in os.environ:
        raise NoImage("Your clipboard cannot be read over SSH. Copy the image to this machine, and use @path.")
    tools = [words for words, needs in _IMAGE_TOOLS if (not needs or os.environ.get(needs)) and shutil.which(words[0])]
    if not tools:
        raise NoImage("Pasting an image needs a desktop with wl-paste or xclip. @path attaches a file.")
    for words in tools:
        data = await _output_of(words)
        if words[0] == "osascript" and (found := _APPLESCRIPT_DATA.search(data)):
            data = bytes.fromhex(found[1].decode())
        if data.startswith(_IMAGE_SIGNATURES):  # xclip can answer with text, whatever it is asked for.
            return data
    raise NoImage("There is no image on the clipboard. Your terminal's own paste key pastes text.")


async def _output_of(words: tuple[str, ...]) -> bytes:
    pipes, data = asyncio.subprocess, bytearray()
    process = await asyncio.create_subprocess_exec(*words, stdin=pipes.DEVNULL, stdout=pipes.PIPE, stderr=pipes.DEVNULL)
    assert process.stdout
    try:
        async with asyncio.timeout(_READ_SECONDS):
            while chunk := await process.stdout.read(1 << 20):
                data += chunk
                if len(data) > MAX_FILE_BYTES:
                    raise PrimeError(f"What is on the clipboard is larger than {MAX_FILE_BYTES // 10**6} MB.")
            return bytes(data) if await process.wait() == 0 else b""
    except TimeoutError:
        raise NoImage(f"{words[0]} did not answer within {_READ_SECONDS} seconds.") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()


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
