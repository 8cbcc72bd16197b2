"""What a statement rules out, and what it allows again."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from prime_tui.harness.guard.clauses import VERBS, Clause, clauses, starts_with_verb
from prime_tui.harness.guard.secrets import redact
from prime_tui.harness.guard.stemming import FILLER, bag, stems, terms

USE = bag("use call run invoke rely depend import try do go reach introduce bring want need execute access allow")
CHANGE = bag("edit change modify touch alter write rewrite update patch overwrite delete append replace mess tweak")
_ALIKE = (
    CHANGE | bag("bump fix adjust unlink rmtree sed regenerate add insert rename move reformat set put save"),
    bag("delete drop wipe erase unlink rmtree purge truncate clear"),
    bag("add install introduce create"),
    bag("send upload post share"),
    bag("deploy release publish ship"),
    bag("restart reboot"),
    bag("query connect hit read"),
)
_RIVALS = tuple(
    map(bag, ("npm yarn pnpm bun", "pip uv poetry conda pipenv", "pytest unittest", "httpx aiohttp", "pandas polars"))
)
_VAGUE = bag(
    """library package module command tool file folder flag option stuff thing project repository codebase task
    session job work time point circumstances reason case whatsoever kind sort hand manually branch statement call
    interface console client cli framework sdk protocol connection going forward"""
)
_PREPOSITION = re.compile(
    r"\s(to|for|in|inside|under|on|onto|into|from|against|with|via|through|without|before|during|as|that|which|at"
    r"|outside|except)\s"
)
ASKING = re.compile(r"(?i)\b(?:ask|check(?:ing)? with|confirm|approv|permission|consent|sign-off|go-ahead|my ok)")
_ASK_FIRST = re.compile(r"(?i)\b(?:ask|check with|confirm|approval|permission)\b.{0,30}? before (?:you )?(.+)")
_ONLY = re.compile(r"(?i)\b(?:only (?:ever )?use|use only|stick (?:to|with)) (.+)|^(.{1,40}) (?:only|exclusively)\W*$")
_LEAVE_ALONE = re.compile(r"(?i)\b(?:leave|keep) (.{1,80}?) (?:alone|untouched|unchanged|as it is|as is)\b")
_SPEAKER = re.compile(
    r"(?i)(?:^|\b(?:you|we|agents?|please|pls|and|just|also|ok|now|that|said|to|i'd|would|let's|\w+ly))\W*$"
)
_WITHOUT = re.compile(r"(?i)\bwithout (.+)")
_PERMISSION = re.compile(
    r"(?i)\b(?:you (?:can|may)|go ahead|feel free|(?:is|are|'s) (?:now )?(?:fine|ok|okay|allowed|permitted)|lift\w*)\b"
)
_MEANS = re.compile(
    r"[\s(](?:via|through|by using|such as|e\.g\.) (?:the )?`?(\w{3,})|\s(?:with|using|over) ([A-Z]{3,})\b"
)
_ONCE = re.compile(r"(?i)\b(?:once|this time|this one|one-off|only)\b")


@dataclass(frozen=True)
class Rule:
    sentence: str
    label: str
    things: frozenset[str]
    verbs: frozenset[str] = frozenset()
    """Any of these does what is ruled out. With none, any use of the things does."""
    place: frozenset[str] = frozenset()
    yields_to_asking: bool = False
    exception: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Reading:
    rules: tuple[Rule, ...]
    permissions: tuple[frozenset[str], ...]
    sentences: tuple[frozenset[str], ...]


@functools.lru_cache(maxsize=4096)
def read(text: str) -> Reading:
    found = clauses(re.sub(r"```.*?```", "\n", redact(text), flags=re.S))
    resolved = [*found[:1], *map(_resolve, found[1:], found)]
    return Reading(
        tuple(rule for clause in resolved if len(clause.text) < 500 for rule in _rules(clause)),
        tuple(frozenset(stems(clause.text)) for clause in resolved if _permits(clause)),
        tuple(map(terms, dict.fromkeys(clause.sentence for clause in found))),
    )


def _resolve(clause: Clause, previous: Clause) -> Clause:
    """Put the subject of the clause before in place of a closing pronoun: "RCON is cheating, don't use it"."""
    pronoun = re.search(r"(?i)\b(?:anything )?(?:it|them|there)(?: again| now)?\W*$", clause.text)
    subject = re.match(r"(.{1,60}?)(?:'s| (?:is|are|was|has|\w+[^\Ws]s)\b)", previous.text)
    if not (pronoun and subject) or terms(" ".join(clause.text.split()[1:])) - bag("ahead use free"):
        return clause
    return replace(clause, text=clause.text[: pronoun.start()] + subject[1])


def _permits(clause: Clause) -> bool:
    is_leave = _PERMISSION.search(clause.text) or re.match(r"(?i)(?:\w+ )?use ", clause.text)
    return clause.stance == "advises" and bool(is_leave) and not _ONCE.search(clause.sentence[:500])


def _rules(clause: Clause) -> Iterator[Rule]:
    if clause.stance == "forbids":
        if _is_order(clause):
            yield from _parse(clause.text, clause.sentence)
    elif clause.stance == "supposes":
        return
    elif asked := _ASK_FIRST.search(clause.text):
        yield from _parse(asked[1], clause.sentence)
    elif left := _LEAVE_ALONE.search(clause.text):
        yield from _parse(f"edit {left[1]}", clause.sentence)
    elif (lacking := _WITHOUT.search(clause.text)) and starts_with_verb(clause.text):
        if not ASKING.search(lacking[1]):
            yield from _parse(lacking[1], clause.sentence)
    elif only := _ONLY.search(clause.text):
        chosen = bag(only[1] or only[2])
        if "stdlib" in chosen or bag("standard library") <= chosen:
            yield Rule(clause.sentence, "a third-party package", bag("third party"))
        for family in _RIVALS:
            if family & chosen:
                yield from (Rule(clause.sentence, "", frozenset([rival])) for rival in sorted(family - chosen))


def _is_order(clause: Clause) -> bool:
    """As against a complaint: "the tests never finish", "I can't log in"."""
    if clause.negation.startswith(("must", "should", "instead", "rather", "not ", "ruled", "forb")):
        return True
    if clause.negation in ("no", "not"):
        return not re.search(r"\b(?:is|are|was|were|found|named|such|yet|\w+ed)\b", clause.text)
    if clause.negation.startswith("no need"):
        return False
    if clause.negation.startswith("can"):
        return clause.lead.lower().endswith("you")
    return bool(_SPEAKER.search(clause.lead) or re.match(r"want|use", clause.text))


def _parse(text: str, sentence: str) -> Iterator[Rule]:
    """Read "verb things, or verb things, in a place"."""
    text = re.sub(r"^\W*(?:(?:ever|want|you|to|should|be|manually|directly)\b\W*)*", "", text)
    head, *rest = _PREPOSITION.split(f"{text} ")
    tail = list(zip(rest[::2], rest[1::2], strict=True))
    options = [option.strip(" .!`'\"") for option in re.split(r",| (?:or|nor|and) ", head)]
    means = _MEANS.search(text)
    if means and terms(name := means[1] or means[2]) and not ASKING.search(text):
        yield Rule(sentence, name, terms(name))
    verbs: frozenset[str] = frozenset()
    waiting: frozenset[str] = frozenset()
    for index in range(len(options)):
        option = options[index]
        first, _, others = option.partition(" ")
        verb = next(iter(stems(first)), "")
        is_verb = len(stems(first)) == 1 and (verb in VERBS | USE | CHANGE or bool(bag(others) & bag("the any my")))
        if is_verb and verb not in FILLER - USE:
            verbs, option = waiting | _alike(verb), others
            if not others and index < len(options) - 1:
                waiting = verbs
                continue
        things, rest_of_tail = terms(option) - _VAGUE, tail
        if not things and tail and tail[0][0] not in ("without", "before"):
            option, rest_of_tail = tail[0][1].strip(" .!`"), tail[1:]
            things = terms(option) - _VAGUE
        asks = bool(ASKING.search(sentence[:500]))
        if things or (verbs and (asks or not verbs & COMMON)):
            label = re.sub(r"^(?:the|any|an?) ", "", option)
            exception = terms(" ".join(words for word, words in rest_of_tail if word in ("outside", "except")))
            yield Rule(sentence, label, things, verbs, _place(option, rest_of_tail), asks, exception)


def _place(thing: str, tail: list[tuple[str, str]]) -> frozenset[str]:
    """The words that narrow a rule. The more telling the thing, the fewer of them a lesson has to repeat."""
    narrowing = {"in", "inside", "under"}
    if not thing.isupper():
        narrowing |= {"on", "against", "for"}
    if not re.search(r"[A-Z]|\w[_./]\w", thing) and len(terms(thing) - COMMON) != 1:
        narrowing |= {"to", "into", "from", "with", "that"}
    places = [words for word, words in tail if word in narrowing and not re.match(r"(?:my|our|this) ", words)]
    return terms(" ".join(places)) - _VAGUE


def _alike(verb: str) -> frozenset[str]:
    if verb in USE:
        return frozenset()
    groups = _ALIKE[1:] if verb == "delet" else _ALIKE
    return next((group for group in groups if verb in group), frozenset([verb]))


COMMON = (VERBS - bag("rebase squash amend mock")) | bag(
    """code test data change line name value user error output input function class type text word comment message
    result step way problem issue bug long big small good bad much many first last old same need thanks longer luck
    wait answer question number list string check item part version default script server request summary detail"""
)
"""Too ordinary to be what a rule is about, when one stands alone."""
