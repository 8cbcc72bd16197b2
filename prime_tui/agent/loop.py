"""The agent loop: deliver the inbox, ask the model, run its cells, and again until it has answered."""

import asyncio

from prime_tui.agent.compaction import Compactor
from prime_tui.agent.hooks import Hooks
from prime_tui.agent.journal import Journal
from prime_tui.agent.model import Model, Reconsider
from prime_tui.agent.prompts import prompt
from prime_tui.agent.repetition import last_cycle
from prime_tui.agent.request import LOST_CELL, GrowingRequest, build_request
from prime_tui.agent.request_repairs import last_resort, repair_after, repair_before
from prime_tui.agent.session_kernel import SessionKernel
from prime_tui.agent.tool import BadCall, ends_with_written_call, read_call
from prime_tui.core.events import (
    AssistantMessage,
    Block,
    CellResult,
    CellStatus,
    ContextRepaired,
    Event,
    Note,
    Text,
    Thinking,
    ToolCall,
)
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.types import ModelSpec, Request
from prime_tui.support.errors import PrimeError

MAX_INCOMPLETE_REPLIES = 3
REPEATS_BEFORE_WARNING = 2
MAX_REPEATS = 8
MAX_OVERFLOWS = 3
_UNAPPROVED = "Not run: prime-tui stopped before the user had decided on it. If it is still needed, send it again."


