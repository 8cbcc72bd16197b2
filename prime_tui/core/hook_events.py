"""When hooks run."""

from typing import Literal

EventName = Literal[
    "session_start", "before_prompt", "before_cell", "after_cell", "after_edit", "before_finish", "needs_user"
]
GUARDING: frozenset[EventName] = frozenset({"before_cell", "before_finish"})
"""At these events a hook that fails counts as a refusal, unless it says that it is no guard."""
DEFAULT_SECONDS = 60.0
