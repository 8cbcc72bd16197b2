"""Our own JSON Lines: a first line that names the format, then each agent with its events and its usage."""

import re
from collections.abc import Collection, Iterator
from dataclasses import astuple, dataclass, replace
from typing import Annotated, Any, ClassVar

from prime_tui.api.session_bundle import MAX_DEPTH, MAX_TOKENS, Agent, Header, Moment, is_moment
from prime_tui.api.types import LedgerEntry
from prime_tui.core.events import Body, Event
from prime_tui.interop.line_reader import Records
from prime_tui.support.codec import Rule, ShapeError, from_plain, to_json

FORMAT = "prime_tui"
VERSION = 1


@dataclass(frozen=True)
class _EventLine:
    tag: ClassVar[str] = "event"
    id: int
    parent: int | None
    time: Moment
    body: Body
    label: str | None = None


def _is_possible(request: LedgerEntry) -> bool:
    return is_moment(request.time) and all(0 <= count <= MAX_TOKENS for count in astuple(request.usage))


@dataclass(frozen=True)
class _UsageLine:
    tag: ClassVar[str] = "usage"
    request: Annotated[LedgerEntry, Rule(_is_possible, "a request with a time in seconds and counts of tokens")]


def write(agents: list[Agent]) -> Iterator[str]:
    yield to_json({"type": FORMAT, "version": VERSION}) + "\n"
    for agent in agents:
        events = (_EventLine(e.id, e.parent_id, e.time, e.body, agent.labels.get(e.id)) for e in agent.events)
        for line in (agent.header, *events, *map(_UsageLine, agent.usage)):
            yield to_json(line) + "\n"


def read(first: dict[str, Any], records: Records) -> list[Agent]:
    if (version := first.get("version")) != VERSION:
        raise records.refusal(f"its format version is {version!r:.20}, and this prime-tui reads {VERSION}.")
    agents: list[Agent] = []
    depths: dict[str | None, int] = {}
    agent: Agent | None = None
    known: dict[int | None, int | None] = {}
    for record in records:
        line: object = None
        try:
            line = from_plain(Header | _EventLine | _UsageLine, record)
        except ShapeError as error:
            records.skip(str(error) if error.path else f"it {error}")
        if isinstance(line, Header) or record.get("type") == Header.tag:
            agent, known = None, {}  # What follows a damaged one must not join the agent before it.
        if isinstance(line, Header) and _fits(line, depths):
            depths[line.id] = depths.get(line.parent, -1) + 1
            if depths[line.id] > MAX_DEPTH:
                raise records.refusal(f"its agents are more than {MAX_DEPTH} levels deep.")
            agents.append(agent := Agent(line))
        elif agent and isinstance(line, _EventLine) and line.id not in known:
            agent.events.append(Event(line.id, known.get(line.parent), agent.header.id, line.time, line.body))
            agent.labels |= {line.id: line.label} if line.label else {}
            known[line.id] = line.id
        elif agent and isinstance(line, _UsageLine):
            agent.usage.append(line.request)
        else:
            records.skip("its id is wrong or repeated, or its agent is missing.")
            if type(record.get("id")) is int and type(record.get("parent")) is int:
                known.setdefault(record["id"], known.get(record["parent"]))  # What follows it hangs on to its parent.
    for each in agents:
        if each.events and all(event.id != each.header.leaf for event in each.events):
            each.header = replace(each.header, leaf=each.events[-1].id)
    return agents


def _fits(header: Header, earlier: Collection[str | None]) -> bool:
    """The id names a folder, so it must be one of ours."""
    has_parent = header.parent in earlier if earlier else header.parent is None
    return has_parent and header.id not in earlier and bool(re.fullmatch("[0-9a-f]{12}", header.id))
