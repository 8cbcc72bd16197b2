"""The HTML report: one file, with no script and nothing to fetch."""

from collections import Counter
from collections.abc import Callable, Iterable
from html import escape

from prime_tui.evals.comparison import Comparison
from prime_tui.evals.evaluation import Summary, cost_label, result_label
from prime_tui.evals.results_file import Run
from prime_tui.support.text import dollars, duration, printable, tokens

_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 430, 12, 212
_STYLE = """
:root { color-scheme: light dark; --accent: light-dark(#2458c5, #8ab0ff); --faint: #8884 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem } h2 { font-size: 1.05rem; margin-top: 1.6rem }
table { border-collapse: collapse } th, td { text-align: left; vertical-align: top; padding: .2rem 1rem .2rem 0 }
.runs { width: 100% } .runs td { border-top: 1px solid var(--faint); white-space: nowrap }
.runs td:last-child { white-space: normal; overflow-wrap: anywhere; min-width: 14rem }
.charts { display: flex; flex-wrap: wrap; gap: 0 2rem } .charts section { flex: 1 1 22rem }
svg text { fill: currentColor; font-size: 11px } svg line { stroke: var(--faint) }
svg path { fill: none; stroke: var(--accent); stroke-width: 2 } svg circle { fill: var(--accent) }
svg circle.failed { fill: Canvas; stroke: currentColor }
"""
_MARKS = {"passed": "✓ passed", "failed": "✗ failed", "error": "! infrastructure"}


def render(summary: Summary, comparison: Comparison | None = None) -> str:
    body = _section(summary)
    if comparison:
        second = f"<h1>B: with {_text(comparison.flags)}</h1>\n{_section(comparison.summary)}"
        body = f"{_paired(comparison)}<h1>A</h1>\n{body}{second}"
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Evaluation: {_text(summary.suite)}</title><style>{_STYLE}</style></head><body>
<h1>Evaluation: {_text(summary.suite)}</h1>
{body}</body></html>
"""


def _paired(comparison: Comparison) -> str:
    rows = (
        _cells(
            f"{a.task} #{a.repeat}",
            f"{a.points:.2f}",
            f"{b.points:.2f}",
            f"{b.points - a.points:+.2f}",
            f"{b.tokens - a.tokens:+,}",
        )
        for a, b in sorted(comparison.pairs, key=lambda pair: -abs(pair[1].points - pair[0].points))
    )
    facts = _facts([("B", f"A, with {comparison.flags}"), *comparison.lines])
    return f"{facts}<h2>Pairs</h2>{_table(('Task', 'A', 'B', 'B less A', 'Tokens, B less A'), rows)}"


def _section(summary: Summary) -> str:
    scored = [run for run in summary.runs if run.is_scored]
    by_tokens = by_cost = "<p>No run was scored.</p>"
    if scored:
        by_tokens = _chart(scored, lambda run: run.tokens, tokens, "tokens")
        by_cost = "<p>The cost is unknown, because a model has no price. Set <code>price</code> in the config.</p>"
    if scored and all(run.cost is not None for run in scored):
        by_cost = _chart(scored, lambda run: run.cost or 0, dollars, "cost")
    return f"""{_facts(summary.lines)}
<div class="charts"><section><h2>Score against tokens</h2>{by_tokens}</section>
<section><h2>Score against cost</h2>{by_cost}</section></div>
<p>The line is the score if only runs that spent at most that much count. ● is a pass, and ○ anything less.</p>
<h2>Runs</h2><p>Open one with <code>prime-tui attach SESSION</code>.</p>
{_table(("Task", "Result", "Tokens", "Cost", "Time", "Session", "Why"), map(_row, summary.runs))}"""


def _facts(lines: list[tuple[str, str]]) -> str:
    return f"<table>{''.join(f'<tr><th>{name}</th><td>{_text(value)}</td></tr>' for name, value in lines)}</table>"


def _table(heading: Iterable[str], rows: Iterable[str]) -> str:
    cells = "".join(f"<th>{each}</th>" for each in heading)
    return f'<table class="runs"><tr>{cells}</tr>\n{"".join(rows)}</table>\n'


def _cells(*cells: str) -> str:
    return f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in cells)}</tr>\n"


def _row(run: Run) -> str:
    return _cells(
        f"{run.task} #{run.repeat}",
        _MARKS.get(result_label(run), result_label(run)),
        f"{run.tokens:,}",
        cost_label(run.cost),
        duration(run.seconds),
        run.session,
        run.reason,
    )


def _chart(runs: list[Run], spent: Callable[[Run], float], label: Callable[[float], str], what: str) -> str:
    most, repeats = max(map(spent, runs)) or 1, Counter(run.content for run in runs)
    parts = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        x, y = _place(share, share)
        parts += [
            f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y}" y2="{y}"/>',
            f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{share:.0%}</text>',
            f'<text x="{x}" y="{_BOTTOM + 18}" text-anchor="middle">{label(most * share)}</text>',
        ]
    path, dots, score = f"M{_LEFT} {_BOTTOM}", [], 0.0
    for run in sorted(runs, key=spent):
        score += run.points / repeats[run.content] / len(repeats)  # Tasks weigh the same.
        x, y = _place(spent(run) / most, score)
        path += f"H{x}V{y}"
        title = f"<title>{_text(run.task)}: {label(spent(run))}</title>"
        dots.append(f'<circle class="{run.status}" cx="{x}" cy="{y}" r="3.5">{title}</circle>')
    axis = f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 36}" text-anchor="middle">{what} of one run</text>'
    drawing = "".join([*parts, f'<path d="{path}"/>', *dots, axis])
    return f'<svg viewBox="0 0 460 256" role="img" aria-label="Score against {what}">{drawing}</svg>'


def _place(across: float, up: float) -> tuple[float, float]:
    return round(_LEFT + across * (_RIGHT - _LEFT), 1), round(_BOTTOM - up * (_BOTTOM - _TOP), 1)


def _text(outside: str) -> str:
    return escape(printable(outside))
