"""An entry as lines of a given width."""

from collections.abc import Iterator

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from prime_tui.api.descriptions import Remark, Said, Tone
from prime_tui.support.text import plural
from prime_tui.ui.style import ACCENT, ERROR, MUTED, SUCCESS, WARNING, line, literal, spread
from prime_tui.ui.transcript.cells import cell_lines
from prime_tui.ui.transcript.drawing import MAX_CHARACTERS, draw, glyph
from prime_tui.ui.transcript.entries import Cell, Entry, LeftOff, Lessons, Prose, Question, Thought, pieces

_SAID_LINES = 20
_OPEN_DETAIL_LINES = 20
_ANSWER_LINES = 60
_TONES_BY_WEIGHT: tuple[Tone, ...] = ("muted", "plain", "success", "accent", "error", "warning")
_STYLES: dict[Tone, str] = {
    "muted": MUTED,
    "plain": "",
    "accent": ACCENT,
    "success": SUCCESS,
    "warning": WARNING,
    "error": ERROR,
}


def can_expand(entry: Entry) -> bool:
    if isinstance(entry, Said):
        return entry.text.count("\n") >= _SAID_LINES or len(entry.text) > _SAID_LINES * 100
    return isinstance(entry, Cell | Thought | Lessons) or (isinstance(entry, Remark) and bool(entry.detail))


def lines_of(entry: Entry, width: int, is_expanded: bool) -> list[Strip]:
    match entry:
        case Said():
            return list(_said(entry, width, is_expanded))
        case Prose():
            return _markdown(entry.markdown, width, "  ")
        case Question():
            return list(_question(entry, width))
        case Thought():
            return list(_thought(entry, width, is_expanded))
        case Cell():
            return list(cell_lines(entry, width, is_expanded))
        case Remark():
            return list(_remark(entry, width, is_expanded))
        case Lessons():
            return list(_lessons(entry, width, is_expanded))
        case LeftOff():
            return list(draw(line(" you left off here ".center(width - 2, "─"), ACCENT), width, "  "))


def needs_space(above: Entry, height_above: int, entry: Entry) -> bool:
    """A blank line sets off each message and each turn. The words of a turn stay with the cells that they introduce."""
    if isinstance(above, Said | LeftOff) or isinstance(entry, Said | LeftOff | Thought | Question):
        return True
    if isinstance(entry, Remark) and entry.detail_kind == "answer" and entry.detail:
        return True
    if isinstance(entry, Prose):
        return (
            entry.follows_blank_line if isinstance(above, Prose) else not isinstance(above, Thought) or height_above > 2
        )
    if isinstance(above, Prose):
        return not isinstance(entry, Cell)
    return height_above > 1 and not isinstance(above, Thought)


def _said(said: Said, width: int, is_expanded: bool) -> Iterator[Strip]:
    text, is_cut = said.text, can_expand(said) and not is_expanded
    if is_cut:
        text = "\n".join(text[: _SAID_LINES * 50].split("\n")[: _SAID_LINES // 2])
    mark = Segment("» " if said.sender else "› ", Style.parse(f"bold {ACCENT}"))
    sender = line(f"{said.sender}:", ACCENT).append(" ") if said.sender else Text()
    words = literal(text[:MAX_CHARACTERS], "" if said.sender else "bold")
    yield from draw(Text.assemble(sender, words), width, "  ", first=mark)
    if is_cut:
        yield from draw(line(f"… {plural(len(said.text) - len(text), 'more character')}", MUTED), width, "  ")
    if attached := [*(file.path for file in said.files), *(image.name for image in said.images)]:
        yield from draw(line("attached " + ", ".join(attached), MUTED), width, "  ")


def _markdown(source: str, width: int, indent: str) -> list[Strip]:
    from prime_tui.ui.transcript.markdown import Markdown

    strips = list(draw(Markdown(source), width, indent))
    while strips and not strips[0].text[len(indent) :].strip():
        del strips[0]
    while strips and not strips[-1].text[len(indent) :].strip():
        del strips[-1]
    return strips


def _quoted(markdown: str, width: int) -> Iterator[Strip]:
    for number, piece in enumerate(pieces(markdown[:MAX_CHARACTERS])):
        if number and piece.follows_blank_line:
            yield from draw(Text(), width, "    │ ")
        yield from _markdown(piece.markdown, width, "    │ ")


def _question(question: Question, width: int) -> Iterator[Strip]:
    yield from draw(line("Asks you", WARNING), width, "", first=glyph("?", WARNING))
    yield from _quoted(question.text, width)
    for option in question.options:
        number, _, text = option.partition(" ")
        first = Segment(f"    │ {number:>3} ", Style.parse(MUTED))
        yield from draw(literal(text), width, "    │     ", first=first)


def _thought(thought: Thought, width: int, is_expanded: bool) -> Iterator[Strip]:
    text = thought.text.strip()
    if is_expanded:
        yield from draw(literal(text[-MAX_CHARACTERS:], f"italic {MUTED}"), width, "    ", first=glyph("∴", MUTED))
    elif thought.is_live:
        yield from list(draw(literal(text[-600:], f"italic {MUTED}"), width, "    "))[-2:]
    else:
        yield from draw(line(text.replace("**", ""), f"italic {MUTED}"), width, "    ", first=glyph("∴", MUTED))


def _remark(remark: Remark, width: int, is_expanded: bool) -> Iterator[Strip]:
    style = _STYLES[remark.tone]
    yield from draw(literal(remark.text[:4000], style), width, "    ", first=glyph(remark.glyph, style))
    if remark.detail and remark.detail_kind == "answer":
        # A plan or an answer is read from its start, and a command's output from its end.
        strips = list(_quoted(remark.detail, width))
        yield from strips if is_expanded else strips[:_ANSWER_LINES]
        if not is_expanded and len(strips) > _ANSWER_LINES:
            yield from draw(line(f"… {plural(len(strips) - _ANSWER_LINES, 'more line')}", MUTED), width, "    │ ")
    elif remark.detail and (is_expanded or remark.is_open):
        lines = remark.detail[-MAX_CHARACTERS:].split("\n")
        if not is_expanded and len(lines) > _OPEN_DETAIL_LINES:
            lines = [f"… {plural(len(lines) - _OPEN_DETAIL_LINES, 'earlier line')}", *lines[-_OPEN_DETAIL_LINES:]]
        yield from draw(literal("\n".join(lines)), width, "    │ ")


def _lessons(lessons: Lessons, width: int, is_expanded: bool) -> Iterator[Strip]:
    """Folded, the line is the notice that matters most: a lesson that waits for review comes first."""
    if is_expanded:
        for remark in lessons.remarks:
            yield from _remark(remark, width, is_expanded)
        return
    main = max(reversed(lessons.remarks), key=lambda each: _TONES_BY_WEIGHT.index(each.tone))
    style, held = _STYLES[main.tone], sum(bool(each.review_command) for each in lessons.remarks)
    more = f"+{len(lessons.remarks) - 1} more" + (f" · {held} held in all" if held > 1 else "")
    yield from draw(spread(line(main.text, style), line(more, MUTED), width - 4), width, "", glyph(main.glyph, style))
