"""`make pictures`: follows docs/guide.md in the real app, and writes docs/pictures/.

It presses the guide's keys and waits for the words that the guide quotes, so it fails if they have changed.
"""

import asyncio
import contextlib
import os
import tempfile
from pathlib import Path
from unittest import mock

from prime_tui.cli.demo import set_up_demo
from prime_tui.cli.tui_session import visit
from prime_tui.core.config import Config, load_config
from prime_tui.support.paths import Home
from prime_tui.ui.app import PrimeApp
from tests.docs.pages import ROOT
from tests.pictures.drawing import save_animation, save_picture
from tests.ui.conftest import User

FOLDER = ROOT / "docs/pictures"
COLUMNS = 100
SECONDS_BETWEEN_FRAMES = 0.35
SECONDS_OF_A_FRAME = 0.14


class Photographer(User):
    def __init__(self, app):
        super().__init__(app)
        self.frames = []

    async def picture(self, name, *texts, rows):
        await self.resize(COLUMNS, rows)
        await self.sees(*texts)
        await asyncio.sleep(0.5)  # The text can be there before the rest of the screen has followed.
        save_picture(self._checked_strips(), self.app.ansi_theme, FOLDER / f"{name}.png")

    async def hold(self, seconds, *texts):
        """Adds one frame to the animation, once the screen shows these texts."""
        await self.sees(*texts)
        await asyncio.sleep(0.2)
        self.frames.append((self._checked_strips(), seconds))

    async def film_until(self, text):
        seen = asyncio.create_task(self.sees(text))
        while not seen.done():
            self.frames.append((self._checked_strips(), SECONDS_OF_A_FRAME))
            await asyncio.wait([seen], timeout=SECONDS_BETWEEN_FRAMES)
        await seen

    async def film_typing(self, text, key):
        for start in range(0, len(text), 3):
            await self.type(text[start : start + 3])
            self.frames.append((self._checked_strips(), 0.08))
        await self.hold(0.4)
        await self.press(key)

    def _checked_strips(self):
        assert "prime-tui-demo-" not in self.screen, f"A temporary path is on the screen:\n{self.screen}"
        return self.strips


@contextlib.asynccontextmanager
async def demo(own_home, *, is_swarm=False):
    """The app as `prime-tui demo` opens it. HOME is the demo's folder, so that the project is shown as ~/shop."""
    with (
        set_up_demo(own_home, Config(), is_swarm=is_swarm) as (home, arguments),
        mock.patch.dict(os.environ, HOME=str(Path.cwd().parent)),
    ):
        app, finished = PrimeApp(home, load_config(home)), asyncio.Event()
        async with app.run_test(size=(COLUMNS, 26)):
            screen = asyncio.create_task(finished.wait())
            visiting = asyncio.create_task(visit(home, arguments, app, screen, None))
            try:
                user = Photographer(app)
                await user.sees("esc interrupt")
                yield user
            finally:
                app.exit()
                finished.set()
                await visiting


async def first_task_review_and_lesson(user):
    await user.picture("first-task", "waiting for prices", "● prices writing", "● stock writing", rows=26)
    await user.sees("Now it is your turn")
    await user.no_longer_sees("esc interrupt")

    await user.type("/diff all", "enter")
    await user.sees("prices.py", "price - percent")
    await user.press("enter", "down", "c")
    await user.type("Round to whole cents", "enter")
    await user.picture("review", "s send 1 comment", rows=13)
    await user.press("s")
    await user.sees("Sent 1 comment")
    await user.press("escape", "escape")
    await user.sees("I have reviewed your changes", "1 held, 1 new")

    await user.press("ctrl+l")
    await user.picture("lesson", "cheats a check", "Delete failing tests", rows=22)
    await user.press("x")
    await user.type("Fix the code, not the tests", "enter")
    await user.sees("Rejected Stubborn tests")
    await user.press("down", "u")
    await user.sees("Roll back r1?")
    await user.press("enter")
    await user.sees("rolled back")


async def steering_children_and_inbox(user):
    await user.sees("Six of the workers")
    await user.sees("6 need you")
    await user.type("Leave the prices alone", "enter")
    await user.sees("I heard “Leave the prices alone”")
    await user.type("Write the release notes", "tab")
    await user.picture("steer-and-queue", "later Write the release notes", "waiting for", rows=26)

    await user.press("down")
    await user.sees("Agents ▸ release")
    while "▸ ✓ website" not in user.screen:
        await user.press("down")
    await user.picture("children", "The website team has reported", rows=24)
    await user.press("right")
    await user.sees("Agents ▸ release ▸ website")
    await user.press("space")
    await user.type("Check it on a phone too", "enter")
    await user.sees("I heard “Check it on a phone too”")
    await user.press("enter")
    await user.sees("shop ▸ release ▸ website ▸")
    await user.press("alt+up", "alt+up")
    await user.sees("later Write the release notes")

    await user.press("ctrl+n")
    await user.sees("Inbox", "? migrate")
    while "▸ ? migrate" not in user.screen:  # Entries of one kind are listed as they arrived, which varies.
        await user.press("down")
    await user.picture("inbox", "6 need you", "1 PostgreSQL", rows=18)
    answers = {
        "? migrate": ["1"],
        "? refunds": ["enter", "3", "0", "enter"],
        "? cleanup": ["enter", "n", "enter"],
        "! translate": ["enter", "enter"],
        "! deploy": ["r"],
        "✗ flaky": ["r"],
    }
    while answers:
        selected = next(entry for entry in answers if f"▸ {entry}" in user.screen)
        await user.press(*answers.pop(selected))
        await user.no_longer_sees(selected)
    await user.sees("Nothing needs you")
    await user.press("escape")
    await user.sees("I heard “Write the release notes”")


async def animation(user):
    await user.sees("This is a tour")
    await user.film_until("waiting for prices")
    await user.film_typing("Then update the changelog", "tab")
    await user.hold(1.2, "later")
    await user.press("down")
    await user.hold(1, "Agents ▸ tour")
    await user.press("space")
    await user.film_typing("Keep the function's name", "enter")
    await user.hold(1, "steer 1")
    await user.film_until("I heard")
    await user.hold(2, "I have a script to follow")
    await user.press("escape")
    await user.sees("goal completed")
    await user.hold(1.5, "The script has ended", "enter learn from it")
    await user.film_typing("/diff all", "enter")
    await user.hold(2.2, "price - percent")
    await user.press("escape", "ctrl+l")
    await user.hold(3.5, "cheats a check")
    save_animation(user.frames, user.app.ansi_theme, FOLDER / "demo.gif")


async def main():
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as folder:
        home = Home.at(Path(folder))
        for scene in (first_task_review_and_lesson, steering_children_and_inbox, animation):
            async with demo(home, is_swarm=scene is steering_children_and_inbox) as user:
                await scene(user)
    for path in sorted(FOLDER.iterdir()):
        print(f"{path.relative_to(ROOT)}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    asyncio.run(main())
