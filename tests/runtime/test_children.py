import asyncio

import pytest

from prime_tui.api import Options
from prime_tui.core.events import CellResult, ChildEnded, Note, RunEnded
from prime_tui.runtime.ownership.owner import Owner
from tests.support import Fail, Gate, Say, bodies, cell, is_gone, until
from tests.support.agents import cast, requests_of, spawn


async def test_a_parent_hears_one_attributed_outcome_per_child_answer_or_error(session, model, ask, client):
    model.otherwise = cast(root=[spawn("good", "bad")], good=["42"], bad=[Fail(400, "invalid thing")])
    result = await ask(session)
    ends = sorted((end.name, end.outcome) for end in await bodies(session, ChildEnded))
    assert ends == [("bad", "failed"), ("good", "done")]
    said = requests_of(model, "root")[-1].said
    assert "Your child good answered:\n42" in said
    assert "invalid thing" in said
    assert result.spend.usage.total == model.tokens_counted
    assert not (await (await client.resume("bad")).info()).needs_user


async def test_a_child_that_fails_raises_an_alert_though_only_its_parent_is_told(session, model, ask, client):
    model.otherwise = cast(root=[spawn("good", "bad")], good=["42"], bad=[Fail(400, "invalid thing")])
    needs = {}

    async def listen():
        async for alerts in client.alerts():
            needs.update({each.session.name: each.needs_user for each in alerts if each.session.parent_id})

    listening = asyncio.create_task(listen())
    await ask(session)
    await until(lambda: len(needs) == 2)
    listening.cancel()
    assert needs == {"good": False, "bad": True}


async def test_a_result_is_a_value_that_does_not_also_wake_the_parent(session, model, ask):
    code = "kids = [await rlm(f'n{i}', name=f'k{i}') for i in range(3)]\n[await kid.result() for kid in kids]"
    model.otherwise = cast(root=[cell(code), cell("await kids[2].result()")], k2=[Fail(400, "invalid")])
    await ask(session)
    assert "ChildFailed: k2" in model.last.results[0]
    assert "ChildFailed: k2" in model.last.results[1]
    assert await bodies(session, ChildEnded) == []
    assert len(await bodies(session, RunEnded)) == 1


async def test_nested_waits_cannot_deadlock_on_one_slot_or_meet_a_deadline(client, project, model, ask):
    def wait_for(name):
        return [cell(f"child = await rlm('t', name='{name}')"), cell("await child.result()", timeout=1)]

    def relay(seen):
        return seen.results[-1].strip("'")

    model.otherwise = cast(root=[*wait_for("a"), relay], a=[*wait_for("b"), relay], b=[cell("!sleep 1.5"), "deep"])
    assert (await ask(await client.create(project, Options(max_requests=1)))).text == "deep"


async def test_a_child_is_not_finished_while_its_own_child_works(session, model, client):
    gate = Gate()
    model.otherwise = cast(root=[spawn("a")], a=[spawn("b"), "waiting", "really done"], b=[Say("slow", gate=gate)])
    await session.prompt("go")
    await until(gate.reached.is_set)
    child = await client.resume("a")
    await until(lambda: bodies(child, RunEnded))
    assert (await child.info()).owes_outcome
    gate.open()
    await session.result()
    assert [end.text for end in await bodies(session, ChildEnded)] == ["really done"]


async def test_a_waiting_parent_can_be_steered_and_an_interrupted_one_still_hears(session, model):
    gate = Gate()
    waiting = cell("a = await rlm('t', name='a')\nawait a.result()")
    model.otherwise = cast(root=[waiting, Say("hmm", gate=(own := Gate())), "heard"], a=[Say("slow", gate=gate)])
    await session.prompt("go")
    await until(gate.reached.is_set)
    await session.prompt("a steer")
    await until(own.reached.is_set)
    assert "Steered" in requests_of(model, "root")[-1].news
    await session.interrupt()
    gate.open()
    assert (await session.result()).text == "heard"


