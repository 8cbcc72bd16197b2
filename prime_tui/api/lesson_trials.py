"""What a trial of a refinement compares, and what follows from its verdict."""

from pathlib import Path

from prime_tui.core.config import RefineConfig, load_config
from prime_tui.core.lessons import Trial, Version
from prime_tui.harness import writes
from prime_tui.harness.in_force import Viewer, in_force
from prime_tui.store import Tables
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home


def arms(db: Tables, viewer: Viewer, refinement_id: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    edits = [each for each in db.refinements.get(refinement_id).edits if each.status != "superseded"]
    edits = [each for each in edits if each.status != "rejected"] or edits
    if not edits:
        raise UsageError(f"r{refinement_id} has no lessons to try.")
    if all(each.lesson.is_file for each in edits):
        raise UsageError(f"r{refinement_id} is of a kind that no trial uses: {edits[0].lesson.label}.")
    changed = {each.entry for each in edits}
    common = [each.id for each in in_force(db, viewer) if each.entry not in changed]
    return (*common, *(each.base for each in edits if each.base)), (*common, *(each.id for each in edits))


def record(db: Tables, home: Home, refinement_id: int, trial: Trial) -> None:
    db.refinements.set_trial(refinement_id, trial)
    refinement = db.refinements.get(refinement_id)
    viewer = Viewer.of_version(db, home, refinement.edits[0])
    if _config_of(viewer).review == "tested":
        writes.keep_if_proven(db, viewer, refinement)


def require_pass(db: Tables, home: Home, version: Version) -> None:
    """Before a lesson takes effect beyond its session. An earlier trial of the same text counts."""
    if not version.lesson.is_file and _config_of(Viewer.of_version(db, home, version)).require_trial:
        same = (each for each in db.refinements.of_entry(version.entry) if each.lesson == version.lesson)
        trials = [trial for each in same if (trial := db.refinements.get(each.refinement).trial)]
        if not any(each.verdict == "better" for each in trials):
            state = f"its trial says {trials[-1].verdict!r}" if trials else "it has had none"
            raise UsageError(
                f"refine.require_trial asks for a passed trial, and {state}. "
                f"Press t, or run: prime-tui harness trial r{version.refinement} TASKS"
            )


def _config_of(viewer: Viewer) -> RefineConfig:
    return load_config(viewer.home, Path(viewer.checkout) if viewer.is_trusted else None).refine
