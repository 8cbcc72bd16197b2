"""One agent's use of its provider's cache: how long an entry must last, and why one was missed."""

from dataclasses import dataclass, replace

from prime_tui.core.events import Usage
from prime_tui.providers import caching, prices
from prime_tui.providers.types import ModelSpec, Request
from prime_tui.runtime.base.services import Services
from prime_tui.store import Tables
from prime_tui.store.ledger import Miss, MissCause

_SHORT_LIFE = 270.0
"""Five minutes, less the time that a request takes to arrive."""
_LONG_LIFE = 3600.0
# An hour's entry costs 0.75 more on a step's new tokens, and a miss over 1 on the whole context, some hundred times
# as many. So the hour pays where one step in a hundred waits.
_STEPS_REMEMBERED = 100
_SMALLEST_MISS = 1024


@dataclass(frozen=True)
class _Turn:
    model: str
    time: float
    usage: Usage
    request: Request | None = None
    """Unknown for one that an earlier process sent."""


class PromptCache:
    def __init__(self, services: Services, session_id: str) -> None:
        self._store = services.store
        self._clock = services.clock
        self._session_id = session_id
        self._last: _Turn | None = None
        self._steps_since_wait = _STEPS_REMEMBERED
        self._caching_models: set[str] = set()

    async def with_lifetime(self, model: ModelSpec, request: Request, purpose: str) -> Request:
        if purpose != "turn":
            return request
        if self._last is None:
            await self._recall()
        if not caching.takes_markers(model) or "ttl" in model.rules.refused_fields:
            return request
        if model.config.cache_ttl in ("5m", "1h"):
            return replace(request, caches_for_an_hour=model.config.cache_ttl == "1h")
        has_waited = self._steps_since_wait < _STEPS_REMEMBERED or self._is_a_wait(self._clock.now())
        return replace(request, caches_for_an_hour=has_waited or await self._store.read(self._will_wait))

    def is_warm(self, model: ModelSpec) -> bool:
        """Whether the provider is likely to have this agent's conversation cached."""
        last = self._last
        if last is None or last.model != model.name or model.name not in self._caching_models:
            return False
        return not caching.takes_markers(model) or self._clock.now() - last.time < _lifetime(last)

    def note_turn(self, model: ModelSpec, request: Request, usage: Usage, sent_at: float) -> Miss | None:
        last, turn = self._last, _Turn(model.name, sent_at, usage, request)
        self._add(turn)
        if last is None or not self._caching_models & {last.model, model.name}:
            return None
        cached = min(last.usage.input, usage.input)
        if (missed := cached - usage.cache_read) < max(_SMALLEST_MISS, cached // 10):
            return None
        hit = replace(usage, cache_read=cached, cache_write=max(0, usage.cache_write - missed))
        paid, least = (
            prices.cost(model, each, written_for_an_hour=each.cache_write if request.caches_for_an_hour else 0)
            for each in (usage, hit)
        )
        return Miss(_cause(last, turn), missed, None if paid is None or least is None else paid - least)

    def _add(self, turn: _Turn) -> None:
        self._steps_since_wait = 0 if self._is_a_wait(turn.time) else self._steps_since_wait + 1
        self._last = turn
        if turn.usage.cache_read or turn.usage.cache_write:
            self._caching_models.add(turn.model)

    def _is_a_wait(self, until: float) -> bool:
        """One that only the hour's entry outlasts."""
        return self._last is not None and _SHORT_LIFE < until - self._last.time < _LONG_LIFE

    def _will_wait(self, db: Tables) -> bool:
        session_id = self._session_id
        return bool(db.sessions.count_children(session_id, owing=True) or db.jobs.live(session_id))

    async def _recall(self) -> None:
        for entry in await self._store.read(lambda db: db.usage.last_turns(self._session_id, _STEPS_REMEMBERED)):
            self._add(_Turn(entry.model, entry.time, entry.usage))


def _lifetime(turn: _Turn) -> float:
    return _LONG_LIFE if turn.request and turn.request.caches_for_an_hour else _SHORT_LIFE


def _cause(last: _Turn, turn: _Turn) -> MissCause:
    before, now = last.request, turn.request
    if last.model != turn.model:
        return "model"
    if before and now and before.turns != now.turns[: len(before.turns)]:
        return "history"
    if before and now and before.thinking != now.thinking:
        return "thinking"
    return "wait" if turn.time - last.time > _lifetime(last) else "unknown"
