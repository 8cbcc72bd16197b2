"""What the Agents View can do to an agent. Each asks first where it reaches further than the eye."""

from typing import TYPE_CHECKING

from prime_tui.api import Session
from prime_tui.store.sessions import SessionInfo
from prime_tui.text import plural
from prime_tui.ui.approval import decide_on_cell
from prime_tui.ui.screens.dialogs import Ask, Confirm, diff_page

if TYPE_CHECKING:
    from prime_tui.ui.app import PrimeApp


class AgentActions:
    def __init__(self, app: "PrimeApp", info: SessionInfo) -> None:
        self._app = app
        self._info = info
        self._session: Session = app.client.session(info)

    async def approve(self) -> None:
        await decide_on_cell(self._app, self._session)

    async def rename(self) -> None:
        if name := await Ask("Rename", verb="rename", value=self._info.name).ask(self._app):
            await self._session.rename(name)

    async def pause(self) -> None:
        tree = self._session.tree
        await (tree.unpause() if (await self._session.info()).paused else tree.pause())

    async def stop(self) -> None:
        below = await self._descendants()
        question = Confirm(
            f"Stop {self._info.name}{below}?", "Runs and jobs end. Conversations and files stay.", "stop"
        )
        if not below or await question.ask(self._app):
            await self._session.tree.stop()

    async def delete(self) -> None:
        note = (
            "Their conversations cannot be brought back."
            if (below := await self._descendants())
            else "Its conversation cannot be brought back."
        )
        if branches := await self._session.tree.unmerged_branches():
            note += f"\nUnmerged work will be kept on: {', '.join(branches)}"
        if self._info.worktree:
            note += "\nFiles in its worktree that git ignores are deleted."
        if await Confirm(f"Delete {self._info.name}{below}?", note, "delete").ask(self._app):
            await self._session.tree.delete()

    async def diff(self) -> None:
        await self._app.push_screen(diff_page(f"Changes of {self._info.name}", await self._session.tree.diff()))

    async def merge(self) -> None:
        files = (await self._session.tree.diff()).count("\ndiff --git ") + 1
        note = (
            f"Changes to {plural(files, 'file')} go into its parent's files, uncommitted. A conflict changes nothing."
        )
        if await Confirm(f"Merge {self._info.name}?", note, "merge").ask(self._app):
            self._app.tell((await self._session.tree.merge()).rpartition("\n")[2].strip())

    async def _descendants(self) -> str:
        count = await self._session.tree.size() - 1
        return f" and its {plural(count, 'descendant')}" if count else ""
