"""Asking the user a question or proposing a plan, and their answer. An agent has one of these open at most."""

from prime_tui.agent.prompts import prompt
from prime_tui.core.events import Note
from prime_tui.core.questions import Answer, Asked, PlanProposed, PlanReviewed, QuestionAnswered, QuestionAsked
from prime_tui.runtime.state import settings
from prime_tui.store import Tables
from prime_tui.store.session_state import SessionState
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError
from prime_tui.support.summaries import plain_text
from prime_tui.support.text import one_line

ANSWER_TOPIC = "answer"


def ask(db: Tables, session_id: str, asked: Asked) -> int:
    """Returns the id of the event."""
    withdraw(db, session_id)
    if isinstance(asked, QuestionAsked):
        db.open(SessionState).add_attention(session_id, "question", plain_text(db.redact(asked.text)))
    else:
        title = next((line for line in db.redact(asked.text).splitlines() if line.strip("# \t")), "")
        db.open(SessionState).add_attention(session_id, "plan", f"proposes a plan: {one_line(plain_text(title), 200)}")
    return db.events.append(session_id, asked)


def open_question(db: Tables, session: SessionInfo) -> tuple[int, Asked] | None:
    """With the id of its event."""
    for row in session.attention:
        if row.kind in ("question", "plan"):
            kind: type[Asked] = QuestionAsked if row.kind == "question" else PlanProposed
            if asked := db.events.last(session.id, kind):
                return db.events.last_id(session.id, kind), asked
    return None


def answer(db: Tables, session: SessionInfo, given: Answer, asked_id: int | None = None) -> None:
    """With `asked_id`, only if that is still the open question.

    The answer also goes in the inbox, where it wakes the agent if the cell that asked has gone, as after a crash.
    """
    found = open_question(db, session)
    if found is None or asked_id not in (None, found[0]):
        raise UsageError(f"{session.name} is no longer waiting for that answer.")
    if isinstance(found[1], PlanProposed) != isinstance(given, PlanReviewed):
        waits_for = "its plan to be reviewed" if isinstance(given, QuestionAnswered) else "an answer to a question"
        raise UsageError(f"{session.name} is waiting for {waits_for}.")
    withdraw(db, session.id)
    db.events.append(session.id, given)
    if isinstance(given, PlanReviewed) and given.verdict != "sent_back" and not session.parent_id:
        settings.set_plan_mode(db, session, None)
    db.inbox.put(session.id, "steer", Note(ANSWER_TOPIC, for_the_model(found[1], given), wants_reply=True))


def withdraw(db: Tables, session_id: str) -> None:
    db.open(SessionState).clear_attention(session_id, ["question", "plan"])


def for_the_model(asked: Asked, given: Answer) -> str:
    if isinstance(given, PlanReviewed):
        return prompt(f"plan_{given.verdict}", text=given.text or "(no reason given)")
    if given.how == "declined":
        return prompt("question_declined", question=asked.text)
    who = "Nobody can answer now, so your default was taken" if given.how == "default" else "The user answered"
    return prompt("question_answered", question=asked.text, who=who, answer="; ".join(given.choices))
