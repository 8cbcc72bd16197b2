"""All durable state, in one SQLite file. This package holds the only SQL."""

from prime_tui.store.database import Store
from prime_tui.store.recovery import StoreError
from prime_tui.store.tables import Tables

__all__ = ["Store", "StoreError", "Tables"]
