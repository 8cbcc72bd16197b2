"""Where people's hooks, extensions and prompt commands meet a session."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from pathlib import Path

from prime_tui import extensions as ext
from prime_tui.agent.journal import PromptRefused
from prime_tui.agent.tool import code_in
from prime_tui.core import prompt_commands
from prime_tui.core.events import AssistantMessage, CellResult, FeatureEvent, Note, Notice, UserMessage
from prime_tui.core.lessons import Lesson
from prime_tui.extensions.events import Event
from prime_tui.kernel.host_calls import FUNCTION_PREFIX, HostCalls
from prime_tui.runtime.extensions import kernel_calls
from prime_tui.runtime.extensions.hooks import MAX_TOLD, Verdict, run_hooks
from prime_tui.runtime.extensions.loader import Loaded, Loader
from prime_tui.runtime.extensions.modules import ExtensionFailed, Function
from prime_tui.runtime.extensions.programs import Programs
from prime_tui.runtime.extensions.prompt_commands import expansion_of
from prime_tui.runtime.extensions.status import refresh_status
from prime_tui.runtime.feature import Feature, SessionContext, SlashCommands
from prime_tui.runtime.learning.skill_watcher import SkillWatcher
from prime_tui.runtime.state import user_input
from prime_tui.runtime.workspace import fingerprints
from prime_tui.store import Tables
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import shorten
from prime_tui.support.text import listed, one_line

MAX_REFUSED_ANSWERS = 5


class Extensions(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._loaded = Loaded()
        self._loaded_at = -1
        self._host_calls: dict[str, Callable[..., Awaitable[object]]] = {}
        self._reported: set[str] = set()
        self._has_started = False
        self._refused_answers = 0
        self._waiting: list[Note] = []
        """What before_cell hooks have said, which cannot come between a call and its result."""
        self._files: fingerprints.Stamps | None = None
        """The workspace as the after_edit hooks last saw it."""

    @property
    def host_calls(self) -> HostCalls:
        """The kernel keeps this very table, and so follows a reload."""
        return self._host_calls

    @property
    def slash_commands(self) -> SlashCommands:
        commands = {name: each for name, each in self._loaded.commands.items() if isinstance(each, Function)}
        return {name: functools.partial(self._run_command, name, each) for name, each in commands.items()}

    async def before_command(self) -> None:
        await self._look_at_files()
        await self._load()

    async def before_run(self) -> None:
        journal, self._refused_answers = self._context.journal, 0
        await self._look_at_files()
        await self._load()
        await self._tell_of_calls()
        if not (self._has_started or journal.last_reply or journal.last_compaction):
            self._has_started = True
            if notes := _notes("session_start", await self._run(ext.SessionStart(self._session))):
                await journal.tell_if_changed(notes[0])

    async def before_prompt(self, message: UserMessage) -> list[Note]:
        if not self._context.journal.awaits_reply:
            self._files = None  # What changed since the last run is the user's own work.
        await self._load_if_changed()
        verdict = await self._run(ext.BeforePrompt(self._session, message.text))
        if verdict.refusal:
            raise PromptRefused(verdict.refusal.replace("The user's", "Your", 1))
        notes, (name, argument) = _notes("before_prompt", verdict), prompt_commands.split(message.text)
        if isinstance(found := self._loaded.commands.get(name), Lesson):
            self._context.journal.live.begin(f"expanding /{name}")
            notes.insert(0, await expansion_of(found, name, argument, self._context.location))
        return notes

    async def before_turn(self) -> None:
        if await self._load_if_changed():
            await self._tell_of_calls()
            await self._context.journal.refresh()

    async def before_cell(self, call_id: str, code: str) -> str | None:
        verdict = await self._run(ext.BeforeCell(self._session, code))
        self._waiting += _notes("before_cell", verdict)
        if self._files is None and self._loaded.has_hook("after_edit"):
            self._files = await self._scan()
        return verdict.refusal and f"Not run. {verdict.refusal}"

    async def after_cells(self) -> None:
        notes, self._waiting = self._waiting, []
        if self._loaded.has_hook("after_cell"):
            for event in self._last_cells():
                notes += _notes("after_cell", await self._run(event))
        await self._tell([*notes, *await self._after_edits()])
        if self._loaded.functions("status"):
            await refresh_status(self._store, self._loaded, self._session)

    async def before_finish(self) -> None:
        journal = self._context.journal
        if self._context.session.parent_id or not (self._loaded.has_hook("before_finish") and journal.last_reply):
            return
        if await self._store.read(self._waits_for_work):
            return
        refusal = (await self._run(ext.BeforeFinish(self._session, journal.last_reply.text))).refusal
        self._refused_answers = self._refused_answers + 1 if refusal else 0
        if self._refused_answers > MAX_REFUSED_ANSWERS:
            raise PrimeError(f"The agent's answer was refused {self._refused_answers} times in a row. {refusal}")
        if refusal:
            await self._tell([Note("hook", f"You cannot finish yet. {refusal}", one_line(refusal), wants_reply=True)])

    async def after_run(self) -> None:
        if self._loaded.functions("status"):
            await refresh_status(self._store, self._loaded, self._session)

    @property
    def _session(self) -> ext.Session:
        return Programs.for_hooks(self._context.location).session

    async def _look_at_files(self) -> None:
        await self._services.shared(SkillWatcher).follow(self._context.last_viewer, must_look=True)

    async def _load_if_changed(self) -> bool:
        return self._loaded_at != self._context.journal.harness_revision and await self._load()

    async def _load(self) -> bool:
        """Returns whether anything is different."""
        context, before = self._context, self._loaded
        self._loaded_at = context.journal.harness_revision
        self._loaded = await self._services.shared(Loader).load(context.last_viewer, context.setup.settings)
        if self._loaded is before:
            return False
        self._host_calls.clear()
        for each in self._loaded.functions("kernel_call"):
            self._host_calls[FUNCTION_PREFIX + each.name] = kernel_calls.as_host_call(each, lambda: self._session)
        if not context.session.parent_id:
            broken = (each for each in self._loaded.extensions if each.problem)
            await self._report([f"The extension {shorten(each.source)}: {each.problem}" for each in broken])
        return True

    async def _tell_of_calls(self) -> None:
        note = kernel_calls.note_on(self._loaded.functions("kernel_call"))
        await self._context.journal.tell_if_changed(note, is_empty=note == kernel_calls.NO_CALLS)

    async def _run(self, event: Event) -> Verdict:
        if not self._loaded.has_hook(event.name):
            return Verdict()
        self._context.journal.live.begin(f"running the {event.name} hooks")
        verdict = await run_hooks(self._loaded.hooks, event, Programs.for_hooks(self._context.location))
        if not verdict.refusal:  # A refusal is shown with its cause.
            await self._report(verdict.failures)
        return verdict

    async def _report(self, problems: list[str]) -> None:
        """Each only once, since a broken hook fails at every step."""
        for problem in problems:
            if problem not in self._reported:
                self._reported.add(problem)
                await self._context.record(Notice(problem, "warning"))

    async def _tell(self, notes: list[Note]) -> None:
        if notes:
            await self._context.journal.append(*notes)
            await self._context.journal.refresh()

    def _last_cells(self) -> list[ext.AfterCell]:
        results: dict[str, CellResult] = {}
        for body in (event.body for event in reversed(self._context.journal.events)):
            if isinstance(body, CellResult) and body.status not in ("skipped", "invalid"):
                results[body.call_id] = body
            elif isinstance(body, AssistantMessage):
                ran = ((call, results[call.id]) for call in body.calls if call.id in results)
                return [ext.AfterCell(self._session, code_in(c.arguments), r.status, r.output) for c, r in ran]
        return []

    async def _after_edits(self) -> list[Note]:
        if not self._loaded.has_hook("after_edit"):
            self._files = None
        if (before := self._files) is None or (edited := await self._scan()) is None:
            return []
        self._files, files, deleted = edited, _changed(before, edited), tuple(sorted(before.keys() - edited.keys()))
        if not (files or deleted):
            return []
        verdict = await self._run(ext.AfterEdit(self._session, files, deleted))
        self._files = await self._scan()
        notes = _notes("after_edit", verdict)
        if rewritten := [each for each in _changed(edited, self._files or {}) if each in files]:
            text = f"The user's after_edit hooks changed {listed(rewritten)}. Read a file again before you edit it."
            notes.append(Note("hook", text, f"hooks changed {listed(rewritten, 3)}"))
        return notes

    async def _scan(self) -> fingerprints.Stamps | None:
        root, ours = Path(self._context.location.workspace), self._services.home.data_dir
        stamps = await asyncio.to_thread(fingerprints.stamps, root, ours)
        if stamps is None:
            await self._report([f"after_edit hooks are off: the project has over {fingerprints.MAX_FILES:,} files."])
        return stamps

    def _waits_for_work(self, db: Tables) -> bool:
        """The agent has only ended its turn, and a child or a job will wake it."""
        has_job = any(job.kind == "task" for job in db.jobs.live(self._id))
        return has_job or bool(db.sessions.count_children(self._id, owing=True))

    async def _run_command(self, name: str, function: Function, argument: str) -> None:
        try:
            result = await function.call(self._session, argument)
        except ext.Refuse as refusal:
            raise UsageError(str(refusal)) from None
        except ExtensionFailed as error:
            raise PrimeError(f"{function} {error}") from None
        is_prompt, text = isinstance(result, ext.Prompt), "" if result is None else str(result)[: 10 * MAX_TOLD]

        def record(db: Tables) -> None:
            headline = "sent a prompt" if is_prompt else one_line(text) or "done"
            detail = "" if is_prompt or text == headline else text
            db.events.append(
                self._id,
                FeatureEvent("command", f"/{name}: {headline}", detail, {"text": text, "is_prompt": is_prompt}),
            )
            if isinstance(result, ext.Prompt):
                user_input.send(db, db.sessions.get(self._id), "steer", UserMessage(str(result.text)))

        await refresh_status(self._store, self._loaded, self._session)
        await self._store.write(record)


def _changed(before: fingerprints.Stamps, after: fingerprints.Stamps) -> tuple[str, ...]:
    return tuple(name for name, stamp in after.items() if before.get(name) != stamp)


def _notes(event: str, verdict: Verdict) -> list[Note]:
    """One at most. That of a session's start is kept through compactions."""
    if not verdict.told:
        return []
    text = "\n\n".join(f"The user's {event} hook {hook} says:\n{words}" for hook, words in verdict.told)
    topic = "session_start" if event == "session_start" else "hook"
    return [Note(topic, text, f"{event} hook: {one_line(verdict.told[0][1], 100)}")]
