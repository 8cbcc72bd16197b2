"""Putting a Messages reply together from its events."""

from dataclasses import dataclass, field
from typing import Any

from prime_tui.core.events import Block, StopReason, Text, Thinking, ToolCall, Usage
from prime_tui.providers import web_search
from prime_tui.providers.fields import arguments_in, count_in, number_in, table_in, text_in, to_send_back
from prime_tui.providers.types import Delta, Reply, Searches

_STOPS: dict[str, StopReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}
_KNOWN_IN_CALL = ("type", "id", "name", "input")


@dataclass
class _Block:
    start: dict[str, Any]
    pieces: list[str] = field(default_factory=list)
    signature: str = ""
    citations: list[dict[str, Any]] = field(default_factory=list)

    def add(self, delta: dict[str, Any]) -> Delta:
        piece = Delta("other")
        match text_in(delta, "type"):
            case "text_delta":
                piece = Delta("text", text_in(delta, "text"))
            case "thinking_delta":
                piece = Delta("thinking", text_in(delta, "thinking"))
            case "input_json_delta":
                piece = Delta("arguments", text_in(delta, "partial_json"))
            case "signature_delta":
                self.signature += text_in(delta, "signature")
            case "citations_delta":
                self.citations.append(table_in(delta, "citation"))
        self.pieces.append(piece.text)
        return piece

    def finish(self) -> Block | None:
        start, streamed = self.start, "".join(self.pieces)
        match text_in(start, "type"):
            case "text":
                return Text(text_in(start, "text") + streamed)
            case "thinking":
                text, signature = text_in(start, "thinking") + streamed, self.signature or text_in(start, "signature")
                replay = to_send_back(start) | {"thinking": text, "signature": signature}
                return Thinking(text, replay if signature else None)
            case "tool_use":
                arguments = streamed or arguments_in(start, "input") or "{}"
                extra = to_send_back(start, _KNOWN_IN_CALL) or None
                return ToolCall(text_in(start, "id"), text_in(start, "name"), arguments, extra)
            case "" | "server_tool_use" | "web_search_tool_result":
                return None
        # Of a kind that we do not know, only a block that came whole can be sent back.
        return None if self.pieces else Thinking("", to_send_back(start))


class Message:
    def __init__(self) -> None:
        self.stop_reason = ""
        self._stop_details: dict[str, Any] = {}
        self._blocks: dict[int, _Block] = {}
        self._counts: dict[str, Any] = {}

    def add(self, event: object) -> Delta:
        delta, index = table_in(event, "delta"), count_in(event, "index")
        # Counts are cumulative, and a later event may leave some out.
        usage = table_in(event, "usage") or table_in(event, "message", "usage")
        self._counts |= {name: count for name, count in usage.items() if count is not None}
        match text_in(event, "type"):
            case "message_delta":
                self.stop_reason = text_in(delta, "stop_reason") or self.stop_reason
                self._stop_details = table_in(delta, "stop_details") or self._stop_details
            case "content_block_start":
                self._blocks[index] = _Block(table_in(event, "content_block"))
            case "content_block_delta" if block := self._blocks.get(index):
                return block.add(delta)
        return Delta("other")

    def reply(self) -> Reply:
        counts, details = self._counts, self._stop_details
        read, written = count_in(counts, "cache_read_input_tokens"), count_in(counts, "cache_creation_input_tokens")
        usage = Usage(
            count_in(counts, "input_tokens") + read + written, count_in(counts, "output_tokens"), read, written
        )
        by_lifetime = table_in(counts, "cache_creation")
        return Reply(
            tuple(block for each in self._blocks.values() if (block := each.finish())),
            _STOPS.get(self.stop_reason, "end"),
            usage if usage.total else None,
            cost=number_in(counts, "cost"),
            written_for_an_hour=count_in(by_lifetime, "ephemeral_1h_input_tokens") if by_lifetime else None,
            refusal=": ".join(filter(None, (text_in(details, "category"), text_in(details, "explanation")))),
        )

    def searches(self) -> Searches:
        content = [
            block.start | {"text": text.text, "citations": block.citations}
            if isinstance(text := block.finish(), Text)
            else block.start
            for block in self._blocks.values()
        ]
        return web_search.from_anthropic(content, self._counts)
