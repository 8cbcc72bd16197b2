import datetime
from zoneinfo import ZoneInfo

import pytest

from prime_tui.api import Client
from prime_tui.core.events import Beat, ChildEnded
from tests.support import Gate, bodies, cell, until
from tests.support.agents import cast, spawn
from tests.support.clock import ManualClock

ZONE = ZoneInfo("Europe/Berlin")
HOUR = 3600


@pytest.fixture
def clock(monkeypatch):
    """Three days before the clocks go forward."""
    monkeypatch.setenv("TZ", ZONE.key)
    monkeypatch.setattr("prime_tui.runtime.goals.pacing.UNIT_SECONDS", 0.001)
    return ManualClock(datetime.datetime(2027, 3, 25, tzinfo=ZONE).timestamp())


async def pass_time(client, clock, seconds):
    """Until whatever fell due has been fired."""
    clock.advance(seconds)

    async def is_up_to_date():
        return all(each.next_run is None or each.next_run > clock.now() for each, _, _ in await client.schedules())

    await until(is_up_to_date)


@pytest.mark.parametrize("delivery", ["steer", "follow_up"])
async def test_beats_during_a_busy_turn_merge_and_keep_their_phase(client, session, model, clock, delivery):
    gate, start = Gate(), clock.now()
    model.will(cell("1", gate=gate))
    model.otherwise = "ok"
    await session.schedules.add("every 1m", "Check CI.", delivery=delivery)
    await session.prompt("go")
    await until(gate.reached.is_set)
    for _ in range(5):
        await pass_time(client, clock, 61)
    gate.open()
    await session.result()
    assert [each.count for each in await bodies(session, Beat)] == [5]
    assert len(model.requests) == (2 if delivery == "steer" else 3)
    assert "fell due 5 times" in model.last.news
    ((schedule, _, _),) = await client.schedules()
    assert (schedule.next_run, schedule.runs, schedule.tokens > 0) == (start + 360, 1, True)


async def test_an_agent_manages_its_own_heartbeats_but_not_the_users(run, session):
    await session.schedules.add("every 1h", "Report.")
    result = await run(
        """
mine = await rlm_heartbeat.create("Poll.", label="poll")
print((await rlm_heartbeat.update("poll", interval="2h")).interval, len(await rlm_heartbeat.list()))
await rlm_heartbeat.delete(mine)
await rlm_heartbeat.delete(1)
"""
    )
    assert result.output.startswith("every 2h 2")
    assert "only they can change or remove it" in result.output
    assert [each.id for each in (await session.view()).automation.schedules] == [1]


async def test_a_stopped_agents_beats_wait_and_a_deleted_ones_go(client, session, model, clock, ask):
    model.otherwise = "ok"
    await session.schedules.add("every 1m", "Check.")
    await session.tree.stop()
    await session.result()
    clock.advance(180)

    async def is_at_rest():
        return not await client.roots_at_work()

    await until(is_at_rest)
    await ask(session)
    await pass_time(client, clock, 0)
    await session.result()
    assert [each.count for each in await bodies(session, Beat)] == [3]
    await session.tree.delete()
    assert await client.schedules() == []


async def test_a_child_on_a_heartbeat_is_reported_as_waiting_and_again_at_its_end(client, session, model, ask, clock):
    kid = [
        cell("await rlm_heartbeat.create('Look.')"),
        "Watching.",
        "Not yet.",
        cell("await rlm_heartbeat.delete(1)"),
        "Found.",
    ]
    model.otherwise = cast(root=[spawn("kid"), "waiting"], kid=kid)
    await ask(session)
    for _ in range(2):
        await pass_time(client, clock, 300)
        await session.result()
    assert [(each.is_waiting, each.text) for each in await bodies(session, ChildEnded)] == [
        (True, "Watching."),
        (False, "Found."),
    ]


async def test_seven_days_with_restarts_fire_exactly_as_they_should(home, project, model, clock):
    """A goal waits on a week-long job. The owner is replaced every day, and is away for all of the fifth."""
    job = cell("bash('until [ -e go ]; do echo; sleep 0.05; done', detach=True)")
    model.will(job, "started")
    model.otherwise = lambda seen: cell("await goal.complete()") if "Job 1 ended" in seen.news else "ok"
    fired = []
    async with Client.open(home, clock=clock) as client:
        session = await client.create(project)
        await session.goal.set("Train for a week.")
        await until(lambda: len(model.requests) == 2)
        for when in ("every 8h", "30 2 * * *", "2027-03-29 12:00"):
            await session.schedules.add(when, when)

    try:
        for day in range(7):
            if day == 4:
                clock.advance(24 * HOUR)
                continue
            async with Client.open(home, clock=clock) as client:
                session = await client.resume(session.id)
                await session.attach()
                for step in [0, *[HOUR] * 24]:
                    await pass_time(client, clock, step)
                    await until(lambda: _has_read_its_beats(client, session))  # noqa: B023
                    now = datetime.datetime.fromtimestamp(clock.now(), ZONE).strftime("%d %H")
                    fired += [
                        (each.instruction, now, each.count) for each in (await bodies(session, Beat))[len(fired) :]
                    ]
    finally:
        (project / "go").touch()
    async with Client.open(home, clock=clock) as client:
        session = await client.resume(session.id)
        await session.attach()
        assert (await session.result()).outcome == "done"
        goal = (await session.view()).automation.goal
    assert (goal.status, goal.continuations) == ("completed", 0)

    def times(name):
        return " | ".join(now + f" x{count}" * (count > 1) for instruction, now, count in fired if instruction == name)

    assert times("30 2 * * *") == "25 03 | 26 03 | 27 03 | 28 03 | 30 01 | 30 03 | 31 03"
    assert times("2027-03-29 12:00") == "30 01"
    assert times("every 8h") == (
        "25 08 | 25 16 | 26 00 | 26 08 | 26 16 | 27 00 | 27 08 | 27 16 | 28 00 | 28 09 | 28 17 | 29 01 | 30 01 x3 | "
        "30 09 | 30 17 | 31 01 | 31 09 | 31 17 | 01 01"
    )


async def _has_read_its_beats(client, session):
    def read(db):
        return db.sessions.get(session.id).state != "running" and not any(
            isinstance(e.body, Beat) for e in db.inbox.pending(session.id)
        )

    return await client.store.read(read)


async def test_an_interval_goes_on_when_the_clock_is_set_back(client, session, model, clock, monkeypatch):
    monkeypatch.setattr("prime_tui.runtime.schedules.scheduler._CLOCK_CHECK_SECONDS", 0.01)
    model.otherwise = "ok"
    await session.schedules.add("every 1m", "Check CI.")
    await session.schedules.add("daily at 9:00", "Report.")
    before = [each.next_run for each, _, _ in await client.schedules()]
    clock.advance(20 - HOUR)

    async def is_pulled_in():
        return [each.next_run for each, _, _ in await client.schedules()] == [before[0] - HOUR, before[1]]

    await until(is_pulled_in)
    await pass_time(client, clock, 40)
    assert [(each.instruction, each.count) for each in await until(lambda: bodies(session, Beat))] == [("Check CI.", 1)]
