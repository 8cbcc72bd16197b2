"""OOLONG (Bertsch et al., 2025): turning its rows into tasks, and scoring a reply by its authors' rules."""

import ast
import contextlib
import datetime
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from prime_tui.evals.generators import Sample
from prime_tui.support.errors import UsageError
from prime_tui.support.syntax import BadSyntax, parse_json
from prime_tui.support.text import one_line
from prime_tui.support.text_files import mistake

_DECAY = 0.75
_SHORT = 20
_COMPARISONS = ("more common", "less common", "same frequency")
_SCORER_OF_TYPE = {"ANSWER_TYPE.NUMERIC": "oolong-number", "ANSWER_TYPE.DATE": "oolong-date"}
_PROMPT = (
    "The data is the text in the variable `context`.\n\n{}\n\nEnd your reply with the answer, in the form asked for."
)


def _label(reply: str, expected: str) -> float:
    given = _answer_in(reply)
    return float(given == expected or (given in _COMPARISONS and given in expected))


def _number(reply: str, expected: str) -> float:
    with contextlib.suppress(ValueError, OverflowError):
        return _DECAY ** abs(int(_answer_in(reply)) - int(float(expected)))
    return _label(reply, expected)


def _date(reply: str, expected: str) -> float:
    from dateutil import parser

    with contextlib.suppress(ValueError, OverflowError):
        return float(parser.parse(_answer_in(reply)) == parser.parse(expected))
    return 0.0


def _real(reply: str, expected: str) -> float:
    """For oolong-real. A list earns the share of the expected items that it has."""
    boxed = re.search(r"\\boxed\{\\text\{([^}]*)\}\}", reply) or re.search(r"\\boxed\{+([^}]*)\}", reply)
    match (_typed(boxed[1]) if boxed else reply), _typed(expected):
        case int(given), int(wanted):
            return _DECAY ** min(abs(given - wanted), 10_000)
        case str(given), str(wanted):
            return float(given.strip().lower() == wanted.strip().lower())
        case [*given], [*wanted] if wanted:
            return len({*given} & {*wanted}) / len(wanted)
    return 0.0


SCORERS: dict[str, Callable[[str, str], float]] = {
    "oolong": _label,
    "oolong-number": _number,
    "oolong-date": _date,
    "oolong-real": _real,
}


def read_rows(source: str, subset: str | None) -> Iterator[Mapping[str, Any]]:
    """From a JSON Lines file, or from whatever the `datasets` package can load."""
    if Path(source).suffix.lower() in (".jsonl", ".json"):
        yield from _lines_of(Path(source))
        return
    try:
        from datasets import load_dataset
    except ImportError:
        raise UsageError("Reading a data set needs prime-tui[oolong]. A .jsonl file of its rows does not.") from None
    try:
        yield from load_dataset(source, subset, split="test", streaming=True)
    except Exception as error:  # It raises those of its network, file and parsing libraries.
        raise UsageError(f"Cannot read {source}: {one_line(str(error), 500)}") from None


def sample_of(row: Mapping[str, Any]) -> Sample:
    try:
        name, question, answer, context = (row[key] for key in ("id", "question", "answer", "context_window_text"))
    except KeyError as error:
        raise UsageError(f"A row has no {error}, so it is not one of OOLONG's.") from None
    if not (isinstance(question, str) and isinstance(context, str)):
        raise UsageError(f"The question and context_window_text of row {name} must be text.")
    if "answer_type" not in row:
        return Sample(str(name), _PROMPT.format(question), str(answer), context=context, scorer="oolong-real")
    scorer = _SCORER_OF_TYPE.get(row["answer_type"], "oolong")
    return Sample(str(name), _PROMPT.format(question), _first_of(answer, name), context=context, scorer=scorer)


def _first_of(answers: object, name: object) -> str:
    """They are a Python list, written out."""
    try:
        if date := re.match(r"\[datetime\.date\((\d+), (\d+), (\d+)\)", str(answers)):
            return datetime.date(*map(int, date.groups())).isoformat()
        first, *_ = list.copy(ast.literal_eval(str(answers)))
        return str(first)
    except (ValueError, SyntaxError, TypeError):
        raise UsageError(f"The answer of row {name} must be a list, such as [3], not {answers!r:.60}.") from None


def _answer_in(reply: str) -> str:
    if ":" not in reply:
        return reply if len(reply) < _SHORT else "".join(reply.split()[-1:])
    tail = re.sub(r"[*\[\]]", "", reply.rpartition(":")[2].strip())
    return tail if len(tail) < _SHORT else next((each for each in _COMPARISONS if each in tail), tail)


def _typed(text: str) -> int | str | list[str]:
    with contextlib.suppress(ValueError):
        return int(text)
    return [each.strip() for each in text.split(",") if each.strip()] if "," in text else text


def _lines_of(path: Path) -> Iterator[Mapping[str, Any]]:
    """A line at a time, since the whole set has gigabytes."""
    number = 0
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    if not isinstance(row := parse_json(line), dict):
                        raise mistake(path, number, "each line must be one row, as an object.")
                    yield row
    except BadSyntax as error:
        raise mistake(path, number, error) from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8, as JSON Lines must be.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
