"""Choices that the user makes on a screen, and expects to find again."""

from prime_tui.store.table import Table


class Preferences(Table):
    def get(self, name: str) -> str | None:
        row = self._db.execute("select value from preferences where name = ?", (name,)).fetchone()
        return str(row[0]) if row else None

    def set(self, name: str, value: str) -> None:
        self._db.execute("replace into preferences values (?, ?)", (name, value))
