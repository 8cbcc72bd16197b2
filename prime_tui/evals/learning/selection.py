"""Choosing among a study's drafts, by how they do on tasks that it has not seen."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from prime_tui.core.lessons import Edit
from prime_tui.evals.results_file import Run

Drafts = tuple[Edit, ...]
Try = Callable[[Drafts], Awaitable[list[Run]]]
"""Runs some fixed tasks with those drafts. Asking again costs nothing."""
MOST_TRIED = 6
_CHEAPER = 0.8
"""One run's cost varies a good deal, so a saving must be large to be believed."""


@dataclass
class Selection:
    kept: Drafts = ()
    untested: list[Edit] = field(default_factory=list)
    """No task was affected by them."""
    refused: list[tuple[Edit, str]] = field(default_factory=list)

    @property
    def report(self) -> list[str]:
        lines = [f"{describe(each)} helps on unseen tasks." for each in self.kept]
        lines += [f"{describe(each)} changed no task's result." for each in self.untested]
        return lines + self.refusals

    @property
    def refusals(self) -> list[str]:
        return [f"{describe(each)} {why}." for each, why in self.refused]


def describe(edit: Edit) -> str:
    return f"{'Removing ' if edit.is_deletion else ''}{edit.lesson.title!r}"


def gain(before: Sequence[Run], after: Sequence[Run]) -> float:
    """Above zero if the tasks score more, or the same for much less. Below zero if they score less."""
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if old.is_scored and new.is_scored]
    if change := round(sum(new.points - old.points for old, new in pairs), 9):
        return change
    solved = [(old, new) for old, new in pairs if old.has_passed and new.has_passed]
    return int(sum(new.tokens for _, new in solved) < _CHEAPER * sum(old.tokens for old, _ in solved))


async def select(drafts: Drafts, unseen: Try, seen: Try) -> Selection:
    """A draft is added only if it helps. One that helps only on the tasks that were studied has memorised them."""
    chosen = Selection(untested=list(drafts[MOST_TRIED:]))

    async def gain_of(*edits: Edit) -> float:
        return gain(await unseen(chosen.kept), await unseen((*chosen.kept, *edits)))

    # It takes two passes: harm does not show while every task fails, nor help while another lesson is missing.
    undecided = list(drafts[:MOST_TRIED])
    for _ in range(2):
        for edit in list(undecided):
            if change := await gain_of(edit):
                undecided.remove(edit)
                if change > 0:
                    chosen.kept += (edit,)
                else:
                    chosen.refused.append((edit, "made unseen tasks fail"))
    if undecided[1:] and await gain_of(*undecided) > 0:
        chosen.kept, undecided = (*chosen.kept, *undecided), []
    for edit in undecided:
        if why := await _fault_when_alone(edit, unseen, seen):
            chosen.refused.append((edit, why))
        else:
            chosen.untested.append(edit)
    return chosen


async def _fault_when_alone(edit: Edit, unseen: Try, seen: Try) -> str | None:
    if edit.is_deletion:
        return None
    if gain(await unseen(()), await unseen((edit,))) > 0:
        return "adds nothing to the lessons that were kept"
    change = gain(await seen(()), await seen((edit,)))
    return "helps only on the tasks that it was drawn from" if change > 0 else "made tasks fail" if change else None
