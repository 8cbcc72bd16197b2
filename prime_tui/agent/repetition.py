"""Noticing a model that is stuck in a rut, which would otherwise spend without end."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prime_tui.agent.tool import code_in
from prime_tui.core.events import AssistantMessage, CellResult, Event, Note, Recalled, Refined

LONGEST_CYCLE = 4
# A cell that takes longer may be polling, where the same output again is news.
_QUICK_SECONDS = 1.0


@dataclass(frozen=True)
class Cycle:
    length: int
    """In replies."""
    repeats: int


def last_cycle(events: Sequence[Event], enough: int) -> Cycle:
    """How often the last few replies have run the same quick code to the same output, with no input in between."""
    backwards = itertools.islice(_steps_backwards(events), LONGEST_CYCLE * enough)
    steps = list(itertools.islice(backwards, LONGEST_CYCLE + 1))
    if steps and steps[0] in steps[1:]:  # Otherwise nothing repeats, and older steps need not be read.
        steps += backwards
    cycles = []
    for length in range(1, LONGEST_CYCLE + 1):
        end = next((index for index in range(length, len(steps)) if steps[index] != steps[index - length]), len(steps))
        cycles.append(Cycle(length, end // length))
    return max(cycles, key=lambda cycle: cycle.repeats)


def _steps_backwards(events: Sequence[Event]) -> Iterator[tuple[str, ...]]:
    outputs: list[str] = []
    for event in reversed(events):
        match event.body:
            case CellResult(output=output, seconds=seconds) if seconds < _QUICK_SECONDS:
                outputs.append(output)
            case AssistantMessage() as reply if reply.calls:
                yield (*outputs, *(code_in(call.arguments) for call in reply.calls))
                outputs = []
            case Note(topic="repeating" | "refinement") | Recalled() | Refined():
                continue
            case _:
                return
