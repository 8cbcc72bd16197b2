import json
import signal
from pathlib import Path

import pytest

from prime_tui.core.lessons import Lesson
from tests.support import Gate, Say, until


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
async def test_an_evaluation_that_is_ended_goes_on(client, command, model, write_tasks, number, exit_code):
    write_tasks({"prompt": "One?", "answer": 1}, {"prompt": "Two?", "answer": 2})
    gate = Gate()
    model.will("1", Say("Well", gate=gate), "2")
    process = await command.start("eval", "tasks.jsonl", "-j", "1")
    await until(gate.reached.is_set)
    process.send_signal(number)
    assert await process.wait() == exit_code
    code, out, err = await command("eval", "tasks.jsonl", "--json")
    summary = json.loads(out)
    assert (code, summary["passed"], len(model.requests), "2/2 runs" in err) == (0, 2, 3, True)
    assert summary["tokens"] > sum(run["tokens"] for run in summary["runs"])
    assert "<svg" in Path(summary["report"]).read_text()
    assert not any(each.cut_short or each.needs_user for each in await client.sessions())


async def test_a_trial_prints_its_verdict(client, command, model, project, write_tasks):
    write_tasks({"prompt": "One?", "answer": 1})
    await client.harness(project).add(Lesson("prompt_note", "Units", "Depths are in fathoms."), "project")
    model.otherwise = "1"
    code, out, _ = await command("harness", "trial", "r1", "tasks.jsonl")
    assert (code, out.partition(":")[0]) == (0, "r1 not shown")
