"""One agent's conversation."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from prime_tui.api import Session, SessionGone, Unanswered, View
from prime_tui.api.addressing import OWNER_CHECK_SECONDS
from prime_tui.api.since_last_visit import Digest
from prime_tui.api.types import Setup
from prime_tui.core.commands import parse_command
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.ui.dialogs.approval import decide_on_cell
from prime_tui.ui.dialogs.basic import Item, Picker
from prime_tui.ui.external_editor import edit_text
from prime_tui.ui.key_rebinding import Rebinding
from prime_tui.ui.notices import Notices
from prime_tui.ui.sending import send_line
from prime_tui.ui.slash import COMMANDS, find_command
from prime_tui.ui.style import MUTED, SPINNER_SECONDS, line
from prime_tui.ui.transcript.view import WINDOW, Bookmark, Transcript
from prime_tui.ui.widgets import status_lines
from prime_tui.ui.widgets.bar import Bar
from prime_tui.ui.widgets.completions import Choice, Completer
from prime_tui.ui.widgets.composer import Composer
from prime_tui.ui.widgets.key_hints import Hint, Hints
from prime_tui.ui.widgets.prompt import Prompt, Unsent
from prime_tui.ui.widgets.since_last_visit import SinceLastVisit

if TYPE_CHECKING:
    from prime_tui.ui.app import PrimeApp

# An Escape this soon after one that closed something is the same intention, not an interrupt.
ESCAPE_GUARD_SECONDS = 0.4
_SECOND_PRESS_SECONDS = 1.5
_FRAME_SECONDS = 1 / 15
_SKILLS_SECONDS = 0.3
_EMPTY = """
Say what you want done.