class Agent:
    def __init__(
        self, journal: Journal, model: Model, kernel: SessionKernel, compactor: Compactor, hooks: Hooks
    ) -> None:
        self._journal = journal
        self._model = model
        self._kernel = kernel
        self._compactor = compactor
        self._hooks = hooks
        self._growing = GrowingRequest()
        self._overflows = 0
        self._was_prompt_cut = False

    async def run(self) -> str:
        """Work until nothing is left to reply to, and return the answer. Cancel the task to interrupt it.

        The next step is always read from the branch, so a run that was cut short continues like any other.
        """
        journal = self._journal
        await self.recover()
        await self._hooks.before_run()
        incomplete = self._overflows = 0
        has_run_cells = await self._resume_undecided_cells()
        while True:
            await journal.deliver(self._hooks.before_prompt)
            if has_run_cells:
                has_run_cells = False
                await self._break_repetition()
                await self._hooks.after_cells()
            await self._compact_if_asked()
            if not journal.awaits_reply:
                await self._hooks.before_finish()
            if not journal.awaits_reply:
                await self._hooks.after_run()
                return journal.last_reply.text if journal.last_reply else ""
            await self._hooks.before_turn()
            if await self._kernel.revive():
                continue
            try:
                await self._compactor.forget_withdrawn()
                reply = await self._ask()
            except Reconsider:
                continue
            incomplete = incomplete + 1 if _nudge_for(reply) else 0
            if incomplete >= MAX_INCOMPLETE_REPLIES and reply.stop == "end" and reply.text.strip():
                raise PrimeError(
                    f"{reply.model} wrote its call as text {incomplete} times in a row. Its server may lack a parser "
                    "for this model's calls, or it may need extra_body = { temperature = 0 }."
                )
            if incomplete >= MAX_INCOMPLETE_REPLIES:
                raise PrimeError(
                    f"{reply.model} gave {incomplete} empty or cut-off replies in a row. "
                    "The budget, its context window or max_output_tokens may leave too little room."
                )
            if reply.calls:
                await self._run_cells(reply.calls)
                has_run_cells = True

    async def recover(self) -> None:
        """Give a result to the cells that the last owner left open, unless their run still waits for an approval."""
        await self._journal.refresh()
        if not self._journal.has_undecided_cell:
            await self._answer_open_calls("lost", LOST_CELL)
        elif self._journal.session.state != "running":
            await self._answer_open_calls("skipped", _UNAPPROVED)

    async def _resume_undecided_cells(self) -> bool:
        """They never began, so the user is asked again. If more than the process has changed, the model decides."""
        journal = self._journal
        if not (calls := journal.unanswered_calls):
            return False
        if journal.is_steered or journal.approval == "off" or await self._kernel.revive() in ("in part", "empty"):
            await self.answer_open_calls("skipped", _UNAPPROVED)
            return False
        await self._run_cells(calls)
        return True

    def drop_conversation(self) -> None:
        """For a session that is unloaded. Its objects form circles, and would keep this until a full collection."""
        self._journal.events, self._growing = [], GrowingRequest()

    async def answer_open_calls(self, status: CellStatus, why: str) -> None:
        await self._journal.refresh()
        await self._answer_open_calls(status, why)

    async def _answer_open_calls(self, status: CellStatus, why: str) -> None:
        if calls := self._journal.unanswered_calls:
            await self._journal.append(*(CellResult(call.id, status, why) for call in calls))

    async def _compact_if_asked(self) -> None:
        journal = self._journal
        if asked := journal.asked_compaction:
            model = await self._model.describe(journal.session.model)
            await self._compactor.compact(model, self._request(model), instructions=asked.instructions, is_asked=True)
            await journal.refresh()

    def _request(self, model: ModelSpec) -> Request:
        session = self._journal.session
        return self._growing.of(self._journal.events, model, session.thinking, session.root_id)

    async def _ask(self) -> AssistantMessage:
        journal = self._journal
        journal.live.begin(f"connecting to {journal.session.model}")
        model = await self._model.describe(journal.session.model)
        while True:
            request = self._request(model)
            if self._was_prompt_cut or self._compactor.is_due(model, request):
                must, self._was_prompt_cut = self._was_prompt_cut, False
                await self._compactor.compact(model, request, must=must)
                raise Reconsider
            if (repair := repair_before(request)) is None:
                try:
                    return await self._send(model, request)
                except ProviderError as error:
                    if error.kind == "overflow" and self._overflows < MAX_OVERFLOWS:
                        self._overflows += 1
                        if await self._compactor.compact(await self._model.describe(model.name), request, must=True):
                            raise Reconsider from error
                    if (repair := repair_after(error, request)) is None:
                        return await self._send_plainly(model, request, error)
            await journal.append(repair)
            await journal.refresh()

    async def _send_plainly(self, model: ModelSpec, refused: Request, error: ProviderError) -> AssistantMessage:
        if (repair := last_resort(error, refused)) is None:
            raise error
        session, events = self._journal.session, self._journal.events
        trial = [*events, Event(events[-1].id + 1, events[-1].id, session.id, 0, repair)]
        model = await self._model.describe(model.name)
        try:
            return await self._send(model, build_request(trial, model, session.thinking, session.root_id), repair)
        except ProviderError:
            raise error from None

    async def _send(self, model: ModelSpec, request: Request, *repairs: ContextRepaired) -> AssistantMessage:
        try:
            reply = await self._model.complete(model, request, "turn", self._journal.live)
        except asyncio.CancelledError:
            await self._record_partial(model)
            raise
        self._overflows, self._was_prompt_cut = 0, reply.was_prompt_cut
        # The arguments of a call that was cut off are not what the model meant.
        blocks = tuple(block for block in reply.blocks if reply.stop == "end" or not isinstance(block, ToolCall))
        message = AssistantMessage(blocks, model.name, model.api, reply.stop, reply.usage)
        await self._journal.append(
            *repairs,
            message,
            *filter(None, [_nudge_for(message)]),
            context_tokens=reply.usage.total if reply.usage else self._journal.session.context_tokens,
            context_window=model.context_window,
        )
        if reply.stop == "refusal":
            reason = f" ({reply.refusal})" if reply.refusal else ""
            raise PrimeError(f"{model.name} declined to answer{reason}. {reply.text}".strip())
        return message

    async def _record_partial(self, model: ModelSpec) -> None:
        live = self._journal.live
        blocks: list[Block] = [Thinking(live.thinking), Text(live.text)]
        if (live.thinking or live.text) and not self._journal.is_suspending:
            await self._journal.append(AssistantMessage(tuple(blocks), model.name, model.api, "interrupted"))

    async def _run_cells(self, calls: list[ToolCall]) -> None:
        for number, call in enumerate(calls):
            if number:
                await self._journal.refresh()
                if self._journal.is_steered:
                    await self.answer_open_calls("skipped", "Not run: the user sent a message first.")
                    return
            try:
                if await self._kernel.revive():
                    await self.answer_open_calls("skipped", "Not run: the kernel was replaced first.")
                    return
                cell = read_call(call)
                if objection := await self._hooks.before_cell(call.id, cell.code):
                    await self._journal.append(CellResult(call.id, "skipped", objection))
                    await self.answer_open_calls("skipped", "Not run: the cell before it was refused.")
                    return
                await self._kernel.run(call.id, cell)
            except BadCall as error:
                await self._journal.append(CellResult(call.id, "invalid", str(error)))

    async def _break_repetition(self) -> None:
        cycle = last_cycle(self._journal.events, MAX_REPEATS)
        if cycle.repeats >= MAX_REPEATS:
            cells = "cell" if cycle.length == 1 else f"{cycle.length} cells"
            raise PrimeError(f"The model ran the same {cells} {cycle.repeats} times in a row, with the same output.")
        if cycle.repeats >= REPEATS_BEFORE_WARNING:
            await self._journal.append(Note("repeating", prompt("repeating"), wants_reply=True))
            await self._journal.refresh()


def _nudge_for(reply: AssistantMessage) -> Note | None:
    if reply.stop == "length":
        return Note("incomplete", prompt("cut_off"), "the reply was cut off", wants_reply=True)
    if reply.stop == "end" and not reply.calls and not reply.text.strip():
        return Note("incomplete", prompt("empty"), "the reply was empty", wants_reply=True)
    if reply.stop == "end" and not reply.calls and ends_with_written_call(reply.text):
        return Note("incomplete", prompt("call_as_text"), "a call was written as text", wants_reply=True)
    return None
