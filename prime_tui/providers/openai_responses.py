"""The OpenAI Responses API. Nothing is stored on the server, so reasoning is replayed in encrypted form."""

from collections.abc import AsyncGenerator, Iterator
from typing import cast

from openai import omit
from openai.types import responses as wire
from openai.types.shared_params import Reasoning

from prime_tui.events import Block, Image, StopReason, Text, Thinking, ToolCall, Usage
from prime_tui.providers import errors, web_search
from prime_tui.providers.openai_client import OpenAIClient, data_url
from prime_tui.providers.types import AssistantTurn, Delta, ModelSpec, Reply, Request, Searches, Turn, UserTurn


class ResponsesAdapter(OpenAIClient):
    async def stream(self, model: ModelSpec, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        tools: list[wire.ToolParam] = [
            {
                "type": "function",
                "name": t.name,
                "description": t.description,
                "parameters": t.parameters,
                "strict": False,
            }
            for t in request.tools
        ]
        include: list[wire.ResponseIncludable] = ["reasoning.encrypted_content"]
        if request.max_searches:
            tools.append({"type": "web_search"})
            include += ["web_search_call.results", "web_search_call.action.sources"]
        items: list[wire.ResponseOutputItem] = []
        final: wire.Response | None = None
        with self._translated_errors():
            events = await self._client.responses.create(
                model=model.id,
                instructions=request.system or omit,
                tools=tools or omit,
                reasoning=_reasoning(model, request) or omit,
                max_output_tokens=max(request.max_tokens, 16) if request.max_tokens else omit,
                prompt_cache_key=request.cache_key
                if request.cache_key and model.config.cache_markers is not False
                else omit,
                max_tool_calls=request.max_searches or omit,
                include=include,
                store=False,
                stream=True,
                # As an argument, the SDK would walk the whole history again on every call.
                extra_body={"input": [item for turn in request.turns for item in _items(turn)]},
            )
            async with events:
                async for event in events:
                    if event.type == "response.output_item.done":
                        items.append(event.item)
                    elif event.type == "response.completed" or event.type == "response.incomplete":
                        final = event.response
                    elif event.type == "response.failed":
                        failure = event.response.error
                        raise errors.from_response(self._endpoint, 200, failure and failure.to_dict(warnings=False), {})
                    elif event.type == "error":
                        raise errors.from_response(self._endpoint, 200, event.to_dict(warnings=False), {})
                    yield _delta(event)
        if final is None:
            raise errors.cut_short(self._endpoint)
        items = items or final.output or []
        blocks = tuple(block for item in items if (block := _block(item)))
        searches = Searches()
        if request.max_searches:
            searches = web_search.from_responses([item.to_dict(warnings=False) for item in items])
        yield Reply(blocks, _stop(final), _usage(final.usage), searches)


def _reasoning(model: ModelSpec, request: Request) -> Reasoning | None:
    if request.thinking == "default" or model.config.effort_parameter == "none":
        return None
    return {"effort": "none"} if request.thinking == "off" else {"effort": request.thinking, "summary": "auto"}


def _delta(event: wire.ResponseStreamEvent) -> Delta:
    if event.type == "response.output_text.delta" or event.type == "response.refusal.delta":
        return Delta("text", event.delta)
    if event.type == "response.reasoning_summary_text.delta" or event.type == "response.reasoning_text.delta":
        return Delta("thinking", event.delta)
    if event.type == "response.reasoning_summary_part.done":
        return Delta("thinking", "\n\n")
    if event.type == "response.function_call_arguments.delta":
        return Delta("arguments", event.delta)
    return Delta("other")


def _block(item: wire.ResponseOutputItem) -> Block | None:
    if item.type == "message":
        parts = (part.text if part.type == "output_text" else part.refusal for part in item.content or ())
        return Text("".join(parts), item.phase)
    if item.type == "function_call":
        return ToolCall(item.call_id, item.name, item.arguments or "")
    if item.type == "reasoning":
        texts = [part.text for part in item.summary or ()] or [part.text for part in item.content or ()]
        replay = item.to_dict(exclude_none=True, warnings=False)
        replay.pop("status", None)
        # Without its content, an item is only a reference to something that the server did not store.
        return Thinking("\n\n".join(texts), replay if item.encrypted_content or item.content else None)
    return None


def _stop(response: wire.Response) -> StopReason:
    if response.status != "incomplete":
        return "end"
    details = response.incomplete_details
    return "refusal" if details and details.reason == "content_filter" else "length"


def _usage(usage: wire.ResponseUsage | None) -> Usage | None:
    if usage is None or not usage.input_tokens:
        return None
    details = usage.input_tokens_details
    read, written = (details.cached_tokens, details.cache_write_tokens) if details else (0, 0)
    return Usage(usage.input_tokens, usage.output_tokens or 0, read or 0, written or 0)


def _items(turn: Turn) -> Iterator[wire.ResponseInputItemParam]:
    if isinstance(turn, UserTurn):
        yield {"type": "message", "role": "user", "content": [_part(part) for part in turn.parts]}
    elif isinstance(turn, AssistantTurn):
        yield from map(_assistant_item, turn.blocks)
    else:
        parts = cast(wire.ResponseFunctionCallOutputItemListParam, [_part(Text(turn.text)), *map(_part, turn.images)])
        yield {"type": "function_call_output", "call_id": turn.call_id, "output": parts if turn.images else turn.text}


def _assistant_item(block: Block) -> wire.ResponseInputItemParam:
    if isinstance(block, Thinking):
        return cast(wire.ResponseReasoningItemParam, block.replay)
    if isinstance(block, ToolCall):
        return {"type": "function_call", "call_id": block.id, "name": block.name, "arguments": block.arguments}
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": block.text}]}
    return cast(wire.EasyInputMessageParam, message | {"phase": block.phase} if block.phase else message)


def _part(part: Text | Image) -> wire.ResponseInputContentParam:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
