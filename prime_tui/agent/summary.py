"""Summarising events of any length, in chunks that fit the model that reads them."""

import math
from collections.abc import Sequence
from dataclasses import replace

from prime_tui.agent.model import Model, Progress, Reconsider, SideProgress
from prime_tui.agent.prompts import prompt
from prime_tui.agent.request import from_harness
from prime_tui.agent.transcript import clipped, role_and_text
from prime_tui.core.events import Event, Text, ToolCall
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.types import ModelSpec, Request, UserTurn, estimate_tokens
from prime_tui.support.errors import PrimeError

ASSUMED_WINDOW = 100_000
_MAX_OVERFLOWS = 3
_ONE_EVENT = 6000
_ONE_KEPT_EVENT = 1000
_KEPT_IN_ALL = 24_000
_LONGEST_REPLY = 16_000


async def summarise(
    model: Model,
    name: str,
    events: Sequence[Event],
    *,
    earlier: str,
    tokens: int,
    instructions: str,
    progress: Progress | None,
    kept: Sequence[Event] = (),
) -> str:
    """Each chunk is folded into the notes so far. `kept` are the later events, which the notes must not contradict."""
    rest, notes, overflows = _as_text(events, _ONE_EVENT), earlier, 0
    later = _as_text(kept, _ONE_KEPT_EVENT)
    wishes, chunk = f"\nThe user adds: {instructions}" if instructions else "", ""

    def request_for_next_chunk(spec: ModelSpec) -> Request:
        nonlocal chunk
        window = spec.context_window or ASSUMED_WINDOW
        length = min(tokens, window // 6)
        # Two bytes a token leaves room for dense text, which an estimate of four would not.
        room = (window - 2 * length - 400) * 2 >> overflows
        sequel = prompt("kept", events=clipped(later, max(200, min(room // 4, _KEPT_IN_ALL)))) if later else ""
        chunk = rest.encode()[: max(500, room - len(sequel.encode()))].decode(errors="ignore")
        text = f"Earlier notes:\n{clipped(notes, length * 4) or '(none)'}\n\nTranscript:\n{chunk}"
        if sequel and chunk == rest:
            text += f"\n\n{sequel}"
        # Thinking needs room too.
        cap = min(max(length, window // 4), spec.max_output_tokens or _LONGEST_REPLY, _LONGEST_REPLY)
        return Request.single(prompt("summarise", words=length // 2, instructions=wishes), text, cap)

    while rest:
        try:
            reply = await model.side_call(
                "summary", name, request_for_next_chunk, SideProgress(progress, "summarising")
            )
        except ProviderError as error:
            overflows += 1
            if error.kind != "overflow" or overflows > _MAX_OVERFLOWS:
                raise
            continue
        if not reply.answer:
            raise PrimeError(f"{reply.model} gave no answer.")
        notes, rest = reply.answer, rest[len(chunk) :]
    return clipped(notes, tokens * 4)


async def summarise_in_place(
    model: Model, spec: ModelSpec, request: Request, *, tokens: int, instructions: str, progress: Progress
) -> str | None:
    """Asks at the end of the conversation as it is cached, with the same tools and thinking. None if that fails."""
    wishes = f"\nThe user adds: {instructions}" if instructions else ""
    question = UserTurn((Text(from_harness(prompt("notes_now", words=tokens // 2, instructions=wishes))),))
    size = request.estimated_input + estimate_tokens(question)
    if size + 2 * tokens > (spec.context_window or math.inf):
        return None
    request = replace(request, turns=(*request.turns, question), estimated_input=size)
    try:  # It is sent as a turn is, and not built again: after a wait, the cache that made it cheap has gone.
        reply = await model.complete(spec, request, "summary", SideProgress(progress, "summarising"))
    except (ProviderError, Reconsider):
        return None
    has_answered = reply.stop == "end" and not any(isinstance(block, ToolCall) for block in reply.blocks)
    return clipped(reply.text.strip(), tokens * 4) if has_answered else None


def _as_text(events: Sequence[Event], longest: int) -> str:
    return "\n\n".join(
        f"[{event.id}] {found[0]}: {clipped(found[1], longest)}"
        for event in events
        if (found := role_and_text(event.body))
    )
