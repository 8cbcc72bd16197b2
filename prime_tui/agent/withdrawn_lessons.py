"""A branch as it reads once lessons have been withdrawn. The stored events do not change."""

import json
from collections.abc import Sequence
from dataclasses import replace

from prime_tui.core.events import AssistantMessage, Body, CellResult, Event, Note, Recalled, Withdrawn

LEFT_OUT = "[Left out, because it held a lesson that the user has withdrawn.]"


def without_withdrawn(events: Sequence[Event]) -> Sequence[Event]:
    withdrawals = [(event.id, event.body) for event in events if isinstance(event.body, Withdrawn)]
    if not withdrawals:
        return events
    left_out = {event_id for _, each in withdrawals for event_id in each.left_out}
    withdrawn_at = {version: event_id for event_id, each in withdrawals for version in each.versions}
    cleaned, reply_id = [], 0
    for event in events:
        body: Body = event.body
        if isinstance(body, Recalled):
            body = replace(body, entries=tuple(e for e in body.entries if withdrawn_at.get(e.version, 0) < event.id))
        elif isinstance(body, AssistantMessage):
            reply_id = event.id
            if event.id in left_out:
                blank = json.dumps({"code": f"# {LEFT_OUT}"})
                body = replace(body, blocks=tuple(replace(call, arguments=blank) for call in body.calls))
        elif isinstance(body, CellResult) and reply_id in left_out:
            body = replace(body, output=LEFT_OUT, images=(), spill=None)
        elif isinstance(body, Note) and event.id in left_out:
            body = replace(body, text=f"{body.text.splitlines()[0]} {LEFT_OUT}")
        cleaned.append(event if body is event.body else replace(event, body=body))
    return cleaned
