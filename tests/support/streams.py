"""A scripted reply as the server-sent events of each API. `PIECE` follows each piece of content."""

import base64
import itertools
import json
import re
import struct
import zlib

from tests.support.strict import issuer, signature

PIECE = object()
COST_OF_A_REPLY = 0.0125
_call_numbers = itertools.count()


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _named(kind, **data):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"


def anthropic(say, body, usage, dialect):
    model, (sent, cached, produced, short, long) = issuer(body, dialect), usage
    counts = {"input_tokens": sent - cached - short - long, "cache_read_input_tokens": cached, "output_tokens": 0}
    if short or long:
        counts["cache_creation_input_tokens"] = short + long
        counts["cache_creation"] = {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long}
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


def responses(say, body, usage, dialect):
    model, (sent, cached, produced, short, long) = issuer(body, dialect), usage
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
        if "item_ids" in dialect.habits:  # The id tells the reader whether a reasoning item must come with it.
            item["id"] = f"fc_{'reasoned' if say.thinking else 'plain'}_{item['call_id']}"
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
        if short or long:
            details["cache_write_tokens"] = short + long
            details["cache_write_tokens_details"] = {"ttl_30m_tokens": short, "ttl_12h_tokens": long}
        response["usage"] = {"input_tokens": sent, "output_tokens": produced, "input_tokens_details": details}
    if say.stop != "end":
        reason = "max_output_tokens" if say.stop == "length" else "content_filter"
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    yield _named(f"response.{response['status']}", response=response)


def _data(value):
    return f"data: {json.dumps(value)}\n\n"


def _chunk(delta, finish=None):
    return _data({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def chat(say, body, usage, dialect):
    habits, unfinished = dialect.habits, "" if "empty_finish" in dialect.habits else None
    if "comments" in habits:
        yield ": OPENROUTER PROCESSING\n\n"
    for delta in _chat_deltas(say, issuer(body, dialect), dialect):
        yield delta if delta is PIECE else _chunk(delta, unfinished)
    usual = "tool_calls" if say.calls and "stop_after_calls" not in habits else "stop"
    finish = {"length": "length", "refusal": "content_filter"}.get(say.stop, usual)
    last = {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    counts = {
        "prompt_tokens": usage.sent,
        "total_tokens": usage.sent + usage.produced,
        "completion_tokens": usage.produced,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
    }
    if say.searched:
        counts["server_tool_use"] = {"web_search_requests": 1}
    if "cost" in habits:
        counts["cost"] = COST_OF_A_REPLY
    if "x_groq" in habits and say.has_usage:
        last["x_groq"] = {"usage": counts}
    is_asked = not dialect.name or body.get("stream_options", {}).get("include_usage")
    if not (say.has_usage and (is_asked or "usage_unasked" in habits)):
        yield _data(last)
    elif "usage_in_choice" in habits:
        yield _data({"choices": [last["choices"][0] | {"usage": counts}]})
    elif "usage_with_finish" in habits:
        yield _data(last | {"usage": counts})
    else:
        yield _data(last)
        yield _data({"choices": [], "usage": counts})
    yield "data: [DONE]\n\n"


def _chat_deltas(say, signer, dialect):
    def pieces(text):
        return re.findall(r"\s*\S+", text) if say.pace else _halves(text)

    habits, detail = dialect.habits, {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    yield {"role": "assistant"}
    for piece in pieces(say.thinking) if dialect.reasoning else []:
        if dialect.reasoning == "content":
            yield {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": piece}]}]}
        elif "reasoning_details" in habits:
            yield {dialect.reasoning: piece, "reasoning_details": [detail | {"text": piece}]}
        else:
            yield {dialect.reasoning: piece}
        yield PIECE
    if say.thinking and "reasoning_details" in habits:
        yield {"reasoning_details": [detail | {"signature": signature(signer, say.thinking)}]}
    for number, piece in enumerate(pieces(say.text)):
        is_part = dialect.reasoning == "content" and say.thinking and number == 0
        yield {"content": [{"type": "text", "text": piece}] if is_part else piece}
        yield PIECE
    for number, (name, arguments) in enumerate(say.calls):
        # Like some local servers, the plain form numbers calls afresh in each reply.
        serial = next(_call_numbers) if dialect.name else number
        call = {"index": 0 if "shared_index" in habits else number, "type": "function"}
        call["id"] = f"c{serial:08}" if "short_ids" in habits else f"call_{serial}"
        if "thought_signatures" in habits and number == 0:
            call["extra_content"] = {"google": {"thought_signature": signature(signer, name)}}
        if "whole_calls" in habits:
            yield {"tool_calls": [call | {"function": {"name": name, "arguments": arguments}}]}
            yield PIECE
            continue
        yield {"tool_calls": [call | {"function": {"name": name}}]}
        for half in _halves(arguments):
            yield {"tool_calls": [{"index": number, "function": {"arguments": half}}]}
            yield PIECE
    for title, url, snippet in say.searched.pages if say.searched else []:
        citation = {"title": title, "url": url, "content": snippet}
        yield {"annotations": [{"type": "url_citation", "url_citation": citation}]}


def aws_frames(events):
    """Server-sent events in the binary framing of Bedrock."""
    frames = b""
    for data in re.findall(r"^data: (.*)$", events, re.MULTILINE):
        kind = {":message-type": "event", ":event-type": "chunk"}
        payload = {"bytes": base64.b64encode(data.encode()).decode()}
        if data.startswith('{"type": "error"'):
            kind = {":message-type": "exception", ":exception-type": "serviceUnavailableException"}
            payload = {"message": "Overloaded"}
        headers = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for name, value in (kind | {":content-type": "application/json"}).items()
        )
        rest = headers + json.dumps(payload).encode()
        prelude = struct.pack(">II", len(rest) + 16, len(headers))
        frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + rest
        frames += frame + struct.pack(">I", zlib.crc32(frame))
    return frames


STREAMS = {"anthropic": anthropic, "openai-responses": responses, "openai-chat": chat}
PINGS = {"anthropic": _named("ping"), "openai-responses": ": ping\n\n", "openai-chat": _chunk({"content": ""})}
ERRORS = {
    "anthropic": _named("error", error={"type": "overloaded_error", "message": "Overloaded"}),
    "openai-responses": _named(
        "response.failed", response={"error": {"code": "server_error", "message": "Overloaded"}}
    ),
    "openai-chat": f"data: {json.dumps({'error': {'message': 'Overloaded'}})}\n\n",
}
