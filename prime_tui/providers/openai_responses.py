"""The OpenAI Responses API. Nothing is stored on the server, so reasoning is replayed in encrypted form."""

import contextlib
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from prime_tui.core.events import Block, Image, StopReason, Text, Thinking, ToolCall, Usage
from prime_tui.providers import errors, web_search
from prime_tui.providers.fields import arguments_in, count_in, number_in, table_in, tables_in, text_in, to_send_back
from prime_tui.providers.openai_client import OpenAIClient, data_url
from prime_tui.providers.rules import effort_for
from prime_tui.providers.types import AssistantTurn, Delta, ModelSpec, Reply, Request, Searches, Turn, UserTurn

# An item's `id` is left out, because the server then asks for the reasoning that came before it.
_KNOWN_IN_CALL = ("type", "id", "status", "call_id", "name", "arguments")


class ResponsesAdapter(OpenAIClient):
    async def stream(self, model: ModelSpec, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        items: list[dict[str, Any]] = []
        final: dict[str, Any] | None = None
        async with contextlib.aclosing(self._chunks("/responses", model, _body(model, request))) as events:
            async for event in events:
                kind = text_in(event, "type")
                if kind == "response.output_item.done":
                    items.append(table_in(event, "item"))
                elif kind in ("response.completed", "response.incomplete"):
                    final = table_in(event, "response")
                elif kind == "response.failed":
                    raise errors.from_response(self._endpoint, 200, table_in(event, "response", "error"), {})
                elif kind == "error" or table_in(event).get("error"):
                    raise errors.from_response(self._endpoint, 200, event, {})
                elif text_in(event, "object") == "response":
                    final = table_in(event)
                yield _delta(kind, text_in(event, "delta"))
        if final is None:
            raise errors.cut_short(self._endpoint)
        items, usage = items or tables_in(final, "output"), table_in(final, "usage")
        blocks = tuple(block for item in items if (block := _block(item)))
        searches = web_search.from_responses(items) if request.max_searches else Searches()
        yield Reply(blocks, _stop(final), _usage(usage), searches, cost=number_in(usage, "cost"))


def _body(model: ModelSpec, request: Request) -> dict[str, Any]:
    tools: list[dict[str, Any]] = [
        {"type": "function", "name": t.name, "description": t.description, "parameters": t.parameters, "strict": False}
        for t in request.tools
    ]
    include = ["reasoning.encrypted_content"]
    if request.max_searches:
        tools.append({"type": "web_search"})
        include += ["web_search_call.results", "web_search_call.action.sources"]
    optional = {
        "instructions": request.system,
        "tools": tools,
        "reasoning": _reasoning(model, request),
        "max_output_tokens": request.max_tokens and max(request.max_tokens, 16),
        "prompt_cache_key": model.config.cache_markers is not False and request.cache_key,
        "max_tool_calls": request.max_searches,
    }
    items = [item for turn in request.turns for item in _items(turn, model.rules.refused_fields)]
    body = {"model": model.id, "input": items, "include": include, "store": False, "stream": True}
    return body | {key: value for key, value in optional.items() if value}


def _reasoning(model: ModelSpec, request: Request) -> dict[str, str] | None:
    effort = effort_for(request.thinking, model.rules.efforts)
    if effort is None or model.config.effort_parameter == "none":
        return None
    has_summary = effort != "none" and "summary" not in model.rules.refused_fields
    return {"effort": effort} | ({"summary": "auto"} if has_summary else {})


def _delta(kind: str, text: str) -> Delta:
    if kind in ("response.output_text.delta", "response.refusal.delta"):
        return Delta("text", text)
    if kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
        return Delta("thinking", text)
    if kind == "response.reasoning_summary_part.done":
        return Delta("thinking", "\n\n")
    if kind == "response.function_call_arguments.delta":
        return Delta("arguments", text)
    return Delta("other")


def _block(item: dict[str, Any]) -> Block | None:
    content = [text_in(part, "text") or text_in(part, "refusal") for part in tables_in(item, "content")]
    match text_in(item, "type"):
        case "message":
            return Text("".join(content) or text_in(item, "content"), text_in(item, "phase") or None)
        case "function_call":
            extra = to_send_back(item, _KNOWN_IN_CALL) or None
            return ToolCall(text_in(item, "call_id"), text_in(item, "name"), arguments_in(item, "arguments"), extra)
        case "reasoning":
            texts = [text_in(part, "text") for part in tables_in(item, "summary")] or content
            # Without its content, an item is only a reference to something that the server did not store.
            has_content = text_in(item, "encrypted_content") or content
            return Thinking("\n\n".join(texts), to_send_back(item, ("status",)) if has_content else None)
        case "" | "web_search_call":
            return None
    return Thinking("", to_send_back(item, ("status",)))


def _stop(response: dict[str, Any]) -> StopReason:
    if response.get("status") != "incomplete":
        return "end"
    return "refusal" if table_in(response, "incomplete_details").get("reason") == "content_filter" else "length"


def _usage(usage: dict[str, Any]) -> Usage | None:
    if not (tokens := count_in(usage, "input_tokens")):
        return None
    details = table_in(usage, "input_tokens_details")
    read, written = count_in(details, "cached_tokens"), count_in(details, "cache_write_tokens")
    return Usage(tokens, count_in(usage, "output_tokens"), read, written)


def _items(turn: Turn, refused: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    if isinstance(turn, UserTurn):
        yield {"type": "message", "role": "user", "content": [_part(part) for part in turn.parts]}
    elif isinstance(turn, AssistantTurn):
        yield from (_assistant_item(block, refused) for block in turn.blocks)
    else:
        parts = [_part(Text(turn.text)), *map(_part, turn.images)]
        yield {"type": "function_call_output", "call_id": turn.call_id, "output": parts if turn.images else turn.text}


def _assistant_item(block: Block, refused: tuple[str, ...]) -> dict[str, Any]:
    if isinstance(block, Thinking):
        return block.replay or {}
    item: dict[str, Any]
    if isinstance(block, ToolCall):
        item = {"type": "function_call", "call_id": block.id, "name": block.name, "arguments": block.arguments}
        extra = block.extra or {}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": block.text}]}
        extra = {"phase": block.phase} if block.phase else {}
    return item | {key: value for key, value in extra.items() if key not in refused}


def _part(part: Text | Image) -> dict[str, str]:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
