"""Turns what the user typed into a message, with the files that its @mentions name."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from prime_tui import images
from prime_tui.credentials import Secrets
from prime_tui.errors import UsageError
from prime_tui.events import Attachment, UserMessage
from prime_tui.paths import absolute
from prime_tui.reading import read_bytes, read_text

MAX_TEXT_BYTES = 1_000_000
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')


def compose(text: str, cwd: Path, files: Iterable[str | Path], secrets: Secrets) -> UserMessage:
    """Each of `files` must exist. A mention that names no file, such as a decorator, is just text."""
    attached, pictures = [], []
    for name in dict.fromkeys([*map(str, files), *_mentioned(text, cwd)]):
        path = absolute(name, cwd)
        if path.suffix.lower() in images.SUFFIXES:
            pictures.append(images.prepare_image(read_bytes(path, images.MAX_FILE_BYTES), name))
        else:
            attached.append(Attachment(name, secrets.redact(read_text(path, MAX_TEXT_BYTES))))
    if not (text.strip() or attached or pictures):
        raise UsageError("The prompt is empty.")
    return UserMessage(secrets.redact(text.encode(errors="replace").decode()), tuple(attached), tuple(pictures))


def _mentioned(text: str, cwd: Path) -> Iterable[str]:
    for quoted, bare in _MENTION.findall(text):
        for name in (quoted or bare, bare.rstrip(".,;:!?)'\"")):
            if name and "\0" not in name and os.path.isfile(absolute(name, cwd)):
                yield name
                break
