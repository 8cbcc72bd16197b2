"""Finding and reading people's prompt commands, subagent specs, Python extensions and hooks.

Each is read as a `Lesson`, so that it is versioned, held and rolled back as a skill folder is.
"""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.core.config import HookConfig
from prime_tui.core.lessons import Lesson
from prime_tui.harness.frontmatter import split_frontmatter
from prime_tui.harness.roots import OWN_FOLDERS, Holds, Root
from prime_tui.harness.skill_files import Reading, Sighting, listed, sightings
from prime_tui.support.codec import ShapeError, from_plain, to_plain
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import absolute
from prime_tui.support.syntax import BadSyntax, parse_toml
from prime_tui.support.text import one_line
from prime_tui.support.text_files import MAX_TEXT_BYTES, read_text

MAX_PROMPT_BYTES = 200_000
_DEEPEST = 4
_SUMMARY = 300
_INTERPRETER = re.compile(r"(?:ba|z|da)?sh|python[\d.]*|node|ruby|perl")
_TOOL_KEYS = ("tools", "allowed-tools", "disallowedtools", "disallowed-tools")
_COMMAND_KEYS = ("description", "argument-hint", "name", "disable-model-invocation", "hide-from-slash-command-tool")
_SPEC_KEYS = ("description", "name", "model")
_LABELS = ("color", "version", "tags", "keywords", "author", "category", "license")
"""These change nothing about how a file is used, so they are passed over in silence."""


@dataclass(frozen=True)
class _Hooks:
    hooks: tuple[HookConfig, ...] = ()


def found_in(root: Root, checkout: Path) -> Iterator[Sighting]:
    """A sandboxed agent can write in the project, and must not get us to read anything outside it."""
    within = None if root.is_users else checkout
    if root.holds == "hooks":
        yield from _hooks_and_scripts(root.path, checkout)
    elif root.holds == "packages":
        for package in listed(root.path):
            yield from found_in_package(Path(package), package.name)
    else:
        yield from _found(root.path, root.holds, within)


def found_in_package(folder: Path, name: str) -> Iterator[Sighting]:
    if any(each.name.lower() == "skill.md" for each in listed(folder)):
        yield from (each for each in sightings(folder.parent) if each.folder == folder)
    for holds in OWN_FOLDERS:
        yield from _found(folder / holds, holds, None, prefix=(name,))


def read_file(sighting: Sighting) -> Reading:
    path, problems = sighting.folder, list[str]()
    try:
        if sighting.kind == "hooks":
            hooks = _hooks_in(path)
            events = ", ".join(dict.fromkeys(each.on for each in hooks))
            lesson = Lesson("hooks", sighting.name, _as_toml(hooks), description=events, folder=str(path))
            return Reading(lesson if hooks else None)
        if sighting.kind in ("extension", "script"):
            return Reading(Lesson(sighting.kind, sighting.name, "", code=read_text(path), folder=str(path)))
        fields, body = split_frontmatter(read_text(path, MAX_PROMPT_BYTES), problems, is_optional=True)
    except UsageError as error:
        return Reading(None, problems=(str(error),))
    if not body:
        return Reading(None, problems=("It has no text.",))
    is_spec = sighting.kind == "subagent"
    if is_spec and not fields:
        return Reading(None, problems=("It has no frontmatter, so it is taken for a document and not a spec.",))
    model = fields.get("model", "") if is_spec and "/" in fields.get("model", "") else None
    lesson = Lesson(
        sighting.kind,
        one_line(fields.get("name", ""), 64) if is_spec and fields.get("name") else sighting.name,
        body,
        description=one_line(fields.get("description") or body.partition("\n")[0].lstrip("# "), _SUMMARY),
        reference="" if is_spec else one_line(fields.get("argument-hint", ""), 80),
        model=model,
        folder=str(path),
        caveats=tuple(_not_honoured(fields, is_spec)),
    )
    return Reading(lesson, problems=(*problems, *lesson.caveats))


def hooks_of(lesson: Lesson) -> tuple[HookConfig, ...]:
    return from_plain(_Hooks, parse_toml(lesson.content)).hooks


