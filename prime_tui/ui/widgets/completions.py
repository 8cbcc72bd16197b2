"""What the word at the cursor could become: a slash command, its argument, or a path."""

import contextlib
import itertools
import math
import os
import re
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from prime_tui.support.paths import absolute
from prime_tui.ui.style import ACCENT, MUTED, line, spread

_ROWS = 6
_MAX_CHOICES = 50
_MAX_FILES = 50_000
_FILE_LIST_SECONDS = 15
_MENTION = re.compile(r'(?<!\S)@("[^"\n]*|\S*)\Z')


@dataclass(frozen=True)
class Choice:
    text: str
    note: str = ""
    is_whole: bool = True
    """False for a folder, or a command that needs its argument."""


@dataclass(frozen=True)
class Offer:
    typed: str
    """The text before the cursor that a choice replaces."""
    choices: list[Choice]


class Completer:
    def __init__(self, cwd: Path, commands: Mapping[str, Choice], arguments: Callable[[str], Sequence[str]]) -> None:
        self._cwd = cwd
        self._commands = commands
        self._arguments = arguments
        self._files: list[str] = []
        self._listed_at = -math.inf

    def offer(self, before_cursor: str, *, with_bare_paths: bool = False) -> Offer | None:
        """None when nothing is half typed."""
        typed, choices = self._candidates(before_cursor, with_bare_paths)
        if not choices or any(choice.text == typed and choice.is_whole for choice in choices):
            return None
        return Offer(typed, choices[:_MAX_CHOICES])

    @property
    def needs_file_list(self) -> bool:
        return time.monotonic() - self._listed_at > _FILE_LIST_SECONDS

    def list_files(self) -> None:
        """Slow in a large project, so call it from a thread."""
        self._listed_at = time.monotonic()
        command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            listing = subprocess.run(command, cwd=self._cwd, capture_output=True, timeout=3, check=True).stdout
            self._files = os.fsdecode(listing).split("\0")[:-1][:_MAX_FILES]

    def _candidates(self, text: str, with_bare_paths: bool) -> tuple[str, list[Choice]]:
        if re.fullmatch(r"/[\w:-]*", text):
            return text, [choice for name, choice in self._commands.items() if name.startswith(text[1:])]
        if (command := re.fullmatch(r"/([\w:-]+) +(\S*)", text)) and (words := self._arguments(command[1])):
            return command[2], [Choice(word) for word in words if command[2].lower() in word.lower()]
        if mention := _MENTION.search(text[-500:]):
            wanted = mention[1].lstrip('"')
            paths = dict.fromkeys([*self._paths_starting_with(wanted), *self._files_containing(wanted)])
            return mention[0], [_mention(path) for path in paths]
        word = re.split(r"\s", text[-500:])[-1]
        if with_bare_paths and word and "/" in word and not word.endswith("/"):
            return word, [Choice(path, is_whole=not path.endswith("/")) for path in self._paths_starting_with(word)]
        return "", []

    def _paths_starting_with(self, typed: str) -> list[str]:
        folder, start = typed[: typed.rfind("/") + 1], typed.rpartition("/")[2]
        try:
            with os.scandir(absolute(folder or ".", self._cwd)) as entries:
                names = [f"{each.name}/" if each.is_dir() else each.name for each in itertools.islice(entries, 5000)]
        except (OSError, ValueError):
            return []
        wanted = (name for name in names if name.lower().startswith(start.lower()))
        return sorted(folder + name for name in wanted if start or not name.startswith((".", "__pycache__")))

    def _files_containing(self, typed: str) -> list[str]:
        wanted = typed.lower()
        found = [path for path in self._files if wanted in path.lower()] if wanted else []
        return sorted(found[:2000], key=lambda path: (wanted not in path.rpartition("/")[2].lower(), len(path)))


def _mention(path: str) -> Choice:
    is_file = not path.endswith("/")
    quoted = f'@"{path}"' if is_file else f'@"{path}'  # A folder's quote stays open for the rest of the path.
    return Choice(quoted if " " in path else f"@{path}", is_whole=is_file)


class CompletionList(Widget):
    ALLOW_SELECT = False

    class Clicked(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.offer: Offer | None = None
        self._selected = 0
        self.display = False

    @property
    def choice(self) -> Choice:
        assert self.offer
        return self.offer.choices[self._selected]

    def show(self, offer: Offer | None) -> None:
        if offer != self.offer:
            self.offer, self._selected, self.display = offer, 0, offer is not None
            self.refresh(layout=True)

    def move(self, step: int) -> None:
        assert self.offer
        self._selected = (self._selected + step) % len(self.offer.choices)
        self.refresh()

    def on_click(self, click: events.Click) -> None:
        if self.offer:
            self._selected = min(self._first + click.y, len(self.offer.choices) - 1)
            self.post_message(self.Clicked())

    @property
    def _first(self) -> int:
        return max(0, self._selected - _ROWS + 1)

    def render(self) -> Text:
        choices = self.offer.choices if self.offer else []
        first, rows = self._first, []
        for index, choice in enumerate(choices[first : first + _ROWS], first):
            is_chosen = index == self._selected
            label = line(choice.text, f"bold {ACCENT}" if is_chosen else "")
            label.pad_right(max(2, 14 - label.cell_len))
            left = Text.assemble(("▸ " if is_chosen else "  ", ACCENT), label, line(choice.note, MUTED))
            count = line(f"{index + 1}/{len(choices)}" if is_chosen else "", MUTED)
            rows.append(spread(left, count, self.size.width or 80))
        return Text("\n", no_wrap=True).join(rows)
