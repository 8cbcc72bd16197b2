"""The Chat Completions API, as OpenAI, llama.cpp, vLLM, Ollama, OpenRouter and others speak it."""

import contextlib
import itertools
import re
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass, replace
from typing import Any

from openai import AsyncStream

from prime_tui.events import Block, Image, StopReason, Text, Thinking, ToolCall, Usage
from prime_tui.providers import errors, web_search
from prime_tui.providers.listing import table_in, tables_in
from prime_tui.providers.openai_client import OpenAIClient, data_url
from prime_tui.providers.types import (
    AssistantTurn,
    Delta,
    Endpoint,
    ModelSpec,
    Reply,
    Request,
    ResultTurn,
    Searches,
    UserTurn,
)

_STOPS: dict[str, StopReason] = {"length": "length", "content_filter": "refusal"}
_THINKING_FIELDS = ("reasoning_content", "reasoning")
_DEMANDS_THINKING = re.compile(r"(?=.*reasoning_content).*(missing|required|must be passed)", re.IGNORECASE)


class ChatAdapter(OpenAIClient):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._demand_thinking: set[str] = set()

    async def stream(self, model: ModelSpec, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        messages = list(_messages(model, request))
        if model.id in self._demand_thinking:
            # Calls that another model made have no thinking to give back.
            messages = [{"reasoning_content": ""} | each if "tool_calls" in each else each for each in messages]
        tools: list[dict[str, object]] = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
            for t in request.tools
        ]
        if request.max_searches:
            tools.append({"type": "openrouter:web_search", "parameters": {"max_uses": request.max_searches}})
        body = {"model": model.id, "messages": messages, "stream": True, "stream_options": {"include_usage": True}}
        body |= ({"tools": tools} if tools else {}) | self._dialect(model, request)
        completion = _Completion()
        with self._noting_demands(model), self._translated_errors():
            # The typed method would walk the whole history on every call, and build a model of every token.
            chunks = await self._client.post(
                "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=AsyncStream[object]
            )
            async with chunks:
                async for chunk in chunks:
                    for delta in completion.add(chunk):
                        yield delta
        if completion.finish_reason in (None, "error"):
            raise errors.cut_short(self._endpoint)
        yield (
            replace(completion.reply(), searches=completion.searches()) if request.max_searches else completion.reply()
        )

    @contextlib.contextmanager
    def _noting_demands(self, model: ModelSpec) -> Iterator[None]:
        try:
            yield
        except errors.ProviderError as error:
            if _DEMANDS_THINKING.search(str(error)) and model.id not in self._demand_thinking:
                self._demand_thinking.add(model.id)
                raise errors.ProviderError("server", str(error)) from error
            raise

    def _dialect(self, model: ModelSpec, request: Request) -> dict[str, object]:
        """The parameters that servers disagree on."""
        config, body = model.config, dict[str, object]()
        is_openrouter = self._url.startswith("https://openrouter.ai/")
        if request.max_tokens:
            usual = "max_completion_tokens" if self._is_openai else "max_tokens"
            body[config.max_tokens_parameter or usual] = request.max_tokens
        parameter = config.effort_parameter or ("reasoning" if is_openrouter else "reasoning_effort")
        if request.thinking != "default" and parameter != "none":
            effort = "none" if request.thinking == "off" else request.thinking
            body[parameter] = {"effort": effort} if parameter == "reasoning" else effort
        if request.cache_key and config.cache_markers is not False:
            if self._is_openai:
                body["prompt_cache_key"] = request.cache_key
            elif config.cache_markers or "claude" in model.id:
                body["cache_control"] = {"type": "ephemeral"}  # Claude caches nothing unless asked.
        return body


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    arguments: str = ""


