import json
import threading

import psutil
import pytest

from prime_tui.api import Options
from prime_tui.api.slash_changes import changed_limits
from prime_tui.core.config import Limits
from prime_tui.core.events import ChildEnded, Notice
from tests.support import Fail, Gate, Say, bodies, cell, is_gone, until
from tests.support.agents import cast, requests_of, spawn

FAN_OUT = "import os\nopen(f'pid-{os.getpid()}', 'w').close()\nfor _ in range(3): await rlm('spawn three more')"


def step(seen):
    return cell(f"{len(seen.parts)}")


async def test_a_tree_that_spawns_without_end_stops_at_its_budget(command, model, project):
    def reply(seen):
        chatter = "word" * min(1000, seen.body["max_tokens"] - 100)
        return cell(FAN_OUT, text=chatter) if seen.is_first else "done"

    model.otherwise = reply
    status, out, err = await command("-p", "go", "--mode=json", "--max-depth", "9", "--budget-tokens", "120k")
    *events, result = map(json.loads, out.splitlines())
    assert (status, result["outcome"]) == (3, "limit")
    assert result["usage"]["input"] + result["usage"]["output"] == model.tokens_counted
    assert 0.98 * 120_000 <= model.tokens_counted <= 120_000
    assert result["own"]["tokens"] + result["descendants"]["tokens"] == model.tokens_counted
    assert len({event["session"] for event in events}) > 12
    assert "Limits: depth 9" in err
    assert all(is_gone(path.name[4:]) for path in project.glob("pid-*"))
    assert not [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(project)]


@pytest.mark.parametrize("prompt", [["go on"], []])
async def test_a_run_that_ended_at_its_budget_goes_on_under_a_larger_one(command, model, prompt):
    model.otherwise = cast(root=[spawn("a")])
    assert (await command("-p", "--name", "short", "go", "--budget-tokens", "1400"))[0] == 3
    status, out, err = await command("-r", "short", "-p", *prompt, "--budget-tokens", "9m")
    assert (status, out, "done: a done" in err) == (0, "root done\n", True)


async def test_a_spent_budget_warns_pauses_and_resumes_with_nothing_lost(client, project, model, ask):
    model.otherwise = lambda seen: step(seen) if len(seen.results) < 20 else "finished"
    session = await client.create(project, Options(budget_tokens=10_000))
    result = await ask(session)
    assert (result.exit_code, model.tokens_counted <= 10_000) == (3, True)
    warning, paused = await bodies(session, Notice)
    assert ("% of the budget is used" in warning.text, "/budget" in paused.text) == (True, True)
    assert (await session.info()).needs_user == paused.text
    await session.tree.set_limits(Limits())
    assert (await session.result()).text == "finished"
    assert (len(model.requests), (await session.info()).needs_user) == (21, None)


async def test_dollars_are_limited_and_an_unknown_price_is_refused(client, project, model, ask, configure):
    model.otherwise = step
    session = await client.create(project, Options(budget_usd=0.05))
    result = await ask(session)
    assert (result.exit_code, "price of chat/main is unknown" in result.text, model.requests) == (2, True, [])
    configure({"providers.chat.price": {"input": 10, "output": 30}})
    result = await ask(session)
    assert (result.exit_code, 0.03 < result.spend.cost <= 0.05) == (3, True)
    assert model.last.body["max_tokens"] < model.requests[0].body["max_tokens"]


async def test_a_daily_limit_covers_all_trees(client, project, model, ask, configure):
    configure({"daily_budget_tokens": 5000})
    model.otherwise = step
    assert (await ask(await client.create(project))).exit_code == 3
    before = len(model.requests)
    assert "Today's budget is too small" in (await ask(await client.create(project), "x" * 3000)).text
    assert len(model.requests) == before


async def test_a_childs_share_binds_its_descendants_and_only_fails_that_child(session, model, ask):
    endless = [step] * 50
    model.otherwise = cast(
        root=[spawn("a", options=", budget_tokens=6000")],
        a=[cell("await (await rlm('t', name='b', budget_tokens=10**9)).result()"), *endless],
        b=endless,
    )
    assert (await ask(session)).outcome == "done"
    [end] = await bodies(session, ChildEnded)
    assert (end.outcome, "budget of a is too small" in end.text) == ("limit", True)
    assert (await session.tree.usage()).children[0][1].usage.total <= 6000


