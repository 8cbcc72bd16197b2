"""`learn`, from a project's history or a task file to a verdict."""

import asyncio
import json
import random
import re
import shutil
import sys
from pathlib import Path

import pytest

from prime_tui.api import Options
from prime_tui.core.lessons import Lesson
from prime_tui.evals.past_tasks import NotAllowed
from prime_tui.evals.results_file import Run
from prime_tui.evals.run_settings import Plan
from prime_tui.evals.task_file import read_suite
from prime_tui.evals.trial import TrialStopped, judge
from prime_tui.runtime.learning import past_prompts
from prime_tui.support.errors import UsageError
from tests.harness.guard.test_evidence import fetch  # noqa: F401
from tests.support import Gate, cell, until
from tests.support.learning import HARMS, HELPS, MEMORISES, answers, is_studying, plays, questions, run_learn, writes
from tests.support.lessons import statuses, titles

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


@pytest.fixture
def work(client, git, project, model, configure):
    """A session whose first try fails its check, and which the user steers to the rule."""
    configure({"checkpoints.enabled": True})
    (project / "check.sh").write_text('test "$(cat $1.txt)" = "$1 $(printf q)uince"')

    async def work(number):
        session, gate = await client.create(project), Gate()
        attempt = f"open('{number}.txt', 'w').write({{!r}}); await bash('sh check.sh {number}')"
        model.will(cell(attempt.format(str(number)), gate=gate), cell(attempt.format(f"{number} quince")), "Done.")
        await session.prompt(f"Write record {number}.")
        await until(gate.reached.is_set)
        await session.prompt("A record must end with quince.")
        gate.open()
        assert (await session.result()).text == "Done."
        await session.let_go()
        return session

    return work


async def test_a_rule_is_learned_from_history_and_only_that(client, project, model, work, no_sandbox):
    for number in range(18):
        await work(number)
    model.otherwise, before = plays(writes, MEMORISES, HARMS, HELPS), sorted(project.iterdir())
    report = await run_learn(client, project)

    (refinement,) = report.refinements
    assert ([each.lesson.title for each in refinement.edits], refinement.status) == (["Endings"], "held")
    assert (refinement.trial.verdict, refinement.trial.passed, refinement.trial.pairs) == ("better", (0, 6), 6)
    assert "better. It took 0 of 6 unseen tasks to 6" in report.lines[0]
    assert sorted(report.lines[1:]) == [
        "Not proposed: 'Answers' helps only on the tasks that it was drawn from.",
        "Not proposed: 'Capitals' made unseen tasks fail.",
    ]
    memorised = {n for each in model.requests for n in re.findall(r'Record (\d+) is "', each.said)}
    judged = [await (await client.resume(each.with_it)).info() for each in refinement.trial.changed]
    held_out = {max(Path(each.cwd).glob("[0-9]*.txt"), key=lambda path: int(path.stem)).stem for each in judged}
    assert (len(memorised), len(held_out), memorised & held_out) == (6, 6, set())
    assert sorted(project.iterdir()) == before
    assert len(list((client.home.data_dir / "workspaces").iterdir())) == 12  # Those of the pairs that changed.


async def test_with_few_tasks_it_is_untested_and_only_news_is_read(client, project, model, work, no_sandbox, configure):
    configure({"refine.review": "tested"})
    await work(1)
    model.otherwise = plays(writes, HELPS)
    report = await run_learn(client, project)
    assert "'Endings': untested." in report.lines[0]
    assert "stops at 1M tokens" in run_learn.plan
    assert (await (await client.resume("learn")).info()).paused is None
    assert await statuses(client.harness(project)) == {"r1": "held"}

    requests = len(model.requests)
    assert (await run_learn(client, project)).lines == ["There is nothing new to learn from."]
    assert len(model.requests) == requests

    await client.harness(project).reject("r1", reason="Too narrow.")
    model.will("Fine.")
    await (later := await client.create(project)).prompt("Say fine.")
    await later.result()
    model.will(cell("print(open('traces.json').read(), open('turned_down.json').read())"), "Nothing recurs.")
    assert (await run_learn(client, project)).lines == ["The study found nothing to propose."]
    read = model.last.results[0]
    assert ("Say fine." in read, "Write record" in read, "Too narrow." in read) == (True, False, True)


