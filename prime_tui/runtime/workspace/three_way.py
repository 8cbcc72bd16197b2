"""A three-way merge of git trees, worked out without changing any file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from prime_tui.runtime.workspace.plan import shown
from prime_tui.runtime.workspace.repository import LINK, Blob, Difference, Repository, scratch_folder

_CONTEXT_LINES = 2
_MOST_CONFLICTS = 127
"""The highest exit code with which `git merge-file` counts them."""


Choice = Literal["ours", "theirs"]


@dataclass(frozen=True)
class Conflict:
    path: str
    description: str
    """Its hunks, or what each side did."""
    marked: Blob | None = None
    """The file with conflict markers, where it is text."""


@dataclass
class Merged:
    changes: dict[str, Blob | None] = field(default_factory=dict)
    """What ours becomes, where that is settled."""
    taken: list[Difference] = field(default_factory=list)
    """Those of their changes that it holds."""
    conflicts: list[Conflict] = field(default_factory=list)


async def three_way(
    repository: Repository,
    base: str,
    ours: str,
    theirs: Sequence[Difference],
    names: tuple[str, str],
    *,
    markers: bool,
    choices: Mapping[str, Choice] | None = None,
) -> Merged:
    """With `markers`, a conflict in text is taken too, as the marked file. `names` are ours and theirs.

    `choices` has the side that wins where a file conflicts. The rest of that file is merged as usual.
    """
    our_side = await repository.differences(base, ours, renames=True)
    by_old_path = {each.old_path: each for each in our_side if each.old}
    added = {each.path: each.new for each in our_side if each.old is None or each.old_path != each.path}
    results: list[tuple[Difference, Difference, str, Blob | Conflict | None]] = []
    passed_over: list[Difference] = []
    for their in theirs:
        our = by_old_path.get(their.old_path) if their.old else None
        our = our or Difference(their.old_path, their.old_path, their.old, their.old or added.get(their.path))
        path = their.path if their.path != their.old_path else our.path
        choice = choices.get(path) if choices else None
        result: Blob | Conflict | None
        if our.path not in (their.old_path, path):
            result = Conflict(path, f"{names[0]} renamed it to {shown(our.path)}, and {names[1]} to {shown(path)}.")
        elif our.path != path and added.get(path) not in (None, their.new):
            result = Conflict(path, f"{names[0]} added it, and {names[1]} renamed {shown(their.old_path)} to it.")
        elif our.path != their.old_path and their.new is None:
            result = Conflict(path, f"{names[0]} renamed {shown(their.old_path)} to it, and {names[1]} deleted that.")
        elif our.new is None and their.old and their.new:
            # A rename with many edits looks like a deletion and a new file, which may be theirs already.
            is_same = added.get(path) == their.new
            result = their.new if is_same else Conflict(path, f"{names[0]} deleted it, and {names[1]} changed it.")
        else:
            result = await merge_file(repository, path, their.old, our.new, their.new, names, choice)
        if isinstance(result, Conflict) and choice == "ours":
            passed_over.append(their)
            continue
        if isinstance(result, Conflict) and choice == "theirs":
            result = their.new
        results.append((their, our, path, result))
    merged, arrivals = Merged(taken=passed_over), Counter(path for _, _, path, result in results if result)
    for their, our, path, outcome in results:
        result = outcome
        if result and arrivals[path] > 1:
            result = Conflict(path, f"After a rename, {shown(their.old_path)} and another file would both be this one.")
        if isinstance(result, Conflict):
            merged.conflicts.append(result)
            if not (markers and result.marked):
                continue
            result = result.marked
        merged.taken.append(their)
        if our.path != path:
            merged.changes.setdefault(our.path, None)
        if result != our.new or our.path != path:
            merged.changes[path] = result
    return merged


async def merge_file(
    repository: Repository,
    path: str,
    base: Blob | None,
    ours: Blob | None,
    theirs: Blob | None,
    names: tuple[str, str],
    choice: Choice | None = None,
) -> Blob | Conflict | None:
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    if ours is None or theirs is None:
        return Conflict(path, f"{names[0]} changed it, and {names[1]} deleted it.")
    if LINK in (ours.mode, theirs.mode):
        return Conflict(path, "Both changed it, and it is a link on at least one side.")
    mode = theirs.mode if base and ours.mode == base.mode else ours.mode
    if base and base.id in (ours.id, theirs.id):
        return Blob(mode, theirs.id if ours.id == base.id else ours.id)
    if ours.id == theirs.id:
        return Blob(mode, ours.id)
    texts = [await repository.run("cat-file", "blob", each.id) if each else b"" for each in (ours, base, theirs)]
    if any(b"\0" in text or text.startswith(b"version https://git-lfs.") for text in texts):
        return Conflict(path, "Both changed it, and it is not text.")
    with scratch_folder() as scratch:
        files = [scratch / side for side in ("ours", "base", "theirs")]
        for file, text in zip(files, texts, strict=True):
            file.write_bytes(text)
        flags = ("-L", names[0], "-L", "base", "-L", names[1], *([f"--{choice}"] if choice else []))
        words = ("-c", "merge.conflictStyle=merge", "merge-file", "--stdout", *flags, *map(str, files))
        text = await repository.run(*words, most=_MOST_CONFLICTS)
    blob = Blob(mode, await repository.store(text))
    hunks = _hunks(text.decode(errors="replace"), names)
    return Conflict(path, hunks, blob) if hunks else blob


def _hunks(text: str, names: tuple[str, str]) -> str:
    """Each conflict with a little around it, numbered as in the marked file."""
    lines, shown_lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n"), set[int]()
    pattern = rf"^<{{7}} {re.escape(names[0])}\r?$.*?^>{{7}} {re.escape(names[1])}\r?$"
    for found in re.finditer(pattern, text, re.MULTILINE | re.DOTALL):
        first, last = (text.count("\n", 0, place) for place in found.span())
        shown_lines.update(range(max(0, first - _CONTEXT_LINES), min(len(lines), last + _CONTEXT_LINES + 1)))
    return "\n".join(f"{index + 1}|{lines[index][:300]}" for index in sorted(shown_lines))
