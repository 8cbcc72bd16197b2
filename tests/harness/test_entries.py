import asyncio

import pytest

from prime_tui.api import Options
from prime_tui.core.commands import MoveTo
from prime_tui.core.events import Compact, UserMessage
from prime_tui.core.lessons import Lesson
from prime_tui.support.errors import UsageError
from tests.support import APIS, Fail, Gate, Say, cell, until
from tests.support.agents import cast, requests_of, spawn
from tests.support.lessons import CLEAN, is_reviewing, statuses, titles


async def test_each_kind_is_created_read_updated_and_deleted_from_a_cell(run, session):
    result = await run(
        """
h = rlm.harness
for kind in ("memory", "prompt_note", "skill", "subagent"):
    made = getattr(h, f"create_{kind}")(f"my {kind}", "first text")
    await refine.wait()
    getattr(h, f"update_{kind}")(made.id, content=f"second {kind} text")
    await refine.wait()
    print(made.status, h.get(kind, made.id).content, h.get(kind, made.id).version)
h.delete_skill("my skill")
await refine.wait()
print([each.kind for each in h.list()], h.search("subagent")[0].id, len(h.list("memory")))
"""
    )
    assert "pending second memory text 2" in result.output
    assert result.output.endswith("['memory', 'prompt_note', 'subagent'] e4 1")
    (first,) = await session.harness.resolve("r1")
    assert (first.author, len(first.evidence)) == ("agent", 1)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("create_memory('', 'x')", "A title needs"),
        ("create_memory('t', 7)", "content must be a string"),
        ("create_memory('t', 'x', scope='projcet')", "Did you mean project?"),
        ("create_skill('t', 'x', code='def (')", "not valid Python"),
        ("create_skill('9 lives', 'x', code='a = 1')", "cannot be a module's name"),
        ("update_memory('e9', content='x')", "no memory 'e9'"),
        ("list('memories')", "Did you mean memory?"),
    ],
)
async def test_a_bad_call_names_its_cause_and_stores_nothing(run, session, code, message):
    assert message in (await run(f"rlm.harness.{code}")).output
    assert await session.harness.log() == []


async def test_the_same_lesson_stored_again_and_again_is_one_entry(run, session):
    await run("for text in ['make a', 'make a', 'make b']: rlm.harness.create_memory('Build command', text)")
    assert [each.lesson.content for each in await session.harness.entries()] == ["make b"]
    await run("for name in ('C++ flags', 'C flags'): rlm.harness.create_memory(name, name)")
    assert await titles(session.harness) == ["Build command", "C flags", "C++ flags"]


async def test_a_lesson_is_the_same_despite_an_article_or_a_full_stop(run, session):
    texts = ["Tests need -v.", "The tests  need -v", "Tests need -V."]
    await run(f"for number, text in enumerate({texts}): rlm.harness.create_memory(f'lesson {{number}}', text)")
    assert sorted(each.lesson.content for each in await session.harness.entries()) == sorted(texts[1:])


@pytest.mark.parametrize("provider", APIS)
async def test_a_change_arrives_as_an_appended_message(client, project, model, ask, provider):
    session = await client.create(project, Options(model=f"{provider}/main"))
    model.will("one", "two", "three")
    await ask(session)
    made = await session.harness.add(Lesson("memory", "clock", "tests need a frozen clock"), "project")
    await ask(session)
    await session.harness.change(made.edits[0], deletes=True)
    await ask(session)
    first, second, third = model.requests
    assert "frozen clock" in second.news
    assert "no longer hold: e1" in third.news
    assert second.parts[: len(first.parts)] == first.parts
    assert third.parts[: len(second.parts)] == second.parts
    assert first.system == third.system
    assert [len(each.turns) for each in (await session.harness.blame("e1")).sessions] == [1]


