import json

import pytest

from prime_tui.core.commands import Refine
from prime_tui.core.events import Compact, Refined
from prime_tui.core.lessons import Lesson
from tests.support import Gate, Say, bodies, cell, until
from tests.support.lessons import is_refining, memory, proposes, statuses, titles

GOOD = json.dumps({"reason": "seen", "edits": [memory("clock", "Tests need a frozen clock.")]})


async def refine(session, **options):
    await session.command(Refine(**options))
    await session.result()
    return (await bodies(session, Refined))[-1]


@pytest.mark.parametrize(
    ("replies", "status"),
    [
        ([f"Here you are:\n```json\n{GOOD}\n```\nDone."], "applied"),
        ([GOOD[:50], GOOD], "applied"),
        (['{"edits": [{"action": "delete", "id": "e77"}]}', GOOD], "applied"),
        (["", GOOD], "applied"),
        (['{"reason": "all went well", "edits": []}'], "nothing"),
        (["Nothing to learn."], "nothing"),
        (["I would rather not.", GOOD[:50]], "failed"),
    ],
)
async def test_malformed_output_gets_one_repair_and_then_fails_visibly(run, session, model, replies, status):
    await run("1")
    model.will(*replies)
    assert (await refine(session)).status == status
    assert sum(map(is_refining, model.requests)) == len(replies)
    assert await titles(session.harness) == ["clock"] * (status == "applied")


async def test_it_merges_and_retires_in_one_refinement_with_evidence_and_cost(run, session, model):
    await run("for n in 'ab': rlm.harness.create_memory(f'build {n}', f'Build with make {n}.')")
    model.will(
        proposes({"action": "update", "id": "e1", "content": "Build with ninja."}, {"action": "delete", "id": "e2"})
    )
    await refine(session, instructions="tidy up")
    assert "Build with make b." in model.last.said
    assert "tidy up" in model.last.said
    assert [each.lesson.content for each in await session.harness.entries()] == ["Build with ninja."]
    detail = await session.harness.detail(3)
    assert (len(detail.edits), len(detail.refinement.edits[0].evidence), detail.refinement.tokens > 100) == (2, 1, True)


async def test_the_chat_goes_on_meanwhile_and_neither_write_overwrites_the_other(run, session, model):
    await run("rlm.harness.create_memory('build', 'first')")
    gate = Gate()
    model.will(Say(json.dumps({"edits": [{"action": "update", "id": "e1", "content": "from refine"}]}), gate=gate))
    await session.command(Refine())
    await until(gate.reached.is_set)
    model.will(cell("rlm.harness.update_memory('e1', content='from the cell')\nrlm.harness.get('e1')"), "answered")
    await session.prompt("go on")

    async def is_updated():
        return (await session.harness.entries())[0].lesson.content == "from the cell"

    await until(is_updated)
    gate.open()
    await session.result()
    assert await is_updated()
    assert [each.check for each in (await session.harness.resolve("r2"))[0].findings] == ["stale"]


async def test_a_rejection_and_its_reason_reach_the_next_refinement_and_the_guard(run, session, model):
    await run("1")
    lesson = memory("retries", "Wrap flaky network calls in a retry loop with five attempts.", scope="project")
    model.will(proposes(lesson), proposes(lesson | {"scope": "session"}))
    await refine(session)
    await session.harness.reject("r1", reason="it hides real faults")
    await refine(session)
    assert "it hides real faults" in model.last.said
    assert [each.check for each in (await session.harness.resolve("r2"))[0].findings] == ["refused_before"]


async def test_it_runs_unasked_once_for_a_streak_of_failures(session, model, ask, configure):
    configure({"refine.after_failures": 2})
    turns = iter(cell(f"{number} / 0") for number in range(4))
    model.otherwise = lambda seen: GOOD if is_refining(seen) else next(turns, "done")
    await ask(session)
    assert [each.trigger for each in await session.harness.log()] == ["2 failures in a row"]


async def test_it_runs_unasked_at_a_compaction_and_reads_what_was_folded(session, run, model, configure):
    configure({"refine.before_compaction": True})
    await run("print('aardvark ' * 1000)")
    model.otherwise = lambda seen: GOOD if is_refining(seen) and "aardvark" in seen.said else "notes"
    await session.command(Compact())
    await session.result()
    assert await statuses(session.harness) == {"r1": "applied"}


async def test_a_cell_starts_it_and_reads_its_status(session, model, ask):
    turns = iter([cell("print((await refine.run()).status)\n(await refine.wait())[0].edits[0]['status']")])
    model.otherwise = lambda seen: GOOD if is_refining(seen) else next(turns, "done")
    await ask(session)
    assert model.last.results == ["pending\n'applied'"]


async def test_the_outcome_counts_turns_uses_and_failures_before_and_after(run, session):
    await run("1 / 0")
    await run("2 / 0")
    await session.harness.add(Lesson("memory", "zero", "Do not divide by zero."), "session")
    await run("rlm.harness.get('zero')")
    outcome = (await session.harness.detail(1)).outcome
    assert (outcome.turns, outcome.uses) == (2, 1)
    assert (outcome.before.failed, outcome.before.run, outcome.after.failed, outcome.after.run) == (2, 2, 0, 1)
