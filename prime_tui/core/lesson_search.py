"""The words of a search for lessons. Each must be in the text, or else describe the lesson's age."""

import math
import re
import time
from dataclasses import dataclass

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}
_MOST_WORDS = 10


@dataclass(frozen=True)
class Term:
    word: str
    after: float = math.inf
    before: float = math.inf
    """With `after`, the times that the word stands for. There are none for an ordinary word."""

    def matches(self, text: str, moment: float) -> bool:
        return self.word in text.lower() or self.after < moment <= self.before


def search_terms(text: str) -> list[Term]:
    """`3h` is what rows show as that age, `<3h` is anything newer and `>3h` anything as old or older."""
    return [_term(word, time.time()) for word in text.lower().split()[:_MOST_WORDS]]


def _term(word: str, now: float) -> Term:
    if (age := re.fullmatch(r"([<>]?)([0-9]{1,6})([smhd])", word)) is None:
        return Term(word)
    unit = _SECONDS[age[3]]
    then = now - int(age[2]) * unit
    if age[1] == "<":
        return Term(word, after=then)
    return Term(word, after=0 if age[1] == ">" else then - unit, before=then)
