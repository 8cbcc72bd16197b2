"""The true context windows of models, where a provider's error has shown them."""

from prime_tui.store.table import Table


class Windows(Table):
    def learn(self, model: str, tokens: int) -> None:
        self._db.execute("replace into windows values (?, ?)", (model, tokens))

    def of(self, model: str) -> int | None:
        row = self._db.execute("select tokens from windows where model = ?", (model,)).fetchone()
        return int(row[0]) if row else None
