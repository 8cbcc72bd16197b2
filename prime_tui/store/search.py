"""Full-text search over events and lessons. What the user types is always data, never FTS syntax."""

import contextlib
import json
import re
import sqlite3
from dataclasses import dataclass

from prime_tui.core.events import Event
from prime_tui.store.event_log import event_from
from prime_tui.store.table import Table, stored_size
from prime_tui.support.text import one_line

# These scripts put no spaces between words, so each character is indexed as one, and matched as a phrase.
_UNSPACED = "([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff])"
_WORD = re.compile(r"[^\W_]+")
_UNTELLING = re.compile(
    "[a-z0-9]|an|and|are|as|at|be|but|by|can|do|for|from|has|have|how|if|in|is|it|its|me|my|no|not|of|on|or|please|so"
    "|that|the|then|this|to|use|was|we|what|when|where|which|why|will|with|you|your"
)
_SEARCHED_KEYS = ("text", "output", "command", "summary", "question", "tail")
_MOST_WORDS = 5000  # The time that FTS5 takes to parse a query grows with its square.
_MOST_ENDINGS = 100
_SCANNED_EVENTS = 100_000
_PAGE_BYTES = 4096


@dataclass(frozen=True)
class Hit:
    event: Event
    line: str


def search_text(body: str) -> str:
    """The SQL function that says what is indexed for a stored event."""
    try:
        return _spaced(_text_in(json.loads(body)))
    except ValueError:
        return ""


def _spaced(text: str) -> str:
    return text if text.isascii() else re.sub(_UNSPACED, r" \1 ", text)


def _text_in(plain: dict[str, object]) -> str:
    # An answer is in its message already, and the standing notes are the same in every session.
    if plain.get("outcome") == "done" and plain.get("type") == "run_ended":
        return ""
    if plain.get("type") == "note" and not plain.get("wants_reply") and plain.get("topic") != "branch":
        return ""
    parts = [str(plain[key]) for key in _SEARCHED_KEYS if plain.get(key)]
    if isinstance(arguments := plain.get("arguments"), str):
        try:
            parts += map(str, json.loads(arguments, strict=False).values())
        except (ValueError, AttributeError, RecursionError):
            parts.append(arguments)
    for key in ("blocks", "files"):
        if isinstance(inner := plain.get(key), list):
            parts += map(_text_in, inner)
    return "\n".join(parts)


def matching_line(text: str, query: str) -> str:
    words = [query.lower().strip(), *query.lower().split(), *_WORD.findall(query.lower())]
    lines = text.split("\n")
    for word in words:
        for line in lines:
            if (place := line.lower().find(word)) >= 0:
                return one_line(line[max(0, place - 60) :])
    return one_line(text)


def match_scores(documents: list[tuple[int, str, str]], text: str) -> dict[int, float]:
    """BM25 by id, for each (id, title, body) that shares a telling word with the text. A title counts double."""
    distinct = dict.fromkeys(_WORD.findall(_spaced(text.lower())))
    words = [word for word in distinct if not _UNTELLING.fullmatch(word)][:_MOST_WORDS]
    if not (documents and words):
        return {}
    # The index is made for each question, because the lessons in force differ by session and by branch.
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.execute("create virtual table docs using fts5 (title, body, tokenize = 'porter unicode61')")
        rows = ((key, _spaced(title), _spaced(body)) for key, title, body in documents)
        db.executemany("insert into docs (rowid, title, body) values (?, ?, ?)", rows)
        query = " OR ".join(f'"{word}"' for word in words)
        return dict(db.execute("select rowid, -bm25(docs, 2, 1) from docs where docs match ?", (query,)))


