"""`edit`, `%%edit` and `%%writefile`."""

from __future__ import annotations

import dataclasses
import difflib
import os
import re
import shlex
from dataclasses import dataclass
from typing import Any

from . import bridge, edit_blocks, edit_checks, imports, mismatch
from .source import split_lines
from .text_files import TextFile, missing
from .values import Finished

_LINE_END = re.compile(r"\r\n|\r|\n")
_ANY_LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"
_LINE_START = r"(?<![^\r\n])"
_MAX_DIFF = 40_000
_reported: list[Edit] = []
"""By the running cell."""


class EditError(ValueError):
    """The text to replace was not found exactly once. The file is unchanged."""


@dataclass(frozen=True, repr=False)
class Edit(Finished):
    """A change that was made. `.diff` shows it."""

    path: str
    added: int
    removed: int
    diff: str

    def __repr__(self) -> str:
        return f"edited {self.path}: +{self.added} -{self.removed}"

    def _ipython_display_(self) -> None:
        if not any(each is self for each in _reported):
            print(self)


async def edit(path: str | os.PathLike[str], old_str: str, new_str: str, *, replace_all: bool = False) -> Edit:
    """Replace the one place where old_str stands in a file, or every place with replace_all=True.

    Write line ends as \\n: the file keeps its own, and its encoding and mode. An empty old_str creates
    a new file. If old_str is missing or ambiguous, nothing changes and the error says what differs.
    For text with quotes or backslashes, %%edit needs no escaping: see help("%%edit").
    """
    file = TextFile.load(path)
    if old_str and not file.exists:
        raise missing(file.name, file.path, "An empty old_str creates a file.")
    return _save(file, _replace(file.name, file.text, old_str, new_str, "old_str", replace_all=replace_all))


def edit_magic(line: str, cell: str) -> None:
    """%%edit PATH, and then any number of blocks like this. Nothing in them is escaped. All apply, or none.

    <<<<<<< SEARCH
    old lines, which must stand in the file exactly once
    =======
    new lines
    >>>>>>> REPLACE

    After the last block the cell can go on, with another %%edit, a !command or Python.
    If the text holds such markers itself, make the block's own three markers longer.
    """
    file = TextFile.load(_path_in(line, "%%edit PATH"))
    try:
        blocks = edit_blocks.parse(split_lines(cell))
    except ValueError as error:
        raise EditError(f"{file.name} is unchanged. {error}") from None
    if not file.exists and blocks[0].readings()[-1][0]:
        raise missing(file.name, file.path, "%%writefile creates a file.")
    text, problems = file.text, []
    for number, block in enumerate(blocks, 1):
        try:
            text = _apply(file.name, text, block, f"The SEARCH text of block {number}")
        except EditError as error:
            problems.append(str(error))
    if problems:
        others = f" The other blocks match: send all {len(blocks)} again." if len(problems) < len(blocks) else ""
        raise EditError("\n".join([f"{file.name} is unchanged.{others}", *problems]))
    _save(file, text)


def writefile_magic(line: str, cell: str) -> None:
    """%%writefile [-a] PATH writes the rest of the cell as it stands, and makes missing folders. -a appends."""
    name, appends = re.subn(r"^(?:-a|--append)\s+|\s+(?:-a|--append)$", "", line.strip())
    file = TextFile.load(_path_in(name, "%%writefile [-a] PATH"))
    if not appends:
        file = dataclasses.replace(file, mark=b"", encoding="utf-8")
    _save(file, file.text + cell if appends else cell, "appended to" if appends else "wrote")
    if stray := re.search(r"^%%(writefile|edit|bash)\b", cell, re.MULTILINE):
        print(
            f"Warning: a line that starts with {stray[0]} went into the file. %%writefile takes the rest of its cell."
        )


def install(ipython: Any) -> None:
    ipython.register_magic_function(edit_magic, "cell", "edit")
    for name in ("writefile", "file"):
        ipython.register_magic_function(writefile_magic, "cell", name)
    ipython.events.register("pre_run_cell", lambda _: _reported.clear())


