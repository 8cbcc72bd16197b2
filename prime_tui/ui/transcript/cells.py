"""A cell as lines: a title that says what it did, and below it a glimpse or the whole."""

import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from prime_tui.core.events import Action
from prime_tui.support.text import duration, one_line, printable
from prime_tui.ui.style import ACCENT, ERROR, MUTED, SUCCESS, WARNING, diff_text, line, literal, spread
from prime_tui.ui.transcript.drawing import MAX_CHARACTERS, draw, glyph
from prime_tui.ui.transcript.entries import Cell

_LAST_LINES = 4
_SMALL_DIFF_LINES = 8
_SMALL_DIFF_CHARACTERS = 800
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
_FAILURES = ("error", "invalid", "died", "timeout", "lost")
_STATUS_WORDS = {"died": "kernel died", "timeout": "timed out", "lost": "effects unknown"}
_EXCEPTION = re.compile(r"^(?:\w+\.)*(\w+(?:Error|Exception|Exit)|Steered)\b", re.MULTILINE)
_FAILED_LINE = re.compile(r'^Traceback .*\n  File "<cell \d+>", line \d+, in <module>\n    (.+)', re.MULTILINE)
_BOILERPLATE = re.compile(r"\s*(#|import |from \S+ import |%%|$)")
_TRACEBACK_NOISE = re.compile(r'[\s~^=_-]*$|Traceback \(most recent call last\):|  File "<cell \d+>"')
_LINE_COUNTS = re.compile(r"\+(\d+) −(\d+)")
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


@dataclass(frozen=True)
class Section:
    """One part of an expanded cell."""

    kind: Literal["code", "diff", "log", "output"]
    heading: str
    text: str


@dataclass(frozen=True)
class _Step:
    """What a title is about."""

    kind: str
    target: str
    summary: str = ""
    actions: int = 0
    """How many of the cell's actions it stands for."""


def has_failed(cell: Cell) -> bool:
    return _outcome(cell) in _FAILURES or (cell.status == "ok" and any(each.failed for each in cell.actions))


def title_of(cell: Cell) -> str:
    step = _main_step(cell)
    return f"{step.kind} {step.target}"


def sections(cell: Cell) -> Iterator[Section]:
    yield Section("code", "", cell.code)
    for action in cell.actions:
        if action.kind == "edit":
            yield Section("diff", f"{action.target}  {action.summary}", action.detail)
        elif action.detail.strip() and printable(action.detail).strip()[-200:] not in cell.output:
            yield Section("log", f"$ {action.target}", action.detail.rstrip())
    if cell.output:
        yield Section("output", "output", cell.output.rstrip())


def cell_lines(cell: Cell, width: int, is_expanded: bool) -> Iterator[Strip]:
    step = _main_step(cell)
    mark = glyph("✗", WARNING) if cell.status == "ok" and has_failed(cell) else glyph(*_GLYPHS[_outcome(cell)])
    title = Text.assemble((f"{step.kind:<5} ", ACCENT), line(step.target))
    yield from draw(spread(title, line(_summary(cell, step), MUTED), width - 4), width, "", first=mark)
    if is_expanded:
        yield from _whole(cell, width)
    elif cell.status == "running":
        recent = cell.actions[-1].detail if cell.actions and cell.actions[-1].kind == "bash" else ""
        for text in printable(recent or cell.output).rstrip().splitlines()[-_LAST_LINES:]:
            yield from draw(line(text, MUTED), width, "    │ ")
    else:
        edits = _edits(cell)
        if has_failed(cell):
            yield from _last_lines(cell, width)
        if edits and step.kind != "edit":
            total = _total(edits)
            heading = Text.assemble(("edit ", ACCENT), line(total.target), (f"  {total.summary}", MUTED), no_wrap=True)
            yield from draw(heading, width, "    ├ ")
        yield from _small_diff(edits, width)


def _outcome(cell: Cell) -> str:
    """A steer ends a wait with an exception, but nothing went wrong."""
    return "steered" if cell.status == "error" and _exception(cell) == "Steered" else cell.status


def _exception(cell: Cell) -> str:
    return "".join(_EXCEPTION.findall(cell.output[-2000:])[-1:])


def _edits(cell: Cell) -> list[Action]:
    return [each for each in cell.actions if each.kind == "edit" and not each.failed]


def _failed_action(cell: Cell) -> Action | None:
    """A cell that ended early was ended by its last action, or else by its own code."""
    candidates = cell.actions if cell.status == "ok" else cell.actions[-1:]
    return next((each for each in reversed(candidates) if each.failed), None)


