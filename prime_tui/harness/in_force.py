"""Which lessons are in force for whom."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from prime_tui.core.lessons import Edit, Kind, Version, python_name
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import Home, repository_of

_SHARED_FOLDERS = (".agents/skills", ".claude/skills")


def project_skill_roots(checkout: str | Path) -> list[Path]:
    return [Path(checkout, name) for name in (".prime-tui/skills", *_SHARED_FOLDERS)]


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

    @classmethod
    def of_session(cls, db: Tables, home: Home, session_id: str) -> "Viewer":
        session = db.sessions.get(session_id)
        line, settings = (*db.sessions.some(session.ancestors), session), db.trees.settings(session.root_id)
        given = settings.lessons, settings.drafts, settings.is_study
        return cls(home, line[0].project, settings.trust_project, line, not settings.no_harness, *given)

    @classmethod
    def of_project(cls, db: Tables, home: Home, checkout: str) -> "Viewer":
        return cls(home, checkout, bool(db.projects.is_trusted(repository_of(checkout))))

    @property
    def project(self) -> str:
        return repository_of(self.checkout)

    @property
    def session(self) -> SessionInfo | None:
        return self.line[-1] if self.line else None

    @property
    def home_roots(self) -> list[Path]:
        return [self.home.skills_dir, *(Path.home() / name for name in _SHARED_FOLDERS)]

    @property
    def skill_roots(self) -> list[Path]:
        """Where two skills have one name, the earlier root's is used."""
        return list(dict.fromkeys([*project_skill_roots(self.checkout), *self.home_roots]))

    def root_of(self, folder: str | Path) -> Path | None:
        return next((root for root in self.skill_roots if Path(folder).is_relative_to(root)), None)

    def trusts(self, folder: str | Path) -> bool:
        return self.is_trusted or self.root_of(folder) in self.home_roots


def heads(db: Tables, viewer: Viewer, entry: int | None = None) -> dict[int, Version]:
    """The latest version of each lesson that reaches the viewer, deletions included. `entry` asks for only one."""
    root = viewer.line[0] if viewer.line else None
    candidates = db.refinements.candidates(
        viewer.project, [each.id for each in viewer.line], root.id if root else None, root.fork_point if root else None
    )
    candidates = [each for each in candidates if entry in (None, each.entry)]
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
    present = [each for each in heads(db, viewer).values() if not each.is_deletion and _is_usable(each, viewer)]

    def precedence(skill: Version) -> tuple[int, int]:
        root = skill.lesson.folder and viewer.root_of(skill.lesson.folder)
        return (-viewer.skill_roots.index(root) if root else 1), skill.sequence or 0

    skills = {each.lesson.name: each for each in sorted(present, key=precedence) if each.lesson.kind == "skill"}
    return [each for each in present if each.lesson.kind != "skill" or skills[each.lesson.name] is each]


def _is_usable(version: Version, viewer: Viewer) -> bool:
    folder = version.lesson.folder
    if viewer.lessons is not None:
        return viewer.uses_learned
    if folder and not viewer.root_of(folder):
        return False  # Another worktree's.
    if folder and not viewer.trusts(folder) and not any(each.check == "untrusted" for each in version.findings):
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
