"""Drawing the lines of a diff: syntax colours, tints for added and removed lines, and the words that changed."""

import difflib
import os
import re
from collections.abc import Sequence
from functools import cached_property

from rich.console import Console
from rich.style import Style
from rich.syntax import Syntax
from rich.text import Text
from textual.color import Color
from textual.strip import Strip
from textual.theme import Theme

from prime_tui.core.diffs import Hunk
from prime_tui.support.text import revealed
from prime_tui.ui.changes.layout import Line
from prime_tui.ui.style import ERROR, MUTED, SUCCESS

_LONGEST_LINE = 2000
_CHUNK_LINES = 200
_MOST_COLOURED = 30_000
"""Characters in one chunk. A lexer can be very slow on minified code."""
_LONGEST_COMPARED = 400
_LEAST_ALIKE = 0.5
_WORD = re.compile(r"\w+|\s+|.")
_SIGNS = {" ": (" ", ""), "+": ("+", SUCCESS), "-": ("−", ERROR)}


class Painter:
    """For one file."""

    def __init__(self, console: Console, theme: Theme, path: str, hunks: Sequence[Hunk]) -> None:
        self._console = console
        self._path = path
        self._hunks = hunks
        self._digits = len(str(max(hunks[-1].old.stop, hunks[-1].new.stop))) if hunks else 1
        self._sides: dict[tuple[int, bool], list[str]] = {}
        self._chunks: dict[tuple[int, bool, int], list[Text]] = {}
        background = Color.parse(theme.background or "black")
        self._tints = {
            sign: [Style(bgcolor=background.blend(Color.parse(hue or "grey"), share).hex) for share in (0.13, 0.35)]
            for sign, hue in (("+", theme.success), ("-", theme.error))
        }

    def paint(
        self, hunk: int, line: Line | None, width: int, *, is_old: bool, is_left: bool, sought: str
    ) -> list[Strip]:
        """A long line is wrapped."""
        if line is None:
            return []
        text, tint = self._coloured(hunk, line, is_old), Style(dim=is_left)
        if line.sign != " " and not is_left:
            tint, strong = self._tints[line.sign]
            if line.partner is not None:
                _mark_changed_words(text, line, strong + Style(bold=True))
        if sought:
            text.highlight_words([sought], "reverse", case_sensitive=False)
        margin = Text.assemble((f"{line.number:>{self._digits}} ", MUTED), _SIGNS[line.sign], " ")
        room, strips = max(2, width - margin.cell_len), []
        parts = [text] if text.cell_len <= room else text.wrap(self._console, room, overflow="fold", no_wrap=False)
        for index, part in enumerate(parts):
            whole = Text.assemble(" " * margin.cell_len if index else margin, part, end="")
            strips.append(Strip(whole.render(self._console)).apply_style(tint).adjust_cell_length(width, tint))
        return strips

    @cached_property
    def _syntax(self) -> Syntax:
        return Syntax("", Syntax.guess_lexer(os.path.basename(self._path)), theme="ansi_dark")

    def _coloured(self, hunk: int, line: Line, is_old: bool) -> Text:
        """Lines are coloured with their neighbours, so that a string of several lines looks like one."""
        chunk, place = divmod(line.place, _CHUNK_LINES)
        if (hunk, is_old, chunk) not in self._chunks:
            if (hunk, is_old) not in self._sides:
                self._sides[hunk, is_old] = self._hunks[hunk].side("-" if is_old else "+")
            lines = list(map(_shown, self._sides[hunk, is_old][chunk * _CHUNK_LINES : (chunk + 1) * _CHUNK_LINES]))
            code = "\n".join(lines) + "\n"
            whole = self._syntax.highlight(code) if len(code) <= _MOST_COLOURED else Text(code)
            whole.justify = None
            self._chunks[hunk, is_old, chunk] = list(whole.split("\n", allow_blank=True))
        return self._chunks[hunk, is_old, chunk][place].copy()


def _shown(line: str) -> str:
    text = revealed(line[:_LONGEST_LINE].removesuffix("\r")).expandtabs(4)
    return text if len(line) <= _LONGEST_LINE else f"{text} … and {len(line) - _LONGEST_LINE:,} more characters"


def _mark_changed_words(text: Text, line: Line, style: Style) -> None:
    """Unless the two lines have so little in common that marks would only be noise."""
    partner = line.partner or ""
    if max(len(line.text), len(partner)) <= _LONGEST_COMPARED:
        own, other = _WORD.findall(text.plain), _WORD.findall(_shown(partner))
        matcher = difflib.SequenceMatcher(None, own, other, autojunk=False)
        shared = sum(len("".join(own[at : at + size]).strip()) for at, _, size in matcher.get_matching_blocks())
        if 2 * shared >= _LEAST_ALIKE * (len(line.text.strip()) + len(partner.strip())):
            for tag, first, last, _, _ in matcher.get_opcodes():
                if tag != "equal":
                    text.stylize(style, len("".join(own[:first])), len("".join(own[:last])))
    if line.text.endswith("\r") and not partner.endswith("\r"):
        text.append("␍", style)
