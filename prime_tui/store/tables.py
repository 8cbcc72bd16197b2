"""Every table, as seen from inside one transaction."""

import sqlite3

from prime_tui.store.branches import Branches
from prime_tui.store.deletions import Deletions
from prime_tui.store.drafts import Drafts
from prime_tui.store.event_log import EventLog
from prime_tui.store.exposures import Exposures
from prime_tui.store.file_changes import FileChanges
from prime_tui.store.goals import Goals
from prime_tui.store.history import PromptHistory
from prime_tui.store.inbox import Inbox
from prime_tui.store.jobs import Jobs
from prime_tui.store.ledger import Ledger
from prime_tui.store.locks import TreeLocks
from prime_tui.store.loose_events import LooseEvents
from prime_tui.store.outcomes import Outcomes
from prime_tui.store.projects import Projects
from prime_tui.store.refinements import Refinements
from prime_tui.store.remote_kernels import RemoteKernels
from prime_tui.store.schedules import Schedules
from prime_tui.store.search import Search
from prime_tui.store.sessions import Sessions
from prime_tui.store.table import Changes
from prime_tui.store.trees import Trees
from prime_tui.store.visits import Visits
from prime_tui.store.windows import Windows


class Tables:
    def __init__(self, connection: sqlite3.Connection, locks: TreeLocks) -> None:
        self.changes = changes = Changes(connection)
        self.trees = Trees(connection, changes, locks)
        self.loose_events = LooseEvents(connection, changes, locks)
        self.sessions = Sessions(connection, changes, self.trees, self.loose_events)
        self.events = EventLog(connection, changes)
        self.inbox = Inbox(connection, changes)
        self.usage = Ledger(connection, changes)
        self.jobs = Jobs(connection, changes)
        self.drafts = Drafts(connection, changes)
        self.outcomes = Outcomes(connection, changes)
        self.visits = Visits(connection, changes)
        self.branches = Branches(connection, changes)
        self.search = Search(connection, changes)
        self.windows = Windows(connection, changes)
        self.history = PromptHistory(connection, changes)
        self.refinements = Refinements(connection, changes)
        self.exposures = Exposures(connection, changes)
        self.projects = Projects(connection, changes)
        self.goals = Goals(connection, changes)
        self.schedules = Schedules(connection, changes)
        self.remote_kernels = RemoteKernels(connection, changes)
        self.file_changes = FileChanges(connection, changes)
        self.deletions = Deletions(connection, changes)