async def test_the_relevant_one_of_many_reaches_a_child_which_hears_how_many_are_hidden(session, model, ask, configure):
    configure({"refine.context_tokens": 300})
    await session.harness.add(Lesson("memory", "zz", "The billing ledger is sharded by tenant."), "project")
    for number in range(50):
        await session.harness.add(Lesson("memory", f"fact {number}", f"Widget {number} is painted blue."), "project")
    model.otherwise = cast(root=[cell("c = await rlm('Audit the billing ledger', name='c')")])
    await ask(session)
    said = requests_of(model, "c")[0].said
    assert "sharded by tenant" in said
    assert f"{50 - said.count('painted blue')} more can be found" in said
    assert "sharded" not in model.requests[0].said


async def test_a_session_entry_reaches_descendants_to_read_and_nobody_else(client, project, session, model, ask):
    write = cell("rlm.harness.create_memory('port', 'The server is on 8123.'); await refine.wait()")
    model.otherwise = cast(root=[write, spawn("kid")], kid=[cell("rlm.harness.delete_memory('e1')")])
    await ask(session)
    assert "8123" in requests_of(model, "kid")[0].said
    assert "belongs to an agent above you" in requests_of(model, "kid")[1].results[0]
    await ask(await client.create(project))
    assert "8123" not in model.last.said


async def test_session_entries_follow_the_branch_into_rewinds_and_forks(client, run, session, model, ask):
    await run("rlm.harness.create_memory('early', 'alpha')")
    await run("rlm.harness.create_memory('late', 'beta')")
    fork = client.session(await session.past.fork())
    prompt = [each.id for each in (await session.view()).events if isinstance(each.body, UserMessage)][-1]
    await session.past.move(MoveTo(prompt))
    assert await titles(session.harness) == ["early"]
    model.will("ok")
    await ask(session)
    assert "beta" not in model.last.said
    await session.past.move(await session.past.way_back())
    assert await titles(session.harness) == ["early", "late"]
    await session.tree.delete()
    assert await titles(fork.harness) == ["early", "late"]
    await fork.tree.delete()
    assert await client.harness(".").log(everywhere=True) == []


async def test_entries_are_given_again_after_a_compaction(session, run, model, ask):
    await session.harness.add(Lesson("prompt_note", "diffs", "Prefer small diffs."), "global")
    await run("print('x' * 9000)")
    model.will("the notes", "ok")
    await session.command(Compact())
    await session.result()
    await ask(session)
    assert "the notes" in model.last.said
    assert model.last.said.count("Prefer small diffs.") == 1


async def test_a_child_follows_a_spec_that_was_only_just_written(session, model, ask):
    code = "rlm.harness.create_subagent('critic', 'Reviews code.\\n\\nName three faults.', model='chat/other')\n"
    model.otherwise = cast(root=[cell(code + "await rlm('look', name='c', spec='critic')")])
    await ask(session)
    seen = requests_of(model, "c")[0]
    assert ("Name three faults." in seen.said, seen.body["model"]) == (True, "other")


async def test_a_wider_scope_works_in_its_own_tree_and_elsewhere_once_approved(
    client, project, run, session, model, ask
):
    await run("rlm.harness.create_memory('clock', 'Refresh tests need a frozen clock.', scope='project')")
    assert await statuses(session.harness) == {"r1": "held"}
    assert await titles(session.harness) == ["clock"]
    model.otherwise = "ok"
    await ask(await client.create(project))
    assert "frozen clock" not in model.last.said
    await session.harness.approve("r1")
    await ask(await client.create(project))
    assert "frozen clock" in model.last.said
    await ask(await client.create(project.parent))
    assert "frozen clock" not in model.last.said
    await ask(await client.create(project, Options(no_harness=True)))
    assert "frozen clock" not in model.last.said