def script_of(command: str, checkout: Path) -> tuple[str, Path] | None:
    """The file that a command such as `./check.sh` or `python3 check.py` runs, as it is written and as a path."""
    found = re.match(r"""\s*(?:(\S+)\s+)??("[^"$`]+"|'[^']+'|[\w~.+@-]*[./][\w./+@-]+)(?=[\s;&|<>]|$)""", command)
    if found is None or (found[1] and not _INTERPRETER.fullmatch(found[1])):
        return None
    word = shlex.split(found[2])[0]
    if _INTERPRETER.fullmatch(os.path.basename(word)):
        return script_of(f"sh {command[found.end() :]}", checkout) if not found[1] else None
    return (found[2], absolute(word, checkout)) if found[1] or "/" in word else None


def _found(folder: Path, holds: Holds, within: Path | None, prefix: tuple[str, ...] = ()) -> Iterator[Sighting]:
    if holds == "skills":
        yield from sightings(folder, within)
    elif holds == "extensions":
        for path in _files(folder, ".py", within, depth=1):
            yield _sight(Sighting(path, kind="extension", name=path.stem))
    else:
        for path in _files(folder, ".md", within, _DEEPEST):
            words = (*prefix, *path.relative_to(folder).with_suffix("").parts)
            name = ":".join(re.sub(r"[^\w-]+", "-", each).strip("-") for each in words)
            if holds == "commands":
                yield _sight(Sighting(path, kind="command", name=name))
            else:
                yield _sight(Sighting(path, kind="subagent", name=path.stem))


def _files(folder: Path, suffix: str, within: Path | None, depth: int) -> Iterator[Path]:
    for path in map(Path, listed(folder)):
        if within and not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(within)):
            continue
        if os.path.isdir(path):
            yield from _files(path, suffix, within, depth - 1) if depth > 1 else ()
        elif os.path.isfile(path) and path.suffix.lower() == suffix and path.stem.lower() != "readme":
            yield path


def _sight(sighting: Sighting) -> Sighting:
    try:
        status, link = sighting.folder.stat(), sighting.folder.lstat()
    except OSError:
        return sighting.vanished()
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return replace(sighting, stamp=stamp, changed=(status.st_ctime, link.st_ctime))


def _hooks_and_scripts(config: Path, checkout: Path) -> Iterator[Sighting]:
    """A config without hooks is not sighted. One that is broken fails every run, so its hooks stay as they were."""
    try:
        hooks = _hooks_in(config) if os.path.isfile(config) else ()
    except UsageError:
        yield Sighting(config, kind="hooks", stamp=Sighting.UNREADABLE)
        return
    if hooks:
        yield _sight(Sighting(config, kind="hooks", name=f"{config.parent.name}/{config.name}"))
    for _, path in filter(None, (script_of(each.command, checkout) for each in hooks)):
        if not os.path.exists(path) or is_script(path):
            yield _sight(Sighting(path, kind="script", name=path.name))


def is_script(path: Path) -> bool:
    """A compiled program cannot be kept or shown as text."""
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_TEXT_BYTES:
            with path.open("rb") as file:
                return b"\0" not in file.read(4096)
    return False


def _hooks_in(config: Path) -> tuple[HookConfig, ...]:
    text = read_text(config)
    try:
        return from_plain(_Hooks, {"hooks": parse_toml(text).get("hooks", [])}).hooks if "hooks" in text else ()
    except (BadSyntax, ShapeError) as error:
        raise UsageError(f"{config}: {error}") from None


def _as_toml(hooks: tuple[HookConfig, ...]) -> str:
    """Alone and in one layout, so that a change to the rest of the config is no change to them."""
    import tomlkit

    return tomlkit.dumps({"hooks": [{k: v for k, v in to_plain(each).items() if v is not None} for each in hooks]})


def _not_honoured(fields: dict[str, str], is_spec: bool) -> Iterator[str]:
    for key in (each for each in _TOOL_KEYS if each in fields):
        advice = " rlm(..., read_only=True) confines a child." if is_spec else ""
        yield f"Its `{key}` is not enforced: the only tool here is the kernel, which can do anything.{advice}"
    model = fields.get("model", "inherit")
    if is_spec and model != "inherit" and "/" not in model:
        yield f"Its model, {one_line(model, 40)}, is not written as PROVIDER/ID, so the usual child model is used."
    known = (*_TOOL_KEYS, *_LABELS, *(_SPEC_KEYS if is_spec else _COMMAND_KEYS))
    if others := [one_line(key, 40) for key in fields if key not in known]:
        yield f"These keys have no effect here: {', '.join(others[:12])}."
