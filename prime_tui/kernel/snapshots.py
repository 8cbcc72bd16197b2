"""The host's side of a session's snapshots. It names and chooses files, and never reads one."""

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from prime_tui.core.config import KernelConfig
from prime_tui.kernel.kernel import Kernel
from prime_tui.repl import snapshot
from prime_tui.support.paths import private_dir

PINNED = 30
_UNRESTORED = ".unrestored"
_UNRESTORED_KEPT = 5
_FORK_SECONDS = 20
_REMOTE_LIMIT_MB = 100


@dataclass(frozen=True)
class Restored:
    key: int
    """The event of the last cell whose effects it holds."""
    time: float
    count: int
    missing: dict[str, str]
    """The variables that did not come back, and why."""


class Snapshots:
    def __init__(self, session_dir: Path) -> None:
        self._folder = session_dir / "snapshots"
        self._pins = self._folder / "pinned"

    def saved(self) -> list[int]:
        """Their keys, newest first."""
        return snapshot.keys_in(str(self._folder))

    async def save(self, kernel: Kernel, key: int, config: KernelConfig, *, wait: bool) -> bool:
        """False if the last save is still going. Without `wait` it returns as soon as the kernel has forked."""
        if kernel.remote_folder:
            return await self._save_from_afar(kernel, key, config)
        _, output = await kernel.invoke(
            "snapshot.save",
            _FORK_SECONDS + 2 * config.snapshot_timeout * wait,
            folder=str(self._folder),
            key=key,
            max_bytes=config.snapshot_limit_mb * 1_000_000,
            seconds=config.snapshot_timeout,
            wait=wait,
        )
        return output != "busy"

    async def _save_from_afar(self, kernel: Kernel, key: int, config: KernelConfig) -> bool:
        """It is brought here, since that machine may keep nothing once the kernel has gone."""
        limit = min(config.snapshot_limit_mb, _REMOTE_LIMIT_MB) * 1_000_000
        seconds = config.snapshot_timeout
        succeeded, _ = await kernel.invoke("remote.save", 3 * seconds, key=key, max_bytes=limit, seconds=seconds)
        with contextlib.suppress(OSError):
            if succeeded:
                os.replace(
                    self._folder.with_name("scratch") / "snapshot",
                    private_dir(self._folder) / f"{key}{snapshot.SUFFIX}",
                )
            for old in self.saved()[snapshot.KEPT :]:
                (self._folder / f"{old}{snapshot.SUFFIX}").unlink()
        return True

    async def restore(self, kernel: Kernel, key: int, config: KernelConfig) -> Restored | str:
        """A string says why nothing could be restored."""
        path = self._folder / f"{key}{snapshot.SUFFIX}"
        succeeded, output = await kernel.invoke(
            "restore.restore", 2 * config.snapshot_timeout, path=await kernel.reach(path), project=kernel.project
        )
        last_line = output.rpartition("\n")[2]
        try:
            report = json.loads(last_line) if succeeded else None
        except ValueError:
            report = None
        if report is None or report["failed"]:
            self._set_aside(path, keeps_its_place=report is not None)
        if report is None:
            return last_line if kernel.is_alive and last_line else "it crashed the kernel, or took too long"
        return Restored(key, report["time"], report["restored"], report["skipped"] | report["failed"])

    def forget(self) -> None:
        """Those that are pinned stay."""
        for path in self._folder.glob(f"*{snapshot.SUFFIX}"):
            path.unlink(missing_ok=True)

    def pin(self, event_id: int, key: int, config: KernelConfig, sparing: int | None = None) -> None:
        """Keep a snapshot as the state at an event. Key 0, and an empty file, stand for an empty kernel."""
        with contextlib.suppress(OSError):
            pinned = private_dir(self._pins) / str(event_id)
            if key:
                os.link(self._folder / f"{key}{snapshot.SUFFIX}", pinned, follow_symlinks=False)
            else:
                pinned.touch(0o600)
            sizes: dict[int, int] = {}
            for count, path in enumerate(sorted(self._pins.iterdir(), key=lambda path: -int(path.name))):
                sizes[path.stat().st_ino] = path.stat().st_size
                is_over = count >= PINNED or sum(sizes.values()) > 2 * config.snapshot_limit_mb * 1_000_000
                if is_over and path.name != str(sparing):
                    path.unlink()

    def is_pinned(self, event_id: int) -> bool:
        return (self._pins / str(event_id)).exists()

    def start_from(self, source: "Snapshots", event_id: int | None, key: int) -> None:
        """Make a pinned snapshot, or with None the latest, the only one, under a new key."""
        latest = [source._folder / f"{each}{snapshot.SUFFIX}" for each in source.saved()[:1]]
        paths = latest if event_id is None else [source._pins / str(event_id)]
        self.forget()
        for path in paths:
            with contextlib.suppress(OSError):
                if path.stat().st_size:
                    os.link(path, private_dir(self._folder) / f"{key}{snapshot.SUFFIX}", follow_symlinks=False)

    def _set_aside(self, path: Path, keeps_its_place: bool) -> None:
        """Later saves lack what did not come back, and must not be the end of the only copy."""
        aside = path.with_suffix(_UNRESTORED)
        with contextlib.suppress(OSError):
            aside.unlink(missing_ok=True)
            os.link(path, aside, follow_symlinks=False)
            if not keeps_its_place:
                path.unlink()
            for old in sorted(self._folder.glob(f"*{_UNRESTORED}"), key=os.path.getmtime)[:-_UNRESTORED_KEPT]:
                old.unlink()
