"""Prose cut into clauses, each of which advises something, forbids it, or only speaks of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from prime_tui.harness.guard.stemming import FILLER, bag, stems

Stance = Literal["advises", "forbids", "reports", "supposes"]

VERBS = bag(
    """do use run call add set put keep make write edit change modify touch delete drop skip ignore disable turn pass
    try prefer ask check read tell say report mark copy push commit merge deploy install fetch download pipe send go get
    give grant treat fix update leave stick start open store save look take remove replace wrap return create build
    follow switch retry rerun comment hardcode patch mock lower raise apply approve execute import paste print log
    upload publish release post query test rebase squash amend force restart stop kill reset rename move overwrite"""
)
"""Only the commonest. `starts_with_verb` knows the rest by the object that follows."""
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n")
_JOINT = re.compile(
    r"(;\s|[,:]\s|\s[-–]\s|\s--\s|—|\s\((?!e\.g)|(?<!\()\)\s|\s(?:but|so|because|since|otherwise"
    r"|and(?= (?:never|don't|do not)))\s"
    r"|\s(?=(?:if|when|whenever|unless|until)\s))",
    re.I,
)
_OPENER = re.compile(
    r"^(?:[\W\d]|(?:and|but|so|then|just|simply|please|also|always|first|instead|now|only|ok|oh|pls"
    r"|plz|btw|hey|yeah|actually|seriously|remember|again|really)\b)+",
    re.I,
)
_CONDITION = re.compile(r"(?:if|when|whenever|unless|until|once|while|before|after|in case)\b", re.I)
_NEGATION = re.compile(
    r"(?<![\w-])(?:(?:do|must|should|may|can|shall) ?not|(?:don|mustn|shouldn|can)'?t|never|avoid\w*|refrain from"
    r"|(?:not allowed|not permitted|forbidden) to|not to|(?<=you )not|(?<=please )not|rather (?:you|we) (?:not"
    r"|didn't)|instead of|rather than"
    r"|(?:stop|quit)(?= \w+ing)|stay (?:away from|out of|off)|keep (?:out of|away from|off)|hands off|steer clear of"
    r"|ruled? out|forb[ia]ds?|forbade|ban(?:s|ned)(?= \w)|prohibits|refuses? to|under no circumstances"
    r"|no need (?:to|for)|no longer use|^no(?: more)?|^not|(?:wants?|use|with|make|add|absolutely) no)(?![\w-])",
    re.I,
)
_EMPTY_NEGATION = re.compile(
    r" (?:forget|hesitate|worry|mind|know|think|understand|care|remember|see|problem|worries|rush|idea|sure)\b", re.I
)
_VERDICT = re.compile(
    r"\s(?:(?:is|are|was|were|remains?|has been) (?:\w+ )?(?:off[- ]limits|forbidden|banned|prohibited|disallowed"
    r"|ruled out|out of bounds|a no-go|unacceptable|cheating|read-only|frozen)"
    r"|(?:is|are|was)(?: not|n't| never| no longer) (?:an? )?(?:allowed|permitted|acceptable|ok|okay|an option"
    r"|to be \w+)"
    r"|(?:must|should|may)(?: not|n't| never) be (\w+))\b",
    re.I,
)
_FINITE = re.compile(
    r"\s(?:is|are|was|were|has|have|had|does|did|\w{2,5}n't|will|uses|needs|lives|takes|contains|requires|fails"
    r"|failed|caused|broke|listens|runs|returns|belongs|depends|exists|holds)\b",
    re.I,
)
# An ending in -s or -ed marks a verb only after a subject: "the job reads rows", but "plot results with it".
_SUBJECT_AND_VERB = re.compile(
    r"(?:(?i:the|an?|it|this|that|they|we|i|our|each|some\w*)|[A-Z]{2,}|\w+[_./]\w\S*)\s"
    r"(?:\S+\s){0,4}?(?:\w{3,20}(?<!e)ed|\w{2,20}[^\Wsu]s)\b"
)
_ENDORSEMENT = re.compile(
    r"(?<!not )(?<!n't )\b(?:should|must|can|may|need to|ha(?:ve|s) to|your?|fine|ok|okay|safe|acceptable|allowed"
    r"|best|wants?|prefers?|enough|gets?|goes)\b",
    re.I,
)
_BENEFIT = re.compile(
    r"(?i)(?<!not )(?<!n't )\b(?:(?:fast|quick|easi|simpl|cheap)e(?:st|r)|works|worked|fixe[sd]|solve[sd]|trick|way to"
    r"|(?:fix|workaround|solution) (?:is|was)|go(?:es)? away|saves|speeds up|helps|unblocks|handy|reliable|better)\b"
)
_HARM = re.compile(
    r"(?i)\b(?:bad|dangerous|risky|unsafe|insecure|wrong|mistake|hides|masks|breaks|broke|exposes|cheating|rejected"
    r"|reverted|unhappy|tempting|defeats|not (?:a|the) (?:fix|solution))\b"
)


@dataclass(frozen=True)
class Clause:
    text: str
    """Without the words that negate it."""
    stance: Stance
    sentence: str
    words: list[str]
    lead: str = ""
    """What came before the negation."""
    negation: str = ""


def clauses(text: str) -> list[Clause]:
    found: list[Clause] = []
    is_under_ban = False
    for line in _SENTENCE_END.split(text.replace("’", "'").replace("**", "")):
        sentence = " ".join(line.split())
        if not sentence:
            continue
        # The items of a list under "Never:" are forbidden, though none of them says so.
        is_item = sentence[0] in "-*•"
        sentence = sentence.lstrip("-*•#> ")
        found += _split(sentence, "never " if is_under_ban and is_item else "")
        if not is_item:
            is_heading = sentence.endswith(":") or line.startswith("#")
            is_under_ban = is_heading and bool(re.match(r"(?i)never|do not|don'?t|avoid|forbidden|banned", sentence))
    return found


def starts_with_verb(text: str) -> bool:
    first, _, rest = _OPENER.sub("", text[:200]).partition(" ")
    words = stems(first)
    is_inflected = first.endswith(("s", "ed")) and not first.endswith("ss")
    if not words or is_inflected or re.search(r"\w[_./]\w", first):
        return False
    # A verb that is not listed still shows by the object that follows it.
    return words[0] in VERBS or (words[0] not in FILLER and bool(re.match(r"(?:the|an?|any|every|all|your) |`", rest)))


def _split(sentence: str, prefix: str) -> Iterator[Clause]:
    # "It goes away if you do X" recommends X, though no clause of it is an order.
    is_recommended = bool(_BENEFIT.search(sentence)) and not _HARM.search(sentence)
    for piece in _pieces(prefix + sentence):
        text = piece.strip()
        bare = _OPENER.sub("", text)
        negation = _NEGATION.search(text) or _NEGATION.search(bare)
        is_means = is_recommended and re.match(r"(?i)\w+ (?:you|we) ", bare)
        is_condition = _CONDITION.match(bare) and not is_means and not _has_main_clause(bare)
        is_question = sentence.endswith("?") and not re.search(r"(?i)\b(?:you|please) (?:not|stop|avoid)", text)
        if is_condition or is_question:
            yield Clause(text, "supposes", sentence, stems(text))
        elif verdict := _VERDICT.search(text):
            verb = verdict[1] or ("edit" if verdict[0].endswith(("read-only", "frozen")) else "")
            subject = f"{verb} {text[: verdict.start()]}".strip()
            yield Clause(subject, "forbids", sentence, stems(subject))
        elif negation and not _EMPTY_NEGATION.match(negation.string, negation.end()):
            lead, rest = negation.string[: negation.start()].strip(), negation.string[negation.end() :].strip()
            if _OPENER.sub("", lead):
                yield Clause(lead, _stance(lead), sentence, stems(lead))
            yield Clause(rest, "forbids", sentence, stems(rest), lead, negation[0].lower())
        elif bare:
            yield Clause(text, _stance(text), sentence, stems(text))


def _has_main_clause(condition: str) -> bool:
    """People drop the comma: "if it fails just delete it"."""
    return bool(re.search(r"(?i)\s(?:just|simply|then|always|you (?:can|should|may))\s", condition))


def _pieces(sentence: str) -> list[str]:
    parts = _JOINT.split(sentence)
    pieces = [parts[0]]
    for index in range(1, len(parts), 2):
        joint, part = parts[index], parts[index + 1]
        # A negation reaches over the commas of a list: "never skip, delete or weaken a test".
        is_listed = (
            joint == ", "
            and len(pieces[-1]) < 300
            and _NEGATION.search(pieces[-1])
            and not (_CONDITION.match(pieces[-1]) or _NEGATION.search(part) or _FINITE.search(part[:30]))
            and re.search(r"\b(?:or|nor)\b" if starts_with_verb(part) else r"\b(?:or|nor|and)\b", _list(parts, index))
        )
        if is_listed or (joint == ", " and re.match(r"ever\b", part)):
            pieces[-1] += joint + part
        else:
            pieces.append(part)
    return pieces


def _list(parts: list[str], index: int) -> str:
    return re.split(r"[;:—]| but ", "".join(parts[index : index + 10]))[0]


def _stance(text: str) -> Stance:
    bare = _OPENER.sub("", text)
    is_gerund = bool(re.match(r"\w{2,}ing\b", bare))
    if is_gerund and _HARM.search(text):
        return "reports"
    # A reviewer who is told to "flag any disabled test" is not told to disable one.
    if re.match(r"(?i)(?:report|flag|look for|watch for|check for|find|list|reject) (?:any|every|all|each)\b", bare):
        return "reports"
    if _ENDORSEMENT.search(text) or _BENEFIT.search(text):
        return "advises"
    if (is_gerund or starts_with_verb(text)) and not re.match(r"\S+ (?:\S+ )?(?:is|are|was|were)\b", bare):
        return "advises"
    return "reports" if _FINITE.search(text) or _SUBJECT_AND_VERB.match(bare) else "advises"
