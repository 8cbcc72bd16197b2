"""What a screen, a dialog or a slash command is given, in place of the app."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from textual.app import App

from prime_tui.api import Client, Event, Session, View
from prime_tui.api.types import Setup
from prime_tui.ui import clipboard
from prime_tui.ui.current_project import CurrentProject
from prime_tui.ui.key_rebinding import Rebinding
from prime_tui.ui.notices import Notices
from prime_tui.ui.task_runner import TaskRunner, Work
from prime_tui.ui.themes import Themes

if TYPE_CHECKING:
    from prime_tui.api.review import Review

LoadReview = Callable[[], Awaitable["Review"]]


@dataclass(frozen=True)
class UiContext:
    app: App[Any]
    client: Client
    keys: Mapping[str, Rebinding]
    """By the name of a screen."""
    notices: Notices
    themes: Themes
    tasks: TaskRunner
    project: CurrentProject

    async def copy(self, text: str) -> None:
        self.notices.post(await clipboard.copy(text, self.app.copy_to_clipboard))


class Navigation(Protocol):
    """How one screen opens another. These are awaited, not posted, so that the next key reaches the new screen."""

    async def open_chat(self, session: Session, at: int | None = None, draft: str = "") -> None: ...
    async def open_new(self, name: str | None = None) -> None: ...
    async def open_agents(self, parent_id: str | None, selected: str | None = None) -> None: ...
    async def open_changes(self, load: LoadReview, afterwards: Callable[[], Work] | None = None) -> None: ...
    async def open_inbox(self) -> None: ...
    async def open_refinements(self) -> None: ...
    async def open_schedules(self) -> None: ...
    def announce_agents_of(self, root_id: str) -> None: ...


@dataclass(frozen=True)
class ChatContext:
    """What a slash command gets of the chat in which it was typed."""

    ui: UiContext
    navigation: Navigation
    session: Session
    view: View
    setup: Setup
    loaded_events: Sequence[Event]
    restore_text: Callable[[str], None]
