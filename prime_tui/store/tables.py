"""Every table, as seen from inside one transaction."""

import sqlite3
from typing import TypeVar

from prime_tui.core.credentials import Secrets
from prime_tui.store.agent_index import AgentIndex
from prime_tui.store.branches import Branches
from prime_tui.store.checklists import Checklists
from prime_tui.store.deletions import Deletions
from prime_tui.store.drafts import Drafts
from prime_tui.store.event_log import EventLog
from prime_tui.store.file_changes import FileChanges
from prime_tui.store.goals import Goals
from prime_tui.store.inbox import Inbox
from prime_tui.store.jobs import Jobs
from prime_tui.store.ledger import Ledger
from prime_tui.store.lesson_exposures import Exposures
from prime_tui.store.locks import TreeLocks
from prime_tui.store.model_limits import ModelLimitTable
from prime_tui.store.moments import Moments
from prime_tui.store.orphan_events import OrphanEvents
from prime_tui.store.outcomes import Outcomes
from prime_tui.store.preferences import Preferences
from prime_tui.store.projects import Projects
from prime_tui.store.prompt_history import PromptHistory
from prime_tui.store.refinements import Refinements
from prime_tui.store.remote_kernels import RemoteKernels
from prime_tui.store.reviews import Reviews
from prime_tui.store.schedules import Schedules
from prime_tui.store.search import Search
from prime_tui.store.sessions import Sessions
from prime_tui.store.status_items import StatusItems
from prime_tui.store.studies import Studies
from prime_tui.store.table import Changes, Table
from prime_tui.store.trees import Trees
from prime_tui.store.visits import Visits

T = TypeVar("T", bound=Table)


class Tables:
    def __init__(self, connection: sqlite3.Connection, locks: TreeLocks, secrets: Secrets) -> None:
        self._connection = connection
        self.redact = secrets.redact
        """Tables redact what they are given. This is for text that is first shortened, which could cut a key."""
        self.changes = changes = Changes(connection, secrets)
        self.trees = Trees(connection, changes, locks)
        self.orphan_events = OrphanEvents(connection, changes, locks)
        self.sessions = Sessions(connection, changes, self.trees, self.orphan_events)
        self.agents = AgentIndex(connection, changes)
        self.preferences = Preferences(connection, changes)
        self.events = EventLog(connection, changes)
        self.inbox = Inbox(connection, changes)
        self.usage = Ledger(connection, changes)
        self.jobs = Jobs(connection, changes)
        self.drafts = Drafts(connection, changes)
        self.outcomes = Outcomes(connection, changes)
        self.visits = Visits(connection, changes)
        self.branches = Branches(connection, changes)
        self.search = Search(connection, changes)
        self.model_limits = ModelLimitTable(connection, changes)
        self.history = PromptHistory(connection, changes)
        self.refinements = Refinements(connection, changes)
        self.exposures = Exposures(connection, changes)
        self.moments = Moments(connection, changes)
        self.studies = Studies(connection, changes)
        self.projects = Projects(connection, changes)
        self.checklists = Checklists(connection, changes)
        self.status_items = StatusItems(connection, changes)
        self.goals = Goals(connection, changes)
        self.schedules = Schedules(connection, changes)
        self.remote_kernels = RemoteKernels(connection, changes)
        self.file_changes = FileChanges(connection, changes)
        self.reviews = Reviews(connection, changes)
        self.deletions = Deletions(connection, changes)

    def open(self, table: type[T]) -> T:
        """For a table that only its owner may import."""
        return table(self._connection, self.changes)
