"""What has happened since the user's last visit, above the prompt until they close it."""

import asyncio
import contextlib
from dataclasses import replace

from rich.text import Text
from textual.widgets import Static

from prime_tui.api import Session, SessionGone
from prime_tui.api.addressing import OWNER_CHECK_SECONDS
from prime_tui.api.since_last_visit import Digest
from prime_tui.ui.style import MUTED, WARNING, line


class SinceLastVisit(Static):
    BORDER_TITLE = "since your last visit · esc closes"

    def show(self, digest: Digest) -> None:
        rows = [
            Text.assemble((f"{label:<10} ", WARNING if label in ("needs you", "failed") else MUTED), line(text))
            for label, text in digest.lines()
        ]
        self.update(Text("\n").join(rows))
        self.display = not digest.is_empty

    async def keep_current(self, digest: Digest, session: Session) -> None:
        """Update the lines about running work and what needs the user. The lines about the past stay."""
        with contextlib.suppress(SessionGone):  # The chat says so.
            while self.display and (digest.running or digest.live_jobs or digest.needs_user):
                await asyncio.sleep(OWNER_CHECK_SECONDS)
                now = await session.digest()
                digest = replace(digest, running=now.running, live_jobs=now.live_jobs, needs_user=now.needs_user)
                if self.display:
                    self.show(digest)
