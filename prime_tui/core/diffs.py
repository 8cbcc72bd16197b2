"""Changed files and their hunks, and the user's comments on them."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

MAX_COMMENT = 4000
MAX_QUOTE = 500
_HEADER = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)\n?", re.MULTILINE)

Fold = Literal["generated", "binary", "deleted"]
Side = Literal["parent", "child", "markers"]
"""How a conflict is settled."""
Left = dict[str, tuple[str, ...]]
"""What the user has chosen not to take: for each path, the keys of its hunks. No keys means the whole file."""


@dataclass(frozen=True)
class ChangedFile:
    path: str
    old_path: str
    status: Literal["A", "M", "D", "R"]
    added: int
    removed: int
    fold: Fold | None = None
    """Why its lines are not shown until they are asked for."""
    remark: str = ""
    """What has changed apart from its lines."""


@dataclass(frozen=True)
class Hunk:
    old: range
    new: range
    """The lines that it covers on each side, counted from 0."""
    heading: str
    body: str
    key: str
    """It stays the same while the hunk's lines do, wherever in the file they move."""

    @cached_property
    def lines(self) -> list[str]:
        """Each begins with a space, a plus or a minus."""
        return [each for each in self.body.split("\n") if each and each[0] != "\\"]

    @cached_property
    def changed_lines(self) -> set[str]:
        """Without blank ones, which any two hunks may share."""
        return {each.rstrip() for each in self.lines if each[0] != " " and each[1:].strip()}

    @property
    def changes_final_newline(self) -> bool:
        return self.body.count("\n\\") == 1 and self.lines[-1][0] != " "

    def side(self, sign: Literal["+", "-"]) -> list[str]:
        """The text after the change for a plus, and before it for a minus."""
        return [each[1:] for each in self.lines if each[0] in (" ", sign)]


@dataclass(frozen=True)
class Comment:
    """These are stored."""

    path: str
    line: int
    quote: str
    """The line as the diff had it, with its sign. It finds the place again after the file has changed."""
    text: str
    is_sent: bool = False


def parse_hunks(patch: str) -> list[Hunk]:
    """Of one file's unified diff."""
    headers, hunks, seen = list(_HEADER.finditer(patch)), [], Counter[str]()
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        body = patch[header.end() : following.start() if following else None]
        seen[digest := hashlib.sha256(body.encode(errors="replace")).hexdigest()[:16]] += 1
        old, new = _lines(header[1], header[2]), _lines(header[3], header[4])
        hunks.append(Hunk(old, new, header[5], body, f"{digest}.{seen[digest]}"))
    return hunks


def _lines(start: str, count: str | None) -> range:
    """An empty range is named by the line before it."""
    length = 1 if count is None else int(count)
    first = int(start) - bool(length)
    return range(first, first + length)
