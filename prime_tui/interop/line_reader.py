"""The lines of a session file, and an account of those that could not be used."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from prime_tui.support.syntax import BadSyntax, json_lines, parse_json
from prime_tui.support.text import one_line


@dataclass
class Skipped:
    count: int = 0
    first: str = ""
    """Its line, and why."""


class Records(Iterator[dict[str, Any]]):
    """A line that is not a JSON object comes as an empty one, because some formats count positions."""

    def __init__(self, text: str) -> None:
        self.skipped = Skipped()
        self._lines = json_lines(text)
        self._number = self._last_skipped = 0

    def __next__(self) -> dict[str, Any]:
        self._number, line = next(self._lines)
        try:
            if isinstance(record := parse_json(line), dict):
                return record
            self.skip("it is not a JSON object.")
        except BadSyntax as error:
            self.skip(str(error))
        return {}

    def skip(self, cause: str) -> None:
        """Of the line that was read last. Its first cause stands."""
        if self._last_skipped != self._number:
            self._last_skipped = self._number
            self.skipped.count += 1
            self.skipped.first = self.skipped.first or one_line(f"line {self._number}: {cause}")

    def refusal(self, cause: str) -> BadSyntax:
        """For a line without which the file is of no use."""
        return BadSyntax(cause, self._number)
