"""What there is to find in a conversation, and to jump to."""

import bisect
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prime_tui.api.descriptions import Remark, Said
from prime_tui.core import events as ev
from prime_tui.ui.transcript.cells import has_failed, sections
from prime_tui.ui.transcript.entries import Cell, Entry, Key, LeftOff, Lessons, Prose, Question, Thought, entries_of

_MARKUP = str.maketrans("", "", "*`")


@dataclass(frozen=True)
class Found:
    key: Key
    number: int
    """Which occurrence within the entry."""


class Matches:
    """Oldest first. Only a count is kept for each entry, since one letter can match millions of times."""

    def __init__(self, counts: Sequence[tuple[Key, int]] = ()) -> None:
        self._keys = [key for key, count in counts if count]
        self._totals = [0, *itertools.accumulate(count for _, count in counts if count)]

    def __len__(self) -> int:
        return self._totals[-1]

    def at(self, place: int) -> Found:
        index = bisect.bisect_right(self._totals, place) - 1
        return Found(self._keys[index], place - self._totals[index])

    def place_of(self, found: Found) -> int:
        return self._totals[bisect.bisect_left(self._keys, found.key)] + found.number

    def count_through(self, key: Key) -> int:
        return self._totals[bisect.bisect_right(self._keys, key)]


class Index:
    """The text of every entry. Case counts only where the query has a capital letter."""

    def __init__(self, events: Sequence[ev.Event]) -> None:
        self.last_id = events[-1].id if events else 0
        self._texts = [(key, _readings(entry)) for key, entry in entries_of(events, [], None).items()]

    def find(self, query: str) -> Matches:
        pattern = pattern_in_text(query)
        return Matches([(key, max(len(pattern.findall(text)) for text in texts)) for key, texts in self._texts])


def pattern_in_text(query: str) -> re.Pattern[str]:
    return re.compile(r"\s+".join(map(re.escape, query.split())), _flags(query))


def pattern_on_screen(query: str) -> re.Pattern[str]:
    """It allows for a line to wrap anywhere."""
    return re.compile(r"\s+".join(r"\n?".join(map(re.escape, word)) for word in query.split()), _flags(query))


def is_prompt(entry: Entry, _body: ev.Body) -> bool:
    return isinstance(entry, LeftOff) or (isinstance(entry, Said) and entry.is_prompt)


def is_failure(entry: Entry, body: ev.Body) -> bool:
    if not isinstance(entry, Remark):
        return isinstance(entry, Cell) and has_failed(entry)
    match body:
        case ev.RunEnded() | ev.ChildEnded():
            return body.outcome not in ("done", "interrupted")
        case ev.JobEnded() | ev.ShellRan():
            return bool(body.exit_code)
        case ev.GateRan():
            return not body.passed
        case _:
            return entry.tone == "error"


def _flags(query: str) -> int:
    return re.IGNORECASE if query == query.lower() else 0


def _readings(entry: Entry) -> tuple[str, ...]:
    """Markdown is read twice: code keeps its asterisks and backticks on screen, and prose does not."""
    if isinstance(entry, Prose):
        return entry.markdown, entry.markdown.translate(_MARKUP)
    return ("\n".join(_texts(entry)),)


def _texts(entry: Entry) -> Iterable[str]:
    """In the order in which they are drawn when the entry is expanded."""
    match entry:
        case Said():
            return [entry.sender, entry.text]
        case Thought():
            return [entry.text]
        case Question():
            return [entry.text, *entry.options]
        case Cell():
            return [text for each in sections(entry) for text in (each.heading, each.text)]
        case Remark():
            return [entry.text, entry.detail]
        case Lessons():
            return [text for each in entry.remarks for text in _texts(each)]
        case _:
            return []
