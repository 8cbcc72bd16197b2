import asyncio
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from prime_tui.api import Options
from prime_tui.evals import html_report, single_run
from prime_tui.evals.builtin_suite import find_suite
from prime_tui.support.errors import UsageError
from tests.support import Fail, Gate, Say, cell, is_gone, until


def sums(count):
    return [{"prompt": f"Say {number}.", "expected": number} for number in range(count)]


def obliging(seen):
    return re.search(r"Say (\d+)", seen.said)[1]


def statuses(summary):
    return [run.status for run in summary.runs]


async def test_a_run_works_in_a_copy_without_the_answers(client, model, project, write_tasks, evaluate):
    (project / "app.py").write_text("VALUE = 1\n")
    (project / "alias.py").symlink_to(project / "app.py")
    (project / "check.py").write_text("import app, sys\nassert app.VALUE == 2 and sys.stdin.read() == 'fixed'\n")
    (project / "more.sh").write_text('test "$EVAL_ANSWER" = fixed\n')
    (project / "leak").symlink_to("tasks.jsonl")
    path = write_tasks(
        {"prompt": "Fix it.", "folder": ".", "check": '"$EVAL_PYTHON" check.py && sh "$EVAL_DIR"/more.sh'}
    )
    code = """import os
print(os.getpid(), sorted(os.listdir()), open('app.py').read().strip(), (await bash('git rev-parse --show-toplevel')).output.strip() == os.getcwd())
open('alias.py', 'w').write('VALUE = 2');"""
    model.otherwise = lambda seen: cell(code) if seen.is_first else "fixed"
    summary, _ = await evaluate(path, repeats=2, parallel=1)
    assert statuses(summary) == ["passed", "passed"]
    assert (summary.tasks, round(summary.pass_rate.low, 2)) == (1, 0.21)
    pid, seen = model.last.results[0].split(" ", 1)
    assert seen.startswith("['.git', 'alias.py', 'app.py'] VALUE = 1 True")
    assert (project / "app.py").read_text() == "VALUE = 1\n"
    await until(lambda: is_gone(pid))
    session = await client.resume(summary.runs[0].session_name)
    info = await session.info()
    assert (info.state, info.paused, info.needs_user, info.queue_held) == ("inactive", None, None, False)
    await session.prompt("And now?")
    assert (await session.result()).text == "fixed"


async def test_failures_are_told_apart_and_only_the_infrastructures_are_retried(model, write_tasks, evaluate):
    replies = {
        "wrong": "<b>17</b>",
        "empty": "",
        "loop": cell("1"),
        "down": Fail(500, "oops"),
        "big": cell("2", input_tokens=60_000),
    }
    model.otherwise = lambda seen: replies.get(re.search(r"Be (\w+)", seen.said)[1], "7")
    path = write_tasks(
        *({"prompt": f"Be {each}.", "expected": 7} for each in replies),
        {"prompt": "Be unchecked.", "check": "no-such-program"},
        {"prompt": "Be idle.", "check": "./solution.sh"},
    )
    summary, halt = await evaluate(path, run_tokens=50_000)
    assert statuses(summary) == ["failed", "failed", "failed", "error", "failed", "error", "failed"]
    assert (halt, summary.tasks, summary.errors) == (None, 5, 2)
    page = html_report.render(summary)
    assert "&lt;b&gt;17" in page
    assert "<b>" not in page
    assert (page.count("<svg"), "<td>unknown</td>" in page) == (1, True)
    del replies["down"]
    model.requests.clear()
    summary, _ = await evaluate(path, run_tokens=50_000)
    assert (summary.passed, summary.errors, len(model.requests)) == (1, 1, 2)


@pytest.mark.parametrize(
    ("reply", "doing", "status"),
    [
        (Say("Well", gate=Gate()), "writing", "failed"),
        (Fail(429, "slow down", headers={"retry-after": "600"}), "retry", "error"),
    ],
)
async def test_a_run_that_is_out_of_time_has_failed_unless_it_was_waiting_for_the_provider(
    client, model, write_tasks, evaluate, monkeypatch, reply, doing, status
):
    limits = {}

    def timeout(seconds):
        return limits.setdefault(seconds, asyncio.timeout(None))

    async def is_doing_that():
        drafts = await client.store.read(lambda db: [db.drafts.get(each.id) for each in db.sessions.active()])
        return 77 in limits and any(draft and draft.headline.startswith(doing) for draft in drafts)

    monkeypatch.setattr(single_run, "asyncio", SimpleNamespace(timeout=timeout))
    model.otherwise = reply
    evaluating = asyncio.create_task(evaluate(write_tasks(*sums(1)), run_seconds=77))
    await until(is_doing_that)
    limits[77].reschedule(0)
    summary, _ = await evaluating
    assert statuses(summary) == [status]


