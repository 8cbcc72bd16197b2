"""How hard a model is asked to think."""

from typing import Literal, get_args

from prime_tui.support.errors import UsageError, suggest

ThinkingLevel = Literal["default", "off", "minimal", "low", "medium", "high", "xhigh", "max"]
THINKING_LEVELS: tuple[ThinkingLevel, ...] = get_args(ThinkingLevel)


def thinking_level(word: str) -> ThinkingLevel:
    for level in THINKING_LEVELS:
        if level == word.lower():
            return level
    raise UsageError(f"There is no thinking level {word!r}.{suggest(word, THINKING_LEVELS)}")
