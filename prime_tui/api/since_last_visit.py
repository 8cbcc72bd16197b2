"""What has happened in a session, and below it, since the user last left it."""

import time
from dataclasses import dataclass

from prime_tui.core.events import CellResult, ChildEnded, JobEnded, RunEnded, Task
from prime_tui.store import Tables
from prime_tui.store.ledger import Spend
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.text import duration, one_line, plural

_LISTED = 3


@dataclass(frozen=True)
class Digest:
    since: float
    cells: int
    runs_ended: int
    children_started: int
    outcomes_heard: int
    jobs_ended: int
    spend: Spend
    failures: list[str]
    running: list[str]
    live_jobs: list[str]
    needs_user: list[str]
    last_words: str
    summary: str
    """The last words as one plain sentence."""

    @property
    def is_empty(self) -> bool:
        return not (self.spend.requests or self.cells or self.runs_ended or self.running or self.needs_user)

    def lines(self) -> list[tuple[str, str]]:
        """Each with its label."""
        counts = (
            plural(self.cells, "cell") if self.cells else "",
            f"{plural(self.runs_ended, 'run')} ended" if self.runs_ended else "",
            f"{plural(self.children_started, 'child', 'children')} started" if self.children_started else "",
            f"{plural(self.jobs_ended, 'job')} ended" if self.jobs_ended else "",
        )
        spent = f"{self.spend.usage.total:,} tokens, cost {self.spend.cost_label}" if self.spend.requests else ""
        lines = [
            (f"last {duration(time.time() - self.since)}", ", ".join(filter(None, counts)) or "nothing new"),
            ("spent", spent),
            *(("needs you", each) for each in _some(self.needs_user)),
            *(("failed", each) for each in _some(self.failures)),
            ("running", "; ".join(_some(self.running))),
            ("jobs", "; ".join(_some(self.live_jobs))),
            ("last said", self.summary or self.last_words if self.runs_ended else ""),
        ]
        return [(label, one_line(text, 300)) for label, text in lines if text]


def read_digest(db: Tables, session: SessionInfo) -> Digest:
    visit, agents = db.visits.last(session), db.sessions.subtree(session)
    counts = db.visits.counts_since(session, visit)

    def doing(agent: SessionInfo) -> str:
        draft = db.drafts.get(agent.id)
        return "cut short" if agent.cut_short else one_line(draft.headline, 60) if draft else "working"

    return Digest(
        since=visit.time,
        cells=counts.get(CellResult.tag, 0),
        runs_ended=counts.get(RunEnded.tag, 0),
        children_started=counts.get(Task.tag, 0),
        outcomes_heard=counts.get(ChildEnded.tag, 0),
        jobs_ended=counts.get(JobEnded.tag, 0),
        spend=db.usage.of_tree(session.id) - visit.spend,
        failures=[f"{name}: {text}" for name, text in db.visits.failures_since(session, visit)],
        running=[f"{each.name} ({doing(each)})" for each in agents if each.state == "running" or each.cut_short],
        live_jobs=[job.command for each in agents for job in db.jobs.live(each.id)],
        needs_user=[f"{each.name}: {row.text}" for each in agents for row in each.attention],
        last_words=session.last_words,
        summary=session.summary,
    )


def _some(items: list[str]) -> list[str]:
    return items if len(items) <= _LISTED else [*items[:_LISTED], f"and {len(items) - _LISTED} more"]
