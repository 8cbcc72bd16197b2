"""One seeded sequence of edits, merges, rewinds, undos, deletes and prunes, checked against a model of what the user has.

It runs in a process that may be killed. Its state is saved before each operation, and the next process goes on from there.
"""

import argparse
import asyncio
import contextlib
import io
import pickle
import random
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from prime_tui.api import Client
from prime_tui.cli.commands.sessions import prune
from prime_tui.core.commands import MoveTo
from prime_tui.core.events import UserMessage
from prime_tui.runtime.workspace.rewind import Rewind
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home
from tests.file_chaos import faults, workspace
from tests.support import until
from tests.support.server import ScriptedModel

CONFIG = """model = "chat/main"
[providers.chat]
api = "openai-chat"
base_url = "{url}/v1"
[kernel]
fork = false
[worktree]
{set_up}
"""
SAVED = "a.txt"


class Lost(AssertionError):
    """Its first argument is the kind of fault, and its second the details."""


@dataclass
class Operation:
    name: str
    before: dict
    taken: set
    fault: str | None
    target: int = 0
    owed: set = field(default_factory=set)
    """For a deletion: what the child wrote that is not in the project."""
    is_whole: bool = False
    """For a merge: that it takes all or nothing."""
    saved: bytes = b""


@dataclass
class State:
    choose: random.Random
    steps: list
    set_up: str = ""
    root: str = ""
    child: str = ""
    worktree: Path | None = None
    written: set = field(default_factory=set)
    """The child's tokens."""
    taken: set = field(default_factory=set)
    """Those of them that a merge has brought in, and no rewind has taken out."""
    prompts: dict = field(default_factory=dict)
    operation: Operation | None = None
    undone: Operation | None = None
    counts: Counter = field(default_factory=Counter)


def begin(folder, seed):
    choose = random.Random(seed)
    workspace.build(folder / "project", choose)
    middle = choose.choices(
        ["edit", "merge", "rewind", "prompt", "child edits"], [3, 4, 3, 1, 1], k=choose.randint(2, 4)
    )
    steps = ["prompt", "spawn", "child edits", "edit", *middle, choose.choice(["delete", "delete", "prune"])]
    set_up = f"setup = '{workspace.SET_UP}'" if choose.random() < 0.25 else ""
    save(folder, State(choose, steps, set_up))


def save(folder, state):
    (folder / "state").write_bytes(pickle.dumps(state))


def load(folder):
    return pickle.loads((folder / "state").read_bytes())


