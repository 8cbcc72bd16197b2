"""One agent's conversation."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from prime_tui.api import Session, SessionGone, Unanswered, View
from prime_tui.api.addressing import OWNER_CHECK_SECONDS
from prime_tui.api.since_last_visit import Digest
from prime_tui.api.slash_commands import COMMANDS, parse_in
from prime_tui.api.types import Setup
from prime_tui.support.errors import PrimeError
from prime_tui.ui.context import ChatContext, Navigation, UiContext
from prime_tui.ui.dialogs.approval import decide_on_cell
from prime_tui.ui.dialogs.basic import Item, Page, Picker
from prime_tui.ui.dialogs.learning_offer import offer_to_learn
from prime_tui.ui.dialogs.queue_transfer import transfer_item
from prime_tui.ui.external_editor import edit_text
from prime_tui.ui.image_paste import paste_image
from prime_tui.ui.notices import NoticeLines
from prime_tui.ui.screens import chat_hints
from prime_tui.ui.screens.chat_commands import OfferedCommands
from prime_tui.ui.screens.chat_frame import Frame
from prime_tui.ui.screens.chat_reading import Reading
from prime_tui.ui.style import SPINNER_SECONDS
from prime_tui.ui.transcript.view import WINDOW, Bookmark, Transcript
from prime_tui.ui.widgets.completions import Completer
from prime_tui.ui.widgets.composer import Composer
from prime_tui.ui.widgets.find_box import FindBox
from prime_tui.ui.widgets.progress_lines import progress_in_full
from prime_tui.ui.widgets.prompt import Prompt, Unsent
from prime_tui.ui.widgets.since_last_visit import SinceLastVisit

# An Escape this soon after one that closed something is the same intention, not an interrupt.
ESCAPE_GUARD_SECONDS = 0.4
_SECOND_PRESS_SECONDS = 1.5
_FRAME_SECONDS = 1 / 15
_EMPTY = """
Say what you want done.