async def test_context_hands_over_values_that_never_enter_a_prompt(session, model, ask):
    code = "def double(x): return 2 * x\nawait rlm('t', name='a', context={'rows': ['se' + 'cret'] * 3, 'f': double})"
    bad = "import threading\nawait rlm('t', context={'ok': 1, 'lock': threading.Lock()})"
    model.otherwise = cast(root=[cell(code, bad)], a=[cell("f(len(rows[0]))")])
    await ask(session)
    last = requests_of(model, "a")[-1]
    assert (last.results, "`rows` (list, length 3)" in last.said) == (["12"], True)
    assert "secret" not in str([seen.body for seen in model.requests])
    assert "context['lock'] cannot be sent" in requests_of(model, "root")[-1].results[1]


async def test_children_run_on_the_child_model_or_their_own(session, model, ask, configure):
    configure({"child_model": "resp/other"})
    wrong = cell("await rlm('t', model='caht/main')", "await rlm('t', thinking='hihg')")
    model.otherwise = cast(root=[spawn("a"), spawn("b", options=", model='chat/other', thinking='low'"), wrong])
    await ask(session)
    assert requests_of(model, "a")[0].api == "openai-responses"
    assert requests_of(model, "b")[0].body["reasoning_effort"] == "low"
    first, second = requests_of(model, "root")[-1].results[-2:]
    assert ("Did you mean chat?" in first, "Did you mean high?" in second) == (True, True)


async def test_a_settled_child_is_unloaded_and_a_message_resumes_it_with_its_history(session, model, ask, client):
    again = "await agent_message.send('and now?', receiver_role='child', receiver_name='a')\nawait a.result()"
    model.otherwise = cast(root=[spawn("a")], a=["first", "second"])
    await ask(session)
    child = await client.resume("a")

    async def is_unloaded():
        return (await child.info()).state == "inactive"

    await until(is_unloaded)
    model.will(cell(again))
    await ask(session)
    assert model.last.results[-1] == "'second'"
    assert requests_of(model, "a")[-1].texts(role="assistant") == ["first"]


async def test_children_are_listed_observed_and_deleted(session, model, ask, client, home):
    look = """
await a.result()
print([(c.session_name, c.status, c.active_session_id == a.rlm_child_id) for c in await rlm.list_subagents()])
print([m.text for m in await agent_observe.recent_messages('a', limit=2)], 'chat/other' in await rlm.find_models('oth'))
print(await rlm.delete_subagent(a), await rlm.list_subagents())
usage = await rlm.usage()
print(usage.own.tokens + usage.descendants.tokens == usage.total.tokens, usage.descendants.requests)
await a.result()
"""
    model.otherwise = cast(root=[cell("a = await rlm('t', name='a')" + look)], a=[cell("import os; os.getpid()")])
    await ask(session)
    lines = model.last.results[0].splitlines()
    pid = requests_of(model, "a")[-1].results[0]
    assert lines[:4] == ["[('a', 'done', True)]", f"['{pid}', 'a done'] True", "Deleted a. []", "True 2"]
    assert "may have been deleted" in lines[-1]
    assert is_gone(pid)
    assert len(list((home.data_dir / "sessions").iterdir())) == 1
    assert (await session.tree.usage()).deleted.requests == 2


@pytest.fixture
async def busy_tree(session, model, project):
    job = cell("bash('echo $$ > job; sleep 600', background=True)\nimport time; time.sleep(600)")
    model.otherwise = cast(root=[spawn("a")], a=[spawn("b")], b=[job])
    await session.prompt("go")
    return await until(lambda: (project / "job").exists() and (project / "job").read_text().strip())


async def test_stopping_a_parent_reaches_its_descendants_and_wakes_nobody(session, model, busy_tree, client):
    await until(lambda: len(model.requests) == 5)
    await session.tree.stop()
    await session.result()
    assert is_gone(busy_tree)
    assert len(model.requests) == 5
    assert [each.status for each in await bodies(await client.resume("b"), CellResult)] == ["interrupted"]
    await session.prompt("what happened?")
    await session.result()
    assert "Your child a did not finish" in model.last.news


