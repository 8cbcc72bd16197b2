"""`make bench`: prints the table of docs/performance.md."""

import argparse
import statistics

from tests.bench.cases import CASES
from tests.bench.world import World
from tests.support import cell


def spread(samples, unit):
    def number(value):
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"

    low, high = number(min(samples)), number(max(samples))
    return f"{number(statistics.median(samples))} {unit}" + f" ({low}–{high})" * (len(samples) > 1)


def row(figure):
    ratio = (
        [f"{figure.against}: {spread(figure.baseline, figure.unit)}", f"{figure.value:.2f}×"]
        if figure.baseline
        else ["", ""]
    )
    verdict = ["none", ""]
    if figure.target:
        target = f"{'≥' if figure.is_minimum else '≤'} {figure.target}{'×' if figure.baseline else ' ' + figure.unit}"
        verdict = [target, "met" if figure.is_met else "**missed**"]
    return f"| {' | '.join([figure.work, spread(figure.samples, figure.unit), *ratio, *verdict])} |"


def draw(figures, path):
    from matplotlib import pyplot, rcParams

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bench"})
    shares = [(100 - e.value) / (100 - e.target) if e.is_minimum else e.value / e.target for e in figures]
    _, axes = pyplot.subplots(figsize=(9, 0.3 * len(figures) + 0.5), layout="constrained")
    colours = ["#4c78a8" if each.is_met else "#e45756" for each in figures]
    axes.bar_label(
        axes.barh(
            range(len(figures)), shares, color=colours, tick_label=[each.work.replace("`", "") for each in figures]
        ),
        fmt="%.2f",
        padding=3,
    )
    axes.axvline(1, color="#333", linewidth=1)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Share of the target used. Up to 1 is met.")
    pyplot.savefig(path, metadata={"Date": None, "Creator": None} if path.endswith(".svg") else {})


if __name__ == "__main__":
    cases = {each.__name__: each for each in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--runs", type=int, default=3, help="of each case; the quick ones get twice that and one more")
    parser.add_argument("--chart", metavar="FILE")
    arguments, measured, world = parser.parse_args(), [], World()
    print("| Work | Median (range) | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|")
    try:
        world.model.will(cell("1"), "Warm.")  # The first run ever prepares the kernel's tools.
        world.run("-p", "go")
        for name in arguments.cases or cases:
            world.use_home("first")
            for figure in cases[name](world, arguments.runs):
                measured.append(figure)
                print(row(figure), flush=True)
    finally:
        world.close()
    if arguments.chart:
        draw([each for each in measured if each.target], arguments.chart)
