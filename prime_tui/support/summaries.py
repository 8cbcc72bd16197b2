"""One plain sentence from an answer or a task that is written in Markdown."""

import functools
import re
from typing import TYPE_CHECKING

from prime_tui.support.text import one_line, printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_READ_CHARACTERS = 3000
_LONG_ENOUGH = 24
"""A shorter sentence, such as "Done.", says too little alone."""
_MARKUP = re.compile(r"[\n*_`#>|\[<&~\\]|^\s*(?:[-+]|\d+[.)])\s")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+(?=[^a-z])|(?<=[。！？])")


def plain_sentence(markdown: str) -> str:
    """The first sentence of its prose. Headings, tables and code serve only where there is no prose."""
    return _summarise(printable(markdown[:_READ_CHARACTERS]).strip())


@functools.lru_cache(maxsize=256)
def plain_text(markdown: str) -> str:
    """All of a short text, on one line and without its markup. A question is often in its last sentence."""
    text = printable(markdown[:_READ_CHARACTERS])
    return one_line(functools.reduce(_joined, (words for words, _ in _blocks(text)), ""), 400)


@functools.lru_cache(maxsize=2048)
def _summarise(text: str) -> str:
    summary = ""
    blocks = _blocks(text)
    for block in [words for words, is_prose in blocks if is_prose] or [words for words, _ in blocks]:
        for sentence in filter(None, _SENTENCE_END.split(block)):
            summary = _joined(summary, sentence)
            if len(summary) >= _LONG_ENOUGH and not summary.endswith(":"):
                return one_line(summary)
    return one_line(summary.removesuffix(":"))


def _joined(first: str, second: str) -> str:
    joint = " " if not first or not second or first[-1] in ".!?:;," else "; "
    return f"{first}{joint}{second}".strip()


def _blocks(text: str) -> list[tuple[str, bool]]:
    """The words of each, and whether it is prose."""
    if not _MARKUP.search(text):
        return [(text, True)]
    blocks = []
    tokens = _parser().parse(text)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type in ("fence", "code_block"):
            blocks.append((token.content.strip().partition("\n")[0], False))
        elif token.type == "inline" and (words := _words(token)):
            is_prose = before is not None and before.type == "paragraph_open" and not _is_title(token, words)
            blocks.append((words, is_prose))
    return blocks


def _words(inline: "Token") -> str:
    return "".join(" " if each.type.endswith("break") else each.content for each in inline.children or ()).strip()


def _is_title(inline: "Token", words: str) -> bool:
    """A few words in bold, on a line of their own, are a heading in all but name."""
    return inline.content.removesuffix(":") == f"**{words}**" and len(words) < _LONG_ENOUGH and words[-1] not in ".!?"


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Imported late: a run whose answer has no markup never needs it.

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
