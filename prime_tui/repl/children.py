"""`rlm`: child agents, and plain calls to a model."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from . import bridge
from . import context as contexts
from .harness import Harness
from .values import Finished, Record, Verbatim

_WORTH_CACHING = 4096
"""Characters. Providers cache no less than about a thousand tokens."""
_PROGRESS_SECONDS = 0.1


class ChildFailed(RuntimeError):
    """A child's task ended without an answer."""


class QueryFailed(RuntimeError):
    """Stands in the results of rlm.map for a prompt that got no answer."""


class Patch(Verbatim):
    """It shows without the bodies of binary files."""

    def __repr__(self) -> str:
        return re.sub(r"(?ms)^GIT binary patch\n.*?(?=^diff --git |\Z)", "[binary]\n", self)


class Report(Verbatim):
    def _show_if_dropped(self) -> None:
        print(self)


class Child(Finished):
    """A child agent: `await .result()`, and with a worktree `await .diff()` and `await .merge()`.

    It has .name, .rlm_child_id, .model and .session_dir. `.status` is as of when this handle was made.
    .path is the directory that it works in, and .branch its worktree's git branch, or None.
    To give it more work: await agent_message.send(text, receiver_role="child", receiver_name=child.name)
    """

    def __init__(
        self, id: str, name: str, model: str, session_dir: str, status: str, path: str, branch: str | None
    ) -> None:
        self.rlm_child_id = self.active_session_id = id
        self.name = self.session_name = name
        self.model = model
        self.session_dir = session_dir
        self.status = status
        self.path = path
        self.branch = branch

    def __getattr__(self, name: str) -> Any:
        """A handle from an older snapshot has only the attributes of its day."""
        if name not in ("path", "branch"):
            raise AttributeError(f"A child has no {name!r}: see help(child).")
        return bridge.call_blocking("child.find", child=self.rlm_child_id)[name]

    async def result(self, timeout: float | None = None) -> str:
        """Its final answer, once it and its own children are done. Raises ChildFailed if there is none.

        The cell's deadline is paused meanwhile. An outcome taken this way does not also wake you.
        """
        end = await bridge.wait_for(self.name, "child.result", timeout, child=self.rlm_child_id)
        self.status = "waiting" if end["is_waiting"] else end["outcome"]
        if end["outcome"] != "done":
            raise ChildFailed(f"{self.name}: {end['text']}")
        return str(end["text"])

    async def diff(self) -> str:
        """What it has changed in its worktree and you have not merged, as a patch that `git apply` takes."""
        return Patch(await bridge.call("child.diff", child=self.rlm_child_id))

    async def merge(self, paths: Iterable[str] | str | None = None, markers: bool = False) -> str:
        """Bring its changes into your files, uncommitted: all, or those to some files and folders.

        A conflict raises with its hunks, and changes nothing. With markers=True the clean files are taken,
        and conflicts are marked in the rest.
        """
        named = [paths] if isinstance(paths, (str, os.PathLike)) else paths
        chosen = None if named is None else [os.fspath(each) for each in named]
        summary = await bridge.call_slowly(
            "a merge", "child.merge", child=self.rlm_child_id, paths=chosen, markers=bool(markers)
        )
        bridge.notify("action", kind="merge", target=self.name)
        return Report(summary)

    async def resolve(self) -> str:
        """Give it your changes, have it settle any conflict with its own, and wait for its answer. Then merge again."""
        if await bridge.call_slowly("a merge", "child.resolve", child=self.rlm_child_id):
            return Report(await self.result())
        return Report("It has your changes now, and there was no conflict.")

    def __repr__(self) -> str:
        return f"<child {self.name} on {self.model}: {self.status}>"


