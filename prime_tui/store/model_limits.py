"""The true context windows of models, and their other rules, where a provider's error has shown them."""

import time

from prime_tui.core.dialects import Rules
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, to_json

_RULES_LAST_SECONDS = 7 * 86_400
"""Servers are upgraded, and accounts move to higher limits."""


class ModelLimitTable(Table):
    def learn(self, model: str, tokens: int) -> None:
        self._db.execute("replace into windows values (?, ?)", (model, tokens))

    def of(self, model: str) -> int | None:
        row = self._db.execute("select tokens from windows where model = ?", (model,)).fetchone()
        return int(row[0]) if row else None

    def learn_rules(self, model: str, rules: Rules) -> None:
        self._db.execute(
            "replace into model_rules values (?, ?, ?)", (model, to_json(self.rules(model) | rules), time.time())
        )

    def rules(self, model: str) -> Rules:
        query = "select rules from model_rules where model = ? and time > ?"
        row = self._db.execute(query, (model, time.time() - _RULES_LAST_SECONDS)).fetchone()
        return from_json(Rules, row[0]) if row else Rules()