class Search(Table):
    def find(
        self, query: str, *, limit: int, below: str = "", project: str | None = None, also: list[int] | None = None
    ) -> list[Hit]:
        """Newest first. `below` is a lineage; the events in `also` count as inside it."""
        query = query.encode(errors="replace").decode().replace("\0", " ")[:500]
        terms = (_WORD.findall(_spaced(term)) for term in query.split())
        if match := " AND ".join(self._starting_with(words) for words in terms if words):
            source, order = "search cross join events e on e.id = search.rowid", "search.rowid"
            condition, wanted = "search match ?1", match
        else:  # Only punctuation, which no tokenizer keeps.
            source, order, wanted = "events e", "e.id", query.strip()
            condition = f"e.id > (select max(id) from events) - {_SCANNED_EVENTS} and instr(search_text(e.body), ?1)"
        if not wanted:
            return []
        rows = self._db.execute(
            f"""
            select e.* from {source} cross join sessions s on s.id = e.session_id
            where {condition} and coalesce(s.project = ?3, 1)
              and ((s.lineage >= ?2 and s.lineage < ?2 || 'g') or e.id in (select value from json_each(?4)))
            order by {order} desc limit ?5
            """,
            (wanted, below, project, json.dumps(also or []), limit),
        )
        return [Hit(event_from(row), matching_line(_text_in(json.loads(row["body"])), query)) for row in rows]

    def _starting_with(self, words: list[str]) -> str:
        """FTS5 gathers every match of a prefix before it gives the first, but reads whole words as they are needed."""
        *before, last = words
        endings: list[str] = []
        query = "select term from search_terms where term >= ? and term <= ? limit 1"
        while last.isascii() and len(endings) < _MOST_ENDINGS:
            after = f"{endings[-1]}\x01" if endings else last.lower()
            if (row := self._db.execute(query, (after, f"{last.lower()}\U0010ffff")).fetchone()) is None:
                phrases = (" ".join([*before, each]).replace('"', '""') for each in endings or [last])
                return "({})".format(" OR ".join(f'"{phrase}"' for phrase in phrases))
            endings.append(row[0])
        return f'"{" ".join(words)}"*'

    def empty(self) -> None:
        """Until `refill_some` has finished, only newer events are found."""
        self._db.execute("insert into search (search) values ('delete-all')")
        self._db.execute("delete from search_backlog")
        self._db.execute("insert into search_backlog select coalesce(max(id), 0) from events")

    def backlog(self) -> int:
        """The newest event that is missing from the index, or 0."""
        return int(self._db.execute("select coalesce(max(up_to), 0) from search_backlog").fetchone()[0])

    def refill_some(self, budget: int) -> bool:
        """True if there may be more to do."""
        first = last = self.backlog()
        for (first,) in self._db.execute(
            "select id from events where id <= ? order by id desc limit 1000", (last,)
        ).fetchall():
            budget -= stored_size(self._db, first)
            if budget <= 0:
                break
        query = "insert into search (rowid, text) select id, search_text(body) from events where id between ? and ?"
        if self._db.execute(query, (first, last)).rowcount:
            self._db.execute("update search_backlog set up_to = ?", (first - 1,))
            return True
        self._db.execute("delete from search_backlog")
        return False

    def merge_some(self, budget: int, *, starts: bool) -> bool:
        """Deleting an event only adds a marker to the index. Merging drops both. True if there may be more to do."""
        before, pages = self._db.total_changes, max(1, budget // _PAGE_BYTES)
        # A negative count starts a merge of the whole index, and a positive one goes on with it.
        self._db.execute("insert into search (search, rank) values ('merge', ?)", (-pages if starts else pages,))
        return self._db.total_changes - before > 1

    def spilled(self, below: str, also: list[int]) -> list[Event]:
        """The cells whose whole output is in a file, and so not in the index. Newest first."""
        rows = self._db.execute(
            """
            select * from events where json_extract(body, '$.spill') is not null and id in (
                select e.id from sessions s cross join events e on e.session_id = s.id and e.type = 'cell_result'
                where s.lineage >= ?1 and s.lineage < ?1 || 'g' union select value from json_each(?2)
            ) order by id desc
            """,
            (below, json.dumps(also)),
        )
        return [event_from(row) for row in rows]
