"""Keeps an editor up to date with one session, whoever prompts it and whichever process runs it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator

import acp
from acp import schema

from prime_tui.api import Body, Client, Session, SessionGone, UsageError, View
from prime_tui.core.plans import Checklist
from prime_tui.interop.acp.permissions import Permissions
from prime_tui.interop.acp.questions import Questions
from prime_tui.interop.acp.settings import Option, Settings
from prime_tui.interop.acp.transcript import Transcript

# Reading after each commit of a quick agent would slow the agent down.
_GATHER_SECONDS = 0.05


class Relay:
    def __init__(
        self, client: Client, editor: acp.Client, session: Session, cwd: str, cancel: Callable[[], Awaitable[None]]
    ) -> None:
        self.transcript = Transcript(cwd)
        self.settings = Settings(client, session)
        self.permissions = Permissions(client, editor, session.id, self.say, cancel)
        self.questions = Questions(client, editor, session, self.say, cancel)
        self._client = client
        self._editor = editor
        self._session = session
        self._sent_to = 0
        self._options: list[Option] = []
        self._chosen: tuple[str, ...] = ()
        self._title = ""
        self._usage: schema.UsageUpdate | None = None
        self._checklist: Checklist | None = None
        self._listeners: list[asyncio.Queue[Body]] = []
        self._lock = asyncio.Lock()

    async def catch_up(self, *, replays: bool) -> None:
        """Without a replay, only cells that are still open are sent, since updates to them will follow."""
        view = await self._session.view()
        for event in view.events:
            for update in self.transcript.of_event(event):
                if replays:
                    await self._editor.session_update(self._session.id, update)
            self._sent_to = event.id
        if not replays:
            for cell in self.transcript.cells.values():
                await self._editor.session_update(self._session.id, cell.started())

    async def run(self) -> None:
        told = ""
        with self._client.changes() as changes, contextlib.suppress(ConnectionError):
            while True:
                try:
                    await self.sync()
                except ConnectionError:
                    raise
                except SessionGone:
                    return await self.say("This session has been deleted.")
                except Exception as error:
                    if (problem := str(self._client.explain(error))) != told:
                        await self.say(told := problem)
                await asyncio.sleep(_GATHER_SECONDS)
                # Another session may be a descendant that asks for approval, or has run the cell. Its draft is not.
                while not any(
                    each.session_id == self._session.id or each.topic in ("session", "events")
                    for each in await changes.next()
                ):
                    pass

    async def sync(self) -> View:
        async with self._lock:
            view = await self._session.own_view(after=self._sent_to)
            for event in view.events:
                self._sent_to = event.id
                for update in self.transcript.of_event(event):
                    await self._editor.session_update(self._session.id, update)
                for listener in self._listeners:
                    listener.put_nowait(event.body)
            if view.draft:
                for update in self.transcript.of_draft(view.draft):
                    await self._editor.session_update(self._session.id, update)
            await self.permissions.sync(view, self.transcript.cells)
            await self.questions.sync()
            await self._send_figures(view)
            # Not by this session's events: a descendant can change the whole tree's approval.
            if (chosen := (view.info.model, view.info.thinking, view.approval_mode)) != self._chosen:
                self._chosen = chosen
                await self.send_options()
            return view

    async def say(self, text: str) -> None:
        await self._editor.session_update(self._session.id, self.transcript.remark(text))

    async def options(self) -> list[Option]:
        """For a response. The editor is taken to have them from then on."""
        self._options = await self.settings.options()
        return self._options

    async def send_options(self) -> None:
        with contextlib.suppress(UsageError):  # A config that has been broken since is reported by the next run.
            if self._options != await self.options():
                update = schema.ConfigOptionUpdate(config_options=self._options)
                await self._editor.session_update(self._session.id, update)

    @contextlib.contextmanager
    def listening(self) -> Iterator[asyncio.Queue[Body]]:
        """Each event, once the editor has had it."""
        self._listeners.append(heard := asyncio.Queue[Body]())
        try:
            yield heard
        finally:
            self._listeners.remove(heard)

    async def _send_figures(self, view: View) -> None:
        info = view.info
        if info.name != self._title:
            self._title = info.name
            await self._editor.session_update(info.id, schema.SessionInfoUpdate(title=info.name))
        if view.checklist != self._checklist:
            self._checklist = view.checklist
            await self._editor.session_update(info.id, schema.AgentPlanUpdate(entries=_entries(view.checklist)))
        if info.context_window:
            usage = schema.UsageUpdate(used=info.context_tokens, size=info.context_window)
            if usage != self._usage:
                self._usage = usage
                await self._editor.session_update(info.id, usage)


def _entries(checklist: Checklist | None) -> list[schema.PlanEntry]:
    if checklist is None:
        return []
    statuses: dict[int | None, schema.PlanEntryStatus] = dict.fromkeys(checklist.done, "completed")
    statuses[checklist.current_number] = "in_progress"
    return [
        schema.PlanEntry(content=step, priority="medium", status=statuses.get(number, "pending"))
        for number, step in enumerate(checklist.steps, 1)
    ]
