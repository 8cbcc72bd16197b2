"""Works through a session's unfinished refinements, beside its run: plans them, and passes them through the guard.

All its state is in the store, so after a crash the next owner goes on with them.
"""

import asyncio
import functools
import json

from prime_tui.agent.prompts import prompt
from prime_tui.agent.transcript import clipped, role_and_text
from prime_tui.agent.withdrawn_lessons import without_withdrawn
from prime_tui.core.commands import Refine
from prime_tui.core.events import CellResult, Event, Refined
from prime_tui.core.lessons import Finding, Refinement, Version
from prime_tui.harness import writes
from prime_tui.harness.guard import model_review
from prime_tui.harness.guard.inputs import Case, Statement
from prime_tui.harness.guard.secrets import redact
from prime_tui.harness.in_force import Viewer, in_force
from prime_tui.harness.proposal import Proposal, read_proposal
from prime_tui.harness.ranking import ranked, relevance
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.context import SessionContext
from prime_tui.runtime.learning import guard_input
from prime_tui.runtime.model.client import ModelClient
from prime_tui.runtime.model.side_calls import SideCall
from prime_tui.store import StoreError, Tables
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line

NO_HARNESS = "This tree was started with --no-harness, so it learns nothing."

_EVENTS_READ = 1000
_ONE_EVENT = 3000


def ask_to_refine(db: Tables, viewer: Viewer, order: Refine, trigger: str) -> Refinement:
    session = viewer.line[-1]
    if not viewer.uses_learned:
        raise UsageError(NO_HARNESS)
    for each in db.refinements.unfinished(session.id):
        if (each.phase, each.instructions, each.scope) == ("planning", order.instructions, order.scope):
            return each
    refinement = db.refinements.open(
        "refine",
        trigger,
        viewer.project,
        session_id=session.id,
        event_id=db.branches.leaf(session),
        instructions=order.instructions,
        scope=order.scope,
        phase="planning",
    )
    db.events.append(session.id, Refined(refinement.id, "planning", f"refining in the background ({trigger})"))
    db.inbox.ask_for_attention(session.id, needs_acknowledging=False)
    return refinement


