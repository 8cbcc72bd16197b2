"""Noticing two agents that only talk to each other. It is read from their branches, so nothing can get stale."""

import ast

from prime_tui.agent.tool import code_in
from prime_tui.core.events import AgentMessage, AssistantMessage, ChildEnded, Event, Task, UserMessage
from prime_tui.store import Tables

MAX_EXCHANGES = 20
_EVENTS_READ = MAX_EXCHANGES * 10
_TALK = frozenset({"send", "result", "list_agents", "recent_messages", "print", "str", "format", "sleep"})


def exchanges_in_a_row(db: Tables, one: str, other: str) -> int:
    """Messages between two agents since either did other work or heard from a person. `one` is about to send."""
    branches = [db.events.branch(session_id, limit=_EVENTS_READ) for session_id in (one, other)]
    latest = next((each for each in reversed(branches[0]) if isinstance(each.body, AssistantMessage)), None)
    if latest and _ends_the_streak(latest):
        return 0  # A cell that works may report as often as it likes.
    since = max((next((e.id for e in reversed(branch) if _ends_the_streak(e)), 0) for branch in branches), default=0)
    return sum(event.id > since and _sender(event) in (one, other) for branch in branches for event in branch)


def _sender(event: Event) -> str | None:
    match event.body:
        case AgentMessage(sender=sender) | ChildEnded(child=sender):
            return sender
    return None


def _ends_the_streak(event: Event) -> bool:
    if isinstance(event.body, AssistantMessage):
        return any(_does_work(code_in(call.arguments)) for call in event.body.calls)
    return isinstance(event.body, UserMessage | Task)


def _does_work(code: str) -> bool:
    try:
        calls = [node.func for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError, RecursionError):
        return True  # IPython's own syntax, such as %%bash.
    return any(getattr(called, "attr", getattr(called, "id", "")) not in _TALK for called in calls)
