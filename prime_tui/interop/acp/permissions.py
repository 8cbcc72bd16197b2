"""Cells that wait for approval, anywhere in a tree, as permission requests."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import acp
from acp import schema

from prime_tui.api import ApprovalAsked, Approve, CellResult, Client, Session, SessionGone, View
from prime_tui.interop.acp.cells import Cell

_OPTIONS = [
    schema.PermissionOption(option_id="allow", name="Allow", kind="allow_once"),
    schema.PermissionOption(option_id="allow_all", name="Allow all in this session", kind="allow_always"),
    schema.PermissionOption(option_id="deny", name="Deny", kind="reject_once"),
]


@dataclass(frozen=True)
class _Question:
    agent: Session
    event_id: int
    asked: ApprovalAsked
    cell: Cell


class Permissions:
    def __init__(
        self,
        client: Client,
        editor: acp.Client,
        session_id: str,
        say: Callable[[str], Awaitable[None]],
        cancel: Callable[[], Awaitable[None]],
    ) -> None:
        self._client = client
        self._editor = editor
        self._id = session_id
        self._say = say
        self._cancel = cancel
        self._requests: dict[int, asyncio.Task[None]] = {}
        self._unfinished: list[_Question] = []
        """Descendants' cells. The transcript does not follow those, so their results are sent from here."""

    async def sync(self, view: View, cells: Mapping[str, Cell]) -> None:
        questions = await self._of_descendants(view) if view.child_count else []
        if view.approval and (cell := cells.get(view.approval[1].call_id)):
            questions.append(_Question(self._client.session(view.info), *view.approval, cell))
        for event_id in self._requests.keys() - {each.event_id for each in questions}:
            self._requests.pop(event_id).cancel()  # Answered, perhaps elsewhere. The SDK withdraws the request.
        for question in questions:
            if question.event_id not in self._requests:
                if question.agent.id != self._id:
                    self._unfinished.append(question)
                    await self._editor.session_update(self._id, question.cell.started())
                self._requests[question.event_id] = asyncio.create_task(self._ask(question))
        for question in list(self._unfinished):
            if question.event_id not in self._requests and (result := await _result_of(question)):
                self._unfinished.remove(question)
                await self._editor.session_update(self._id, question.cell.ended(result))

    def withdraw(self) -> None:
        for request in self._requests.values():
            request.cancel()

    async def _of_descendants(self, view: View) -> list[_Question]:
        questions = []
        for info in (await self._client.descendants([view.info]))[1:]:
            if not info.needs_user:
                continue
            with contextlib.suppress(SessionGone):
                agent = self._client.session(info)
                if waiting := (await agent.view(limit=0)).approval:
                    cell = Cell(str(waiting[0]), waiting[1].code, info.cwd, info.name)
                    questions.append(_Question(agent, *waiting, cell))
        return questions

    async def _ask(self, question: _Question) -> None:
        with contextlib.suppress(ConnectionError):
            try:
                call = question.cell.asking(question.asked.why)
                outcome = (await self._editor.request_permission(self._id, call, _OPTIONS)).outcome
                await asyncio.shield(self._answer(question, outcome))
            except ConnectionError:
                raise
            except Exception as error:
                why = error if isinstance(error, acp.RequestError) else self._client.explain(error)
                await self._say(f"A cell still waits for approval ({why}). Answer it in `prime-tui agents`.")

    async def _answer(self, question: _Question, outcome: schema.AllowedOutcome | schema.DeniedOutcome) -> None:
        waiting = (await question.agent.view(limit=0)).approval
        if not waiting or waiting[0] != question.event_id:
            return
        if not isinstance(outcome, schema.AllowedOutcome):
            await self._cancel()
        elif outcome.option_id == "allow":
            await question.agent.command(Approve("allow", asked=question.event_id))
        elif outcome.option_id == "allow_all":
            await question.agent.command(Approve("allow_all", asked=question.event_id))
        else:
            await question.agent.command(Approve("deny", asked=question.event_id))


async def _result_of(question: _Question) -> CellResult | None:
    try:
        events = (await question.agent.view(after=question.event_id)).events
    except SessionGone:
        return CellResult(question.asked.call_id, "lost", "The agent was deleted.")
    return next((event.body for event in events if isinstance(event.body, CellResult)), None)
