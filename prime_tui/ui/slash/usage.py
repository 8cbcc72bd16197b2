"""Commands about what a tree spends."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from prime_tui.api import Spend
from prime_tui.api.types import Miss, MissCause
from prime_tui.core.config import Limits
from prime_tui.support.codec import ShapeError, from_plain, to_plain
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.quantities import parse_amount
from prime_tui.support.text import dollars, duration, one_line, plural
from prime_tui.ui.dialogs.basic import InputDialog, Page
from prime_tui.ui.slash.registry import slash
from prime_tui.ui.style import MUTED, line

if TYPE_CHECKING:
    from prime_tui.ui.screens.chat import ChatScreen

_LIMITS = {
    "tokens": "budget_tokens",
    "usd": "budget_usd",
    "depth": "max_depth",
    "agents": "max_agents",
    "requests": "max_requests",
}
_CAUSES: dict[MissCause, str] = {
    "wait": "a wait that outlasted the cache",
    "history": "a compaction, rewind or repair",
    "model": "a change of model",
    "thinking": "a change of thinking level",
    "unknown": "nothing that prime-tui did",
}
_EXAMPLES = "$20, tokens 2m, usd off, depth 3, agents 50, requests 4, or resume"


def changed_limits(limits: Limits, typed: str) -> Limits:
    values, words = to_plain(limits), typed.lower().replace(", ", " ").split()
    while words:
        word = words.pop(0)
        if word == "resume":
            continue
        if word == "off":
            values |= {"budget_tokens": None, "budget_usd": None}
            continue
        if word[0] in "$.0123456789":
            # A bare number is the budget that the tree already has, and else tokens.
            is_dollars = word[0] == "$" or (limits.budget_usd and not limits.budget_tokens and word[-1] not in "km")
            word, words = "usd" if is_dollars else "tokens", [word, *words]
        if word not in _LIMITS or not words:
            raise UsageError(
                f"{word!r} needs an amount."
                if word in _LIMITS
                else f"There is no limit {word!r}.{suggest(word, _LIMITS)}"
            )
        amount = None if (text := words.pop(0)) == "off" else parse_amount(text)
        values[_LIMITS[word]] = amount if amount is None or word == "usd" else int(amount)
    try:
        return from_plain(Limits, values)
    except ShapeError as error:
        raise UsageError(str(error)) from None


@slash("/budget [LIMITS]", "change the tree's limits, and resume it", lambda _: [*_LIMITS, "resume", "off"])
async def budget(chat: ChatScreen, typed: str) -> None:
    view = chat.view
    spent = f"Spent: {view.spend.usage.total:,} tokens, {view.spend.cost_label}."
    answer = typed or await InputDialog(
        "Budget", f"Now: {view.limits}.\n{spent}", verb="set", placeholder=_EXAMPLES
    ).ask(chat.app)
    if answer is not None:
        await chat.session.tree.set_limits(changed_limits(view.limits, answer))


@slash("/usage", "tokens, cache, cost and time, by agent")
async def usage(chat: ChatScreen, _: str) -> None:
    report = await chat.session.tree.usage()
    table = _table("", "requests", "input", "output", "cache", "cost", "time", width=22)

    def add(name: str, spend: Spend, style: str = "") -> None:
        used = spend.usage
        cache = f"{used.cache_read / used.input:.0%}" if used.input else ""
        counts = (f"{number:,}" for number in (spend.requests, used.input, used.output))
        table.add_row(line(name), *counts, cache, spend.cost_label, duration(spend.seconds), style=style)

    add("this agent", report.own)
    for child, spend in report.children:
        add(f"  {child.name}", spend)
    if report.deleted.requests:
        add("  deleted children", report.deleted)
    add("total", report.total, "bold")
    if chat.view.ancestors:
        add("whole tree", report.tree, MUTED)
    add("today, all trees", report.today, MUTED)
    estimates = f" {plural(report.total.estimated, 'request')} ended early, and count as estimates." * bool(
        report.total.estimated
    )
    note = Text(
        f"\nA child's row includes its descendants. Time is spent in requests.{estimates}\nLimits: {chat.view.limits}.",
        MUTED,
    )
    await chat.app.push_screen(Page("Usage", table, *_misses(report.cache_misses), note))


def _misses(misses: Sequence[Miss]) -> list[Table | Text]:
    table = _table("cache misses, after", "requests", "tokens", "extra cost")
    for miss in misses:
        cost = "unknown" if miss.cost is None else dollars(miss.cost)
        table.add_row(_CAUSES[miss.cause], f"{miss.requests:,}", f"{miss.tokens:,}", cost)
    return [Text(), table] if misses else []


@slash("/context", "what fills the model's window")
async def context(chat: ChatScreen, _: str) -> None:
    report = await chat.session.context()
    window = f"of {report.window:,}" if report.window else "in a window of unknown size"
    heading = Text(f"{report.total:,} tokens {window}. Compacts at {report.compacts_at:,}.\n")
    parts = _table("", "tokens", "share", width=32)
    for name, tokens in report.parts:
        parts.add_row(name, f"{tokens:,}", f"{tokens / report.total:.0%}")
    largest = _table("largest outputs", "tokens", width=52)
    for code, tokens in report.largest_outputs:
        largest.add_row(line(one_line(code, 52)), f"{tokens:,}")
    note = Text("\nThe parts are estimates. /compact folds the older ones into a summary.", MUTED)
    outputs: list[Table | Text] = [Text(), largest] if largest.rows else []
    await chat.app.push_screen(Page("Context", heading, parts, *outputs, note))


def _table(first: str, *numbers: str, width: int = 40) -> Table:
    table = Table(box=None, header_style=MUTED, pad_edge=False, padding=(0, 1))
    table.add_column(first, no_wrap=True, max_width=width)
    for heading in numbers:
        table.add_column(heading, justify="right", no_wrap=True)
    return table
