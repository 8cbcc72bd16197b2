"""Which lessons matter now."""

from collections.abc import Mapping, Sequence

from prime_tui.core.lessons import Version
from prime_tui.store.search import match_scores

_HALF_LIFE_SECONDS = 14 * 86_400
_PROOF = {"better": 2, "worse": -3}


def relevance(lessons: Sequence[Version], text: str) -> dict[int, float]:
    """BM25, by each lesson's id. Zero for one that shares no telling word with the text."""
    rows = [(each.entry, each.lesson.title, each.lesson.description or each.lesson.content) for each in lessons]
    return {each.entry: 0.0 for each in lessons} | match_scores(rows, text)


def ranked(
    lessons: Sequence[Version], scores: dict[int, float], now: float, verdicts: Mapping[int, str]
) -> list[Version]:
    """A prompt note is about how to work, whatever the task, so it counts as a fair match for any.

    `verdicts` are those of trials, by refinement.
    """

    def worth(version: Version) -> tuple[float, int]:
        recency = 0.5 ** (max(0, now - version.created) / _HALF_LIFE_SECONDS)
        proof = _PROOF.get(verdicts.get(version.refinement, ""), 0)
        return scores[version.entry] + recency + proof + 2 * (version.lesson.kind == "prompt_note"), version.id

    return sorted(lessons, key=worth, reverse=True)