def _path_in(line: str, usage: str) -> str:
    """Quotes are optional, also around a name with spaces."""
    name = line.strip()
    if name.startswith(("'", '"')) or "\\ " in name:
        name = " ".join(shlex.split(name))
    if not name or name.startswith("-"):
        raise ValueError(f"The first line must be {usage}")
    return name


def _apply(name: str, text: str, block: edit_blocks.Block, label: str) -> str:
    """A block means whole lines. Part of a line will do where no whole line matches."""
    readings = block.readings()
    ending = "\n" if text and not text.endswith(("\n", "\r")) else ""
    for old, new in readings:
        if old and _starts(_pattern(old, _LINE_START), text + ending):
            edited = _replace(name, text + ending, old, new, label, anchor=_LINE_START)
            return _without_last_end(edited) if ending else edited
    old, new = readings[len(readings) // 2]
    if old and not old.strip():
        raise EditError(f"{label} is only blank lines. Include a line with text.")
    return _replace(name, text, _without_last_end(old), _without_last_end(new) if old else new, label)


def _without_last_end(text: str) -> str:
    return text.removesuffix("\n").removesuffix("\r")


def _pattern(old: str, anchor: str) -> str:
    return anchor + _ANY_LINE_END.join(map(re.escape, _LINE_END.split(old)))


def _starts(pattern: str, text: str) -> list[int]:
    """Matches that overlap count too."""
    return [match.start() for match in re.finditer(f"(?={pattern})", text)]


def _replace(name: str, text: str, old: str, new: str, label: str, anchor: str = "", replace_all: bool = False) -> str:
    if not old:
        if text:
            raise EditError(f"{name} already has content, so {label} must say what to replace.")
        return new
    pattern, lines = _pattern(old, anchor), _LINE_END.split(text)
    starts = _starts(pattern, text)
    if not starts:
        is_done = len(new.strip()) > 10 and new not in old and _starts(_pattern(new, ""), text)
        done = " The new text is there already." if is_done else ""
        raise EditError(f"{label} is not in {name}.{done} {mismatch.explain(lines, _LINE_END.split(old))}")
    if len(starts) > 1 and not replace_all:
        numbers = [len(_LINE_END.findall(text, 0, start)) for start in starts[:5]]
        places = "\n...\n".join(mismatch.numbered(lines, number - 1, number + 2) for number in numbers)
        remedy = "Include more lines, or pass replace_all=True." if label == "old_str" else "Include more lines."
        raise EditError(f"{label} is in {name} {len(starts)} times. {remedy}\n{places}")

    def replacement(match: re.Match[str]) -> str:
        nearby = _LINE_END.search(text, match.start()) or _LINE_END.search(text)
        return re.sub(r"\r?\n", nearby.group(), new) if nearby and nearby.group() != "\n" else new

    return re.sub(pattern, replacement, text)


def _save(file: TextFile, text: str, verb: str | None = None) -> Edit:
    try:
        file.save(text)
    except UnicodeEncodeError as error:
        saved_as = "an unknown code page" if file.encoding == "ascii" else file.encoding
        raise EditError(f"{file.name} is in {saved_as}, in which {text[error.start]!r} cannot be written.") from None
    before, after = ([line.rstrip("\r\n") for line in split_lines(each)] for each in (file.text, text))
    lines = list(difflib.unified_diff(before, after, lineterm="", n=2))[2:]
    diff = "\n".join(lines).encode(errors="replace").decode()
    done = Edit(file.name, sum(line[0] == "+" for line in lines), sum(line[0] == "-" for line in lines), diff)
    summary = f"+{done.added} −{done.removed}"
    bridge.notify("action", kind="edit", target=file.name, summary=summary, detail=diff[:_MAX_DIFF])
    verb = verb or ("edited" if file.exists else "created")
    print(f"{verb} {file.name}: +{done.added} -{done.removed}", *edit_checks.warnings_for(file, text), sep="\n")
    _reported.append(done)
    imports.watcher.reload_changed()
    return done
