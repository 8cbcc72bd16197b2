"""Reads a request of each API, and rejects what its provider is documented or known to reject."""

import base64
import hashlib
import json
import re

from tests.support.script import Part


class Rejected(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Rejected(message)


def signature(model, text):
    return hashlib.sha256(f"{model}:{text}".encode()).hexdigest()


def read_anthropic(body):
    require(isinstance(body.get("max_tokens"), int) and body["max_tokens"] > 0, "max_tokens: field required")
    require(not {"temperature", "top_p"} & set(body), "temperature is not supported")
    require(json.dumps(body).count('"cache_control":') <= 4, "at most 4 blocks with cache_control")
    budget = body.get("thinking", {}).get("budget_tokens")
    require(budget is None or 1024 <= budget < body["max_tokens"], "budget_tokens must be below max_tokens")
    messages = body["messages"]
    require(messages and messages[0]["role"] == "user", "the first message must use the user role")
    require(messages[-1]["role"] == "user", "this model does not support assistant prefill")
    parts, ids, open_calls = [], set(), []
    for message in messages:
        role, blocks = message["role"], message["content"]
        require(blocks, "messages must have non-empty content")
        leading = [block.get("tool_use_id") for block in blocks[: len(open_calls)]]
        require(sorted(map(str, leading)) == sorted(open_calls), "tool_use ids without tool_result blocks after them")
        answerable, open_calls = open_calls, []
        require("thinking" not in blocks[-1]["type"], "the final block in an assistant message cannot be thinking")
        for block in blocks:
            if block["type"] == "thinking":
                is_signed = block.get("signature") == signature(body["model"], block["thinking"])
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
                parts += [_anthropic_part(role, each, "result") for each in block["content"]]
            else:
                parts.append(_anthropic_part(role, block, "text"))
    return "".join(block["text"] for block in body.get("system", [])), parts


def _anthropic_part(role, block, kind):
    if block["type"] == "image":
        return _image(block["source"]["media_type"], block["source"]["data"])
    require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    return Part(role, kind, block["text"])


def read_responses(body):
    require(body.get("store") is False, "this organisation does not allow stored responses")
    functions = [tool for tool in body.get("tools", []) if tool["type"] != "web_search"]
    require(all("strict" in tool and "name" in tool for tool in functions), "tools need name and strict")
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is below the minimum")
    items, parts, open_calls, ids = body["input"], [], set(), set()
    require(items, "input is empty")
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item["type"] == "reasoning":
            text = "".join(each["text"] for each in item["summary"])
            require(item.get("encrypted_content"), f"Item with id '{item.get('id')}' not found")
            require(item["encrypted_content"] == signature(body["model"], text), "The encrypted content is invalid")
            is_followed = (
                following.get("type") in ("function_call", "reasoning") or following.get("role") == "assistant"
            )
            require(is_followed, "Item of type 'reasoning' was provided without its required following item")
            parts.append(Part("assistant", "thinking", text))
        elif item["type"] == "function_call":
            require(item["call_id"] not in ids and len(item["call_id"]) <= 64, "bad or repeated call_id")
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


def read_chat(body):
    system, parts, open_calls = "", [], set()
    require(body["messages"] and body["messages"][-1]["role"] in ("user", "tool"), "the last message is not a user's")
    for message in body["messages"]:
        role = message["role"]
        if role == "tool":
            require(message["tool_call_id"] in open_calls, "a tool message must answer a preceding tool call")
            require(isinstance(message["content"], str), "a tool message can only hold text")
            open_calls.remove(message["tool_call_id"])
            parts.append(Part("user", "result", message["content"]))
            continue
        require(not open_calls, "tool_calls must be followed by tool messages")
        if role in ("system", "developer"):
            system += message["content"]
            continue
        require(message["content"] or message.get("tool_calls"), "a message needs content or tool_calls")
        if thinking := message.get("reasoning_content"):
            parts.append(Part(role, "thinking", thinking))
        parts += _openai_parts(role, "text", message["content"]) if message["content"] else []
        for call in message.get("tool_calls", []):
            require(len(call["id"]) <= 40 and call["id"] not in open_calls, "bad or repeated tool call id")
            try:
                json.loads(call["function"]["arguments"])
            except ValueError:
                raise Rejected("tool call arguments are not valid JSON") from None
            open_calls.add(call["id"])
            parts.append(Part(role, "call", call["function"]["arguments"]))
    return system, parts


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


READERS = {"anthropic": read_anthropic, "openai-responses": read_responses, "openai-chat": read_chat}
