"""Approval mode: a cell waits for the user, who may be at any terminal."""

import asyncio
import json

from prime_tui.agent.prompts import prompt
from prime_tui.core.commands import Approve
from prime_tui.core.events import ApprovalAsked, Task, UserMessage
from prime_tui.core.moments import DENIED
from prime_tui.harness.reply_json import Malformed, object_in
from prime_tui.runtime.feature import Feature, SessionContext
from prime_tui.runtime.state import attention, settings
from prime_tui.store import StoreError, Tables
from prime_tui.store.change_feed import Change
from prime_tui.store.inbox import InboxItem
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line

_RECENT_PROMPTS = 3
_RESTORED = "its kernel has restarted. The variables are back, but not threads, tasks or changes to os.environ."


class Approvals(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._waiting: tuple[int, asyncio.Future[Approve]] | None = None

    async def before_cell(self, call_id: str, code: str) -> str | None:
        journal = self._context.journal
        why: str | None
        if journal.has_undecided_cell:
            why = self._why_again()
        elif journal.approval == "off":
            return None
        else:
            why = await self._risk_of(code) if journal.approval == "risky" else ""
        if why is None:
            return None
        answer = await self._ask(ApprovalAsked(call_id, code, why))
        return f"{DENIED} {answer.reason}".strip() if answer.verdict == "deny" else None

    async def carry_out_command(self, item: InboxItem) -> None:
        if not isinstance(answer := item.body, Approve):
            return
        if self._waiting is None or self._waiting[1].done() or answer.asked not in (None, self._waiting[0]):
            raise PrimeError("That cell is not waiting for approval.")
        decided = self._waiting[1]
        if answer.verdict == "allow_all":
            notice = "Approval is off for this tree. /approval turns it on."
            await self._store.write(lambda db: settings.set_approval(db, self._context.session, "off", notice))
        if not decided.done():
            decided.set_result(answer)

    def _why_again(self) -> str:
        """A cell that the last owner left to the user stays theirs to decide, so it is not judged again."""
        asked = (each.body for each in reversed(self._context.journal.events) if isinstance(each.body, ApprovalAsked))
        why = next((each.why for each in asked), "")
        if self._context.kernel.kernel_pid is None or why.startswith(_RESTORED):
            return why
        return f"{_RESTORED} Also, {why}" if why else _RESTORED

    async def _ask(self, asked: ApprovalAsked) -> Approve:
        root_id, decided = self._context.session.root_id, asyncio.Future[Approve]()

        def record(db: Tables) -> None:
            self._waiting = (attention.ask_approval(db, self._id, asked), decided)

        def is_still_wanted(db: Tables) -> bool:
            return db.trees.settings(root_id).approval != "off"

        try:
            with self._store.feed.subscribe("session", sessions=[root_id]) as changes:
                await self._store.write(record)
                self._context.journal.live.begin("waiting for your approval")
                decided.add_done_callback(lambda _: changes.offer(Change(root_id, "session")))
                while not decided.done() and await self._store.read(is_still_wanted):
                    await changes.next()
            return decided.result() if decided.done() else Approve("allow")
        finally:
            self._waiting = None
            if not self._context.journal.is_suspending:  # It tells the next owner that the cell never began.
                await self._store.write(lambda db: attention.approval_settled(db, self._id))

    async def _risk_of(self, code: str) -> str | None:
        def read(reply: str) -> str | None:
            verdict = object_in(reply, "risky")
            if not isinstance(verdict["risky"], bool):
                raise Malformed('"risky" must be true or false')
            return one_line(str(verdict.get("why") or "it looks risky"), 300) if verdict["risky"] else None

        self._context.journal.live.begin("judging a cell")
        session = self._context.journal.session
        aside = self._context.aside_model("approval")
        said = [
            each.body.text[:2000] for each in self._context.journal.events if isinstance(each.body, UserMessage | Task)
        ]
        question = json.dumps({"asked": said[-_RECENT_PROMPTS:], "directory": session.cwd, "code": code})
        try:
            if len(question) > await aside.room():
                return "it is too long to judge"
            return await aside.ask(prompt("risk"), question, read)
        except StoreError:
            raise
        except PrimeError as error:
            return f"it could not be judged: {error}"
