import re

import pytest

from prime_tui.api import Options
from prime_tui.core.events import Notice, UserMessage
from tests.support import Fail, Gate, Say, bodies, cell, until
from tests.support.agents import cast, name_of, requests_of, spawn


def selected(user):
    return next(iter(re.findall(r"^ ▸ +. (\S+)", user.screen, re.MULTILINE)), None)


async def select(user, name):
    """Rows move as agents change state, so the way there is worked out again after each key."""

    async def step():
        names = [row.info.name for row in user.chat.rows.rows]
        if name in names and (at := user.chat.rows.selected.info.name) != name:
            await user.press("down" if names.index(name) > names.index(at) else "up")
        return selected(user) == name

    await until(step)


async def test_thirty_agents_on_three_levels_are_walked_steered_and_queued_by_keyboard(user, model, client):
    gates = {"c2_g1": Gate(), "c2_g3": Gate()}
    sizes = {"root": 5, "c0": 5, "c1": 5, "c2": 5, "c3": 5, "c4": 4}

    def reply(seen):
        name = name_of(seen)
        if not seen.is_first:
            return f"{name} read: {seen.news[-20:]}"
        if name in sizes:
            return spawn(*(f"c{n}" if name == "root" else f"{name}_g{n}" for n in range(sizes[name])))
        return Say(f"{name} is busy", gate=gates.get(name))

    model.otherwise = reply
    await user.type("build", "enter")
    await until(lambda: len({name_of(seen) for seen in model.requests}) == 30)
    await user.sees("↓ 5 children")
    await user.type("half a thought", "down")
    await user.sees("Agents ▸ build", "2 running")
    await select(user, "c2")
    await user.press("right")
    await user.sees("Agents ▸ build ▸ c2")
    await select(user, "c2_g1")
    await user.sees("task  task of c2_g1")
    await user.press("enter")
    await user.sees("project ▸ build ▸ c2 ▸ c2_g1", "enter steer")
    await user.type("turn left", "enter")
    await user.sees("steer   turn left")
    await user.press("left")
    await until(lambda: selected(user) == "c2_g1")
    await select(user, "c2_g3")
    await user.press("space")
    await user.sees("to c2_g3")
    await user.type("afterwards", "tab")
    await user.sees("queue 1", "later afterwards", "to c2_g3")
    await user.press("escape", "left")
    await until(lambda: selected(user) == "c2")
    await user.press("left")
    await until(lambda: selected(user) == "build")
    await user.press("t")
    await user.sees("c2_g3", "c0_g0")
    await user.press("enter")
    await user.sees("┃ half a thought")
    for gate in gates.values():
        gate.open()
    await user.sees("c2 answered")
    assert [seen.news for seen in requests_of(model, "c2_g1")[1:]] == ["turn left"]
    assert [seen.news for seen in requests_of(model, "c2_g3")[1:]] == ["afterwards"]
    assert await user.chat.session.tree.size() == 30


@pytest.fixture
async def three(user, client, project, model, ask):
    model.otherwise = lambda seen: f"re {seen.news[-12:]}"
    sessions = {}
    for name in ("alpha", "beta", "gamma"):
        await ask(sessions.setdefault(name, await client.create(project)), name)
    await user.press("left")
    await user.sees("Agents ▸ project", "alpha")
    return sessions


async def test_what_needs_the_user_sorts_first_and_the_selection_stays(user, three, model, ask):
    await select(user, "beta")
    model.will(Fail(403, "refused"))
    await ask(three["alpha"])
    await user.sees("✗ alpha", "1 needs you")
    assert user.screen.index("✗ alpha") < user.screen.index("gamma")
    assert selected(user) == "beta"


async def test_a_search_puts_a_name_before_a_mention(launch, client, project, model, ask, monkeypatch):
    monkeypatch.chdir(project)
    model.otherwise = "I looked at the poll."
    for name in ("poll", "polling", "other"):
        await ask(await client.create(project, Options(name=name)))
    user = await launch(lists_agents=True)
    await user.press("slash")
    await user.type("Poll", "enter")
    await until(lambda: [row.info.name for row in user.app.screen.rows.rows] == ["poll", "polling", "other"])
    assert user.app.screen.rows.selected.info.name == "poll"


async def test_search_rename_reply_and_all_projects(user, three, client, tmp_path, ask, model):
    await ask(await client.create(tmp_path), "elsewhere")
    await user.press("slash")
    await user.type("BET", "enter")
    await user.no_longer_sees("gamma")
    await user.press("r")
    await user.sees("Rename")
    await user.type("second", "enter")
    await user.sees("✓ second")
    await user.press("space")
    await user.type("/model chat/other", "enter")
    await user.sees("on    chat/other", "space reply")
    await user.press("escape")
    await user.sees("gamma")
    assert "elsewhere" not in user.screen
    await user.press("A")
    await user.sees("all projects", "elsewhere")


