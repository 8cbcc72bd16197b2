"""One project's studies: splitting its history, running the agent that reads it, and proposing what is kept."""

import asyncio
import contextlib
import hashlib
import itertools
import shutil
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from prime_tui.agent.prompts import prompt
from prime_tui.api import study_data
from prime_tui.api.learning_trend import Trend, read_trend
from prime_tui.api.options import Options, setup_for_new
from prime_tui.api.past_work import PastWork
from prime_tui.api.session import Session
from prime_tui.core.config import load_config
from prime_tui.core.events import Note, UserMessage
from prime_tui.core.lessons import LEARNED, Edit, Refinement
from prime_tui.core.studies import Role, Study
from prime_tui.harness import writes
from prime_tui.harness.in_force import Viewer, in_force
from prime_tui.kernel.interpreter import digest
from prime_tui.kernel.launcher import kernel_needs
from prime_tui.runtime.base.git import GitError, run_git
from prime_tui.runtime.base.location import best_plan_mode
from prime_tui.runtime.learning import traces
from prime_tui.runtime.model.aside_model import AsideModel
from prime_tui.runtime.model.client import ModelClient
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.runtime.state import attention, creation, user_input
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.store import Tables
from prime_tui.support.paths import private_dir
from prime_tui.support.text import plural

_SHARES: tuple[Role, ...] = ("study", "held_out", "validation")
_PROMPT = "Study this project's history, and propose lessons."