@pytest.mark.parametrize(("verb", "told"), [("stop", "stopped by the user"), ("delete", "The user deleted it")])
async def test_a_parent_hears_when_the_user_ends_its_child(session, model, busy_tree, client, verb, told):
    await getattr((await client.resume("a")).tree, verb)()
    await session.result()
    assert is_gone(busy_tree)
    assert told in model.last.said
    assert await session.tree.size() == (1 if verb == "delete" else 3)


async def test_deleting_a_root_removes_its_tree(session, busy_tree, client, home):
    await session.tree.delete()
    assert (await client.sessions(), is_gone(busy_tree)) == ([], True)
    assert list((home.data_dir / "sessions").iterdir()) == []
    await until(lambda: not client._store.locks.is_owned(session.id))


async def test_a_paused_tree_sends_nothing_until_it_is_unpaused(session, model):
    model.otherwise = cast(root=[cell("await rlm('t', name='a')", gate=(gate := Gate()))])
    await session.prompt("go")
    await until(gate.reached.is_set)
    await session.tree.pause()
    gate.open()

    async def is_waiting():
        draft = (await session.view()).draft
        return draft and draft.activity == "paused by the user"

    await until(is_waiting)
    assert len(model.requests) == 1
    await session.tree.unpause()
    await session.result()
    assert [end.text for end in await bodies(session, ChildEnded)] == ["a done"]


async def test_many_short_children_leave_nothing_loaded(session, model, ask, client):
    model.otherwise = cast(
        root=[cell("kids = [await rlm('t') for _ in range(150)]\nlen({await k.result() for k in kids})")]
    )
    await ask(session)
    assert model.last.results == ["150"]
    await until(lambda: list(client._owner._trees[session.id].runners) == [session.id])
    assert [note for note in await bodies(session, Note) if note.topic == "kernel"] == []


async def test_a_wait_that_outlives_its_cell_does_not_swallow_the_outcome(session, model):
    code = "import asyncio\nawait asyncio.gather(*[(await rlm('t', name=n)).result() for n in ('bad', 'slow')])"
    model.otherwise = cast(root=[cell(code)], bad=[Fail(400, "invalid")], slow=[Say("late", gate=(gate := Gate()))])
    await session.prompt("go")
    await until(lambda: bodies(session, RunEnded))
    gate.open()
    await session.result()
    assert [end.text for end in await bodies(session, ChildEnded)] == ["late"]


async def test_a_failed_childs_own_children_are_stopped(session, model, ask, client):
    model.otherwise = cast(root=[spawn("a")], a=[spawn("b"), Fail(403, "refused")], b=[Say("never", gate=Gate())])
    await ask(session)
    assert ((await (await client.resume("b")).info()).paused, len(requests_of(model, "a"))) == ("stopped", 2)


async def test_a_tree_with_an_interrupted_child_is_not_done(session, model, client):
    model.otherwise = cast(root=[spawn("a")], a=[Say("busy", gate=(gate := Gate()))])
    await session.prompt("go")
    await until(gate.reached.is_set)
    await (await client.resume("a")).interrupt()
    result = await session.result()
    assert (result.exit_code, result.text.endswith(": a.")) == (3, True)


async def test_a_child_that_falls_idle_while_it_is_being_deleted_is_deleted(client, session, model, ask, monkeypatch):
    delete = Owner._delete

    async def behind_other_writes(self, *arguments):
        for _ in range(30):
            await client._store.write(lambda _: None, durable=False)
        await delete(self, *arguments)

    monkeypatch.setattr(Owner, "_delete", behind_other_writes)
    code = "a = await rlm('t'); await a.result(); await rlm.delete_subagent(a); await rlm.list_subagents()"
    model.otherwise = cast(root=[cell(code), lambda seen: seen.results[0]])
    assert (await ask(session)).text == "[]"
