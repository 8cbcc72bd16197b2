from tests.support import Gate, Say, cell, until


async def test_the_chat_and_the_list_show_goal_gate_and_what_is_left(user, model):
    gate = Gate()
    model.will(cell("await goal.complete()"), "Done.", Say("Again", gate=gate))
    await user.type("/autonomous gate test -e [fixed", "enter")
    await user.type("/autonomous turns 9", "enter")
    await user.type("/goal Make it [b pass.", "enter")
    await until(gate.reached.is_set)
    facts = ("active ·", "Make it [b pass.", "✗ test -e [fixed (exit code 1)", "6 turns", "2 retries")
    await user.sees(*facts)
    await user.press("left")
    await user.sees("Agents", *facts)


async def test_heartbeats_are_added_edited_and_cancelled_by_keyboard(user, client):
    await user.type("/heartbeat sometimes look", "enter")
    await user.sees("Begin with when")
    await user.press("ctrl+c")
    await user.type("/heartbeat every 10m check the build", "enter")
    await user.sees("beat  every 10m · next")
    await user.type("/schedules", "enter")
    await user.sees("in 9m · $0.00", "set by you")
    await user.press("w")
    await user.sees("Such as")
    await user.type("daily at 9am", "enter")
    await user.sees("daily at 9am")
    await user.press("p")
    await user.sees("paused ·")
    await user.press("x")
    await user.sees("Delete schedule 1?")
    await user.press("y")
    await user.sees("None yet.")
    assert await client.schedules() == []


async def test_an_agents_heartbeats_are_paused_resumed_and_cleared_together(user, client, project):
    async def are_running(expected):
        found = {each.instruction: each.next_run is not None for each, *_ in await client.schedules()}
        return found == expected | {"elsewhere": True}

    await (await client.create(project)).schedules.add("every 1h", "elsewhere")
    await user.type("/heartbeat pause", "enter")
    await user.sees("no heartbeat to pause")
    await user.press("ctrl+c")
    await user.type("/heartbeat every 10m build", "enter")
    await user.type("/heartbeat every 20m test", "enter")
    await user.type("/heartbeat pause", "enter")
    await until(lambda: are_running({"build": False, "test": False}))
    await user.type("/heartbeat resume", "enter")
    await until(lambda: are_running({"build": True, "test": True}))
    await user.type("/heartbeat clear", "enter")
    await user.sees("Delete 2 heartbeats?", "every 20m: test")
    await user.press("y")
    await until(lambda: are_running({}))


async def test_a_waiting_cell_is_denied_from_the_chat_and_allowed_from_the_list(user, model):
    model.will(cell("x = 1 #\rharmless"), cell("6 * 7"), lambda seen: " and ".join(seen.results))
    await user.type("/approval all", "enter")
    await user.type("go", "enter")
    await user.sees("enter review the cell")
    await user.press("enter")
    await user.sees("x = 1 #\\rharmless", "n deny")
    await user.press("n")
    await user.sees("Why?")
    await user.type("too sly", "enter")
    await user.sees("│ 6 * 7")
    await user.press("left")
    await user.sees("approve: 6 * 7", "y review cell")
    await user.press("y")
    await user.sees("wants to run this")
    await user.press("y")
    await user.sees("too sly and 42")
