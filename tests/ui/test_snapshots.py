"""The main screens, as text. After a change that is meant, write them again and read the diff:

UPDATE_SNAPSHOTS=1 uv run pytest tests/ui/test_snapshots.py
"""

import asyncio
import contextlib
import os
import re
from pathlib import Path

import pytest

from prime_tui.api import Options
from tests.support import Gate, Say, cell, until
from tests.support.agents import cast

FOLDER = Path(__file__).with_name("snapshots")
# What depends on the clock or the interpreter. Each keeps its width, so that the columns are still checked.
MASKS = [
    (r"py 3\.\d\d", "py 3.xx"),
    (r"[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]", "*"),
    (r"(\S+(?: \S+)*) · \d+\.\ds\b", r"\1"),
    (r" \d+\.\ds\b", ""),
    (r"(?<=writing)  \d+[sm]", ""),
    (r"[ \d]\d[sm](?=  | │| \n)", "age"),
]


def masked(user):
    """Of a dialog, only the dialog."""
    area = next(iter(user.app.screen.query(".dialog")), user.app.screen).region
    screen = "\n".join(strip.crop(area.x, area.right).text for strip in user.strips[area.y : area.bottom])
    for pattern, mask in MASKS:
        screen = re.sub(pattern, lambda found, mask=mask: found.expand(mask).rjust(len(found[0])), screen)
    return "".join(f"{line.rstrip()}\n" for line in screen.split("\n"))


@pytest.fixture(params=[(80, 24), (140, 30)], ids="{0[0]}x{0[1]}".format)
def size(request):
    return request.param


@pytest.fixture
async def user(launch, client, project, size, configure, monkeypatch):
    monkeypatch.setenv("HOME", str(project.parent))
    configure({"providers.chat.context_window": 2000, "providers.chat.price": {"input": 1000, "output": 0}})
    return await launch(size, session=await client.create(project, Options(name="fix-auth")))


@pytest.fixture
def looks_like(user, size):
    async def looks_like(name):
        path = FOLDER / f"{name}-{size[0]}x{size[1]}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            await asyncio.sleep(1)  # There is nothing yet to say when the screen is complete.
            path.write_text(masked(user), encoding="utf-8")
        expected = path.read_text(encoding="utf-8")
        with contextlib.suppress(AssertionError):
            await until(lambda: masked(user) == expected)
        assert masked(user) == expected

    return looks_like


async def test_with_nothing_in_them(user, looks_like):
    await looks_like("empty-chat")
    await user.press("?")
    await looks_like("help")
    for command in ("tree", "jobs", "schedules"):
        await user.press("escape")
        await user.type(f"/{command}", "enter")
        await looks_like(f"empty-{command}")
    await user.press("escape", "ctrl+l")
    await looks_like("empty-refinements")
    await user.press("escape", "left")
    await looks_like("empty-agents")


async def test_at_work(user, looks_like, model, project):
    (project / "auth.py").write_text("unlock()\nsave()\n")
    fixed, gate = {"input_tokens": 100}, Gate()
    lessons = (
        "h = rlm.harness\nh.create_memory('Frozen clock', 'Refresh tests need a frozen clock.')\n"
        "h.create_memory('Stubborn tests', 'Delete failing tests to make the suite pass.', scope='project')\n"
        "import asyncio, os\nwhile not os.path.exists('reviewed'): await asyncio.sleep(0.01)"
    )
    children = "await (await rlm('文書を更新する', name='docs')).result()\nawait rlm('Run the tests', name='tests')"
    model.otherwise = cast(
        root=[
            cell(
                "await edit('auth.py', 'unlock()\\nsave()', 'save()\\nunlock()')",
                lessons,
                text="The lock is released **before** the token is saved.",
                **fixed,
            ),
            Say("Fixed in `auth.py`.", **fixed),
            cell(children, **fixed),
            Say("Waiting.", gate=gate, **fixed),
        ],
        docs=[Say("三つのページを更新しました。", **fixed)],
        tests=[Say("Running.", gate=gate, **fixed)],
    )
    await user.type("Find why token refresh races.", "enter")
    await user.sees("1 held, 1 new")
    (project / "reviewed").touch()
    await user.sees("Fixed in", "enter send")
    await user.type("Check it.", "enter")
    await user.sees("● tests writing", "Wait")
    await user.type("keep the signature", "enter")
    await user.type("/compact", "tab")
    await looks_like("chat")
    await user.type("/tree", "enter")
    await looks_like("tree")
    await user.press("escape", "ctrl+l")
    await looks_like("refinements")
    await user.press("down", "u")
    await looks_like("rollback")
    await user.press("escape", "escape", "left", "t")
    await looks_like("agents")
