"""A person's commands, subagent specs, extensions and hooks: what there is, and what is wrong with any of them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from prime_tui.core.lessons import Lesson
from prime_tui.harness import skill_sync
from prime_tui.harness.in_force import Viewer
from prime_tui.runtime.base.location import Location
from prime_tui.runtime.base.services import Services
from prime_tui.store import Tables
from prime_tui.store.trees import TreeSettings

if TYPE_CHECKING:
    from prime_tui.runtime.extensions.loader import Loaded


@dataclass(frozen=True)
class OwnCommand:
    summary: str
    argument: str
    """A hint."""
    is_prompt: bool
    """Else an extension carries it out."""


@dataclass(frozen=True)
class Listing:
    kind: str
    name: str
    description: str
    source: str
    is_in_force: bool
    problems: tuple[str, ...] = ()

    @property
    def heading(self) -> str:
        return f"/{self.name}" if self.kind == "command" else f"{self.kind} {self.name}"


class Extensions:
    """As seen from a project, or from one of its sessions."""

    def __init__(self, services: Services, checkout: str, session_id: str | None = None) -> None:
        self._services = services
        self._store = services.store
        self._checkout = checkout
        self._session_id = session_id

    async def commands(self, *, afresh: bool = False) -> dict[str, OwnCommand]:
        """By name. With `afresh`, the folders are read first."""
        found = {}
        for name, each in (await self._load(afresh))[1].commands.items():
            is_prompt = isinstance(each, Lesson)
            found[name] = OwnCommand(each.summary, each.reference if isinstance(each, Lesson) else "", is_prompt)
        return found

    async def listing(self, built_in_commands: Collection[str]) -> list[Listing]:
        """Everything but skills, which have a list of their own."""
        viewer, loaded = await self._load(afresh=True)
        imported = {each.source: each for each in loaded.extensions}
        found = []
        for file in await skill_sync.list_files(self._store, viewer):
            if file.kind not in ("skill", "script") or (file.kind == "script" and file.problems):
                found.append(
                    Listing(file.kind, file.name, file.description, file.source, file.is_in_force, file.problems)
                )
        on_disk = {each.source for each in found}
        found += [
            Listing("extension", e.name, "", e.source, True) for e in imported.values() if e.source not in on_disk
        ]

        def clashes(names: list[str]) -> Iterator[str]:
            return (
                f"The built-in /{name} wins over this one. Rename it." for name in names if name in built_in_commands
            )

        def completed(each: Listing) -> Listing:
            if each.kind == "command" and (clash := list(clashes([each.name]))):
                return replace(each, is_in_force=False, problems=(*clash, *each.problems))
            if each.kind == "extension" and (extension := imported.get(each.source)):
                names = [e.command_name for e in extension.functions if e.mark.role == "command"]
                problems = (*filter(None, [extension.problem]), *clashes(names), *each.problems)
                return replace(each, description=extension.offers, is_in_force=not extension.problem, problems=problems)
            return each

        return sorted(map(completed, found), key=lambda each: (each.kind, each.name))

    async def refresh_status(self) -> bool:
        """For a chat, which also shows the items while its agent is idle. Returns whether there are any."""
        from prime_tui.runtime.extensions.programs import Programs
        from prime_tui.runtime.extensions.status import refresh_status

        viewer, loaded = await self._load(afresh=False)
        setup = await self._store.read(lambda db: self._services.load_setup(db, viewer.line[0].id))
        session = Programs.for_hooks(Location.of_line(viewer.home, viewer.line, setup)).session
        await refresh_status(self._store, loaded, session)
        return bool(loaded.functions("status"))

    async def _load(self, afresh: bool) -> tuple[Viewer, "Loaded"]:
        def read(db: Tables) -> tuple[Viewer, TreeSettings]:
            if self._session_id is None:
                return Viewer.of_project(db, self._services.home, self._checkout), TreeSettings()
            viewer = Viewer.of_session(db, self._services.home, self._session_id)
            return viewer, db.trees.settings(viewer.line[0].id)

        from prime_tui.runtime.extensions.loader import Loader  # Imported late: a chat is drawn before it needs this.

        viewer, settings = await self._store.read(read)
        if afresh:
            await skill_sync.sync(self._store, viewer.of_files)
        return viewer, await self._services.shared(Loader).load(viewer, settings)
