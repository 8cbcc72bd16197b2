"""The bottom of a chat: the queue, the prompt, and editing the one in the other."""

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalGroup

from prime_tui.api import InboxItem, Session, View
from prime_tui.core.events import RunEnded, ShellRan
from prime_tui.support.errors import PrimeError
from prime_tui.ui.sending import rewritten
from prime_tui.ui.widgets.completions import CompletionList
from prime_tui.ui.widgets.key_hints import Hint
from prime_tui.ui.widgets.prompt import Prompt
from prime_tui.ui.widgets.queue import QueueList, typed_form

if TYPE_CHECKING:
    from prime_tui.ui.app import PrimeApp


class Composer(VerticalGroup):
    app: "PrimeApp"

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.queue = QueueList()
        self.completions = CompletionList()
        self.prompt = Prompt(self.completions)
        self.session = session
        self._agent_is_busy = False

    def compose(self) -> ComposeResult:
        yield self.queue
        yield self.completions
        yield self.prompt

    @property
    def hints(self) -> list[Hint]:
        """Empty unless something here has taken over the keys."""
        if self.queue.has_focus:
            return [("enter", "edit"), ("shift+↑↓", "move"), ("tab", "steer/later"), ("del", "drop"), ("esc", "back")]
        if self.completions.offer:
            return [("tab", "complete"), ("↑↓", "choose"), ("esc", "close")]
        return [("enter", "save"), ("esc", "keep it as it was")] if self.queue.editing else []

    def show(self, view: View) -> None:
        had_focus = self.queue.has_focus
        self.queue.show(view.queue, view.info.queue_held)
        agent_is_busy = view.info.state == "running" or bool(view.queue) or bool(view.jobs)
        # A view with no change in this may be older than what the prompt has just sent.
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
            self.app.in_order(self._finish_edit(self._stop_editing(), None))
        elif not self.prompt.has_focus:
            self.prompt.focus()
        else:
            return False
        return True

    def restore_text(self, text: str) -> None:
        """Text that could not be sent is never lost, nor is what has been typed since."""
        self.prompt.can_queue = self._agent_is_busy
        self.prompt.fill("\n".join(filter(None, [text, self.prompt.text])))

    def on_key(self, event: events.Key) -> None:
        """Someone who starts to type in the queue means the prompt."""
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
            self.app.lead_to(self._go_up())

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        if self.queue.editing:
            event.stop()
            self.app.in_order(self._finish_edit(self._stop_editing(), event.text))

    def on_queue_list_asked(self, event: QueueList.Asked) -> None:
        queue, item = self.session.queue, event.item
        match event.change:
            case "leave":
                self.prompt.focus()
            case "edit":
                self.queue.editing = item
                self.prompt.fill(typed_form(item))
                self.prompt.focus()
                self.app.in_order(queue.hold_for_edit(True))
            case "drop":
                self.app.lead_to(self._change(queue.drop(item.id)))
            case "retype":
                self.app.lead_to(self._change(queue.retype(item.id)))
            case "sooner" | "later":
                self.app.lead_to(self._change(queue.move(item.id, -1 if event.change == "sooner" else 1)))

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
        """The next key must act on the queue as it is, and the chat's next look may be a frame away."""
        self.show(await self.session.view(limit=0))

    def _stop_editing(self) -> InboxItem:
        item, self.queue.editing = self.queue.editing, None
        assert item
        self.queue.refresh()
        return item

    async def _finish_edit(self, item: InboxItem, text: str | None) -> None:
        queue = self.session.queue
        try:
            body = await rewritten(self.session, item, text) if text else None
        except PrimeError:
            self.queue.editing = item
            self.restore_text(text or "")
            raise
        is_saved = text is None or await (queue.edit(item.id, body) if body else queue.drop(item.id))
        await queue.hold_for_edit(False)
        if not is_saved:
            self.restore_text(text or "")
            raise PrimeError("That was delivered before you began. Your new text is in the prompt.")
