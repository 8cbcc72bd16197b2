"""The Anthropic Messages API, from Anthropic, Bedrock, Vertex or a compatible server."""

import contextlib
import importlib
import json
from collections.abc import AsyncGenerator, Iterator
from dataclasses import replace
from typing import Any

import anthropic

from prime_tui.core.events import Block, Image, Text, Thinking, ToolCall
from prime_tui.providers import caching, errors, listing
from prime_tui.providers.anthropic_reply import Message
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.rules import effort_for, usual_reply_cap
from prime_tui.providers.sdk import SdkAdapter
from prime_tui.providers.types import AssistantTurn, Delta, ListedModel, ModelSpec, Reply, Request, Turn, UserTurn
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.text import one_line

_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 30_000}
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_CLOUD_PACKAGES = {"bedrock": "botocore", "vertex": "google.auth"}


class AnthropicAdapter(SdkAdapter):
    sdk = anthropic
    base_error = anthropic.AnthropicError
    maker = "anthropic"

    def _connect(self) -> object:
        endpoint = self._endpoint
        key, cloud = endpoint.key.value if endpoint.key else None, endpoint.dialect.client
        if not endpoint.dialect.has_cloud_login:
            # The SDK adds /v1 itself, and people copy the address of a server's other APIs.
            url = endpoint.url.removesuffix("/v1")
            return anthropic.AsyncAnthropic(api_key=key or "none", base_url=url, **self._options(url))

        def client(url: str) -> Any:
            options: dict[str, Any] = self._options(url) | {"base_url": endpoint.url or None}
            if cloud == "bedrock":
                return anthropic.AsyncAnthropicBedrock(api_key=key, **options)
            return anthropic.AsyncAnthropicVertex(access_token=key, **options)

        try:
            if cloud == "bedrock" or not key:
                importlib.import_module(_CLOUD_PACKAGES[cloud])
            return client(str(client("").base_url))  # The address, and so the proxy, follows from the region.
        except ImportError:
            raise UsageError(f"{endpoint.name} needs the extra: uv tool install 'prime-tui[{cloud}]'") from None
        except PrimeError:
            raise
        except Exception as error:
            raise UsageError(f"{endpoint.name} is not set up: {one_line(str(error), 400)}") from error

    async def stream(self, model: ModelSpec, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        message, body = Message(), _body(model, request)
        with self._cloud_errors(), self._translated_errors():
            async with await self._post("/v1/messages", model, body, anthropic.AsyncStream[object]) as events:
                if events.response.headers.get("content-type", "").startswith("application/json"):
                    whole = await events.response.aread()
                    if whole.lstrip().startswith(b"{"):
                        raise errors.from_response(self._endpoint, 200, json.loads(whole), {})
                async for event in events:
                    yield message.add(event)
        if message.stop_reason in ("", "schema_enforcement_failed"):
            raise errors.cut_short(self._endpoint)
        yield replace(message.reply(), searches=message.searches()) if request.max_searches else message.reply()

    async def list_models(self) -> list[ListedModel]:
        if self._endpoint.dialect.has_cloud_login:
            return []
        return await listing.list_models(self._get, "/v1/models?limit=1000", self._endpoint.url.removesuffix("/v1"))

    @contextlib.contextmanager
    def _cloud_errors(self) -> Iterator[None]:
        """The clouds' libraries have exceptions of their own, for a missing login and for a broken stream."""
        try:
            yield
        except Exception as error:
            if isinstance(error, PrimeError) or not self._endpoint.dialect.has_cloud_login:
                raise
            if type(error).__module__.startswith("botocore.eventstream"):
                raise errors.cut_short(self._endpoint) from error
            text = f"{self._endpoint.name} could not log in: {one_line(str(error), 400)}"
            raise ProviderError("auth", text) from error


def _body(model: ModelSpec, request: Request) -> dict[str, Any]:
    max_tokens, refused = request.max_tokens or usual_reply_cap(request.thinking), model.rules.refused_fields
    thinking, effort = _thinking(model, request, max_tokens)
    eager = {} if "eager_input_streaming" in refused else {"eager_input_streaming": True}
    tools: list[dict[str, Any]] = [
        {"name": t.name, "description": t.description, "input_schema": t.parameters} | eager for t in request.tools
    ]
    if request.max_searches:
        tools.append({"type": "web_search_20250305", "name": "web_search", "max_uses": request.max_searches})
    system: list[dict[str, Any]] = [{"type": "text", "text": request.system}] if request.system else []
    messages = _messages(request.turns, refused)
    body: dict[str, Any] = {"model": model.id, "max_tokens": max_tokens, "messages": messages, "stream": True}
    if marker := caching.marker(model, request):
        last = messages[-1]["content"]
        for block in system:
            block["cache_control"] = marker
        if request.shared_characters:
            last[:] = caching.split(last[0]["text"], request.shared_characters, marker)
        elif request.cache_key:
            (last[-1] if "block_markers" in model.rules.demands else body)["cache_control"] = marker
    optional = {"system": system, "tools": tools, "thinking": thinking, "output_config": effort and {"effort": effort}}
    return body | {key: value for key, value in optional.items() if value}


def _thinking(model: ModelSpec, request: Request, max_tokens: int) -> tuple[dict[str, Any] | None, str | None]:
    level, types, stated = request.thinking, model.listed.thinking_types, model.rules.efforts
    if "thinking_budget" in model.rules.demands:
        types = frozenset({"enabled", "disabled"})
    elif types is None:
        types = frozenset() if level == "default" else frozenset({"adaptive", "disabled"})
    usable = types - set(model.rules.refused_fields)
    if level == "off" and (off := next((each for each in ("disabled", "between_tools") if each in usable), None)):
        return {"type": off}, None
    listed = _EFFORTS if model.listed.efforts is None else model.listed.efforts
    effort = effort_for(level, tuple(each for each in listed if stated is None or each in stated))
    if "adaptive" in types:
        return {"type": "adaptive", "display": "summarized"}, effort
    if "enabled" in types and (budget := min(_BUDGETS.get(level, 0), max_tokens * 3 // 4)) >= 1024:
        return {"type": "enabled", "budget_tokens": budget}, effort
    return None, effort


def _messages(turns: tuple[Turn, ...], refused: tuple[str, ...]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    content: list[dict[str, Any]] = []
    for previous, turn in zip((None, *turns), turns, strict=False):
        # Text after results gets a message of its own: some compatible servers would put it before them.
        if type(turn) is not type(previous):
            content = []
            messages.append({"role": "assistant" if isinstance(turn, AssistantTurn) else "user", "content": content})
        if isinstance(turn, AssistantTurn):
            content += (_assistant_block(block, refused) for block in turn.blocks)
        elif isinstance(turn, UserTurn):
            content += map(_part, turn.parts)
        else:
            # A result that is marked as an error may hold only text. The traceback says enough.
            is_error, parts = turn.is_error and not turn.images, [_part(Text(turn.text)), *map(_part, turn.images)]
            content.append({"type": "tool_result", "tool_use_id": turn.call_id, "content": parts, "is_error": is_error})
    return messages


def _assistant_block(block: Block, refused: tuple[str, ...]) -> dict[str, Any]:
    if isinstance(block, Thinking):
        return block.replay or {}
    if isinstance(block, ToolCall):
        extra = {key: value for key, value in (block.extra or {}).items() if key not in refused}
        return extra | {"type": "tool_use", "id": block.id, "name": block.name, "input": json.loads(block.arguments)}
    return _part(block)


def _part(part: Text | Image) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.data}}
