"""The terminal's title says how many agents need the user, so that it shows from another tab."""

from typing import TYPE_CHECKING, Any

from textual.app import App

if TYPE_CHECKING:  # The first paint must not wait for the API.
    from prime_tui.api import Client

_SAVE, _RESTORE = "\x1b[22;2t", "\x1b[23;2t"
_GATHER_SECONDS = 1


class TerminalTitle:
    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._text = ""

    async def follow(self, client: "Client") -> None:
        if not self._app.is_running:  # The user has left already.
            return
        self._write(_SAVE)
        # What is written while $EDITOR has the terminal is lost, and the editor may set a title of its own.
        self._app.app_resume_signal.subscribe(self._app, lambda _: self._show())
        with client.changes("session") as changes:
            while True:
                count = len(await client.agents.in_need())
                text = f"{count} {'needs' if count == 1 else 'need'} you · prime-tui" if count else "prime-tui"
                if text != self._text:
                    self._text = text
                    self._show()
                await changes.rest(_GATHER_SECONDS)
                await changes.next()

    def restore(self) -> None:
        """A terminal that cannot save a title is left with an empty one, and not with a stale count."""
        if self._text:
            self._text = ""
            self._show()
            self._write(_RESTORE)

    def _show(self) -> None:
        self._write(f"\x1b]2;{self._text}\x1b\\")

    def _write(self, codes: str) -> None:
        if self._app._driver:
            self._app._driver.write(codes)
