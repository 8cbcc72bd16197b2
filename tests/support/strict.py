"""Reads a request of each API, and rejects what its provider is documented or known to reject."""

import base64
import hashlib
import json
import re

from tests.support.script import Part

UNSIGNED = "skip_thought_signature_validator"
"""What Gemini accepts on a call that it did not make."""


class Rejected(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def require(condition, message, status=400):
    if not condition:
        raise Rejected(message, status)


def read(body, dialect):
    """The system prompt and the parts of a request."""
    for name in body:
        is_known = name not in dialect.refused_fields and name in (dialect.fields or body)
        require(is_known, dialect.unknown_field.format(field=name), dialect.unknown_status)
    both = sorted(dialect.exclusive_fields & set(body))
    require(len(both) < 2, f"cannot specify both {' and '.join(both)}")
    return _READERS[dialect.api](body, dialect)


def stated_limit(body, dialect):
    """The refusal of a request that is well formed, but passes a limit that a client learns only by being told."""
    effort = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort")
    if effort and dialect.efforts and effort not in dialect.efforts:
        levels = [
            each for each in ("none", "minimal", "low", "medium", "high", "xhigh", "max") if each in dialect.efforts
        ]
        return dialect.bad_effort.format(effort=effort, levels=", ".join(levels), quoted=", ".join(map(repr, levels)))
    if dialect.most_output and body.get("max_tokens", 0) > dialect.most_output:
        return f"Invalid max_tokens value, the valid range of max_tokens is [1, {dialect.most_output}]"
    return None


def issuer(body, dialect):
    """A signature is good only with the provider and the model that made it."""
    return dialect.name + body["model"]


def signature(model, text):
    return hashlib.sha256(f"{model}:{text}".encode()).hexdigest()


def read_anthropic(body, dialect):
    require(isinstance(body.get("max_tokens"), int) and body["max_tokens"] > 0, "max_tokens: field required")
    require(not {"temperature", "top_p"} & set(body), "temperature is not supported")
    require(json.dumps(body).count('"cache_control":') <= 4, "at most 4 blocks with cache_control")
    marked = [*body.get("tools", []), *_blocks(body.get("system", []))]
    marked += [*(block for message in body["messages"] for block in _blocks(message["content"])), body]
    lifetimes = [each["cache_control"].get("ttl", "5m") for each in marked if each.get("cache_control")]
    require(set(lifetimes) <= {"5m", "1h"}, "cache_control.ttl: Input should be '5m' or '1h'")
    require(lifetimes == sorted(lifetimes), "a ttl='1h' cache_control block must not come after a ttl='5m' one")
    budget = body.get("thinking", {}).get("budget_tokens")
    require(budget is None or 1024 <= budget < body["max_tokens"], "budget_tokens must be below max_tokens")
    messages = body["messages"]
    require(messages and messages[0]["role"] == "user", "the first message must use the user role")
    require(messages[-1]["role"] == "user", "this model does not support assistant prefill")
    parts, ids, open_calls = [], set(), []
    for message in messages:
        role, blocks = message["role"], _blocks(message["content"])
        require(blocks, "messages must have non-empty content")
        leading = [block.get("tool_use_id") for block in blocks[: len(open_calls)]]
        require(sorted(map(str, leading)) == sorted(open_calls), "tool_use ids without tool_result blocks after them")
        answerable, open_calls = open_calls, []
        require("thinking" not in blocks[-1]["type"], "the final block in an assistant message cannot be thinking")
        for block in blocks:
            if block["type"] == "thinking":
                require("cache_control" not in block, "thinking.cache_control: Extra inputs are not permitted")
                is_signed = block.get("signature") == signature(issuer(body, dialect), block["thinking"])
                require(is_signed, "Invalid `signature` in `thinking` block")
                parts.append(Part(role, "thinking", block["thinking"]))
            elif block["type"] == "tool_use":
                require(re.fullmatch(r"[\w-]+", block["id"]) and block["id"] not in ids, "bad or repeated tool_use id")
                require(isinstance(block["input"], dict), "tool_use.input must be an object")
                require(re.fullmatch(r"[\w-]{1,64}", block["name"]), "bad tool name")
                ids.add(block["id"])
                open_calls.append(block["id"])
                parts.append(Part(role, "call", json.dumps(block["input"])))
            elif block["type"] == "tool_result":
                require(block["tool_use_id"] in answerable, "unexpected tool_use_id in tool_result")
                content = _blocks(block["content"])
                is_text = all(each["type"] == "text" for each in content)
                require(is_text or not block.get("is_error"), "all content must be type `text` if `is_error` is true")
                parts += [_anthropic_part(role, each, "result") for each in content]
            else:
                parts.append(_anthropic_part(role, block, "text"))
    return "".join(block["text"] for block in _blocks(body.get("system", []))), parts


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _anthropic_part(role, block, kind):
    if block["type"] == "image":
        return _image(block["source"]["media_type"], block["source"]["data"])
    require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    return Part(role, kind, block["text"])


def read_responses(body, dialect):
    require(body.get("store") is False, "this organisation does not allow stored responses")
    functions = [tool for tool in body.get("tools", []) if tool["type"] != "web_search"]
    require(all("strict" in tool and "name" in tool for tool in functions), "tools need name and strict")
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is below the minimum")
    items, parts, open_calls, ids = body["input"], [], set(), set()
    require(items, "input is empty")
    lifetime = body.get("prompt_cache_options", {}).get("ttl", "30m")
    require(lifetime in ("30m", "12h"), "Invalid value for 'prompt_cache_options.ttl'")
    has_reasoning = False
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item["type"] == "function_call_output" or item.get("role") == "user":
            has_reasoning = False
        if item["type"] == "reasoning":
            text = "".join(each["text"] for each in item["summary"])
            require(item.get("encrypted_content"), f"Item with id '{item.get('id')}' not found")
            is_signed = item["encrypted_content"] == signature(issuer(body, dialect), text)
            require(is_signed, f"The encrypted content {item['encrypted_content'][:4]}... could not be verified.")
            has_reasoning = True
            is_followed = (
                following.get("type") in ("function_call", "reasoning") or following.get("role") == "assistant"
            )
            require(is_followed, "Item of type 'reasoning' was provided without its required following item")
            parts.append(Part("assistant", "thinking", text))
        elif item["type"] == "function_call":
            require(item["call_id"] not in ids and len(item["call_id"]) <= 64, "bad or repeated call_id")
            require(re.fullmatch(r"[\w-]+", item["call_id"]), "Invalid 'call_id': expected letters, numbers, _ or -")
            require(
                has_reasoning or not item.get("id", "").startswith("fc_reasoned"),
                f"Item '{item.get('id')}' of type 'function_call' was provided without its required 'reasoning' item",
            )
            ids.add(item["call_id"])
            open_calls.add(item["call_id"])
            parts.append(Part("assistant", "call", item["arguments"]))
        elif item["type"] == "function_call_output":
            require(item["call_id"] in open_calls, "No tool call found for function call output")
            open_calls.remove(item["call_id"])
            parts += _openai_parts("user", "result", item["output"])
        else:
            wanted = ("output_text",) if item["role"] == "assistant" else ("input_text", "input_image")
            require(all(each["type"] in wanted for each in item["content"]), "wrong content type for the role")
            parts += _openai_parts(item["role"], "text", item["content"])
    require(not open_calls, "No tool output found for function call")
    return body.get("instructions", ""), parts


def read_chat(body, dialect):
    system, parts, open_calls = "", [], set()
    require(body["messages"] and body["messages"][-1]["role"] in ("user", "tool"), "the last message is not a user's")
    for index, message in enumerate(body["messages"]):
        role, content = message["role"], _blocks(message.get("content") or [])
        _check_chat_message(body, index, dialect)
        if role == "tool":
            require(message["tool_call_id"] in open_calls, "a tool message must answer a preceding tool call")
            require(all(each["type"] == "text" for each in content), "a tool message can only hold text")
            open_calls.remove(message["tool_call_id"])
            parts.append(Part("user", "result", "".join(each["text"] for each in content)))
            continue
        require(not open_calls, "tool_calls must be followed by tool messages")
        if role in ("system", "developer"):
            system += "".join(each["text"] for each in content)
            continue
        require(content or message.get("tool_calls"), dialect.empty_message.format(index=index, role=role))
        thinking = message.get("reasoning_content") or message.get("reasoning")
        if dialect.reasoning == "content":
            thinking = "".join(piece["text"] for each in content for piece in each.get("thinking", []))
            content = [each for each in content if each["type"] != "thinking"]
        if thinking:
            parts.append(Part(role, "thinking", thinking))
        parts += _openai_parts(role, "text", content)
        for call in message.get("tool_calls", []):
            require(len(call["id"]) <= 40 and call["id"] not in open_calls, "bad or repeated tool call id")
            try:
                json.loads(call["function"]["arguments"])
            except ValueError:
                raise Rejected("tool call arguments are not valid JSON") from None
            open_calls.add(call["id"])
            parts.append(Part(role, "call", call["function"]["arguments"]))
    return system, parts


def _check_chat_message(body, index, dialect):
    messages = body["messages"]
    message, role, calls = messages[index], messages[index]["role"], messages[index].get("tool_calls", [])
    if dialect.message_fields:
        unknown = [name for name in message if name not in dialect.message_fields]
        unknown += [f"tool_calls.{name}" for call in calls for name in set(call) - {"id", "type", "function", "index"}]
        for name in unknown:
            said = dialect.unknown_message_field.format(index=index, role=role, field=name)
            raise Rejected(said, dialect.unknown_status)
    if role == "user" and index and messages[index - 1]["role"] == "tool":
        require(dialect.allows_user_after_tool, "Unexpected role 'user' after role 'tool'")
    for call in calls:
        said = f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
        require(re.fullmatch(dialect.call_id, call["id"]), said)
    is_thinking = (body.get("thinking") or {}).get("type") != "disabled"
    if role == "assistant" and is_thinking and dialect.needs_reasoning in ("all", "calls" if calls else "all"):
        require(isinstance(message.get("reasoning_content"), str), dialect.no_reasoning.format(index=index))
    if "reasoning_details" in dialect.habits and (details := message.get("reasoning_details")):
        text, signed = ("".join(each.get(key) or "" for each in details) for key in ("text", "signature"))
        require(signed == signature(issuer(body, dialect), text), "Invalid `signature` in `thinking` block")
    if "thought_signatures" in dialect.habits and calls:
        signed = calls[0].get("extra_content", {}).get("google", {}).get("thought_signature")
        is_past_turn = any(each["role"] == "user" for each in messages[index:])
        require(signed or is_past_turn, "Function call is missing a thought_signature in functionCall parts.")
        valid = (None, UNSIGNED, signature(issuer(body, dialect), calls[0]["function"]["name"]))
        require(signed in valid, "Corrupted thought signature.")


def _openai_parts(role, kind, content):
    if isinstance(content, str):
        return [Part(role, kind, content)]
    parts = []
    for each in content:
        if url := each.get("image_url"):
            header, _, data = (url if isinstance(url, str) else url["url"]).partition(";base64,")
            parts.append(_image(header.removeprefix("data:"), data))
        else:
            parts.append(Part(role, kind, each["text"]))
    return parts


def _image(media_type, data):
    raw = base64.b64decode(data)
    require(raw.startswith({"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8"}[media_type]), "wrong image media type")
    require(len(raw) <= 5_000_000, "image exceeds 5 MB maximum")
    return Part("user", "image", data)


_READERS = {"anthropic": read_anthropic, "openai-responses": read_responses, "openai-chat": read_chat}
