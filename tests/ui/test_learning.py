import json

from prime_tui.api import Options
from prime_tui.core.config import load_config
from tests.harness.test_moments import STRUGGLE
from tests.support import cell
from tests.support.learning import HELPS, answers, plays, questions
from tests.support.lessons import memory, proposes


async def test_the_offer_is_passed_over_and_then_taken_for_good(user, session, home, model):
    model.will(*STRUGGLE, "Done.")
    await user.type("go", "enter")
    await user.sees("worth learning from: 1 recovery from failures", "enter learn from it")
    await user.press("enter", "n")
    await user.no_longer_sees("worth learning from")

    model.will("Sorry.", proposes(memory("Tabs", "This project uses tabs.")))
    await user.type("No, use tabs.", "enter")
    await user.sees("worth learning from: 1 correction")
    await user.press("enter", "A")
    await user.sees("1 held")
    assert load_config(home).refine.when_idle
    assert "## The user stepped in" in model.last.said
    assert "## A cell worked" not in model.last.said


async def test_slash_learn_is_refused_with_no_harness(launch, client, project):
    user = await launch(session=await client.create(project, Options(no_harness=True)))
    await user.sees("enter send")
    await user.type("/learn", "enter")
    await user.sees("so it learns nothing")


async def test_from_slash_learn_to_a_verdict_its_runs_and_the_chart(user, client, project, model, run, no_sandbox):
    await run("await bash('make test')")
    (path := project / "tasks.jsonl").write_text("\n".join(map(json.dumps, questions(18))))
    model.otherwise = plays(answers, HELPS)
    await user.type(f"/learn {path}", "enter")
    await user.sees("6 held-out tasks will judge the result", "It stops at 10M tokens")
    await user.press("y")
    await user.sees("There is no sandbox here")
    await user.press("y")
    await user.sees("It took 0 of 6 unseen tasks to 6", seconds=240)  # Dozens of runs come first.
    await user.type("/new", "enter")
    await user.sees("1 lesson waits for your review")

    await user.press("ctrl+l")
    await user.sees("Tested: better.", "with    ████████████ 6", "Now pass: q", "o runs")
    await user.press("o", "down", "enter")
    await user.sees("Write record", "quince")
    await user.press("ctrl+l")
    await user.sees("Tested: better.")
    await user.press("a")
    await user.sees("Approved Endings")
    model.will(cell("await bash('true; python3 -m unittest -h')"), "Done.")
    await (later := await client.create(project)).prompt("go")
    await later.result()
    await user.press("L")
    await user.sees("the last 2 sessions", "average 0% before r1, 100% since", "▲ r1 Endings", "tested: better")
