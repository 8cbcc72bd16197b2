"""Events as plain text: for summaries, for `history`, and for other agents to read."""

from prime_tui.agent.prompts import prompt
from prime_tui.agent.request import wording
from prime_tui.agent.tool import code_in
from prime_tui.core.events import AssistantMessage, Body, CellResult, Compacted, Note, Spoken, UserMessage, Withdrawn


def role_and_text(body: Body) -> tuple[str, str] | None:
    """None for what the model never saw."""
    if isinstance(body, AssistantMessage):
        return "assistant", "\n".join(filter(None, [body.text, *(code_in(call.arguments) for call in body.calls)]))
    if isinstance(body, CellResult):
        return "output", body.output
    if isinstance(body, Withdrawn):
        return "harness", prompt("withdrawn", names="; ".join(body.names))
    if isinstance(body, Compacted):
        return "summary", body.summary
    if isinstance(body, Spoken) and not (isinstance(body, Note) and body.topic in STANDING_TOPICS):
        return "user" if isinstance(body, UserMessage) else "harness", wording(body)
    return None


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[...]\n{text[-(limit // 2) :]}"


STANDING_TOPICS = (
    "instructions",
    "environment",
    "mcp",
    "context",
    "goal",
    "plan",
    "system",
    "extensions",
    "session_start",
)