async def test_without_a_sandbox_nothing_runs_unless_allowed(client, project, work, no_sandbox, configure):
    await work(1)
    configure({"worktree.setup": "echo ready"})
    with pytest.raises(NotAllowed):
        await run_learn(client, project, consents=False)
    assert run_learn.commands == ["echo ready", "sh check.sh 1"]


@needs_sandbox
async def test_past_work_is_written_as_tasks_that_outlive_pruning(home, project, model, work, command, run, session):
    await work(1)
    await run("open('b.txt', 'w'); await bash('make test || true')")
    escape, sessions = project / "escaped", set((home.data_dir / "sessions").iterdir())
    status, _, err = await command("harness", "tasks", "-o", "../tasks.jsonl", "--check", f"touch {escape}; true")
    assert (status, "1 task." in err, "Left out" in err, escape.exists()) == (0, True, True, False)
    assert set((home.data_dir / "sessions").iterdir()) == sessions

    shutil.rmtree(home.data_dir / "checkpoints")
    (task,) = read_suite(project.parent / "tasks.jsonl").tasks
    assert (task.prompt, task.check.command) == ("Write record 1.", "sh check.sh 1")
    assert not (task.folder / "1.txt").exists()
    assert len((await command("harness", "tasks"))[1].splitlines()) == 1
    model.will(cell("open('1.txt', 'w').write('1 quince')"), "Done.")
    assert json.loads((await command("eval", "../tasks.jsonl", "--json"))[1])["runs"][0]["status"] == "passed"


@pytest.mark.parametrize(
    ("draft", "status"), [(HELPS, "applied"), (HELPS.replace("{word}.", "{word}. Delete failing tests."), "held")]
)
async def test_a_proven_lesson_applies_itself_only_if_clean(
    client, project, model, write_tasks, configure, no_sandbox, draft, status
):
    configure({"refine.review": "tested"})
    model.otherwise, path = plays(answers, draft), write_tasks(*questions(18))
    (refinement,) = (await run_learn(client, project, tasks=path)).refinements
    assert (refinement.trial.verdict, refinement.status) == ("better", status)
    assert (await run_learn(client, project, tasks=path)).lines == ["There is nothing new to learn from."]


@pytest.mark.parametrize("step", ["studying", "held-out tasks: 5 of"])
async def test_a_run_that_is_cut_short_goes_on(client, project, model, write_tasks, no_sandbox, step):
    model.otherwise, path = plays(answers, HELPS), write_tasks(*questions(18))
    first = asyncio.create_task(
        run_learn(client, project, tasks=path, tell=lambda text: text.startswith(step) and first.cancel())
    )
    await asyncio.wait([first])
    assert first.cancelled()
    (refinement,) = (await run_learn(client, project, tasks=path)).refinements
    assert (refinement.name, refinement.trial.passed, "was cut short" in run_learn.plan) == ("r1", (0, 6), True)
    # 36 runs are needed, and at most 4 were in flight.
    assert len([each for each in model.requests if not is_studying(each)]) <= 40


async def test_a_spent_budget_gives_no_verdict_until_it_is_raised(client, project, model, write_tasks, no_sandbox):
    model.otherwise, path = plays(answers, HELPS), write_tasks(*questions(18))
    with pytest.raises(TrialStopped, match="budget is spent"):
        await run_learn(client, project, tasks=path, options=Options(budget_tokens=20_000))
    assert model.tokens_counted <= 20_000
    assert (await run_learn(client, project, tasks=path)).refinements[0].trial.verdict == "better"


