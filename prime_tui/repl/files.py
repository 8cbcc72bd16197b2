"""`edit`, `%%edit` and `%%writefile`."""

from __future__ import annotations

import dataclasses
import os
import re
import shlex
from dataclasses import dataclass
from typing import Any

from IPython.core.magic import no_var_expand

from . import bridge, decoding, diffs, edit_blocks, edit_checks, expansion, imports, mismatch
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
    if not old_str:
        return _save(file, _created(file.name, file.text, new_str, "old_str"))
    if not re.search(pattern := _pattern(old_str, ""), file.text):
        raise _miss(file.name, file.text, old_str, new_str, "old_str", is_whole=False)
    return _save(file, _replace(file.name, file.text, pattern, new_str, "old_str", replace_all))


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
    if appends and "\r\n" in file.text and "\r\n" not in cell:
        print("Warning: its other lines end in CRLF, and these in LF.")
    if stray := re.search(r"^%%(writefile|edit|bash)\b", cell, re.MULTILINE):
        print(
            f"Warning: a line that starts with {stray[0]} went into the file. %%writefile takes the rest of its cell."
        )


def install(ipython: Any) -> None:
    for magic in (edit_magic, writefile_magic):
        no_var_expand(magic)  # A file's name can hold a dollar.
    ipython.register_magic_function(edit_magic, "cell", "edit")
    for name in ("writefile", "file"):
        ipython.register_magic_function(writefile_magic, "cell", name)
    ipython.events.register("pre_run_cell", lambda _: _reported.clear())


def _path_in(line: str, usage: str) -> str:
    """Quotes are optional, also around a name with spaces."""
    name = expansion.expand(re.sub(r"\s+# .*", "", line).strip(), {}, dollars=False)
    if name.startswith(("'", '"')) or "\\ " in name:
        name = " ".join(shlex.split(name))
    if not name or name.startswith("-"):
        raise ValueError(f"The first line must be {usage}")
    return name


def _apply(name: str, text: str, block: edit_blocks.Block, label: str) -> str:
    """A block means whole lines. Whole words within one line will do, if they stay one line."""
    readings = block.readings()
    ending = "\n" if text and not text.endswith(("\n", "\r")) else ""
    for number, (old, new) in enumerate(readings):
        # Where the file has the divider next, that was part of the old text, and the rest of it has a mistake.
        after = f"(?!{block.divider}[\\r\\n])" if number else ""
        if old and _starts(_pattern(old, _LINE_START) + after, text + ending):
            edited = _replace(name, text + ending, _pattern(old, _LINE_START) + after, new, label)
            return _without_last_end(edited) if ending else edited
    old, new = readings[(len(readings) - 1) // 2]
    if not old:
        return _created(name, text, new, label)
    words, replacement = _without_last_end(old), _without_last_end(new)
    if words.strip() == words != "" and not _LINE_END.search(words + replacement):
        pattern = rf"(?:(?<!\w)|(?!\w)){re.escape(words)}(?:(?!\w)|(?<!\w))"
        if _starts(pattern, text):
            return _replace(name, text, pattern, replacement, label)
    raise _miss(name, text, words, new, label, is_whole=True)


def _without_last_end(text: str) -> str:
    return text.removesuffix("\n").removesuffix("\r")


def _pattern(old: str, anchor: str) -> str:
    return anchor + _ANY_LINE_END.join(map(re.escape, _LINE_END.split(old)))


def _starts(pattern: str, text: str) -> list[int]:
    """Matches that overlap count too."""
    return [match.start() for match in re.finditer(f"(?={pattern})", text)]


def _created(name: str, text: str, new: str, label: str) -> str:
    if text:
        raise EditError(f"{name} already has content, so {label} must say what to replace.")
    return new


def _miss(name: str, text: str, old: str, new: str, label: str, *, is_whole: bool) -> EditError:
    is_done = len(new.strip()) > 10 and new not in old and _starts(_pattern(new, ""), text)
    why = mismatch.explain(_LINE_END.split(text), _LINE_END.split(old), is_whole=is_whole)
    return EditError(f"{label} is not in {name}.{' The new text is there already.' if is_done else ''} {why}")


def _replace(name: str, text: str, pattern: str, new: str, label: str, replace_all: bool = False) -> str:
    starts = _starts(pattern, text)
    if len(starts) > 1 and not replace_all:
        lines, numbers = _LINE_END.split(text), [len(_LINE_END.findall(text, 0, start)) for start in starts[:5]]
        places = "\n...\n".join(mismatch.numbered(lines, number - 1, number + 2) for number in numbers)
        remedy = "Include more lines, or pass replace_all=True." if label == "old_str" else "Include more lines."
        raise EditError(f"{label} is in {name} {len(starts)} times. {remedy}\n{places}")
    needs_line_ends = "\n" in new and "\r" in text

    def replacement(match: re.Match[str]) -> str:
        nearby = needs_line_ends and (_LINE_END.search(text, match.start()) or _LINE_END.search(text))
        return re.sub(r"\r?\n", nearby.group(), new) if nearby else new

    return re.sub(pattern, replacement, text)


def _save(file: TextFile, text: str, verb: str | None = None) -> Edit:
    try:
        file.save(text)
    except UnicodeEncodeError as error:
        saved_as = "an unknown code page" if file.encoding == decoding.UNKNOWN else file.encoding
        raise EditError(f"{file.name} is in {saved_as}, in which {text[error.start]!r} cannot be written.") from None
    done = Edit(file.name, *diffs.compare(file.text, text))
    summary = f"+{done.added} −{done.removed}"
    bridge.notify("action", kind="edit", target=file.name, summary=summary, detail=done.diff[:_MAX_DIFF])
    verb = verb or ("edited" if file.exists else "created")
    print(f"{verb} {file.name}: +{done.added} -{done.removed}", *edit_checks.warnings_for(file, text), sep="\n")
    _reported.append(done)
    imports.watcher.reload_changed()
    return done
