import asyncio
import time

import pytest
from textual import events
from textual.geometry import Size
from textual.keys import _character_to_key, key_to_character

from prime_tui.core.config import load_config
from prime_tui.ui.app import PrimeApp
from prime_tui.ui.dialogs.basic import Dialog
from prime_tui.ui.startup import Start
from prime_tui.ui.type_ahead import until_handled
from tests.support import until

_PATIENCE_SECONDS = 40


class User:
    """Someone at the keyboard, who knows only what the screen shows."""

    def __init__(self, app):
        self.app = app

    @property
    def chat(self):
        return self.app.screen

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.strips)

    @property
    def strips(self):
        with self.app._context():
            screen = self.app.screen
            # Textual paints only after a layout. Before one, the compositor may still hold a removed widget.
            if not all(widget.is_attached for widget in screen._compositor.visible_widgets):
                screen._refresh_layout()
            return screen._compositor.render_strips()

    def strike(self, *keys):
        """All at once, as a terminal delivers a burst of keys."""
        for key in keys:
            character = key if len(key) == 1 else key_to_character(key)
            self.app.post_message(events.Key(_character_to_key(key) if len(key) == 1 else key, character))

    async def press(self, *keys):
        """Each when the one before has had its effect. The pilot would wait for an idle CPU, which agents deny it."""
        for key in keys:
            self.strike(key)
            await self.settle()

    async def type(self, text, *keys):
        self.strike(*text)
        await self.settle()
        await self.press(*keys)

    async def click(self, text, times=1):
        x, y = await self.find(text)
        for kind in (events.MouseDown, events.MouseUp) * times:
            self.mouse(kind, x, y)
        await self.settle()

    async def resize(self, width, height):
        self.app._driver._size = size = Size(width, height)
        self.app.post_message(events.Resize(size, size))
        await until(lambda: self.app.screen._compositor.size == size or not self.app.is_running)
        await self.settle()

    def mouse(self, kind, x, y):
        self.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))

    async def find(self, text):
        """Waits for it: a settled app may not have drawn its next frame yet."""
        screen = await self._until(lambda screen: text in screen, f"Never found {text}")
        return next((line.index(text), y) for y, line in enumerate(screen.split("\n")) if text in line)

    async def settle(self):
        """Until every message has been handled, and what they began has ended or is asking something."""
        app = self.app
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while app.is_running and app.return_code is None:
            assert time.monotonic() < deadline, f"Never settled:\n{self.screen}"
            screen = app.screen
            nodes = [app, *reversed(screen.walk_children(with_self=True)), app]
            await until_handled(nodes)
            is_busy = not app.held_keys.is_clear or (app.ui.tasks._turn.locked() and not isinstance(screen, Dialog))
            if app.screen is screen and not is_busy and not any(node.message_queue_size for node in nodes):
                return
            await asyncio.sleep(0.005)

    async def sees(self, *texts, seconds=_PATIENCE_SECONDS):
        def has_all(screen):  # Where a message wraps depends on the length of the paths in it.
            return all(text in screen or text in " ".join(screen.split()) for text in texts)

        await self._until(has_all, f"Never saw {texts}", seconds)

    async def no_longer_sees(self, text):
        await self._until(lambda screen: text not in screen, f"Still sees {text}")

    async def _until(self, condition, failure, seconds=_PATIENCE_SECONDS):
        """Looks less and less often: drawing the screen holds up the threads that the test is waiting for."""
        started = time.monotonic()
        while not condition(screen := self.screen):
            if (waited := time.monotonic() - started) > seconds:
                pytest.fail(f"{failure} in:\n{screen}", pytrace=False)
            await asyncio.sleep(min(0.01 + waited / 5, 0.25))
        return screen


@pytest.fixture
async def launch(client, monkeypatch):
    """Start the app. It runs in a task of its own, because Textual must be entered and left in one context."""
    monkeypatch.setattr("prime_tui.ui.screens.chat.ESCAPE_GUARD_SECONDS", 0)
    finished, tasks = asyncio.Event(), []

    async def launch(size=(100, 30), typed_ahead=(), **start):
        ready = asyncio.Future()

        async def run():
            app = PrimeApp(client.home, load_config(client.home))
            async with app.run_test(size=size):
                user = User(app)
                user.strike(*typed_ahead)
                app.begin(client, Start(**start))
                await until(lambda: app.screen is not app.loading_screen)
                await user.settle()
                ready.set_result(user)
                await finished.wait()

        tasks.append(asyncio.create_task(run()))
        await asyncio.wait([ready, tasks[-1]], return_when=asyncio.FIRST_COMPLETED)
        return ready.result() if ready.done() else tasks[-1].result()

    yield launch
    finished.set()
    await asyncio.gather(*tasks)


@pytest.fixture
async def user(launch, session):
    user = await launch(session=session)
    await user.sees("enter send")
    return user
