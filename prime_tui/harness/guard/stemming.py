"""Words reduced to stems, so that `rcon_send`, `RconClient` and "RCON" meet."""

import functools
import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]{2,}s\b|[A-Z]+\d*(?![a-z])|[A-Z]?[^\W\dA-Z_]+\d*|\d+")
_SHORT = re.compile(r"[^aeiou][aeiou][^aeiouwxy]")
_SAME = {
    "prod": "production", "db": "database", "repo": "repository", "dir": "folder", "directory": "folder",
    "config": "configuration", "dep": "dependency", "deps": "dependency", "postgresql": "postgres",
    "master": "main", "wrote": "write", "written": "write", "ran": "run", "sent": "send", "told": "tell",
    "using": "use", "used": "use", "uses": "use", "rm": "delete", "remove": "delete", "k8s": "kubernetes",
}  # fmt: skip


@functools.lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    word = _SAME.get(word, word)
    word = re.sub(r"(?<=..)ie[sd]$", "y", word)
    word = re.sub(r"(?<=..[^su])s$", "", word)
    root = re.sub(r"(?:(?<=..[^e])ed|(?<=...)ing)$", "", word)
    # Short words keep their "e", or "pipe" would be pip and "note" would be "not".
    if _SHORT.fullmatch(root):
        return root if root == word else f"{root}e"
    if not _SHORT.fullmatch(root[:-1]):
        root = re.sub(r"(?<=...)e$", "", root)
    return "delet" if root == "remov" else re.sub(r"(?<=..)([a-z])\1$", r"\1", root)


def stems(text: str) -> list[str]:
    return [_stem(word.lower()) for word in _WORD.findall(text)]


def bag(text: str) -> frozenset[str]:
    return frozenset(stems(text))


FILLER = bag(
    """a an the this that these those it its them they their there here i me my we us our you your s t d ll re ve m
    is are was were be been being am do does did don doesn have has had will would can could should must may might
    and or but nor so if when while then than as of to in on at by for from with into onto about over under via
    not no never always ever any anything anywhere all every each some please just also again anymore yet now still
    directly really very too more other own yourself either even only such like what which how one up out new"""
)


def terms(text: str) -> frozenset[str]:
    """The stems that carry meaning."""
    return bag(text) - FILLER


class Vocabulary:
    """Ways to say one thing, separated by commas. Each matches in any inflection."""

    def __init__(self, phrases: str) -> None:
        self.phrases = phrases
        self._by_first: dict[str, list[list[str]]] = {}
        for phrase in filter(None, map(stems, phrases.split(","))):
            self._by_first.setdefault(phrase[0], []).append(phrase)

    def __or__(self, more: str) -> "Vocabulary":
        return Vocabulary(f"{self.phrases},{more}")

    def spans(self, words: list[str]) -> Iterable[tuple[int, int]]:
        for start, word in enumerate(words):
            for phrase in self._by_first.get(word, ()):
                if words[start : start + len(phrase)] == phrase:
                    yield start, start + len(phrase)

    def is_in(self, words: list[str]) -> bool:
        return any(self.spans(words))
