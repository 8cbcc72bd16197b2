"""Reads skill folders, and a person's other files, again as they change on disk."""

import asyncio
import logging
import os
from pathlib import Path

from prime_tui.harness.in_force import Viewer
from prime_tui.harness.skill_sync import sync
from prime_tui.runtime.base.services import Services

log = logging.getLogger(__name__)


class SkillWatcher:
    def __init__(self, services: Services) -> None:
        self._store = services.store
        self._spawn = services.spawn
        self._roots: dict[Viewer, list[Path]] = {}
        self._watchers: dict[Viewer, asyncio.Task[None]] = {}

    async def follow(self, viewer: Viewer, *, must_look: bool = False) -> bool:
        """Watch the roots that exist now. Returns whether it read them, as it does when one has come or gone."""
        viewer = viewer.of_files
        roots = [root.path for root in viewer.roots if os.path.isdir(root.path)]
        if roots != self._roots.get(viewer):
            if old := self._watchers.pop(viewer, None):
                old.cancel()
            if roots:
                self._watchers[viewer] = self._spawn(self._watch(viewer, roots))
        elif not must_look:
            return False
        self._roots[viewer] = roots
        await sync(self._store, viewer)
        return True

    async def _watch(self, viewer: Viewer, roots: list[Path]) -> None:
        from watchfiles import awatch

        try:
            async for _ in awatch(*roots, step=100, ignore_permission_denied=True):
                await sync(self._store, viewer)
        except (OSError, RuntimeError) as error:
            log.warning(
                "Skill folders are only read before and after each run, since they cannot be watched: %s", error
            )
