"""Works through a session's unfinished refinements, beside its run: plans them, and passes them through the guard.

All its state is in the store, so after a crash the next owner goes on with them.
"""

import asyncio
import datetime
import functools
import itertools
import json

from prime_tui.agent.prompts import prompt
from prime_tui.agent.transcript import clipped, role_and_text
from prime_tui.agent.withdrawn_lessons import without_withdrawn
from prime_tui.core.commands import Refine
from prime_tui.core.config import RefineConfig
from prime_tui.core.events import CellResult, Notice, Refined
from prime_tui.core.lessons import LEARNED, NO_HARNESS, Finding, Refinement, Version
from prime_tui.core.moments import Moment, has_failed
from prime_tui.harness import writes
from prime_tui.harness.guard import model_review
from prime_tui.harness.guard.inputs import Case, Statement
from prime_tui.harness.guard.secrets import redact
from prime_tui.harness.in_force import Viewer, in_force
from prime_tui.harness.proposal import Proposal, read_proposal
from prime_tui.harness.ranking import ranked, relevance
from prime_tui.runtime.base.services import cancel_and_wait
from prime_tui.runtime.feature import Feature, SessionContext
from prime_tui.runtime.learning import guard_input
from prime_tui.runtime.model.aside_model import AsideModel
from prime_tui.store import StoreError, Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line

NOTICED = "when idle"
"""How the trigger of a refinement that `refine.when_idle` started begins."""

_EVENTS_READ = 1000
_MOMENTS_READ = 20
_AROUND_A_MOMENT = 5
_ONE_EVENT = 3000


def ask_to_refine(db: Tables, viewer: Viewer, request: Refine, trigger: str) -> Refinement:
    session = viewer.line[-1]
    if not viewer.uses_learned:
        raise UsageError(NO_HARNESS)
    if viewer.is_study:
        raise UsageError("A study writes its lessons itself, with rlm.harness.")
    for each in db.refinements.unfinished(session.id):
        if (each.phase, each.instructions, each.scope) == ("planning", request.instructions, request.scope):
            return each
    refinement = db.refinements.open(
        "refine",
        trigger,
        viewer.project,
        session_id=session.id,
        event_id=db.branches.leaf(session),
        instructions=request.instructions,
        scope=request.scope,
        phase="planning",
    )
    if not session.parent_id:
        db.moments.give_to(session.id, refinement.id)
    db.events.append(session.id, Refined(refinement.id, "planning", f"refining in the background ({trigger})"))
    db.inbox.notify_owner(session.id, needs_acknowledging=False)
    return refinement


def tokens_left_today(db: Tables, config: RefineConfig) -> int:
    """For refining when idle."""
    midnight = datetime.datetime.combine(datetime.date.today(), datetime.time()).timestamp()
    return config.daily_tokens - db.refinements.tokens_since(midnight, NOTICED)


