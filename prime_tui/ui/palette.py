"""The command palette: every slash command and key of the open screen, by name."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from prime_tui.ui.app import PrimeApp
from prime_tui.ui.screens.chat import ChatScreen
from prime_tui.ui.slash import COMMANDS


class Actions(Provider):
    async def discover(self) -> Hits:
        for name, action in self._actions():
            yield DiscoveryHit(Content(name), action, text=name)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for name, action in self._actions():
            if score := matcher.match(name):
                yield Hit(score, Content(name), action, text=name)

    def _actions(self) -> Iterator[tuple[str, Callable[[], object]]]:
        screen = self.screen
        keys = cast("PrimeApp", self.app).keys.get(screen.name or "")
        if isinstance(screen, ChatScreen):
            for name, command in sorted(COMMANDS.items()):
                run = (
                    partial(screen.prompt.fill, f"/{name} ")
                    if command.needs_argument
                    else partial(screen.run_line, f"/{name}")
                )
                yield f"/{name:<11}{command.summary}", run
        for binding in screen.BINDINGS:
            if isinstance(binding, Binding) and binding.show and binding.description:
                key = binding.key.partition(",")[0]
                key = keys.label(key) if keys else key
                yield f"{key:<12}{binding.description.lower()}", partial(screen.run_action, binding.action)
