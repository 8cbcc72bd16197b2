"""What happened that a lesson rests on: the user's words, and commands with their output."""

import re
from dataclasses import dataclass
from typing import Literal

from prime_tui.agent.tool import code_in
from prime_tui.agent.transcript import role_and_text
from prime_tui.core.events import AssistantMessage, CellResult, Event, Task, UserMessage
from prime_tui.core.lessons import Version
from prime_tui.harness.guard.secrets import redact
from prime_tui.store import Tables
from prime_tui.support.text import one_line

_WRITES_A_LESSON = re.compile(r"\b(?:create|update|delete)_(?:memory|prompt_note|skill|subagent)\b")
_EVENTS_SEARCHED = 40
_STEPS_BEFORE = 3
_CODE_LINES = 6
_OUTPUT_LINES = 6
_LINE_CHARACTERS = 300


@dataclass(frozen=True)
class Happening:
    """Its text is cut short, and has secrets masked."""

    event_id: int
    session_id: str | None
    """None where there is no such event."""
    kind: Literal["words", "command", "python", "action"]
    text: str
    output: str = ""
    failure: str = ""

    @property
    def heading(self) -> str:
        prompt = {"command": "$ ", "python": ">>> "}.get(self.kind, "")
        return prompt + self.text.replace("\n", "\n... " if self.kind == "python" else "\n  ")


@dataclass(frozen=True)
class Evidence:
    quoted: list[Happening]
    """The user's words that a finding quotes."""
    cited: list[Happening]
    before: list[Happening]
    """What led up to the lesson, if it cites nothing but the cell that wrote it."""

    @property
    def sections(self) -> dict[str, list[Happening]]:
        all_of = {
            "What you said": self.quoted,
            "Evidence": self.cited,
            "It cites no evidence. What happened before it was written": self.before,
        }
        return {heading: happenings for heading, happenings in all_of.items() if happenings}


def evidence_for(db: Tables, version: Version) -> Evidence:
    quoted = db.events.some(each.event_id for each in version.findings if each.event_id)
    events = {each.id: each for each in db.events.some(version.evidence)}
    writing = next((each for each in events.values() if _writes_a_lesson(each)), None)
    cited: list[Happening] = []
    for event_id in version.evidence:
        if event_id not in events:
            cited.append(Happening(event_id, None, "words", "There is no such event."))
        elif events[event_id] is not writing or len(version.evidence) > 1:
            cited += _happenings(db, events[event_id])
    before = _leading_up_to(db, events[max(events)]) if events and not cited else []
    said = [each for event in quoted for each in _happenings(db, event)]
    # A cell may be cited twice, by its code and by its output.
    return Evidence(said, list(dict.fromkeys(cited)), [each for each in before if each not in said])


def _writes_a_lesson(event: Event) -> bool:
    calls = event.body.calls if isinstance(event.body, AssistantMessage) else []
    return any(_WRITES_A_LESSON.search(code_in(call.arguments)) for call in calls)


def _leading_up_to(db: Tables, writing: Event) -> list[Happening]:
    """The prompt that the agent was working on, and its last few steps."""
    recent = db.events.ending_at(writing.id, limit=_EVENTS_SEARCHED)
    prompts = [each for each in recent if isinstance(each.body, UserMessage | Task)]
    replies = [each for each in recent if isinstance(each.body, AssistantMessage) and each.body.calls]
    steps: list[Happening] = []
    for reply in reversed(replies):
        steps[:0] = _happenings(db, reply)
        if len(steps) >= _STEPS_BEFORE:
            break
    asked = _happenings(db, prompts[-1]) if prompts else []
    return sorted([*asked, *steps[-_STEPS_BEFORE:]], key=lambda each: each.event_id)


def _happenings(db: Tables, event: Event) -> list[Happening]:
    body = event.body
    if isinstance(body, CellResult):
        recent = reversed(db.events.ending_at(event.id, limit=_EVENTS_SEARCHED))
        calls = (call for each in recent if isinstance(each.body, AssistantMessage) for call in each.body.calls)
        return _of_cell(event, body, next((code_in(e.arguments) for e in calls if e.id == body.call_id), ""))
    if isinstance(body, AssistantMessage) and body.calls:
        code = {call.id: code_in(call.arguments) for call in body.calls}
        results = db.events.of_type(event.session_id, CellResult, after=event.id, limit=len(code))
        return [
            e for at, result in results if result.call_id in code for e in _of_cell(at, result, code[result.call_id])
        ]
    if isinstance(body, UserMessage | Task):
        speaker, text = "You" if isinstance(body, UserMessage) else "Its task", body.text
    elif seen := role_and_text(body):
        speaker, text = "The agent" if seen[0] == "assistant" else "It was told", seen[1]
    else:
        return [Happening(event.id, event.session_id, "words", "An event that the agent never saw.")]
    return [Happening(event.id, event.session_id, "words", f"{speaker}: {one_line(redact(text[:5000]), 300)}")]


def _of_cell(event: Event, result: CellResult, code: str) -> list[Happening]:
    """The commands that it ran say more than its code does. The code that wrote a lesson says nothing."""
    found = []
    for action in (each for each in result.actions if each.kind != "read"):
        if action.kind == "bash":
            failure = (action.summary or "failed") if action.failed else ""
            found.append(
                Happening(event.id, event.session_id, "command", _head(action.target), _tail(action.detail), failure)
            )
        else:
            text = one_line(redact(f"{action.kind} {action.target} {action.summary}"))
            found.append(
                Happening(event.id, event.session_id, "action", text, failure="failed" if action.failed else "")
            )
    commands = [each for each in found if each.kind == "command"]
    failure = "" if result.status == "ok" else result.status
    if _WRITES_A_LESSON.search(code) or (commands and not failure):
        return found
    return [*commands, Happening(event.id, event.session_id, "python", _head(code), _tail(result.output), failure)]


def _head(text: str) -> str:
    lines = _lines(text)
    return "\n".join([*lines[:_CODE_LINES], "…"] if len(lines) > _CODE_LINES else lines)


def _tail(text: str) -> str:
    lines = _lines(text)
    return "\n".join(["…", *lines[-_OUTPUT_LINES:]] if len(lines) > _OUTPUT_LINES else lines)


def _lines(text: str) -> list[str]:
    """Secrets are masked first, since one that has been cut is no longer recognised."""
    return [line[:_LINE_CHARACTERS] for line in redact(text).splitlines() if line.strip()]
