"""The lines that the user has typed, for Up and Ctrl+R."""

from prime_tui.store.table import Table

KEPT = 1000


class PromptHistory(Table):
    def add(self, text: str) -> None:
        text = self._secrets.redact(text).encode(errors="replace").decode()
        self._db.execute("replace into prompt_history (text) values (?)", (text,))
        self._db.execute(
            "delete from prompt_history where id <= (select id from prompt_history order by id desc limit 1 offset ?)",
            (KEPT,),
        )

    def newest_first(self) -> list[str]:
        return [row[0] for row in self._db.execute("select text from prompt_history order by id desc")]
