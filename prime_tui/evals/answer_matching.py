"""Whether a reply gives the expected answer. One candidate is taken from it, so listing several earns nothing."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

INSTRUCTION = 'End your reply with a line that has "Answer:" and then only the answer.'

_MARKED = re.compile(r"\banswer(?:[*_ ]*:|\s+is\b:?)(.*)", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.-])[-+]?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?!\w|\.\d)")
_HEDGE = re.compile(
    r"[<>≤≥≠]|n't\b|\b(?:not|no|or|than|least|most|over|under|above|below|minus|negative|hundred|thousand|[mb]illion)\b"
)


def final_answer(reply: str) -> str:
    """What follows the last "Answer:" or "answer is", else the last line."""
    lines = [line.strip() for line in reply.splitlines() if line.strip() and not re.fullmatch(r"\s*```\w*\s*", line)]
    for index in reversed(range(len(lines))):
        if marked := _MARKED.search(lines[index]):
            return marked[1].strip() if _plain(marked[1]) else " ".join(lines[index + 1 :])
    is_list = len(lines) > 1 and all(re.match(r"([-*•]|\d+[.)])\s", line) for line in lines[-2:])
    return " ".join(lines if is_list else lines[-1:])


def matches(reply: str, accepted: Iterable[str]) -> bool:
    given, whole = _plain(final_answer(reply)), _plain(reply)
    return any(wanted in (given, whole) or _same_number(given, wanted) for wanted in map(_plain, accepted))


def _plain(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("−", "-").split())
    before, _, boxed = text.partition("\\boxed{")
    if "}" in boxed:
        text = before + "".join(boxed.rsplit("}", 1))
    wrapping = " *_`\"'“”‘’"
    return text.lstrip(wrapping).rstrip(wrapping + ".!") or text.strip("* ")


def _same_number(given: str, wanted: str) -> bool:
    # A leading zero makes it a code, such as 007, rather than an amount.
    if not _NUMBER.fullmatch(wanted) or re.match(r"0\d", wanted) or _HEDGE.search(given):
        return False
    found = _NUMBER.findall(given)
    if len(found) != 1 or re.search(r"\d", _NUMBER.sub("", given)):
        return False
    return Decimal(found[0].replace(",", "")) == Decimal(wanted.replace(",", ""))
