"""Supervising many agents from the Agents View: finding those that need the user, and steering several at once."""

import pytest

from prime_tui.api import Options
from prime_tui.core.events import UserMessage
from tests.runtime.test_worktrees import START
from tests.support import Fail, Gate, Say, bodies, cell, until
from tests.support.agents import cast, requests_of, spawn
from tests.ui.test_agents_view import select, selected


def names(user):
    return [row.info.name for row in user.app.screen.rows.rows]


@pytest.fixture
async def gates(user, model):
    """Three children in the middle of a reply, listed."""
    gates = {name: Gate() for name in "abc"}
    model.otherwise = cast(root=[spawn(*gates)], **{name: [Say("busy", gate=gate)] for name, gate in gates.items()})
    await user.type("work", "enter")
    await until(lambda: all(gate.reached.is_set() for gate in gates.values()))
    await user.sees("3 children")
    await user.press("down")
    await user.sees("Agents ▸ work", "3 running")
    return gates


async def test_a_steer_for_several_is_taken_back_from_those_that_have_yet_to_get_it(user, gates, model):
    ages = {row.info.name: row.info.state_since for row in user.chat.rows.rows}
    await user.press("f")
    await user.type("running", "enter")
    await user.press("V", "space")
    await user.sees("[running]", "3 marked", "to 3 agents")
    await user.type("turn left", "enter")
    await until(lambda: user.screen.count("steer 1") == 3)
    assert {row.info.name: row.info.state_since for row in user.chat.rows.rows} == ages
    gates["a"].open()
    await until(lambda: "a" not in names(user))
    await user.press("u")
    await user.sees('Took "turn left" back from 2 agents. It had already reached 1.')
    await user.no_longer_sees("steer 1")
    gates["b"].open()
    gates["c"].open()
    await user.sees("No agent passes")
    assert [[seen.news for seen in requests_of(model, name)[1:]] for name in "abc"] == [["turn left"], [], []]


async def test_marked_agents_are_interrupted_paused_and_stopped_and_no_others(user, gates, model):
    await user.press("v", "v", "!")
    await user.sees("! a", "! b", "● c", "Interrupted, and its parent is waiting")
    await user.press("space", "enter")
    await user.sees("✓ a", "✓ b")
    await user.press("p")
    await user.sees("‖ a", "‖ b", "● c", "p resume")
    await user.press("s")
    await user.sees("Stop 2 agents?")
    await user.press("y")
    await user.sees("■ a", "■ b", "● c")
    await user.press("escape")
    await select(user, "c")
    await user.press("s")
    await user.sees("Stop c?")
    await user.press("escape", "space")
    await user.type("drop that", "ctrl+s")
    await user.sees("✓ c")
    assert "drop that" in requests_of(model, "c")[-1].news


async def test_the_reply_box_stays_open_after_queueing(user, gates, client):
    await user.press("space")
    await user.type("first", "tab")
    await user.sees("queue 1")
    await user.type("sync it", "tab")
    await user.sees("queue 2", "to a")
    await user.press("escape", "u")
    await user.sees("queue 1")
    view = await (await client.resume("a")).view()
    assert ([item.body.text for item in view.queue], view.info.paused) == (["first"], None)


async def test_one_key_goes_to_each_agent_that_needs_the_user(user, model, monkeypatch):
    written = []
    monkeypatch.setattr(user.app._driver, "write", written.append)
    asks = cell("await ask_user('Which **database**?', ['pg', 'sqlite'])")
    stuck = Say("busy", gate=Gate())
    model.otherwise = cast(root=[spawn("fine", "mid"), stuck], mid=[spawn("deep", "also")], deep=[asks], also=[asks])
    await user.type("work", "enter")
    await until(lambda: "\x1b]2;2 need you · prime-tui\x1b\\" in written)
    await user.press("left")
    await user.sees("? work", "↓ deep: Which database?", "and 1 more", "2 need you")
    await user.press("]")
    await user.sees("Agents ▸ work ▸ mid")
    assert selected(user) == "deep"
    await user.press("V", "space")
    await user.sees("A steer closes the open question of")
    await user.press("escape", "escape", "]")
    assert selected(user) == "also"
    await user.press("enter")
    await user.type("half an answer", "ctrl+right_square_bracket")
    await user.sees("mid ▸ deep")
    await user.type("pg", "enter")
    await until(lambda: "\x1b]2;1 needs you · prime-tui\x1b\\" in written)
    await user.press("ctrl+right_square_bracket")
    await user.sees("mid ▸ also", "half an answer")
    await user.press("ctrl+right_square_bracket")
    await user.sees("No other agent needs you.")


