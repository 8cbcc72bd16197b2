"""An agent's checklist, and plan mode. These are stored."""

from dataclasses import dataclass
from typing import Literal

PlanMode = Literal["enforced", "advisory"]
"""Whether bubblewrap keeps a planning tree read-only, or its agents are only told to change nothing."""

MAX_STEPS = 50
MAX_STEP = 200
MAX_PLAN = 50_000


@dataclass(frozen=True)
class Checklist:
    steps: tuple[str, ...]
    done: tuple[int, ...] = ()
    """The numbers of the finished steps, counted from 1."""

    @property
    def current_number(self) -> int | None:
        return next((number for number in range(1, len(self.steps) + 1) if number not in self.done), None)

    @property
    def current(self) -> str:
        """Empty once all are done."""
        return self.steps[self.current_number - 1] if self.current_number else ""

    @property
    def progress(self) -> str:
        count = len(self.steps)
        return f"step {self.current_number} of {count}" if self.current_number else f"{count} of {count} done"

    def lines(self) -> list[str]:
        return [
            f"[{'x' if number in self.done else ' '}] {number}. {step}" for number, step in enumerate(self.steps, 1)
        ]
