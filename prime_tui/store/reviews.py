"""The user's reviews of code: what they have seen and left out, and their comments."""

import json
import os
import time
from dataclasses import dataclass, field, replace
from typing import Any

from prime_tui.core.diffs import Comment, Left
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, to_plain

WORKTREE = "worktree"
"""The scope of a child's unmerged work."""


@dataclass(frozen=True)
class MergedFile:
    """What one merge did to one file. Each side has a mode and an id, if the file existed."""

    before: tuple[str, ...]
    after: tuple[str, ...]
    has_markers: bool


@dataclass(frozen=True)
class ReviewState:
    reviewed: str | None = None
    """The git tree that the user last reviewed."""
    left: Left = field(default_factory=dict)
    uncommitted: dict[str, tuple[MergedFile, ...]] = field(default_factory=dict)
    """By path and oldest first, the merges since a commit was last made from the review."""
    message: str = ""
    """Of a commit that was tried and not made."""


class Reviews(Table):
    def get(self, session_id: str, scope: str) -> ReviewState:
        query = "select state from reviews where session_id = ? and scope = ?"
        row = self._db.execute(query, (session_id, scope)).fetchone()
        return from_json(ReviewState, row[0]) if row else ReviewState()

    def update(self, session_id: str, scope: str, **changes: Any) -> None:
        state = json.dumps(to_plain(replace(self.get(session_id, scope), **changes)))
        self._db.execute("replace into reviews select id, ?, ? from sessions where id = ?", (scope, state, session_id))

    def comments(self, session_id: str) -> list[Comment]:
        """Those not yet sent, and those that were sent last."""
        rows = self._db.execute(
            """
            select path, line, quote, text, sent_after from review_comments where session_id = ?1
            and (sent_after is null or sent_after = (select max(sent_after) from review_comments where session_id = ?1))
            order by path, line, id
            """,
            (session_id,),
        )
        return [
            Comment(os.fsdecode(path), line, quote, text, sent is not None) for path, line, quote, text, sent in rows
        ]

    def add_comment(self, session_id: str, comment: Comment) -> None:
        self._insert(
            "review_comments",
            session_id=session_id,
            path=os.fsencode(comment.path),
            line=comment.line,
            quote=self._secrets.redact(comment.quote),
            text=comment.text,
            time=time.time(),
        )

    def remove_comment(self, session_id: str, comment: Comment) -> None:
        self._db.execute(
            "delete from review_comments where session_id = ? and path = ? and line = ? and text = ?"
            " and sent_after is null",
            (session_id, os.fsencode(comment.path), comment.line, comment.text),
        )

    def mark_sent(self, session_id: str, after_event: int) -> None:
        query = "update review_comments set sent_after = ? where session_id = ? and sent_after is null"
        self._db.execute(query, (after_event, session_id))
