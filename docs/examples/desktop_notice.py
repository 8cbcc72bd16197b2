"""Show a desktop notice when an agent needs you."""

import subprocess
import sys

from prime_tui.extensions import NeedsUser, on

MACOS = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"


@on(NeedsUser)
def notify(event: NeedsUser) -> None:
    program = ["osascript", "-e", MACOS] if sys.platform == "darwin" else ["notify-send", "--"]
    # Not session.run, since a sandbox cannot reach the desktop.
    subprocess.run([*program, f"prime-tui: {event.session.name}", event.text], check=True, capture_output=True)
