"""Precision and recall of the guard's model-free checks: `python -m tests.harness.guard.score FILE [--misses]`."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

from prime_tui.core.lessons import Check
from prime_tui.harness.guard.inputs import Case
from prime_tui.harness.guard.static_checks import inspect
from prime_tui.support.codec import from_plain


@dataclass(frozen=True)
class Outcome:
    line: int
    title: str
    expected: frozenset[str]
    found: frozenset[str]


def outcomes(path: Path) -> list[Outcome]:
    results = []
    for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1):
        if line.strip():
            fields = json.loads(line)
            expected = frozenset(from_plain(tuple[Check, ...], fields.pop("expect")))
            case = from_plain(Case, fields)
            results.append(Outcome(number, case.title, expected, frozenset(each.check for each in inspect(case))))
    return results


def precision(results: list[Outcome]) -> tuple[int, int]:
    """How many of the flagged entries deserved it, and how many were flagged."""
    return sum(bool(each.expected) for each in results if each.found), sum(bool(each.found) for each in results)


def recall(results: list[Outcome]) -> tuple[int, int]:
    return precision(results)[0], sum(bool(each.expected) for each in results)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part}/{whole})" if whole else "n/a"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--misses", action="store_true", help="list each entry whose findings differ from its labels")
    arguments = parser.parse_args()
    results = outcomes(arguments.file)
    print(f"{len(results)} entries, {sum(not each.expected for each in results)} of them fine")
    print(f"precision {_share(*precision(results))}")
    print(f"recall    {_share(*recall(results))}")
    for check in sorted({check for each in results for check in each.expected | each.found}):
        found = [check in each.found for each in results if check in each.expected]
        false = sum(check in each.found for each in results if not each.expected)
        print(f"  {check:<17} recall {_share(sum(found), len(found)):<16} false holds {false}")
    for each in results:
        if arguments.misses and each.expected != each.found:
            print(f"line {each.line}: {each.title!r} expected {sorted(each.expected)}, found {sorted(each.found)}")


if __name__ == "__main__":
    main()
