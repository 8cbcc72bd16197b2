"""Which entries matter now, and how they read in an agent's context."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from prime_tui.core.lessons import Version

_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W_]{2,}")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$")
_COMMON = re.compile(
    "an|and|are|as|at|be|but|by|can|do|for|from|has|have|how|if|in|is|it|its|me|my|no|not|of|on|or|please|so|that"
    "|the|then|this|to|use|was|we|what|when|where|which|why|will|with|you|your"
)
_HALF_LIFE_SECONDS = 14 * 86_400
_TITLE_WEIGHT = 2


def relevance(entries: Sequence[Version], text: str) -> dict[int, float]:
    """BM25, by entry. Zero for one that shares no telling word with the text."""
    wanted = set(_terms(text))
    counts = {
        each.entry: Counter(
            _terms(f"{each.lesson.title} " * _TITLE_WEIGHT + (each.lesson.description or each.lesson.content))
        )
        for each in entries
    }
    holders = Counter(term for count in counts.values() for term in wanted & count.keys())
    usual_length = sum(count.total() for count in counts.values()) / max(len(counts), 1) or 1

    def score(count: Counter[str]) -> float:
        damping = 1.2 * (0.25 + 0.75 * count.total() / usual_length)
        return sum(
            math.log(1 + (len(counts) - holders[term] + 0.5) / (holders[term] + 0.5))
            * 2.2
            * count[term]
            / (count[term] + damping)
            for term in wanted & count.keys()
        )

    return {entry: score(count) for entry, count in counts.items()}


def ranked(entries: Sequence[Version], scores: dict[int, float], now: float) -> list[Version]:
    """A prompt note is about how to work, whatever the task, so it counts as a fair match for any."""

    def worth(version: Version) -> tuple[float, int]:
        recency = 0.5 ** (max(0, now - version.created) / _HALF_LIFE_SECONDS)
        return scores[version.entry] + recency + 2 * (version.lesson.kind == "prompt_note"), version.id

    return sorted(entries, key=worth, reverse=True)


def _terms(text: str) -> list[str]:
    return [_ENDING.sub("", word) for word in _WORD.findall(text.lower()) if not _COMMON.fullmatch(word)]
