"""Turns what the user typed into a message, with the files that its @mentions name."""

import base64
import contextlib
import os
import re
import time
import uuid
from collections.abc import Iterable
from pathlib import Path

from prime_tui.core import images
from prime_tui.core.credentials import Secrets
from prime_tui.core.events import Attachment, UserMessage
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home, absolute, as_on_disk, open_private
from prime_tui.support.text_files import read_bytes, read_text

# A terminal puts single quotes or backslashes in the name of a file that is dropped on it.
_MENTION = re.compile(r"""(?<!\S)@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S|\u202f)+))""")
_PASTED = re.compile(r"(?<!\S)@(pasted-[0-9a-f]{6}\.(?:png|jpeg))\b")
PASTED_DAYS = 7
"""A message that is sent has its own copy, so the file only serves prompts that are recalled or edited."""


def save_pasted_image(home: Home, data: bytes) -> str:
    """Returns the mention that attaches it, in any session."""
    image, folder = images.prepare_image(data, "What is on the clipboard"), _pasted_dir(home)
    for old in folder.glob("pasted-*"):
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > PASTED_DAYS * 86_400:
                old.unlink()
    name = f"pasted-{uuid.uuid4().hex[:6]}.{image.media_type.partition('/')[2]}"
    with open(open_private(folder / name, os.O_WRONLY | os.O_EXCL), "wb") as file:
        file.write(base64.b64decode(image.data))
    return f"@{name}"


def compose(
    text: str, cwd: Path, files: Iterable[str | Path], secrets: Secrets, home: Home | None = None
) -> UserMessage:
    """Each of `files` must exist. A mention that names no file, such as a decorator, is just text.

    Pasted images are found in `home`.
    """
    text, attached, pictures = text.encode(errors="replace").decode(), [], []
    names: dict[Path, str] = {}
    for path, name in (*((_path(str(each), cwd), str(each)) for each in files), *_mentioned(text, cwd)):
        names.setdefault(path, name)
    for name in _PASTED.findall(text):
        if home and name not in names.values():
            if not (path := _pasted_dir(home) / name).is_file():
                raise UsageError(f"@{name} is gone: a pasted image is kept for {PASTED_DAYS} days. Paste it again.")
            names[path] = name
    for path, name in names.items():
        if path.suffix.lower() in images.SUFFIXES:
            pictures.append(images.prepare_image(read_bytes(path, images.MAX_FILE_BYTES), name))
        else:
            attached.append(Attachment(name, secrets.redact(read_text(path))))
    if not (text.strip() or attached or pictures):
        raise UsageError("The prompt is empty.")
    return UserMessage(secrets.redact(text), tuple(attached), tuple(pictures))


def _mentioned(text: str, cwd: Path) -> Iterable[tuple[Path, str]]:
    for double_quoted, single_quoted, bare in dict.fromkeys(_MENTION.findall(text)):
        forms = (bare, bare.rstrip(".,;:!?)'\""))
        unescaped = (re.sub(r"\\(.)", r"\1", each) for each in forms)
        for name in dict.fromkeys((double_quoted, single_quoted, *forms, *unescaped)):
            # A bare word must match exactly: @license in a comment does not mean the file LICENSE.
            find = absolute if name.isalnum() and name.isascii() and bare else _path
            if name and "\0" not in name and os.path.isfile(path := find(name, cwd)):
                yield path, name
                break


def _pasted_dir(home: Home) -> Path:
    return home.cache_dir / "pasted"


def _path(name: str, cwd: Path) -> Path:
    return as_on_disk(absolute(name, cwd))
