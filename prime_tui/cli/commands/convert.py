"""`prime-tui convert`: public benchmarks as task files."""

import argparse
import contextlib
import itertools
import math
import shutil
import signal
from collections.abc import Iterator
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
    with _writing_to(arguments.out) as out:
        if (first := next(samples, None)) is None:
            is_filtered = arguments.min_context or arguments.max_context
            raise UsageError(f"{arguments.source} has no {'row of that length' if is_filtered else 'rows'}.")
        path = write_suite(out, itertools.chain([first], samples))
    return _done(path, path.read_text().count("\n"))


async def from_polyglot(home: Home, arguments: argparse.Namespace) -> int:
    languages = [each for word in arguments.languages or ["python"] for each in word.lower().split(",")]
    languages = list(polyglot.CHECKS if "all" in languages else dict.fromkeys(languages))
    with _writing_to(arguments.out) as out:
        count = polyglot.convert(existing_dir(arguments.source), out, languages, arguments.limit)
    return _done(out / "tasks.jsonl", count)


@contextlib.contextmanager
def _writing_to(folder: str) -> Iterator[Path]:
    """An unfinished conversion is removed, so that the same command can be run again."""
    out = absolute(folder)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} is in use. Give a folder that is new or empty.")
    # Nothing here awaits, so the event loop's own handler would let the first Ctrl+C pass.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield out
    except OSError as error:
        raise UsageError(f"Cannot convert into {out}: {error}.") from None
    finally:
        if not (out / "tasks.jsonl").exists():
            for name in ("contexts", "start", "tests"):
                shutil.rmtree(out / name, ignore_errors=True)


def _done(path: Path, count: int) -> int:
    say(f"Wrote {plural(count, 'task')}. To run them: prime-tui eval {path}")
    print(path)
    return 0