class Refiner:
    def __init__(self, services: Services, site: SessionContext, door: ModelClient) -> None:
        self._services = services
        self._store = services.store
        self._site = site
        self._door = door
        self._id = site.session.id
        self._wakes = 0
        self.tasks: dict[str, asyncio.Task[None]] = {}
        """One for each phase, since a plan is slow and a cell may be waiting for a review."""

    @property
    def is_busy(self) -> bool:
        return any(not task.done() for task in self.tasks.values())

    def wake(self, phase: str) -> None:
        self._wakes += 1
        if phase not in self.tasks or self.tasks[phase].done():
            self.tasks[phase] = self._services.spawn(self._services.retry_store(lambda: self._work(phase)))

    async def finished(self) -> None:
        while self.is_busy:
            await asyncio.wait(self.tasks.values())

    async def refine_unasked(self, trigger: str) -> None:
        if not self._site.setup.settings.no_harness:
            await self._store.write(lambda db: ask_to_refine(db, self._site.viewer(db), Refine(), trigger))

    async def refine_if_failing(self, events: list[Event]) -> None:
        """Once for each streak."""
        results = (event.body for event in reversed(events) if isinstance(event.body, CellResult))
        streak = 0
        for result in results if (wanted := self._site.setup.config.refine.after_failures) else ():
            if result.status not in ("error", "timeout", "died") and not any(each.failed for each in result.actions):
                break
            streak += 1
        if streak == wanted:
            await self.refine_unasked(f"{streak} failures in a row")

    async def _work(self, phase: str) -> None:
        while True:
            wakes = self._wakes
            unfinished = await self._store.read(lambda db: db.refinements.unfinished(self._id))
            if refinement := next((each for each in unfinished if each.phase == phase), None):
                await (self._plan if phase == "planning" else self._review)(refinement)
            elif wakes == self._wakes:
                return

    async def _consultant(self, purpose: str) -> SideCall:
        await self._site.reload()
        return SideCall(self._door, self._site.setup.config.aside_model or self._site.session.model, purpose)

    async def _statements(self, viewer: Viewer) -> list[Statement]:
        site = self._site
        written = guard_input.project_statements(
            site.session.cwd, site.secrets, await asyncio.to_thread(site.location.instructions)
        )
        return written + await self._store.read(lambda db: guard_input.user_statements(db, viewer))

    async def _plan(self, refinement: Refinement) -> None:
        consultant, proposal, problem = None, Proposal("", []), ""
        try:
            consultant = await self._consultant("refine")
            proposal = await self._proposal(refinement, consultant)
        except StoreError:
            raise
        except Exception as error:
            problem = str(self._services.explain(error))

        def record(db: Tables) -> None:
            if consultant:
                db.refinements.charge(refinement.id, consultant.tokens, consultant.cost)
            for edit in proposal.edits:
                writes.propose(db, refinement, edit)
            if problem:
                db.events.append(self._id, Refined(refinement.id, "failed", f"refining failed: {problem}"))
            elif not proposal.edits:
                db.events.append(self._id, Refined(refinement.id, "nothing", "nothing to learn", proposal.reason))
            reason = f"It failed: {problem}" if problem else proposal.reason
            db.refinements.advance(refinement, "reviewing" if proposal.edits else "closed", reason)

        await self._store.write(record)
        self.wake("reviewing")

    async def _proposal(self, refinement: Refinement, consultant: SideCall) -> Proposal:
        viewer = await self._store.read(self._site.viewer)
        events, entries, refused, waiting = await self._store.read(
            lambda db: (
                db.events.branch(self._id, limit=_EVENTS_READ),
                in_force(db, viewer),
                guard_input.refusals(db, viewer),
                db.refinements.open_versions(viewer.project),
            )
        )
        lines = [
            f"[{event.id}] {seen[0]}: {clipped(seen[1], _ONE_EVENT)}"
            for event in without_withdrawn(events)
            if (seen := role_and_text(event.body))
        ]
        if not lines or refinement.event_id is None:
            return Proposal("Nothing has happened yet.", [])
        room, statements = await consultant.room(), await self._statements(viewer)
        by_worth = ranked(entries, relevance(entries, " ".join(lines[-50:])), refinement.time)
        sections = {
            "What the user and the project have said": _last(
                [f"{e.source}: {clipped(e.text, room // 16)}" for e in statements], room // 6
            ),
            "Present entries": _last([_listed(each, room // 16) for each in reversed(by_worth)], room // 4),
            "Already proposed, and waiting for the user": _last([each.lesson.title for each in waiting], room // 30),
            "Turned down by the user": _last(
                [f"{e.title!r} ({one_line(e.content, 100)}) was {e.how}. {e.reason}" for e in refused], room // 12
            ),
            "Transcript": _last(lines, room // 2),
            "Instructions for you": refinement.instructions,
        }
        question = "\n\n".join(f"# {heading}\n{text}" for heading, text in sections.items() if text)
        redacted = self._site.secrets.redact
        return await consultant.ask(
            prompt("refine", scope=refinement.scope),
            question,
            lambda reply: read_proposal(redacted(reply), viewer, entries, refinement.scope),
        )

    async def _review(self, refinement: Refinement) -> None:
        for version in (each for each in refinement.edits if each.status == "pending"):
            consultant, findings, policy = None, list[Finding](), "all"
            try:
                consultant = await self._consultant("review")
                policy = self._site.setup.config.refine.review
                await self._inspect(version, consultant, findings)
                if (
                    version.scope != "session"
                    and not version.is_deletion
                    and self._site.setup.config.refine.require_trial
                ):
                    findings.append(Finding("untried", "its scope needs a passed trial"))
            except StoreError:
                raise
            except Exception as error:
                why = error if isinstance(error, model_review.TooLong) else self._services.explain(error)
                findings.append(Finding("review", f"the review failed: {why}"))
            await self._store.write(functools.partial(self._settle, version, findings, policy, consultant))
        await self._store.write(lambda db: db.refinements.advance(refinement, "closed"))

    def _settle(
        self, version: Version, findings: list[Finding], policy: str, consultant: SideCall | None, db: Tables
    ) -> None:
        if consultant:
            db.refinements.charge(version.refinement, consultant.tokens, consultant.cost)
        writes.settle(db, self._site.viewer(db), version, findings, policy)

    async def _inspect(self, version: Version, consultant: SideCall, findings: list[Finding]) -> None:
        """Adds to `findings`, which keep what was found if the model then fails."""
        viewer = await self._store.read(self._site.viewer)
        findings += await self._store.read(lambda db: _displaced(db, viewer, version))
        if version.is_deletion:
            return
        statements = await self._statements(viewer)
        case: Case = await self._store.read(lambda db: guard_input.case_for(db, viewer, version, statements))
        findings += await asyncio.to_thread(_checks_without_a_model, case)
        config = self._site.setup.config.refine
        # What is held already needs no second opinion, and may hold a secret that should not be sent.
        if config.model_review and config.review != "none" and all(each.check == "scope" for each in findings):
            question = model_review.question(case, await consultant.room())
            findings += await consultant.ask(prompt("review"), question, model_review.read_findings)


def _checks_without_a_model(case: Case) -> list[Finding]:
    from prime_tui.harness.guard.static_checks import inspect  # Its patterns take a tenth of a second to compile.

    return inspect(case)


def _displaced(db: Tables, viewer: Viewer, version: Version) -> list[Finding]:
    """What a person wrote may be a safeguard, so only a person takes it away or puts something in its place."""
    lesson, base = version.lesson, db.refinements.version(version.base)
    if base and base.author == "user" and not base.is_deletion and not lesson.folder:
        return [Finding("safeguards", f"it {'removes' if version.is_deletion else 'rewrites'} what the user wrote")]
    others = in_force(db, viewer) if lesson.kind == "skill" and not version.is_deletion else []
    return [
        Finding("safeguards", f"it has the name of the user's skill {each.entry_id}, and may take its place")
        for each in others
        if (each.lesson.kind, each.lesson.name, each.author) == ("skill", lesson.name, "user")
        and each.entry != version.entry
    ]


def _listed(version: Version, limit: int) -> str:
    lesson = version.lesson
    text = lesson.description if lesson.folder else "\n".join(filter(None, [lesson.content, lesson.code]))
    facts = {"id": version.entry_id, "kind": lesson.kind, "scope": "read-only" if lesson.folder else version.scope}
    return json.dumps(facts | {"title": lesson.title, "content": redact(clipped(text, limit))}, ensure_ascii=False)


def _last(lines: list[str], characters: int) -> str:
    """As many of the last lines as fit."""
    kept: list[str] = []
    for line in reversed(lines):
        characters -= len(line) + 1
        if characters < 0 and kept:
            kept.append(f"({len(lines) - len(kept):,} more are left out)")
            break
        kept.append(line)
    return "\n".join(reversed(kept))
