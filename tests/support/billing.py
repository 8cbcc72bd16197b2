"""Prompt caches that follow Anthropic's and OpenAI's published rules, and what each request costs under them.

A hit at Anthropic needs an entry within 20 blocks of a marker. At OpenAI it needs an earlier breakpoint with the same
`prompt_cache_key`. A read renews an entry at Anthropic, as documented.

The rest is assumed: a read renews nothing at OpenAI, Anthropic's shortest prefix is that of Opus 4.8, and a change of
thinking or effort loses the cached messages.
"""

import collections
import json
import math
from dataclasses import dataclass

from tests.support.script import Usage

_NOT_CONTENT = ("cache_control", "prompt_cache_breakpoint")
_NOT_COUNTED = ("signature", "encrypted_content", "type", "id", "tool_use_id", "call_id")


@dataclass(frozen=True)
class Prices:
    """In dollars for a million tokens."""

    input: float
    read: float
    short_write: float
    long_write: float
    output: float
    dearer_above: float = math.inf
    """Past this many input tokens, all of a request's input costs 2 times as much, and its output 1.5 times."""

    def of(self, usage):
        reading, writing = (2e-6, 1.5e-6) if usage.sent > self.dearer_above else (1e-6, 1e-6)
        written = usage.written_short * self.short_write + usage.written_long * self.long_write
        uncached = usage.sent - usage.cached - usage.written_short - usage.written_long
        costs = {
            "input": uncached * self.input * reading,
            "reads": usage.cached * self.read * reading,
            "writes": written * reading,
            "output": usage.produced * self.output * writing,
        }
        return collections.Counter(costs, total=sum(costs.values()))


@dataclass(frozen=True)
class Prefix:
    """A request, up to the end of one of its blocks."""

    key: int
    tokens: int
    marker: dict | None


def _without(value, names):
    if isinstance(value, dict):
        return {name: _without(each, names) for name, each in value.items() if name not in names}
    return [_without(each, names) for each in value] if isinstance(value, list) else value


def _characters(value):
    if isinstance(value, dict | list):
        return sum(map(_characters, value.values() if isinstance(value, dict) else value))
    return len(str(value))


def _prefixes(blocks):
    """Each block comes with the settings that it depends on. A token is four characters."""
    prefixes, key, tokens = [], 0, 0
    for settings, block in blocks:
        content = _without(block, _NOT_CONTENT)
        key = hash((key, json.dumps([settings, content], sort_keys=True)))
        tokens += _characters(_without(content, _NOT_COUNTED)) // 4 + 4
        prefixes.append(Prefix(key, tokens, next((block[name] for name in _NOT_CONTENT if name in block), None)))
    return prefixes


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class _Cache:
    def __init__(self, expires=True):
        """One that never expires charges every write at the lower price."""
        self._expires = expires
        self._entries = {}

    def _is_alive(self, prefix, now):
        if prefix.key not in self._entries:
            return False
        used_at, lifetime = self._entries[prefix.key]
        return not self._expires or now < used_at + lifetime


class AnthropicCache(_Cache):
    MODEL, WINDOW, PRICES = "claude-opus-5-5", 1_000_000, Prices(4, 0.2, 5, 8, 20)
    _LEAST_TOKENS, _LOOKBACK = 4096, 20

    def use(self, body, now, produced):
        settings = [body.get(name) for name in ("thinking", "tool_choice", "output_config")]
        blocks = [(body["model"], each) for each in (*body.get("tools", []), *_blocks(body.get("system", [])))]
        blocks += [([settings, each["role"]], block) for each in body["messages"] for block in _blocks(each["content"])]
        prefixes = _prefixes(blocks)
        markers = {index: each.marker for index, each in enumerate(prefixes) if each.marker}
        if body.get("cache_control"):
            markers.setdefault(len(prefixes) - 1, body["cache_control"])
        markers = {index: each for index, each in markers.items() if prefixes[index].tokens >= self._LEAST_TOKENS}
        searched = {index for end in markers for index in range(max(0, end - self._LOOKBACK + 1), end + 1)}
        hits = [prefixes[index] for index in searched if self._is_alive(prefixes[index], now)]
        for hit in hits:  # Use refreshes an entry, for the lifetime that was paid for.
            self._entries[hit.key] = now, self._entries[hit.key][1]
        cached = covered = max((hit.tokens for hit in hits), default=0)
        written = {300: 0, 3600: 0}
        for index, marker in sorted(markers.items()):
            if prefixes[index].tokens > covered:
                lifetime = 3600 if marker.get("ttl") == "1h" and self._expires else 300
                written[lifetime] += prefixes[index].tokens - covered
                covered = prefixes[index].tokens
                self._entries[prefixes[index].key] = now, lifetime
        return Usage(prefixes[-1].tokens, cached, produced, written[300], written[3600])


class OpenAICache(_Cache):
    MODEL, WINDOW, PRICES = "gpt-6.2-sol", 1_050_000, Prices(2, 0.1, 2.5, 4, 10, dearer_above=272_000)
    _LEAST_TOKENS = 1024

    def use(self, body, now, produced):
        options, settings = body.get("prompt_cache_options", {}), [body["model"], body.get("prompt_cache_key")]
        blocks = [(settings, each) for each in (*body.get("tools", []), *_blocks(body.get("instructions", "")))]
        for item in body["input"]:
            content = _blocks(item.get("content") or item.get("output") or [item])
            blocks += [([body.get("reasoning"), item.get("role"), item.get("call_id")], each) for each in content]
        prefixes = _prefixes(blocks)
        implicit = [] if options.get("mode") == "explicit" else prefixes[-1:]
        ends = [*(each for each in prefixes if each.marker), *implicit][-4:]
        ends = [each for each in ends if each.tokens >= self._LEAST_TOKENS]
        covered = max((each.tokens for each in ends), default=0)
        hits = [each.tokens for each in prefixes if each.tokens <= covered and self._is_alive(each, now)]
        cached, is_long = max(hits, default=0), options.get("ttl") == "12h" and self._expires
        for end in ends:
            if end.tokens > cached:  # A read is not documented to refresh an entry.
                self._entries[end.key] = now, 12 * 3600 if is_long else 1800
        written = (0, covered - cached) if is_long else (covered - cached, 0)
        return Usage(prefixes[-1].tokens, cached, produced, *written)


CACHES = {"anthropic": AnthropicCache, "openai": OpenAICache}
