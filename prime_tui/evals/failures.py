"""Whose failure it is when a run gives no answer: the model's, or the infrastructure's."""

import re
from dataclasses import dataclass

from prime_tui.api import Result, View
from prime_tui.core.events import AssistantMessage, Notice
from prime_tui.evals.results_file import Status
from prime_tui.support.text import duration

# A failed run keeps only its message, so the cause is read from that.
_OF_THE_MODEL = re.compile(
    r"^\S+ (declined to answer|gave \d+ empty or cut-off replies|gave no answer)|^The model ran the same cell"
    r"|^The (conversation|request, about \S+ tokens,) does not fit"
)
_OF_THE_CONFIG = re.compile(r"^\S+ (refused the key|error 404:)|^No connection to |^Could not fetch ipykernel")


@dataclass(frozen=True)
class Halt:
    """Why no more runs start."""

    text: str
    exit_code: int


@dataclass(frozen=True)
class Ending:
    status: Status
    reason: str = ""
    halt: Halt | None = None
    credit: float = 0.0
    """What a failed run still scores."""

    @property
    def score(self) -> float | None:
        return {"passed": 1.0, "failed": self.credit}.get(self.status)


OUT_OF_BUDGET = Halt("The budget is spent. To go on, run this again with a larger one.", 3)


def is_beyond_the_model(result: Result) -> bool:
    """Whether trying again would fail in the same way, though the server works."""
    is_its_own = _OF_THE_MODEL.search(result.text) or " wrote its call as text " in result.text
    return result.outcome == "failed" and bool(is_its_own)


def misconfigured(text: str) -> Ending:
    return Ending("error", text, Halt(text, 2))


def without_an_answer(result: Result, view: View) -> Ending:
    if result.outcome == "misconfigured" or (result.outcome == "failed" and _OF_THE_CONFIG.search(result.text)):
        return misconfigured(result.text)
    if result.outcome == "failed":
        return Ending("failed" if _OF_THE_MODEL.search(result.text) else "error", result.text)
    if result.outcome == "interrupted":
        return Ending("unfinished", result.text)
    if result.outcome == "limit" and view.pause and view.pause.until:  # A quota, or the daily budget.
        return Ending("error", result.text, Halt(result.text, 3))
    return Ending("failed", result.text or result.outcome)


def out_of_time(view: View, seconds: float) -> Ending:
    """Time that went on waiting for a provider is not the model's."""
    bodies = [event.body for event in view.events]
    doing = view.draft.headline if view.draft else ""
    has_replied = any(isinstance(body, AssistantMessage) for body in bodies)
    if bodies and isinstance(last := bodies[-1], Notice) and "Retrying in" in last.text:
        return Ending("error", f"Out of time after {duration(seconds)}: {last.text}")
    if doing.startswith("retry") or (not has_replied and doing.startswith(("waiting for", "connecting"))):
        return Ending("error", f"No reply in {duration(seconds)}: {doing}.")
    return Ending("failed", f"Reached the limit of {duration(seconds)} for one run.")


def ran_out_of_dollars(view: View) -> bool:
    return view.pause is not None and "--budget-usd" in view.pause.text
