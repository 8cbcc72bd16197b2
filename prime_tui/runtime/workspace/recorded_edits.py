"""The edits that cells recorded: finding the one that made a hunk, and working out the files without some of them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prime_tui.core.credentials import REDACTED
from prime_tui.core.diffs import Hunk, parse_hunks
from prime_tui.core.events import CellResult, Event
from prime_tui.runtime.workspace.repository import LINK, Blob, Repository
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo

_MOST_CONTEXT = 2


@dataclass(frozen=True)
class RecordedEdit:
    event: Event
    path: str
    """From the top of the project, or of the worktree that it was made in."""
    diff: str


def edits_of(db: Tables, agent: SessionInfo, after: int = 0, until: int | None = None) -> Iterator[RecordedEdit]:
    """Oldest first."""
    top = agent.worktree.path if agent.worktree else agent.project
    for event, result in db.events.of_type(agent.id, CellResult, after=after):
        for action in result.actions:
            if action.kind == "edit" and not action.failed and event.id <= (until or event.id):
                path = os.path.realpath(os.path.join(agent.cwd, os.path.expanduser(action.target)))
                yield RecordedEdit(event, os.path.relpath(path, os.path.realpath(top)), action.detail)


def maker_of(hunk: Hunk, path: str, edits: Sequence[RecordedEdit]) -> Event | None:
    """The result of the cell that changed most of its lines. Of equals, the latest."""

    def shared(edit: RecordedEdit) -> int:
        return sum(len(hunk.changed_lines & each.changed_lines) for each in parse_hunks(edit.diff))

    scored = [(shared(each), each.event.id, each.event) for each in edits if each.path == path]
    count, _, event = max(scored, key=lambda each: each[:2], default=(0, 0, None))
    return event if count else None


async def without_edits(git: Repository, tree: str, edits: Sequence[RecordedEdit]) -> tuple[str, int]:
    """The tree with those edits taken back, and how many of them it no longer holds whole."""
    blobs = await git.blobs(tree)
    changes: dict[str, Blob | None] = {}
    missed = 0
    for path in {each.path for each in edits}:
        own = [each for each in edits if each.path == path]
        blob = blobs.get(path)
        if blob is None or blob.mode == LINK or (lines := _lines(await git.run("cat-file", "blob", blob.id))) is None:
            missed += len(own)
            continue
        for edit in reversed(own):
            found = [_take_back(hunk, lines) for hunk in reversed(parse_hunks(edit.diff))]
            missed += not all(found)
        was_created = not lines and own[0].diff.startswith("@@ -0,0 ")
        changes[path] = None if was_created else Blob(blob.mode, await git.store("".join(lines).encode()))
    return await git.tree_with(tree, changes), missed


def _lines(data: bytes) -> list[str] | None:
    """None unless it is UTF-8, since a record does not say what bytes its text had."""
    try:
        return [each.decode() for each in data.splitlines(keepends=True)]
    except UnicodeDecodeError:
        return None


def _take_back(hunk: Hunk, lines: list[str]) -> bool:
    """Where its lines are found, with as much around them as still matches."""
    old, new = hunk.side("-"), hunk.side("+")
    if (len(old), len(new)) != (len(hunk.old), len(hunk.new)) or REDACTED in hunk.body:
        return False  # The record was cut short, or lacks a secret that the file had.
    signs = "".join(each[0] for each in hunk.lines)
    above, below = len(signs) - len(signs.lstrip()), len(signs) - len(signs.rstrip())
    texts = [each.rstrip("\r\n") for each in lines]
    if _places(old, texts) and (len(old) > len(new) or not _places(new, texts)):
        return False  # It has been taken back already.
    for dropped in range(_MOST_CONTEXT + 1):
        top, bottom = min(dropped, above), min(dropped, below)
        places = _places(sought := new[top : len(new) - bottom], texts)
        if len(places) == 1 or (not dropped and hunk.new.start in places):
            at = places[0] if len(places) == 1 else hunk.new.start
            # The lines around the change keep their own bytes.
            first, last = at + above - top, at + len(sought) - (below - bottom)
            ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
            restored = [each + ending for each in old[above : len(old) - below]]
            if restored and first < last == len(lines) and lines[-1] == texts[-1]:
                restored[-1] = restored[-1].removesuffix(ending)
            lines[first:last] = restored
            return True
    return False


def _places(sought: list[str], texts: list[str]) -> list[int]:
    starts = (at for at, text in enumerate(texts) if sought and text == sought[0])
    return [at for at in starts if texts[at : at + len(sought)] == sought]
