"""The harness's history: refinements, and the version of a lesson that each of their edits made."""

import json
import sqlite3
import time
import weakref
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from prime_tui.core.lesson_search import search_terms
from prime_tui.core.lessons import Author, Refinement, Scope, Trial, Version
from prime_tui.store.change_feed import HARNESS
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, from_plain, to_json, to_plain
from prime_tui.support.errors import UsageError

_COLUMNS = (
    "refinement",
    "entry",
    "number",
    "origin",
    "scope",
    "project",
    "session_id",
    "anchor",
    "status",
    "works_in",
    "sequence",
)
FOUND = "found"
"""The trigger of the first reading of a folder of the user's, which is no news."""

_IN = "in (select value from json_each(?))"
_REACHES = "(?1 is null or r.project = ?1 or v.scope = 'global')"
_in_memory = weakref.WeakValueDictionary[tuple[int, int], Version]()
"""Every agent reads all its lessons again at each change. Those whose rows are the same are shared, not decoded."""


@dataclass(frozen=True)
class Candidate:
    """Enough of a version to choose between those of one lesson."""

    id: int
    entry: int
    anchor: int | None


@dataclass(frozen=True)
class Attention:
    held: int = 0
    """Lessons, each of which needs a decision."""
    unseen: int = 0
    """Applied, and not yet looked at."""


