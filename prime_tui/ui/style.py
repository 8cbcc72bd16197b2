"""The roles that text can have. They are ANSI colours, which each theme maps to its own.

Outside text only ever reaches the screen through `literal` or `line`, never as markup.
"""

import time

from rich.text import Text

from prime_tui.core.agent_states import AgentState
from prime_tui.support.text import one_line, printable

ACCENT = "blue"
MUTED = "bright_black"
SUCCESS = "green"
WARNING = "yellow"
ERROR = "red"

STATE_COLORS: dict[AgentState, str] = {
    "asking": WARNING,
    "failed": ERROR,
    "blocked": WARNING,
    "conflict": ERROR,
    "unmerged": WARNING,
    "running": ACCENT,
    "waiting": ACCENT,
    "paused": MUTED,
    "stopped": MUTED,
    "done": SUCCESS,
    "idle": MUTED,
}

SPINNER_SECONDS = 0.1
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


def literal(text: str, style: str = "") -> Text:
    return Text(printable(text).expandtabs(4), style, end="")


def line(text: str, style: str = "") -> Text:
    return Text(one_line(text, 400), style, end="", no_wrap=True, overflow="ellipsis")


def spread(left: Text, right: Text, width: int) -> Text:
    """One line with something at each end. The left gives way first."""
    left, right = left.copy(), right.copy()
    right.truncate(max(0, width - min(left.cell_len + 2, width // 4)), overflow="ellipsis")
    room = max(1, width - right.cell_len - (2 if right else 0))
    left.truncate(room, overflow="ellipsis")
    return Text.assemble(left, " " * (width - left.cell_len - right.cell_len), right, end="", no_wrap=True)


def diff_text(diff: str) -> Text:
    styles = {"+": SUCCESS, "-": ERROR, "@": MUTED, "d": "bold"}
    return Text("\n").join(literal(text, styles.get(text[:1], "")) for text in diff.split("\n"))


def spinner() -> str:
    return _SPINNER[int(time.time() / SPINNER_SECONDS) % len(_SPINNER)]


def clock(seconds: float) -> str:
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
