"""Ctrl+V, with a script in the place of the desktop's clipboard tool."""

import os

import pytest
from PIL import Image

from prime_tui.api import UserMessage


@pytest.fixture
def clipboard(tmp_path, monkeypatch):
    """The file whose bytes are on the clipboard."""
    tools, content = tmp_path / "tools", tmp_path / "clipboard"
    tools.mkdir()
    for name in ("wl-paste", "osascript"):
        (tools / name).write_text(f"#!/bin/sh\nexec cat '{content}'\n")
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("WAYLAND_DISPLAY", "none")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    return content


async def test_a_pasted_image_is_sent_with_the_prompt(clipboard, user, session, model):
    Image.new("RGB", (8, 8), "red").save(clipboard, "png")
    model.will("It is red.")
    await user.type("what is", "ctrl+v")
    clipboard.write_text(f"«data PNGf{clipboard.read_bytes().hex().upper()}»\n", encoding="utf-8")  # As on macOS.
    await user.type("and", "ctrl+v", "enter")
    await user.sees("› what is @pasted-", "It is red.")
    [sent] = [each.body for each in (await session.view()).events if isinstance(each.body, UserMessage)]
    assert sent.text == "what is @{} and @{}".format(*(each.name for each in sent.images))


async def test_without_an_image_it_says_why_and_still_pastes_what_was_cut(clipboard, user, monkeypatch):
    clipboard.write_text("only text")
    await user.press("ctrl+v")
    await user.sees("There is no image on the clipboard.")
    clipboard.write_bytes(b"\x89PNG and then nonsense")
    await user.press("ctrl+v")
    await user.sees("What is on the clipboard is not a PNG")
    monkeypatch.setenv("SSH_CONNECTION", "yes")
    await user.press("ctrl+v")
    await user.sees("cannot be read over SSH")
    await user.type("see @pasted-abc123.png", "shift+home", "ctrl+x", "ctrl+v", "enter")
    await user.sees("@pasted-abc123.png is gone")
