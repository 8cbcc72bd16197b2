import json

import pytest

from prime_tui.api import Options
from prime_tui.evals.batch import Batch
from prime_tui.evals.evaluation import run_evaluation, summarise
from prime_tui.evals.run_settings import Plan
from prime_tui.evals.task_file import read_suite


@pytest.fixture
def write_tasks(project):
    def write(*tasks):
        path = project / "tasks.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in tasks))
        return path

    return write


@pytest.fixture
def evaluate(client, tmp_path):
    """Gives the summary, and why it stopped early."""

    async def evaluate(path, options=None, **plan):
        async with Batch.open(client, read_suite(path), options or Options(), Plan(**plan), tmp_path / "out") as batch:
            await run_evaluation(batch, ())
            return summarise(batch), batch.halt

    return evaluate