class Rlm:
    """Child agents and plain model calls. All that they spend counts against one budget for the whole tree.

    child = await rlm("task", name=, model=, thinking=, spec=, context={"df": df}, worktree=True, budget_tokens=)
        Returns at once. The child is a whole agent with its own kernel, and knows nothing of your
        conversation: put all that it needs in the task. Each key of `context` becomes a variable in its
        kernel, without passing through any prompt. With worktree=True it edits its own copy of the
        repository, which starts from your files as they are now. `kernel=` names a gateway from the user's
        config to run it on, and `read_only=True` sandboxes it. Its outcome wakes you, so you can end
        your turn; or take it as a value:
            children = [await rlm(f"Review {path}") for path in paths]
            answers = await rlm.collect(children)
        A worktree's changes reach your files only by `await child.merge()`.
    rlm.harness holds your notes, memories, skills and the subagent briefs that `spec` names.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.harness = Harness()
        self.last_map: list[str | QueryFailed | None] = []

    async def run(
        self,
        task: str,
        *,
        name: str | None = None,
        model: str | None = None,
        thinking: str | None = None,
        spec: str | Mapping[str, Any] | None = None,
        context: Mapping[str, Any] | None = None,
        worktree: bool = False,
        budget_tokens: int | None = None,
        kernel: str | None = None,
        read_only: bool = False,
    ) -> Child:
        """Start a child agent. The same as rlm(...): see help(rlm)."""
        if not isinstance(task, str) or not task.strip():
            raise ValueError("The task must be a string that says what the child is to do.")
        path, variables = contexts.pack(context, self._folder) if context is not None else ("", "")
        options = {
            "name": name,
            "model": model,
            "thinking": thinking,
            "spec": spec["id"] if isinstance(spec, Mapping) else spec,
            "kernel": kernel,
            "read_only": read_only,
            "worktree": worktree,
            "budget_tokens": budget_tokens,
        }
        try:
            request = {"task": task, "values_file": os.path.basename(path), "variables": variables, **options}
            child = Child(**await bridge.call_slowly("a child to start", "child.start", spec=request))
        finally:
            with contextlib.suppress(OSError):
                os.unlink(path)
        bridge.notify("action", kind="rlm", target=f"{child.name}: {task[:200]}")
        return child

    __call__ = spawn = run

    async def collect(self, children: Iterable[Child | str] | Child | str | None = None) -> list[str | ChildFailed]:
        """Wait for these children, or all of yours, for their answers in order. A failure is a ChildFailed."""
        named: Any = await self.list_subagents() if children is None else children
        named = [named] if isinstance(named, (Child, str)) else named
        handles = [self.child(each) if isinstance(each, str) else await each for each in named]

        async def answer_of(child: Child) -> str | ChildFailed:
            try:
                return await child.result()
            except ChildFailed as failure:
                return failure.with_traceback(None)

        return list(await asyncio.gather(*map(answer_of, handles)))

    def child(self, name: str) -> Child:
        """The handle of one of your children, by name or id."""
        return Child(**bridge.call_blocking("child.find", child=name))

    async def list_subagents(self) -> list[Child]:
        """Your children. `.status` is running, waiting, paused, stopped, done, or how it failed."""
        return [Child(**each) for each in await bridge.call("child.list")]

    async def delete_subagent(self, child: Child | str) -> str:
        """Stop and remove a child and its descendants. Unmerged work is kept on its git branch."""
        return Verbatim(
            await bridge.call("child.delete", child=child.rlm_child_id if isinstance(child, Child) else child)
        )

    async def find_models(self, query: str = "") -> list[str]:
        """The names that `model=` takes: all of them, or those that contain `query`."""
        return [name for name in await bridge.call("models") if query.lower() in name.lower()]

    async def usage(self) -> Record:
        """Tokens, cache, cost and seconds: `.own`, `.descendants` and `.total`; the whole `.tree`; its `.limits`."""
        return Record(await bridge.call("usage"))

    async def query(self, prompt: str, *, model: str | None = None, system: str = "") -> str:
        """One reply from a model that sees only this prompt. The default model is the one for children."""
        return await self._query(prompt, model, system, 0)

    async def _query(self, prompt: str, model: str | None, system: str, shared: int) -> str:
        if not isinstance(prompt, str) or not prompt.strip():
            raise ValueError("The prompt must be a string that is not empty.")
        return str(
            await bridge.call_slowly("the model", "query", prompt=prompt, model=model, system=system, shared=shared)
        )

    async def map(
        self, prompts: Iterable[str], *, model: str | None = None, system: str = "", concurrency: int = 8
    ) -> list[str | QueryFailed]:
        """A reply to each prompt, in order. One that fails has a QueryFailed in its place, and the rest go on.

        If the cell is interrupted, the replies so far are in rlm.last_map.
        """
        if isinstance(prompts, str):
            raise TypeError("rlm.map takes a list of prompts. For one, use rlm.query.")
        pending = list(enumerate(prompts))
        results: list[Any] = [None] * len(pending)
        self.last_map, queue = results, iter(pending)
        done = failed = 0
        shown_at = 0.0
        texts = [prompt for _, prompt in pending if isinstance(prompt, str)]
        shared = len(os.path.commonprefix(texts)) if len(texts) > 1 else 0  # noqa: RUF071
        shared = shared if shared + len(system or "") >= _WORTH_CACHING else 0

        def tally() -> str:
            return f"{done} of {len(results)} prompts" + (f", {failed} failed" if failed else "")

        async def work(queue: Iterable[tuple[int, str]]) -> None:
            nonlocal done, failed, shown_at
            for index, prompt in queue:
                if time.monotonic() - shown_at > _PROGRESS_SECONDS:
                    shown_at = time.monotonic()
                    bridge.notify("progress", kind="map", target=tally())
                try:
                    results[index] = await self._query(prompt, model, system, shared)
                except (bridge.HostError, ValueError) as error:
                    results[index] = QueryFailed(str(error))
                    failed += 1
                done += 1

        if shared:  # The others can only read the cache once one request has filled it.
            await work([next(queue)])
        await asyncio.gather(*(work(queue) for _ in range(max(1, min(concurrency, len(pending))))))
        bridge.notify("action", kind="map", target=tally(), failed=bool(failed))
        if failed:
            first = next(each for each in results if isinstance(each, QueryFailed))
            print(f"[rlm.map: {tally()}. The first failure: {first}]")
        return results

    def __repr__(self) -> str:
        return "<rlm: see help(rlm)>"