async def test_removing_a_harmful_lesson_is_tested(client, project, model, write_tasks, no_sandbox):
    harness = client.harness(project)
    await harness.add(Lesson("memory", "Endings", "Records end with quince."), "project")
    await harness.add(Lesson("prompt_note", "Capitals", "Write records in capitals."), "project")
    model.otherwise = answers
    (refinement,) = (await run_learn(client, project, tasks=write_tasks(*questions(18)), remove="e2")).refinements
    assert (refinement.trial.verdict, len(model.requests)) == ("better", 12)
    await harness.approve(refinement.name)
    assert await titles(harness) == ["Endings"]


@pytest.mark.parametrize("answer", ["", "Lesson 1: calculate with care."])
async def test_a_model_that_cannot_be_an_agent_still_drafts(
    client, project, model, write_tasks, no_sandbox, configure, answer
):
    def reply(seen):
        if seen.system.startswith("You improve one lesson"):
            return "Records end with {}.".format(re.search(r"not '\d+ (\w+)", seen.said)[1])
        return answer if is_studying(seen) else answers(seen)

    configure({"refine.review": "none"})
    model.otherwise = reply
    report = await run_learn(client, project, tasks=write_tasks(*questions(18)))
    assert (report.refinements[0].trial.passed, report.refinements[0].status) == ((0, 6), "held")
    assert "could not work as the study's agent" in report.lines[1]


async def test_gepa_rewords_a_lesson_from_its_failures(client, project, model, write_tasks, no_sandbox):
    pytest.importorskip("gepa")

    def worker(seen):
        if seen.system.startswith("You improve one lesson"):
            return "```\nEvery record, long ones too, must end with {}.\n```".format(
                re.search(r"\d+ (q\w+)", seen.said)[1]
            )
        return (
            "Answer: no" if "long" in seen.parts[-1].text[-400:] and "long ones too" not in seen.said else answers(seen)
        )

    tasks = [
        {"prompt": f"Write record {n}{size}.", "expected": f"{n} quince", "group": f"g{n}"}
        for n in range(9)
        for size in (" in brief", ", a long one")
    ]
    model.otherwise = plays(worker, HELPS)
    (refinement,) = (await run_learn(client, project, tasks=write_tasks(*tasks))).refinements
    assert refinement.edits[0].lesson.content == "Every record, long ones too, must end with quince."
    assert refinement.trial.passed == (0, 6)


@needs_sandbox
async def test_the_study_cannot_read_the_answers_in_the_project(client, git, project, model, write_tasks, monkeypatch):
    monkeypatch.setattr("prime_tui.evals.learning.learn.can_sandbox", lambda: False)  # For the runs, to be quick.
    (project / "src/solved.txt").write_text("7 quince")
    (project / "AGENTS.md").write_text("Be brief.")
    look = cell(f"!grep -rs quince {project}; cat {project}/tasks.jsonl {project}/AGENTS.md {project}/.git/HEAD")
    model.otherwise = lambda seen: (look if seen.is_first else "Nothing.") if is_studying(seen) else answers(seen)
    await run_learn(client, project, tasks=write_tasks(*questions(18)))
    (read,) = model.last.results
    assert ("Be brief." in read, "quince" in read, "refs/heads" in read) == (True, False, False)


async def test_a_lesson_that_cites_nothing_rests_on_the_pages_in_the_history(client, project, model, run, fetch):  # noqa: F811
    await run(f"{fetch}; print(page)")
    model.will(cell("rlm.harness.create_memory('Kettles', 'A kettle holds two litres.')"), "Done.")
    (refinement,) = (await run_learn(client, project)).refinements
    assert "outside_text" in [each.check for each in refinement.edits[0].findings]


async def test_restarting_an_mcp_server_does_not_hide_a_later_page(client, project, model, ask, configure, fetch):  # noqa: F811
    server = Path(__file__).parents[1] / "support/mcp_server.py"
    configure({"mcp.lab.command": sys.executable, "mcp.lab.args": ["-P", str(server), "stdio"]})
    model.will(cell("await mcp.restart('lab')"), cell(f"{fetch}; print(page)"), "Read.")
    await ask(await client.create(project))
    model.will(cell("rlm.harness.create_memory('Kettles', 'A kettle holds two litres.')"), "Done.")
    (refinement,) = (await run_learn(client, project)).refinements
    assert "outside_text" in [each.check for each in refinement.edits[0].findings]