async def test_depth_and_agents_are_capped_and_deleting_makes_no_room(client, project, model, ask):
    churn = cell("for n in range(5): await rlm.delete_subagent(await rlm('t'))")
    model.otherwise = cast(root=[cell("await (await rlm('t', name='a')).result()"), churn], a=[spawn("b")])
    await ask(await client.create(project, Options(max_depth=1, max_agents=4)))
    assert "LimitReached: This tree's depth is limited to 1" in requests_of(model, "a")[-1].results[0]
    assert "all its 4 agents" in model.last.results[-1]


async def test_requests_past_the_cap_wait_their_turn(client, project, model, ask):
    pair, lock, state = threading.Barrier(2, timeout=20), threading.Lock(), {"now": 0, "most": 0}

    def query(seen):
        with lock:
            state["now"] += 1
            state["most"] = max(state.values())
        pair.wait()
        with lock:
            state["now"] -= 1
        return Fail(400, "invalid") if seen.said == "3" else f"re {seen.said}"

    model.otherwise = lambda seen: "done" if seen.system else query(seen)
    model.will(cell("[type(r).__name__ if isinstance(r, Exception) else r for r in await rlm.map(map(str, range(6)))]"))
    result = await ask(await client.create(project, Options(max_requests=2)))
    assert model.last.results[0].endswith("['re 0', 're 1', 're 2', 'QueryFailed', 're 4', 're 5']")
    assert (state["most"], result.spend.usage.total) == (2, model.tokens_counted)


async def test_a_map_shows_its_progress(client, session, model):
    client.watch()
    model.will(cell("await rlm.map(['a', 'b'], concurrency=1)"), Say("slow", gate=(gate := Gate())))
    model.otherwise = lambda _: "ok"
    await session.prompt("go")

    async def progress():
        draft = (await session.view()).draft
        return draft and draft.actions and draft.actions[-1].target

    assert await until(progress) == "0 of 2 prompts"
    gate.open()
    await session.result()


async def test_used_up_quota_parks_the_tree_until_the_reset(session, model):
    quota = Fail(429, "You exceeded your current quota", "insufficient_quota", {"retry-after": "1"})
    model.otherwise = cast(root=[quota, "after the reset"])
    await session.prompt("go")
    assert (await session.result()).exit_code == 3
    assert (await session.result(waits_for_quota=True)).text == "after the reset"
    assert len(model.requests) == 2


async def test_children_do_not_each_retry_a_used_up_quota(client, project, model, ask):
    model.will(cell("for _ in range(10): await rlm('t')"))
    model.otherwise = lambda _: Fail(429, "no credit", "insufficient_quota")
    assert (await ask(await client.create(project, Options(max_requests=2)))).exit_code == 3
    assert len(model.requests) <= 4


async def test_a_backup_model_stands_in_when_quota_is_used_up(session, model, ask, configure):
    configure({"backup_model": "resp/other"})
    model.will(Fail(402, "no credit"), "from the backup")
    assert (await ask(session)).text == "from the backup"
    assert model.last.body["model"] == "other"


@pytest.mark.parametrize(
    ("typed", "changes"),
    [
        ("$2.50", {"budget_usd": 2.5}),
        ("1.5m", {"budget_tokens": 1_500_000}),
        ("tokens off depth 0", {"budget_tokens": None, "max_depth": 0}),
        ("resume", {}),
    ],
)
def test_limits_are_read_as_people_type_them(typed, changes):
    assert changed_limits(Limits(budget_tokens=5), typed) == Limits(**{"budget_tokens": 5} | changes)


async def test_a_prompt_larger_than_the_whole_budget_fails_alone(client, project, model, ask):
    model.will(cell("[type(each).__name__ for each in await rlm.map(['a', 'y ' * 80_000, 'b'])]"))
    model.otherwise = lambda _: "ok"
    assert (await ask(await client.create(project, Options(budget_tokens=30_000)))).exit_code == 0
    assert model.last.results[0].endswith("['str', 'QueryFailed', 'str']")


async def test_a_child_that_waits_for_its_own_share_holds_nobody_else_up(session, model):
    gate = Gate()
    agents = cast(root=[spawn("a", options=", budget_tokens=6000")], a=[cell("await rlm.map(['x', 'y'])")])
    model.otherwise = lambda seen: agents(seen) if seen.system else Say("slow", gate=gate)
    await session.prompt("go")
    await until(gate.reached.is_set)
    await session.prompt("still there?")
    await until(lambda: "still there?" in requests_of(model, "root")[-1].said)
    gate.open()
    await session.result()