async def test_sessions_are_sorted_pinned_archived_and_filtered(launch, client, project, model, ask, monkeypatch):
    monkeypatch.chdir(project)
    model.will("one", Fail(403, "refused"), "three")
    for name in ("alpha", "beta", "gamma"):
        await ask(await client.create(project, Options(name=name)))
    user = await launch(lists_agents=True)
    assert names(user) == ["beta", "gamma", "alpha"]
    user.strike("o", *"name", "enter", "end", "*")
    await user.sees("by name", "gamma ★")
    assert (names(user), await client.agents.order()) == (["gamma", "alpha", "beta"], "name")
    user.strike("f", *"failed", "enter", "enter")
    await user.sees("project ▸ beta")
    await user.press("left")
    await user.sees("[failed]")
    await user.press("z", "escape")
    assert names(user) == ["gamma", "alpha"]
    await user.no_longer_sees("needs you")
    user.strike("f", *"archived", "enter", "z", "escape", "V", "R")
    await user.sees("Brought beta back", "3 marked")
    await user.no_longer_sees("•")


async def test_what_cannot_be_sent_stays_in_the_box_and_its_error_stays_behind(user, gates, client):
    await user.press("V", "space")
    await user.type("/skill:nope", "enter")
    await user.sees("Nothing was sent.", "┃ /skill:nope")
    assert await bodies(await client.resume("a"), UserMessage) == []
    await user.press("escape", "enter")
    assert not [each for each in user.app.notices.shown if each.severity == "error"]


@pytest.mark.usefixtures("git")
async def test_a_worktree_childs_changes_are_shown_merged_and_told_to_its_parent(user, session, model, ask):
    model.otherwise = cast(root=[cell(START)], a=[cell("await edit('b.txt', '', 'from the child\\n')")])
    await ask(session)
    await user.press("left")
    await user.sees("↓ a: its work waits to be merged")
    await user.press("ctrl+right_square_bracket")
    await user.type("/diff", "enter")
    await user.sees("Changes ▸ a", "+ from the child")
    await user.press("escape", "left")
    await user.sees("± a", "+1 −0 unmerged")
    await user.press("m")
    await user.sees("Merge a?")
    await user.press("y")
    await user.sees("+1 −0 merged")
    await user.press("m")
    await user.sees("a has nothing to merge.")
    await ask(session)
    assert "The user has merged the work of a" in model.last.news


async def test_a_long_name_is_whole_and_the_list_gets_its_width_first(launch, client, project, model, ask):
    name, summary = "migrate-the-billing-tables-to-the-new-schema", "Moved all eleven tables and kept every index."
    model.will(f"## Result\n\n**{summary}** The rest is below.")
    await ask(session := await client.create(project, Options(name=name)))
    user = await launch((120, 40), session=session)
    await user.press("left")
    await user.sees(f"{name}  {summary}")
    await user.resize(200, 40)
    await user.sees(f"{name}  {summary}", "│ on ")
    await user.resize(70, 24)
    await user.sees(f"✓ {name}")


async def test_every_screen_survives_any_size(user, gates):
    async def squeeze():
        for size in ((2, 30), (1, 1), (5, 3), (9, 2), (120, 1), (100, 30)):
            await user.resize(*size)
            assert len(user.strips) == size[1]

    for keys in (["V", "space"], ["escape", "?"], ["escape", "f"], ["escape", "ctrl+n"], ["escape", "ctrl+l"]):
        await user.press(*keys)
        await squeeze()
    await user.press("escape", "enter")
    await squeeze()
    for command in ("tree", "jobs", "schedules", "usage"):
        await user.type(f"/{command}", "enter")
        await squeeze()
        await user.press("escape")
    await user.sees("enter steer")
    assert user.app.failure is None


async def test_an_unsent_reply_outlasts_a_visit_to_an_agent_in_need(user, gates):
    await user.press("exclamation_mark")
    await user.sees("! a")
    await user.press("space")
    await user.type("half a thought", "ctrl+right_square_bracket")
    await user.sees("work ▸ a", "Your unsent reply is kept")
    await user.press("left")
    await user.sees("Agents ▸ work")
    await user.press("space")
    await user.sees("to a", "half a thought")
