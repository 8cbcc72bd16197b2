import pytest

from prime_tui.api import Options
from prime_tui.core.commands import Btw, SetModel
from prime_tui.core.events import AssistantMessage, CellResult, Compact, Compacted, Notice, SideAnswer
from tests.support import APIS, Fail, Gate, Say, bodies, cell, until
from tests.support.agents import cast, requests_of, spawn


def is_summary(seen):
    return seen.is_summary


def steps(count, last, summary="notes so far", size=600):
    """A model that runs `count` cells and then `last`, and summarises when asked."""
    remaining = iter([*(cell(f"print({n}, 'x' * {size})", thinking="hm") for n in range(count)), *last])
    return lambda seen: summary if is_summary(seen) else next(remaining, "finished")


@pytest.mark.timeout(600)
async def test_two_thousand_steps_in_a_small_window_lose_nothing(session, model, ask, configure):
    model.window = 16_000
    configure({"providers.chat.context_window": 16_000})
    look = cell("hit = (await history.search('aardvark'))[-1]\nfirst, (await history.get(hit.id)).text")
    model.will(cell("first = 'alive'; print('aard' + 'vark', 7)"))
    model.otherwise = steps(2000, [look], size=300)
    assert (await ask(session, "Never touch the billing code.")).text == "finished"
    assert "Never touch the billing code." in model.last.said
    assert model.last.results[-1] == "('alive', 'aardvark 7')"
    assert "first (str, length 5)" in model.last.said
    assert len(await bodies(session, Compacted)) > 10


@pytest.mark.parametrize("provider", APIS)
async def test_an_overflow_teaches_the_true_window_and_the_run_goes_on(client, project, model, ask, provider):
    model.window = 8000
    model.otherwise = steps(25, [], size=3000)
    session = await client.create(project, Options(model=f"{provider}/main"))
    assert (await ask(session)).text == "finished"
    model.otherwise = lambda _: "ok"
    await ask(fresh := await client.create(project, Options(model=f"{provider}/main")))
    assert (await fresh.info()).context_window == 8000


async def test_a_failing_summary_is_skipped_while_there_is_room_and_then_done_without(session, model, ask, configure):
    model.window = 8000
    configure({"providers.chat.context_window": 8000})
    model.otherwise = steps(50, [], summary=Fail(400, "invalid summary"))
    assert (await ask(session, "the task")).text == "finished"
    notices = [notice.text for notice in await bodies(session, Notice)]
    assert notices[0].startswith("Compaction was skipped")
    assert any("without a summary" in text for text in notices)
    assert ("invalid summary" in model.last.said, "the task" in model.last.said) == (False, True)


async def test_a_history_larger_than_the_new_models_window_is_summarised_in_chunks(session, model, ask, configure):
    model.otherwise = steps(30, [], size=4000)
    await ask(session)
    configure({"providers.resp.context_window": 8000})
    model.window = 8000
    await session.command(SetModel("resp/main"))
    assert (await ask(session, "and now")).outcome == "done"
    assert len([seen for seen in model.requests if is_summary(seen)]) > 5


async def test_compact_keeps_rules_children_jobs_names_and_the_users_words(session, model, ask, project, configure):
    (project / "AGENTS.md").write_text("Use tabs.")
    configure({"aside_model": "resp/other"})
    agents = cast(root=[spawn("kid"), cell("table = [1, 2]; await bash('sleep 600', service=True)\nprint('y' * 9000)")])
    model.otherwise = lambda seen: "the notes" if is_summary(seen) else agents(seen)
    await ask(session, "Plan A.")
    await ask(session, "Cancel plan A.")
    await session.command(Compact("keep the figures"))
    await session.result()
    summary = model.last
    assert (summary.body["model"], "keep the figures" in summary.system) == ("other", True)
    await ask(session, "next")
    said = model.last.said
    wanted = [
        "Use tabs.",
        "Working directory",
        "Plan A.",
        "Cancel plan A.",
        "the notes",
        "kid (done",
        "sleep 600",
        "table (list",
    ]
    assert [each for each in wanted if each not in said] == []
    assert (said.count("Use tabs."), "y" * 100 in str(model.last.body)) == (1, False)


async def test_a_cell_can_ask_for_it_and_input_during_the_summary_waits(session, model):
    gate = Gate()
    model.will(
        cell("print('z' * 9000)"),
        cell("await compact.run(); (await compact.status()).tokens > 0"),
        Say("notes", gate=gate),
        "ok",
    )
    await session.prompt("go")
    await until(gate.reached.is_set)
    await session.prompt("meanwhile")
    gate.open()
    model.otherwise = lambda _: "ok"
    await session.result()
    assert len(await bodies(session, Compacted)) == 1
    assert model.last.news.endswith("meanwhile")


