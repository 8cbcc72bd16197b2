"""The Chat Completions API, in the dialects of the many servers that speak it."""

import contextlib
import hashlib
import itertools
from collections.abc import AsyncGenerator, Iterator
from dataclasses import replace
from typing import Any

from prime_tui.core.dialects import PRESETS
from prime_tui.core.events import Block, Image, Text, Thinking, ToolCall
from prime_tui.providers import caching, errors
from prime_tui.providers.chat_reply import Completion
from prime_tui.providers.fields import table_in
from prime_tui.providers.openai_client import DONE, OpenAIClient, data_url
from prime_tui.providers.rules import effort_for
from prime_tui.providers.types import AssistantTurn, Delta, ModelSpec, Reply, Request, ResultTurn, UserTurn

# Google's own value for a call that another model made.
_NO_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class ChatAdapter(OpenAIClient):
    async def stream(self, model: ModelSpec, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        completion, is_done = Completion(), False
        async with contextlib.aclosing(self._chunks("/chat/completions", model, _body(model, request))) as chunks:
            async for chunk in chunks:
                is_done = chunk is DONE
                if not table_in(chunk).get("choices") and any(key.startswith("error") for key in table_in(chunk)):
                    raise errors.from_response(self._endpoint, 200, chunk, {})
                for delta in completion.add(chunk):
                    yield delta
        for delta in completion.rest():
            yield delta
        reply = completion.reply()
        if "error" in completion.finish_reason or not (completion.finish_reason or (is_done and reply.blocks)):
            raise errors.cut_short(self._endpoint)
        yield replace(reply, searches=completion.searches()) if request.max_searches else reply


def _body(model: ModelSpec, request: Request) -> dict[str, Any]:
    config, dialect = model.config, model.endpoint.dialect
    tools: list[dict[str, object]] = [
        {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
        for t in request.tools
    ]
    if request.max_searches:
        tools.append({"type": "openrouter:web_search", "parameters": {"max_uses": request.max_searches}})
    messages = list(_messages(model, request))
    body = {"model": model.id, "messages": messages, "stream": True, "stream_options": {"include_usage": True}}
    body |= ({"tools": tools} if tools else {}) | _thinking(model, request)
    if request.max_tokens:
        names = (config.max_tokens_parameter or dialect.max_tokens_parameter, "max_tokens", "max_completion_tokens")
        body[next((name for name in names if name not in model.rules.refused_fields), names[0])] = request.max_tokens
    if request.cache_key and config.cache_markers is not False and dialect is PRESETS["openai"]:
        body["prompt_cache_key"] = request.cache_key
    elif marker := caching.marker(model, request):
        if request.shared_characters:
            messages[-1]["content"] = caching.split(messages[-1]["content"], request.shared_characters, marker)
        elif request.cache_key:
            body["cache_control"] = marker
    return body


def _thinking(model: ModelSpec, request: Request) -> dict[str, object]:
    dialect = model.endpoint.dialect
    can_switch_off = model.rules.efforts != () and not set(dialect.no_thinking) & set(model.rules.refused_fields)
    if request.thinking == "off" and dialect.no_thinking and can_switch_off and not model.config.effort_parameter:
        return dialect.no_thinking
    parameter = model.config.effort_parameter or dialect.effort_parameter
    if parameter == "none" or not (effort := effort_for(request.thinking, model.rules.efforts)):
        return {}
    return {parameter: {"effort": effort} if parameter == "reasoning" else effort}


def _messages(model: ModelSpec, request: Request) -> Iterator[dict[str, Any]]:
    if request.system:
        yield {"role": model.config.system_role or "system", "content": request.system}
    # Many chat templates insist that the user and the assistant take turns, so neighbours are merged.
    for is_assistant, turns in itertools.groupby(request.turns, lambda turn: isinstance(turn, AssistantTurn)):
        parts: list[Text | Image] = []
        blocks: list[Block] = []
        has_results = False
        for turn in turns:
            if isinstance(turn, ResultTurn):
                yield {"role": "tool", "tool_call_id": _call_id(model, turn.call_id), "content": turn.text}
                parts += turn.images  # A tool message cannot hold them.
                has_results = True
            elif isinstance(turn, UserTurn):
                parts += turn.parts
            else:
                blocks += turn.blocks
        if is_assistant:
            yield _assistant_message(model, blocks)
        elif parts:
            if has_results and "reply_after_results" in model.rules.demands:
                yield _assistant_message(model, [Text("I have the results.")])
            yield {"role": "user", "content": _content(parts)}


def _assistant_message(model: ModelSpec, blocks: list[Block]) -> dict[str, Any]:
    refused, demands = model.rules.refused_fields, model.rules.demands
    message: dict[str, Any] = {"reasoning_content": ""} if "reasoning_content" in demands else {}
    calls: list[dict[str, Any]] = []
    for block in blocks:
        if isinstance(block, Thinking):
            message |= {key: value for key, value in (block.replay or {}).items() if key not in refused}
        elif isinstance(block, ToolCall):
            call = _NO_SIGNATURE if "call_signature" in demands and not calls else {}
            call = call | {key: value for key, value in (block.extra or {}).items() if key not in refused}
            function = {"name": block.name, "arguments": block.arguments}
            calls.append(call | {"id": _call_id(model, block.id), "type": "function", "function": function})
    text = "\n\n".join(block.text for block in blocks if isinstance(block, Text))
    thinking_parts = message.pop("content", None)
    text_parts = [{"type": "text", "text": text}] if text else []
    content = thinking_parts + text_parts if thinking_parts else text
    return {"role": "assistant", "content": content} | message | ({"tool_calls": calls} if calls else {})


def _call_id(model: ModelSpec, call_id: str) -> str:
    if "short_call_ids" not in model.rules.demands or (len(call_id) == 9 and call_id.isalnum()):
        return call_id
    return hashlib.sha256(call_id.encode()).hexdigest()[:9]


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
