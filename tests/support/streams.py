"""A scripted reply as the server-sent events of each API. `PIECE` follows each piece of content."""

import itertools
import json
import re

from tests.support.strict import signature

PIECE = object()
_call_numbers = itertools.count()


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _named(kind, **data):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"


def anthropic(say, model, usage):
    sent, cached, produced = usage
    counts = {"input_tokens": sent - cached, "cache_read_input_tokens": cached, "output_tokens": 0}
    counts = counts if say.has_usage else {"input_tokens": 0, "output_tokens": 0}
    yield _named("message_start", message={"id": "msg", "role": "assistant", "content": [], "usage": counts})
    blocks = [({"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", say.thinking)] * bool(say.thinking)
    blocks += [({"type": "text", "text": ""}, "text_delta", "text", say.text)] * bool(say.text)
    for name, arguments in say.calls:
        start = {"type": "tool_use", "id": f"toolu_{next(_call_numbers)}", "name": name, "input": {}}
        blocks.append((start, "input_json_delta", "partial_json", arguments))
    searching = _anthropic_search(say.searched) if say.searched else []
    for index, block in enumerate(searching):
        yield _named("content_block_start", index=index, content_block=block)
        yield _named("content_block_stop", index=index)
    for index, (start, kind, key, text) in enumerate(blocks, len(searching)):
        yield _named("content_block_start", index=index, content_block=start)
        if key == "text" and say.searched and say.searched.pages:
            title, url, snippet = say.searched.pages[0]
            citation = {"type": "web_search_result_location", "title": title, "url": url, "cited_text": snippet}
            yield _named("content_block_delta", index=index, delta={"type": "citations_delta", "citation": citation})
        for half in _halves(text):
            yield _named("content_block_delta", index=index, delta={"type": kind, key: half})
            yield PIECE
        if key == "thinking":
            signed = {"type": "signature_delta", "signature": signature(model, text)}
            yield _named("content_block_delta", index=index, delta=signed)
        yield _named("content_block_stop", index=index)
    stop = {"length": "max_tokens", "refusal": "refusal"}.get(say.stop, "tool_use" if say.calls else "end_turn")
    counts = {"output_tokens": produced * say.has_usage}
    if say.searched:
        counts["server_tool_use"] = {"web_search_requests": int(not say.searched.fails), "web_fetch_requests": 0}
    yield _named("message_delta", delta={"stop_reason": stop}, usage=counts)
    yield _named("message_stop")


def _anthropic_search(searched):
    found = [
        {"type": "web_search_result", "title": t, "url": u, "encrypted_content": "x"} for t, u, _ in searched.pages
    ]
    content = {"type": "web_search_tool_result_error", "error_code": "unavailable"} if searched.fails else found
    return [
        {"type": "text", "text": "I will search."},
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": content},
    ]


def responses(say, model, usage):
    sent, cached, produced = usage
    items = []
    if say.thinking:
        summary = [{"type": "summary_text", "text": say.thinking}]
        item = {
            "type": "reasoning",
            "id": "rs_1",
            "summary": summary,
            "encrypted_content": signature(model, say.thinking),
        }
        items.append((item, "response.reasoning_summary_text.delta", say.thinking))
    pages = say.searched.pages if say.searched else []
    if say.searched:
        item = {
            "type": "web_search_call",
            "id": "ws_1",
            "status": "failed" if say.searched.fails else "completed",
            "action": {"type": "search", "sources": [{"type": "url", "url": url} for _, url, _ in pages]},
            "results": [{"type": "text_result", "title": t, "url": u, "snippet": s} for t, u, s in pages],
        }
        items.append((item, "", ""))
    if say.text:
        cited = [{"type": "url_citation", "title": title, "url": url} for title, url, _ in pages[:1]]
        content = [{"type": "output_text", "text": say.text, "annotations": cited}]
        phase = "commentary" if say.calls else "final_answer"
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": content, "phase": phase}
        items.append((item, "response.output_text.delta", say.text))
    for name, arguments in say.calls:
        item = {"type": "function_call", "call_id": f"call_{next(_call_numbers)}", "name": name, "arguments": arguments}
        items.append((item, "response.function_call_arguments.delta", arguments))
    yield _named("response.created", response={"id": "resp", "status": "in_progress"})
    for index, (item, kind, text) in enumerate(items):
        for half in _halves(text):
            yield _named(kind, delta=half, output_index=index)
            yield PIECE
        yield _named("response.output_item.done", item=item, output_index=index)
    response = {"id": "resp", "status": "completed", "output": [item for item, _, _ in items]}
    if say.has_usage:
        details = {"cached_tokens": cached}
        response["usage"] = {"input_tokens": sent, "output_tokens": produced, "input_tokens_details": details}
    if say.stop != "end":
        reason = "max_output_tokens" if say.stop == "length" else "content_filter"
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    yield _named(f"response.{response['status']}", response=response)


def _chunk(delta, finish=None):
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}]})}\n\n"


def chat(say, model, usage):
    sent, cached, produced = usage
    yield _chunk({"role": "assistant"})
    for key, text in (("reasoning_content", say.thinking), ("content", say.text)):
        for half in re.findall(r"\s*\S+", text) if say.pace else _halves(text):
            yield _chunk({key: half})
            yield PIECE
    for index, (name, arguments) in enumerate(say.calls):
        # Like some local servers, it numbers calls afresh in each reply.
        yield _chunk({"tool_calls": [{"index": index, "id": f"call_{index}", "function": {"name": name}}]})
        for half in _halves(arguments):
            yield _chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
            yield PIECE
    for title, url, snippet in say.searched.pages if say.searched else []:
        citation = {"title": title, "url": url, "content": snippet}
        yield _chunk({"annotations": [{"type": "url_citation", "url_citation": citation}]})
    stops = {"length": "length", "refusal": "content_filter"}
    yield _chunk({}, stops.get(say.stop, "tool_calls" if say.calls else "stop"))
    if say.has_usage:
        counts = {
            "prompt_tokens": sent,
            "completion_tokens": produced,
            "prompt_tokens_details": {"cached_tokens": cached},
        }
        if say.searched:
            counts["server_tool_use"] = {"web_search_requests": 1}
        yield f"data: {json.dumps({'choices': [], 'usage': counts})}\n\n"
    yield "data: [DONE]\n\n"


STREAMS = {"anthropic": anthropic, "openai-responses": responses, "openai-chat": chat}
PINGS = {"anthropic": _named("ping"), "openai-responses": ": ping\n\n", "openai-chat": _chunk({"content": ""})}
ERRORS = {
    "anthropic": _named("error", error={"type": "overloaded_error", "message": "Overloaded"}),
    "openai-responses": _named(
        "response.failed", response={"error": {"code": "server_error", "message": "Overloaded"}}
    ),
    "openai-chat": f"data: {json.dumps({'error': {'message': 'Overloaded'}})}\n\n",
}
