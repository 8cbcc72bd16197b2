import contextlib

import pytest

from prime_tui.api import Compact, Options, UsageError
from prime_tui.core.events import CellResult, Compacted, Notice
from prime_tui.core.plans import Checklist
from prime_tui.kernel.sandbox import find_bubblewrap
from tests.support import Gate, bodies, cell, until
from tests.support.agents import cast, requests_of, spawn
from tests.support.website import Served, Website

WRITE = cell("open('made.txt', 'w').write('x')")
PROPOSE = cell("await plan.propose('# Make it\\n1. Write made.txt')")


@pytest.fixture
def _bubblewrap():
    try:
        find_bubblewrap()
    except UsageError as error:
        pytest.skip(str(error))


enforced = pytest.mark.usefixtures("_bubblewrap")


async def outputs(session):
    return [each.output for each in await bodies(session, CellResult)]


async def test_a_checklist_is_kept_and_outlives_a_compaction(session, model, run):
    assert (await run("plan.set(['Read', 'Fix', 'Test']); plan.done(1)")).output == "step 2 of 3: Fix"
    assert (await run("await plan.set(['Read', 'Ask', 'Fix'])")).output == "step 2 of 3: Ask"
    assert "numbered from 1 to 3" in (await run("plan.done(0)")).output
    assert (await session.view()).checklist == Checklist(("Read", "Ask", "Fix"), (1,))
    await run("print('y' * 9000)")
    await run("print('z' * 9000)")
    model.otherwise = "Notes."
    await session.command(Compact())
    (compacted,) = await until(lambda: bodies(session, Compacted))
    assert "Your checklist: [x] 1. Read; [ ] 2. Ask; [ ] 3. Fix." in compacted.state
    await run("plan.done(2)")
    assert (await session.view()).checklist.progress == "3 of 3 done"


@enforced
async def test_nothing_is_written_until_the_plan_is_approved_and_variables_stay(client, project, model, ask):
    session = await client.create(project, Options(plan=True))
    model.will(cell("found = 42"), WRITE, PROPOSE, PROPOSE, cell("open('made.txt', 'w').write(str(found))"), "done")
    result = await ask(session)
    assert (result.outcome, "1. Write made.txt" in result.text, (await session.view()).place) == (
        "blocked",
        True,
        "plan",
    )
    assert "Read-only file system" in (await outputs(session))[1]
    await session.answer("Name the file.")
    assert (await session.result()).outcome == "blocked"
    assert "sent your plan back: Name the file." in model.last.results[-1]
    assert [each.name for each in project.iterdir()] == [".git"]
    await session.questions.approve_plan("1. Write the number")
    assert (await session.result()).text == "done"
    assert "approved this version" in (await outputs(session))[3]
    assert ((project / "made.txt").read_text(), (await session.view()).place) == ("42", "no sandbox")


@enforced
async def test_plan_mode_that_begins_mid_run_stops_the_next_cell_of_every_agent(client, session, project, model):
    gate = Gate()
    helper = [cell("kept = 1"), cell("open('made.txt', 'w')", gate=gate), cell("print(kept); open('made.txt', 'w')")]
    model.otherwise = cast(root=[spawn("helper")], helper=helper)
    await session.prompt("go")
    await until(gate.reached.is_set)
    await session.questions.set_plan_mode(True)
    gate.open()
    await session.result()
    _, refused, confined = requests_of(model, "helper")[-1].results
    assert refused == "Not run: plan mode began after you wrote this cell."
    assert (confined[0], "Read-only file system" in confined, (project / "made.txt").exists()) == ("1", True, False)


@enforced
async def test_approval_never_lifts_the_sandbox(client, project, model, ask):
    session = await client.create(project, Options(plan=True, sandbox=True))
    model.will(cell("await web.fetch('http://127.0.0.1:1/')"), PROPOSE, WRITE, cell("open('/usr/x', 'w')"), "done")
    await ask(session)
    await session.answer("approve")
    await session.result()
    web, _, _, outside = await outputs(session)
    assert ("network is off" in web, "Read-only file system" in outside) == (True, True)
    assert ((project / "made.txt").exists(), (await session.view()).place) == (True, "sandbox")


@enforced
async def test_the_web_can_be_read_while_planning(client, project, run):
    session = await client.create(project, Options(plan=True))
    with contextlib.closing(Website()) as site:
        site.pages["/"] = Served("Use TOML.", "text/plain")
        assert "Use TOML." in (await run(f"print(await web.fetch('{site.url}'))", on=session)).output


async def test_without_bubblewrap_it_is_called_advisory(client, project, model, ask, monkeypatch):
    def missing():
        raise UsageError("The sandbox needs Linux and bubblewrap.")

    monkeypatch.setattr("prime_tui.runtime.base.location.find_bubblewrap", missing)
    session = await client.create(project, Options(plan=True))
    model.otherwise = cast(root=[cell("await rlm('t', worktree=True)"), spawn("helper")], helper=[PROPOSE])
    await ask(session)
    assert (await session.view()).place == "plan (advisory)"
    assert "only advisory" in (await bodies(session, Notice))[0].text
    assert "Plan mode is on" in model.requests[0].said
    assert "gets no worktree" in (await outputs(session))[0]
    assert "Only the root agent proposes" in requests_of(model, "helper")[-1].results[0]
