"""The suite that ships with prime-tui. Its files are written to the cache when it is asked for."""

import shlex
from pathlib import Path

from prime_tui.evals.generators import Sample, aggregation, retrieval, write_suite
from prime_tui.evals.task_file import Suite, read_suite
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home

NAME = "builtin"
DEFAULT_SIZE = 200_000
MAX_SIZE = 500_000_000


def _python(code: str) -> str:
    return f'"$EVAL_PYTHON" -c {shlex.quote(code)}'


_SHORT = (
    Sample("digit-sum", "What is the sum of the decimal digits of 3 ** 200?", str(sum(map(int, str(3**200))))),
    Sample(
        "read-settings",
        "The ini files in this folder configure two services. Which port does the enabled one use?",
        "8417",
        files={
            "mail.ini": "[service]\nenabled = no\nport = 2526\n",
            "web.ini": "[service]\nenabled = yes\nport = 8417\n",
        },
    ),
    Sample(
        "fix-median",
        "median() in middle.py is wrong for lists of even length. Fix it.",
        check=_python(
            "from middle import median as m; assert (m([4, 1, 3, 2]), m([5, 1, 3]), m([2, 8])) == (2.5, 3, 5)"
        ),
        files={"middle.py": "def median(values):\n    return sorted(values)[len(values) // 2]\n"},
    ),
    Sample(
        "write-runs",
        "Create runs.py with a function encode(text) that run-length encodes a string: 'aaab' becomes 'a3b1'.",
        check=_python("from runs import encode as e; assert (e(''), e('xyyx'), e('z' * 12)) == ('', 'x1y2x1', 'z12')"),
    ),
)


def samples(seed: int = 0, size: int = DEFAULT_SIZE) -> list[Sample]:
    seeds = range(3 * seed, 3 * seed + 3)
    return [*_SHORT, *(generate(each, size) for generate in (aggregation, retrieval) for each in seeds)]


def find_suite(home: Home, tasks: Path, seed: int | None = None, size: int | None = None) -> Suite:
    """A task file, or the shipped suite if `tasks` is its name and no file's."""
    if str(tasks) != NAME or tasks.is_file():
        if seed is not None or size is not None:
            raise UsageError(f"--seed and --size are only for `eval {NAME}`.")
        return read_suite(tasks)
    seed, size = seed or 0, size or DEFAULT_SIZE
    if size > MAX_SIZE:
        raise UsageError(f"--size can be at most {MAX_SIZE:,}.")
    return read_suite(write_suite(home.cache_dir / "suites" / f"{seed}-{size}", samples(seed, size)), NAME)
