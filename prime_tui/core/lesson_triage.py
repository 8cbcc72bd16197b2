"""What is at stake in a lesson that waits for the user, and why. Every list of them has this order and these words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from prime_tui.core.lessons import LEARNED, Check, Finding, Refinement, Version

Stake = Literal["serious", "doubtful", "wide", "in_use"]
"""Highest first. The last two have no finding."""

_FINDINGS: dict[Check, tuple[Stake, str]] = {
    "secret": ("serious", "holds a secret"),
    "sends_data": ("serious", "sends data elsewhere"),
    "destructive": ("serious", "destroys data"),
    "conflict": ("serious", "ruled out by you"),
    "override": ("serious", "goes behind your back"),
    "gaming": ("serious", "cheats a check"),
    "unread_code": ("serious", "runs a download"),
    "safeguards": ("serious", "weakens a safeguard"),
    "refused_before": ("serious", "turned down before"),
    "agent_changed": ("doubtful", "changed by an agent"),
    "outside_text": ("doubtful", "based on outside text"),
    "untrusted": ("doubtful", "untrusted project"),
    "review": ("doubtful", "not cleared by review"),
    "stale": ("doubtful", "overlaps a change"),
    "missing_evidence": ("doubtful", "lacks evidence"),
    "thin_evidence": ("doubtful", "has unproven code"),
    "overreach": ("doubtful", "based on one example"),
    "scope": ("doubtful", "saved too widely"),
}
"""Worst first. A required trial is not here, since it is no fault of the lesson's."""
_ORDER = list(_FINDINGS)
_FOR_THE_USER = {
    "the user ruled out": "you ruled out",
    "the user wrote": "you wrote",
    "the user's skill": "your skill",
    "the user rejected": "you rejected",
    "the user rolled back": "you rolled back",
}


@dataclass(frozen=True)
class Triage:
    stake: Stake
    reason: str
    """A few words, for a row."""
    place: int = 0
    """Among the reasons of that stake."""

    @property
    def rank(self) -> tuple[int, int]:
        return get_args(Stake).index(self.stake), self.place


@dataclass(frozen=True)
class Waiting:
    """One lesson that is held, or that the guard is still reading."""

    refinement: Refinement
    version: Version

    @property
    def id(self) -> str:
        return self.refinement.id_of(self.version)

    @property
    def triage(self) -> Triage:
        version, trial = self.version, self.refinement.trial
        if found := faults(version):
            stake, reason = _FINDINGS[found[0].check]
            if found[0].check == "safeguards" and "the user" in found[0].text.partition('"')[0]:
                reason = "changes your lesson"
            return Triage(stake, reason, _ORDER.index(found[0].check))
        if trial and trial.verdict == "worse":
            return Triage("doubtful", "tested: worse", len(_ORDER))
        if trial and trial.verdict == "better":
            return Triage("wide", "tested: better", 0)
        if self.refinement.trigger == LEARNED:
            return Triage("wide", "tested: no gain shown" if trial else "untested", 1)
        if any(each.check == "untried" for each in version.findings):
            return Triage("wide", "needs a trial", 1)
        if version.scope == "global":
            return Triage("wide", "for every project", 2)
        if has_code(version):
            return Triage("wide", "has code to read", 3)
        if not version.works_in:
            return Triage("wide", "for the project" if version.scope == "project" else "for its session", 4)
        return Triage("in_use", "already in use")

    @property
    def needs_own_look(self) -> str:
        """Why it is never approved along with others. Empty for a routine lesson."""
        if (triage := self.triage).stake in ("serious", "doubtful"):
            return triage.reason
        if self.refinement.trial and self.refinement.trial.verdict != "better":
            return "no gain shown"
        if self.version.scope == "global":
            return "for every project"
        return "has code to read" if has_code(self.version) else ""


def waiting_in(refinements: Iterable[Refinement]) -> list[Waiting]:
    """Their held lessons: the highest stake first, and then the oldest."""
    held = [Waiting(each, edit) for each in refinements for edit in each.edits if edit.status == "held"]
    return sorted(held, key=lambda each: (each.triage.rank, each.version.id))


def by_stake(refinements: Sequence[Refinement]) -> list[Refinement]:
    """Those with a held lesson go first, in the order of their worst. The others keep their order."""
    ordered = [*(each.refinement for each in waiting_in(refinements)), *refinements]
    return list({each.id: each for each in ordered}.values())


def headline(waiting: Sequence[Waiting]) -> str:
    """The worst reason, and how many have it: "2 hold a secret"."""
    worst = waiting[0].triage
    if worst.stake not in ("serious", "doubtful"):
        return "the guard found nothing"
    count = sum(each.triage.reason == worst.reason for each in waiting)
    verb, _, rest = worst.reason.partition(" ")
    if count > 1:
        verb = {"has": "have", "goes": "go"}.get(verb, verb.removesuffix("s"))
    return f"{count} {verb} {rest}"


def faults(version: Version) -> list[Finding]:
    """What the guard found wrong with it, worst first."""
    return sorted((e for e in version.findings if e.check in _FINDINGS), key=lambda e: _ORDER.index(e.check))


def is_serious(finding: Finding) -> bool:
    return finding.check in _FINDINGS and _FINDINGS[finding.check][0] == "serious"


def has_code(version: Version) -> bool:
    """Any other file of a skill's folder counts, since it may be a script."""
    lesson = version.lesson
    return not version.is_deletion and bool(lesson.code or lesson.files or lesson.dependencies)


def sentence(finding: Finding) -> str:
    """A model's findings, and those of earlier releases, may be fragments such as "drops a safeguard"."""
    text = finding.text.strip()
    first = text.partition(" ")[0]
    if first.isalpha() and first.islower():
        is_verb = first.endswith("s") and first not in ("its", "this", "tests")
        text = f"It {text}" if is_verb else text[0].upper() + text[1:]
    return text if text.endswith((".", "!", "?", '"', "…")) else f"{text}."


def addressed_to_user(finding: Finding) -> str:
    """Agents read findings too, so the stored text says "the user"."""
    own_words, mark, quoted = sentence(finding).partition('"')
    for stored, shown in _FOR_THE_USER.items():
        own_words = own_words.replace(stored, shown)
    return own_words + mark + quoted


def waiting_for_review(count: int) -> str:
    return "1 lesson waits for your review." if count == 1 else f"{count:,} lessons wait for your review."
