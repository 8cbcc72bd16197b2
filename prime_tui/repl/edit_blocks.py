"""The SEARCH and REPLACE blocks of `%%edit`."""

from __future__ import annotations

import re
from dataclasses import dataclass

FORM = "<<<<<<< SEARCH\nold lines\n=======\nnew lines\n>>>>>>> REPLACE"
_OPENING = re.compile(r"(<{5,}) ?SEARCH")


@dataclass(frozen=True)
class Block:
    lines: list[str]
    """Between its first marker and its last, with their ends."""
    divider: str

    def readings(self) -> list[tuple[str, str]]:
        """The old and new text for each line that could be the divider, the longest old text first.

        There are several where the text has such a line of its own, as under a heading or in a merge conflict.
        """
        places = [index for index, line in enumerate(self.lines) if line.rstrip() == self.divider]
        return [("".join(self.lines[:index]), "".join(self.lines[index + 1 :])) for index in reversed(places)]


def length(lines: list[str]) -> int:
    """How many of these lines belong to the magic. Code may follow its last block."""
    try:
        blocks, taken = _leading_blocks(lines)
    except ValueError:
        return len(lines)
    following = next((line for line in lines[taken:] if _OPENING.match(line.lstrip()) or line.startswith("%%")), "%%")
    return taken if blocks and following.startswith("%%") else len(lines)


def parse(lines: list[str]) -> list[Block]:
    blocks, taken = _leading_blocks(lines)
    if stray := next((line for line in lines[taken:] if line.strip()), None):
        raise ValueError(f"{stray.rstrip()[:80]!r} is outside any block. Each block has this form:\n{FORM}")
    if not blocks:
        raise ValueError(f"%%edit needs at least one block of this form:\n{FORM}")
    return blocks


def _leading_blocks(lines: list[str]) -> tuple[list[Block], int]:
    blocks: list[Block] = []
    taken = 0
    while True:
        start = next((index for index in range(taken, len(lines)) if lines[index].strip()), None)
        if start is None or not (opening := _OPENING.fullmatch(lines[start].rstrip())):
            return blocks, taken
        # All three markers have the same width, so wider ones can enclose any text.
        width, number = len(opening[1]), len(blocks) + 1
        closing = re.compile(f">{{{width}}} ?REPLACE|<{{{width}}} ?SEARCH")
        end = next((index for index in range(start + 1, len(lines)) if closing.fullmatch(lines[index].rstrip())), None)
        if end is None or lines[end].startswith("<"):
            raise ValueError(
                f"Block {number} has no line {'>' * width} REPLACE. "
                "If its text holds such markers, make the block's own three markers longer."
            )
        blocks.append(Block(lines[start + 1 : end], "=" * width))
        if not blocks[-1].readings():
            raise ValueError(f"Block {number} has no line {'=' * width} between its old and new lines.")
        taken = end + 1
