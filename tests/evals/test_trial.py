import pytest

from prime_tui.api import Options
from prime_tui.core.lessons import Lesson
from prime_tui.evals.run_settings import Plan
from prime_tui.evals.trial import TrialStopped, run_trial
from tests.support import Fail

TASKS = [{"prompt": f"How deep is well {number}?", "expected": "deep"} for number in range(7)]


@pytest.fixture
async def try_lesson(client, project, write_tasks):
    harness = client.harness(project)
    refinement = await harness.add(Lesson("prompt_note", "Units", "Depths are in fathoms."), "project")

    async def run(tasks, **more):
        try:
            return await run_trial(client, harness, refinement.id, write_tasks(*tasks), **more)
        finally:
            run.stored = (await harness.detail(refinement.id)).refinement.trial

    return run


@pytest.mark.parametrize(
    ("without", "with_it", "verdict"),
    [("dry", "deep", "better"), ("deep", "dry", "worse"), ("deep", "deep", "not shown")],
)
async def test_helpful_harmful_and_idle_are_told_apart(model, try_lesson, without, with_it, verdict):
    def reply(seen):
        if "fathoms" not in seen.said:
            return without
        return Fail(400, "invalid") if "well 6" in seen.said else with_it

    model.otherwise = reply
    trial = await try_lesson(TASKS)
    assert (trial.verdict, trial.pairs, trial.cost_change) == (verdict, 6, None)
    assert (trial.low <= 0 <= trial.high) == (verdict == "not shown")
    assert trial.token_change > 0
    assert try_lesson.stored == trial


async def test_one_task_repeated_is_never_better(model, try_lesson):
    model.otherwise, steps = lambda seen: "deep" if "fathoms" in seen.said else "dry", []
    plan = Plan(parallel=1)
    trial = await try_lesson([TASKS[0]] * 6, plan=plan, on_progress=lambda *step: steps.append(step))
    assert (trial.verdict, trial.pairs, trial.difference, steps[-1]) == ("not shown", 6, 1, (12, 12))
    assert ["fathoms" in each.said for each in model.requests[:4]] == [False, True, True, False]


async def test_a_trial_that_runs_out_of_budget_stores_nothing(model, try_lesson):
    model.otherwise = "deep"
    with pytest.raises(TrialStopped, match="budget is spent"):
        await try_lesson(TASKS, options=Options(budget_tokens=3000))
    assert try_lesson.stored is None