class _Completion:
    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self._usage: dict[str, Any] = {}
        self._text: list[str] = []
        self._thinking: dict[str, list[str]] = {}
        self._thinking_details: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []
        self._calls: list[_Call] = []
        self._calls_by_index: dict[int, _Call] = {}

    def add(self, chunk: object) -> Iterator[Delta]:
        self._usage = table_in(chunk, "usage") or self._usage
        for choice in tables_in(chunk, "choices"):
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            delta = table_in(choice, "delta")
            if name := next((name for name in _THINKING_FIELDS if isinstance(delta.get(name), str)), None):
                self._thinking.setdefault(name, []).append(delta[name])
                if delta[name]:
                    yield Delta("thinking", delta[name])
            for detail in tables_in(delta, "reasoning_details"):
                self._add_thinking_detail(detail)
            self._annotations += tables_in(delta, "annotations")
            # An empty chunk is a keep-alive, and must not count as progress.
            if text := delta.get("content") or delta.get("refusal"):
                self._text.append(text)
                yield Delta("text", text)
            for fragment in tables_in(delta, "tool_calls"):
                yield self._add_call(fragment)

    def reply(self) -> Reply:
        blocks: list[Block] = []
        replay: dict[str, Any] = {name: "".join(pieces) for name, pieces in self._thinking.items()}
        thought = next(filter(None, replay.values()), "")
        if self._thinking_details:
            replay["reasoning_details"] = self._thinking_details
        if replay:
            blocks.append(Thinking(thought, replay))
        if self._text:
            blocks.append(Text("".join(self._text)))
        blocks += (ToolCall(call.id, call.name, call.arguments) for call in self._calls)
        return Reply(tuple(blocks), _STOPS.get(self.finish_reason or "", "end"), _usage(self._usage))

    def searches(self) -> Searches:
        return web_search.from_openrouter("".join(self._text), self._annotations, self._usage)

    def _add_call(self, fragment: dict[str, Any]) -> Delta:
        index, call_id, function = fragment.get("index", 0), fragment.get("id"), table_in(fragment, "function")
        call = self._calls_by_index.get(index)
        # Some servers give every call the same index, and tell them apart by id.
        if call is None or (call_id and call.id and call_id != call.id):
            call = self._calls_by_index[index] = _Call()
            self._calls.append(call)
        call.id = call_id or call.id
        call.name = function.get("name") or call.name
        call.arguments += (arguments := function.get("arguments") or "")
        return Delta("arguments", arguments)

    def _add_thinking_detail(self, detail: dict[str, Any]) -> None:
        """OpenRouter streams a signed block in pieces, and wants it back whole."""
        last = self._thinking_details[-1] if self._thinking_details else {}
        continues = all(last.get(key) == detail.get(key) for key in ("type", "index")) and "data" not in detail
        if not (last and continues):
            self._thinking_details.append(dict(detail))
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value


def _usage(usage: dict[str, Any]) -> Usage | None:
    if not usage.get("prompt_tokens"):
        return None
    details = table_in(usage, "prompt_tokens_details")
    read, written = (int(details.get(name) or 0) for name in ("cached_tokens", "cache_write_tokens"))
    return Usage(int(usage["prompt_tokens"]), int(usage.get("completion_tokens") or 0), read, written)


def _messages(model: ModelSpec, request: Request) -> Iterator[dict[str, Any]]:
    if request.system:
        yield {"role": model.config.system_role or "system", "content": request.system}
    # Many chat templates insist that the user and the assistant take turns, so neighbours are merged.
    for is_assistant, turns in itertools.groupby(request.turns, lambda turn: isinstance(turn, AssistantTurn)):
        parts: list[Text | Image] = []
        blocks: list[Block] = []
        for turn in turns:
            if isinstance(turn, ResultTurn):
                yield {"role": "tool", "tool_call_id": turn.call_id, "content": turn.text}
                parts += turn.images  # A tool message cannot hold them.
            elif isinstance(turn, UserTurn):
                parts += turn.parts
            else:
                blocks += turn.blocks
        if is_assistant:
            yield _assistant_message(blocks)
        elif parts:
            yield {"role": "user", "content": _content(parts)}


def _assistant_message(blocks: list[Block]) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant"}
    message["content"] = "\n\n".join(block.text for block in blocks if isinstance(block, Text))
    for block in blocks:
        if isinstance(block, Thinking):
            message |= block.replay or {}
        elif isinstance(block, ToolCall):
            call = {"id": block.id, "type": "function", "function": {"name": block.name, "arguments": block.arguments}}
            message.setdefault("tool_calls", []).append(call)
    return message


def _content(parts: list[Text | Image]) -> str | list[dict[str, Any]]:
    texts = [part.text for part in parts if isinstance(part, Text)]
    if len(texts) == len(parts):
        return "\n\n".join(texts)
    return [
        {"type": "text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "image_url", "image_url": {"url": data_url(part)}}
        for part in parts
    ]
