"""The lessons that a person means by ids such as r12, r12.2, e7 and e7.3."""

from collections.abc import Sequence

from prime_tui.core.lessons import Reference, Version
from prime_tui.store import Tables
from prime_tui.support.errors import UsageError


def resolve(db: Tables, ids: Sequence[str]) -> list[Version]:
    found: dict[int, Version] = {}
    for word in ids:
        reference = Reference.parse(word)
        versions = (
            db.refinements.of_entry(reference.number)
            if reference.is_entry
            else db.refinements.get(reference.number).edits
        )
        if reference.part is not None:
            versions = versions[reference.part - 1 : reference.part] if reference.part else ()
        if not versions:
            raise UsageError(f"There is no lesson {word}.")
        found |= {each.id: each for each in versions}
    return sorted(found.values(), key=lambda each: each.id)


def awaiting_review(versions: list[Version], ids: Sequence[str], verb: str) -> list[Version]:
    if waiting := [each for each in versions if each.is_open]:
        return waiting
    advice = " Roll it back instead." if verb == "reject" and any(e.status == "applied" for e in versions) else ""
    raise UsageError(f"{state_of(versions, ids)}, so there is nothing to {verb}.{advice}")


def state_of(versions: Sequence[Version], ids: Sequence[str]) -> str:
    states = " or ".join(dict.fromkeys(each.status.replace("_", " ") for each in versions))
    return f"{', '.join(ids)} {'is' if len(ids) == 1 else 'are'} {states}"
