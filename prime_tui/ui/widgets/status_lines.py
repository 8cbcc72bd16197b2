"""The lines around a chat: its header, what it waits for, and its jobs."""

import itertools
import math
import time
from pathlib import Path

from rich.text import Text

from prime_tui.api import Spend, View
from prime_tui.api.types import AgentRow, Job, Setup
from prime_tui.core.config import Limits
from prime_tui.core.moments import summary
from prime_tui.core.questions import PlanProposed
from prime_tui.support.text import dollars, duration, one_line, plural, tokens
from prime_tui.ui.current_project import CurrentProject
from prime_tui.ui.key_rebinding import Rebinding
from prime_tui.ui.style import ACCENT, MUTED, SUCCESS, WARNING, clock, line, spinner, spread
from prime_tui.ui.widgets.agent_rows import activity_of, glyph_of

_GAP = Text("   ")


def header(view: View, setup: Setup, python: str, window: int | None, width: int) -> Text:
    info, usage = view.info, view.spend.usage
    names = [Path(info.project).name or "/", *(each.name for each in view.ancestors), info.name or "new"]
    window = info.context_window or window
    share = info.context_tokens / window if window else None
    context = f"ctx {share:.0%}" if share is not None else f"ctx {info.context_tokens / 1000:.1f}k"
    model = info.model.partition("/")[2] + ("" if info.thinking == "default" else f" {info.thinking}")
    facts = [
        line(python, MUTED),
        line(model),
        line(context if info.context_tokens else "", WARNING if share and share > 0.8 else MUTED),
        line(f"cache {usage.cache_read / usage.input:.0%}" if usage.input else "", MUTED),
        spending(view.spend, view.limits),
    ]
    network = "+net" if view.place == "sandbox ro" and setup.sandbox_config.network else ""
    place = line(view.place + network, SUCCESS if view.place.startswith("sandbox") else MUTED)
    # Names are cut last. First the Python, the cache and the model give way, and then the names furthest up.
    spare = (facts[0], facts[3], facts[1])
    for start, given_up in itertools.product(range(len(names)), range(len(spare) + 1)):
        where = breadcrumb(["…", *names[start:]] if start else names)
        kept = (fact for fact in facts if fact and not any(fact is each for each in spare[:given_up]))
        right = Text(" · ", MUTED).join([place, *kept])
        if where.cell_len + 2 + right.cell_len <= width:
            return spread(where, right, width)
    return spread(breadcrumb(names[-1:]), right, width)


def breadcrumb(names: list[str]) -> Text:
    return Text(" ▸ ", MUTED).join([*(line(name, MUTED) for name in names[:-1]), line(names[-1], "bold default")])


def spending(spend: Spend, limits: Limits) -> Text:
    cost = "cost unknown" if spend.cost_label == "unknown" else spend.cost_label
    parts = [f"{cost} of {dollars(limits.budget_usd)}" if limits.budget_usd else cost if spend.requests else ""]
    if limits.budget_tokens:
        parts.insert(0, f"{tokens(spend.usage.total)} of {tokens(limits.budget_tokens)}")
    max_cost, max_tokens = limits.budget_usd or math.inf, limits.budget_tokens or math.inf
    used = max(spend.known_cost / max_cost, spend.usage.total / max_tokens)
    return line(" · ".join(filter(None, parts)), WARNING if used >= 0.8 else MUTED)


def attention(project: CurrentProject, keys: Rebinding) -> Text:
    if project.learning_step:
        return line(f"◆ {project.learning_step}", MUTED)
    refinements = project.attention
    counts = [(refinements.held, "held", WARNING), (refinements.unseen, "new", ACCENT)]
    shown = Text(", ").join(line(f"{count} {word}", style) for count, word, style in counts if count)
    return Text.assemble(("◆ ", MUTED), shown, (f" ({keys.label('ctrl+l')})", MUTED)) if shown else Text()


def waiting_for_user(other_agents: int, project: CurrentProject | None, keys: Rebinding) -> Text:
    verb = "needs" if other_agents == 1 else "need"
    agents = Text.assemble((f"{other_agents} {verb} you", WARNING), (f" ({keys.label('ctrl+n')})", MUTED))
    lessons = attention(project, keys) if project else None
    return Text(" · ", MUTED).join(filter(None, [agents if other_agents else None, lessons]))


def status(view: View, right: Text, width: int) -> Text:
    info, draft, now = view.info, view.draft, time.time()
    if view.pause or info.paused == "paused":
        left = line(f"‖ {view.pause.text}" if view.pause else "‖ paused · enter goes on", WARNING)
    elif view.question and not info.cut_short:
        wanted = "review of its plan" if isinstance(view.question[1], PlanProposed) else "answer"
        left = Text.assemble("  ", line(f"? waiting for your {wanted}", WARNING))
    elif info.state == "running":
        if draft and draft.until:
            right = line(f"goes on in {duration(draft.until - now + 1)}", WARNING)
        activity = line(draft.activity if draft and draft.activity else "working", MUTED)
        elapsed = f"  {duration(now - draft.since)}" if draft and not draft.until and now - draft.since >= 1 else ""
        left = Text.assemble((f"  {spinner()} ", ACCENT), activity, (elapsed, MUTED))
    elif info.cut_short:
        left = line("! the process that ran this has ended · enter carries on", WARNING)
    elif view.moments and not (info.queue_held or info.paused or view.queue):
        left = line(f"  ◆ worth learning from: {summary(view.moments)}", MUTED)
    else:
        left = Text()
    return spread(left, right, width)


def jobs_and_children(view: View, width: int) -> Text:
    more = [f"↓ {plural(view.child_count, 'child', 'children')}" if view.children else "", "/jobs" if view.jobs else ""]
    right = line(" · ".join(filter(None, more)), MUTED)
    room = width - right.cell_len - 4
    for length in (120, 60, 40, 24, 12, 0):  # Commands and activities are shortened until every name fits.
        parts = [*(_job(job, max(length, 20)) for job in view.jobs), *(_child(row, length) for row in view.children)]
        if _GAP.join(parts).cell_len <= room:
            break
    while len(parts) > 1 and _GAP.join(parts).cell_len > room:
        parts.pop()  # The count on the right says that there are more.
    return spread(Text.assemble("  ", _GAP.join(parts)), right, width)


def _job(job: Job, length: int) -> Text:
    elapsed = (f" {clock(time.time() - job.started)}", MUTED)
    return Text.assemble(("● ", ACCENT), (f"job {job.id} ", MUTED), line(one_line(job.command, length)), elapsed)


def _child(row: AgentRow, length: int) -> Text:
    activity = Text(" ").append(line(one_line(activity_of(row), length), MUTED)) if length else ""
    return Text.assemble(glyph_of(row), " ", line(row.info.name), activity)
