"""The checklist, the goal, its gates and the heartbeats below a conversation, in as many rows as can be spared."""

import math
from dataclasses import dataclass

from rich.table import Table
from rich.text import Text

from prime_tui.api import View, automation_text
from prime_tui.core.plans import Checklist
from prime_tui.ui.style import ACCENT, MUTED, SUCCESS, line, literal, spread
from prime_tui.ui.widgets.queue import MOST_ITEMS

_CONVERSATION_SHARE = 2 / 3
_FIXED_ROWS = 4
"""The header, the status line, the prompt and the hints."""
_FEWEST_STEPS, _MOST_STEPS = 3, 7


@dataclass(frozen=True)
class RowCounts:
    progress: int
    queue: int


def share_rows(view: View, height: int, taken: int) -> RowCounts:
    """The conversation keeps two thirds of the screen. `taken` are the rows of whatever else is showing."""
    spare = height - math.ceil(height * _CONVERSATION_SHARE) - _FIXED_ROWS - taken
    facts, for_queue = len(_facts(view)), min(len(view.queue), MOST_ITEMS) + 1 if view.queue else 0
    progress = min(facts, max(1, spare - min(for_queue, 1)))
    queue = min(for_queue, max(1, spare - progress))
    if view.checklist and view.checklist.current and progress == facts:
        count = len(view.checklist.steps)
        steps = min(count, _MOST_STEPS, spare - progress - queue + 1)
        progress += steps - 1 if steps >= min(count, _FEWEST_STEPS) else 0
    return RowCounts(progress, queue)


def progress_lines(view: View, rows: int, width: int) -> Text:
    """With more rows than facts, the checklist shows its steps. With fewer, facts share the last row."""
    facts, goal = dict(_facts(view)), view.automation.goal
    if goal and rows < len(facts):  # What the goal is matters more than what it has spent.
        facts["goal"] = f"{automation_text.goal_status(goal)} · {goal.objective}"
    lines = [Text.assemble((f"  {label:<5} ", ACCENT), line(text, MUTED)) for label, text in facts.items()]
    if view.checklist and rows > len(lines):
        lines[:1] = _steps(view.checklist, rows - len(lines) + 1, width)
    elif 0 < rows < len(lines):
        shared = lines[rows - 1 :]
        lines[rows - 1 :] = [Text().join(spread(each, Text(), width // len(shared)) for each in shared)]
    return Text("\n", no_wrap=True).join(lines)


def progress_in_full(view: View) -> Table | None:
    facts, table = automation_text.lines(view.automation), Table.grid(padding=(0, 2))
    table.add_column(style=ACCENT, no_wrap=True)
    table.add_column(overflow="fold")
    goal, checklist = view.automation.goal, view.checklist
    if checklist:
        steps = Table.grid(padding=(0, 1))
        for number, text in enumerate(checklist.steps, 1):
            mark, style = _look(checklist, number)
            steps.add_row(mark, literal(text, style))
        table.add_row("plan", Text(checklist.progress))
        table.add_row("", steps)
    for label, text in facts:
        if label == "goal" and goal:
            table.add_row(label, literal(f"{automation_text.goal_standing(view.automation)}\n{goal.objective}"))
        else:
            table.add_row(label, literal(text))
    return table if checklist or facts else None


def _facts(view: View) -> list[tuple[str, str]]:
    checklist = view.checklist
    plan = [("plan", " · ".join(filter(None, [checklist.progress, checklist.current])))] if checklist else []
    return [*plan, *automation_text.lines(view.automation)]


def _steps(checklist: Checklist, count: int, width: int) -> list[Text]:
    """From the one before the current step."""
    first = max(1, min((checklist.current_number or 1) - 1, len(checklist.steps) - count + 1))
    lines = []
    for number, text in enumerate(checklist.steps[first - 1 : first - 1 + count], first):
        mark, style = _look(checklist, number)
        label, progress = ("plan", checklist.progress) if number == first else ("", "")
        step = Text.assemble((f"  {label:<5} ", ACCENT), mark, " ", line(text, style))
        lines.append(spread(step, line(progress, MUTED), width))
    return lines


def _look(checklist: Checklist, number: int) -> tuple[Text, str]:
    """A step's mark, and the style of its words."""
    if number in checklist.done:
        return Text("✓", SUCCESS), MUTED
    return (Text("→", ACCENT), "") if number == checklist.current_number else (Text("·", MUTED), MUTED)