class Studies:
    def __init__(self, owner: Owner, project: Path) -> None:
        self.project = project
        self._owner = owner
        self._services = services = owner.services
        self._store = services.store
        self.folder = services.home.data_dir / "studies" / digest(str(project))
        self.past = PastWork(
            services, project, Checkpoints(services.home, str(project), load_config(services.home).checkpoints)
        )

    async def unfinished(self) -> Study | None:
        return await self._store.read(lambda db: db.studies.unfinished(str(self.project)))

    async def plan(self, source: str, task_groups: Collection[str]) -> Study | None:
        """The study that would begin, with nothing stored. None if it would have nothing new to read."""

        def read(db: Tables) -> Study | None:
            known, roots = db.studies.roles(str(self.project)), traces.studiable_roots(db, str(self.project))
            sessions = {traces.group_of(db, root) for root in roots}
            fresh = {traces.group_of(db, root) for root in roots if traces.has_news(db, root)}
            roles = (
                known
                | _split(set(task_groups) - known.keys(), len(known.keys() & task_groups))
                | dict.fromkeys(sessions - {*known, *task_groups}, _SHARES[0])
            )
            # Once a session has judged, it is history like any other. A task from a file has no history to read.
            roles |= {name: "study" for name in sessions if roles[name] == "spent"}
            used = {name: role for name, role in roles.items() if name in sessions or name in task_groups}
            hidden = _hidden(roles)
            visible = [e.id for e in in_force(db, self._viewer(db)) if not traces.came_from(db, e, hidden)]
            has_news = any(role == "study" and (name in fresh or name not in sessions) for name, role in used.items())
            return (
                Study(0, str(self.project), source, tuple(visible), used)
                if has_news or source.startswith("remove")
                else None
            )

        return await self._store.read(read)

    async def count_withheld(self) -> int:
        """The sessions that no study may read yet."""
        return await self._store.read(lambda db: len(db.sessions.some(_hidden(db.studies.roles(str(self.project))))))

    async def begin(self, study: Study) -> Study:
        def write(db: Tables) -> Study:
            db.studies.set_roles(study.project, study.roles)
            return db.studies.add(study)

        return await self._store.write(write)

    async def save(self, study: Study, **changes: Any) -> Study:
        changed = replace(study, **changes)
        await self._store.write(lambda db: db.studies.save(changed))
        return changed

    async def finish(self, study: Study) -> None:
        """If it has proposed nothing yet, it is abandoned, and what it read stays new."""
        await self._store.write(lambda db: db.studies.save(study, is_finished=True))
        # The copies of the traces go. The folder stays, since its agent's session needs a directory.
        for file in (self.folder / str(study.id) / "data").glob("*.json"):
            file.unlink()

    @property
    def can_confine(self) -> bool:
        return best_plan_mode(self._services.home, self.project, None) == "enforced"

    @property
    def asks_approval(self) -> bool:
        """Whether the user's own sessions do. A study's agent never does."""
        return load_config(self._services.home).approval != "off"

    async def with_agent(
        self, study: Study, options: Options, answers: Collection[Path], *, hides_project: bool
    ) -> tuple[Study, Session]:
        """It works in a folder of data. Where there is a sandbox, it cannot write to the project or read `answers`."""
        folder = private_dir(self.folder / str(study.id) / "data")
        setup = setup_for_new(self._services.home, self.project, replace(options, lessons=study.lessons, sandbox=False))
        settings = replace(setup.settings, is_study=True, context=str(folder), approval="off")
        if is_confined := self.can_confine:
            hidden = {*answers, *(_work_in(self.project) if hides_project else ())}
            hide = (*setup.config.sandbox.hide, *_safe_to_hide(hidden, self.project, settings.python))
            settings = replace(settings, sandbox=replace(setup.config.sandbox, enabled=True, hide=hide))

        def write(db: Tables) -> tuple[Study, Session]:
            if found := db.sessions.some(filter(None, [study.session_id])):
                return study, Session(self._owner, found[0])
            made = creation.create_root(
                db,
                cwd=str(folder),
                project=study.project,
                model=options.model or "",
                thinking=options.thinking or setup.config.thinking,
                settings=settings,
                limits=options.applied_to(setup.config.limits),
            )
            db.sessions.name_like(made.id, "learn")
            db.sessions.update(made.id, read_only=is_confined, task=_PROMPT)
            db.studies.save(changed := replace(study, session_id=made.id, asked=len(study.rounds)))
            return changed, Session(self._owner, db.sessions.get(made.id))

        return await self._store.write(write)

    async def ask(self, study: Study, results: Mapping[str, str], report: str = "") -> Study:
        """Give its agent the history and those graded runs; or, with a `report` on its drafts, only the runs."""
        folder = self.folder / str(study.id) / "data"
        found = await self._store.read(lambda db: study_data.traces_of_runs(db, results))
        if study.asked:
            name = f"failures-{study.asked}.json"
            await asyncio.to_thread(study_data.write_json, folder, {name: found})
            text = prompt("study_again", report=report, failures=plural(len(results), "task"), file=name)
        else:
            history, read_to = await self._store.read(lambda db: study_data.new_traces(db, study))
            files = await self._store.read(
                lambda db: study_data.lesson_files(db, study, _hidden(db.studies.roles(study.project)))
            )
            await asyncio.to_thread(study_data.write_json, folder, {"traces.json": (found := found + history), **files})
            study_data.write_background(folder, await self._project_files())
            counts = {"traces": plural(len(found), "agent"), "lessons": plural(len(study.lessons), "lesson")}
            study, text = replace(study, read_to=read_to), prompt("study", digest=study_data.digest(found), **counts)
        study = replace(study, asked=study.asked + 1)

        def write(db: Tables) -> None:
            session = db.sessions.get(study.session_id or "")
            # The guard takes a user's words for rules, so the instructions come as a note.
            db.inbox.put(session.id, "steer", Note("study", text, "given its data", wants_reply=True))
            user_input.send(db, session, "steer", UserMessage(_PROMPT if study.asked == 1 else "Improve your drafts."))
            db.studies.save(study)

        await self._store.write(write)
        return study

    async def remove_copies(self, runs: Collection[str]) -> None:
        """Those of the runs with these sessions. A study makes hundreds, and needs only their traces."""
        for run in await self._store.read(lambda db: db.sessions.some(runs)):
            if (copy := Path(run.cwd).parent).parent.resolve() == (
                self._services.home.data_dir / "workspaces"
            ).resolve():
                await asyncio.to_thread(shutil.rmtree, copy, ignore_errors=True)

    async def drafts(self, study: Study) -> tuple[Edit, ...]:
        return await self._store.read(lambda db: db.trees.settings(study.session_id or "").drafts)

    async def side_call(self, study: Study, session: Session, question: str) -> tuple[Study, str]:
        """It is charged to the study's tree, and is not made again when the study resumes."""
        if (key := hashlib.sha256(question.encode(errors="replace")).hexdigest()) not in study.replies:
            info, setup = await session.info(), await session.setup()
            client = ModelClient.without_runner(self._services, info, setup)
            reply = await AsideModel(client, None, "learn").reply_to(prompt("reword"), question)
            study = await self.save(study, replies=study.replies | {key: setup.secrets.redact(reply)})
        return study, study.replies[key]

    async def propose(
        self, study: Study, tested: Sequence[Edit], untested: Sequence[Edit], reason: str, spent: Collection[str]
    ) -> Study:
        """The guard reads them as it does any refinement. `spent` are the groups that are about to judge."""

        def write(db: Tables) -> Study:
            viewer = Viewer.of_session(db, self._services.home, study.session_id or "")
            groups = [
                [replace(e, lesson=writes.checked(e.lesson)) for e in study_data.with_sources(db, study, edits)]
                for edits in (tested, untested)
                if edits
            ]
            made = tuple(writes.begin(db, viewer, "refine", LEARNED, edits, reason).id for edits in groups)
            db.inbox.notify_owner(viewer.line[0].id, needs_acknowledging=False)
            attention.dismiss(db, viewer.line[0].id)
            db.studies.mark_read(study.read_to)
            done = [name for name, role in study.roles.items() if role == "study" or name in spent]
            db.studies.set_roles(study.project, dict.fromkeys(done, "spent"))
            db.studies.save(changed := replace(study, refinements=made, tested=tuple(tested)))
            return changed

        return await self._store.write(write)

    async def refinements(self, study: Study) -> list[Refinement]:
        return await self._store.read(lambda db: [db.refinements.get(each) for each in study.refinements or ()])

    async def trend(self, limit: int) -> Trend:
        return await self._store.read(lambda db: read_trend(db, str(self.project), limit))

    async def _project_files(self) -> str:
        with contextlib.suppress(GitError):
            listing = await run_git(str(self.project), "ls-files", "--cached", "--others", "--exclude-standard")
            return listing.decode(errors="replace")
        return "The project is not a git repository, so its files are not listed."

    def _viewer(self, db: Tables) -> Viewer:
        return Viewer.of_project(db, self._services.home, str(self.project))


def _split(groups: set[str], earlier: int) -> dict[str, Role]:
    """In equal shares over time, and in an order that owes nothing to what the groups hold."""
    ordered = sorted(groups, key=lambda name: hashlib.sha256(name.encode()).digest())
    return dict(zip(ordered, itertools.islice(itertools.cycle(_SHARES), earlier % len(_SHARES), None), strict=False))


def _work_in(project: Path) -> list[Path]:
    """The checkout and its history hold the solutions of past tasks. Instructions and settings are left."""
    return [
        each
        for each in project.iterdir()
        # A link may lead to something that the kernel needs.
        if not each.is_symlink() and (each.name == ".git" or not (each.name[0] == "." or each.suffix == ".md"))
    ]


def _safe_to_hide(paths: Collection[Path], project: Path, python: str | None) -> list[str]:
    needed = [project, *map(Path, kernel_needs(python or sys.executable))]
    needed += [each.resolve() for each in needed]
    return sorted(str(path) for path in paths if not any(each.is_relative_to(path.resolve()) for each in needed))


def _hidden(roles: Mapping[str, Role]) -> set[str]:
    return {name for name, role in roles.items() if role in ("held_out", "validation")}