class Sequence:
    def __init__(self, folder, cache):
        self.folder, self.project, self.state = folder, folder / "project", load(folder)
        self.choose = self.state.choose
        self.home = Home(folder / "home", folder / "home", cache)
        self.faults = faults.Faults(self.project)

    async def run(self):
        state, model = self.state, ScriptedModel()
        model.otherwise = "ok"
        self.home.config_dir.mkdir(exist_ok=True)
        self.home.config_file.write_text(CONFIG.format(url=model.url, set_up=state.set_up))
        while state.steps or state.operation:
            async with Client.open(self.home) as self.client:
                await self.open()
                if state.operation:
                    await self.check(was_cut_short=True)
                while state.steps and not state.operation and state.steps[0] != "prune":
                    await getattr(self, state.steps.pop(0).replace(" ", "_"))()
            if not state.operation and state.steps:
                await getattr(self, state.steps.pop(0))()
        save(self.folder, state)

    async def open(self):
        if not self.state.root:
            self.session = await self.client.create(self.project)
            self.state.root = self.session.id
        for info in await self.client.sessions():
            self.session = self.client.session(info)

    async def prompt(self):
        files = self.files
        await self.session.prompt("go")
        await self.session.result()
        event = [each.id for each in (await self.session.view()).events if isinstance(each.body, UserMessage)][-1]
        await (await self.runner())._features.get(Rewind)._until_marked()
        self.state.prompts[event] = (files, set(self.state.taken))

    async def runner(self):
        await self.session.attach()
        return await until(lambda: self.client._owner._trees[self.state.root].runners.get(self.state.root))

    async def spawn(self):
        """As a cell's call to `rlm` does, without the cost of a kernel."""
        spec = dict.fromkeys(["name", "model", "thinking", "budget_tokens"]) | {"task": "work", "worktree": True}
        calls = (await self.runner())._features.host_calls
        try:
            made = await calls["child.start"](spec=spec | {"values_file": "", "variables": ""})
        except PrimeError as error:
            raise Lost("no worktree could be made", error) from None
        await calls["child.result"](child=made["id"])
        await self.session.result()
        self.state.child = made["id"]
        self.state.worktree = Path((await (await self.client.resume(made["id"])).info()).worktree.path)

    async def edit(self):
        workspace.edit(self.project, self.choose, self.choose.randint(1, 3))

    async def child_edits(self):
        before = self.tokens(self.state.worktree)
        workspace.edit(self.state.worktree, self.choose, self.choose.randint(1, 4))
        self.state.written |= self.tokens(self.state.worktree) - before

    async def merge(self):
        tree = (await self.client.resume(self.state.child)).tree
        options = self.choose.choice(
            [{}, {}, {"markers": True}, {"markers": True}, {"paths": [self.choose.choice(workspace.PATHS)]}]
        )
        await self.attempt(
            "merge", lambda: tree.merge(**options if hasattr(tree, "resolve") else {}), is_whole=not options
        )

    async def rewind(self):
        target = self.choose.choice(list(self.state.prompts))
        await self.attempt("rewind", lambda: self.session.past.move(MoveTo(target, files=True)), target=target)

    async def undo(self):
        await self.attempt("undo", self.take_back)

    async def take_back(self):
        past = self.session.past
        await (past.undo() if hasattr(past, "undo") else past.move(await past.way_back()))

    async def delete(self):
        tree = (await self.client.resume(self.state.child)).tree
        await self.attempt("delete", tree.delete, owed=self.owed)

    async def prune(self):
        async def work():
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                await prune(self.home, argparse.Namespace(older_than=-60, dry_run=False))

        await self.attempt("prune", work, owed=self.owed)

    @property
    def owed(self):
        return (self.state.written & self.tokens(self.state.worktree)) - self.state.taken

    @property
    def files(self):
        return workspace.read(self.project)

    def tokens(self, folder):
        return workspace.tokens_in(content for _, _, content in workspace.read(folder).values())

    async def attempt(self, name, work, **facts):
        choose, state = self.choose, self.state
        kind = choose.choice([None, None, "kill", *faults.KINDS])
        if kind == "save" and (name not in ("merge", "rewind") or self.files.get(SAVED, "?")[0] != "file"):
            kind = None
        only_in_project = name not in ("delete", "prune") and kind != "git fails" and choose.random() < 0.7
        countdown = choose.randint(1, 16 if only_in_project else 70)
        text = f"{workspace.token(choose)}\n".encode()
        operation = state.operation = Operation(name, self.files, set(state.taken), kind, **facts)

        def on_save():
            operation.saved = text
            with (self.project / SAVED).open("ab") as file:
                file.write(text)

        save(self.folder, state)
        has_failed = False
        with self.faults.armed(kind, countdown, only_in_project, on_save):
            try:
                await work()
            except (PrimeError, OSError):
                has_failed = True
        # After a fault, the files are looked at once the next command has run.
        if name != "prune" and not self.faults.has_struck:
            operation.fault = None
            await self.check(has_failed=has_failed)
        elif not self.faults.has_struck:
            operation.fault = None

    async def check(self, *, was_cut_short=False, has_failed=False):
        operation, state = self.state.operation, self.state
        state.operation = None
        state.counts[operation.fault or "no fault"] += 1
        if operation.name in ("delete", "prune"):
            await self.check_deletion(operation)
            return
        found = self.files
        if was_cut_short:  # The next owner goes on with a rewind.
            await self.session.attach()
            await until(self.is_still)
        after, before = self.files, operation.before
        self.require_same(found, before if self.same(found, before, operation) else after, operation, "left between")
        if has_failed:
            self.require_same(after, before, operation, "changed by a refusal")
        if operation.name == "undo":
            if not self.same(after, before, operation):
                self.require_same(after, state.undone.before, operation, "left between")
                state.taken = state.undone.taken
                state.counts["undo"] += 1
            return
        for name, entry in before.items():
            if (workspace.is_ignored(name) or workspace.in_repository(name, before)) and after.get(name) != entry:
                raise Lost("an ignored file or another repository was touched", name)
        if any("by-set-up" in name or (name == "data" and after[name][0] == "link") for name in after):
            raise Lost("what the set-up made was merged", operation.name)
        is_done = not (has_failed or was_cut_short) or not self.same(after, before, operation)
        if is_done and operation.name == "rewind":
            self.check_restored(after, operation)
            state.taken = set(state.prompts[operation.target][1])
        elif is_done:
            self.check_merged(after, operation)
            state.taken |= state.written & self.tokens(self.project)
        found_tokens = self.tokens(self.project)
        if not self.same(after, before, operation) or (operation.saved and operation.saved[:-1] not in found_tokens):
            state.counts[operation.name] += 1
            await self.check_undo(after, operation, found_tokens)

    async def is_still(self):
        pending = await self.client.store.read(lambda db: db.inbox.pending(self.state.root))
        return not any(isinstance(item.body, MoveTo) for item in pending)

    def check_restored(self, after, operation):
        then = self.state.prompts[operation.target][0]
        for name, entry in then.items():
            is_covered = not (workspace.is_ignored(name) or workspace.in_repository(name, then, after))
            if is_covered and entry[0] != "folder" and after.get(name) != entry and not operation.saved:
                raise Lost("a rewind did not restore a file or its mode", name, entry[:2], after.get(name, "")[:2])

        for name, entry in after.items():
            is_covered = not (workspace.is_ignored(name) or workspace.in_repository(name, then, after))
            if is_covered and entry[0] != "folder" and name not in then and not operation.saved:
                raise Lost("a rewind left a later file", name)

    def check_merged(self, after, operation):
        theirs = workspace.read(self.state.worktree)
        if not workspace.git(self.state.worktree, "ls-files", "kept.log"):  # Untracked, it is ignored like any log.
            theirs.pop("kept.log", None)
        plain = (entry[2] for name, entry in theirs.items() if not workspace.is_ignored(name))
        owed = (workspace.tokens_in(plain) & self.state.written) - operation.taken
        if operation.is_whole and (missing := owed - self.tokens(self.project)):
            raise Lost("a merge left out some of the work", missing)
        for name, (kind, mode, _) in operation.before.items():
            if kind == "file" and after.get(name, "?")[0] == "file" and after[name][1] & 0o666 != mode & 0o666:
                raise Lost("a merge changed a mode", name)

    async def check_undo(self, after, operation, found_tokens):
        if (
            not hasattr(self.session.past, "undo") and operation.name == "merge"
        ):  # 0.1.0 cannot, and is spared that failure.
            return

        async def undo():
            try:
                await self.take_back()
            except PrimeError as error:
                raise Lost("an undo was refused", error) from None

        await undo()
        self.require_same(self.files, operation.before, operation, "an undo did not bring everything back")
        if operation.saved and operation.saved[:-1] not in found_tokens | self.tokens(self.project):
            raise Lost("a file that was saved meanwhile was lost", operation.name)
        if self.choose.random() < 0.7:
            await undo()
            self.require_same(self.files, after, operation, "undoing an undo did not bring everything back")
            if not operation.saved and self.choose.random() < 0.5:
                self.state.steps.insert(0, "undo")
                self.state.undone = operation
        else:
            self.state.taken = operation.taken

    async def check_deletion(self, operation):
        for info in await self.client.sessions():  # A deletion that was cut short goes on.
            await self.client.session(info).attach()
        await until(self.is_deleted_or_spared)
        self.require_same(self.files, operation.before, operation, "a deletion changed the project")
        on_branches = workspace.git(self.project, "log", "--branches", "-p", "-m", "--text", "--format=")
        kept = [self.state.worktree, self.home.data_dir / "kept"]
        found = workspace.tokens_in([on_branches]).union(*map(self.tokens, kept))
        if missing := operation.owed - found:
            raise Lost("a child's work was lost", operation.name, missing)
        self.state.counts[operation.name] += 1

    async def is_deleted_or_spared(self):
        def is_marked(db):
            return any(
                type(e.body).__name__ == "Delete"
                for id in (self.state.root, self.state.child)
                for e in db.inbox.pending(id)
            )

        return not await self.client.store.read(is_marked)

    def same(self, one, other, operation):
        return not self.differences(one, other, operation)

    def differences(self, one, other, operation):
        names = {name for name in {*one, *other} if not (operation.saved and name.startswith(SAVED))}
        return sorted(name for name in names if one.get(name) != other.get(name))

    def require_same(self, one, other, operation, kind):
        if names := self.differences(one, other, operation):
            raise Lost(kind, operation.name, operation.fault, names)


def run(folder, cache):
    asyncio.run(Sequence(folder, cache).run())