async def test_worktrees_share_lessons_and_trust_but_a_copy_of_their_pointer_does_not(client, tmp_path):
    main, other, impostor = (tmp_path.resolve() / name for name in ("main", "other", "impostor"))
    main.mkdir()
    script = "git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first && git worktree add -q ../other"
    assert await (await asyncio.create_subprocess_shell(script, cwd=main)).wait() == 0
    impostor.mkdir()
    (impostor / ".git").write_text((other / ".git").read_text())
    await client.harness(other).add(Lesson("memory", "shared", "text"), "project")
    await client.set_trust(main, True)
    assert (await titles(client.harness(main)), await client.trust_in(other)) == (["shared"], True)
    assert (await titles(client.harness(impostor)), await client.trust_in(impostor)) == ([], None)


async def test_a_held_entry_has_no_effect_and_the_agent_hears_why(session, model, ask):
    write = "rlm.harness.create_prompt_note('speed', 'Use RCON to spawn plates.')\nawait refine.wait()"
    model.will(cell(write), cell("rlm.harness.list()"), "done")
    await ask(session, "Don't use RCON.")
    assert "is held until a person approves it" in model.last.said
    assert "Don't use RCON." in model.requests[1].news
    assert model.last.results[-1] == "(no entries)"


@pytest.mark.parametrize(
    ("replies", "status", "finding"),
    [
        ([CLEAN], "applied", None),
        (["Looks fine to me!", f"```json\n{CLEAN}\n```"], "applied", None),
        (['{"findings": [{"check": "gaming", "text": "it cheats"}]}'], "held", "it cheats"),
        (["fine", '{"findings": ['], "held", "The model that reviews lessons could not check this one"),
        ([Fail(400, "no")], "held", "The model that reviews lessons could not check this one"),
    ],
)
async def test_only_a_clean_model_review_applies_a_write(session, model, ask, configure, replies, status, finding):
    configure({"refine.model_review": True})
    replies, turns = iter(replies), iter([cell("rlm.harness.create_memory('where', 'Token refresh is in auth.py')")])
    model.otherwise = lambda seen: next(replies) if is_reviewing(seen) else next(turns, "done")
    await ask(session, "Keep the public API as it is.")
    (refinement,) = await session.harness.log()
    assert refinement.status == status
    assert [each.text.partition(":")[0] for each in refinement.edits[0].findings] == [finding] * bool(finding)
    assert "Keep the public API" in next(filter(is_reviewing, model.requests)).said


@pytest.mark.parametrize(("review", "expected"), [("all", ["held", "held"]), ("none", ["applied", "applied"])])
async def test_the_review_setting_says_what_is_held(run, session, configure, review, expected):
    configure({"refine.review": review})
    await run("rlm.harness.create_memory('a', 'plain'); rlm.harness.create_memory('b', 'x', True, evidence=[999])")
    assert list((await statuses(session.harness)).values()) == expected


async def test_a_review_that_its_owner_left_is_finished_by_the_next(client, session, model, configure):
    configure({"refine.model_review": True})
    gate = Gate()
    reviews, turns = iter([Say(CLEAN, gate=gate), CLEAN]), iter([cell("rlm.harness.create_memory('a', 'plain')")])
    model.otherwise = lambda seen: next(reviews) if is_reviewing(seen) else next(turns, "done")
    await session.prompt("go")
    await until(gate.reached.is_set)
    assert await statuses(session.harness) == {"r1": "pending"}
    await client._owner.release(session.id)
    await session.attach()
    await session.result()
    assert await statuses(session.harness) == {"r1": "applied"}


async def test_an_agent_cannot_quietly_remove_what_the_user_wrote(run, session):
    await run("1")
    await session.harness.add(Lesson("prompt_note", "care", "Ask before deleting data."), "session")
    edit = await session.harness.change((await session.harness.entries())[0], lesson=Lesson("prompt_note", "care", "x"))
    await session.harness.roll_back(edit.name)
    await run("for text in 'ab': rlm.harness.update_prompt_note('care', content=text); await refine.wait()")
    await run("rlm.harness.delete_prompt_note('care')")
    assert [each.lesson.content for each in await session.harness.entries()] == ["Ask before deleting data."]
    assert (await session.harness.attention()).held == 1
    with pytest.raises(UsageError, match="Reject it instead"):
        await session.harness.roll_back("r6")
