"""A tree of agents with no kernels and no model. It drives the real transitions as an owner and a user would."""

import os

from prime_tui.agent.journal import deliverable
from prime_tui.core import commands
from prime_tui.core.config import Limits
from prime_tui.core.events import ApprovalAsked, RunEnded, Task, UserMessage
from prime_tui.runtime.goals import continuation, goal_state
from prime_tui.runtime.state import attention, creation, lifecycle, outcomes, runs, settings, user_input
from prime_tui.store.inbox import InboxItem
from prime_tui.store.trees import Pause, TreeSettings

NOW = 1000.0
DONE = RunEnded("done", "It is done.")


class World:
    def __init__(self, db, take_lock):
        self.db = db
        where = {"cwd": "/", "project": "/", "model": "a/b", "thinking": "default"}
        self.root = creation.create_root(db, **where, settings=TreeSettings(), limits=Limits(), name="root").id
        take_lock(self.root)
        lifecycle.claim_tree(db, self.root, os.getpid())
        lifecycle.load(db, self.root)
        self.asking = set()
        """The agents whose cell waits for approval, as the runtime would know it."""
        self.endings = {}
        """How each agent's last run ended, until it begins another."""

    def info(self, agent):
        return self.db.sessions.get(agent)

    def kinds(self, agent):
        return [each.kind for each in self.info(agent).attention]

    def agents(self):
        return [each.id for each in self.db.sessions.subtree(self.info(self.root))]

    def send(self, agent, body, lane="control"):
        info = self.info(agent)
        user_input.send(self.db, info, lane, body)
        if isinstance(body, UserMessage):
            goal_state.spoken_to(self.db, info, NOW)

    def prompt(self, agent, lane="steer"):
        self.send(agent, UserMessage("go"), lane)

    def spawn(self, parent, name):
        info = self.info(parent)
        child = self.db.sessions.create(cwd="/", project="/", model="a/b", thinking="default", parent=info)
        self.db.sessions.rename(child, name)
        self.db.sessions.update(child, updated=NOW)
        outcomes.expect_first_outcome(self.db, child, info)
        self.db.inbox.put(child, "steer", Task(info.name, name, "help"))
        lifecycle.load(self.db, child)
        return child

    def ask(self, agent):
        attention.ask_approval(self.db, agent, ApprovalAsked("call", "6 * 7"))
        self.asking.add(agent)

    def spend_budget(self):
        settings.pause_tree(self.db, self.root, Pause("budget", "The budget has no room."))

    def raise_budget(self):
        settings.set_limits(self.db, self.root, Limits())

    def end(self, agent, end=DONE):
        was_running = self.info(agent).state == "running"
        runs.end(self.db, agent, end, lambda db, session, end: continuation.decide(db, session, end, None, NOW))
        self.asking.discard(agent)
        if was_running:
            self.endings[agent] = self.db.events.last(agent, RunEnded)

    def attend(self, agent):
        """One look at an inbox, as the runner takes it. Returns whether there was anything to do."""
        db = self.db
        if control := next((each for each in db.inbox.pending(agent) if each.lane == "control"), None):
            self._run_command(control)
            return True
        if self.info(agent).state == "running":
            return self._deliver(agent)
        due = runs.begin(db, agent, lambda db, session, due: continuation.begin_run(db, session, due, NOW))
        if isinstance(due, InboxItem):
            self._run_command(due)
        elif due:
            self.endings.pop(agent, None)
            self._deliver(agent)
        elif outcomes.is_ready_to_report(db, self.info(agent)):
            outcomes.report_if_settled(db, agent)
            return True
        return bool(due)

    def attend_to_all(self):
        while [agent for agent in self.agents() if self.attend(agent)]:
            pass

    def _deliver(self, agent):
        due = [each for each in deliverable(self.info(agent), self.db.inbox.pending(agent)) if each.lane != "later"]
        for item in due:
            self.db.inbox.remove(item)
            self.db.events.append(agent, item.body)
        return bool(due)

    def _run_command(self, item):
        agent = item.session_id
        if item.lane == "control" and isinstance(item.body, commands.Interrupt | commands.Stop):
            self.end(agent, RunEnded("interrupted", "Interrupted."))
        user_input.consume_command(self.db, item)
        if isinstance(item.body, commands.Approve) and agent in self.asking:
            self.asking.remove(agent)
            attention.approval_settled(self.db, agent)
