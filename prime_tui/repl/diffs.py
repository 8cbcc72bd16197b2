"""The difference between two texts, in a time that does not explode with their size."""

from __future__ import annotations

import difflib
import re
from collections import Counter

from .source import split_lines

_CONTEXT = 2
_MANY_CHANGES = 150
_LINES_COMPARED = 1500
"""Of each side, from the first difference on. difflib is quadratic where many lines differ."""


def compare(old: str, new: str) -> tuple[int, int, str]:
    """The lines added, the lines removed, and the hunks of a unified diff, which may stop early."""
    before, after = ([line.rstrip("\r\n") for line in split_lines(text)] for text in (old, new))
    start = max(0, _shared_start(before, after) - _CONTEXT)
    before, after = before[start:], after[start:]
    if (same := _shared_start(before[::-1], after[::-1]) - _CONTEXT) > 0:
        before, after = before[:-same], after[:-same]
    gained, lost = Counter(after) - Counter(before), Counter(before) - Counter(after)
    is_long = max(len(before), len(after)) > _LINES_COMPARED and sum((gained + lost).values()) > _MANY_CHANGES
    if is_long:
        before, after = before[:_LINES_COMPARED], after[:_LINES_COMPARED]
    lines = list(difflib.unified_diff(before, after, lineterm="", n=_CONTEXT))[2:]
    added, removed = (sum(line[0] == sign for line in lines) for sign in "+-")
    if is_long:
        added, removed = sum(gained.values()), sum(lost.values())
    lines = [re.sub(r"(?<=[-+])\d+", lambda n: str(int(n[0]) + start), e) if e[0] == "@" else e for e in lines]
    return added, removed, "\n".join(lines).encode(errors="replace").decode()


def _shared_start(one: list[str], other: list[str]) -> int:
    return next((index for index, (a, b) in enumerate(zip(one, other)) if a != b), min(len(one), len(other)))
