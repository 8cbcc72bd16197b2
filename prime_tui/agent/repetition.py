"""Noticing a model that is stuck in a rut, which would otherwise spend without end."""

from collections.abc import Sequence

from prime_tui.agent.tool import code_in
from prime_tui.events import AssistantMessage, CellResult, Event, Note, Recalled, Refined

# A cell that takes longer may be polling, where the same output again is news.
_QUICK_SECONDS = 1.0


def repeated_cells(events: Sequence[Event]) -> int:
    """How many of the last replies ran the same quick code to the same output, with no input in between."""
    steps: list[tuple[str, ...]] = []
    outputs: list[str] = []
    for event in reversed(events):
        match event.body:
            case CellResult(output=output, seconds=seconds) if seconds < _QUICK_SECONDS:
                outputs.append(output)
            case AssistantMessage() as reply if reply.calls:
                step = (*outputs, *(code_in(call.arguments) for call in reply.calls))
                if steps and step != steps[0]:
                    break
                steps.append(step)
                outputs = []
            case Note(topic="repeating" | "refinement") | Recalled() | Refined():
                continue
            case _:
                break
    return len(steps)
