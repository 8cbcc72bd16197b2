"""A request is a pure function of the branch, and only grows until an event says otherwise.

Whatever a provider would reject is repaired here, so that no event can ruin a session.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from prime_tui.agent.prompts import prompt
from prime_tui.agent.tool import TOOL, code_in
from prime_tui.agent.withdrawn_lessons import without_withdrawn
from prime_tui.core.events import (
    AgentMessage,
    AssistantMessage,
    Beat,
    Block,
    CellResult,
    ChildEnded,
    Compacted,
    ContextRepaired,
    Event,
    Image,
    JobEnded,
    Note,
    Recalled,
    Spoken,
    Task,
    Text,
    Thinking,
    ToolCall,
    UserMessage,
    Withdrawn,
)
from prime_tui.core.thinking import ThinkingLevel
from prime_tui.providers.types import (
    CHARACTERS_PER_TOKEN,
    AssistantTurn,
    ModelSpec,
    Request,
    ResultTurn,
    Turn,
    UserTurn,
    estimate_tokens,
)

LOST_CELL = "This cell was cut short when prime-tui stopped, and was not run again. Its effects are unknown."
MAX_ANSWER = 12_000
SYSTEM_TOPIC = "system"
"""Such a note ends the system prompt. It is on the branch, so that a request still depends on nothing else."""
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_PORTABLE_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def build_request(events: Sequence[Event], model: ModelSpec, thinking: ThinkingLevel, cache_key: str) -> Request:
    return GrowingRequest().of(events, model, thinking, cache_key)


class GrowingRequest:
    """Gives what `build_request` does, but only works on the events that are new since it last did."""

    def __init__(self) -> None:
        self._builder: _Builder | None = None
        self._events: Sequence[Event] = ()

    def of(self, events: Sequence[Event], model: ModelSpec, thinking: ThinkingLevel, cache_key: str) -> Request:
        builder, known = self._builder, len(self._events)
        fresh = events[known:]
        has_grown = 0 < known <= len(events) and events[known - 1] is self._events[-1]
        starts_anew = any(isinstance(event.body, Compacted | Withdrawn | ContextRepaired) for event in fresh)
        if builder is None or builder.model != model or starts_anew or not has_grown:
            fresh = without_withdrawn(events)
            builder = _Builder(fresh, model)
            if folded := next((event.body for event in reversed(fresh) if isinstance(event.body, Compacted)), None):
                builder.start_with(folded)
        for event in fresh:
            builder.add(event)
        self._builder, self._events = builder, events
        turns = [*builder.turns, *builder.open_exchange]
        if turns and isinstance(turns[-1], AssistantTurn):  # As after a compaction that kept only a reply.
            turns.append(UserTurn((Text(from_harness("Go on.")),)))
        system = "\n\n".join(filter(None, [prompt("system"), builder.added_to_system]))
        counted = builder.counted_tokens or (len(system) + len(TOOL.description)) // CHARACTERS_PER_TOKEN + 50
        estimate = counted + estimate_tokens(*turns[builder.counted_turns :])
        return Request(system, tuple(turns), (TOOL,), thinking, cache_key=cache_key, estimated_input=estimate)


def wording(message: Spoken) -> str:
    """A message as the model reads it."""
    match message:
        case UserMessage():
            files = (f'<file path="{file.path}">\n{file.text}\n</file>' for file in message.files)
            return "\n\n".join([*files, message.text])
        case JobEnded():
            end = "ended unseen" if message.exit_code is None else f"ended with exit code {message.exit_code}"
            return from_harness(f"Job {message.job} {end}: {message.command}\nLog: {message.log}\n{message.tail}")
        case Task():
            brief = prompt("child", name=message.name, parent=message.parent, surroundings=message.surroundings)
            return from_harness(f"{brief}\n\nYour task:\n{message.text}")
        case AgentMessage():
            return from_harness(f"Message from your {message.role} {message.sender_name}, an agent:\n{message.text}")
        case ChildEnded():
            return from_harness(_child_report(message))
        case Beat():
            name = f" {message.label!r}" if message.label else ""
            missed = f" It fell due {message.count:,} times while you were busy or asleep." if message.count > 1 else ""
            return from_harness(f"Heartbeat {message.schedule}{name}.{missed}\n{message.instruction}")
        case Note():
            return from_harness(message.text)


def _child_report(end: ChildEnded) -> str:
    waits = "is waiting on a heartbeat of its own, and will report again when that ends. So far it says"
    state = waits if end.is_waiting else "answered" if end.outcome == "done" else "did not finish"
    lines = [
        f"Your child {end.name} {state}:",
        end.text[:MAX_ANSWER],
    ]
    if len(end.text) > MAX_ANSWER:
        lines.append(f"[Cut here. All {len(end.text):,} characters: await rlm.child({end.name!r}).result()]")
    if end.branch:
        lines.append(
            f"[Its changes are on the branch {end.branch}, and not yet in your files: "
            f"see .diff() and .merge() of rlm.child({end.name!r}).]"
        )
    return "\n".join(lines)


def lessons_wording(recalled: Recalled) -> str:
    retired = ", ".join(f"e{entry}" for entry in recalled.retired)
    lines = [
        prompt("recalled") if recalled.entries else "",
        *(each.text for each in recalled.entries),
        f"These saved lessons no longer hold: {retired}." if retired else "",
        f"{recalled.hidden:,} more can be found with rlm.harness.search(text)." if recalled.hidden else "",
    ]
    return "\n\n".join(filter(None, lines))


def opening_of(folded: Compacted) -> list[str]:
    """The messages that stand for all that a compaction has folded."""
    standing = (wording(each) for each in folded.standing if each.topic != SYSTEM_TOPIC)
    said = [from_harness("Some of what the user said earlier, word for word:"), *(e.text for e in folded.user_words)]
    notes = from_harness(prompt("compacted", summary=folded.summary, state=folded.state))
    return [*standing, *(said if folded.user_words else ()), notes]


def from_harness(text: str) -> str:
    # What it quotes must not be able to close the tag and go on as the user.
    return "<harness>\n" + re.sub(r"(?i)</\s*harness", "&lt;/harness", text.strip()) + "\n</harness>"


class _Builder:
    def __init__(self, events: Sequence[Event], model: ModelSpec) -> None:
        self.turns: list[Turn] = []
        self.counted_tokens = 0
        self.counted_turns = 0
        """The provider's own count of the first turns. Only the rest is estimated."""
        self.model = model
        self.added_to_system = ""
        self._standing: tuple[Note, ...] = ()
        self._call_ids: set[str] = set()
        self._results: dict[str, ResultTurn] = {}
        self._after_results: list[Turn] = []
        self._thinking_from = self._images_from = self._last_repair = self._compacted_at = self._plain_until = 0
        last_reply = 0
        for event in events:
            if isinstance(event.body, AssistantMessage):
                last_reply = event.id
            elif isinstance(event.body, Compacted | Withdrawn):
                # Thinking is bound to the conversation before it, which is no longer the same.
                self._last_repair = self._thinking_from = event.id
                self._compacted_at = event.id if isinstance(event.body, Compacted) else self._compacted_at
            elif isinstance(event.body, ContextRepaired):
                self._last_repair = event.id
                if event.body.without == "thinking":
                    self._thinking_from = event.id
                elif event.body.without == "structure":
                    self._plain_until = self._images_from = event.id
                else:
                    self._images_from = max(
                        self._images_from, event.id if event.body.without == "images" else last_reply
                    )

    def start_with(self, folded: Compacted) -> None:
        self.added_to_system = next((each.text for each in folded.standing if each.topic == SYSTEM_TOPIC), "")
        texts = opening_of(folded)
        self._standing = folded.standing
        self._after_results += (UserTurn((Text(text if text.strip() else "(empty message)"),)) for text in texts)

    def add(self, event: Event) -> None:
        body = event.body
        if event.id < self._plain_until and isinstance(body, AssistantMessage | CellResult):
            if text := self._as_plain_text(event.id, body):
                self._after_results.append(UserTurn((Text(from_harness(text)),)))
        elif isinstance(body, AssistantMessage):
            self._add_reply(event.id, body)
        elif isinstance(body, CellResult):
            if result := self._results.get(body.call_id):
                text, images = self._with_images(event.id, body.output or "(no output)", body.images)
                self._results[body.call_id] = ResultTurn(result.call_id, text, images, body.status != "ok")
        elif isinstance(body, Note) and body.topic == SYSTEM_TOPIC:
            self.added_to_system = body.text
        elif isinstance(body, Withdrawn):
            self._after_results.append(
                UserTurn((Text(from_harness(prompt("withdrawn", names="; ".join(body.names)))),))
            )
        elif isinstance(body, Recalled):
            if event.id > self._compacted_at and (body.entries or body.retired):
                self._after_results.append(UserTurn((Text(from_harness(lessons_wording(body))),)))
        elif isinstance(body, Spoken) and not (event.id < self._compacted_at and body in self._standing):
            images = body.images if isinstance(body, UserMessage) else ()
            text, images = self._with_images(event.id, wording(body), images)
            self._after_results.append(UserTurn((*images, Text(text if text.strip() else "(empty message)"))))

    @property
    def open_exchange(self) -> list[Turn]:
        """Results go straight after their calls, whatever arrived in between."""
        return [*self._results.values(), *self._after_results]

    def _as_plain_text(self, event_id: int, body: AssistantMessage | CellResult) -> str:
        """Told by the harness, since a model imitates calls that it seems to have written as text."""
        if isinstance(body, CellResult):
            return f"The cell's output:\n{self._with_images(event_id, body.output or '(none)', body.images)[0]}"
        said = [f"You said:\n{body.text}"] if body.text.strip() else []
        return "\n\n".join([*said, *(f"You ran a cell:\n{code_in(call.arguments)}" for call in body.calls)])

    def _add_reply(self, event_id: int, message: AssistantMessage) -> None:
        model = self.model
        is_own = (message.model, message.api) == (model.name, model.api)
        keeps_thinking = is_own and event_id > self._thinking_from and model.config.replay_thinking is not False
        blocks: list[Block] = []
        results = {}
        for block in message.blocks:
            if isinstance(block, ToolCall):
                call = self._portable(block, f"call_{event_id}_{len(blocks)}")
                blocks.append(call if keeps_thinking else replace(call, extra=None))
                results[block.id] = ResultTurn(call.id, LOST_CELL, is_error=True)
            elif isinstance(block, Thinking):
                if keeps_thinking and block.replay:
                    blocks.append(block)
            elif block.text.strip():
                blocks.append(block if is_own else Text(block.text))
        while blocks and isinstance(blocks[-1], Thinking):
            blocks.pop()  # Thinking is only accepted together with what it led to.
        if not blocks:
            return
        self.turns += self.open_exchange
        self._after_results = []
        if not self.turns:
            self.turns.append(UserTurn((Text("(no message)"),)))
        self.turns.append(AssistantTurn(tuple(blocks)))
        self._results = results
        if is_own and message.usage and event_id > self._last_repair:
            self.counted_tokens, self.counted_turns = message.usage.total, len(self.turns)

    def _portable(self, call: ToolCall, spare_id: str) -> ToolCall:
        call_id = call.id if _PORTABLE_ID.fullmatch(call.id) and call.id not in self._call_ids else spare_id
        self._call_ids.add(call_id)
        name = call.name if _PORTABLE_NAME.fullmatch(call.name) else "unknown"
        return replace(call, id=call_id, name=name, arguments=_strict_json(call.arguments))

    def _with_images(self, event_id: int, text: str, images: tuple[Image, ...]) -> tuple[str, tuple[Image, ...]]:
        if event_id > self._images_from and self.model.config.images is not False:
            return text, images
        return "\n".join([text, *(f"[the image {image.name} is left out of this request]" for image in images)]), ()


def _strict_json(arguments: str) -> str:
    try:
        value = json.loads(arguments, strict=False)
        if isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="replace").decode()
    except (ValueError, RecursionError):
        pass
    return json.dumps({"invalid": arguments[:500]})