class Refiner(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._wakes = 0
        self._tasks: dict[str, asyncio.Task[None]] = {}
        """One for each phase, since a plan is slow and a cell may be waiting for a review."""

    @property
    def is_busy(self) -> bool:
        return any(not task.done() for task in self._tasks.values())

    def wake(self, phase: str) -> None:
        self._wakes += 1
        if phase not in self._tasks or self._tasks[phase].done():
            self._tasks[phase] = self._services.spawn(self._services.retry_store(lambda: self._work(phase)))

    async def finished(self) -> None:
        while self.is_busy:
            await asyncio.wait(self._tasks.values())

    async def on_inbox_change(self) -> None:
        for refinement in await self._store.read(lambda db: db.refinements.unfinished(self._id)):
            self.wake(refinement.phase)

    def accept_command(self, db: Tables, item: InboxItem) -> None:
        if isinstance(item.body, Refine):
            try:
                ask_to_refine(db, self._context.viewer(db), item.body, "/refine")
            except UsageError as error:
                db.events.append(self._id, Notice(str(error), "error"))

    async def after_cells(self) -> None:
        """Refines once for each streak of failures."""
        if not (wanted := self._context.config.refine.after_failures):
            return
        results = (each.body for each in reversed(self._context.journal.events) if isinstance(each.body, CellResult))
        if sum(1 for _ in itertools.takewhile(has_failed, results)) == wanted:
            await self._refine_unasked(f"{wanted} failures in a row")

    async def after_compaction(self) -> None:
        if self._context.config.refine.before_compaction:  # It reads the whole events, not their summary.
            await self._refine_unasked("a compaction")

    async def close(self, *, for_good: bool) -> None:
        await cancel_and_wait(*self._tasks.values())

    async def _refine_unasked(self, trigger: str) -> None:
        if not (self._context.setup.settings.no_harness or self._context.setup.settings.is_study):
            await self._store.write(lambda db: ask_to_refine(db, self._context.viewer(db), Refine(), trigger))

    async def _work(self, phase: str) -> None:
        while True:
            wakes = self._wakes
            unfinished = await self._store.read(lambda db: db.refinements.unfinished(self._id))
            if refinement := next((each for each in unfinished if each.phase == phase), None):
                await (self._plan if phase == "planning" else self._review)(refinement)
            elif wakes == self._wakes:
                return

    async def _aside_model(self, purpose: str) -> AsideModel:
        await self._context.reload()
        return self._context.aside_model(purpose)

    async def _statements(self, viewer: Viewer) -> list[Statement]:
        context = self._context
        written = guard_input.project_statements(
            context.session.cwd, context.secrets, await asyncio.to_thread(context.location.instructions)
        )
        return written + await self._store.read(lambda db: guard_input.user_statements(db, viewer))

    async def _plan(self, refinement: Refinement) -> None:
        aside, proposal, problem = None, Proposal("", []), ""
        try:
            aside = await self._aside_model("refine")
            proposal = await self._proposal(refinement, aside)
        except StoreError:
            raise
        except Exception as error:
            problem = str(self._services.explain(error))

        def record(db: Tables) -> None:
            if aside:
                db.refinements.charge(refinement.id, aside.tokens, aside.cost)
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

    async def _proposal(self, refinement: Refinement, aside: AsideModel) -> Proposal:
        viewer = await self._store.read(self._context.viewer)
        events, lessons, refused, waiting = await self._store.read(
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
        room, statements = await aside.room(), await self._statements(viewer)
        if refinement.trigger.startswith(NOTICED):
            # A character for each token that is left keeps room for the reply, a repair and the reviews.
            room = min(room, await self._store.read(lambda db: tokens_left_today(db, self._context.config.refine)))
        moments = await self._store.read(
            lambda db: [_with_events(db, each) for each in db.moments.of_tree(self._id, refinement.id)[-_MOMENTS_READ:]]
        )
        by_worth = ranked(lessons, relevance(lessons, " ".join(lines[-50:])), refinement.time, {})
        sections = {
            "What the user and the project have said": _last(
                [f"{e.source}: {clipped(e.text, room // 16)}" for e in statements], room // 6
            ),
            "Present entries": _last([_listed(each, room // 16) for each in reversed(by_worth)], room // 4),
            "Already proposed, and waiting for the user": _last([each.lesson.title for each in waiting], room // 30),
            "Turned down by the user": _last(
                [f"{e.title!r} ({one_line(e.content, 100)}) was {e.how}. {e.reason}" for e in refused], room // 12
            ),
            "Transcript": _last(lines, room // (4 if moments else 2)),
            "Moments to learn from first": _last([clipped(each, room // 4) for each in moments], room // 4),
            "Instructions for you": refinement.instructions,
        }
        question = "\n\n".join(f"# {heading}\n{text}" for heading, text in sections.items() if text)
        redacted = self._context.secrets.redact
        return await aside.ask(
            prompt("refine", scope=refinement.scope),
            question,
            lambda reply: read_proposal(redacted(reply), viewer, lessons, refinement.scope),
        )

    async def _review(self, refinement: Refinement) -> None:
        for version in (each for each in refinement.edits if each.status == "pending"):
            aside, findings, policy = None, list[Finding](), "all"
            try:
                aside = await self._aside_model("review")
                # A study's lessons wait for their trial, whatever the setting.
                policy = "all" if refinement.trigger == LEARNED else self._context.config.refine.review
                await self._inspect(version, aside, findings)
                if version.scope != "session" and not version.is_deletion and self._context.config.refine.require_trial:
                    findings.append(Finding("untried", "It must pass a trial before other sessions get it."))
            except StoreError:
                raise
            except Exception as error:
                why = error if isinstance(error, model_review.TooLong) else self._services.explain(error)
                findings.append(Finding("review", f"The model that reviews lessons could not check this one: {why}"))
            await self._store.write(functools.partial(self._settle, version, findings, policy, aside))
        await self._store.write(lambda db: db.refinements.advance(refinement, "closed"))

    def _settle(
        self, version: Version, findings: list[Finding], policy: str, aside: AsideModel | None, db: Tables
    ) -> None:
        if aside:
            db.refinements.charge(version.refinement, aside.tokens, aside.cost)
        writes.settle(db, self._context.viewer(db), version, findings, policy)

    async def _inspect(self, version: Version, aside: AsideModel, findings: list[Finding]) -> None:
        """Adds to `findings`, which keep what was found if the model then fails."""
        viewer = await self._store.read(self._context.viewer)
        findings += await self._store.read(lambda db: _displaced(db, viewer, version))
        if version.is_deletion:
            return
        statements = await self._statements(viewer)
        case: Case = await self._store.read(lambda db: guard_input.case_for(db, viewer, version, statements))
        findings += await asyncio.to_thread(_checks_without_a_model, case)
        config = self._context.config.refine
        if config.model_review and config.review != "none" and model_review.is_needed(findings):
            question = model_review.question(case, await aside.room())
            findings += await aside.ask(prompt("review"), question, model_review.read_findings)


def _with_events(db: Tables, moment: Moment) -> str:
    """They may be a child's, or on a branch that was left, and so missing from the transcript."""
    lines = [f"## {moment.happened}, at [{moment.event_id}] in {db.sessions.get(moment.session_id).name}", moment.text]
    for event in db.events.around(moment.session_id, moment.event_id, _AROUND_A_MOMENT):
        if seen := role_and_text(event.body):
            lines.append(f"[{event.id}] {seen[0]}: {clipped(seen[1], _ONE_EVENT // 3)}")
    return "\n".join(filter(None, lines))


def _checks_without_a_model(case: Case) -> list[Finding]:
    from prime_tui.harness.guard.static_checks import inspect  # Its patterns take a tenth of a second to compile.

    return inspect(case)


def _displaced(db: Tables, viewer: Viewer, version: Version) -> list[Finding]:
    """What a person wrote may be a safeguard, so only a person takes it away or puts something in its place."""
    lesson, base = version.lesson, db.refinements.version(version.base)
    if base and base.author == "user" and not base.is_deletion and not lesson.folder:
        return [
            Finding(
                "safeguards", f"It {'removes' if version.is_deletion else 'rewrites'} a lesson that the user wrote."
            )
        ]
    others = in_force(db, viewer) if lesson.kind == "skill" and not version.is_deletion else []
    return [
        Finding("safeguards", f"It has the name of the user's skill {each.entry_id}, and may take its place.")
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
