"""The Learning page: a bar for each session, with a mark wherever a refinement took effect."""

import bisect
import datetime
import math
from collections.abc import Callable, Sequence
from statistics import fmean

from rich.text import Text

from prime_tui.api.learning_trend import Trend
from prime_tui.support.errors import UsageError
from prime_tui.support.text import dollars, plural, tokens
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import DIALOG_WIDTH, Page
from prime_tui.ui.style import ACCENT, MUTED, line, spread

_BLOCKS = " ▁▂▃▄▅▆▇█"
_ROWS = 2
_MARGIN = 8
_FRAME = 8
_WIDEST_BAR = 4


async def show_learning_page(ui: UiContext) -> None:
    width = min(ui.app.size.width, DIALOG_WIDTH) - _FRAME - _MARGIN
    trend = await ui.client.studies(ui.project.path).trend(width)
    if not trend.sessions:
        raise UsageError("This project has no session to chart yet.")
    await Page(ui, f"Learning · the last {plural(len(trend.sessions), 'session')}", chart(trend, width)).ask()


def chart(trend: Trend, width: int) -> Text:
    sessions = trend.sessions
    step = max(1, min(_WIDEST_BAR, width // len(sessions)))
    starts = [each.started for each in sessions]
    places = [bisect.bisect(starts, each.time) for each in trend.refinements]
    # Averages are compared across the latest refinement that some session has had.
    split, name = next(
        ((at, each.name) for at, each in zip(places[::-1], trend.refinements[::-1], strict=True) if at < len(starts)),
        (0, ""),
    )

    def measure(
        title: str, values: Sequence[float | None], label: Callable[[float], str], top: float = 0
    ) -> list[Text]:
        before, since = ([each for each in part if each is not None] for part in (values[:split], values[split:]))
        if not (known := before + since):
            return [Text.assemble((title, "bold"), ("  no gate or test command has run", MUTED))]
        average = f"average {label(fmean(known))}"
        if before and since:
            average = f"average {label(fmean(before))} before {name}, {label(fmean(since))} since"
        top = top or max(known) or 1
        return [Text.assemble((title, "bold"), (f"  {average}", MUTED)), *_bars(values, top, label(top), step)]

    costs = [each.spend.cost for each in sessions]
    lines = [
        *measure("Checks that passed", [each.pass_rate for each in sessions], "{:.0%}".format, 1),
        *(
            measure("Tokens", [each.spend.usage.total for each in sessions], lambda each: tokens(round(each)))
            if None in costs
            else measure("Cost", costs, dollars)
        ),
        *measure("Your corrections", [each.corrections for each in sessions], lambda each: f"{round(each, 1):g}"),
        Text(
            " " * _MARGIN + "".join(("▲" if at in places else "").ljust(step) for at in range(len(starts) + 1)), ACCENT
        ),
    ]
    first, last = (Text(_day(each), MUTED) for each in (starts[0], starts[-1]))
    lines.append(Text(" " * _MARGIN) + (first if first == last else spread(first, last, max(16, step * len(starts)))))
    for each in reversed(trend.refinements):
        verdict = f" · tested: {each.trial.verdict}" if each.trial else ""
        text = Text.assemble((f"▲ {each.name} ", ACCENT), line(each.title))
        lines.append(spread(text, Text(f"{_day(each.time)}{verdict}", MUTED), width + _MARGIN))
    lines.append(Text("Sessions differ in their work, so only a trial shows what a lesson did.", MUTED))
    return Text("\n").join(lines)


def _bars(values: Sequence[float | None], top: float, label: str, step: int) -> list[Text]:
    """Zero is a dot, and no value is a gap."""
    levels = len(_BLOCKS) - 1

    def cell(value: float | None, row: int) -> str:
        if not value:
            return "·" if value == 0 and row == 0 else " "
        return _BLOCKS[max(0, min(levels, math.ceil(value / top * levels * _ROWS) - row * levels))]

    return [
        Text.assemble(
            (f"{label if row == _ROWS - 1 else '':>{_MARGIN - 1}} ", MUTED),
            "".join((cell(each, row) * max(1, step - 1)).ljust(step) for each in values),
        )
        for row in reversed(range(_ROWS))
    ]


def _day(moment: float) -> str:
    return f"{datetime.datetime.fromtimestamp(moment):%b %d}"