async def test_a_check_has_a_time_limit(model, write_tasks, evaluate):
    model.will("done")
    summary, _ = await evaluate(write_tasks({"prompt": "Hang.", "check": "tail -f /dev/null"}), check_seconds=0.1)
    assert (statuses(summary), "check took over" in summary.runs[0].reason) == (["failed"], True)


@pytest.mark.parametrize("failure", [Fail(401, "bad key"), Fail(404, "no such model")])
async def test_a_misconfiguration_stops_it_at_once(model, write_tasks, evaluate, failure):
    model.otherwise = failure
    summary, halt = await evaluate(write_tasks(*sums(6)), parallel=1)
    assert (halt.exit_code, statuses(summary), summary.pass_rate) == (2, ["error"], None)


async def test_a_dollar_budget_needs_a_price(model, write_tasks, evaluate):
    with pytest.raises(UsageError, match="price of chat/main is unknown"):
        await evaluate(write_tasks(*sums(1)), Options(budget_usd=1))


@pytest.mark.parametrize("budget", [Options(budget_tokens=5000), Options(budget_usd=0.005)])
async def test_one_budget_holds_over_parallel_runs_and_resumes(model, configure, write_tasks, evaluate, budget):
    configure({"providers.chat.price.input": 1, "providers.chat.price.output": 1})
    model.otherwise, path = obliging, write_tasks(*sums(9))
    summary, halt = await evaluate(path, budget)
    assert (halt.exit_code, summary.failed, summary.errors) == (3, 0, 0)
    assert 3000 < summary.tokens == model.tokens_counted <= 5000
    assert (await evaluate(path, budget))[0].tokens <= 5000
    summary, halt = await evaluate(path, Options(budget_tokens=1_000_000))
    assert (halt, summary.passed, len(model.requests)) == (None, 9, 9)
    assert html_report.render(summary).count("<svg") == 2


async def test_resuming_goes_by_content_and_configuration(model, project, tmp_path, write_tasks, evaluate):
    model.otherwise, (first, second) = obliging, sums(2)
    second["context"] = "data.txt"
    (project / "data.txt").write_text("old")
    await evaluate(write_tasks(first, second))
    with (tmp_path / "out/eval-results.jsonl").open("a") as file:
        file.write('{"key": "cut sh')
    (project / "data.txt").write_text("new")
    path = write_tasks(second, first)
    for options, requests in [(Options(), 3), (Options(), 3), (Options(model="chat/other"), 5)]:
        assert ((await evaluate(path, options))[0].passed, len(model.requests)) == (2, requests)


@pytest.mark.parametrize("learns", [False, True])
async def test_lessons_pass_to_the_next_task_only_when_asked(client, model, write_tasks, evaluate, learns):
    model.will(cell("rlm.harness.create_memory('Units', 'Depths here are in fathoms.')"), "0", "1")
    summary, _ = await evaluate(write_tasks(*sums(2)), parallel=1, learns=learns)
    assert (summary.passed, "fathoms" in model.last.said) == (2, learns)
    assert await client.harness().entries() == []


async def test_cancelling_stops_the_trees(client, model, write_tasks, evaluate):
    gate = Gate()
    model.otherwise = Say("Well", gate=gate)
    work = asyncio.create_task(evaluate(write_tasks(*sums(4)), parallel=2))
    await until(lambda: len(model.requests) == 2)
    work.cancel()
    await asyncio.wait([work])
    assert [(each.state, each.cut_short) for each in await client.sessions()] == [("inactive", False)] * 2


async def test_the_shipped_checks_tell_right_from_wrong(client, model, write_tasks, evaluate):
    suite = find_suite(client.home, Path("builtin"), size=1000)
    code = """open('middle.py', 'w').write('from statistics import median')
open('runs.py', 'w').write('import itertools\\ndef encode(t): return "".join(k + str(len(list(g))) for k, g in itertools.groupby(t))')"""
    model.otherwise = "Answer: none"
    assert statuses((await evaluate(suite.path))[0]) == ["failed"] * 10
    model.otherwise = lambda seen: cell(code) if seen.is_first and ".py" in seen.said else "Answer: none"
    summary, _ = await evaluate(suite.path, is_fresh=True)
    assert [run.task for run in summary.runs if run.status == "passed"] == ["fix-median", "write-runs"]
