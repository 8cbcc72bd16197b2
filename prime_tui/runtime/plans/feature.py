"""The host's side of `plan`, and moving the kernel into and out of plan mode."""

from dataclasses import replace

from prime_tui.agent.prompts import prompt
from prime_tui.core.events import Note, RunEnded
from prime_tui.core.plans import MAX_PLAN, MAX_STEP, MAX_STEPS, Checklist, PlanMode
from prime_tui.core.questions import PlanProposed, PlanReviewed
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.runtime.feature import Feature, SessionContext, summary_line
from prime_tui.runtime.questions.feature import Questions
from prime_tui.runtime.state import outcomes, questions
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line

_OFF = Note("plan", "Plan mode is off: you can change files. If it restarted your kernel, your variables were kept.")


class Plans(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._mode: PlanMode | None = None
        """As the store last had it."""
        self._kernel_mode: PlanMode | None = None
        """As it was when the present kernel could have started."""

    @property
    def host_calls(self) -> HostCalls:
        return {"plan.set": self._set, "plan.done": self._done, "plan.propose": self._propose}

    async def on_inbox_change(self) -> None:
        self._mode = await self._store.read(lambda db: db.trees.plan_mode(self._context.session.root_id))

    async def before_run(self) -> None:
        self._mode = self._context.setup.settings.plan_mode

    async def before_turn(self) -> None:
        """The kernel is saved and closed. The loop then restores it, variables and all, where it now belongs."""
        context = self._context
        if self._mode != context.setup.settings.plan_mode:
            await context.reload()
            self._mode = context.setup.settings.plan_mode
        mode = self._mode
        if "enforced" in (mode, self._kernel_mode) and mode != self._kernel_mode and not context.location.gateway:
            await context.kernel.close(keeps_state=True)
        self._kernel_mode = mode
        if await context.journal.tell_if_changed(self._note(mode), is_empty=mode is None):
            await context.journal.refresh()

    async def before_cell(self, call_id: str, code: str) -> str | None:
        if self._mode != self._kernel_mode:
            return f"Not run: plan mode {'began' if self._mode else 'ended'} after you wrote this cell."
        return None

    def record_run_end(self, db: Tables, session: SessionInfo, end: RunEnded) -> RunEnded:
        """An answer finishes the last step, which a model could otherwise tick only by spending a turn."""
        checklist = db.checklists.get(self._id) if end.outcome == "done" else None
        is_on_last_step = checklist and checklist.done and checklist.current_number == len(checklist.steps)
        if checklist and is_on_last_step and not (outcomes.is_waiting(db, session) or db.goals.active([self._id])):
            self._save(db, replace(checklist, done=(*checklist.done, len(checklist.steps))))
        return end

    async def state_for_summary(self) -> list[str]:
        checklist = await self._store.read(lambda db: db.checklists.get(self._id))
        return summary_line("Your checklist", checklist.lines() if checklist else [])

    def _note(self, mode: PlanMode | None) -> Note:
        if mode is None:
            return _OFF
        rule = "change no file, and run nothing that does, until the user has approved a plan."
        if self._context.location.sandbox:
            rule = f"{rule} The project is read-only. Scratch files can go in /tmp."
        if self._context.session.parent_id:
            ending = "Then report what you found to your parent, who proposes the plan."
        else:
            ending = "Then `await plan.propose(markdown)` in a cell of its own, with the steps and how to check them."
            ending += " Children can help you read, but none gets a worktree yet."
        return Note("plan", prompt("plan_mode", rule=rule, next=ending))

    async def _set(self, steps: list[str]) -> str:
        if len(steps) > MAX_STEPS or not all(each.strip() for each in steps):
            raise UsageError(f"A checklist has up to {MAX_STEPS} steps, and none may be empty.")

        def write(db: Tables) -> str:
            lines, old = tuple(one_line(db.redact(each), MAX_STEP) for each in steps), db.checklists.get(self._id)
            finished = {old.steps[number - 1] for number in old.done} if old and old.current else set()
            done = tuple(number for number, step in enumerate(lines, 1) if step in finished)
            return self._save(db, Checklist(lines, done))

        return await self._store.write(write)

    async def _done(self, numbers: list[int]) -> str:
        def write(db: Tables) -> str:
            if (checklist := db.checklists.get(self._id)) is None:
                raise UsageError('You have no checklist. plan.set(["step", ...]) makes one.')
            if wrong := [each for each in numbers if not 1 <= each <= len(checklist.steps)]:
                raise UsageError(f"There is no step {wrong[0]}. They are numbered from 1 to {len(checklist.steps)}.")
            return self._save(db, replace(checklist, done=tuple(sorted({*checklist.done, *numbers}))))

        return await self._store.write(write)

    def _save(self, db: Tables, checklist: Checklist) -> str:
        db.checklists.save(self._id, checklist)
        return f"{checklist.progress}: {checklist.current}".removesuffix(": ") if checklist.steps else "No checklist."

    async def _propose(self, text: str) -> object:
        if not 0 < len(text.strip()) <= MAX_PLAN:
            raise UsageError(f"A plan needs 1 to {MAX_PLAN:,} characters.")
        if self._mode and self._context.session.parent_id:
            raise UsageError("Only the root agent proposes the plan that ends plan mode. Tell your parent instead.")
        proposal = PlanProposed(text.strip())
        review = await self._context.features.get(Questions).ask(proposal)
        assert isinstance(review, PlanReviewed), "A plan is only ever answered with a review."
        await self.on_inbox_change()  # The next cell must not start before the end of plan mode is known.
        return {"approved": review.verdict != "sent_back", "text": questions.for_the_model(proposal, review)}
