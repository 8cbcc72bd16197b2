"""An entry as lines of a given width."""

import functools
import re
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from prime_tui.api.descriptions import Remark, Said, Tone
from prime_tui.support.text import plural, printable
from prime_tui.ui.style import ACCENT, ERROR, MUTED, SUCCESS, WARNING, diff_text, line, literal, spread
from prime_tui.ui.transcript.entries import Cell, Entry, Prose, Thought

_LIVE_LINES = 4
_SAID_LINES = 20
_OPEN_DETAIL_LINES = 20
_MAX_CHARACTERS = 100_000
_GLYPHS = {
    "ok": ("✓", SUCCESS),
    "error": ("✗", ERROR),
    "invalid": ("✗", ERROR),
    "died": ("✗", ERROR),
    "timeout": ("✗", WARNING),
    "interrupted": ("■", WARNING),
    "lost": ("?", WARNING),
    "steered": ("–", MUTED),
    "skipped": ("–", MUTED),
    "pending": ("·", MUTED),
    "writing": ("…", ACCENT),
    "running": ("●", ACCENT),
}
_STYLES: dict[Tone, str] = {
    "muted": MUTED,
    "plain": "",
    "accent": ACCENT,
    "success": SUCCESS,
    "warning": WARNING,
    "error": ERROR,
}
_EXCEPTION = re.compile(r"^(?:\w+\.)*(\w+(?:Error|Exception|Exit)|Steered)\b", re.MULTILINE)
_BOILERPLATE = re.compile(r"\s*(#|import |from \S+ import |%%|$)")


def can_expand(entry: Entry) -> bool:
    if isinstance(entry, Said):
        return entry.text.count("\n") >= _SAID_LINES or len(entry.text) > _SAID_LINES * 100
    return isinstance(entry, Cell | Thought) or (isinstance(entry, Remark) and bool(entry.detail))


def lines_of(entry: Entry, width: int, is_expanded: bool) -> list[Strip]:
    match entry:
        case Said():
            return list(_said(entry, width, is_expanded))
        case Prose():
            return list(_prose(entry, width))
        case Thought():
            return list(_thought(entry, width, is_expanded))
        case Cell():
            return list(_cell(entry, width, is_expanded))
        case Remark():
            return list(_remark(entry, width, is_expanded))


