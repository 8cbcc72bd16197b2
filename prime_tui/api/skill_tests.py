"""Runs a skill's test for the user, in a kernel of its own that is placed and confined like its agent's."""

import asyncio
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from prime_tui.api.options import Options, setup_for_new
from prime_tui.core.lessons import Lesson
from prime_tui.harness.guard.secrets import redact
from prime_tui.harness.in_force import Viewer
from prime_tui.runtime.base.location import Location
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.kernels.starter import KernelStarter
from prime_tui.runtime.state import creation
from prime_tui.store import Tables
from prime_tui.support.errors import UsageError

_SECONDS = 750
"""The kernel has limits of its own, for installing dependencies and for the test. This is more than both."""
_LINES_SHOWN = 8
_PREAMBLE = re.compile(r'(?m)^Traceback \(most recent call last\):\n  File "<string>".*\n(?:    .*\n)*')


class SkillTestFailed(UsageError):
    def __init__(self, output: str, test: str) -> None:
        def with_source(place: re.Match[str]) -> str:
            """Python cannot quote the test's lines, since the test is not a file."""
            source = test.split("\n")[int(place[1]) - 1 :]
            return f"  Line {place[1]} of the test: {source[0].strip() if source else ''}"

        output = re.sub(r'(?m)^  File "test", line (\d+).*', with_source, _PREAMBLE.sub("", output))
        lines = redact(output).strip("\n").splitlines()[-_LINES_SHOWN:]
        super().__init__("\n".join(["The skill's test fails, so nothing was saved:", *lines]))


async def run_skill_test(services: Services, viewer: Viewer, lesson: Lesson) -> None:
    """`viewer` is the one that the skill was written for. Raises SkillTestFailed."""
    location = await services.store.write(lambda db: _scratch_location(db, services, viewer), durable=False)
    starter = KernelStarter(services, location.folder, lambda: location)
    try:
        kernel = await starter.start_kernel({})
        try:
            has_run, failure = await kernel.invoke(
                "skills.print_test_failure",
                _SECONDS,
                title=lesson.title,
                code=lesson.code,
                test=lesson.test,
                dependencies=list(lesson.dependencies),
            )
        finally:
            await kernel.close()
    finally:
        await starter.close()
        await services.store.write(lambda db: db.sessions.discard_if_unused(location.session.id), durable=False)
        await asyncio.to_thread(shutil.rmtree, location.folder, ignore_errors=True)
    if failure.strip() or not has_run:
        raise SkillTestFailed(failure.strip() or "Its kernel ended before the test did.", lesson.test)


def _scratch_location(db: Tables, services: Services, viewer: Viewer) -> Location:
    """A kernel belongs to a session. This one is sent nothing, so it is never listed."""
    agent = viewer.session
    if agent:
        setup = services.load_setup(db, agent.root_id)
    else:
        setup = setup_for_new(services.home, Path(viewer.checkout), Options(trust_project=viewer.is_trusted))
    setup = replace(setup, settings=replace(setup.settings, context=None, plan_mode=None))
    worktree = next((each.worktree for each in reversed(viewer.line) if each.worktree), None)
    if worktree and not os.path.isdir(worktree.path):  # It has been merged and removed.
        worktree = None
    scratch = creation.create_root(
        db,
        cwd=agent.cwd if agent and os.path.isdir(agent.cwd) else viewer.checkout,
        project=viewer.checkout,
        model=agent.model if agent else "",
        thinking=setup.config.thinking,
        settings=setup.settings,
        limits=setup.config.limits,
    )
    if agent:
        scratch = replace(scratch, gateway=agent.gateway, read_only=agent.read_only)
    return Location(services.home, scratch, setup, worktree)
