"""Our own JSON Lines: a first line that names the format, then each agent with its events and its usage."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from prime_tui.codec import from_plain, to_json
from prime_tui.errors import UsageError
from prime_tui.events import Body, Event
from prime_tui.interop.bundle import Agent, Header
from prime_tui.store.ledger import Entry

FORMAT = "prime_tui"
VERSION = 1


@dataclass(frozen=True)
class _EventLine:
    tag: ClassVar[str] = "event"
    id: int
    parent: int | None
    time: float
    body: Body
    label: str | None = None


@dataclass(frozen=True)
class _UsageLine:
    tag: ClassVar[str] = "usage"
    request: Entry


def write(agents: list[Agent]) -> Iterator[str]:
    yield to_json({"type": FORMAT, "version": VERSION}) + "\n"
    for agent in agents:
        events = (_EventLine(e.id, e.parent_id, e.time, e.body, agent.labels.get(e.id)) for e in agent.events)
        for line in (agent.header, *events, *map(_UsageLine, agent.usage)):
            yield to_json(line) + "\n"


def read(first: dict[str, Any], records: Iterable[dict[str, Any]]) -> tuple[list[Agent], int]:
    """The agents, and how many lines were skipped."""
    if (version := first.get("version")) != VERSION:
        raise UsageError(f"its format version is {version!r}, and this prime-tui reads {VERSION}; try a newer one")
    agents: list[Agent] = []
    agent: Agent | None = None
    known: dict[int | None, int | None] = {}
    skipped = 0
    for record in records:
        try:
            line: object = from_plain(Header | _EventLine | _UsageLine, record)
        except ValueError:
            line = None
        if isinstance(line, Header):
            ids = [each.header.id for each in agents]
            is_sound = (
                re.fullmatch("[0-9a-f]{12}", line.id)
                and line.id not in ids
                and (line.parent in ids if ids else line.parent is None)
            )
            agent, known = Agent(line) if is_sound else None, {}
            agents += filter(None, [agent])
            skipped += agent is None
        elif agent and isinstance(line, _EventLine) and line.id not in known:
            agent.events.append(Event(line.id, known.get(line.parent), agent.header.id, line.time, line.body))
            agent.labels |= {line.id: line.label} if line.label else {}
            known[line.id] = line.id
        elif agent and isinstance(line, _UsageLine):
            agent.usage.append(line.request)
        else:
            skipped += 1
            if type(record.get("id")) is int and type(record.get("parent")) is int:
                known.setdefault(record["id"], known.get(record["parent"]))  # What follows it hangs on to its parent.
    for each in agents:
        if each.events and all(event.id != each.header.leaf for event in each.events):
            each.header = replace(each.header, leaf=each.events[-1].id)
    return agents, skipped
