"""Agent Skills folders on disk: finding them, reading them leniently, and writing one."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from prime_tui.core.lessons import FileKind, Kind, Lesson
from prime_tui.harness.frontmatter import split_frontmatter
from prime_tui.repl.decoding import NotText, decode
from prime_tui.support.codec import ShapeError, from_plain
from prime_tui.support.errors import UsageError
from prime_tui.support.syntax import BadSyntax, parse_toml
from prime_tui.support.text import one_line
from prime_tui.support.text_files import mistake, read_text

BUILT_IN = Path(__file__).with_name("skills")
MAX_FILES = 2000
MAX_FILE_BYTES = 1_000_000
_MAX_DESCRIPTION = 1024
_DEEPEST = 3
# The last is a name that is not UTF-8, which the store cannot hold.
_IGNORED = re.compile(r"\..*|__pycache__|node_modules|venv|.*\.egg-info|.*~|#.*#|(?s:.*[\udc80-\udcff].*)")


@dataclass(frozen=True)
class Sighting:
    """A skill folder, or one of a person's own files, from sizes and times alone."""

    GONE: ClassVar[str] = "gone"
    UNREADABLE: ClassVar[str] = "unreadable"

    folder: Path
    files: tuple[str, ...] = ()
    stamp: str = ""
    changed: tuple[float, ...] = ()
    """When each of its files and folders last changed. Unlike mtime, ctime cannot be set."""
    kind: Kind | FileKind = "skill"
    name: str = ""

    def vanished(self) -> "Sighting":
        nearest = next(each for each in (self.folder, *self.folder.parents) if os.path.exists(each))
        return replace(self, stamp=self.GONE, changed=(nearest.stat().st_ctime,))


@dataclass(frozen=True)
class Reading:
    lesson: Lesson | None
    texts: dict[str, str] = field(default_factory=dict)
    """By digest."""
    problems: tuple[str, ...] = ()


def sightings(root: Path, within: Path | None = None, depth: int = 0) -> Iterator[Sighting]:
    """A root may group its skills in folders of its own. Given `within`, links count only into that or the skill."""
    for entry in listed(root):
        if os.path.isdir(entry):
            if any(each.name.lower() == "skill.md" for each in listed(Path(entry))):
                yield _sight(Path(entry), within)
            elif depth + 1 < _DEEPEST:
                yield from sightings(Path(entry), within, depth + 1)


def read_skill(sighting: Sighting) -> Reading:
    folder, problems = sighting.folder, list[str]()
    main = next((name for name in sighting.files if name.lower() == "skill.md"), "SKILL.md")
    try:
        if main not in sighting.files:
            raise UsageError(f"Its {main} is not a file, or is a link that leads out of the project.")
        if len(sighting.files) > MAX_FILES:
            raise UsageError(f"{folder} has more than {MAX_FILES:,} files.")
        fields, body = split_frontmatter(read_text(folder / main, MAX_FILE_BYTES), problems)
    except UsageError as error:
        return Reading(None, problems=(str(error),))
    name, description = (
        one_line(fields.get("name", ""), 64) or folder.name,
        " ".join(fields.get("description", "").split()),
    )
    if not (description or body):
        return Reading(None, problems=(f"{main} is empty.",))
    faults = {
        "It has no name, so its folder's is used.": not fields.get("name"),
        f"Its name differs from its folder's, {folder.name}.": name != folder.name,
        "It has no description, so its first paragraph is used.": not description,
        f"Its description is cut to {_MAX_DESCRIPTION:,} characters.": len(description) > _MAX_DESCRIPTION,
    }
    problems += [text for text, is_so in faults.items() if is_so]
    if "allowed-tools" in fields:
        problems.append("Its `allowed-tools` is not enforced: the only tool here is the kernel, which can do anything.")
    digests, texts = dict[str, str](), dict[str, str]()
    for path in (each for each in sighting.files if each != main):
        try:
            digests[path], text = _digest_and_text(folder / path)
        except OSError as error:
            problems.append(f"Cannot read {path}: {error.strerror}.")
        else:
            texts |= {} if text is None else {digests[path]: text}
    lesson = Lesson(
        "skill",
        name,
        body,
        description=description[:_MAX_DESCRIPTION],
        dependencies=_dependencies(texts.get(digests.get("pyproject.toml", "")), problems),
        folder=str(folder),
        files=digests,
        is_manual=fields.get("disable-model-invocation", "").strip().lower() in ("true", "yes", "on", "1"),
    )
    return Reading(lesson, texts, tuple(problems))


