"""The bench's figures are only as good as its caches' rules."""

import pytest

from tests.support.billing import AnthropicCache, OpenAICache
from tests.support.script import Usage


def messages(blocks, ttl="5m", **more):
    content = [{"type": "text", "text": "x" * 19_984}] * blocks  # Each is 5,000 tokens.
    return {"model": "m", "messages": [{"role": "user", "content": content}], "cache_control": {"ttl": ttl}, **more}


def responses(blocks, ttl="30m"):
    content = [{"type": "input_text", "text": "x" * 19_984}] * blocks
    return {"model": "m", "input": [{"role": "user", "content": content}], "prompt_cache_options": {"ttl": ttl}}


@pytest.mark.parametrize(
    ("kind", "first", "wait", "second", "is_hit"),
    [
        (AnthropicCache, messages(1), 299, messages(2), True),
        (AnthropicCache, messages(1), 301, messages(2, "1h"), False),
        (AnthropicCache, messages(1, "1h"), 3599, messages(2), True),
        (AnthropicCache, messages(1), 0, messages(22), False),
        (AnthropicCache, messages(1), 0, messages(2, tool_choice={"type": "none"}), False),
        (AnthropicCache, messages(2), 0, messages(1), False),
        (OpenAICache, responses(1), 1799, responses(30), True),
        (OpenAICache, responses(1), 1801, responses(2), False),
        (OpenAICache, responses(1, "12h"), 40_000, responses(2), True),
    ],
)
def test_a_prefix_is_read_only_where_the_rules_allow(kind, first, wait, second, is_hit):
    cache = kind()
    sent = cache.use(first, 0, 0).sent
    assert cache.use(second, wait, 0).cached == (sent if is_hit else 0)


def test_long_writes_and_the_dearer_tier_are_charged():
    assert AnthropicCache.PRICES.of(AnthropicCache().use(messages(2, "1h"), 0, 1000))["total"] == pytest.approx(0.1)
    assert OpenAICache.PRICES.of(Usage(300_000, 200_000, 1000, 100_000))["total"] == pytest.approx(0.555)