def _main_step(cell: Cell) -> _Step:
    """The step that is running, else the one that failed, else the edits, else the first."""
    action = cell.actions[-1] if cell.actions and cell.status == "running" else _failed_action(cell)
    if action is None and cell.actions and not has_failed(cell):
        if edits := _edits(cell):
            return _total(edits)
        action = cell.actions[0]
    if action:
        return _Step(action.kind, action.target, action.summary, 1)
    if cell.status == "error" and (failed := _FAILED_LINE.findall(cell.output)):
        return _Step("py", failed[-1])
    lines = cell.code.strip().split("\n")
    first = next((each for each in lines if not _BOILERPLATE.match(each)), lines[0])
    return _Step("py", f"{first} …" if len(lines) > 1 else first)


def _total(edits: Sequence[Action]) -> _Step:
    counts = [found for each in edits if (found := _LINE_COUNTS.match(each.summary))]
    added, removed = (sum(int(each[side]) for each in counts) for side in (1, 2))
    files = ", ".join(dict.fromkeys(each.target for each in edits))
    return _Step("edit", files, f"+{added} −{removed}" if counts else "", len(edits))


def _summary(cell: Cell, step: _Step) -> str:
    status, result = _outcome(cell), step.summary
    if status == "running":
        result = ""
    elif status == "error":
        result = result or _exception(cell) or "error"
    elif status not in ("ok", "writing", "pending"):
        result = _STATUS_WORDS.get(status, status)
    others = len(cell.actions) - step.actions
    more = f"+{others} more" if others and step.actions else ""
    took = duration(cell.seconds) if cell.seconds >= 60 else f"{cell.seconds:.1f}s" if cell.seconds >= 0.1 else ""
    return " · ".join(filter(None, [result, more, took]))


def _last_lines(cell: Cell, width: int) -> Iterator[Strip]:
    """The very last one usually says what went wrong, so it is the only one that may wrap."""
    action = _failed_action(cell)
    output = action.detail if action and action.detail.strip() else "" if cell.status == "ok" else cell.output
    lines = [each for each in printable(output[-4000:]).split("\n") if not _TRACEBACK_NOISE.match(each)]
    title = _main_step(cell).target
    lines = [each for each in lines if each != f"    {title}"][-_LAST_LINES:]
    for text in lines[:-1]:
        cut = literal(text, MUTED)
        cut.no_wrap, cut.overflow = True, "ellipsis"
        yield from draw(cut, width, "    │ ")
    if lines:
        yield from draw(literal(one_line(lines[-1], 2 * width)), width, "    │ ")


def _small_diff(edits: Sequence[Action], width: int) -> Iterator[Strip]:
    """Only the lines that changed, each with its number."""
    if sum(len(each.detail) for each in edits) > 10 * _SMALL_DIFF_CHARACTERS:
        return
    changes = [(edit.target, number, text) for edit in edits for number, text in _changed_lines(edit.detail)]
    if len(changes) > _SMALL_DIFF_LINES or sum(len(text) for _, _, text in changes) > _SMALL_DIFF_CHARACTERS:
        return
    has_one_file = len({target for target, _, _ in changes}) == 1
    places = [str(n) if has_one_file else f"{os.path.basename(target)}:{n}" for target, n, _ in changes]
    column = min(max(map(len, places), default=0), width // 3)
    codes = textwrap.dedent("\n".join(text[1:].expandtabs(4) for _, _, text in changes)).split("\n")
    for place, (_, _, text), code in zip(places, changes, codes, strict=False):
        changed = literal(f"{text[0]} {code}", SUCCESS if text[0] == "+" else ERROR)
        first = Segment(f"    │ {one_line(place)[-column:]:>{column}} ", Style.parse(MUTED))
        yield from draw(changed, width, f"    │ {'':{column}} ", first=first)


def _changed_lines(diff: str) -> Iterator[tuple[int, str]]:
    old = new = 1
    for text in diff.split("\n"):
        if hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
            continue
        if text.startswith(("+", "-")):
            yield (new if text[0] == "+" else old), text
        old += not text.startswith("+")
        new += not text.startswith("-")


def _whole(cell: Cell, width: int) -> Iterator[Strip]:
    from prime_tui.ui.transcript.markdown import highlighted

    for section in sections(cell):
        if section.heading:
            yield from draw(line(section.heading, MUTED if section.kind == "output" else "bold"), width, "    ├ ")
        if section.kind == "code":
            language = "bash" if cell.code.startswith(("%%bash", "!")) else "python"
            body = highlighted(section.text[:MAX_CHARACTERS], language)
        elif section.kind == "diff":
            body = diff_text(section.text)
        else:
            body = literal(section.text[-MAX_CHARACTERS:], MUTED if section.kind == "log" else "")
        yield from draw(body, width, "    │ ")
