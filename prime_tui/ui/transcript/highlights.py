"""Marks on lines that are already drawn: the selection, the cursor, and what was found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from prime_tui.ui.style import ACCENT, WARNING

FOUND = Style(underline=True, color=WARNING)
CURRENT = Style(reverse=True, bold=True, color=WARNING)
_CURSOR = Strip([Segment("▸", Style.parse(f"bold {ACCENT}"))])


@dataclass(frozen=True)
class Span:
    row: int
    start: int
    end: int


def with_cursor(strip: Strip) -> Strip:
    return Strip.join([_CURSOR, strip.crop(1)]).apply_style(Style(bgcolor="black"))


def within(strip: Strip, span: tuple[int, int], margin: int | None = None) -> slice:
    """The characters of a line that a span covers, without the margin. An end of -1 is the end of the line."""
    margin = _margin(strip) if margin is None else margin
    return slice(max(span[0], margin), None if span[1] < 0 else max(span[1], margin))


def highlight(strip: Strip, span: tuple[int, int], style: Style, margin: int | None = None) -> Strip:
    text, chosen = strip.text, within(strip, span, margin)
    start, end = cell_len(text[: chosen.start]), cell_len(text[: chosen.stop])
    shaded = Strip(Segment.apply_style(strip.crop(start, end), post_style=style))
    return Strip.join([strip.crop(0, start), shaded, strip.crop(end)])


def occurrences(lines: Sequence[Strip], pattern: re.Pattern[str]) -> list[list[Span]]:
    """Each with one span for every line that it is wrapped over."""
    text = "\n".join(strip.text[_margin(strip) :].rstrip() for strip in lines)
    found, row, seen = [], 0, 0
    for match in pattern.finditer(text):
        row += text.count("\n", seen, match.start())
        seen, spans = match.start(), []
        column = seen - text.rfind("\n", 0, seen) - 1
        for below, part in enumerate(match[0].split("\n")):
            start = _margin(lines[row + below]) + (0 if below else column)
            spans.append(Span(row + below, start, start + len(part)))
        found.append(spans)
    return found


def _margin(strip: Strip) -> int:
    return next((len(segment.text) for segment in strip), 0)
