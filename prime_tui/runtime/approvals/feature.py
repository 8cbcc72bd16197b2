"""Approval mode: a cell waits for the user, who may be at any terminal."""

import asyncio
import json
from dataclasses import replace

from prime_tui.agent.journal import Journal
from prime_tui.agent.prompts import prompt
from prime_tui.core.commands import Approve
from prime_tui.core.events import ApprovalAsked, Notice, Task, UserMessage
from prime_tui.harness.reply_json import Malformed, object_in
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.context import SessionContext
from prime_tui.runtime.model.client import ModelClient
from prime_tui.runtime.model.side_calls import SideCall
from prime_tui.runtime.state.lifecycle import NEEDS_APPROVAL, stop_asking
from prime_tui.store import StoreError, Tables
from prime_tui.store.change_feed import Change
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line

_RECENT_PROMPTS = 3


class Approvals:
    def __init__(self, services: Services, site: SessionContext, journal: Journal, door: ModelClient) -> None:
        self._store = services.store
        self._site = site
        self._journal = journal
        self._door = door
        self._id, self._root_id = site.session.id, site.session.root_id
        self._waiting: tuple[int, asyncio.Future[Approve]] | None = None

    async def objection_to(self, call_id: str, code: str) -> str | None:
        """None once the cell may run."""
        if self._journal.approval == "off":
            return None
        why = await self._risk_of(code) if self._journal.approval == "risky" else ""
        if why is None:
            return None
        answer = await self._ask(ApprovalAsked(call_id, code, why))
        return f"Not run: the user denied it. {answer.reason}".strip() if answer.verdict == "deny" else None

    async def answer(self, answer: Approve) -> None:
        if self._waiting is None or self._waiting[1].done() or answer.asked not in (None, self._waiting[0]):
            raise PrimeError("That cell is not waiting for approval.")
        decided = self._waiting[1]
        if answer.verdict == "allow_all":
            await self._store.write(self._turn_off)
        if not decided.done():
            decided.set_result(answer)

    async def _ask(self, asked: ApprovalAsked) -> Approve:
        need, decided = f"{NEEDS_APPROVAL}{one_line(asked.code)}", asyncio.Future[Approve]()

        def record(db: Tables) -> None:
            self._waiting = (db.events.append(self._id, asked), decided)
            db.sessions.update(self._id, needs_user=need)

        def is_still_wanted(db: Tables) -> bool:
            return db.trees.settings(self._root_id).approval != "off"

        try:
            with self._store.feed.subscribe("session", sessions=[self._root_id]) as changes:
                await self._store.write(record)
                self._journal.live.begin("waiting for your approval")
                decided.add_done_callback(lambda _: changes.offer(Change(self._root_id, "session")))
                while not decided.done() and await self._store.read(is_still_wanted):
                    await changes.next()
            return decided.result() if decided.done() else Approve("allow")
        finally:
            self._waiting = None
            await self._store.write(lambda db: stop_asking(db, self._id))

    async def _risk_of(self, code: str) -> str | None:
        def read(reply: str) -> str | None:
            verdict = object_in(reply, "risky")
            if not isinstance(verdict["risky"], bool):
                raise Malformed('"risky" must be true or false')
            return one_line(str(verdict.get("why") or "it looks risky"), 300) if verdict["risky"] else None

        self._journal.live.begin("judging a cell")
        session = self._journal.session
        consultant = SideCall(self._door, self._site.setup.config.aside_model or session.model, "approval")
        said = [each.body.text[:2000] for each in self._journal.events if isinstance(each.body, UserMessage | Task)]
        question = json.dumps({"asked": said[-_RECENT_PROMPTS:], "directory": session.cwd, "code": code})
        try:
            if len(question) > await consultant.room():
                return "it is too long to judge"
            return await consultant.ask(prompt("risk"), question, read)
        except StoreError:
            raise
        except PrimeError as error:
            return f"it could not be judged: {error}"

    def _turn_off(self, db: Tables) -> None:
        db.trees.save_settings(self._root_id, replace(db.trees.settings(self._root_id), approval="off"))
        db.events.append(self._id, Notice("Approval is off for this tree. /approval turns it on."))
