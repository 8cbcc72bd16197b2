from prime_tui.core.lessons import Lesson
from tests.support import cell
from tests.support.lessons import statuses, titles

TOKEN = "ghp_" + "a1B2c3D4e5" * 3
PAD = {"code": "def run(n):\n    return f'{n:06}'\n", "test": "assert run(7) == '000007'"}
TWELVE = f"""
h = rlm.harness
for n in range(4): h.create_memory(f'Fact {{n}}', f'Service {{n}} listens on port 80{{n}}0.', scope='project')
h.create_memory('Staging token', 'The staging token is {TOKEN}', scope='project')
h.create_memory('Time zones', 'Store times in UTC.', scope='global')
h.create_skill('pad', 'Pads ids.', scope='project', evidence=await history.search('000042'), **{PAD!r})
h.create_prompt_note('Fill fast', 'Use RCON to fill the machines.', scope='project')
for n in range(4, 8): h.create_memory(f'Fact {{n}}', f'Service {{n}} listens on port 80{{n}}0.', scope='project')
await refine.wait()
"""


async def hold_twelve(user, model):
    model.will(cell("await bash('printf %06d 42')"), cell(TWELVE), "Learned.")
    await user.type("Raise output. Never use RCON.", "enter")
    await user.sees("Learned.", "12 held")


async def test_twelve_held_lessons_are_cleared_in_nine_keys(user, session, model):
    await hold_twelve(user, model)
    await user.resize(80, 24)
    keys = []

    async def press(key, *shown):
        keys.append(key)
        await user.press(key)
        await user.sees(*shown)

    await press("ctrl+l", "2 serious · 12 held", "▸ ‼ r5", "holds a secret", "ruled out by you", "already in use")
    assert TOKEN not in user.screen
    await press("x", "Reject r5?")
    await user.type("never keep tokens")
    await press("enter", "▸ ‼ r8", 'which you ruled out: "Never use RCON."')
    await press("x", "Reject r8?")
    await user.type("I said no RCON")
    await press("enter", "▸ ◆ r6", "Store times in UTC.")
    await press("a", "▸ ◆ r7", "return f'{n:06}'")
    await press("a", "▸ · r1")
    await press("c", "Approve 8 lessons with no finding?", "Service 0 listens on port 8000.")
    await press("y", "nothing held")
    assert len(keys) == 9
    assert await titles(session.harness) == [*(f"Fact {n}" for n in range(8)), "Time zones", "pad"]


async def test_a_batch_leaves_out_what_needs_a_look_and_is_undone_in_one_step(user, client, project, session, model):
    await hold_twelve(user, model)
    await user.press("ctrl+n")
    await user.sees("12 lessons", "1 holds a secret", "Fill fast: ruled out by you")
    await user.press("escape", "ctrl+l", "c")
    await user.sees("Approve 8 lessons")
    await user.press("end")
    await user.sees("These stay held", "Time zones  for every project", "pad  has code to read")
    await user.press("y")
    await user.sees("4 held", "z undoes that")
    assert len(await client.harness(project).entries()) == 8
    await user.press("z")
    await user.sees("12 held", "▸ · r1")
    assert await client.harness(project).entries() == []
    assert "Fact 0" in await titles(session.harness)

    await user.press("home", "a")
    await user.sees("Approve despite this?", "what looks like an access token")
    await user.press("enter", "escape")
    assert (await statuses(session.harness))["r5"] == "held"
    await user.press("slash")
    await user.type(f"global <1h {(await session.view()).info.name}")
    await user.no_longer_sees("Staging token")
    await user.sees("Time zones", "It cites no evidence", "$ printf %06d 42", "000042")
    assert "create_memory" not in user.screen
    await user.type(" >1h")
    await user.sees("Nothing matches.")


async def test_keys_typed_ahead_of_a_decision_reach_the_next_lesson(user, session, model):
    await hold_twelve(user, model)
    await user.press("ctrl+l")
    await user.sees("▸ ‼ r5")
    user.strike("x", *"a token", "enter", "x", *"cheats", "enter", "c", "y")
    await user.sees("Approved 8 lessons", "2 held")
    assert [each.verdict for each in await session.harness.resolve("r5", "r8")] == ["a token", "cheats"]


async def test_an_edited_skill_must_pass_its_test(user, client, session, run):
    await run(f"rlm.harness.create_skill('pad', 'Pads ids.', scope='project', **{PAD!r})")
    await user.press("ctrl+l")
    await user.sees("This code has worked only once.", "assert run(7) == '000007'", "The test passed when the agent")
    await user.resize(80, 24)
    await user.press("e")
    await user.sees("--- test ---", "test and approve")
    await user.press(*["down"] * 6, "end")
    await user.type("[1:]", "ctrl+s")
    await user.sees("The skill's test fails", "Line 1 of the test: assert run(7)", "ctrl+s test and", "{n:06}'[1:]")
    assert await statuses(session.harness) == {"r1": "held"}
    await user.press(*["down"] * 9, "end")
    await user.type("[1:]", "ctrl+s")
    await user.sees("nothing held")
    await user.resize(100, 40)
    await user.sees("The test passed when you saved")
    (skill,) = await session.harness.entries()
    assert skill.lesson.test == "assert run(7) == '000007'[1:]\n"
    assert await client._store.read(lambda db: len(db.sessions._select("true"))) == 1


async def test_what_is_gone_looks_so_and_a_long_rollback_lists_every_lesson(user, session):
    harness = session.harness
    made = [await harness.add(Lesson("memory", f"fact {n}.", "old"), "project") for n in range(30)]
    await harness.change(made[-1].edits[0], lesson=Lesson("memory", "fact 29.", "new"))
    await harness.change(made[-2].edits[0], deletes=True)
    await user.press("ctrl+l")
    await user.sees("→ r30", "replaced by r31", "− r29", "removed by r32")
    await user.press("U")
    await user.type("1h", "enter")
    await user.sees("fact 0.: is removed", "roll back 29 lessons", "scroll")
    await user.press("pagedown")
    await user.sees("fact 29.: is removed")
