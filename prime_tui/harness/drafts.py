"""What a study has written so far. It is tested first, and only what is kept becomes a refinement."""

from dataclasses import replace

from prime_tui.core.lessons import Edit, Version
from prime_tui.harness.in_force import Viewer, draft_versions
from prime_tui.harness.proposal import MAX_EDITS
from prime_tui.store import Tables
from prime_tui.support.errors import UsageError


def save_draft(db: Tables, viewer: Viewer, edit: Edit) -> Version | None:
    """A change to a draft takes its place. Returns None where that withdraws a new lesson."""
    drafts, place = list(viewer.drafts), len(viewer.drafts)
    if edit.base and edit.base < 0:
        earlier = drafts.pop(place := -edit.base - 1)
        evidence = tuple(dict.fromkeys([*earlier.evidence, *edit.evidence]))
        edit = replace(edit, entry=earlier.entry, base=earlier.base, evidence=evidence)
    elif place >= MAX_EDITS:
        raise UsageError(f"A study can propose {MAX_EDITS} changes. Merge some, or delete the weakest.")
    is_withdrawn = edit.is_deletion and edit.entry is None
    if not is_withdrawn:
        drafts.insert(place, edit)
    root_id = viewer.line[0].id
    db.trees.save_settings(root_id, replace(db.trees.settings(root_id), drafts=tuple(drafts)))
    return (
        None
        if is_withdrawn
        else replace(draft_versions(replace(viewer, drafts=tuple(drafts)))[place], status="pending")
    )