async def test_history_reaches_descendants_and_whole_output_but_not_strangers(session, client, project, model, ask):
    model.will("a stranger's walrus")
    await ask(await client.create(project))
    look = """
await a.result()
hits = await history.search('walrus')
print(hits)
print(len((await history.get(hits[0].id)).text.split()), [e.role for e in await history.events(agent='a')])
await history.get(1)
"""
    noisy = cell("print('x\\n' * 20_000 + 'the wal' + 'rus line\\n' + 'x\\n' * 20_000)")
    model.otherwise = cast(root=[cell("a = await rlm('t', name='a')" + look)], a=[noisy])
    await ask(session)
    hit, whole, *_, refusal = requests_of(model, "root")[-1].results[0].splitlines()
    assert hit.endswith("] a output: the walrus line")
    assert whole == "40003 ['harness', 'assistant', 'output', 'assistant']"
    assert "is not yours" in refusal


async def test_the_collector_moves_idle_values_to_disk_and_spares_those_used_since(
    session, model, run, configure, client
):
    configure({"kernel.collect_above_mb": 100, "aside_model": "chat/other"})
    gate, turns = (
        Gate(),
        iter(
            [
                cell("old, busy = b'a' * 60_000_000, [b'b' * 60_000_000]\ndef use(): return len(busy)"),
                "ok",
                cell("use()"),
                "ok",
            ]
        ),
    )
    model.otherwise = lambda seen: Say("old busy nonsense", gate=gate) if seen.body["model"] == "other" else next(turns)
    await session.prompt("go")
    await until(gate.reached.is_set)
    assert "old: bytes, length 60,000,000, 60 MB" in next(s for s in model.requests if s.body["model"] == "other").said
    await session.result()
    await session.prompt("use it")
    await until(lambda: len(model.requests) == 5)
    gate.open()
    await until(lambda: client._store.read(lambda db: db.inbox.pending(session.id)))
    assert (await run("print('old' in dir(), use()); recall('old'); len(old)")).output == "False 1\n60000000"
    assert "moved to disk: old (60 MB)" in model.last.said
    assert (await session.spend()).usage.total == model.tokens_counted


async def test_btw_neither_interrupts_the_agent_nor_enters_its_context(session, model, project):
    model.will(
        cell("import os, time\nopen('on', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)"),
        "aside",
        "done",
    )
    await session.prompt("go")
    await until((project / "on").exists)
    await session.command(Btw("what is this?"))
    assert await until(lambda: bodies(session, SideAnswer)) == [SideAnswer("what is this?", "aside")]
    (project / "go").touch()
    assert (await session.result()).text == "done"
    assert ("what is this" in str(model.last.body), (await bodies(session, CellResult))[0].status) == (False, "ok")


async def test_a_long_prompt_is_read_whole_before_it_can_be_folded(session, model, ask, configure):
    configure({"providers.chat.context_window": 8000})
    model.otherwise = lambda seen: "notes" if is_summary(seen) else "word " * 700
    for _ in range(5):
        await ask(session)
    await ask(session, long := " ".join(map(str, range(2000))))
    assert (len(await bodies(session, Compacted)), long in model.last.said) == (1, True)


async def test_what_cannot_be_folded_is_not_compacted_at_every_step(session, model, ask, configure, project):
    configure({"providers.chat.context_window": 8000})
    (project / "AGENTS.md").write_text("rule " * 4800)
    model.otherwise = steps(8, [], size=10)
    assert (await ask(session)).text == "finished"
    assert len(await bodies(session, Compacted)) <= 1


async def test_the_cut_never_parts_a_result_from_its_call(session, model, ask, configure):
    configure({"providers.chat.context_window": 8000})
    replies = iter([cell(f"{n}", text="long " * 900) for n in range(8)])
    model.otherwise = lambda seen: "notes" if is_summary(seen) else next(replies, "finished")
    await ask(session)
    events = {event.id: event.body for event in (await session.view()).events}
    cuts = [events[body.kept_from] for body in events.values() if isinstance(body, Compacted) and body.kept_from]
    assert {type(each) for each in cuts} == {AssistantMessage}


async def test_the_summariser_sees_what_is_kept_so_that_it_does_not_contradict_it(session, model, ask):
    model.otherwise = steps(8, ["The zebra is fixed now."], size=4000)
    await ask(session)
    await session.command(Compact())
    await until(lambda: bodies(session, Compacted))
    folded, _, kept = next(filter(is_summary, model.requests)).said.partition("keeps this later part")
    assert ("zebra" in folded, "The zebra is fixed now." in kept) == (False, True)
