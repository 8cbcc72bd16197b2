"""Turns Rich renderables into the transcript's lines. The first segment of each line is its margin."""

import functools
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from prime_tui.ui.style import MUTED

MAX_CHARACTERS = 100_000
"""Of one text. The pager shows the rest."""


def glyph(character: str, style: str) -> Segment:
    return Segment(f"  {character} ", Style.parse(style or "none"))


def draw(content: RenderableType, width: int, indent: str, first: Segment | None = None) -> Iterator[Strip]:
    margin = Segment(indent, Style.parse(MUTED))
    options = _console().options.update_width(max(4, width - (first or margin).cell_length))
    for number, segments in enumerate(_console().render_lines(content, options, pad=False)):
        yield Strip([first if first and number == 0 else margin, *segments])


@functools.cache
def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, legacy_windows=False, force_terminal=True)
