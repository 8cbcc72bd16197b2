"""The bottom of a chat: the queue, the prompt, and editing a queued item in the prompt."""

from collections.abc import Callable, Coroutine
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalGroup

from prime_tui.api import InboxItem, Session, UserMessage, View
from prime_tui.api.slash_commands import parse_for_inbox
from prime_tui.api.types import Payload
from prime_tui.core.events import RunEnded, ShellRan
from prime_tui.support.errors import PrimeError
from prime_tui.ui.task_runner import TaskRunner, Work
from prime_tui.ui.widgets.completions import CompletionList
from prime_tui.ui.widgets.key_hints import Hint
from prime_tui.ui.widgets.prompt import Prompt
from prime_tui.ui.widgets.queue import QueueList, typed_form


class Composer(VerticalGroup):
    def __init__(
        self, session: Session, tasks: TaskRunner, transfer: Callable[[InboxItem], Work] | None = None
    ) -> None:
        """`transfer` moves a queued item to another agent, on a screen that offers that."""
        super().__init__()
        self.queue = QueueList()
        self.completions = CompletionList()
        self.prompt = Prompt(self.completions)
        self.session = session
        self._tasks = tasks
        self._transfer = transfer
        self._agent_is_busy = False

    def compose(self) -> ComposeResult:
        yield self.queue
        yield self.completions
        yield self.prompt

    @property
    def hints(self) -> list[Hint]:
        """Empty unless something here has taken over the keys."""
        if self.queue.has_focus:
            hints = [("enter", "edit"), ("shift+↑↓", "move"), ("tab", "steer/later"), ("del", "drop")]
            return [*hints, *([("→", "agent")] if self._transfer else []), ("esc", "back")]
        if self.completions.offer:
            return [("tab", "complete"), ("↑↓", "choose"), ("esc", "close")]
        return [("enter", "save"), ("esc", "keep it as it was")] if self.queue.editing else []

    def show(self, view: View) -> None:
        had_focus = self.queue.has_focus
        self.queue.show(view.queue, view.info.queue_held)
        agent_is_busy = view.info.state == "running" or bool(view.queue) or bool(view.jobs)
        # An unchanged view may predate the prompt that was just sent, so it must not turn queueing off again.
        if agent_is_busy != self._agent_is_busy or any(
            isinstance(each.body, RunEnded | ShellRan) for each in view.events
        ):
            self.prompt.can_queue = self._agent_is_busy = agent_is_busy
        if had_focus and not view.queue:
            self.prompt.focus()

    def close_innermost(self) -> bool:
        """What Escape does first. False if nothing was open."""
        if self.prompt.close_completions():
            return True
        if self.queue.editing:
            self.prompt.fill("")
            self._tasks.in_order(self._finish_edit(self._stop_editing(), None))
        elif not self.prompt.has_focus:
            self.prompt.focus()
        else:
            return False
        return True

    def restore_text(self, text: str) -> None:
        """Put text that could not be sent back in the prompt, before anything that has been typed since."""
        self.prompt.can_queue = self._agent_is_busy
        self.prompt.fill("\n".join(filter(None, [text, self.prompt.text])))

    def on_key(self, event: events.Key) -> None:
        """Text typed while the queue has the focus goes to the prompt."""
        if self.queue.has_focus and event.is_printable and event.character:
            event.stop()
            self.prompt.insert(event.character)
            self.prompt.focus()

    def on_completion_list_clicked(self) -> None:
        self.prompt.accept_completion()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self.prompt.focus()
        self.prompt.post_message(events.Paste(event.text))

    def on_prompt_unused_key(self, event: Prompt.UnusedKey) -> None:
        if event.name == "up":
            event.stop()
            self._tasks.before_next_key(self._go_up())

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        if self.queue.editing:
            event.stop()
            self._tasks.in_order(self._finish_edit(self._stop_editing(), event.text, event.interrupts))

    def on_queue_list_asked(self, event: QueueList.Asked) -> None:
        queue, item = self.session.queue, event.item
        match event.change:
            case "leave":
                self.prompt.focus()
            case "edit":
                self.queue.editing = item
                self.prompt.fill(typed_form(item))
                self.prompt.focus()
                self._tasks.in_order(queue.hold_for_edit(True))
            case "drop":
                self._tasks.before_next_key(self._change(queue.drop(item.id)))
            case "retype":
                self._tasks.before_next_key(self._change(queue.retype(item.id)))
            case "transfer" if self._transfer:
                self._tasks.before_next_key(self._transfer(item))
            case "sooner" | "later":
                self._tasks.before_next_key(self._change(queue.move(item.id, -1 if event.change == "sooner" else 1)))

    async def _go_up(self) -> None:
        await self._refresh_queue()
        if self.queue.items and not self.queue.editing:
            self.queue.enter()
        else:
            self.prompt.recall(0)

    async def _change(self, change: Coroutine[Any, Any, bool]) -> None:
        if not await change:
            raise PrimeError("That is no longer in the queue.")
        await self._refresh_queue()

    async def _refresh_queue(self) -> None:
        """The next key must act on the queue as it is, and the chat's next refresh may be a frame away."""
        self.show(await self.session.view(limit=0))

    def _stop_editing(self) -> InboxItem:
        item, self.queue.editing = self.queue.editing, None
        assert item
        self.queue.refresh(layout=True)
        return item

    async def _finish_edit(self, item: InboxItem, text: str | None, interrupts: bool = False) -> None:
        queue = self.session.queue
        try:
            body = await self._rewritten(item, text) if text else None
        except PrimeError:
            self.queue.editing = item
            self.queue.refresh(layout=True)  # It may have been drawn as not being edited while the text was checked.
            self.restore_text(text or "")
            raise
        is_saved = text is None or await (queue.edit(item.id, body) if body else queue.drop(item.id))
        await queue.hold_for_edit(False)
        if not is_saved:
            self.restore_text(text or "")
            raise PrimeError("That message was delivered before your edit. Your new text is in the prompt.")
        if interrupts and body:
            await self.session.interrupt_and_send()

    async def _rewritten(self, item: InboxItem, text: str) -> Payload:
        """Files that were attached without a mention, as on the command line, stay attached."""
        if command := await parse_for_inbox(self.session, text):
            await self.session.check(command)
            return command
        old = item.body if isinstance(item.body, UserMessage) else UserMessage("")
        names = [*(file.path for file in old.files), *(image.name for image in old.images)]
        return await self.session.compose(text, [name for name in names if name not in old.text])
