"""The pages of /usage, /context and /skills."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from prime_tui.api import Spend
from prime_tui.api.extensions import Listing
from prime_tui.api.slash_commands import COMMANDS
from prime_tui.api.types import Miss, MissCause, SkillListing
from prime_tui.support.paths import shorten
from prime_tui.support.text import dollars, duration, one_line, plural
from prime_tui.ui.context import ChatContext
from prime_tui.ui.dialogs.basic import Page
from prime_tui.ui.style import MUTED, WARNING, line, literal

_CAUSES: dict[MissCause, str] = {
    "wait": "a wait that outlasted the cache",
    "history": "a compaction, rewind or repair",
    "model": "a change of model",
    "thinking": "a change of thinking level",
    "unknown": "no cause that prime-tui knows",
}


async def show_usage(chat: ChatContext) -> None:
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
    note = Text("\nA child's row includes its descendants. Time is spent in requests.", MUTED)
    if report.total.estimated:
        note.append(f" {plural(report.total.estimated, 'request')} ended early, and count as estimates.")
    note.append(f"\nLimits: {chat.view.limits}.")
    await Page(chat.ui, "Usage", table, *_misses(report.cache_misses), note).open()


def _misses(misses: Sequence[Miss]) -> list[Table | Text]:
    table = _table("cache misses, after", "requests", "tokens", "extra cost")
    for miss in misses:
        cost = "unknown" if miss.cost is None else dollars(miss.cost)
        table.add_row(_CAUSES[miss.cause], f"{miss.requests:,}", f"{miss.tokens:,}", cost)
    return [Text(), table] if misses else []


async def show_context(chat: ChatContext) -> None:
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
    await Page(chat.ui, "Context", heading, parts, *outputs, note).open()


async def show_skills(chat: ChatContext) -> None:
    parts = []
    for skill in await chat.session.harness.skills():
        parts += _listed(skill.name, skill)
    await Page(chat.ui, "Skills · /skill:NAME runs one", *parts).open()


async def show_extensions(chat: ChatContext) -> None:
    found = [*await chat.session.extensions.listing(COMMANDS), *chat.ui.client.packages().listing()]
    parts = [part for each in found for part in _listed(each.heading, each)]
    folder = shorten(chat.ui.client.home.config_dir)
    empty = literal(f"There are none. Put yours in commands/, agents/ or extensions/, under {folder}.", MUTED)
    await Page(chat.ui, "Your commands, specs, extensions and hooks", *(parts or [empty])).open()


def _listed(heading: str, item: Listing | SkillListing) -> list[Text]:
    source = line(shorten(item.source) + ("" if item.is_in_force else "; not in force"), MUTED)
    text = line(heading, "bold").append("  ").append(source)
    if item.description:
        text.append("\n  ").append(line(item.description))
    return [text, *(literal(f"  ! {problem}", WARNING) for problem in item.problems)]


def _table(first: str, *numbers: str, width: int = 40) -> Table:
    table = Table(box=None, header_style=MUTED, pad_edge=False, padding=(0, 1))
    table.add_column(first, no_wrap=True, max_width=width)
    for heading in numbers:
        table.add_column(heading, justify="right", no_wrap=True)
    return table
