"""The scripted model of `prime-tui demo`. A reply follows from the conversation alone, so rewinds work."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator
from itertools import dropwhile

from prime_tui.core import demo_script as script
from prime_tui.core import demo_swarm as swarm
from prime_tui.core.events import Block, Text, ToolCall, Usage
from prime_tui.providers.errors import ProviderError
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
        read = estimate_tokens(UserTurn((Text(request.system),)), *request.turns)
        yield Reply(blocks, "end", Usage(read, estimate_tokens(AssistantTurn(blocks))))

    async def close(self) -> None:
        pass


def _next_step(request: Request) -> script.Step:
    turns = request.turns
    if not request.tools:
        return script.Step(_opinion(request))
    replies = [index for index, turn in enumerate(turns) if isinstance(turn, AssistantTurn)]
    step = next((each for each in _part(turns) if not _is_done(each, turns)), script.Step(script.AFTERWARDS))
    if step.is_error:
        raise ProviderError("policy", step.text)
    last_reply = max(replies, default=len(turns))
    if heard := [text for text in _texts(turns[last_reply:]) if not text.startswith("<harness>")]:
        return script.Step(f"{script.HEARD.format(one_line(heard[-1], 80))}\n\n{step.text}", step.code)
    return step


def _child_name(turns: tuple[Turn, ...]) -> str | None:
    found = re.search(r"You are (\S+), a child agent", "\n".join(_texts(turns)))
    return found[1] if found else None


def _texts(turns: tuple[Turn, ...]) -> list[str]:
    return [part.text for turn in turns if isinstance(turn, UserTurn) for part in turn.parts if isinstance(part, Text)]


def _part(turns: tuple[Turn, ...]) -> list[script.Step]:
    if child := _child_name(turns):
        return (script.PARTS | swarm.PARTS).get(child, [script.Step(script.NO_OPINION)])
    return swarm.ROOT if swarm.PROMPT in _texts(turns) else script.ROOT


def _opinion(request: Request) -> str:
    """For a side call. Only the swarm is set up to have its cells judged."""
    if '"risky"' in request.system:
        return swarm.RISKY_VERDICT if swarm.RISKY_CALL in "".join(_texts(request.turns)) else script.SAFE_VERDICT
    return script.EMPTY_VERDICT if "JSON" in request.system else script.NO_OPINION


def _is_done(step: script.Step, turns: tuple[Turn, ...]) -> bool:
    blocks = [block for turn in turns if isinstance(turn, AssistantTurn) for block in turn.blocks]
    if step.is_error:
        return bool(_texts(tuple(dropwhile(lambda turn: isinstance(turn, UserTurn), turns))))
    if not step.code:
        return any(step.text in each.text for each in blocks if isinstance(each, Text))
    ids = {each.call_id for each in turns if isinstance(each, ResultTurn) and (step.is_optional or not each.is_error)}
    calls = (each for each in blocks if isinstance(each, ToolCall) and each.id in ids)
    return any(json.loads(each.arguments).get("code") == step.code for each in calls)
