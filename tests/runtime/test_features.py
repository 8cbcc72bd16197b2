import asyncio

import pytest

from prime_tui.core.commands import FeatureCommand
from prime_tui.core.events import FeatureEvent, Notice
from prime_tui.runtime.feature import Feature
from prime_tui.runtime.ownership import serving
from prime_tui.runtime.session.features import FEATURES
from prime_tui.support.errors import UsageError
from tests.support import bodies, cell, until


class Tally(Feature):
    def __init__(self, context):
        super().__init__(context)
        self.steps = []

    @property
    def host_calls(self):
        return {"function.tally": self._count}

    @property
    def slash_commands(self):
        return {"tally": self._count}

    async def before_run(self):
        self.steps.append("before_run")

    async def before_turn(self):
        self.steps.append("before_turn")

    async def before_cell(self, call_id, code):
        self.steps.append("before_cell")
        return "Not run: no counting backwards." if "-1" in code else None

    async def after_cells(self):
        self.steps.append("after_cells")

    async def after_run(self):
        await self._context.record(FeatureEvent("steps", " ".join(self.steps)))

    async def _count(self, what, times=1):
        """Count a thing."""
        if not what:
            raise UsageError("Say what to count.")
        await self._context.record(FeatureEvent("tally", f"counted {what}", data={"times": times}))
        return times


@pytest.fixture(autouse=True)
def _with_tally(monkeypatch):
    monkeypatch.setattr("prime_tui.runtime.session.runner.FEATURES", (*FEATURES, Tally))


async def test_a_feature_adds_a_function_to_the_kernel_and_acts_at_each_step(session, model, ask):
    model.will(cell("await tally('sheep', times=3), tally.__doc__"), cell("await tally('sheep', -1)"), "done")
    await ask(session)
    assert model.last.results == ["(3, 'Count a thing.')", "Not run: no counting backwards."]
    assert await bodies(session, FeatureEvent) == [
        FeatureEvent("tally", "counted sheep", data={"times": 3}),
        FeatureEvent("steps", f"before_run {'before_turn before_cell after_cells ' * 2}before_turn"),
    ]


@pytest.mark.parametrize("queued", [False, True])
async def test_a_feature_is_given_its_slash_command(session, queued):
    await session.command(FeatureCommand("tally", "goats"), queued=queued)
    assert [each.text for each in await until(lambda: bodies(session, FeatureEvent))] == ["counted goats"]


async def test_a_background_owner_stays_until_a_slash_command_has_ended(client, session, monkeypatch):
    async def count_slowly(self, what):
        await asyncio.sleep(0.3)
        await self._context.record(FeatureEvent("tally", f"counted {what}"))

    monkeypatch.setattr("prime_tui.runtime.ownership.serving._CHECK_SECONDS", 0.01)
    monkeypatch.setattr(Tally, "_count", count_slowly)
    await session.command(FeatureCommand("tally", "goats"))
    await serving.work_until_done(client._owner)
    assert await bodies(session, FeatureEvent) == [FeatureEvent("tally", "counted goats")]


@pytest.mark.parametrize(
    ("name", "told"), [("tally", "/tally: Say what to count."), ("gone", "/gone: This session has no such command.")]
)
async def test_a_slash_command_that_fails_says_why(session, name, told):
    await session.command(FeatureCommand(name))
    assert await until(lambda: bodies(session, Notice)) == [Notice(told, "error")]
