"""The Anthropic Messages API."""

import contextlib
import json
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

import anthropic
from anthropic import omit
from anthropic import types as wire

from prime_tui.events import Block, Image, StopReason, Text, Thinking, ToolCall, Usage
from prime_tui.providers import errors, listing, web_search
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.tls import tls_context
from prime_tui.providers.types import (
    AssistantTurn,
    Delta,
    Endpoint,
    ListedModel,
    ModelSpec,
    Reply,
    Request,
    Searches,
    Turn,
    UserTurn,
)

_DEFAULT_MAX_TOKENS = 32_000
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 30_000}
_STOPS: dict[str, StopReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}
_CACHE: wire.CacheControlEphemeralParam = {"type": "ephemeral"}


class AnthropicAdapter:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # The SDK adds /v1 itself, and people copy the address of a server's other APIs.
        self._root = (endpoint.config.base_url or "https://api.anthropic.com").rstrip("/").removesuffix("/v1")
        self._client = anthropic.AsyncAnthropic(
            api_key=endpoint.key.value if endpoint.key else "none",
            base_url=self._root,
            max_retries=0,
            http_client=anthropic.DefaultAsyncHttpxClient(verify=tls_context()),
            timeout=anthropic.Timeout(None, connect=10),
        )

    async def stream(self, model: ModelSpec, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        max_tokens = request.max_tokens or _DEFAULT_MAX_TOKENS
        thinking, effort = _thinking(model, request, max_tokens)
        caches = model.config.cache_markers is not False and request.cache_key is not None
        system: wire.TextBlockParam = {"type": "text", "text": request.system}
        if caches:
            system["cache_control"] = _CACHE
        tools: list[wire.ToolUnionParam] = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters, "eager_input_streaming": True}
            for t in request.tools
        ]
        if request.max_searches:
            tools.append({"type": "web_search_20250305", "name": "web_search", "max_uses": request.max_searches})
        message = _Message()
        with self._translated_errors():
            events = await self._client.messages.create(
                model=model.id,
                max_tokens=max_tokens,
                system=[system] if request.system else omit,
                messages=_messages(request.turns),
                tools=tools or omit,
                thinking=thinking or omit,
                output_config=cast(wire.OutputConfigParam, {"effort": effort}) if effort else omit,
                cache_control=_CACHE if caches else omit,
                stream=True,
                timeout=anthropic.Timeout(None, connect=10),
            )
            async with events:
                async for event in events:
                    yield message.add(event)
        if message.stop_reason in (None, "schema_enforcement_failed"):
            raise errors.cut_short(self._endpoint)
        yield replace(message.reply(), searches=message.searches()) if request.max_searches else message.reply()

    async def list_models(self) -> list[ListedModel]:
        async def get(path: str) -> object:
            with self._translated_errors():
                return await self._client.get(path, cast_to=object)

        return await listing.list_models(get, "/v1/models?limit=1000", self._root)

    async def close(self) -> None:
        await self._client.close()

    @contextlib.contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except anthropic.APIStatusError as error:
            raise errors.from_response(self._endpoint, error.status_code, error.body, error.response.headers) from error
        except anthropic.APIConnectionError as error:
            raise errors.unreachable(self._endpoint, self._root, error) from error
        except (anthropic.AnthropicError, ValueError) as error:
            raise ProviderError("server", f"{self._endpoint.name} sent something unreadable: {error}") from error


@dataclass
class _Block:
    start: dict[str, Any]
    pieces: list[str] = field(default_factory=list)
    signature: str = ""
    citations: list[dict[str, Any]] = field(default_factory=list)

    def add(self, delta: wire.RawContentBlockDelta) -> Delta:
        piece = Delta("other")
        if delta.type == "text_delta":
            piece = Delta("text", delta.text)
        elif delta.type == "thinking_delta":
            piece = Delta("thinking", delta.thinking)
        elif delta.type == "input_json_delta":
            piece = Delta("arguments", delta.partial_json)
        elif delta.type == "signature_delta":
            self.signature += delta.signature
        elif delta.type == "citations_delta":
            self.citations.append(delta.citation.to_dict(warnings=False))
        self.pieces.append(piece.text)
        return piece

    def finish(self) -> Block | None:
        streamed = "".join(self.pieces)
        match self.start["type"]:
            case "text":
                return Text(self.start.get("text", "") + streamed)
            case "thinking":
                text = self.start.get("thinking", "") + streamed
                signature = self.signature or self.start.get("signature")
                return Thinking(
                    text, {"type": "thinking", "thinking": text, "signature": signature} if signature else None
                )
            case "redacted_thinking":
                return Thinking("", self.start)
            case "tool_use":
                return ToolCall(
                    self.start["id"], self.start["name"], streamed or json.dumps(self.start.get("input", {}))
                )
        return None