class Refinements(Table):
    def open(
        self,
        author: Author,
        trigger: str,
        project: str,
        *,
        session_id: str | None = None,
        event_id: int | None = None,
        reason: str = "",
        instructions: str = "",
        scope: Scope = "session",
        phase: Literal["planning", "reviewing", "closed"] = "closed",
    ) -> Refinement:
        made = self._insert(
            "refinements",
            time=time.time(),
            author=author,
            trigger=trigger,
            project=project,
            session_id=session_id,
            event_id=event_id,
            reason=reason,
            instructions=instructions,
            scope=scope,
            phase=phase,
            is_seen=author == "user",
        )
        return self.get(made)

    def advance(self, refinement: Refinement, phase: Literal["reviewing", "closed"], reason: str | None = None) -> None:
        self._update("refinements", refinement.id, phase=phase, reason=refinement.reason if reason is None else reason)
        self._touch(*HARNESS)
        self._touch(refinement.session_id or "", "session")

    def charge(self, refinement_id: int, tokens: int, cost: float | None) -> None:
        query = "update refinements set tokens = tokens + ?, cost = cost + ? where id = ?"
        self._db.execute(query, (tokens, cost, refinement_id))

    def tokens_since(self, moment: float, trigger: str) -> int:
        """Of those whose trigger begins so."""
        query = "select coalesce(sum(tokens), 0) from refinements where time >= ? and instr(trigger, ?) = 1"
        return int(self._db.execute(query, (moment, trigger)).fetchone()[0])

    def set_trial(self, refinement_id: int, trial: Trial) -> None:
        self._update("refinements", refinement_id, trial=to_json(trial))
        self._touch(*HARNESS)

    def verdicts(self, ids: Collection[int]) -> dict[int, str]:
        """Of those that have had a trial."""
        query = "select id, json_extract(trial, '$.verdict') from refinements where trial is not null"
        return dict(
            self._db.execute(f"{query} and id in (select value from json_each(?))", (to_json(list(ids)),)).fetchall()
        )

    def mark_seen(self, refinement_id: int) -> None:
        self._update("refinements", refinement_id, is_seen=True)
        self._touch("", "seen")

    def add(self, version: Version) -> Version:
        """The store gives it its id and number, and also its entry and origin where those are 0."""
        entry = version.entry or self._insert("entries", id=None)
        query = "select coalesce(max(number), 0) + 1 from versions where entry = ?"
        version = replace(version, entry=entry, number=self._db.execute(query, (entry,)).fetchone()[0])
        made = self._insert("versions", **_row(version))
        return self.save(replace(version, id=made, origin=version.origin or made))

    def save(self, version: Version) -> Version:
        self._update("versions", version.id, **_row(version))
        self._touch(*HARNESS)
        return version

    def next_sequence(self) -> int:
        return int(self._db.execute("select coalesce(max(sequence), 0) + 1 from versions").fetchone()[0])

    def revision(self) -> int:
        """Changes whenever what is in force for anyone may have."""
        row = self._db.execute("select sequence from changes where session_id = ? and topic = ?", HARNESS).fetchone()
        return int(row[0]) if row else 0

    def get(self, refinement_id: int) -> Refinement:
        for refinement in self._refinements("id = ?", refinement_id):
            return refinement
        raise UsageError(f"There is no refinement r{refinement_id}. `prime-tui harness log` lists them.")

    def log(self, project: str | None, limit: int = -1, text: str = "") -> list[Refinement]:
        """Those with edits that reach a project, or all: the held first, and then the newest."""
        terms = search_terms(text)
        haystack = "lower('r' || r.id || ' e' || v.entry || '.' || v.number || ' ' || r.reason || ' ' || v.status"
        haystack += " || ' ' || v.scope || ' ' || iif(r.author = 'user', 'you', coalesce(s.name, '')) || ' ' || v.body)"
        rows = self._db.execute(
            "select r.id from refinements r join versions v on v.refinement = r.id"
            f" left join sessions s on s.id = r.session_id where {_REACHES}"
            f" and v.status != 'superseded' and r.trigger != '{FOUND}'"
            + "".join(
                f" and (instr({haystack}, ?{n}) or (r.time > ?{n + 1} and r.time <= ?{n + 2}))"
                for n in range(3, 3 + 3 * len(terms), 3)
            )
            + " group by r.id order by max(v.status = 'held') desc, r.id desc limit ?2",
            (project, limit, *(part for each in terms for part in (each.word, each.after, each.before))),
        )
        ids = [row[0] for row in rows]
        by_id = {each.id: each for each in self._refinements(f"id {_IN}", to_json(ids))}
        return [by_id[each] for each in ids]

    def held(self, project: str | None) -> list[Refinement]:
        ids = f"select r.id from versions v cross join refinements r where v.refinement = r.id and {_REACHES}"
        return self._refinements(f"id in ({ids} and v.status = 'held') order by id", project)

    def of_session(self, session_id: str, limit: int = -1) -> list[Refinement]:
        """Newest first."""
        return self._refinements("session_id = ? order by id desc limit ?", session_id, limit)

    def unfinished(self, session_id: str) -> list[Refinement]:
        return self._refinements("session_id = ? and phase != 'closed' order by id", session_id)

    def attention(self, project: str | None) -> Attention:
        count = f"select count(distinct {{}}) from {{}} where v.refinement = r.id and {_REACHES} and {{}}"
        queries = (
            count.format("v.id", "versions v cross join refinements r", "v.status = 'held'"),
            count.format("r.id", "refinements r cross join versions v", "not r.is_seen and v.status = 'applied'"),
        )
        return Attention(*(self._db.execute(query, (project,)).fetchone()[0] for query in queries))

    def version(self, version_id: int | None) -> Version | None:
        return next(iter(self._versions("id = ?", version_id)), None)

    def versions(self, ids: Iterable[int]) -> list[Version]:
        return self._versions(f"id {_IN} order by id", to_json(list(ids)))

    def of_entry(self, entry: int) -> list[Version]:
        """Oldest first."""
        return self._versions("entry = ? order by id", entry)

    def applied_of(self, entries: Iterable[int]) -> list[Version]:
        """In the order that they took effect."""
        return self._versions(f"entry {_IN} and +status = 'applied' order by sequence", to_json(list(entries)))

    def open_versions(self, project: str) -> list[Version]:
        return self._versions(
            "status in ('pending', 'held') and (scope = 'global' or project = ?) order by id", project
        )

    def refused(self, project: str) -> list[Version]:
        where = "status in ('rejected', 'rolled_back') and origin = id and (scope = 'global' or project = ?)"
        return [each for each in self._versions(f"{where} order by id", project) if not each.is_deletion]

    def applied_since(self, moment: float, project: str | None) -> list[Version]:
        """Less the user's own skill folders, which are dated by when they were noticed."""
        where = "status in ('applied', 'rolled_back') and json_extract(body, '$.decided') >= ?2"
        found = self._versions(f"{where} and (?1 is null or project = ?1 or scope = 'global')", project, moment)
        return [each for each in found if not (each.lesson.folder and each.author == "user" and not each.undoes)]

    def candidates(
        self, project: str, line: Collection[str], root_id: str | None, fork_point: int | None
    ) -> list[Candidate]:
        """The versions that have taken effect and may reach a line of sessions, in the order that they did."""
        rows = self._db.execute(
            """
            select v.id, v.entry, v.anchor from versions v join versions o on o.id = v.origin
            where v.id in (
                select id from versions where status = 'applied' and scope = 'global'
                union select id from versions where status = 'applied' and scope = 'project' and project = ?1
                union select id from versions where status = 'held' and works_in = ?3
                union select id from versions where status = 'applied' and scope = 'session' and anchor <= ?4
                    and ?4 is not null and project = ?1
                union select id from versions where session_id in (select value from json_each(?2))
                    and +status = 'applied' and scope = 'session'
            ) and o.status != 'rolled_back' order by v.sequence
            """,
            (project, to_json(list(line)), root_id, fork_point),
        )
        return [Candidate(*row) for row in rows]

    def forget_session(self, session_id: str) -> None:
        """After its row has gone. A lesson whose event a fork has inherited stays, for the fork."""
        self._db.execute(
            "delete from versions where scope = 'session' and session_id not in (select id from sessions)"
            " and anchor is not null"
            " and not exists (select 1 from events e join sessions s on s.id = e.session_id where e.id = anchor)"
        )
        self._db.execute(
            "delete from refinements where id not in (select refinement from versions)"
            " and coalesce(session_id, '') not in (select id from sessions)"
        )
        # Nobody is left to review these, so a person must.
        self._db.execute(
            "update versions set status = 'held' where session_id = ? and status = 'pending'", (session_id,)
        )
        self._db.execute("update refinements set phase = 'closed' where session_id = ?", (session_id,))
        self._touch(*HARNESS)

    def _refinements(self, where: str, *parameters: object) -> list[Refinement]:
        rows = self._db.execute(f"select * from refinements where {where}", parameters).fetchall()
        if not rows:
            return []
        edits: dict[int, list[Version]] = {row["id"]: [] for row in rows}
        for version in self._versions(f"refinement {_IN} order by id", to_json(list(edits))):
            edits[version.refinement].append(version)
        return [_refinement(row, edits[row["id"]]) for row in rows]

    def _versions(self, where: str, *parameters: object) -> list[Version]:
        return [_version(row) for row in self._db.execute(f"select * from versions where {where}", parameters)]


def _refinement(row: sqlite3.Row, edits: list[Version]) -> Refinement:
    trial = from_json(Trial, row["trial"]) if row["trial"] else None
    return replace(Refinement(**row, edits=tuple(edits)), is_seen=bool(row["is_seen"]), trial=trial)


def _row(version: Version) -> dict[str, object]:
    plain = to_plain(version)
    del plain["id"]
    return {name: plain.pop(name) for name in _COLUMNS} | {"body": to_json(plain)}


def _version(row: sqlite3.Row) -> Version:
    key = row["id"], hash(tuple(row))
    if (version := _in_memory.get(key)) is None:
        plain = json.loads(row["body"]) | {name: row[name] for name in ("id", *_COLUMNS)}
        version = _in_memory[key] = from_plain(Version, plain)
    return version
