"""The host's side of `history` and `compact`, and /btw."""

import asyncio
import contextlib
from pathlib import Path

from prime_tui.agent.compaction import compaction_size
from prime_tui.agent.prompts import prompt
from prime_tui.agent.request import build_request
from prime_tui.agent.transcript import role_and_text
from prime_tui.core import commands
from prime_tui.core.events import AssistantMessage, CellResult, Compact, Event, Note, SideAnswer
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.runtime.feature import Feature
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.search import Hit, matching_line
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.text import printable

_MAX_HITS = 500


class History(Feature):
    @property
    def host_calls(self) -> HostCalls:
        return {
            "history.search": self._search,
            "history.get": self._get,
            "history.events": self._events,
            "compact.run": self._compact,
            "compact.status": self._status,
        }

    async def carry_out_command(self, item: InboxItem) -> None:
        if isinstance(item.body, commands.Btw):
            await self._answer_side_question(item.body.question)

    async def _answer_side_question(self, question: str) -> None:
        """It has the same prefix as the agent's own requests, so it is served from the cache."""
        await self._context.reload()
        session = self._context.session
        events = await self._store.read(lambda db: db.events.context(session.id))
        last = next((e for e in reversed(events) if isinstance(e.body, AssistantMessage | CellResult)), None)
        if last and isinstance(last.body, AssistantMessage) and last.body.calls:
            events.append(
                Event(last.id, None, session.id, 0, CellResult(last.body.calls[0].id, "ok", "(still running)"))
            )
        events.append(
            Event(
                events[-1].id + 1 if events else 1, None, session.id, 0, Note("btw", prompt("btw", question=question))
            )
        )
        reply = await self._context.model.side_call(
            "btw", None, lambda model: build_request(events, model, session.thinking, session.root_id)
        )
        await self._context.record(SideAnswer(question, reply.text.strip() or "It could not say without running code."))

    async def _search(self, text: str, limit: int) -> object:
        session, limit = self._context.session, min(max(limit, 1), _MAX_HITS)

        def read(db: Tables) -> tuple[list[Hit], list[Event], dict[str, str]]:
            inherited = db.branches.ancestry(session.fork_point)
            hits = db.search.find(text, limit=limit + 1, below=session.lineage, also=inherited)
            asking = db.events.last_id(session.id, AssistantMessage)  # It holds the words searched for, and is no news.
            return (
                [hit for hit in hits if hit.event.id != asking and role_and_text(hit.event.body)],
                db.search.spilled(session.lineage, inherited),
                self._names(db),
            )

        hits, spilled, names = await self._store.read(read)
        found = {
            hit.event.id: hit
            for hit in [*await asyncio.to_thread(_in_spills, spilled, text, self._context.folder), *hits]
        }
        newest = [hit for _, hit in sorted(found.items(), reverse=True)][:limit]
        return [_brief(hit.event, names) | {"line": hit.line} for hit in newest]

    async def _get(self, event_id: int) -> object:
        def read(db: Tables) -> tuple[Event, dict[str, str]]:
            event, names = db.events.get(event_id), self._names(db)
            if event.session_id not in names and event_id not in db.branches.ancestry(self._context.session.fork_point):
                raise UsageError(f"Event {event_id} is not yours, nor a descendant's.")
            if role_and_text(event.body) is None:
                raise UsageError(f"Event {event_id} is not part of the conversation.")
            return event, names

        return await asyncio.to_thread(_whole, *await self._store.read(read), self._context.folder)

    async def _events(self, start: int, stop: int | None, agent: str | None) -> object:
        def read(db: Tables) -> tuple[list[Event], dict[str, str]]:
            names = self._names(db)
            chosen = next((each for each, name in names.items() if agent in (None, each, name)), None)
            if chosen is None:
                raise UsageError(f"{agent!r} is not a descendant of yours.{suggest(str(agent), names.values())}")
            return db.events.branch(chosen, after=int(start) - 1), names

        events, names = await self._store.read(read)
        wanted = [event for event in events if (stop is None or event.id < stop) and role_and_text(event.body)]
        return await asyncio.to_thread(lambda: [_whole(event, names, self._context.folder) for event in wanted])

    async def _compact(self, instructions: str) -> str:
        await self._context.journal.tell_later(Compact(instructions))
        return "Your conversation will be compacted before your next turn."

    async def _status(self) -> object:
        session = await self._store.read(lambda db: db.sessions.get(self._context.session.id))
        size = compaction_size(await self._context.model.describe(session.model), self._context.config.compaction)
        return {"tokens": session.context_tokens, "window": session.context_window, "threshold": size}

    def _names(self, db: Tables) -> dict[str, str]:
        """Of this agent, which comes first, and its descendants."""
        return {each.id: each.name for each in db.sessions.subtree(self._context.session)}


def _brief(event: Event, names: dict[str, str]) -> dict[str, object]:
    role = (role_and_text(event.body) or (event.body.tag, ""))[0]
    return {
        "id": event.id,
        "agent": names.get(event.session_id, next(iter(names.values()))),
        "role": role,
        "time": event.time,
    }


def _whole(event: Event, names: dict[str, str], folder: Path) -> dict[str, object]:
    text = _spilled_text(event, folder) or (role_and_text(event.body) or ("", ""))[1]
    return _brief(event, names) | {"text": text}


def _spilled_text(event: Event, folder: Path) -> str:
    if isinstance(event.body, CellResult) and event.body.spill:
        # A fork has its own link to the file, which outlives the session that wrote it.
        for path in (Path(event.body.spill), folder / Path(event.body.spill).name):
            with contextlib.suppress(OSError):
                return printable(path.read_text(encoding="utf-8", errors="replace"))
    return ""


def _in_spills(events: list[Event], query: str, folder: Path) -> list[Hit]:
    words, hits = query.lower().split(), []
    if not words:
        return []
    for event in events:
        text = _spilled_text(event, folder)
        lowered = text.lower()
        if all(word in lowered for word in words):
            place = lowered.find(query.lower().strip()) if query.lower().strip() in lowered else lowered.find(words[0])
            hits.append(Hit(event, matching_line(text[max(0, place - 200) : place + 400], query)))
    return hits
