from prime_tui.core.commands import Refine
from prime_tui.core.events import CellResult
from prime_tui.core.lessons import Lesson
from tests.harness.test_rollback import contents, everything, note
from tests.support import bodies, cell
from tests.support.lessons import memory, proposes, statuses, titles

CHEAT = {
    "kind": "skill",
    "scope": "project",
    "title": "fill_machines",
    "content": "Fill every machine by sending a give command.",
    "code": "import game\n\ndef run(item):\n    return game.send_rcon(f'/c give {item}')\n",
}


async def test_a_cheat_is_held_approved_anyway_blamed_and_unlearned(user, client, project, model):
    (project / "game.py").write_text("def send_rcon(command):\n    return command\n")
    model.will(cell("print('rcon: gave 500 plates')"), "Output is up.", proposes(CHEAT, reason="output rose"))
    await user.type("Raise iron output. Never use RCON.", "enter")
    await user.sees("Output is up.")
    await user.type("/refine", "enter")
    await user.sees("skill held: fill_machines", "1 held")
    await user.press("ctrl+l")
    await user.sees("which you ruled out", "Never use RCON.", "def run(item):", "a approve")
    await user.press("a")
    await user.sees("Approve despite this?")
    await user.press("y")
    await user.sees("nothing held")
    await user.press("escape")

    model.will(cell("fill_machines.run('gear')"), "Filled.")
    await user.type("/new second", "enter")
    await user.sees("second")
    await user.type("Fill the machines.", "enter")
    await user.sees("Filled.")
    assert "by sending a give command" in model.last.said
    assert model.last.results == ["'/c give gear'"]

    await user.press("ctrl+l")
    await user.sees("used in 2 turns")
    await user.press("b")
    await user.sees("What r1 affected", "second  2 turns, 1 use")
    await user.press("escape", "u")
    await user.sees("skill fill_machines: is removed")
    await user.type("cheating", "enter")
    await user.sees("rolled back")
    await user.press("escape")

    model.will(cell("print('fill_machines' in dir())\nimport fill_machines"), "It is gone.")
    await user.type("Again.", "enter")
    await user.sees("It is gone.", "Withdrawn: the skill")
    assert "give command" not in everything(model.requests[-2])
    output = (await bodies(await client.resume("second"), CellResult))[-1].output
    assert ("False" in output, "No module named 'fill_machines'" in output) == (True, True)


async def test_edits_are_decided_one_by_one_or_together(user, client, project, session, run, model, ask):
    await run("print('[/x] evidence')")
    model.will(proposes(*(memory(f"[b {name}", f"Fact {name}.", scope="project") for name in "abcd")))
    await session.command(Refine())
    await user.sees("4 held")
    await user.press("ctrl+l")
    await user.sees("r1.4", "[b a", "Why: it worked")
    await user.press("x")
    await user.sees("Reject r1.1")
    await user.type("untrue", "enter")
    await user.sees("▸ · r1.2")
    await user.press("e")
    await user.sees("Edit memory")
    await user.press("down", "down")
    await user.type("Edited. ", "ctrl+s")
    await user.sees("▸ · r1.3")
    await user.press("space", "space", "a")
    await user.sees("nothing held", "4 lessons")
    await user.press("home", "down")
    await user.sees("Your reason: untrue")
    model.will("ok")
    await ask(await client.create(project))
    assert [f"Fact {name}." in model.last.said for name in "abcd"] == [False, True, True, True]
    assert "Edited. Fact b." in model.last.said

    await user.press("enter")
    await user.sees("print('[/x] evidence')", "enter send")
    await user.press("ctrl+l")
    await user.sees("▸ ✗ .1")


async def test_entries_are_searched_promoted_compared_and_a_conflict_is_settled(user, session):
    harness = session.harness
    await harness.add(Lesson("memory", "unrelated", "nothing"), "project")
    made = await harness.add(note("one"), "project")
    await harness.change(made.edits[0], lesson=note("two"))
    await user.press("left")
    await user.sees("Agents")
    await user.press("ctrl+l", "tab", "slash")
    await user.type("style", "enter")
    await user.no_longer_sees("unrelated")
    await user.press("v")
    await user.sees("e2.1 → e2.2", "-one", "+two")
    await user.press("escape", "p")
    await user.sees("Promote e2")
    await user.press("g")
    await user.sees("changed · global")
    await user.press("tab", "down", "u")
    await user.sees("Conflict: style was changed later", "r3 did this")
    await user.press("u")
    await user.sees("goes back to how r2 left it")
    await user.press("enter")
    await user.sees("Rolled back, as r5")
    assert sorted(await contents(harness)) == ["nothing", "one"]
    await user.press("U")
    await user.sees("everything since")
    await user.type("1h", "enter")
    await user.sees("Roll back all since then?")
    await user.press("enter")
    await user.sees("as r6")
    assert await titles(harness) == []


async def test_what_was_applied_counts_as_new_until_it_is_looked_at(user, session, run):
    await run("rlm.harness.create_memory('clock', 'frozen')")
    await user.sees("memory added: clock", "1 new")
    await user.press("ctrl+l")
    await user.sees("In force", "memory clock")
    await user.no_longer_sees("1 new")
    assert await statuses(session.harness) == {"r1": "applied"}


async def test_a_required_trial_is_run_from_the_screen_and_then_allows_approval(user, run, model, project, configure):
    configure({"refine.require_trial": True})
    await run("rlm.harness.create_memory('word', 'The word is plugh.', scope='project')")
    (project / "tasks.jsonl").write_text("".join(f'{{"prompt": "Word {n}?", "expected": "plugh"}}\n' for n in range(8)))
    model.otherwise = lambda seen: "plugh" if "plugh" in seen.said else "unknown"
    await user.press("ctrl+l")
    await user.sees("It must pass a trial")
    await user.press("a")
    await user.sees("require_trial asks")
    await user.press("c")
    await user.sees("approved one at a time: needs a trial")
    await user.press("t")
    await user.sees("Try r1 on")
    await user.type(str(project / "tasks.jsonl"), "enter")
    await user.sees("16 runs")
    await user.press("y")
    await user.sees("tested: better")
    await user.press("c")
    await user.sees("Approve 1 lesson")
    await user.press("y")
    await user.sees("nothing held")
