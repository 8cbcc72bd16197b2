"""What the keys of the Refinements screen do. Each action returns whether it changed anything."""

from pathlib import Path
from typing import get_args

from rich.text import Text

from prime_tui.api import Options, Overtaken, lesson_text
from prime_tui.api.lesson_list import LessonRow
from prime_tui.api.lesson_text import redact
from prime_tui.api.types import Settlement, Step
from prime_tui.core.lessons import Kind, Lesson, Scope, Version
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import absolute, shorten
from prime_tui.support.quantities import parse_past
from prime_tui.support.text import listed, plural
from prime_tui.ui.changes.blame import open_edits_under
from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.dialogs.basic import (
    ChoiceDialog,
    ConfirmDialog,
    InputDialog,
    Item,
    Picker,
    ask_until_valid,
    diff_page,
)
from prime_tui.ui.dialogs.lessons import ReasonDialog, confirm_batch, confirm_serious, edit_lesson
from prime_tui.ui.screens.kept_state import ReviewState
from prime_tui.ui.style import diff_text, literal

_WITH_LATER = "with later"


class RefinementActions:
    def __init__(
        self, ui: UiContext, navigation: Navigation, state: ReviewState, rows: list[LessonRow], are_entries: bool
    ) -> None:
        self._ui = ui
        self._navigation = navigation
        self._state = state
        self._harness = ui.project.harness
        self._rows = rows
        self._are_entries = are_entries
        self._versions = list({each.id: each for row in rows for each in row.versions}.values())
        # Exactly the versions that are on screen, and none that has come since.
        self._ids = [each.exact_id for each in self._versions]
        self._name = listed([row.id for row in rows])

    async def approve(self) -> bool:
        self._require(any(each.is_open for each in self._versions), "is not held, so there is nothing to approve")
        is_confirmed = await confirm_serious(self._ui, [each for each in self._versions if each.is_open])
        return is_confirmed and await self._approve(None)

    async def approve_batch(self, search: str) -> bool:
        batch = await self._harness.plan_batch(everywhere=self._ui.project.lists_all, text=search)
        if not batch.ready:
            reasons = listed(list(dict.fromkeys(why for _, why in batch.left)))
            raise UsageError(
                f"These lessons must be approved one at a time: {reasons}." if reasons else "Nothing is held."
            )
        if not await confirm_batch(self._ui, batch):
            return False
        return self._decided("Approved", await self._harness.approve(*(each.version.exact_id for each in batch.ready)))

    async def edit(self) -> bool:
        version = self._only([each for each in self._versions if each.is_open or self._are_entries], "edit")
        self._require(not version.is_deletion, "removes a lesson, so it has no text to edit")
        self._require(not version.lesson.folder, f"is read from {version.lesson.folder}. Edit it there")
        verb = "approve" if version.is_open else "save"
        lesson = await self._write(f"Edit {version.lesson.label}", version.lesson, verb, version)
        if lesson and version.is_open:
            return await self._approve(lesson)
        return bool(lesson and lesson != version.lesson and await self._harness.change(version, lesson=lesson))

    async def reject(self) -> bool:
        if self._are_entries and not any(each.is_open for each in self._versions):
            return await self._remove()
        self._require(any(each.is_open for each in self._versions), "is not held. u rolls back what was applied")
        titles = [lesson_text.name(each) for each in self._versions if each.is_open]
        reason = await ReasonDialog(self._ui, f"Reject {self._name}?", titles, "reject").ask()
        return reason is not None and self._decided("Rejected", await self._harness.reject(*self._ids, reason=reason))

    async def undo(self) -> bool:
        if not self._state.decisions:
            raise UsageError("You have no approval or rejection to undo. To take back a lesson in force, roll it back.")
        reopened = await self._harness.reopen(*self._state.decisions.pop())
        self._tell(f"Held again: {_named(reopened)}.")
        return True

    async def roll_back(self) -> bool:
        is_applied = any(each.status == "applied" for each in self._versions)
        self._require(is_applied, "is not in force, so there is nothing to roll back")
        return await self._roll_back(self._name, self._ids)

    async def roll_back_since(self) -> bool:
        note = "Such as 2h, 14:30 or 2026-12-24."
        since = await ask_until_valid(self._ui, "Roll back everything since", note, parse_past)
        return since is not None and await self._roll_back("all since then", [], since=since)

    async def evidence(self) -> bool:
        detail = await self._harness.detail(self._rows[0].refinement)
        wanted = {each.id for each in self._rows[0].versions}
        sections = (s for e in detail.edits if e.after.version.id in wanted for s in e.evidence.sections.values())
        found = {str(each.event_id): each for section in sections for each in reversed(section) if each.session_id}
        items = [Item(event, f"event {event}", found[event].heading) for event in sorted(found, key=int)]
        self._require(bool(items), "cites no event that is in the store")
        if chosen := items[0].value if len(items) == 1 else await Picker(self._ui, "Evidence", items).ask():
            await self._open_evidence(found[chosen].session_id or "", int(chosen))
        return False

    async def blame(self) -> bool:
        found = await self._harness.blame(*(row.id for row in self._rows))
        return not await open_edits_under(self._ui, self._navigation, self._name, found) and await self.reach()

    async def reach(self) -> bool:
        ids = [row.id for row in self._rows]
        found = await self._harness.blame(*ids)
        self._require(bool(found.sessions), "has not been used in any turn")
        items = []
        for use in found.sessions:
            note = f"{plural(len(use.turns), 'turn')}, {plural(use.uses, 'use')}"
            items.append(Item(f"{use.session.id} {use.first_event}", use.session.name, note))
        for later in found.refinements:
            note = f"made under it, {later.status.replace('_', ' ')}"
            items.append(Item(later.name, f"{later.name} {lesson_text.headline(later)}", note))
        if found.refinements:
            count = plural(len(found.refinements), "later refinement")
            items.append(Item(_WITH_LATER, f"Roll back {self._name} with {count}"))
        chosen = await Picker(self._ui, f"What {self._name} affected", items).ask()
        if chosen == _WITH_LATER:
            return await self._roll_back(f"{self._name} and what followed", ids, with_later=True)
        if chosen and " " in chosen:
            await self._open_evidence(chosen.split()[0], int(chosen.split()[1]))
        elif chosen:
            edits = (await self._harness.detail(int(chosen[1:]))).edits
            await diff_page(self._ui, chosen, "\n\n".join(lesson_text.diff(e.before, e.after) for e in edits)).ask()
        return False

    async def trial(self) -> bool:
        """It goes on in the background, and its runs are in the Agents View."""
        from prime_tui.evals.builtin_suite import find_suite
        from prime_tui.evals.trial import run_trial

        ui, trials, number = self._ui, self._state.trials, self._rows[0].refinement
        self._require(
            len({each.refinement for each in self._rows}) == 1, "are several refinements. Choose one for the trial"
        )
        self._require(number not in trials, "is on trial already")
        await self._harness.trial_arms(number)  # It refuses what cannot be tried, before any question is asked.

        def read(text: str) -> tuple[Path, int]:
            path = Path(text) if text == "builtin" else absolute(text)
            return path, len(find_suite(ui.client.home, path).tasks)

        last = (await self._harness.detail(number)).refinement.trial
        note = "A JSON Lines file of tasks, or: builtin"
        found = await ask_until_valid(ui, f"Try r{number} on", note, read, last.tasks if last else "")
        if found is None:
            return False
        path, runs = found[0], 2 * found[1]
        cost = f"That is {plural(runs, 'run')} of the model, which stop if you leave prime-tui."
        if not await ConfirmDialog(ui, f"Try r{number}?", cost, "start").ask():
            return False

        def show(done: int, total: int) -> None:
            trials[number] = f"trial {done}/{total}"

        async def run() -> None:
            options = Options(model=ui.project.last_chat.model if ui.project.last_chat else None)
            try:
                trial = await run_trial(ui.client, self._harness, number, path, options=options, on_progress=show)
            finally:
                del trials[number]
            ui.notices.post(f"r{number} {trial}", seconds=10)

        show(0, runs)
        ui.tasks.start(run())
        return True

    async def runs(self) -> bool:
        trial = (await self._harness.detail(self._rows[0].refinement)).refinement.trial
        self._require(bool(trial and trial.changed), "has no trial in which a task's result changed")
        items = [
            Item(session, each.task, f"{arm} it: {'passed' if passed else 'failed'}")
            for each in (trial.changed if trial else ())
            for session, arm, passed in (
                (each.without, "without", not each.passes_now),
                (each.with_it, "with", each.passes_now),
            )
        ]
        picker = Picker(self._ui, f"The tasks that {self._name} changed", items, current=self._state.last_run)
        if chosen := await picker.ask():
            self._state.last_run = chosen
            await self._open_evidence(chosen, None)
        return False

    async def compare(self) -> bool:
        pair = self._versions
        if len(self._rows) != 2 or len(pair) != 2:
            history = await self._harness.resolve(self._only(self._versions, "compare").entry_id)
            self._require(len(history) > 1, "has never been changed. To compare two lessons, mark both")
            pair = []
            for title in ("Compare from", "Compare with"):
                left = {each.exact_id: each for each in history if each not in pair}
                notes = {
                    name: f"r{e.refinement} · {e.verb} · {lesson_text.status_word(e.status)}"
                    for name, e in left.items()
                }
                items = [Item(name, note=note) for name, note in notes.items()]
                chosen = items[0].value if len(history) == 2 else await Picker(self._ui, title, items).ask()
                if chosen is None:
                    return False
                pair.append(left[chosen])
        title = " → ".join(each.exact_id for each in pair)
        await diff_page(self._ui, title, lesson_text.diff(*await self._harness.with_files(*pair))).ask()
        return False

    async def promote(self) -> bool:
        version, scopes = self._only(self._versions, "promote"), get_args(Scope)
        self._require(version.scope != "global", "is global already")
        wider = {scope[0]: scope for scope in scopes[scopes.index(version.scope) + 1 :]}
        note = literal(f"{version.lesson.title} has the {version.scope} scope. Which should it have?")
        chosen = await ChoiceDialog(self._ui, f"Promote {self._name}", wider, note).ask()
        return bool(chosen and await self._harness.change(version, scope=wider[chosen]))

    async def export(self) -> bool:
        version = self._only([each for each in self._versions if each.lesson.kind == "skill"], "export as a skill")
        if parent := await InputDialog(self._ui, "Write the skill's folder inside", value=".").ask():
            self._ui.notices.post(f"Wrote {shorten(await self._harness.export(version, absolute(parent)))}.")
        return False

    async def add(self) -> bool:
        kinds: dict[str, Kind] = {"m": "memory", "n": "prompt_note", "s": "skill", "a": "subagent"}
        labels = {key: Lesson(kind, "", "").label for key, kind in kinds.items()}
        note = literal("It is for this project; p makes it global afterwards.")
        chosen = await ChoiceDialog(self._ui, "New lesson", labels, note).ask()
        lesson = chosen and await self._write(f"New {labels[chosen]}", Lesson(kinds[chosen], "Title", ""), "save")
        return bool(lesson and await self._harness.add(lesson, "project"))

    async def _approve(self, lesson: Lesson | None) -> bool:
        try:
            approved = await self._harness.approve(*self._ids, lesson=lesson)
        except Overtaken as error:
            if not await ConfirmDialog(self._ui, "Replace a later change?", str(error), "approve anyway").ask():
                return False
            approved = await self._harness.approve(*self._ids, lesson=lesson, overwrites=True)
        if lesson and lesson != approved[0].lesson:  # What was approved is the user's rewriting of it.
            approved = (await self._harness.resolve(approved[0].entry_id))[-1:]
        return self._decided("Approved", approved)

    def _decided(self, verb: str, versions: list[Version]) -> bool:
        self._state.decisions.append([each.exact_id for each in versions])
        self._tell(f"{verb} {_named(versions)}. {self._ui.keys['refinements'].label('z')} undoes that.")
        return True

    def _tell(self, text: str) -> None:
        """In place of the last such line, so that quick decisions do not crowd out the list."""
        self._ui.notices.withdraw(self._state.last_notice)
        self._state.last_notice = text
        self._ui.notices.post(text)

    async def _remove(self) -> bool:
        titles = ", ".join(each.lesson.title for each in self._versions)
        note = f"{titles}\nThis can be rolled back."
        if not await ConfirmDialog(self._ui, f"Remove {self._name}?", note, "remove").ask():
            return False
        for version in self._versions:
            await self._harness.change(version, deletes=True)
        return True

    async def _roll_back(self, name: str, ids: list[str], since: float | None = None, with_later: bool = False) -> bool:
        everywhere = self._ui.project.lists_all
        plan = await self._harness.preview_rollback(*ids, since=since, everywhere=everywhere, with_later=with_later)
        settlements: dict[int, Settlement] = {}
        for step in (each for each in plan.steps if each.later):
            if (settlement := await self._resolve_conflict(step)) is None:
                return False
            settlements[step.head.entry] = settlement
        count = sum(settlements.get(each.head.entry) != "keep" for each in plan.steps) + len(plan.rejected)
        verb = f"roll back {count} lessons" if count > 1 else "roll back"
        question = ReasonDialog(self._ui, f"Roll back {name}?", lesson_text.rollback_lines(plan, settlements), verb)
        if count == len(plan.rejected) or (reason := await question.ask()) is None:
            return False
        made = await self._harness.roll_back(
            *ids, since=since, everywhere=everywhere, with_later=with_later, reason=reason, settlements=settlements
        )
        self._ui.notices.post(f"Rolled back, as {made.name}. To undo that, roll {made.name} back.")
        return True

    async def _resolve_conflict(self, step: Step) -> Settlement | None:
        first, later = step.chosen[0], ", ".join(f"r{each.refinement}" for each in step.later)
        undone, head, *target = await self._harness.with_files(first, step.head, *filter(None, [step.target]))
        parts = [
            Text(f"r{first.refinement} did this:", "bold"),
            diff_text(lesson_text.diff(target[0] if target else None, undone)),
            Text(f"\nand then {later} did this:", "bold"),
            diff_text(lesson_text.diff(undone, head)),
        ]
        choices = {"k": "keep it as it is now", "u": "roll back both"} | ({} if first.lesson.folder else {"e": "edit"})
        title = f"Conflict: {step.head.lesson.title} was changed later"
        chosen = await ChoiceDialog(self._ui, title, choices, *parts).ask()
        if chosen == "e":
            return await self._write(f"Take r{first.refinement}'s change out", step.head.lesson, "continue", step.head)
        return "keep" if chosen == "k" else "restore" if chosen else None

    async def _write(self, title: str, lesson: Lesson, verb: str, original: Version | None = None) -> Lesson | None:
        return await edit_lesson(self._ui, self._harness, title, lesson, verb, original)

    async def _open_evidence(self, session_id: str, event_id: int | None) -> None:
        self._state.return_to = self._rows[0].id
        await self._navigation.open_chat(await self._ui.client.resume(session_id), event_id)

    def _only(self, versions: list[Version], verb: str) -> Version:
        self._require(bool(versions), f"has nothing to {verb} here. Tab lists the lessons in force")
        self._require(len(versions) == 1, f"has several lessons. Choose the one to {verb}")
        return versions[0]

    def _require(self, condition: bool, otherwise: str) -> None:
        if not condition:
            raise UsageError(f"{self._name} {otherwise}.")


def _named(versions: list[Version]) -> str:
    return redact(versions[0].lesson.title) if len(versions) == 1 else plural(len(versions), "lesson")
