"""What a headless run prints. Results go to stdout; progress and errors to stderr."""

import json
import sys

from prime_tui.agent.tool import code_in
from prime_tui.api import Result
from prime_tui.codec import to_plain
from prime_tui.events import AssistantMessage, CellResult, ContextRepaired, Event, JobEnded, Notice, Outcome
from prime_tui.text import one_line, printable


class TextReporter:
    def event(self, event: Event) -> None:
        for line in _progress(event):
            print(line, file=sys.stderr, flush=True)

    def result(self, result: Result, exit_code: int, session_id: str | None, seconds: float) -> None:
        if result.outcome == "done":
            print(printable(result.text) if sys.stdout.isatty() else result.text, flush=True)
        else:
            _print_error(result)


class JsonReporter:
    def event(self, event: Event) -> None:
        _print_json(to_plain(event.body) | {"id": event.id, "session": event.session_id, "time": event.time})

    def result(self, result: Result, exit_code: int, session_id: str | None, seconds: float) -> None:
        if result.outcome != "done":
            _print_error(result)
        _print_result(result, exit_code, session_id, seconds)


def print_failure(outcome: Outcome, message: str) -> None:
    """The result line of a run that could not start."""
    result = Result(outcome, message)
    _print_result(result, result.exit_code, None, 0)


def _print_result(result: Result, exit_code: int, session_id: str | None, seconds: float) -> None:
    is_done = result.outcome == "done"
    _print_json(
        {
            "type": "result",
            "session": session_id,
            "outcome": result.outcome,
            "exit_code": exit_code,
            "answer": result.text if is_done else None,
            "error": None if is_done else result.text,
            "usage": to_plain(result.spend.usage),
            "requests": result.spend.requests,
            "cost": result.spend.cost,
            "seconds": round(seconds, 3),
        }
    )


def _print_error(result: Result) -> None:
    print(f"prime-tui: {one_line(result.text, 2000)}", file=sys.stderr, flush=True)


def _print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def _progress(event: Event) -> list[str]:
    match event.body:
        case AssistantMessage() as message:
            return [f"> {one_line(code_in(call.arguments), 100)}" for call in message.calls]
        case CellResult() as cell:
            return [f"  {cell.status} in {cell.seconds:.1f}s: {one_line(cell.output.rpartition(chr(10))[2], 100)}"]
        case JobEnded() as job:
            return [f"job {job.job} ended with exit code {job.exit_code}"]
        case Notice(text) | ContextRepaired(reason=text):
            return [one_line(text, 500)]
    return []
