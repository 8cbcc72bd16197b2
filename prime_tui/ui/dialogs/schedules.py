"""Every heartbeat and schedule, of every session."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from prime_tui.api import SessionInfo, automation_text
from prime_tui.core.goals import Schedule
from prime_tui.core.when import EXAMPLES, parse_when
from prime_tui.support.text import plural
from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.dialogs.basic import ConfirmDialog, Dialog, InputDialog, ask_until_valid
from prime_tui.ui.style import ACCENT, MUTED, WARNING, line, literal, spread
from prime_tui.ui.widgets.key_hints import Hint
from prime_tui.ui.widgets.rows import Rows

Row = tuple[Schedule, SessionInfo, bool]


class _ScheduleRows(Rows[Row]):
    def _key(self, row: Row) -> str:
        return str(row[0].id)

    def _line(self, row: Row, is_selected: bool, width: int) -> Text:
        schedule, session, has_owner = row
        glyph = ("‖", MUTED) if schedule.next_run is None else ("♥", ACCENT) if has_owner else ("!", WARNING)
        name, when = line(session.name, "bold" if is_selected else ""), line(schedule.when.text)
        for each in (name, when):
            each.truncate(14, overflow="ellipsis", pad=True)
        left = Text.assemble(glyph, " ", name, " ", when, " ", line(schedule.label or schedule.instruction, MUTED))
        right = line(f"{automation_text.next_run(*row)} · {automation_text.cost_so_far(schedule)}", MUTED)
        return spread(left, right, width)


class SchedulesDialog(Dialog[None]):
    NAME = "schedules"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "act('open')"),
        Binding("e", "act('text')"),
        Binding("w", "act('when')"),
        Binding("p", "act('pause')"),
        Binding("tab", "act('delivery')", priority=True),
        Binding("x,delete", "act('cancel')"),
    ]

    def __init__(self, ui: UiContext, navigation: Navigation) -> None:
        super().__init__(ui, "Heartbeats and schedules", escape="close")
        self._navigation = navigation
        self._rows = _ScheduleRows(id="schedules")
        self._rows.empty_text = "None yet. In a chat: /heartbeat every 10m check the build"
        self._facts = Static(id="schedule-facts")

    def body(self) -> ComposeResult:
        yield self._rows
        yield self._facts

    def hints(self) -> Sequence[Hint | None]:
        if self._rows.selected is None:
            return super().hints()
        pause = ("p", "pause" if self._rows.selected[0].next_run else "resume")
        edits = [("e", "edit"), ("w", "when"), pause, ("x", "delete"), ("enter", "chat"), ("tab", "steer/later")]
        return [*edits, *super().hints()]

    async def on_mount(self) -> None:
        self._rows.show(await self._ui.client.schedules())
        self._ui.tasks.start(self._follow(), owner=self)

    def on_rows_selected(self) -> None:
        self._facts.display = self._rows.selected is not None
        self.hint_bar.redraw()
        if self._rows.selected is None:
            return
        schedule = self._rows.selected[0]
        facts = [f"{schedule.id}: set by {'you' if schedule.is_users else 'the agent'}"]
        facts += [schedule.delivery.replace("_", "-"), plural(schedule.runs, "run")]
        if schedule.next_run:
            facts.append(f"next {automation_text.local_time(schedule.next_run)}")
        self._facts.update(Text("\n").join([line(" · ".join(facts), MUTED), literal(schedule.instruction[:1000])]))

    def on_rows_opened(self) -> None:
        self.action_act("open")

    def action_act(self, verb: str) -> None:
        if row := self._rows.selected:
            self._ui.tasks.in_order(self._act(verb, row[0], row[1]))

    async def _act(self, verb: str, schedule: Schedule, info: SessionInfo) -> None:
        session = self._ui.client.session(info)
        controls = session.schedules
        match verb:
            case "open":
                await self._navigation.open_chat(session)
                await session.attach()
            case "text":
                if text := await InputDialog(self._ui, "What it sends", verb="save", value=schedule.instruction).ask():
                    await controls.change(schedule.id, instruction=text)
            case "when":
                note, old = f"Such as {EXAMPLES}.", schedule.when.text
                if when := await ask_until_valid(self._ui, "When", note, lambda t: parse_when(t, controls.now()), old):
                    await controls.change(schedule.id, when=when)
            case "pause":
                await controls.change(schedule.id, paused=schedule.next_run is not None)
            case "delivery":
                await controls.change(schedule.id, delivery="follow_up" if schedule.delivery == "steer" else "steer")
            case "cancel":
                title = f"Delete schedule {schedule.id}?"
                if await ConfirmDialog(self._ui, title, schedule.instruction[:300], "delete").ask():
                    await controls.cancel(schedule.id)

    async def _follow(self) -> None:
        with self._ui.client.changes("schedules") as changes:
            while True:
                self._rows.show(await self._ui.client.schedules())
                self.on_rows_selected()
                await changes.next(1)
