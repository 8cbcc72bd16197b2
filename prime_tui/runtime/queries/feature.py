"""The host's side of plain model calls from a cell, and of what they cost."""

import contextlib
from dataclasses import replace

from prime_tui.agent.live_draft import LiveDraft
from prime_tui.agent.model import Reconsider
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.providers.types import Delta, Request
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.context import SessionContext
from prime_tui.runtime.model.client import ModelClient
from prime_tui.store import Tables
from prime_tui.support.codec import to_plain
from prime_tui.support.errors import PrimeError


class Waits:
    """Of a query's progress, only a retry or a pause is worth a line on screen."""

    def __init__(self, live: LiveDraft) -> None:
        self._live = live

    def begin(self, activity: str, until: float | None = None) -> None:
        self._live.show_wait("" if activity.startswith("waiting for") else activity, until)

    def add(self, delta: Delta) -> None:
        pass


class Queries:
    def __init__(self, services: Services, site: SessionContext, door: ModelClient, live: LiveDraft) -> None:
        self._services = services
        self._site = site
        self._door = door
        self._waits = Waits(live)

    @property
    def host_calls(self) -> HostCalls:
        return {"query": self._query, "models": self._models, "usage": self._usage}

    async def _query(self, prompt: str, model: str | None, system: str, shared: int = 0) -> str:
        """`shared` counts the characters at its start that other prompts have too."""
        site = self._site
        request = Request.single(system, site.secrets.redact(prompt).encode(errors="replace").decode())
        request = replace(request, shared_characters=shared, cache_key=site.session.id if shared else None)
        while True:
            own = await self._services.store.read(lambda db: db.sessions.get(site.session.id))
            spec = await self._door.describe(model or site.setup.config.child_model or own.model)
            with contextlib.suppress(Reconsider):
                reply = await self._door.complete(spec, request, "query", self._waits)
                break
        if reply.stop != "end":
            problem = "declined to answer" if reply.stop == "refusal" else "was cut off by the output limit"
            raise PrimeError(f"{spec.name} {problem}. It ended with: {reply.refusal or reply.text[-200:]!r}")
        return reply.text

    async def _models(self) -> list[str]:
        setup = self._site.setup
        return [each.name for each in await self._services.catalog.available(setup.config, setup.credentials)]

    async def _usage(self) -> object:
        session = self._site.session

        def read(db: Tables) -> object:
            own, total = db.usage.own(session.id), db.usage.of_tree(session.id)
            spends = {"own": own, "descendants": total - own, "total": total, "tree": db.usage.of_tree(session.root_id)}
            limits = to_plain(db.trees.limits(session.root_id)) | {"own_share_tokens": session.budget_tokens}
            return {name: spend.figures() for name, spend in spends.items()} | {"limits": limits}

        return await self._services.store.read(read)
