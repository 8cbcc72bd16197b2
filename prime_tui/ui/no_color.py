"""NO_COLOR. Textual would still paint the theme, in greys; this leaves the terminal its own colours."""

from rich.color_triplet import ColorTriplet
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter

_BRIGHT_BLACK = 8
_PLAIN = Style(color="default", bgcolor="default")
_DIM = _PLAIN + Style(dim=True)


class NoColorFilter(LineFilter):
    """What was muted becomes dim."""

    def __init__(self, muted: ColorTriplet) -> None:
        super().__init__()
        self._muted = muted

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text, style and self._bare(style), control) for text, style, control in segments]

    def _bare(self, style: Style) -> Style:
        colour = style.color
        is_muted = colour is not None and (colour.number == _BRIGHT_BLACK or colour.triplet == self._muted)
        return style + (_DIM if is_muted else _PLAIN)
