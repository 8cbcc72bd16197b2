"""The lines around a chat: its header, what it waits for, and its jobs."""

import time

from rich.text import Text

from prime_tui.api import View
from prime_tui.store.ledger import Spend
from prime_tui.text import duration
from prime_tui.ui.style import ACCENT, MUTED, WARNING, clock, line, spinner, spread


def header(view: View, path: list[str], python: str, window: int | None, spend: Spend, width: int) -> Text:
    info, usage = view.info, spend.usage
    where = Text(" ▸ ", MUTED).join([*(line(name, MUTED) for name in path[:-1]), line(path[-1], "bold default")])
    window = info.context_window or window
    share = info.context_tokens / window if window else None
    context = f"ctx {share:.0%}" if share is not None else f"ctx {info.context_tokens / 1000:.1f}k"
    model = info.model.partition("/")[2] + ("" if info.thinking == "default" else f" {info.thinking}")
    cost = spend.cost_label if spend.requests else ""
    facts = [
        line(python, MUTED),
        line(model),
        line(context, WARNING if share and share > 0.8 else MUTED),
        line(f"cache {usage.cache_read / usage.input:.0%}" if usage.input else "", MUTED),
        line("cost unknown" if cost == "unknown" else cost, MUTED),
    ]
    return spread(where, Text(" · ", MUTED).join(filter(None, facts)), width)


def status(view: View, is_following: bool, width: int) -> Text:
    info, draft, now = view.info, view.draft, time.time()
    right = line("" if is_following else "scrolled back · ctrl+end for the latest", MUTED)
    if info.state == "running":
        if draft and draft.until:
            right = line(f"trying again in {duration(draft.until - now + 1)}", WARNING)
        activity = line(draft.activity if draft and draft.activity else "working", MUTED)
        elapsed = f"  {duration(now - draft.since)}" if draft and not draft.until and now - draft.since >= 1 else ""
        left = Text.assemble((f"  {spinner()} ", ACCENT), activity, (elapsed, MUTED))
    elif info.cut_short:
        left = line("! the process that ran this has ended · enter resumes", WARNING)
    else:
        left = Text()
    return spread(left, right, width)


def job_strip(view: View, width: int) -> Text:
    now = time.time()
    chips = [
        Text.assemble(
            ("● ", ACCENT), (f"job {job.id} ", MUTED), line(job.command[:30]), (f" {clock(now - job.started)}", MUTED)
        )
        for job in view.jobs
    ]
    return spread(Text.assemble("  ", Text("   ").join(chips)), line("/jobs", MUTED), width)