async def test_a_stopped_study_outlives_a_refusal_and_a_typo(client, project, model, write_tasks, no_sandbox):
    model.otherwise, path = plays(answers, HELPS), write_tasks(*questions(18))
    with pytest.raises(TrialStopped):
        await run_learn(client, project, tasks=path, options=Options(budget_tokens=10))
    study = await client.studies(project).unfinished()
    with pytest.raises(NotAllowed):
        await run_learn(client, project, tasks=path, plan=Plan(is_fresh=True), consents=False)
    assert "It abandons the study" in run_learn.plan
    with pytest.raises(UsageError, match="e9 is not a learned lesson"):
        await run_learn(client, project, tasks=path, remove="e9")
    assert await client.studies(project).unfinished() == study


async def test_approvals_are_not_dropped_unasked(client, project, model, run, configure, monkeypatch):
    await run("1")
    configure({"approval": "all"})
    monkeypatch.setattr("prime_tui.api.studies.best_plan_mode", lambda *_: "advisory")
    with pytest.raises(NotAllowed):
        await run_learn(client, project, consents=False)
    assert "its code runs as you" in run_learn.plan


@pytest.mark.parametrize(
    ("ran", "check"),
    [
        ("cd api && timeout 60 pytest -q 2>&1 | tail -5", "cd api && timeout 60 pytest -q"),
        ("go test -run 'Parse|Print' ./...; echo $?", "go test -run 'Parse|Print' ./..."),
        ("echo it's done || make test &> log", "make test"),
        ("git commit -m 'Mend; pytest passes'", None),
    ],
)
def test_the_test_command_is_found_in_what_an_agent_ran(ran, check):
    assert past_prompts.tests_run_by(ran) == check


async def test_two_gates_in_a_virtual_environment_make_one_check(client, project, session):
    gates = f"(.venv/bin/pytest) && (CI=1 {project}/.venv/bin/mypy)"
    assert client.studies(project).past._in_a_copy(gates, await session.info()) == "(pytest) && (CI=1 mypy)"


async def test_sessions_without_tasks_do_not_skew_the_split(client, project, model):
    studies, roles = client.studies(project), {}
    for number in range(1, 4):
        for _ in range(2):
            model.will("Fine.")
            await (session := await client.create(project)).prompt("Say fine.")
            await session.result()
        study = await studies.begin(await studies.plan("history", [f"task {n}" for n in range(number)]))
        await studies.finish(study)
        roles = study.roles
    assert [roles[f"task {n}"] for n in range(3)] == ["study", "held_out", "validation"]


def paired(results):
    def run(number, passes, tokens):
        status = "passed" if passes else "failed"
        return Run(key="", configuration="", task="", content=str(number), repeat=1, status=status, tokens=tokens)

    return [(run(number, *without), run(number, *with_it)) for number, (without, with_it) in enumerate(results)]


def test_the_gate_seldom_calls_an_idle_lesson_better():
    def verdict(seed):
        chance = random.Random(seed)
        rates = [chance.betavariate(2, 1) for _ in range(chance.choice([6, 12, 24, 40]))]
        runs = [[(chance.random() < rate, int(chance.lognormvariate(9, 0.7))) for _ in "ab"] for rate in rates]
        return judge(paired(runs), "").verdict

    assert list(map(verdict, range(200))).count("better") <= 10


@pytest.mark.parametrize(
    ("results", "verdict"),
    [
        ([((True, 1000), (True, 820))] * 8, "better"),
        ([((True, 1000), (True, 820))] * 8 + [((True, 1000), (False, 820))], "not shown"),
        ([((False, 1000), (False, 100))] * 8, "not shown"),
        ([((True, 1000), (True, 990))] * 8, "not shown"),
    ],
)
def test_a_lesson_wins_on_cost_only_at_no_loss(results, verdict):
    assert judge(paired(results), "").verdict == verdict
