"""What the keys do in a chat, for its line of hints."""

from prime_tui.api import View
from prime_tui.api.questions import is_an_answer
from prime_tui.core.questions import PlanProposed
from prime_tui.ui.widgets.key_hints import Hint
from prime_tui.ui.widgets.prompt import Prompt

FINDING: list[Hint] = [("enter ↑", "earlier"), ("↓", "later"), ("f3", "pager"), ("esc", "close")]
WALKING: list[Hint] = [
    ("↑↓", "move"),
    ("enter", "expand"),
    ("o", "pager"),
    ("c", "copy"),
    ("p P", "prompts"),
    ("f F", "failures"),
    ("/", "find"),
    ("esc", "back"),
]


def can_interrupt(view: View) -> bool:
    return view.info.state == "running" or any(job.kind == "user" for job in view.jobs)


def prompt_hints(view: View, prompt: Prompt, *, has_events: bool, is_following: bool) -> list[Hint | None]:
    info, is_empty = view.info, not prompt.text
    is_running, is_stalled = info.state == "running", info.queue_held or info.cut_short or info.paused
    verb = "carry on" if is_empty and is_stalled else "steer" if is_running else "send"
    if is_empty and view.moments and not (is_stalled or view.queue):
        verb = "learn from it"
    if asked := view.question and view.question[1]:
        if is_empty:
            verb = "review the plan" if isinstance(asked, PlanProposed) else "answer"
        elif is_an_answer(asked, prompt.text):
            verb = "answer"
    reading = [("ctrl+↑ ctrl+↓", "prompts"), ("f8", "failure"), ("f3", "pager")] if not is_following else []
    return [
        ("enter", "review the cell" if is_empty and view.approval else verb),
        ("tab", "queue") if prompt.can_queue else None,
        ("ctrl+s", "send now") if is_running and not is_empty else None,
        ("↑", "edit queue") if is_empty and view.queue else None,
        ("esc", "interrupt") if can_interrupt(view) else None,
        *reading,
        ("←", "agents") if is_empty else None,
        ("↓", "children") if is_empty and view.child_count else None,
        ("alt+↑", "parent") if is_empty and info.parent_id else None,
        None if is_empty else ("ctrl+j", "new line"),
        ("ctrl+o", "expand") if has_events else None,
        ("ctrl+f", "find") if has_events else None,
        ("ctrl+p", "palette"),
        ("?", "keys") if is_empty else ("ctrl+g", "editor"),
    ]
