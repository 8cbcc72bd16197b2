"""Where an edit that missed was meant to go, and how its text differs from the file's."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator

_TOKEN = re.compile(r"[^\W_]+|[^\s\w]")
_LINE_NUMBER = re.compile(r" *\d+\|")
_CANDIDATES = 8
_COMMON = 200
_SHOWN_LINES = 30
_SHOWN_DIFFERENCES = 3
_LINE_WIDTH = 300
_NAMES = {" ": "space", "\t": "tab", "\\": "backslash"}


def explain(lines: list[str], wanted: list[str], *, is_whole: bool = False) -> str:
    """Both are lines without their ends. Unless `is_whole`, the text may begin and end in the middle of a line."""
    if all(_LINE_NUMBER.match(line) for line in wanted if line) and any(wanted):
        return "Leave out the line numbers that read() shows."
    start = _best_start(lines, wanted)
    if start is None:
        return "Nothing in the file is like it."
    differences = list(_differences(lines, wanted, start, is_whole))
    if len(differences) > _SHOWN_DIFFERENCES:
        differences[_SHOWN_DIFFERENCES:] = [f"{len(differences) - _SHOWN_DIFFERENCES} more lines differ."]
    shown = numbered(lines, start - 1, start + min(len(wanted), _SHOWN_LINES) + 1)
    return "\n".join([*differences, "The nearest lines:", shown])


def numbered(lines: list[str], start: int, stop: int) -> str:
    indexes = range(max(0, start), min(stop, len(lines)))
    return "\n".join(f"{index + 1}|{lines[index][:_LINE_WIDTH]}" for index in indexes)


def _tokens(line: str) -> list[str]:
    """Blind to spacing, case and the way that a character is encoded."""
    plain = "".join(each for each in unicodedata.normalize("NFKC", line) if unicodedata.category(each) != "Cf")
    return _TOKEN.findall(plain.casefold())


def _best_start(lines: list[str], wanted: list[str]) -> int | None:
    """Each word and pair of words votes for the places where it stands, and a rare one counts for more."""

    def features(line: str) -> set[tuple[str, ...]]:
        tokens = _TOKEN.findall(line.lower()) if line.isascii() else _tokens(line)
        return {*zip(tokens), *zip(tokens, tokens[1:])}

    sought = [features(line) for line in wanted]
    any_sought, places = set().union(*sought), defaultdict(list)
    for index, line in enumerate(lines):
        for feature in features(line) & any_sought:
            places[feature].append(index)
    votes: dict[int, float] = defaultdict(float)
    for offset, line_features in enumerate(sought):
        for feature in line_features:
            for index in places[feature][:_COMMON]:
                votes[max(0, index - offset)] += 1 / len(places[feature])

    def likeness(start: int) -> float:
        theirs, ours = _tokens("\n".join(lines[start : start + len(wanted)])), _tokens("\n".join(wanted))
        matcher = difflib.SequenceMatcher(None, theirs[:2000], ours[:1000], autojunk=False)
        return sum(block.size for block in matcher.get_matching_blocks()) / max(1, len(ours[:1000]))

    scores = {start: likeness(start) for start, _ in Counter(votes).most_common(_CANDIDATES)}
    if not scores or max(scores.values()) < 0.4:
        return None
    # A line that was left out or added shifts all that follow it, so the first line decides among near places.
    best, (offset, first) = max(scores, key=scores.__getitem__), next(each for each in enumerate(sought) if each[1])
    near = sorted(range(max(0, best - 5), min(len(lines) - offset, best + 6)), key=lambda start: abs(start - best))
    return max(near, key=lambda start: len(features(lines[start + offset]) & first), default=best)


def _differences(lines: list[str], wanted: list[str], start: int, is_whole: bool) -> Iterator[str]:
    index, offset = start, 0
    while offset < len(wanted) and index < len(lines):
        theirs, ours = lines[index], wanted[offset]
        is_first, is_last = offset == 0 and not is_whole, offset == len(wanted) - 1 and not is_whole
        if not _fits(theirs, ours, is_first, is_last):
            is_another_line = _tokens(theirs) != _tokens(ours)
            if is_another_line and ours.strip() and index + 1 < len(lines) and lines[index + 1] == ours:
                yield f"Your text leaves out line {index + 1}: {theirs[:_LINE_WIDTH]!r}"
                offset -= 1
            elif is_another_line and theirs.strip() and wanted[offset + 1 : offset + 2] == [theirs]:
                yield f"Your text has a line that is not before line {index + 1}: {ours[:_LINE_WIDTH]!r}"
                index -= 1
            else:
                yield f"Line {index + 1} has {_difference(theirs, ours, is_first, is_last)}."
        index, offset = index + 1, offset + 1
    if any(wanted[offset:]):
        yield "Your text goes on past the end of the file."


def _fits(theirs: str, ours: str, is_first: bool, is_last: bool) -> bool:
    if is_first and is_last:
        return ours in theirs
    return theirs.endswith(ours) if is_first else theirs.startswith(ours) if is_last else theirs == ours


def _difference(theirs: str, ours: str, is_first: bool, is_last: bool) -> str:
    their_indent, our_indent = (line[: len(line) - len(line.lstrip(" \t"))] for line in (theirs, ours))
    if not _fits(their_indent, our_indent, is_first, False) and theirs.strip().startswith(ours.strip()[:20]):
        return f"an indent of {_named(their_indent)}, where yours has {_named(our_indent)}"
    if len(theirs) > 2000:  # As in a minified file.
        middle = difflib.SequenceMatcher(None, theirs, ours[:200], autojunk=False).find_longest_match()
        theirs = theirs[max(0, middle.a - middle.b - 20) :][:2000]
    steps = difflib.SequenceMatcher(None, theirs, ours[:2000], autojunk=False).get_opcodes()
    for number, (kind, start, stop, our_start, our_stop) in enumerate(steps):
        is_outside = kind == "delete" and ((is_first and number == 0) or (is_last and number == len(steps) - 1))
        if kind != "equal" and not is_outside:
            found, given = theirs[start:stop], ours[our_start:our_stop]
            if found.isascii() and given.isascii() and (found + given).isalnum():
                break  # One letter of a word says less than the two lines do.
            after = f" after {theirs[max(0, start - 20) : start]!r}" if start else ""
            return f"{_named(found)}{after}, where yours has {_named(given)}"
    return f"{theirs.strip()[:_LINE_WIDTH]!r}, where yours has {ours.strip()[:_LINE_WIDTH]!r}"


def _named(text: str) -> str:
    """In words, where the eye could not tell."""
    if not text:
        return "nothing"
    if len(set(text)) == 1 and text[0] in _NAMES:
        name = _NAMES[text[0]]
        return f"1 {name}" if len(text) == 1 else f"{len(text)} {name}{'es' if name.endswith('sh') else 's'}"
    odd = [each for each in dict.fromkeys(text) if not (each.isascii() and each.isprintable())][:3]
    names = ", ".join(f"U+{ord(each):04X} {unicodedata.name(each, 'control character')}" for each in odd)
    return f"{text[:_LINE_WIDTH]!r} ({names})" if names else repr(text[:_LINE_WIDTH])
