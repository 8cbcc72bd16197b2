"""The rows of one file's diff. A row is worked out when it is asked for, so a huge file opens as a small one does."""

import bisect
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from prime_tui.core.diffs import MAX_QUOTE, Hunk

_RUNS = re.compile(r"( +)|(?=[-+])(-*)(\+*)")


class Line(NamedTuple):
    sign: Literal[" ", "+", "-"]
    number: int
    """In the old file for a removed line and for the left of an unchanged one, and else in the new file."""
    text: str
    place: int
    """Among the lines that its hunk has on that side."""
    partner: str | None = None
    """The line that it replaced, or that replaced it."""


class Row(NamedTuple):
    """With neither line, it is the hunk's heading."""

    hunk: int
    old: Line | None = None
    new: Line | None = None

    @property
    def line(self) -> Line | None:
        return self.new or self.old


class _Run(NamedTuple):
    """Unchanged lines, or removed lines and then the added ones that follow them. With neither, a heading."""

    hunk: int
    start: int = 0
    old_place: int = 0
    new_place: int = 0
    unchanged: int = 0
    removed: int = 0
    added: int = 0


class DiffLayout:
    def __init__(self, hunks: Sequence[Hunk], *, is_split: bool) -> None:
        self.hunks = hunks
        self.is_split = is_split
        self.headings: list[int] = []
        """The row of each hunk's."""
        self.first_changes: list[int] = []
        self._runs: list[_Run] = []
        self._starts: list[int] = []
        self._count = 0
        for index, hunk in enumerate(hunks):
            self.headings.append(self._count)
            self._add(_Run(index), 1)
            old = new = 0
            for found in _RUNS.finditer("".join([each[0] for each in hunk.lines])):
                same, removed, added = map(len, found.groups(""))
                if not same and len(self.first_changes) == index:
                    self.first_changes.append(self._count)
                rows = same or (max(removed, added) if is_split else removed + added)
                self._add(_Run(index, found.start(), old, new, same, removed, added), rows)
                old, new = old + same + removed, new + same + added

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Row:
        at = bisect.bisect_right(self._starts, index) - 1
        run, offset = self._runs[at], index - self._starts[at]
        if run.unchanged:
            hunk, old, new = self.hunks[run.hunk], run.old_place + offset, run.new_place + offset
            text = hunk.lines[run.start + offset][1:]
            left = Line(" ", hunk.old.start + old + 1, text, old) if self.is_split else None
            return Row(run.hunk, left, Line(" ", hunk.new.start + new + 1, text, new))
        if self.is_split:
            return Row(run.hunk, self._removed(run, offset), self._added(run, offset))
        return Row(run.hunk, self._removed(run, offset), self._added(run, offset - run.removed))

    def rows_with(self, text: str) -> list[int]:
        """Those with a changed line that has this text, in either case."""
        wanted, found = text.lower(), set[int]()
        for run, first in zip(self._runs, self._starts, strict=True):
            for offset, line in enumerate(self.hunks[run.hunk].lines[run.start : run.start + run.removed + run.added]):
                if wanted in line[1:].lower():
                    found.add(first + (offset - run.removed if self.is_split and offset >= run.removed else offset))
        return sorted(found)

    def row_nearest(self, quote: str, number: int) -> int | None:
        """Of those with the text of that line of a diff. Its sign may have changed since it was quoted."""
        found = []
        for run, first in zip(self._runs, self._starts, strict=True):
            lines = self.hunks[run.hunk].lines[run.start : run.start + run.unchanged + run.removed + run.added]
            for offset, text in enumerate(lines):
                if text[1:MAX_QUOTE] == quote[1:]:
                    is_beside = self.is_split and text[0] == "+"
                    row = self[index := first + (offset - run.removed if is_beside else offset)]
                    line = row.old if text[0] == "-" else row.new
                    found.append((abs(line.number - number) if line else 0, text[0] != quote[0], index))
        return min(found)[2] if found else None

    def _add(self, run: _Run, rows: int) -> None:
        self._runs.append(run)
        self._starts.append(self._count)
        self._count += rows

    def _removed(self, run: _Run, offset: int) -> Line | None:
        if not 0 <= offset < run.removed:
            return None
        hunk, place = self.hunks[run.hunk], run.old_place + offset
        partner = hunk.lines[run.start + run.removed + offset][1:] if offset < run.added else None
        return Line("-", hunk.old.start + place + 1, hunk.lines[run.start + offset][1:], place, partner)

    def _added(self, run: _Run, offset: int) -> Line | None:
        if not 0 <= offset < run.added:
            return None
        hunk, place = self.hunks[run.hunk], run.new_place + offset
        partner = hunk.lines[run.start + offset][1:] if offset < run.removed else None
        return Line("+", hunk.new.start + place + 1, hunk.lines[run.start + run.removed + offset][1:], place, partner)
