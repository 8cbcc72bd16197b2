"""An entry as one long text for the pager, and that text cut into rows."""

import bisect
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len

from prime_tui.api.descriptions import Remark, Reply, Said, describe
from prime_tui.core import events as ev
from prime_tui.support.text import one_line, printable
from prime_tui.ui.style import ACCENT, ERROR, MUTED, SUCCESS
from prime_tui.ui.transcript.cells import Section, sections, title_of
from prime_tui.ui.transcript.entries import Cell, Entry, Lessons, Prose, Question, Thought

_DIFF_STYLES = {"+": SUCCESS, "-": ERROR, "@": MUTED}


@dataclass(frozen=True)
class _Part:
    start: int
    kind: str


class Document:
    """Nothing is kept for each line but where it starts, so that millions of characters open at once."""

    def __init__(self, title: str, parts: Sequence[Section]) -> None:
        self.title = title
        self._parts: list[_Part] = []
        texts: list[str] = []
        size = 0
        for part in parts:
            heading = ("\n" if texts else "") + f"── {one_line(part.heading, 400)}" if part.heading else ""
            for kind, text in (("heading", heading), (part.kind, printable(part.text).expandtabs(4))):
                if text:
                    self._parts.append(_Part(size, kind))
                    texts.append(text)
                    size += len(text) + 1
        self.text = "\n".join(texts)

    def row_starts(self, width: int) -> list[int]:
        """A row ends at a space where it can."""
        starts, offset = [], 0
        for line in self.text.split("\n"):
            starts += [offset] if len(line) <= width and line.isascii() else [offset + n for n in _wrap(line, width)]
            offset += len(line) + 1
        return starts

    def style_at(self, offset: int) -> str:
        place = bisect.bisect_right(self._parts, offset, key=lambda part: part.start) - 1
        match self._parts[place].kind if self._parts else "":
            case "heading":
                return f"bold {ACCENT}"
            case "diff":
                line_start = self.text.rfind("\n", 0, offset) + 1
                return _DIFF_STYLES.get(self.text[line_start : line_start + 1], "")
        return ""

    def find(self, pattern: re.Pattern[str], most: int) -> list[tuple[int, int]]:
        return [found.span() for found, _ in zip(pattern.finditer(self.text), range(most), strict=False)]


def saved_output_of(entry: Entry, body: ev.Body | None) -> str | None:
    """The file that has all of an output, where the event has only a part."""
    if isinstance(entry, Cell):
        return entry.spill
    return body.log if isinstance(body, ev.JobEnded) else None


def document_of(entry: Entry, body: ev.Body | None, saved_output: str) -> Document:
    """`body` is that of the entry's event. A draft has none."""
    reply = describe(body) if body else None
    match entry:
        case Cell():
            return Document(title_of(entry), list(sections(replace(entry, output=saved_output or entry.output))))
        case Prose() | Remark() if isinstance(reply, Reply):
            title, text = "Reply", reply.joined(ev.Text)
        case Prose():
            title, text = "Reply", entry.markdown
        case Remark():
            title, text = entry.text, saved_output or entry.detail or entry.text
        case Said():
            title, text = f"From {entry.sender}" if entry.sender else "Your prompt", entry.text
        case Thought():
            title, text = "Thinking", entry.text
        case Question():
            title, text = "Question", "\n".join([entry.text, *entry.options])
        case Lessons():
            return Document("Lessons", [Section("output", each.text, each.detail) for each in entry.remarks])
        case _:
            title, text = "", ""
    return Document(title, [Section("output", "", text)])


def _wrap(line: str, width: int) -> Iterator[int]:
    start = 0
    while True:
        yield start
        row = line[start : start + width]
        while len(row) > 1 and not row.isascii() and (excess := cell_len(row) - width) > 0:
            row = row[: -((excess + 1) // 2)]  # No character is wider than two cells.
        if start + len(row) >= len(line):
            return
        start += row.rfind(" ", len(row) // 2) + 1 or len(row)
