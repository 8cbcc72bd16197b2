"""Search results in one form, whoever found them."""

from collections.abc import Iterable
from dataclasses import dataclass

from prime_tui.providers.types import SearchHit
from prime_tui.support.text import one_line, printable

MAX_RESULTS = 10
_LONGEST_SNIPPET = 400
_LONGEST_URL = 2000


@dataclass(frozen=True)
class Results:
    hits: tuple[SearchHit, ...]
    summary: str

    @classmethod
    def of(cls, hits: Iterable[SearchHit], summary: str = "") -> "Results":
        """Each page once, in the order of its first mention, with the first title and snippet that it was given."""
        by_url: dict[str, SearchHit] = {}
        for hit in hits:
            if hit.url.startswith(("http://", "https://")):
                url = one_line(hit.url, _LONGEST_URL)
                known = by_url.get(url, SearchHit(url))
                title, snippet = one_line(hit.title), one_line(hit.snippet, _LONGEST_SNIPPET)
                by_url[url] = SearchHit(url, known.title or title, known.snippet or snippet)
        return cls(tuple(by_url.values())[:MAX_RESULTS], printable(summary).strip())
