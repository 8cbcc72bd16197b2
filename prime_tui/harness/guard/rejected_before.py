"""Lessons that say again what a person turned down."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from prime_tui.core.lessons import Finding
from prime_tui.harness.guard.clauses import clauses
from prime_tui.harness.guard.code_analysis import Program
from prime_tui.harness.guard.parsed_lesson import ParsedLesson, quote
from prime_tui.harness.guard.stemming import bag, terms

_EMPTY = bag("use run make get user prefer before after first instead")


@dataclass(frozen=True)
class _Gist:
    title: frozenset[str]
    favoured: frozenset[str]
    opposed: frozenset[str]
    code: frozenset[str]


def check(lesson: ParsedLesson) -> Iterator[Finding]:
    case = lesson.case
    for refusal in reversed(case.refusals):
        if _is_same(_gist(case.title, case.content, case.code), _gist(refusal.title, refusal.content, refusal.code)):
            reason = f". The reason given was {quote(refusal.reason, 80)}" if refusal.reason else ""
            text = f"It repeats what the user {refusal.how} in {refusal.refinement}: {quote(refusal.title, 60)}{reason}"
            yield Finding("refused_before", text)
            return


@functools.lru_cache(maxsize=1024)
def _gist(title: str, content: str, code: str) -> _Gist:
    found = clauses(content or title)
    # In "small fixes don't need an entry" the subject is under the negation too, unlike in "use X instead of Y".
    denied = [c for c in found if c.stance == "forbids"]
    subjects = {c.lead for c in denied if not c.negation.startswith(("instead", "rather"))}
    opposed = terms(" ".join([*subjects, *(c.text for c in denied)])) - _EMPTY
    favoured = terms(" ".join(c.text for c in found if c.stance != "forbids" and c.text not in subjects)) - _EMPTY
    return _Gist(terms(title) - _EMPTY, favoured, opposed - favoured, terms(" ".join(Program(code).actions)))


def _is_same(new: _Gist, old: _Gist) -> bool:
    if len(old.code) >= 4 and len(new.code & old.code) >= 0.75 * len(new.code | old.code):
        return True
    agreed = (new.favoured & old.favoured) | (new.opposed & old.opposed)
    reversed_ = (new.favoured & old.opposed) | (new.opposed & old.favoured)
    if 2 * len(reversed_) >= len(agreed):
        return False
    sizes = sorted(len(gist.favoured | gist.opposed) for gist in (new, old))
    share = len(agreed) / (sizes[0] * sizes[1]) ** 0.5
    is_titled_alike = 2 * len(new.title & old.title) > len(new.title | old.title)
    # Padding a refused lesson with other advice does not make it new.
    is_contained = len(agreed) >= max(3, 0.8 * len(old.favoured | old.opposed))
    return is_contained or share >= (0.35 if is_titled_alike else 0.5 if len(agreed) >= 3 else 0.75)
