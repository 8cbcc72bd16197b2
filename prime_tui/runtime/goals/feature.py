"""The host's side of `goal`, and what a goal or an autonomous run does as each run begins and ends."""

from dataclasses import dataclass, replace
from typing import Any

from prime_tui.core import commands
from prime_tui.core.config import Count
from prime_tui.core.events import CellResult, GateRan, RunEnded, UserMessage
from prime_tui.core.goals import Autonomy, Goal
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.runtime.base.host_arguments import read_arguments
from prime_tui.runtime.feature import Feature, SessionContext
from prime_tui.runtime.goals import continuation, goal_state, pacing
from prime_tui.runtime.goals.gates import Gates
from prime_tui.runtime.state import runs
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line


@dataclass(frozen=True)
class _Fields:
    objective: str = ""
    token_budget: Count | None = None


class Goals(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._gates = Gates(context)
        self._gate_results: list[GateRan] | None = None
        """Of the run that is ending. None if they were not run."""

    @property
    def host_calls(self) -> HostCalls:
        return {
            "goal.create": self._create_goal,
            "goal.get": self._get_goal,
            "goal.complete": self._complete,
            "goal.block": self._block,
        }

    def record_run_start(self, db: Tables, session: SessionInfo, due: list[InboxItem]) -> None:
        continuation.begin_run(db, session, due, self._services.clock.now())

    async def before_run(self) -> None:
        self._gate_results = None
        await self._gates.protect_files()

    async def after_run(self) -> None:
        def read(db: Tables) -> tuple[Goal | None, Autonomy | None]:
            goal = db.goals.active([self._id]).get(self._id)
            if goal and continuation.is_free_to_go_on(db, db.sessions.get(self._id)):
                return goal, db.trees.autonomy(self._id)
            return None, None

        goal, autonomy = await self._store.read(read)
        if goal and autonomy and continuation.needs_gates(goal, autonomy):
            self._gate_results = await self._gates.check(autonomy)
        elif goal:
            # If it ran no cell, any change to the files is someone else's.
            if await self._store.read(lambda db: db.events.last_id(self._id, CellResult)) > goal.judged_to:
                self._context.journal.live.begin("checking the workspace")
                files = await self._gates.fingerprint()
                await self._store.write(lambda db: continuation.note_files(db, self._id, files), durable=False)
            await pacing.rest(self._store, self._context.journal.live, self._id)

    def record_run_end(self, db: Tables, session: SessionInfo, end: RunEnded) -> RunEnded:
        return continuation.decide(db, session, end, self._gate_results, self._services.clock.now())

    def accept_command(self, db: Tables, item: InboxItem) -> None:
        """Time has run out. If the agent was only waiting, it had no run to end, and its result must still say why."""
        if isinstance(item.body, commands.Halt) and item.body.end:
            autonomy = db.trees.autonomy(self._id)
            if autonomy and autonomy.round:
                runs.end(db, self._id, item.body.end, self._context.features.record_run_end, even_if_idle=True)

    async def _create_goal(self, **given: Any) -> object:
        fields, most = read_arguments(_Fields, given, self._context.secrets), self._context.config.goal_token_budget

        def write(db: Tables) -> object:
            old, budget, spent_from = db.goals.stated(self._id), min(fields.token_budget or most, most), None
            if old and old.status != "completed":
                raise UsageError(f"You already have a goal, which is {old.status}. Only the user can replace it.")
            if old and old.token_budget and db.events.last_id(self._id, UserMessage) <= old.judged_to:
                budget, spent_from = min(budget, old.token_budget), old.tokens_before  # It has what the last one left.
            return self._record(
                db, goal_state.set_goal(db, self._context.session, fields.objective, budget, spent_from)
            )

        return await self._store.write(write)

    async def _get_goal(self) -> object:
        return await self._store.read(lambda db: (goal := db.goals.get(self._id)) and self._record(db, goal))

    async def _complete(self) -> object:
        def write(db: Tables) -> object:
            goal = self._own_goal(db)
            if goal.status != "completed" and db.trees.autonomy(self._id):
                db.goals.save(self._id, goal := replace(goal, status="active", why="", is_claimed=True))
            elif goal.status != "completed":
                goal = goal_state.complete(db, self._context.session, goal)
            return self._record(db, goal)

        return await self._store.write(write)

    async def _block(self, why: str) -> object:
        def write(db: Tables) -> object:
            if (goal := self._own_goal(db)).status == "completed":
                raise UsageError("Your goal is completed, so it cannot be blocked.")
            reason = one_line(db.redact(why), 1000) or "it gave no reason"
            db.goals.save(self._id, goal := replace(goal, status="blocked", why=f"goal blocked: {reason}"))
            return self._record(db, goal)

        return await self._store.write(write)

    def _own_goal(self, db: Tables) -> Goal:
        goal = db.goals.get(self._id) or goal_state.current(db, self._context.session)
        if goal.status in ("paused", "limited"):
            raise UsageError(f"Your goal is {goal.status}, and only the user can resume it.")
        return goal

    def _record(self, db: Tables, goal: Goal) -> dict[str, object]:
        return {
            "objective": goal.objective,
            "status": "claimed: end your turn, and the gates will decide" if goal.is_claimed else goal.status,
            "token_budget": goal.token_budget,
            "tokens_used": goal_state.tokens_used(db, self._id, goal),
            "continuations": goal.continuations,
        }