class _Message:
    def __init__(self) -> None:
        self.stop_reason: str | None = None
        self._blocks: dict[int, _Block] = {}
        self._counts: dict[str, Any] = {}

    def add(self, event: wire.RawMessageStreamEvent) -> Delta:
        if event.type == "message_start":
            self._count(event.message.usage)
        elif event.type == "message_delta":
            self.stop_reason = event.delta.stop_reason or self.stop_reason
            self._count(event.usage)
        elif event.type == "content_block_start":
            self._blocks[event.index] = _Block(event.content_block.to_dict(warnings=False))
        elif event.type == "content_block_delta" and (block := self._blocks.get(event.index)):
            return block.add(event.delta)
        return Delta("other")

    def reply(self) -> Reply:
        blocks = tuple(block for each in self._blocks.values() if (block := each.finish()))
        counts = self._counts
        read, written = counts.get("cache_read_input_tokens", 0), counts.get("cache_creation_input_tokens", 0)
        usage = Usage(counts.get("input_tokens", 0) + read + written, counts.get("output_tokens", 0), read, written)
        return Reply(blocks, _STOPS.get(self.stop_reason or "", "end"), usage if usage.total else None)

    def searches(self) -> Searches:
        content = [
            block.start | {"text": text.text, "citations": block.citations}
            if isinstance(text := block.finish(), Text)
            else block.start
            for block in self._blocks.values()
        ]
        return web_search.from_anthropic(content, self._counts)

    def _count(self, usage: anthropic.BaseModel | None) -> None:
        """Counts are cumulative, and a later event may leave some out."""
        if usage is not None:
            self._counts |= usage.to_dict(exclude_none=True, warnings=False)


def _thinking(
    model: ModelSpec, request: Request, max_tokens: int
) -> tuple[wire.ThinkingConfigParam | None, str | None]:
    level, types = request.thinking, model.listed.thinking_types
    if types is None:
        types = frozenset() if level == "default" else frozenset({"adaptive", "disabled"})
    if level == "off":
        if "disabled" in types:
            return {"type": "disabled"}, None
        return ({"type": "between_tools"} if "between_tools" in types else None), None
    effort = None if level == "default" else _nearest_effort(level, model.listed.efforts)
    if "adaptive" in types:
        return {"type": "adaptive", "display": "summarized"}, effort
    if level != "default" and "enabled" in types and (budget := min(_BUDGETS[level], max_tokens * 3 // 4)) >= 1024:
        return {"type": "enabled", "budget_tokens": budget}, effort
    return None, effort


def _nearest_effort(level: str, supported: tuple[str, ...] | None) -> str | None:
    order = list(_BUDGETS)
    choices = order[1:] if supported is None else supported
    return min(choices, key=lambda effort: abs(order.index(effort) - order.index(level)), default=None)


def _messages(turns: tuple[Turn, ...]) -> list[wire.MessageParam]:
    messages: list[wire.MessageParam] = []
    content: list[wire.ContentBlockParam] = []
    for previous, turn in zip((None, *turns), turns, strict=False):
        # Text after results gets a message of its own: some compatible servers would put it before them.
        if type(turn) is not type(previous):
            content, is_assistant = [], isinstance(turn, AssistantTurn)
            messages.append(
                {"role": "assistant", "content": content} if is_assistant else {"role": "user", "content": content}
            )
        if isinstance(turn, AssistantTurn):
            content += map(_assistant_block, turn.blocks)
        elif isinstance(turn, UserTurn):
            content += map(_part, turn.parts)
        else:
            parts = [_part(Text(turn.text)), *map(_part, turn.images)]
            content.append(
                {"type": "tool_result", "tool_use_id": turn.call_id, "content": parts, "is_error": turn.is_error}
            )
    return messages


def _assistant_block(block: Block) -> wire.ContentBlockParam:
    if isinstance(block, Thinking):
        return cast(wire.ThinkingBlockParam, block.replay)
    if isinstance(block, ToolCall):
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": json.loads(block.arguments)}
    return _part(block)


def _part(part: Text | Image) -> wire.TextBlockParam | wire.ImageBlockParam:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    source = {"type": "base64", "media_type": part.media_type, "data": part.data}
    return {"type": "image", "source": cast(wire.Base64ImageSourceParam, source)}
