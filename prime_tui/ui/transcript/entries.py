"""What the chat shows for each event, and for the draft that is still being written."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from prime_tui.api.descriptions import Code, Remark, Reply, Said, code_being_written, describe
from prime_tui.core import events as ev
from prime_tui.core.questions import Answer, Asked, QuestionAsked
from prime_tui.support.text import plural

_PIECE_CHARACTERS = 1500
_LINE_CHARACTERS = 4000
_REPLY_CHARACTERS = 100_000
"""More of one reply than this is left to the pager: drawing it would freeze the screen."""
_FENCE_LINES = 80
_FENCE_LINE_CHARACTERS = 100
DRAFT = sys.maxsize
"""In place of an event's id. It sorts after every event."""
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")


@dataclass(frozen=True)
class Prose:
    markdown: str
    follows_blank_line: bool = False


@dataclass(frozen=True)
class Thought:
    text: str
    is_live: bool = False


@dataclass(frozen=True)
class Cell:
    code: str
    status: ev.CellStatus | str
    """A result's status, or "writing", "running" or "pending"."""
    output: str = ""
    actions: tuple[ev.Action, ...] = ()
    seconds: float = 0.0
    spill: str | None = None


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[str, ...]
    """Each with its number."""


@dataclass(frozen=True)
class Lessons:
    """Several notices about lessons in a row."""

    remarks: tuple[Remark, ...]


@dataclass(frozen=True)
class LeftOff:
    """What follows it has happened since the user's last visit."""


Entry = Said | Prose | Thought | Cell | Question | Remark | Lessons | LeftOff
Key = tuple[int, int]
"""An event's id and a place within it."""


def entries_of(
    events: Sequence[ev.Event], later: Sequence[ev.Event], draft: ev.Draft | None, left_off: int | None = None
) -> dict[Key, Entry]:
    """`later` are the events after these, where the results of their last cells may be.

    `left_off` is the newest event that there was at the user's last visit.
    """
    results: dict[int, dict[str, ev.CellResult]] = {}
    reply_id, waited = 0, 0.0
    asked_at: float | None = None
    for event in (*events, *later):
        if isinstance(event.body, ev.AssistantMessage):
            reply_id, asked_at, waited = event.id, None, 0.0
        elif isinstance(event.body, Asked):
            asked_at = event.time
        elif isinstance(event.body, Answer | ev.CellResult) and asked_at is not None:
            waited += event.time - asked_at
            asked_at = None
        if isinstance(result := event.body, ev.CellResult):
            if waited:  # The time that the user took to answer is not the cell's.
                result, waited = replace(result, seconds=max(0, result.seconds - waited)), 0.0
            results.setdefault(reply_id, {})[result.call_id] = result
    entries: dict[Key, Entry] = {}
    run: list[Remark] = []
    is_mark_due = False
    for event in events:
        is_mark_due |= left_off is not None and event.parent_id is not None and event.parent_id <= left_off < event.id
        for place, entry in enumerate(_entries(event.body, results.get(event.id, {}), draft)):
            if is_mark_due:
                entries[event.id, -1], is_mark_due, run = LeftOff(), False, []
            is_lesson = isinstance(event.body, ev.Refined | ev.Recalled | ev.Withdrawn)
            run = [*run, entry] if is_lesson and isinstance(entry, Remark) else []
            if len(run) > 1:
                entries[next(reversed(entries))] = Lessons(tuple(run))
            else:
                entries[event.id, place] = entry
    if draft and not later:
        entries |= {(DRAFT, place): entry for place, entry in enumerate(_drafted(draft))}
    return entries


def _entries(body: ev.Body, results: Mapping[str, ev.CellResult], draft: ev.Draft | None) -> Iterator[Entry]:
    match shown := describe(body):
        case Said():
            yield shown
        case Reply():
            for part in shown.parts:
                if isinstance(part, Code):
                    yield _cell(part, results.get(part.call_id), draft)
                elif part.text.strip():
                    yield from [Thought(part.text)] if isinstance(part, ev.Thinking) else _reply(part.text)
        case Remark() if isinstance(body, QuestionAsked):
            yield _question(body)
        case Remark():
            if not shown.is_minor:
                yield shown
        case ev.CellResult() | None:
            pass  # A result is shown with its code.
        case _:
            assert_never(shown)


def _cell(code: Code, result: ev.CellResult | None, draft: ev.Draft | None) -> Cell:
    if result:
        return Cell(code.text, result.status, result.output, result.actions, result.seconds, result.spill)
    if draft and draft.call_id == code.call_id:
        return Cell(code.text, "running", draft.output, draft.actions)
    return Cell(code.text, "pending")


def _question(asked: QuestionAsked) -> Question:
    options = (
        f"{number}. {option}{' (suggested)' if option in (asked.default or ()) else ''}"
        for number, option in enumerate(asked.options, 1)
    )
    return Question(asked.text, tuple(options))


def _drafted(draft: ev.Draft) -> Iterator[Entry]:
    if draft.thinking.strip():
        yield Thought(draft.thinking, is_live=not (draft.text or draft.arguments))
    if draft.text.strip():
        yield from _reply(draft.text)
    if draft.arguments:
        yield Cell(code_being_written(draft), "writing")


def _reply(markdown: str) -> Iterator[Entry]:
    yield from pieces(markdown[:_REPLY_CHARACTERS])
    if rest := markdown[_REPLY_CHARACTERS:]:
        yield Remark("…", f"{plural(len(rest), 'more character')}. The pager shows the whole reply.", detail=rest)


def pieces(markdown: str) -> Iterator[Prose]:
    """Cut a long reply where it is safe to, so that only its last piece is rendered again as it grows."""
    if len(markdown) <= _PIECE_CHARACTERS:
        yield Prose(markdown)
        return
    lines: list[str] = []
    size, after_blank = 0, False
    fence, fence_line, fence_length = "", "", 0
    for line, is_continued in _short_lines(markdown):
        marker = _FENCE.match(line)
        closes = bool(fence and marker and line.strip() == marker[1] and marker[1].startswith(fence))
        if not fence and size > _PIECE_CHARACTERS and not lines[-1].strip() and line[:1].strip():
            yield Prose("\n".join(lines), after_blank)
            lines, size, after_blank = [], 0, True
        elif fence and fence_length >= _FENCE_LINES and not closes and lines[-1].strip() and fence_line[0] != " ":
            yield Prose("\n".join(lines), after_blank)
            lines, size, after_blank, fence_length = [fence_line], 0, False, 0
        elif is_continued:
            yield Prose("\n".join(lines), after_blank)
            lines, size, after_blank = [fence_line] if fence else [], 0, False
        lines.append(line)
        size += len(line) + 1
        fence_length += 1
        if closes:
            fence = ""
        elif marker and not fence and marker[1] not in line[marker.end() :]:
            fence, fence_line, fence_length = marker[1], line[:_FENCE_LINE_CHARACTERS], 0
    yield Prose("\n".join(lines), after_blank)


def _short_lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it continues the one before. Parsing and wrapping one line take more than linear time."""
    for line in text.split("\n"):
        start = 0
        while len(line) - start > _LINE_CHARACTERS:
            limit = start + _LINE_CHARACTERS
            end = line.rfind(" ", limit - _LINE_CHARACTERS // 2, limit) + 1 or limit
            yield line[start:end], start > 0
            start = end
        yield line[start:], start > 0
