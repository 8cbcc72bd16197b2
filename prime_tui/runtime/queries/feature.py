"""The host's side of plain model calls from a cell, and of what they cost."""

from dataclasses import replace

from prime_tui.agent.live_draft import CellWaits
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.providers.types import Request
from prime_tui.runtime.feature import Feature
from prime_tui.store import Tables
from prime_tui.support.codec import to_plain
from prime_tui.support.errors import PrimeError


class Queries(Feature):
    @property
    def host_calls(self) -> HostCalls:
        return {"query": self._query, "models": self._models, "usage": self._usage}

    async def _query(self, prompt: str, model: str | None, system: str, shared: int = 0) -> str:
        """`shared` counts the characters at its start that other prompts have too."""
        context = self._context
        request = Request.single(system, context.secrets.redact(prompt).encode(errors="replace").decode())
        request = replace(request, shared_characters=shared, cache_key=context.session.id if shared else None)
        name, waits = model or context.config.child_model, CellWaits(context.journal.live)
        reply = await context.model.side_call("query", name, lambda _: request, waits)
        if reply.stop != "end":
            problem = "declined to answer" if reply.stop == "refusal" else "was cut off by the output limit"
            raise PrimeError(f"{reply.model} {problem}. It ended with: {reply.refusal or reply.text[-200:]!r}")
        return reply.text

    async def _models(self) -> list[str]:
        setup = self._context.setup
        return [each.name for each in await self._services.catalog.available(setup.config, setup.credentials)]

    async def _usage(self) -> object:
        session = self._context.session

        def read(db: Tables) -> object:
            own, total = db.usage.own(session.id), db.usage.of_tree(session.id)
            spends = {"own": own, "descendants": total - own, "total": total, "tree": db.usage.of_tree(session.root_id)}
            limits = to_plain(db.trees.limits(session.root_id)) | {"own_share_tokens": session.budget_tokens}
            return {name: spend.figures() for name, spend in spends.items()} | {"limits": limits}

        return await self._store.read(read)