@path attaches a file, !command runs in your shell, / lists commands.
Limits (/budget): {}."""


@dataclass(frozen=True)
class ChatPosition:
    """How the user left a chat."""

    prompt: Unsent
    transcript: Bookmark


class ChatScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "escape"),
        Binding("ctrl+c", "cancel"),
        Binding("alt+left", "agents", "List the agents beside this one"),
        Binding("alt+down", "children", "List this agent's children"),
        Binding("ctrl+o", "expand", "Expand or fold all cells"),
        Binding("shift+tab", "walk", "Walk through cells"),
        Binding("ctrl+end", "latest", "Scroll to the latest"),
        Binding("ctrl+g", "editor", "Write the prompt in $EDITOR"),
        Binding("ctrl+r", "history", "Search earlier prompts"),
        Binding("ctrl+l", "app.refinements", "Review refinements"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
    ]
    app: "PrimeApp"

    def __init__(self, session: Session, view: View, setup: Setup, left_at: ChatPosition | None) -> None:
        super().__init__(name="chat")
        self.session = session
        self.view = view
        self.setup: Setup = setup
        self.transcript = Transcript(session.events_before, _EMPTY.format(view.limits))
        self._digest = SinceLastVisit(id="digest")
        self._left_at = left_at
        self._is_in_editor = False
        self.composer = Composer(session)
        self.prompt = self.composer.prompt
        self._python = setup.describe_python(view.info.cwd)
        self._window: int | None = None
        self._bars: list[Bar] = []
        self._commands: dict[str, Choice] = {}
        self._closed_at = self._cancelled_at = 0.0

    @property
    def _keys(self) -> Rebinding:
        return self.app.keys_on(self)

    def compose(self) -> ComposeResult:
        yield Bar(self._header, id="header")
        yield self.transcript
        yield Bar(self._shell_output, id="shell")
        yield Notices()
        yield Bar(
            lambda width: status_lines.status(
                self.view, self.transcript.is_following, self.app.attention, self._keys, width
            ),
            id="status",
        )
        yield Bar(lambda _: Text("\n", no_wrap=True).join(status_lines.automation_lines(self.view)), id="automation")
        yield self._digest
        yield self.composer
        yield Bar(lambda width: status_lines.strip(self.view, width), id="strip")
        yield Hints(self._hints)

    def on_mount(self) -> None:
        self.set_focus(self.prompt)
        self._bars = list(self.query(Bar))
        self._commands |= {n: Choice(f"/{n}", c.summary, not c.needs_argument) for n, c in sorted(COMMANDS.items())}
        self.prompt.completer = Completer(
            Path(self.view.info.cwd),
            self._commands,
            lambda name: COMMANDS[name].choices(self) if name in COMMANDS else [],
        )
        self._ticker = self.set_interval(SPINNER_SECONDS, self._tick, pause=True)
        if self._left_at:
            self.prompt.restore(self._left_at.prompt)
            self.transcript.go_to(self._left_at.transcript)
        self._show(self.view)
        self.app.perform(self._follow_until_deleted(), owner=self)
        self.call_after_refresh(lambda: self.app.perform(self._warm_up(), owner=self))
        self.call_after_refresh(lambda: self.app.perform(self._offer_skills(), owner=self))
        self.watch(self.transcript, "scroll_y", self._refresh_bars, init=False)

    def on_screen_resume(self) -> None:
        self._closed_at = time.monotonic()  # Escape may be what brought the user here.

    def on_descendant_focus(self) -> None:
        self._refresh_bars()

    def on_text_area_changed(self) -> None:
        self.query_one("#hints").refresh()

    def on_transcript_copy(self, event: Transcript.Copy) -> None:
        self.app.perform(self.app.copy(event.text))

    def on_prompt_unused_key(self, event: Prompt.UnusedKey) -> None:
        if event.name == "help":
            self.run_line("/help")
        elif event.name == "end_of_input":
            self.app.exit()
        elif event.name == "left":
            self.action_agents()
        elif event.name == "down":
            self.action_children()

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        self.transcript.follow()
        self.app.notices.clear_errors()
        self._digest.display = False
        if event.text:
            self.app.in_order(self._submit(event.text, event.queued))
        elif self.view.approval:
            self.app.in_order(decide_on_cell(self.app, self.session))
        elif self.view.info.queue_held or self.view.info.cut_short or self.view.info.paused or self.view.queue:
            self.app.in_order(self.session.carry_on())

    def run_line(self, text: str) -> None:
        self.app.in_order(self.send(text))

    def show_digest(self, digest: Digest) -> None:
        self._digest.show(digest)
        self.app.perform(self._digest.keep_current(digest, self.session), owner=self)

    def place(self) -> ChatPosition:
        return ChatPosition(self.prompt.unsent(), self.transcript.bookmark())

    def action_agents(self) -> None:
        self.app.lead_to(self.app.open_agents(self.view.info.parent_id, self.session.id))

    def action_children(self) -> None:
        if self.view.child_count:
            self.app.lead_to(self.app.open_agents(self.session.id))

    def action_escape(self) -> None:
        if self.composer.close_innermost() or self._digest.display:
            self._digest.display = False
            self._closed_at = time.monotonic()
            self._refresh_bars()
        elif self._is_busy and time.monotonic() - self._closed_at > ESCAPE_GUARD_SECONDS:
            self.app.in_order(self.session.interrupt())

    def action_cancel(self) -> None:
        if selected := self.prompt.selected_text:
            self.app.perform(self.app.copy(selected))
        elif self.prompt.text:
            self.prompt.fill("")
        elif self._is_busy:
            self.app.in_order(self.session.interrupt())
        elif time.monotonic() - self._cancelled_at < _SECOND_PRESS_SECONDS:
            self.app.exit()
        else:
            self._cancelled_at = time.monotonic()
            self.app.tell("Press Ctrl+C again to leave.", seconds=_SECOND_PRESS_SECONDS)

    def action_expand(self) -> None:
        self.transcript.toggle_all()

    def action_walk(self) -> None:
        if self.transcript.has_focus:
            self.prompt.focus()
        elif not self.transcript.start_walking():
            self.app.tell("There is no cell in sight to walk through.")

    def action_page(self, direction: int) -> None:
        self.transcript.page(direction)

    def action_latest(self) -> None:
        self.transcript.follow()

    def action_editor(self) -> None:
        async def edit() -> None:
            try:
                self.prompt.fill(await edit_text(self.app, self.prompt.full_text))
            finally:
                self._is_in_editor = False

        if not self._is_in_editor:
            self._is_in_editor = True
            self.app.perform(edit())

    def action_history(self) -> None:
        picker = Picker(
            "Earlier prompts", [Item(text) for text in self.prompt.past], empty="What you send will be here."
        )
        self.app.push_screen(picker, lambda text: self.prompt.fill(text) if text else None)

    @property
    def _is_busy(self) -> bool:
        return self.view.info.state == "running" or any(job.kind == "user" for job in self.view.jobs)

    async def _submit(self, text: str, queued: bool) -> None:
        chat = self.app.chat or self  # What is typed straight after /new is meant for the new session.
        try:
            await chat.send(text, queued)
        except Exception as error:
            if not isinstance(error, Unanswered):
                chat.composer.restore_text(text)
            raise
        await self.session.remember(text)

    async def send(self, text: str, queued: bool = False) -> None:
        found = None if parse_command(text) else find_command(text)
        if found is None:
            await send_line(self.session, text, queued=queued)
        elif queued:
            raise UsageError(f"{text.split(maxsplit=1)[0]} needs you here, so it cannot be queued. Enter runs it now.")
        else:
            await found[0].run(self, found[1])

    async def _follow_until_deleted(self) -> None:
        try:
            await self._follow()
        except SessionGone:
            self.app.tell(f"{self.view.info.name} was deleted.")
            self.app.in_order(self.app.open_agents(self.view.info.parent_id))

    async def _follow(self) -> None:
        with self.session.changes() as changes:
            while True:
                known = self.transcript.events[-1].id if self.transcript.events else 0
                view = await self.session.view(after=known, limit=WINDOW if self.transcript.is_following else -1)
                if view.info.branch_id != self.view.info.branch_id:
                    view = await self.session.view(limit=WINDOW)
                    self.transcript.clear()
                self._show(view)
                await asyncio.sleep(_FRAME_SECONDS)
                # What children are doing is not announced here, and is worth one look a second.
                is_live = self.view.info.state == "running" or any(
                    row.info.state == "running" for row in self.view.children
                )
                await changes.next(OWNER_CHECK_SECONDS if is_live else None)

    async def _warm_up(self) -> None:
        stored = await self.app.client.prompt_history()  # Prompts may be sent meanwhile.
        self.prompt.past = list(dict.fromkeys([*self.prompt.past, *stored]))
        with contextlib.suppress(PrimeError):  # The first prompt will report it, in the conversation.
            self._window = (await self.app.client.models.describe(self.view.info.model, self.setup)).context_window
        self._refresh_bars()

    async def _offer_skills(self) -> None:
        with self.app.client.changes("harness") as changes, contextlib.suppress(SessionGone):
            await self.session.harness.sync(watches=True)
            while True:
                skills = await self.session.harness.skill_summaries()
                for name in [each for each in self._commands if each.startswith("skill:")]:
                    del self._commands[name]
                self._commands |= {f"skill:{name}": Choice(f"/skill:{name}", note) for name, note in skills.items()}
                await changes.next()
                await asyncio.sleep(_SKILLS_SECONDS)

    def _show(self, view: View) -> None:
        if view.info.model != self.view.info.model:
            self._window = None
        self.view = view
        self.transcript.show(view.events, view.draft)
        self.composer.show(view)
        bars = {bar.id: bar for bar in self._bars}
        bars["automation"].styles.height = len(status_lines.automation_lines(view))
        bars["strip"].display = bool(view.jobs or view.children)
        bars["shell"].display = any(job.kind == "user" for job in view.jobs)
        (self._ticker.resume if view.info.state == "running" or view.jobs else self._ticker.pause)()
        self._refresh_bars()

    def _tick(self) -> None:
        for bar in self._bars:
            if bar.id in ("status", "strip", "shell"):
                bar.redraw()

    def _refresh_bars(self) -> None:
        for bar in self._bars:
            bar.redraw()

    def _header(self, width: int) -> Text:
        return status_lines.header(self.view, self.setup, self._python, self._window, width)

    def _shell_output(self, width: int) -> Text:
        jobs = [job for job in self.view.jobs if job.kind == "user"]
        output = self.session.job_output(jobs[-1], 3, self.setup) if jobs else ""
        return Text("\n", no_wrap=True).join(
            Text.assemble(("    │ ", MUTED), line(each)) for each in output.split("\n")
        )

    def _hints(self) -> Sequence[Hint | None]:
        if self.transcript.has_focus:
            return [("↑↓", "move"), ("enter", "expand"), ("c", "copy"), ("esc", "back")]
        if own := self.composer.hints:
            return own
        info, is_empty = self.view.info, not self.prompt.text
        is_running, is_stalled = info.state == "running", info.queue_held or info.cut_short or info.paused
        return [
            ("enter", "review the cell")
            if is_empty and self.view.approval
            else ("enter", "carry on" if is_empty and is_stalled else "steer" if is_running else "send"),
            ("tab", "queue") if self.prompt.can_queue else None,
            ("↑", "edit queue") if is_empty and self.view.queue else None,
            ("esc", "interrupt") if self._is_busy else None,
            ("←", "agents") if is_empty else None,
            ("↓", "children") if is_empty and self.view.child_count else None,
            None if is_empty else ("ctrl+j", "new line"),
            ("ctrl+o", "expand") if self.transcript.events else None,
            ("ctrl+p", "palette"),
            ("?", "keys") if is_empty else ("ctrl+g", "editor"),
        ]
