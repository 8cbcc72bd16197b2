"""What the Agents View can do to the selected agent alone, whatever is marked."""

from prime_tui.api import SessionInfo
from prime_tui.support.text import plural
from prime_tui.ui.changes.actions import ChangesActions
from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.dialogs.approval import decide_on_cell
from prime_tui.ui.dialogs.basic import ConfirmDialog, InputDialog


class AgentActions:
    def __init__(self, ui: UiContext, navigation: Navigation, info: SessionInfo) -> None:
        self._ui = ui
        self._navigation = navigation
        self._info = info
        self._session = ui.client.session(info)

    async def approve(self) -> None:
        await decide_on_cell(self._ui, self._session)

    async def rename(self) -> None:
        if name := await InputDialog(self._ui, "Rename", verb="rename", value=self._info.name).ask():
            await self._session.rename(name)

    async def delete(self) -> None:
        below = await self._descendants()
        note = "Their conversations cannot be brought back." if below else "Its conversation cannot be brought back."
        note = "\n".join([note, *await self._session.tree.work_to_keep()])
        if await ConfirmDialog(self._ui, f"Delete {self._info.name}{below}?", note, "delete").ask():
            await self._session.tree.delete()
            if kept := await self._session.tree.kept_work():
                self._ui.notices.post(" ".join(kept))

    async def diff(self) -> None:
        await self._navigation.open_changes(lambda: self._ui.client.reviews.of_agent(self._session))

    async def merge(self) -> None:
        """Without what the user has left out in a review."""
        await ChangesActions(
            self._ui, self._navigation, await self._ui.client.reviews.of_worktree(self._session)
        ).merge()

    async def _descendants(self) -> str:
        count = await self._session.tree.size() - 1
        return f" and its {plural(count, 'descendant')}" if count else ""
