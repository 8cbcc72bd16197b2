"""Putting a Chat Completions reply together from its chunks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from prime_tui.core.events import Block, StopReason, Text, Thinking, ToolCall, Usage
from prime_tui.providers import web_search
from prime_tui.providers.fields import arguments_in, count_in, number_in, table_in, tables_in, text_in, to_send_back
from prime_tui.providers.types import Delta, Reply, Searches

_STOPS: dict[str, StopReason] = {
    "length": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "refusal",
}
_THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_KNOWN_IN_DELTA = {
    *("role", "content", "refusal", "tool_calls", "function_call", "annotations", "index", "reasoning_details"),
    *_THINKING_FIELDS,
}
_KNOWN_IN_CALL = ("index", "id", "type", "function")
_TICKS_A_DOLLAR = 10**10
"""xAI's unit."""
_OPEN, _CLOSE = "<think>", "</think>"


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    arguments: str = ""
    extra: dict[str, Any] = field(default_factory=dict)


class _ThinkTags:
    """Splits off the thinking that a server without a parser for it leaves at the start of the text."""

    def __init__(self) -> None:
        self._held = ""
        self._state = "start"

    def split(self, piece: str, *, is_last: bool = False) -> Iterator[Delta]:
        text, self._held = self._held + piece, ""
        if self._state == "start":
            if text.lstrip().startswith(_OPEN):
                self._state, text = "thinking", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()) and not is_last:
                self._held = text
                return
            else:
                self._state = "text"
        if self._state == "thinking":
            thought, closed, text = text.partition(_CLOSE)
            if closed:
                self._state = "after"
            elif not is_last and (at := thought.rfind("<")) >= 0 and _CLOSE.startswith(thought[at:]):
                thought, self._held = thought[:at], thought[at:]
            if thought:
                yield Delta("thinking", thought)
        if self._state == "after" and (text := text.lstrip()):
            self._state = "text"
        if text:
            yield Delta("text", text)


class Completion:
    def __init__(self) -> None:
        self.finish_reason = ""
        self._usage: dict[str, Any] = {}
        self._shown: dict[str, list[str]] = {"text": [], "thinking": []}
        self._tags = _ThinkTags()
        self._thinking: dict[str, list[str]] = {}
        self._thinking_parts: list[str] = []
        self._thinking_details: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []
        self._unknown: dict[str, Any] = {}
        self._calls: list[_Call] = []
        self._calls_by_index: dict[int, _Call] = {}

    @property
    def text(self) -> str:
        return "".join(self._shown["text"])

    def add(self, chunk: object) -> Iterator[Delta]:
        """An empty chunk is a keep-alive, and must not count as progress."""
        self._usage = table_in(chunk, "usage") or table_in(chunk, "x_groq", "usage") or self._usage
        for choice in tables_in(chunk, "choices"):
            self._usage = table_in(choice, "usage") or self._usage
            self.finish_reason = text_in(choice, "finish_reason") or self.finish_reason
            delta = table_in(choice, "delta") if "delta" in choice else table_in(choice, "message")
            yield from self._noted(self._words(delta))
            for detail in tables_in(delta, "reasoning_details"):
                self._add_thinking_detail(detail)
            self._annotations += tables_in(delta, "annotations")
            self._unknown |= {key: value for key, value in delta.items() if value and key not in _KNOWN_IN_DELTA}
            yield from map(self._add_call, tables_in(delta, "tool_calls"))

    def rest(self) -> Iterator[Delta]:
        return self._noted(self._tags.split("", is_last=True))

    def reply(self) -> Reply:
        blocks: list[Block] = []
        replay = self._unknown | {name: "".join(pieces) for name, pieces in self._thinking.items()}
        if self._thinking_details:
            replay["reasoning_details"] = self._thinking_details
        if self._thinking_parts:
            parts = [{"type": "text", "text": "".join(self._thinking_parts)}]
            replay["content"] = [{"type": "thinking", "thinking": parts}]
        if (thought := "".join(self._shown["thinking"]).strip()) or replay:
            blocks.append(Thinking(thought, to_send_back(replay) or None))
        if self.text:
            blocks.append(Text(self.text))
        blocks += (ToolCall(c.id, c.name, c.arguments, to_send_back(c.extra) or None) for c in self._calls)
        stop = _STOPS.get(self.finish_reason, "end")
        return Reply(tuple(blocks), stop, _usage(self._usage), cost=_cost(self._usage))

    def searches(self) -> Searches:
        return web_search.from_openrouter(self.text, self._annotations, self._usage)

    def _noted(self, deltas: Iterator[Delta]) -> Iterator[Delta]:
        for delta in deltas:
            self._shown[delta.kind].append(delta.text)
            yield delta

    def _words(self, delta: dict[str, Any]) -> Iterator[Delta]:
        names = [name for name in _THINKING_FIELDS if isinstance(delta.get(name), str)]
        if name := max(names, key=lambda name: len(delta[name]), default=None):
            self._thinking.setdefault(name, []).append(thought := text_in(delta, name))
            if thought:
                yield Delta("thinking", thought)
        yield from self._tags.split(text_in(delta, "content") or text_in(delta, "refusal"))
        for part in tables_in(delta, "content"):
            inner = text_in(part, "thinking") or "".join(text_in(each, "text") for each in tables_in(part, "thinking"))
            if inner:
                self._thinking_parts.append(inner)
                yield Delta("thinking", inner)
            yield from self._tags.split(text_in(part, "text"))

    def _add_call(self, fragment: dict[str, Any]) -> Delta:
        index, call_id, function = count_in(fragment, "index"), text_in(fragment, "id"), table_in(fragment, "function")
        name, arguments = text_in(function, "name"), arguments_in(function, "arguments")
        call = self._calls_by_index.get(index)
        # Some servers give every call the same index, and some of those no id either.
        if (
            call is None
            or (call_id and call.id and call_id != call.id)
            or (name and arguments.startswith("{") and call.arguments.rstrip().endswith("}") and not call.id)
        ):
            call = self._calls_by_index[index] = _Call()
            self._calls.append(call)
        call.id, call.name = call_id or call.id, name or call.name
        call.arguments += arguments
        call.extra |= {key: value for key, value in fragment.items() if value and key not in _KNOWN_IN_CALL}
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
                last[key] = text_in(last, key) + text_in(detail, key) if key in ("text", "summary") else value


def _usage(usage: dict[str, Any]) -> Usage | None:
    if not (prompt := count_in(usage, "prompt_tokens")):
        return None
    details = table_in(usage, "prompt_tokens_details")
    read = count_in(details, "cached_tokens") or count_in(usage, "prompt_cache_hit_tokens", "cached_tokens")
    # Some servers count thinking only in the total.
    output = max(count_in(usage, "completion_tokens"), count_in(usage, "total_tokens") - prompt)
    return Usage(prompt, output, read, count_in(details, "cache_write_tokens"))


def _cost(usage: dict[str, Any]) -> float | None:
    """With the user's own key at OpenRouter, its figure is only its fee."""
    if isinstance(ticks := usage.get("cost_in_usd_ticks"), int) and 0 <= ticks < _TICKS_A_DOLLAR**2:
        return ticks / _TICKS_A_DOLLAR
    cost, upstream = number_in(usage, "cost"), number_in(table_in(usage, "cost_details"), "upstream_inference_cost")
    return cost + upstream if cost is not None and upstream and usage.get("is_byok") else cost
