"""The user's standing instructions: AGENTS.md or CLAUDE.md, and the files that they import with `@path`."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from prime_tui.support.errors import UsageError

INSTRUCTION_FILES = ("agents.md", "claude.md")
MAX_INSTRUCTION_BYTES = 200_000
"""For one file, and again for all that it imports together."""
MAX_IMPORT_DEPTH = 5
MAX_IMPORTS = 50

_CODE = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`|<!--.*?-->", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"""(?<![^\s(*])@(?:"([^"\n]+)"|((?:\\ |\S)+))""")


@dataclass(frozen=True)
class Instructions:
    path: Path
    text: str = ""
    problem: str | None = None


def load_instructions(
    cwd: Path, project: Path, read: Callable[[Path, int], str], *, is_trusted: bool, users_folder: Path | None = None
) -> Iterator[Instructions]:
    """The user's own first, and then the outermost, each followed by what it imports. No file comes twice."""
    seen: set[str] = set()
    for top in _instruction_files([*filter(None, [users_folder]), *reversed(cwd.parents), cwd]):
        pending, room, count = [(top, 0, top.parent)], MAX_INSTRUCTION_BYTES, 0
        while pending:
            path, depth, bounds = pending.pop()
            if (real := os.path.realpath(path)) in seen:
                continue
            try:
                if depth and not (is_trusted or Path(real).is_relative_to(os.path.realpath(bounds))):
                    raise UsageError("it is outside this project, which is not trusted.")
                if depth > MAX_IMPORT_DEPTH:
                    raise UsageError(f"imports go at most {MAX_IMPORT_DEPTH} deep.")
                if (count := count + bool(depth)) > MAX_IMPORTS:
                    pending.clear()
                    raise UsageError(f"{top.name} imports more than {MAX_IMPORTS} files.")
                seen.add(real)
                text = read(path, room if depth else MAX_INSTRUCTION_BYTES).strip()
            except UsageError as error:
                yield Instructions(path, problem=str(error))
                continue
            room = max(0, room - len(text.encode())) if depth else room
            yield Instructions(path, text)
            # A file above the project is the user's own, and may import what lies beside it.
            is_projects = path.is_relative_to(project) or Path(real).is_relative_to(os.path.realpath(project))
            bounds = project if is_projects else bounds
            pending += reversed([(each, depth + 1, bounds) for each in _imports_in(text, path.parent)])


def _imports_in(text: str, folder: Path) -> Iterator[Path]:
    """A mention that names no file, such as a person or a decorator, is only text. A missing .md is reported."""
    for quoted, bare in _IMPORT.findall(_CODE.sub(" ", text)):
        name = quoted or bare.replace("\\ ", " ").rstrip(".,;:!?)*").partition("#")[0]
        path = Path(os.path.normpath(folder / os.path.expanduser(name)))
        if os.path.isfile(path) or (name.lower().endswith(".md") and not os.path.exists(path)):
            yield path


def _instruction_files(folders: list[Path]) -> Iterator[Path]:
    """One per directory: where both exist, CLAUDE.md is usually a copy or a pointer."""
    for folder in folders:
        try:
            names = {name.lower(): name for name in sorted(os.listdir(folder), reverse=True)}
        except OSError:
            continue
        present = [folder / names[name] for name in INSTRUCTION_FILES if name in names]
        broken_links = (each for each in present if not os.path.exists(each))  # So that the user hears of it.
        if path := next(filter(os.path.isfile, present), None) or next(broken_links, None):
            yield path
