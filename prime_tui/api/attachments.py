"""Turns what the user typed into a message, with the files that its @mentions name."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from prime_tui.core import images
from prime_tui.core.credentials import Secrets
from prime_tui.core.events import Attachment, UserMessage
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import absolute, as_on_disk
from prime_tui.support.text_files import read_bytes, read_text

# A terminal puts single quotes or backslashes in the name of a file that is dropped on it.
_MENTION = re.compile(r"""(?<!\S)@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S|\u202f)+))""")


def compose(text: str, cwd: Path, files: Iterable[str | Path], secrets: Secrets) -> UserMessage:
    """Each of `files` must exist. A mention that names no file, such as a decorator, is just text."""
    text, attached, pictures = text.encode(errors="replace").decode(), [], []
    names: dict[Path, str] = {}
    for path, name in (*((_path(str(each), cwd), str(each)) for each in files), *_mentioned(text, cwd)):
        names.setdefault(path, name)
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


def _path(name: str, cwd: Path) -> Path:
    return as_on_disk(absolute(name, cwd))
