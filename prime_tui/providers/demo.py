"""The scripted model of `prime-tui demo`. A reply follows from the conversation alone, so rewinds work."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator

from prime_tui.core import demo_script as script
from prime_tui.core.events import Block, Text, ToolCall, Usage
from prime_tui.providers.types import (
    AssistantTurn,
    Delta,
    Endpoint,
    ListedModel,
    ModelSpec,
    Reply,
    Request,
    ResultTurn,
    Turn,
    UserTurn,
    estimate_tokens,
)
from prime_tui.support.text import one_line

_SECONDS_PER_WORD = {"scripted": 0.07, "scripted-fast": 0.0}
_CHILDREN_SLOWER = 2.5
"""So that a newcomer has time to find them and steer one."""


class DemoAdapter:
    def __init__(self, endpoint: Endpoint) -> None:
        pass

    async def list_models(self) -> list[ListedModel]:
        return [ListedModel(name, context_window=100_000) for name in _SECONDS_PER_WORD]

    async def stream(self, model: ModelSpec, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        step, pace = _next_step(request), _SECONDS_PER_WORD.get(model.id, 0)
        if _child_name(request.turns):
            pace *= _CHILDREN_SLOWER
        for word in re.findall(r"\S+\s*", step.text):
            yield Delta("text", word)
            await asyncio.sleep(pace)
        blocks: tuple[Block, ...] = (Text(step.text),)
        if step.code:
            blocks += (ToolCall(f"call_{len(request.turns)}", request.tools[0].name, json.dumps({"code": step.code})),)
        yield Reply(blocks, "end", Usage(estimate_tokens(*request.turns), estimate_tokens(AssistantTurn(blocks))))

    async def close(self) -> None:
        pass


def _next_step(request: Request) -> script.Step:
    if not request.tools:
        return script.Step(script.EMPTY_VERDICT if "JSON" in request.system else script.NO_OPINION)
    turns = request.turns
    child = _child_name(turns)
    *cells, ending = script.PARTS.get(child, [script.Step(script.NO_OPINION)]) if child else script.ROOT
    replies = [turn for turn in turns if isinstance(turn, AssistantTurn)]
    if any(ending.text in block.text for reply in replies for block in reply.blocks if isinstance(block, Text)):
        ending = script.Step(script.AFTERWARDS)
    succeeded = _code_that_succeeded(turns)
    step = next((each for each in cells if each.code not in succeeded), ending)
    last_reply = max((index for index, turn in enumerate(turns) if isinstance(turn, AssistantTurn)), default=len(turns))
    if heard := [text for text in _texts(turns[last_reply:]) if not text.startswith("<harness>")]:
        return script.Step(f"{script.HEARD.format(one_line(heard[-1], 80))}\n\n{step.text}", step.code)
    return step


def _child_name(turns: tuple[Turn, ...]) -> str | None:
    found = re.search(r"You are (\S+), a child agent", "\n".join(_texts(turns)))
    return found[1] if found else None


def _texts(turns: tuple[Turn, ...]) -> list[str]:
    return [part.text for turn in turns if isinstance(turn, UserTurn) for part in turn.parts if isinstance(part, Text)]


def _code_that_succeeded(turns: tuple[Turn, ...]) -> set[str]:
    ids = {turn.call_id for turn in turns if isinstance(turn, ResultTurn) and not turn.is_error}
    blocks = (block for turn in turns if isinstance(turn, AssistantTurn) for block in turn.blocks)
    return {json.loads(each.arguments).get("code") for each in blocks if isinstance(each, ToolCall) and each.id in ids}
