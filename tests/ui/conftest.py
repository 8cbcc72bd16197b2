import asyncio

import pytest
from textual import events

from prime_tui.config import load_config
from prime_tui.ui.app import PrimeApp
from prime_tui.ui.arrival import Start
from tests.support import until


class User:
    """Someone at the keyboard, who knows only what the screen shows."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def chat(self):
        return self.app.screen

    @property
    def screen(self):
        with self.app._context():
            screen = self.app.screen
            # Textual paints only after a layout. Before one, the compositor may still hold a removed widget.
            if not all(widget.is_attached for widget in screen._compositor.visible_widgets):
                screen._refresh_layout()
            strips = screen._compositor.render_strips()
        return "\n".join(strip.text for strip in strips)

    async def press(self, *keys):
        with self.app._context():
            await self.pilot.press(*keys)

    async def type(self, text, *keys):
        """All at once, as a terminal delivers a burst of keys."""
        for character in text:
            self.app.post_message(events.Key("question_mark" if character == "?" else character, character))
        with self.app._context():
            await self.pilot.pause(0)
        await self.press(*keys)

    async def sees(self, *texts):
        await self._until(lambda: all(text in self.screen for text in texts), f"Never saw {texts}")

    async def no_longer_sees(self, text):
        await self._until(lambda: text not in self.screen, f"Still sees {text}")

    async def _until(self, condition, failure):
        try:
            await until(condition)
        except AssertionError:
            pytest.fail(f"{failure} in:\n{self.screen}", pytrace=False)


@pytest.fixture
async def launch(client, monkeypatch):
    """Start the app. It runs in a task of its own, because Textual must be entered and left in one context."""
    monkeypatch.setattr("prime_tui.ui.screens.chat.ESCAPE_GUARD_SECONDS", 0)
    finished, tasks = asyncio.Event(), []

    async def launch(size=(100, 30), **start):
        ready = asyncio.Future()

        async def run():
            app = PrimeApp(client.home, load_config(client.home))
            async with app.run_test(size=size, notifications=True) as pilot:
                app.begin(client, Start(**start))
                await until(lambda: app._has_arrived)
                ready.set_result(User(pilot))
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