@path attaches a file, !command runs in your shell, / lists commands.
Limits (/budget): {}."""


@dataclass(frozen=True)
class ChatPosition:
    """How the user left a chat."""

    prompt: Unsent | None = None
    transcript: Bookmark | None = None
    last_seen: int = 0
    """The newest event that there was."""


class ChatScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "escape"),
        Binding("ctrl+c", "cancel"),
        Binding("alt+left", "agents", "List the agents beside this one"),
        Binding("alt+down", "children", "List this agent's children"),
        Binding("alt+up", "parent", "Open the parent's chat"),
        Binding("alt+pagedown", "sibling(1)", "Open the next sibling's chat"),
        Binding("alt+pageup", "sibling(-1)", "Open the previous sibling's chat"),
        Binding("ctrl+f", "find", "Find in the conversation"),
        Binding("ctrl+up", "to_prompt(-1)", "Jump to the previous prompt, or to where you left off"),
        Binding("ctrl+down", "to_prompt(1)", "Jump to the next prompt"),
        Binding("f8", "to_failure(-1)", "Jump to the previous failure"),
        Binding("shift+f8", "to_failure(1)", "Jump to the next failure"),
        Binding("f3", "pager", "Open an output in the pager"),
        Binding("ctrl+t", "progress", "Show the checklist and the goal in full"),
        Binding("ctrl+v", "paste_image", "Paste an image from the clipboard"),
        Binding("ctrl+o", "expand", "Expand or fold all cells"),
        Binding("shift+tab", "walk", "Walk through cells"),
        Binding("ctrl+end", "latest", "Scroll to the latest"),
        Binding("ctrl+g", "editor", "Write the prompt in $EDITOR"),
        Binding("ctrl+r", "history", "Search earlier prompts"),
        Binding("ctrl+l", "refinements", "Review refinements"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
    ]

    def __init__(
        self,
        ui: UiContext,
        navigation: Navigation,
        session: Session,
        view: View,
        setup: Setup,
        left_at: ChatPosition,
        current_chat: Callable[[], "ChatScreen | None"],
    ) -> None:
        super().__init__(name="chat")
        self._ui = ui
        self._navigation = navigation
        self._current_chat = current_chat
        self.session = session
        self.view = view
        self.setup = setup
        self.transcript = Transcript(session.events_before, _EMPTY.format(view.limits))
        if view.events and 0 < left_at.last_seen < view.events[-1].id:
            self.transcript.left_off = left_at.last_seen
        self._digest = SinceLastVisit(id="digest")
        self._left_at = left_at
        self._is_in_editor = False
        self.composer = Composer(session, ui.tasks, lambda item: transfer_item(ui, session, item))
        self.prompt = self.composer.prompt
        self.prompt.takes_images = True
        self._reading = Reading(ui, session, self.transcript, self.prompt, self._redraw)
        self._frame = Frame(ui, view, setup, self.transcript, self.composer, self._reading)
        self.offered = OfferedCommands(ui, session)
        self._closed_at = self._cancelled_at = 0.0

    def compose(self) -> ComposeResult:
        yield self._frame.header
        yield self.transcript
        yield self._frame.shell
        yield NoticeLines(self._ui.notices)
        yield self._frame.status
        yield self._frame.progress
        yield self._digest
        yield self.composer
        yield self._reading.box
        yield self._frame.strip
        yield self._frame.hints

    def on_mount(self) -> None:
        self.set_focus(self.prompt)
        self.prompt.completer = Completer(Path(self.view.info.cwd), self.offered.choices, self._arguments_of)
        self._ticker = self.set_interval(SPINNER_SECONDS, self._frame.tick, pause=True)
        if self._left_at.prompt:
            self.prompt.restore(self._left_at.prompt)
        if self._left_at.transcript:
            self.transcript.go_to(self._left_at.transcript)
        self._show(self.view)
        self._ui.tasks.start(self._follow_until_deleted(), owner=self)
        self.call_after_refresh(lambda: self._ui.tasks.start(self._warm_up(), owner=self))
        self.call_after_refresh(lambda: self._ui.tasks.start(self.offered.follow(), owner=self))
        self.call_after_refresh(lambda: self._ui.tasks.start(self._frame.keep_counting(), owner=self))
        self.watch(self.transcript, "scroll_y", self._redraw, init=False)

    def on_screen_resume(self) -> None:
        self._closed_at = time.monotonic()  # Escape may be what brought the user here.
        self._reading.set_watched(self.app.app_focus)

    def on_screen_suspend(self) -> None:
        self._reading.set_watched(False)

    def on_resize(self) -> None:
        self._frame.show(self.view)

    def on_descendant_focus(self) -> None:
        if self.focused is not self._reading.box:
            self._reading.stop_finding()
        self._redraw()

    def on_input_changed(self) -> None:
        self._reading.find(0)

    def on_input_submitted(self) -> None:
        self._reading.find(-1)

    def on_find_box_stepped(self, event: FindBox.Stepped) -> None:
        self._reading.find(event.step)

    def on_text_area_changed(self) -> None:
        self._frame.hints.refresh()

    def on_transcript_copy(self, event: Transcript.Copy) -> None:
        self._ui.tasks.start(self._ui.copy(event.text))

    def on_prompt_image_wanted(self) -> None:
        self.action_paste_image()

    def on_prompt_unused_key(self, event: Prompt.UnusedKey) -> None:
        if event.name == "help":
            self._ui.tasks.in_order(self.send("/help"))
        elif event.name == "end_of_input":
            self.app.exit()
        elif event.name == "left":
            self.action_agents()
        elif event.name == "down":
            self.action_children()

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        self.transcript.follow()
        self._ui.notices.clear_errors()
        self._digest.display = False
        if event.text:
            self._ui.tasks.in_order(self._submit(event))
        elif event.interrupts:
            self._ui.tasks.in_order(self._send_queue_now())
        elif self.view.approval:
            self._ui.tasks.in_order(decide_on_cell(self._ui, self.session))
        elif question := self.view.question:
            from prime_tui.ui.dialogs.questions import settle_question

            self._ui.tasks.in_order(settle_question(self._ui, self.session, self.view.info.name, *question))
        elif self.view.info.queue_held or self.view.info.cut_short or self.view.info.paused or self.view.queue:
            self._ui.tasks.in_order(self.session.carry_on())
        elif self.view.moments:
            self._ui.tasks.in_order(offer_to_learn(self._ui, self.session, self.view.moments, self.setup.config.refine))

    async def send(self, text: str, queued: bool = False) -> None:
        from prime_tui.ui.slash import dispatch  # Imported late, with every dialog, so that a launch is quicker.

        await dispatch.run_line(self._for_commands(), text, queued)

    def browse_tree(self, at: int) -> None:
        from prime_tui.ui.slash import branches

        self._ui.tasks.in_order(branches.browse_tree(self._for_commands(), at))

    def show_digest(self, digest: Digest) -> None:
        self._digest.show(digest)
        self._ui.tasks.start(self._digest.keep_current(digest, self.session), owner=self)

    def set_window_focus(self, has_focus: bool) -> None:
        self._reading.set_watched(has_focus and self.is_active)

    def position(self) -> ChatPosition:
        return ChatPosition(self.prompt.unsent(), self.transcript.bookmark())

    def action_agents(self) -> None:
        self._ui.tasks.before_next_key(self._navigation.open_agents(self.view.info.parent_id, self.session.id))

    def action_children(self) -> None:
        if self.view.child_count:
            self._ui.tasks.before_next_key(self._navigation.open_agents(self.session.id))

    def action_parent(self) -> None:
        if self.view.ancestors:
            self._ui.tasks.before_next_key(self._navigation.open_chat(self._ui.client.session(self.view.ancestors[-1])))
        else:
            self._ui.notices.post("This agent has no parent.")

    def action_sibling(self, step: int) -> None:
        async def go() -> None:
            if sibling := await self.session.sibling(step):
                await self._navigation.open_chat(self._ui.client.session(sibling))
            else:
                self._ui.notices.post("This agent has no siblings.")

        self._ui.tasks.before_next_key(go())

    def action_find(self) -> None:
        if self._reading.is_finding:
            self._reading.find(-1)
        else:
            self._reading.start_finding()

    def action_to_prompt(self, step: int) -> None:
        self._ui.tasks.before_next_key(self._reading.to_prompt(step))

    def action_to_failure(self, step: int) -> None:
        self._ui.tasks.before_next_key(self._reading.to_failure(step))

    def action_pager(self) -> None:
        self._ui.tasks.before_next_key(self._reading.open_pager())

    async def action_progress(self) -> None:
        if table := progress_in_full(self.view):
            await Page(self._ui, self.view.info.name, table).open()
        else:
            self._ui.notices.post("This agent has no checklist, goal or heartbeat.")

    def action_transfer(self) -> None:
        if not self.view.queue:
            self._ui.notices.post("Nothing is queued.")
            return
        if not self.composer.queue.has_focus:
            self.composer.queue.enter()
        self.composer.queue.action_ask("transfer")

    def action_paste_image(self) -> None:
        self._ui.tasks.before_next_key(paste_image(self._ui, self.prompt))

    async def action_refinements(self) -> None:
        await self._navigation.open_refinements()

    def action_escape(self) -> None:
        if self._reading.stop_finding() or self.composer.close_innermost() or self._digest.display:
            self._digest.display = False
            self._closed_at = time.monotonic()
            self._redraw()
        elif self._is_busy and time.monotonic() - self._closed_at > ESCAPE_GUARD_SECONDS:
            self._ui.tasks.in_order(self.session.interrupt())

    def action_cancel(self) -> None:
        if self._reading.is_finding:
            self.action_escape()
        elif selected := self.prompt.selected_text:
            self._ui.tasks.start(self._ui.copy(selected))
        elif self.prompt.text:
            self.prompt.fill("")
        elif self._is_busy:
            self._ui.tasks.in_order(self.session.interrupt())
        elif time.monotonic() - self._cancelled_at < _SECOND_PRESS_SECONDS:
            self.app.exit()
        else:
            self._cancelled_at = time.monotonic()
            self._ui.notices.post("Press Ctrl+C again to leave.", seconds=_SECOND_PRESS_SECONDS)

    def action_expand(self) -> None:
        self.transcript.toggle_all()

    def action_walk(self) -> None:
        if self.transcript.has_focus:
            self.prompt.focus()
        elif not self.transcript.start_walking():
            self._ui.notices.post("There is no cell in sight to walk through.")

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
            self._ui.tasks.start(edit())

    def action_history(self) -> None:
        items = [Item(text) for text in self.prompt.past]
        picker = Picker(self._ui, "Earlier prompts", items, empty="What you send will be here.")
        self.app.push_screen(picker, lambda text: self.prompt.fill(text) if text else None)

    @property
    def _is_busy(self) -> bool:
        return chat_hints.can_interrupt(self.view)

    async def _send_queue_now(self) -> None:
        if not (await self.session.view(limit=0)).queue:
            raise PrimeError("There is nothing to send. Type a prompt first.")
        await self.session.interrupt_and_send()

    async def _submit(self, event: Prompt.Submitted) -> None:
        text = event.text
        chat = self._current_chat() or self  # What is typed straight after /new is meant for the new session.
        try:
            if event.interrupts and await parse_in(chat.session, text) is None:
                await chat.session.interrupt_and_send(text)
            else:
                await chat.send(text, event.queued)
        except Exception as error:
            if not isinstance(error, Unanswered):
                chat.composer.restore_text(text)
            raise
        await self.session.remember(text)

    def _for_commands(self) -> ChatContext:
        events, restore_text = self.transcript.events, self.composer.restore_text
        return ChatContext(self._ui, self._navigation, self.session, self.view, self.setup, events, restore_text)

    def _arguments_of(self, name: str) -> Sequence[str]:
        known_here = {"theme": list(self._ui.themes.palettes), "model": self.setup.config.named_models()}
        return known_here.get(name, COMMANDS[name].completions if name in COMMANDS else [])

    async def _follow_until_deleted(self) -> None:
        try:
            await self._follow()
        except SessionGone:
            self._ui.notices.post(f"{self.view.info.name} was deleted.")
            self._ui.tasks.in_order(self._navigation.open_agents(self.view.info.parent_id))

    async def _follow(self) -> None:
        with self.session.changes() as changes:
            while True:
                known = self.transcript.events[-1].id if self.transcript.events else 0
                view = await self.session.view(after=known, limit=WINDOW if self.transcript.is_following else -1)
                if view.info.branch_id != self.view.info.branch_id:
                    view = await self.session.view(limit=WINDOW)
                    self.transcript.clear()
                self._show(view)
                await changes.rest(_FRAME_SECONDS)
                # This feed does not carry what children are doing, so look once a second while any runs.
                is_live = "running" in (view.info.state, *(row.info.state for row in view.children))
                await changes.next(OWNER_CHECK_SECONDS if is_live else None)

    async def _warm_up(self) -> None:
        stored = await self._ui.client.prompt_history()  # Prompts may be sent meanwhile.
        self.prompt.past = list(dict.fromkeys([*self.prompt.past, *stored]))
        await self._frame.look_up_window()

    def _show(self, view: View) -> None:
        self.view = view
        self.transcript.show(view.events, view.draft)
        self.composer.show(view)
        self._frame.show(view)
        (self._ticker.resume if view.info.state == "running" or view.jobs else self._ticker.pause)()

    def _redraw(self) -> None:
        self._frame.redraw()
