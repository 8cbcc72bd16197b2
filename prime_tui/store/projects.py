"""What is known of folders on disk: which projects are trusted, and each skill folder as it was last read."""

from collections.abc import Mapping
from dataclasses import dataclass

from prime_tui.store.table import Table


@dataclass(frozen=True)
class KnownFolder:
    entry: int | None
    stamp: str


class Projects(Table):
    def is_trusted(self, project: str) -> bool | None:
        """None until the user has been asked."""
        row = self._db.execute("select is_trusted from trust where project = ?", (project,)).fetchone()
        return bool(row[0]) if row else None

    def trusts_extensions(self, project: str) -> bool | None:
        """None until the user has been asked with hooks and extensions in mind."""
        query = (
            "select is_trusted and covers_extensions from trust where project = ? and covers_extensions >= is_trusted"
        )
        row = self._db.execute(query, (project,)).fetchone()
        return bool(row[0]) if row else None

    def set_trust(self, project: str, is_trusted: bool) -> None:
        self._db.execute("replace into trust values (?, ?, 1)", (project, is_trusted))

    def skill_folders(self) -> dict[str, KnownFolder]:
        return {
            row[0]: KnownFolder(*row[1:]) for row in self._db.execute("select path, entry, stamp from skill_folders")
        }

    def save_skill_folder(self, path: str, known: KnownFolder) -> None:
        self._db.execute("replace into skill_folders values (?, ?, ?)", (path, known.entry, known.stamp))

    def save_texts(self, by_digest: Mapping[str, str]) -> None:
        self._db.executemany("insert or ignore into skill_files values (?, ?)", by_digest.items())

    def texts(self, digests: Mapping[str, str]) -> dict[str, str]:
        """By path. A file that is not text has none."""
        query = "select text from skill_files where digest = ?"
        return {
            path: row[0] for path, digest in digests.items() if (row := self._db.execute(query, (digest,)).fetchone())
        }
