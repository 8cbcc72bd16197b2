"""Which lessons are in force for whom."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from prime_tui.core.lessons import Edit, Kind, Version, python_name
from prime_tui.harness.roots import Root, roots_of
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import Home, repository_of


@dataclass(frozen=True)
class Viewer:
    """A session, or a person who is in a project but in no session."""

    home: Home
    checkout: str
    is_trusted: bool
    line: tuple[SessionInfo, ...] = ()
    """From the root down to the session."""
    uses_learned: bool = True
    lessons: tuple[int, ...] | None = None
    drafts: tuple[Edit, ...] = field(default=(), hash=False)
    is_study: bool = False
    trusts_extensions: bool = False

    @classmethod
    def of_session(cls, db: Tables, home: Home, session_id: str) -> "Viewer":
        session = db.sessions.get(session_id)
        line, settings = (*db.sessions.some(session.ancestors), session), db.trees.settings(session.root_id)
        given = settings.lessons, settings.drafts, settings.is_study, settings.trust_extensions
        return cls(home, line[0].project, settings.trust_project, line, not settings.no_harness, *given)

    @classmethod
    def of_project(cls, db: Tables, home: Home, checkout: str) -> "Viewer":
        project = repository_of(checkout)
        is_trusted, trusts_extensions = db.projects.is_trusted(project), db.projects.trusts_extensions(project)
        return cls(home, checkout, bool(is_trusted), trusts_extensions=bool(trusts_extensions))

    @classmethod
    def of_version(cls, db: Tables, home: Home, version: Version) -> "Viewer":
        """The one that it was written for."""
        if version.session_id and db.sessions.some([version.session_id]):
            return cls.of_session(db, home, version.session_id)
        return cls.of_project(db, home, version.project)

    @property
    def project(self) -> str:
        return repository_of(self.checkout)

    @property
    def session(self) -> SessionInfo | None:
        return self.line[-1] if self.line else None

    @property
    def of_files(self) -> "Viewer":
        """Only what decides which files count, so that all such viewers of a project are equal."""
        return Viewer(self.home, self.checkout, self.is_trusted, trusts_extensions=self.trusts_extensions)

    @cached_property
    def roots(self) -> list[Root]:
        return roots_of(self.home, Path(self.checkout))

    def root_of(self, folder: str | Path) -> Root | None:
        inside = f"{folder}/"
        return next((root for root in self.roots if inside.startswith(f"{root.path}/")), None)

    def trusts(self, root: Root) -> bool:
        return root.is_users or (self.is_trusted and (self.trusts_extensions or not root.runs_code))


def heads(db: Tables, viewer: Viewer, entries: Collection[int] | None = None) -> dict[int, Version]:
    """The latest version of each lesson that reaches the viewer, or of each of `entries`, deletions included."""
    root = viewer.line[0] if viewer.line else None
    candidates = db.refinements.candidates(
        viewer.project, [each.id for each in viewer.line], root.id if root else None, root.fork_point if root else None
    )
    candidates = [each for each in candidates if entries is None or each.entry in entries]
    anchors = {each.anchor for each in candidates if each.anchor}
    on_branch = {anchor for session in viewer.line for anchor in db.branches.holding(session, anchors)}
    latest = {each.entry: each.id for each in candidates if each.anchor is None or each.anchor in on_branch}
    found = db.refinements.versions(latest.values())
    if viewer.lessons is not None:
        own = [each for each in found if each.anchor]
        found = [*db.refinements.versions(viewer.lessons), *draft_versions(viewer), *own]
    return {each.entry: each for each in found}


def draft_versions(viewer: Viewer) -> list[Version]:
    """They are in no table. Their ids count down from -1, and so meet no real one."""
    return [
        Version(
            **vars(replace(edit, entry=edit.entry or -place)),
            id=-place,
            number=1,
            refinement=0,
            author="refine",
            session_id=None,
            anchor=None,
            origin=-place,
            created=viewer.line[0].created,
            project=viewer.project,
            status="applied",
        )
        for place, edit in enumerate(viewer.drafts, 1)
    ]


def in_force(db: Tables, viewer: Viewer) -> list[Version]:
    """Oldest first."""
    lessons = (each for each in heads(db, viewer).values() if not each.lesson.is_file)
    return _unshadowed([each for each in lessons if _is_usable(each, viewer)], viewer)


def files_in_force(db: Tables, viewer: Viewer) -> list[Version]:
    """The commands, extensions, hooks and hook scripts, as the user last wrote or approved them."""
    viewer, entries = viewer.of_files, {each.entry for each in db.projects.skill_folders().values() if each.entry}
    files = [each for each in heads(db, viewer, entries).values() if each.lesson.is_file] if entries else []
    return _unshadowed([each for each in files if _is_usable(each, viewer)], viewer)


def _unshadowed(versions: list[Version], viewer: Viewer) -> list[Version]:
    """Of those that share a name, a learned one is used, or else that of the earliest root."""

    def precedence(version: Version) -> tuple[int, int]:
        root = version.lesson.folder and viewer.root_of(version.lesson.folder)
        return (-viewer.roots.index(root) if root else 1), version.sequence or 0

    def key(version: Version) -> object:
        lesson = version.lesson
        is_named = lesson.kind == "skill" or (lesson.folder and lesson.kind in ("subagent", "command"))
        return (lesson.kind, lesson.name) if is_named else version.id

    winners = {key(each): each for each in sorted(versions, key=precedence)}
    return [each for each in versions if winners[key(each)] is each]


def _is_usable(version: Version, viewer: Viewer) -> bool:
    folder = version.lesson.folder
    if version.is_deletion:
        return False
    if viewer.lessons is not None or version.lesson.kind == "script":  # A script only runs if a usable hook names it.
        return viewer.uses_learned
    root = viewer.root_of(folder) if folder else None
    if folder and not root:
        return False  # Another worktree's.
    if root and not viewer.trusts(root) and not any(each.check == "untrusted" for each in version.findings):
        return False  # With that finding, a person has approved these very files.
    return viewer.uses_learned or bool(folder and version.author == "user")


def find(versions: list[Version], reference: str, kind: Kind | None = None) -> Version:
    """By id or by title."""
    versions = [each for each in versions if kind in (None, each.lesson.kind)]
    word = reference.strip()
    for matches in (
        [each for each in versions if word.lower() in (each.entry_id, str(each.entry))],
        [each for each in versions if each.lesson.title == word],
        [each for each in versions if each.lesson.name == python_name(word)],
    ):
        if matches:
            return matches[-1]
    titles = [each.lesson.title for each in versions]
    raise UsageError(
        f"There is no {(kind or 'entry').replace('_', ' ')} {reference!r} in force.{suggest(word, titles)}"
    )
