"""`history` and `compact`."""

from __future__ import annotations

from . import bridge
from .values import Finished, Record, Verbatim


class Hit(Record):
    def __repr__(self) -> str:
        return f"[{self['id']}] {self['agent']} {self['role']}: {self['line']}"


class Hits(Finished, list[Hit]):
    def __repr__(self) -> str:
        return "\n".join(map(repr, self)) or "(no hits)"


class History:
    """All that you and your descendants have seen and done, from before any compaction too.

    `await .search(text)`, `await .get(event_id)`, `await .events(start=, stop=)`
    """

    async def search(self, text: str, limit: int = 20) -> Hits:
        """The events that hold all these words, newest first, each with .id, .agent, .role and its matching .line."""
        return Hits(Hit(each) for each in await bridge.call("history.search", text=str(text), limit=int(limit)))

    async def get(self, event_id: int) -> Record:
        """One event, with .id, .agent, .role, .time and .text. A cell's .text is its whole output."""
        return Record(await bridge.call("history.get", event_id=int(event_id)))

    async def events(self, start: int = 0, stop: int | None = None, agent: str | None = None) -> list[Record]:
        """The events of your branch, or of a descendant's, with ids from `start` up to but not including `stop`."""
        return [Record(each) for each in await bridge.call("history.events", start=start, stop=stop, agent=agent)]

    def __repr__(self) -> str:
        return "<history: see help(history)>"


class Compact:
    """Fold your older conversation into a summary: `await .run(instructions)` and `await .status()`."""

    async def run(self, instructions: str | None = None) -> str:
        """Compact before your next turn. `instructions` say what the summary must keep. Variables are not affected."""
        return Verbatim(await bridge.call("compact.run", instructions=str(instructions or "")))

    async def status(self) -> Record:
        """Your context's .tokens, the model's .window, and the .threshold at which it is compacted unasked."""
        return Record(await bridge.call("compact.status"))

    def __repr__(self) -> str:
        return "<compact: see help(compact)>"
