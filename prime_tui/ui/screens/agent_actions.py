"""What the Agents View can do to the selected agent alone, whatever is marked."""

from prime_tui.api import SessionInfo
from prime_tui.support.text import first_lines, plural
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.approval import decide_on_cell
from prime_tui.ui.dialogs.basic import ChoiceDialog, ConfirmDialog, InputDialog, diff_page
from prime_tui.ui.style import WARNING, literal


class AgentActions:
    def __init__(self, ui: UiContext, info: SessionInfo) -> None:
        self._ui = ui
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
        await diff_page(self._ui, f"Changes of {self._info.name}", await self._session.tree.diff()).open()

    async def merge(self) -> None:
        tree, name = self._session.tree, self._info.name
        preview = await tree.merge_preview()
        if not preview.has_work:
            self._ui.notices.post(f"{name} has nothing to merge.")
            return
        summary = f"Changes to {plural(len(preview.changes), 'file')} go into its parent's files, uncommitted."
        if preview.conflicts:
            conflicts = (literal(f"\n{each.path}\n{each.description}") for each in preview.conflicts)
            heading = literal(f"It conflicts with its parent in {plural(len(preview.conflicts), 'file')}.", WARNING)
            choices = {"m": "merge with markers", "r": f"have {name} resolve it"}
            choice = await ChoiceDialog(self._ui, f"Merge {name}?", choices, heading, *conflicts).ask()
        else:
            note = "\n".join([summary, *first_lines(preview.changes), "/undo in its parent's chat takes them back."])
            choice = "m" if await ConfirmDialog(self._ui, f"Merge {name}?", note, "merge").ask() else None
        if choice == "r":
            await tree.resolve()
        elif choice == "m":
            report = await tree.merge(markers=bool(preview.conflicts), plan=preview.digest)
            self._ui.notices.post(report.rpartition("\n")[2].strip())

    async def _descendants(self) -> str:
        count = await self._session.tree.size() - 1
        return f" and its {plural(count, 'descendant')}" if count else ""
