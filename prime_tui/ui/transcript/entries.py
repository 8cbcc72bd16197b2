"""What the chat shows for each event, and for the draft that is still being written."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from prime_tui.agent.tool import code_in
from prime_tui.core import events as ev
from prime_tui.support.text import one_line, plural, tokens
from prime_tui.ui.style import ACCENT, ERROR, MUTED, SUCCESS, WARNING

_PIECE_CHARACTERS = 1500
_FENCE_LINES = 80
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_REFINED = {"held": ("!", WARNING), "failed": ("✗", ERROR), "applied": ("◆", ACCENT), "rolled_back": ("↶", MUTED)}
_REPAIRS = {
    "thinking": "earlier thinking",
    "old_images": "older images",
    "images": "images",
    "structure": "earlier calls, except as text,",
}


@dataclass(frozen=True)
class Said:
    text: str
    attached: tuple[str, ...]
    sender: str = ""
    """Empty for the user."""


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


@dataclass(frozen=True)
class Remark:
    """A line from the harness. `detail` shows when it is expanded, or always if `is_open`."""

    glyph: str
    text: str
    style: str = MUTED
    detail: str = ""
    is_open: bool = False


Entry = Said | Prose | Thought | Cell | Remark
Key = tuple[int, int]
"""An event's id and a place within it. The draft's id is 0."""


def entries_of(events: Sequence[ev.Event], later: Sequence[ev.Event], draft: ev.Draft | None) -> dict[Key, Entry]:
    """`later` are the events after these, where the results of their last cells may be."""
    results: dict[int, dict[str, ev.CellResult]] = {}
    reply_id = 0
    for event in (*events, *later):
        if isinstance(event.body, ev.AssistantMessage):
            reply_id = event.id
        elif isinstance(event.body, ev.CellResult):
            results.setdefault(reply_id, {})[event.body.call_id] = event.body
    entries: dict[Key, Entry] = {}
    for event in events:
        for place, entry in enumerate(_entries(event.body, results.get(event.id, {}), draft)):
            entries[event.id, place] = entry
    if draft and not later:
        entries |= {(0, place): entry for place, entry in enumerate(_drafted(draft))}
    return entries


def _entries(body: ev.Body, results: Mapping[str, ev.CellResult], draft: ev.Draft | None) -> Iterator[Entry]:
    match body:
        case ev.UserMessage():
            yield Said(body.text, (*(file.path for file in body.files), *(image.name for image in body.images)))
        case ev.AssistantMessage():
            for block in body.blocks:
                if isinstance(block, ev.ToolCall):
                    yield _cell(block, results.get(block.id), draft)
                elif block.text.strip():
                    yield from [Thought(block.text)] if isinstance(block, ev.Thinking) else pieces(block.text)
        case ev.Task():
            yield Said(body.text, (), sender=body.parent)
        case ev.AgentMessage():
            yield Said(body.text, (), sender=f"{body.role} {body.sender_name}")
        case ev.ChildEnded():
            is_done = body.outcome == "done"
            state = "waits on its heartbeat" if body.is_waiting else "answered" if is_done else "did not finish"
            headline = f"{body.name} {state}: {one_line(body.text, 120)}"
            yield Remark("◆", headline, MUTED if is_done else WARNING, body.text)
        case ev.Compacted():
            told = [body.summary, body.state, *(f"› {quote.text}" for quote in body.user_words)]
            headline = f"compacted at {tokens(body.tokens_before)} tokens: {plural(body.folded, 'event')} above folded"
            yield Remark("≡", headline, ACCENT, "\n\n".join(filter(None, told)))
        case ev.ApprovalAsked():
            yield Remark("?", "asked for approval" + f": {body.why}" * bool(body.why), WARNING, body.code, is_open=True)
        case ev.Beat():
            times = f" (due {body.count:,} times)" * (body.count > 1)
            yield Remark("♥", f"{one_line(body.label or body.instruction, 120)}{times}", ACCENT, body.instruction)
        case ev.GateRan():
            glyph, style = ("✓", SUCCESS) if body.passed else ("✗", WARNING)
            yield Remark(glyph, f"gate  {body.command}: {body.summary}", style, body.output)
        case ev.Refined():
            glyph, style = _REFINED.get(body.status, ("◆", MUTED))
            name = f"  r{body.refinement}" * (body.status not in ("planning", "nothing", "failed"))
            yield Remark(glyph, body.text + name, style, body.detail, is_open=body.status == "held")
        case ev.Recalled() if body.entries:
            more = f", with {body.hidden} more to search" * bool(body.hidden)
            headline = f"reminded of {plural(len(body.entries), 'lesson')}{more}"
            yield Remark("◇", headline, detail="\n".join(each.text for each in body.entries))
        case ev.Withdrawn():
            yield Remark("↶", f"withdrawn: {'; '.join(body.names)}")
        case ev.SideAnswer():
            yield Remark("?", f"btw: {body.question}", ACCENT, body.text, is_open=True)
        case ev.ShellRan():
            status = "" if body.exit_code == 0 else f"  (exit {body.exit_code})"
            yield Remark("!", body.command + status, WARNING if status else "", body.output, is_open=True)
        case ev.JobEnded():
            end = "ended unseen" if body.exit_code is None else f"exit {body.exit_code}"
            yield Remark("◇", f"job {body.job} {end}: {body.command}", WARNING if body.exit_code else MUTED, body.tail)
        case ev.Note(caption=caption) if caption:
            yield Remark("◇", caption, detail=body.text)
        case ev.ContextRepaired():
            yield Remark("◇", f"{_REPAIRS[body.without]} left out of later requests", WARNING, body.reason)
        case ev.ModelChanged():
            yield Remark("◇", f"model {body.model} · thinking {body.thinking}")
        case ev.Notice():
            yield Remark(
                "◇" if body.level == "info" else "!",
                body.text,
                {"warning": WARNING, "error": ERROR}.get(body.level, MUTED),
            )
        case ev.RunEnded(outcome="interrupted"):
            yield Remark("■", body.text.rstrip(".").lower(), WARNING)
        case ev.RunEnded(outcome="blocked"):
            yield Remark("!", body.text, WARNING)
        case ev.RunEnded(outcome=outcome) if outcome != "done":
            yield Remark("✗", body.text, ERROR)


def _cell(call: ev.ToolCall, result: ev.CellResult | None, draft: ev.Draft | None) -> Cell:
    code = code_in(call.arguments)
    if result:
        return Cell(code, result.status, result.output, result.actions, result.seconds)
    if draft and draft.call_id == call.id:
        return Cell(code, "running", draft.output, draft.actions)
    return Cell(code, "pending")


def _drafted(draft: ev.Draft) -> Iterator[Entry]:
    if draft.thinking.strip():
        yield Thought(draft.thinking, is_live=not (draft.text or draft.arguments))
    if draft.text.strip():
        yield from pieces(draft.text)
    if draft.arguments:
        yield Cell(code_in(draft.arguments), "writing")


def pieces(markdown: str) -> Iterator[Prose]:
    """Cut a long reply where it is safe to, so that only its last piece is rendered again as it grows."""
    if len(markdown) <= _PIECE_CHARACTERS:
        yield Prose(markdown)
        return
    lines: list[str] = []
    size, after_blank = 0, False
    fence, fence_line, fence_length = "", "", 0
    for line in markdown.split("\n"):
        marker = _FENCE.match(line)
        closes = bool(fence and marker and line.strip() == marker[1] and marker[1].startswith(fence))
        if not fence and size > _PIECE_CHARACTERS and not lines[-1].strip() and line[:1].strip():
            yield Prose("\n".join(lines), after_blank)
            lines, size, after_blank = [], 0, True
        elif fence and fence_length >= _FENCE_LINES and not closes and lines[-1].strip() and fence_line[0] != " ":
            yield Prose("\n".join(lines), after_blank)
            lines, size, after_blank, fence_length = [fence_line], 0, False, 0
        lines.append(line)
        size += len(line) + 1
        fence_length += 1
        if closes:
            fence = ""
        elif marker and not fence and marker[1] not in line[marker.end() :]:
            fence, fence_line, fence_length = marker[1], line, 0
    yield Prose("\n".join(lines), after_blank)
