"""The hooks, extensions and commands that are in force for a project, loaded once for all its sessions."""

import asyncio
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path

from prime_tui.core.lessons import Lesson, Version
from prime_tui.harness.in_force import Viewer, files_in_force
from prime_tui.harness.own_files import hooks_of
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.extensions.hooks import Hook, ShellHook
from prime_tui.runtime.extensions.modules import Extension, Function, import_entry_point, import_file
from prime_tui.store.trees import TreeSettings

ENTRY_POINT_GROUP = "prime_tui"


@dataclass(frozen=True)
class Loaded:
    extensions: list[Extension] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    commands: dict[str, Lesson | Function] = field(default_factory=dict)
    """Prompt commands, and those of extensions."""

    def functions(self, role: str) -> list[Function]:
        return [each for extension in self.extensions for each in extension.functions if each.mark.role == role]

    def has_hook(self, event: str) -> bool:
        return any(each.mark.event == event for each in self.hooks)


class Loader:
    def __init__(self, services: Services) -> None:
        self._store = services.store
        self._turn = asyncio.Lock()
        self._imported: dict[int, tuple[int, Extension]] = {}
        """By lesson, with the version. A module keeps its variables until its file changes."""
        self._installed: list[Extension] | None = None
        self._loaded: dict[tuple[Viewer, bool, bool], tuple[list[int], Loaded]] = {}

    async def load(self, viewer: Viewer, settings: TreeSettings) -> Loaded:
        """The same object for as long as nothing has changed."""
        is_sandboxed, is_evaluation = settings.sandbox is not None, settings.lessons is not None
        files = await self._store.read(lambda db: files_in_force(db, viewer))
        key, ids = (viewer.of_files, is_sandboxed, is_evaluation), [each.id for each in files]
        async with self._turn:
            if key not in self._loaded or self._loaded[key][0] != ids:
                loaded = await self._load(files, viewer, is_sandboxed)
                if is_evaluation:  # A score must not rest on the user's additions, but their guards still hold.
                    loaded = Loaded(hooks=[each for each in loaded.hooks if each.mark.event == "before_cell"])
                self._loaded[key] = ids, loaded
            return self._loaded[key][1]

    async def _load(self, files: list[Version], viewer: Viewer, is_sandboxed: bool) -> Loaded:
        def is_users(version: Version) -> bool:
            root = viewer.root_of(version.lesson.folder or "")
            return root is None or root.is_users

        def of_kind(kind: str) -> list[Version]:
            """The user's come first, so that a project's hook cannot get ahead of their guards."""
            found = (each for each in files if each.lesson.kind == kind)
            return sorted(found, key=lambda each: (not is_users(each), each.lesson.folder))

        extensions = await self._installed_extensions()
        for version in of_kind("extension"):
            if is_sandboxed and not is_users(version):
                problem = "It is off, since it is the project's and would run outside the sandbox."
                extensions.append(Extension(version.lesson.title, version.lesson.folder or "", problem=problem))
            else:
                extensions.append(await self._import(version))
        scripts = {each.lesson.folder or "": each.lesson.code for each in of_kind("script")}
        configs = (config for each in of_kind("hooks") for config in hooks_of(each.lesson))
        is_trusted = viewer.is_trusted and viewer.trusts_extensions
        loaded = Loaded(extensions, [ShellHook(each, Path(viewer.checkout), scripts, is_trusted) for each in configs])
        loaded.hooks.extend(loaded.functions("hook"))
        loaded.commands.update(_with_short_names({each.lesson.title: each.lesson for each in of_kind("command")}))
        loaded.commands.update({each.command_name: each for each in loaded.functions("command")})
        return loaded

    async def _import(self, version: Version) -> Extension:
        if version.entry not in self._imported or self._imported[version.entry][0] != version.id:
            self._imported[version.entry] = version.id, await import_file(version)
        return self._imported[version.entry][1]

    async def _installed_extensions(self) -> list[Extension]:
        if self._installed is None:
            found = await asyncio.to_thread(entry_points, group=ENTRY_POINT_GROUP)
            self._installed = [await import_entry_point(each) for each in found]
        return list(self._installed)


def _with_short_names(commands: dict[str, Lesson]) -> dict[str, Lesson]:
    """/git:commit is also /commit, where no other command ends in that word."""
    by_last_word: dict[str, list[Lesson]] = {}
    for name, command in commands.items():
        by_last_word.setdefault(name.rpartition(":")[2], []).append(command)
    return {word: found[0] for word, found in by_last_word.items() if len(found) == 1} | commands
