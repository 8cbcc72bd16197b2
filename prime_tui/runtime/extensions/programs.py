"""Running a hook's program, with an agent's environment and inside its sandbox."""

import asyncio
import contextlib
import os
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from prime_tui.extensions import Ran, Session
from prime_tui.kernel.launcher import kernel_needs
from prime_tui.kernel.sandbox import Sandbox
from prime_tui.runtime.base.location import Location

MAX_OUTPUT_BYTES = 10_000_000
NOT_FOUND = 127


@dataclass(frozen=True)
class Programs:
    location: Location
    sandbox: Sandbox | None

    @classmethod
    def for_hooks(cls, location: Location) -> "Programs":
        """Plan mode and a read-only child confine the agent, but give it no hold on what a hook runs."""
        return cls(location, location.own_sandbox if location.setup.settings.sandbox else None)

    @property
    def session(self) -> Session:
        info, top = self.location.session, Path(self.location.workspace)
        return Session(
            id=info.id, name=info.name, parent_id=info.parent_id, cwd=Path(info.cwd), project=top, _run=self.run
        )

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        stdin: bytes = b"",
        variables: Mapping[str, str] | None = None,
        needs: Sequence[Path] = (),
    ) -> Ran:
        """Cancelling it kills the program and all that it started. `needs` stay readable in the sandbox."""
        location = self.location
        if self.sandbox:
            argv = [*self.sandbox.command(needs=kernel_needs(location.python or sys.executable, *needs)), *argv]
        # With files rather than pipes, nothing waits for a process that the program leaves running.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            given.write(stdin)
            given.seek(0)
            try:
                process = await asyncio.create_subprocess_exec(
                    *argv,
                    cwd=cwd or location.workspace,
                    env=location.environment | dict(variables or {}),
                    stdin=given,
                    stdout=out,
                    stderr=errors,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                return Ran(NOT_FOUND, "", str(error))
            try:
                return Ran(await process.wait(), _text_of(out), _text_of(errors))
            except asyncio.CancelledError:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
                raise


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode(errors="replace")
