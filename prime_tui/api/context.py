"""What fills a session's context window."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from prime_tui.agent.compaction import compaction_size
from prime_tui.agent.request import build_request, wording
from prime_tui.agent.tool import code_in
from prime_tui.agent.transcript import STANDING_TOPICS
from prime_tui.core.config import CompactionConfig
from prime_tui.core.events import Event, Image, Note, Text, Thinking, ToolCall, UserMessage
from prime_tui.providers.types import (
    TOKENS_PER_IMAGE,
    AssistantTurn,
    ModelSpec,
    ResultTurn,
    UserTurn,
    estimate_tokens,
)
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.model.limits import ModelLimits
from prime_tui.store.sessions import SessionInfo

_LARGEST_SHOWN = 5


@dataclass(frozen=True)
class ContextReport:
    """The total is the provider's count as of its last reply. The parts are estimates that add up to about that."""

    total: int
    window: int | None
    compacts_at: int
    parts: list[tuple[str, int]]
    largest_outputs: list[tuple[str, int]]
    """Each with its cell's code."""


async def report_on(services: Services, session: SessionInfo, setup: Setup) -> ContextReport:
    model = await services.catalog.describe(session.model, setup.config, setup.credentials)
    events = await services.store.read(lambda db: db.events.context(session.id))
    return _report(events, await ModelLimits(services.store).applied_to(model), setup.config.compaction)


def _report(events: Sequence[Event], model: ModelSpec, config: CompactionConfig) -> ContextReport:
    request = build_request(events, model, "default", "")
    bodies = [event.body for event in events]
    kinds = {wording(body): "your prompts and files" for body in bodies if isinstance(body, UserMessage)}
    standing = (body for body in bodies if isinstance(body, Note) and body.topic in STANDING_TOPICS)
    kinds |= {wording(note): "instructions and surroundings" for note in standing}
    parts = Counter({"system prompt": _tokens(request.system + request.tools[0].description)})
    code: dict[str, str] = {}
    outputs = []
    for turn in request.turns:
        if isinstance(turn, ResultTurn):
            parts["cell output"] += _tokens(turn.text)
            parts["images"] += TOKENS_PER_IMAGE * len(turn.images)
            outputs.append((code[turn.call_id], _tokens(turn.text)))
            continue
        for part in turn.blocks if isinstance(turn, AssistantTurn) else turn.parts:
            if isinstance(part, Image):
                parts["images"] += TOKENS_PER_IMAGE
            elif isinstance(part, ToolCall):
                code[part.id] = code_in(part.arguments)
                parts["cell code"] += _tokens(part.arguments)
            elif isinstance(turn, AssistantTurn):
                parts["thinking" if isinstance(part, Thinking) else "replies"] += _tokens(part.text)
            else:
                parts[kinds.get(part.text, "summary, lessons and messages")] += _tokens(part.text)
    scale = request.estimated_input / parts.total()
    outputs.sort(key=lambda each: -each[1])
    return ContextReport(
        request.estimated_input,
        model.context_window,
        compaction_size(model, config),
        [(name, round(tokens * scale)) for name, tokens in parts.most_common() if tokens],
        [(cell, round(tokens * scale)) for cell, tokens in outputs[:_LARGEST_SHOWN]],
    )


def _tokens(text: str) -> int:
    return estimate_tokens(UserTurn((Text(text),)))