def built_in_skills() -> list[Lesson]:
    return [lesson for each in sightings(BUILT_IN) if (lesson := read_skill(each).lesson)]


def package_of(lesson: Lesson) -> str | None:
    """The file in a skill's folder that Python imports under the skill's name."""
    places = (f"{top}{lesson.name}{end}" for top in ("src/", "") for end in ("/__init__.py", ".py"))
    return next((path for path in (*places, "__init__.py") if path in lesson.files), None)


def standard_files(lesson: Lesson, texts: Mapping[str, str]) -> dict[str, str]:
    """A skill as a folder that any Agent Skills client reads. `texts` are its files, by path."""
    name, files = standard_name(lesson), dict(texts)
    body = "\n\n".join(filter(None, [lesson.content, lesson.reference and f"Reference: {lesson.reference}"]))
    if lesson.code:
        body += f"\n\nThe Python package `{lesson.name}` is in `src/`."
        files[f"src/{lesson.name}/__init__.py"] = lesson.code.rstrip("\n") + "\n"
        files["pyproject.toml"] = (
            f'[project]\nname = "{name}"\nversion = "0.1.0"\ndependencies = {json.dumps(lesson.dependencies)}\n'
        )
    if lesson.test:
        files["tests/check.py"] = f"import {lesson.name}\nfrom {lesson.name} import *\n\n{lesson.test.rstrip()}\n"
    description = json.dumps(lesson.summary, ensure_ascii=False)
    return files | {"SKILL.md": f"---\nname: {name}\ndescription: {description}\n---\n\n{body}\n"}


def standard_name(lesson: Lesson) -> str:
    return re.sub("_+", "-", lesson.name)[:64].strip("-") or "skill"


def listed(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((each for each in entries if not _IGNORED.fullmatch(each.name)), key=lambda each: each.name)
    except OSError:
        return []


def _sight(folder: Path, within: Path | None) -> Sighting:
    files: dict[str, tuple[int, int, int]] = {}
    pending, visited, changed = [folder], set[tuple[int, int]](), []
    while pending and len(files) <= MAX_FILES and len(visited) <= MAX_FILES:
        path = pending.pop()
        try:
            status = path.stat()
            changed += [status.st_ctime, path.lstat().st_ctime]
        except OSError:
            continue
        if (
            within
            and path.is_symlink()
            and not any(path.resolve().is_relative_to(e.resolve()) for e in (folder, within))
        ):
            continue
        if path.is_file():
            files[path.relative_to(folder).as_posix()] = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        elif (status.st_dev, status.st_ino) not in visited:
            visited.add((status.st_dev, status.st_ino))
            pending += map(Path, listed(path))
    stamp = hashlib.sha256(ascii(sorted(files.items())).encode()).hexdigest()
    return Sighting(folder, tuple(sorted(files)), stamp, tuple(changed))


def _digest_and_text(path: Path) -> tuple[str, str | None]:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with contextlib.suppress(NotText):
        if path.stat().st_size <= MAX_FILE_BYTES:
            return digest, decode(path.read_bytes())
    return digest, None


def _dependencies(pyproject: str | None, problems: list[str]) -> tuple[str, ...]:
    try:
        project: dict[str, Any] = from_plain(dict[str, Any], parse_toml(pyproject or "").get("project", {}))
        return from_plain(tuple[str, ...], project.get("dependencies", []))
    except BadSyntax as error:
        problems.append(str(mistake(Path("pyproject.toml"), error.line, error)))
    except ShapeError:
        problems.append("pyproject.toml: project.dependencies must be a list of strings.")
    return ()