async def test_stop_and_delete_ask_first_where_descendants_go_too(user, model, client):
    model.otherwise = cast(root=[spawn("a")], a=[Say("busy", gate=(gate := Gate()))])
    await user.type("work", "enter")
    await until(gate.reached.is_set)
    await user.press("left")
    await until(lambda: selected(user) == "work")
    await user.press("p")
    await user.sees("‖ work")
    await user.press("s")
    await user.sees("Stop work and its 1 descendant?")
    await user.press("y")
    await user.sees("■ work")
    await user.press("x")
    await user.sees("Delete work and its 1 descendant?")
    await user.press("escape")
    await user.no_longer_sees("Delete work")
    await user.press("x")
    await user.sees("Delete work")
    await user.press("y")
    await user.sees("No agents here")
    assert await client.sessions() == []


async def test_an_agent_out_of_sight_raises_a_notification_and_the_bell(user, model, monkeypatch):
    rings = []
    monkeypatch.setattr(user.app, "bell", lambda: rings.append(1))
    model.will(Say("at last", gate=(gate := Gate())))
    await user.type("slow work", "enter")
    await until(gate.reached.is_set)
    await user.type("/new", "enter")
    await user.sees("▸ new")
    gate.open()
    await user.sees("slow-work: finished")
    assert rings == [1]


async def test_a_chat_keeps_its_scroll_position(launch, client, session):
    def fill(db):
        db.sessions.update(session.id, updated=1)
        for number in range(200):
            db.events.append(session.id, Notice(f"line {number}."))

    await client._store.write(fill)
    user = await launch(session=session)
    await user.sees("line 199.")

    async def has_paged_past_what_was_loaded():
        await user.press("pageup")
        return int(re.search(r"line (\d+)", user.screen)[1]) < 130

    await until(has_paged_past_what_was_loaded)
    before = re.findall(r"line \d+", user.screen)
    await user.press("left")
    await user.sees("Agents")
    await user.press("escape")
    await user.sees("scrolled back")
    assert re.findall(r"line \d+", user.screen) == before


async def test_ten_thousand_sessions_are_read_a_page_at_a_time(user, client, project):
    def fill(db):
        for number in range(10_000):
            made = db.sessions.create(cwd=str(project), project=str(project), model="chat/main", thinking="default")
            db.sessions.update(made, updated=number + 1, task=f"number {number}.")

    await client._store.write(fill)
    await user.press("left")
    await user.sees("number 9999.")
    assert len(user.chat.rows.rows) == 100
    await user.press("end")
    await until(lambda: len(user.chat.rows.rows) == 200)
    await user.press("slash")
    await user.type("number 17.")
    await user.sees("number 9917.")


async def test_budget_resumes_a_paused_tree_and_usage_adds_up(user, session, model):
    await user.type("/budget 300", "enter")
    model.otherwise = cast(root=[cell("await (await rlm('t', name='a')).result()")])
    await user.type("go", "enter")
    await user.sees("The budget is too small", "0 of 300")
    await user.type("/budget tokens 1m", "enter")
    await user.sees("root done", "of 1M")
    await user.type("/usage", "enter")
    await user.sees("this agent", "total")
    own, child, total = (
        int(re.search(rf"│ +{name} +\d+ +([\d,]+)", user.screen)[1].replace(",", ""))
        for name in ("this agent", "a", "total")
    )
    assert own + child == total > 0
    assert len(await bodies(session, UserMessage)) == 1


async def test_a_reply_typed_in_one_burst_reaches_the_selected_agent(user, three):
    await select(user, "beta")
    user.strike("space", *"so", "enter")
    await until(lambda: "re so" in user.screen)
    assert [message.text for message in await bodies(three["beta"], UserMessage)] == ["beta", "so"]


async def test_keys_in_one_burst_wait_for_the_screen_that_an_earlier_one_opens(launch, session, model, ask):
    model.otherwise = cast(root=[spawn("kid")])
    await ask(session, "first")
    user = await launch(session=session)
    await user.sees("1 child")
    user.strike("down", "space", *"for the child", "enter")
    await until(lambda: any("for the child" in each.news for each in requests_of(model, "kid")))
    assert [message.text for message in await bodies(session, UserMessage)] == ["first"]
    await user.no_longer_sees("to kid")
    user.strike("r", "end", "ctrl+u", *"renamed", "enter")
    await user.sees(" renamed ")
