"""`prime-tui convert`: public benchmarks as task files."""

import argparse
import itertools
import math
from pathlib import Path

from prime_tui.cli.output import say
from prime_tui.evals import oolong, polyglot
from prime_tui.evals.generators import write_suite
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home, absolute, existing_dir
from prime_tui.support.text import plural


async def from_oolong(home: Home, arguments: argparse.Namespace) -> int:
    least, most = arguments.min_context or 0, arguments.max_context or math.inf

    def fits(row: dict[str, object]) -> bool:
        length = row.get("context_len")
        return least <= (length if isinstance(length, int) else len(str(row.get("context_window_text"))) / 4) <= most

    rows = itertools.islice(
        filter(fits, map(dict, oolong.read_rows(arguments.source, arguments.subset))), arguments.limit
    )
    samples = map(oolong.sample_of, rows)
    if (first := next(samples, None)) is None:
        raise UsageError(f"{arguments.source} has no row of that length.")
    path = write_suite(_folder(arguments), itertools.chain([first], samples))
    return _done(path, path.read_text().count("\n"))


async def from_polyglot(home: Home, arguments: argparse.Namespace) -> int:
    languages = [each for word in arguments.languages or ["python"] for each in word.lower().split(",")]
    languages = list(polyglot.CHECKS if "all" in languages else dict.fromkeys(languages))
    count = polyglot.convert(existing_dir(arguments.source), out := _folder(arguments), languages, arguments.limit)
    return _done(out / "tasks.jsonl", count)


def _folder(arguments: argparse.Namespace) -> Path:
    out = absolute(arguments.out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} is in use. Give a folder that is new or empty.")
    return out


def _done(path: Path, count: int) -> int:
    say(f"Wrote {plural(count, 'task')}. To run them: prime-tui eval {path}")
    print(path)
    return 0