def _said(said: Said, width: int, is_expanded: bool) -> Iterator[Strip]:
    text, is_cut = said.text, can_expand(said) and not is_expanded
    if is_cut:
        text = "\n".join(text[: _SAID_LINES * 50].split("\n")[: _SAID_LINES // 2])
    yield Strip([])
    mark = Segment("» " if said.sender else "› ", Style.parse(f"bold {ACCENT}"))
    sender = line(f"{said.sender}:", ACCENT).append(" ") if said.sender else Text()
    words = literal(text[:_MAX_CHARACTERS], "" if said.sender else "bold")
    yield from _render(Text.assemble(sender, words), width, "  ", first=mark)
    if is_cut:
        yield from _render(line(f"… {plural(len(said.text) - len(text), 'more character')}", MUTED), width, "  ")
    if attached := [*(file.path for file in said.files), *(image.name for image in said.images)]:
        yield from _render(line("attached " + ", ".join(attached), MUTED), width, "  ")


def _prose(prose: Prose, width: int) -> Iterator[Strip]:
    from prime_tui.ui.transcript.markdown import Markdown

    strips = list(_render(Markdown(prose.markdown), width, "  "))
    while strips and not strips[0].text.strip():
        del strips[0]
    while strips and not strips[-1].text.strip():
        del strips[-1]
    yield from [Strip([]), *strips] if prose.follows_blank_line else strips


def _thought(thought: Thought, width: int, is_expanded: bool) -> Iterator[Strip]:
    text = thought.text.strip()
    if is_expanded:
        yield from _render(literal(text[-_MAX_CHARACTERS:], f"italic {MUTED}"), width, "    ", first=_glyph("∴", MUTED))
    elif thought.is_live:
        yield from list(_render(literal(text[-600:], f"italic {MUTED}"), width, "    "))[-2:]
    else:
        yield from _render(line(text.replace("**", ""), f"italic {MUTED}"), width, "    ", first=_glyph("∴", MUTED))


def _cell(cell: Cell, width: int, is_expanded: bool) -> Iterator[Strip]:
    has_failed_action = cell.status == "ok" and any(action.failed for action in cell.actions)
    glyph = _glyph(*(("✗", WARNING) if has_failed_action else _GLYPHS[_outcome(cell)]))
    yield from _render(spread(_title(cell), line(_summary(cell), MUTED), width - 4), width, "", first=glyph)
    if is_expanded:
        yield from _cell_body(cell, width)
    elif cell.status == "running":
        recent = cell.actions[-1].detail if cell.actions and cell.actions[-1].kind == "bash" else ""
        for text in printable(recent or cell.output).rstrip().splitlines()[-_LIVE_LINES:]:
            yield from _render(line(text, MUTED), width, "    │ ")


def _outcome(cell: Cell) -> str:
    """A steer ends a wait with an exception, but nothing went wrong."""
    is_steered = cell.status == "error" and _EXCEPTION.findall(cell.output[-2000:])[-1:] == ["Steered"]
    return "steered" if is_steered else cell.status


def _title(cell: Cell) -> Text:
    if cell.actions:
        action = cell.actions[-1] if cell.status == "running" else cell.actions[0]
        kind, target, more = action.kind, action.target, len(cell.actions) - 1
    else:
        lines = cell.code.strip().split("\n")
        kind, more = "py", 0
        target = next((each for each in lines if not _BOILERPLATE.match(each)), lines[0])
        if len(lines) > 1:
            target += " …"
    return Text.assemble((f"{kind:<5} ", ACCENT), line(target), (f"  +{more} more" if more else "", MUTED))


def _summary(cell: Cell) -> str:
    parts = [action.summary for action in cell.actions if action.failed][-1:]
    if not parts and cell.actions and cell.status != "running":
        parts = [cell.actions[0].summary]
    if (status := _outcome(cell)) == "error":
        parts = _EXCEPTION.findall(cell.output[-2000:])[-1:] or ["error"]
    elif status not in ("ok", "running", "writing", "pending"):
        parts = [{"died": "kernel died", "timeout": "timed out", "lost": "effects unknown"}.get(status, status)]
    if cell.seconds >= 0.1:
        parts.append(f"{cell.seconds:.1f}s")
    return " · ".join(filter(None, parts))


def _cell_body(cell: Cell, width: int) -> Iterator[Strip]:
    from prime_tui.ui.transcript.markdown import highlighted

    language = "bash" if cell.code.startswith(("%%bash", "!")) else "python"
    yield from _render(highlighted(cell.code[:_MAX_CHARACTERS], language), width, "    │ ")
    for action in cell.actions:
        if action.kind == "edit":
            yield from _render(line(f"{action.target}  {action.summary}", "bold"), width, "    ├ ")
            yield from _render(diff_text(action.detail), width, "    │ ")
        elif action.detail.strip() and printable(action.detail).strip()[-200:] not in cell.output:
            yield from _render(line(f"$ {action.target}", "bold"), width, "    ├ ")
            yield from _render(literal(action.detail.rstrip(), MUTED), width, "    │ ")
    if cell.output:
        yield from _render(line("output", MUTED), width, "    ├ ")
        yield from _render(literal(cell.output[-_MAX_CHARACTERS:].rstrip()), width, "    │ ")


def _remark(remark: Remark, width: int, is_expanded: bool) -> Iterator[Strip]:
    style = _STYLES[remark.tone]
    yield from _render(literal(remark.text[:4000], style), width, "    ", first=_glyph(remark.glyph, style))
    if remark.detail and (is_expanded or remark.is_open):
        lines = remark.detail[-_MAX_CHARACTERS:].split("\n")
        if not is_expanded and len(lines) > _OPEN_DETAIL_LINES:
            lines = [f"… {plural(len(lines) - _OPEN_DETAIL_LINES, 'earlier line')}", *lines[-_OPEN_DETAIL_LINES:]]
        yield from _render(literal("\n".join(lines)), width, "    │ ")


def _glyph(glyph: str, style: str) -> Segment:
    return Segment(f"  {glyph} ", Style.parse(style or "none"))


def _render(content: RenderableType, width: int, indent: str, first: Segment | None = None) -> Iterator[Strip]:
    margin = Segment(indent, Style.parse(MUTED))
    options = _console().options.update_width(max(4, width - (first or margin).cell_length))
    for number, segments in enumerate(_console().render_lines(content, options, pad=False)):
        yield Strip([first if first and number == 0 else margin, *segments])


@functools.cache
def _console() -> Console:
    from prime_tui.ui.transcript.markdown import THEME

    return Console(theme=THEME, markup=False, emoji=False, highlight=False, legacy_windows=False, force_terminal=True)
