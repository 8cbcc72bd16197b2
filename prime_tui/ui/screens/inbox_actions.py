"""Settling one entry of the Inbox, with the questions that this takes."""

from prime_tui.api.user_inbox import Entry
from prime_tui.core.events import ApprovalAsked
from prime_tui.core.questions import QuestionAsked
from prime_tui.support.errors import UsageError
from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.dialogs.approval import decide_on_cell
from prime_tui.ui.dialogs.basic import ConfirmDialog, InputDialog
from prime_tui.ui.dialogs.questions import settle_question
from prime_tui.ui.screens.agent_actions import AgentActions

_BUDGETS = {
    "tree": "The new budget of its whole tree, such as $20 or tokens 2m.",
    "goal": "The new budget of its goal, in tokens.",
    "share": "The new budget of this agent and its children, in tokens.",
}
_NOTE_LIMIT = 500


class InboxActions:
    def __init__(self, ui: UiContext, navigation: Navigation, entry: Entry) -> None:
        self._ui = ui
        self._navigation = navigation
        self._entry = entry
        self._inbox = ui.client.inbox
        self._name = entry.agent.name
        self._session = ui.client.session(entry.agent)

    async def settle(self) -> None:
        """What Enter does. It always shows a dialog, so that holding the key down settles nothing."""
        match self._entry.asked:
            case (_, ApprovalAsked()):
                await decide_on_cell(self._ui, self._session)
            case (asked_id, asked) if not isinstance(asked, ApprovalAsked):
                await settle_question(self._ui, self._session, self._name, asked_id, asked)
            case _ if self._entry.budget:
                await self._raise_budget()
            case _ if self._entry.cause == "work":
                await AgentActions(self._ui, self._navigation, self._entry.agent).diff()
            case _:
                await self._reply()

    async def choose(self, number: int) -> None:
        match self._entry.asked:
            case (asked_id, QuestionAsked(options=options, multiple=False)) if number <= len(options):
                await self._session.questions.answer([options[number - 1]], asked_id)
                self._ui.notices.post(f"Answered {self._name}: {options[number - 1]}")

    async def retry(self) -> None:
        if "retry" in self._entry.actions:
            await self._inbox.retry(self._entry)
            self._ui.notices.post(f"Retrying {self._name}.")

    async def merge(self) -> None:
        if "review" in self._entry.actions:
            await AgentActions(self._ui, self._navigation, self._entry.agent).merge()

    async def dismiss(self) -> None:
        if "stop" in self._entry.actions:
            note = "Its runs and jobs end, and so do those of the agents below it. Conversations and files stay."
            if await ConfirmDialog(self._ui, f"Stop {self._name}?", note, "stop").ask():
                await self._session.tree.stop()
        elif "dismiss" in self._entry.actions and await self._may_dismiss():
            await self._inbox.dismiss(self._entry)
            self._ui.notices.post(f"Dismissed the entry of {self._name}.")

    async def _may_dismiss(self) -> bool:
        if self._entry.kind != "question":
            return True
        note = "It is told to decide for itself, and to say what it assumed."
        return bool(await ConfirmDialog(self._ui, f"Leave {self._name} without an answer?", note, "go on").ask())

    async def _reply(self) -> None:
        title, note, hint = f"Have {self._name} go on", self._entry.text[:_NOTE_LIMIT], "Optional: tell it something"
        text = await InputDialog(self._ui, title, note, placeholder=hint).ask()
        if text:
            await self._session.remember(text)
        if text is not None:
            await self._inbox.retry(self._entry, text)

    async def _raise_budget(self) -> None:
        title, note = f"Raise the budget of {self._name}", _BUDGETS[self._entry.budget or "tree"]
        amount: str | None = await self._inbox.doubled_budget(self._entry)
        error = ""
        while amount := await InputDialog(self._ui, title, note, verb="raise", value=amount or "", error=error).ask():
            try:
                await self._inbox.raise_budget(self._entry, amount)
            except UsageError as problem:
                error = str(problem)
            else:
                self._ui.notices.post(f"The budget of {self._name} is now {amount}.")
                return
