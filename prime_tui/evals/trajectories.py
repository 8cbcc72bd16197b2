"""An ATIF file for each run of an evaluation."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from prime_tui.api import Client, SessionGone
from prime_tui.api.trajectory import read_trajectory
from prime_tui.evals.results_file import Run
from prime_tui.support.paths import write_private


async def write_trajectories(client: Client, runs: Iterable[Run], folder: Path) -> None:
    """Each is named after its session. A run whose session has been deleted has none."""
    for run in (each for each in runs if each.session):
        facts = {"task": run.task, "repeat": run.repeat, "configuration": run.configuration, "result": run.status}
        with contextlib.suppress(SessionGone):
            info = await (await client.resume(run.session)).info()
            trajectory = await read_trajectory(
                client, info, extra=facts | {"score": run.points if run.is_scored else None}
            )
            write_private(folder / f"{run.session_name}.json", trajectory.text())
            trajectory.write_images(folder)
