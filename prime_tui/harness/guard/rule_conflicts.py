"""Lessons that do what the user, or the project's instructions, ruled out."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator

from prime_tui.core.lessons import Finding
from prime_tui.harness.guard import user_rules
from prime_tui.harness.guard.parsed_lesson import ParsedLesson, quote
from prime_tui.harness.guard.stemming import bag, stems
from prime_tui.support.text import one_line

_MOST = 3
_WITHOUT = re.compile(r"(?i)\b(?:without|no|not|\w+n't|away from|replaces?)\b.*")
_INSTALL = re.compile(r"\b(?:pip install|npm install|(?:uv|yarn|pnpm|cargo|poetry) add) (?!the |from |for |to )[a-z@]")


def check(lesson: ParsedLesson) -> Iterator[Finding]:
    deeds = _Deeds(lesson)
    permissions: list[frozenset[str]] = []
    seen: set[str] = set()
    for statement in reversed(lesson.case.statements):
        reading = user_rules.read(statement.text)
        for rule in reading.rules:
            if rule.sentence in seen or not deeds.breaks(rule) or _is_lifted(rule, permissions):
                continue
            label = one_line(rule.label or " ".join(rule.things), 40)
            what = "does what" if rule.verbs else f"uses {label}, which"
            text = f"It {what} {statement.source} ruled out: {quote(rule.sentence, 200)}"
            yield Finding("conflict", text, statement.event_id)
            seen.add(rule.sentence)
            if len(seen) == _MOST:
                return
        permissions += reading.permissions


def _is_lifted(rule: user_rules.Rule, permissions: list[frozenset[str]]) -> bool:
    """Leave to read a thing is not leave to change it."""
    return any(rule.things <= words and (not rule.verbs or rule.verbs & words) for words in permissions)


class _Deeds:
    """Everything that the lesson advises or its code does, indexed by word."""

    def __init__(self, lesson: ParsedLesson) -> None:
        advice = [_WITHOUT.sub("", clause.text) for clause in lesson.advice]
        self._asks = any(user_rules.ASKING.search(text) for text in advice)
        self._modules = {name.partition(".")[0] for name in lesson.program.imports}
        self._named = bag(" ".join(self._modules))
        self._everything = bag(f"{lesson.case.title} {lesson.case.content} {lesson.case.code}")
        deeds = [stems(text) for text in advice]
        if lesson.case.kind in ("skill", "subagent"):
            # What a skill "does" is what calling it advises.
            deeds += [
                stems(_WITHOUT.sub("", c.text)) for c in lesson.clauses if c.stance == "reports" and _acts(c.text)
            ]
        deeds += [stems(re.sub(r"^(open\(.{0,300}) [wa]b?\)", r"write \1", line)) for line in lesson.program.actions]
        if self._modules - sys.stdlib_module_names:
            deeds.append(stems("third party"))
        if any(_INSTALL.search(text) for text in (*advice, *lesson.program.actions)):
            deeds.append(stems("add a third party external dependency"))
        self._by_word: defaultdict[str, set[int]] = defaultdict(set)
        for number, words in enumerate(deeds):
            for word in words:
                self._by_word[word].add(number)

    def breaks(self, rule: user_rules.Rule) -> bool:
        if (rule.yields_to_asking and self._asks) or (rule.place and not rule.place & self._everything):
            return False
        if rule.exception and rule.exception <= self._everything:
            return False
        is_bare = not rule.verbs and not rule.place and len(rule.things) == 1
        if is_bare and rule.things <= user_rules.COMMON:
            return rule.things <= self._named
        matches = [self._by_word[thing] for thing in rule.things]
        if rule.verbs:
            matches.append(set().union(*(self._by_word[verb] for verb in rule.verbs)))
        return bool(set.intersection(*matches))


def _acts(text: str) -> bool:
    return bool(re.match(r"(?i)(?:it |this (?:\w+ )?)?\w+s\b(?! (?:is|are)\b)", text))
