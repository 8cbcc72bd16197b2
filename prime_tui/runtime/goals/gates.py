"""The host's own checks of an autonomous run's work. The agent's word never counts."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from prime_tui.core.events import GateRan
from prime_tui.core.goals import Autonomy
from prime_tui.runtime.feature import SessionContext
from prime_tui.runtime.jobs.feature import Jobs
from prime_tui.runtime.workspace import fingerprints
from prime_tui.store import Tables
from prime_tui.support.paths import project_root

PROTECTED = "protected files"

_OUTPUT_LINES = 80
_OUTPUT_BYTES = 6000
_NAMES_LISTED = 20


class Gates:
    def __init__(self, context: SessionContext) -> None:
        self._context = context
        self._store = context.services.store
        self._id = context.session.id

    async def protect_files(self) -> None:
        autonomy = await self._store.read(
            lambda db: db.trees.autonomy(self._id) if db.goals.active([self._id]) else None
        )
        if autonomy and (new := [each for each in autonomy.config.protect if each not in autonomy.protected]):
            await self._update(protected=autonomy.protected | await self._protected_now(new))

    async def check(self, autonomy: Autonomy) -> list[GateRan]:
        """The results up to the first failure."""
        self._context.journal.live.begin("checking the workspace")
        last, start = await self._store.read(lambda db: (db.events.last(self._id, GateRan), db.events.latest_id()))
        results: list[GateRan] = []

        async def passes(result: GateRan | None) -> bool:
            if result:
                results.append(result)
                await self._context.journal.append(result)
            return result is None or result.passed

        async def fingerprint_of_failure() -> str | None:
            if not await passes(await self._tampering(autonomy)):
                return None
            if last and autonomy.failed_in and autonomy.failed_in == await self.fingerprint():
                summary = (
                    last.summary if last.is_skipped else f"{last.summary}; not run again, since no file has changed"
                )
                await passes(replace(last, is_skipped=True, seconds=0, summary=summary))
                return autonomy.failed_in
            for command in autonomy.config.gates:
                if not await passes(await self._run(command, autonomy.config.gate_timeout_ms / 1000)):
                    return await self.fingerprint()  # Afterwards, since a gate writes files too.
            await passes(await self._tampering(autonomy))  # A gate runs the agent's code.
            return None

        await self._update(failed_in=await fingerprint_of_failure(), gates_from=start)
        return results

    async def _run(self, command: str, seconds: float) -> GateRan:
        self._context.journal.live.begin(f"gate: {command}")
        started = time.monotonic()
        exit_code, output = await self._context.features.get(Jobs).run_to_end(
            command, seconds, _OUTPUT_LINES, _OUTPUT_BYTES
        )
        took = time.monotonic() - started
        is_late = took >= seconds
        summary = (
            f"timed out after {seconds:g} s" if is_late else "passed" if exit_code == 0 else f"exit code {exit_code}"
        )
        return GateRan(
            self._context.secrets.redact(command), summary == "passed", summary, output, exit_code, round(took, 3)
        )

    async def _tampering(self, autonomy: Autonomy) -> GateRan | None:
        now = await self._protected_now(autonomy.protected)
        changes = sorted(
            {change for key in now for change in fingerprints.differences(autonomy.protected[key], now[key])}
        )
        if not changes:
            return None
        more = f"; and {len(changes) - _NAMES_LISTED} more" if len(changes) > _NAMES_LISTED else ""
        return GateRan(PROTECTED, False, "; ".join(changes[:_NAMES_LISTED]) + more, "Put them back as they were.")

    async def _protected_now(self, patterns: Iterable[str]) -> dict[str, dict[str, str]]:
        cwd = Path(self._context.session.cwd)
        return {each: await asyncio.to_thread(fingerprints.protected_files, cwd, each) for each in patterns}

    async def fingerprint(self) -> str | None:
        session = self._context.session
        root, ours = project_root(Path(session.cwd)), self._context.services.home.data_dir.resolve()
        without = Path("/dev/null") if root.is_relative_to(ours) else ours
        return await asyncio.to_thread(fingerprints.fingerprint, root, session.created, without)

    async def _update(self, **changes: Any) -> None:
        def write(db: Tables) -> None:
            if autonomy := db.trees.autonomy(self._id):
                db.trees.set_autonomy(self._id, replace(autonomy, **changes))

        await self._store.write(write)
