"""What a headless run prints. Results go to stdout; progress and errors to stderr."""

import json
import sys
from typing import TYPE_CHECKING, assert_never

from prime_tui.api import Result
from prime_tui.api.descriptions import Description, Remark, Reply, Said, describe
from prime_tui.api.tree import UsageReport
from prime_tui.cli.json_records import gate_record
from prime_tui.cli.output import say
from prime_tui.core.config import Limits
from prime_tui.core.events import CellResult, Event, Outcome, RunEnded, Task
from prime_tui.support.codec import to_plain
from prime_tui.support.text import one_line, printable

if TYPE_CHECKING:
    from prime_tui.api.configuration import Configuration


class TextReporter:
    def __init__(self) -> None:
        self._session_id: str | None = None
        self.configuration: Configuration | None = None
        self._names: dict[str, str] = {}
        self._unsaid_limits: Limits | None = None

    def begin(self, session_id: str, limits: Limits) -> None:
        """The usual limits only matter, and are only said, once there is a child."""
        self._session_id, self._unsaid_limits = session_id, limits
        if limits != Limits():
            self._say_limits()

    def event(self, event: Event) -> None:
        if isinstance(event.body, Task):
            self._names[event.session_id] = event.body.name
            self._say_limits()
        is_own = event.session_id == self._session_id
        prefix = "" if is_own else f"[{self._names.get(event.session_id, event.session_id)}] "
        if not isinstance(event.body, RunEnded):
            for line in _progress(describe(event.body)):
                say(prefix + line)
        elif not is_own:  # The end of the session's own run is the result.
            say(f"{prefix}{event.body.outcome}: {one_line(event.body.text, 100)}")

    def result(self, result: Result, exit_code: int, usage: UsageReport | None, seconds: float) -> None:
        if result.outcome == "done":
            print(printable(result.text) if sys.stdout.isatty() else result.text, flush=True)
        else:
            _print_error(result)

    def _say_limits(self) -> None:
        if self._unsaid_limits:
            say(f"Limits: {self._unsaid_limits}.")
            self._unsaid_limits = None


class JsonReporter(TextReporter):
    def event(self, event: Event) -> None:
        _print_line(to_plain(event.body) | {"id": event.id, "session": event.session_id, "time": event.time})

    def result(self, result: Result, exit_code: int, usage: UsageReport | None, seconds: float) -> None:
        is_done = result.outcome == "done"
        if usage and not is_done:
            _print_error(result)
        _print_line(
            {
                "type": "result",
                "session": self._session_id,
                "outcome": result.outcome,
                "exit_code": exit_code,
                "answer": result.text if is_done else None,
                "error": None if is_done else result.text,
                "limit": result.limit,
                "gates": [gate_record(each) for each in result.gates],
                "tokens": result.spend.usage.total,
                "usage": to_plain(result.spend.usage),
                "requests": result.spend.requests,
                "cost": result.spend.cost,
                "agents": usage.agents if usage else 0,
                "own": usage.own.figures() if usage else None,
                "descendants": (usage.total - usage.own).figures() if usage else None,
                "seconds": round(seconds, 3),
                "fingerprint": self.configuration.fingerprint if self.configuration else None,
                "configuration": to_plain(self.configuration),
            }
        )


def print_failure(outcome: Outcome, message: str) -> None:
    """The result line of a run that could not start."""
    result = Result(outcome, message)
    JsonReporter().result(result, result.exit_code, None, 0)


def _print_error(result: Result) -> None:
    say(f"prime-tui: {one_line(result.text, 2000)}")


def _print_line(value: object) -> None:
    print(json.dumps(value), flush=True)


def _progress(shown: Description) -> list[str]:
    match shown:
        case Said():
            heading = "started" if shown.is_prompt else f"From {shown.sender}"
            return [f"{heading}: {one_line(shown.text, 100)}"] if shown.sender else []
        case Reply():
            return [f"> {one_line(code.text, 100)}" for code in shown.cells]
        case CellResult():
            last_line = shown.output.rpartition("\n")[2]
            return [f"  {shown.status} in {shown.seconds:.1f}s: {one_line(last_line, 100)}"]
        case Remark():
            text = f"{shown.text}: {shown.detail}" if shown.is_open and shown.detail else shown.text
            return [] if shown.is_minor else [one_line(text, 500)]
        case None:
            return []
        case _:
            assert_never(shown)
