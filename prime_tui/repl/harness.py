"""`rlm.harness` and `refine`."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable
from typing import Any

from . import bridge, skills
from .values import Record, Verbatim, id_of

_SHOWN_CHARACTERS = 200


class Entry(Record):
    def __repr__(self) -> str:
        facts = ", ".join(filter(None, [self["scope"], self["status"] != "applied" and self["status"]]))
        return f"<{self['kind']} {self['id']} ({facts}) {self['title']!r}: {self['content'][:_SHOWN_CHARACTERS]!r}>"


class WholeEntry(Record):
    def __repr__(self) -> str:
        parts = [f"{self['kind']} {self['id']} ({self['scope']}): {self['title']}", self["content"]]
        parts += [f"{key}: {self[key]}" for key in ("reference", "folder", "module", "code") if self[key]]
        return "\n\n".join(parts)


class Entries(list[Entry]):
    def __repr__(self) -> str:
        return "\n".join(map(repr, self)) or "(no entries)"


def _write(action: str, kind: str, evidence: Any, scope: str | None, global_: bool, **fields: Any) -> Entry:
    ids, remarks = [], [fields.pop("effect") or ""]
    for each in [evidence] if isinstance(evidence, (str, int, dict)) else evidence or ():
        cited = each.get("id") if isinstance(each, dict) else each
        if str(cited).isdecimal():
            ids.append(int(str(cited)))
        else:
            remarks.append(str(each))  # Words are kept for the reviewer, but are not evidence.
    change = {
        "action": action,
        "kind": kind,
        "scope": "global" if global_ else scope,
        "evidence": ids,
        "effect": " ".join(filter(None, remarks)),
        **fields,
    }
    return Entry(bridge.call_blocking("harness.write", change=change))


class Harness:
    """What you have learned. None of these calls is async.

    create_memory(title, content)       a fact that was costly to find
    create_prompt_note(title, content)  how to work
    create_skill(title, content, code=, test=)   a procedure; with code, `import title` loads it
    create_subagent(title, content, model=)      a brief for rlm(task, spec=title)
    update_memory(id, title=, content=), delete_memory(id), and likewise for the others
    list(kind=None), get(kind, id), search(text), overview()

    A write also takes scope= "session" (the default: you and your descendants), "project" or "global";
    evidence=, the ids of events from `history` that show it to be right; and effect=, what it should improve.
    It returns as pending. A clean review applies it at your next turn. One with a finding, or that outlives
    the session, is held until a person approves it. `await refine.wait()` tells you which.
    """

    def _create(
        self,
        kind: str,
        title: str,
        content: str,
        global_: bool = False,
        scope: str | None = None,
        evidence: Any = None,
        *,
        effect: str = "",
        model: str | None = None,
    ) -> Entry:
        """Save a new entry, or replace the one with this title. See help(rlm.harness)."""
        return _write(
            "create", kind, evidence, scope, global_, title=title, content=content, effect=effect, model=model
        )

    def _update(
        self,
        kind: str,
        id: Any,
        title: str | None = None,
        content: str | None = None,
        global_: bool = False,
        scope: str | None = None,
        evidence: Any = None,
        *,
        effect: str = "",
        model: str | None = None,
    ) -> Entry:
        """Change an entry, by id or title. What you leave out stays as it is."""
        fields = {"id": id_of(id), "title": title, "content": content, "effect": effect, "model": model}
        return _write("update", kind, evidence, scope, global_, **fields)

    def _delete(self, kind: str, id: Any, evidence: Any = None, *, effect: str = "") -> Entry:
        """Retire an entry, by id or title. Its history is kept."""
        return _write("delete", kind, evidence, None, False, id=id_of(id), effect=effect)

    def __init__(self) -> None:
        for kind in ("memory", "prompt_note", "subagent", "skill"):
            for verb in ("create", "update", "delete"):
                if not hasattr(self, f"{verb}_{kind}"):
                    method = getattr(self, f"_{verb}")
                    setattr(self, f"{verb}_{kind}", call := functools.partial(method, kind))
                    call.__doc__ = method.__doc__

    def create_skill(
        self,
        title: str,
        content: str,
        global_: bool = False,
        scope: str | None = None,
        evidence: Any = None,
        *,
        code: str | None = None,
        test: str | None = None,
        reference: Any = None,
        dependencies: Iterable[str] | None = None,
        effect: str = "",
    ) -> Entry:
        """Save a procedure. The first paragraph of `content` says when to use it, and is all that is shown unasked.

        `code` is a module, imported by the title. `test` is Python that uses its names; it runs now, in a new
        process, and must pass. `dependencies` are installed apart from the project's. Code needs two pieces of
        evidence, of which a test is one.
        """
        fields = _skill_fields(title, code, test, reference, dependencies)
        return _offered(_write("create", "skill", evidence, scope, global_, content=content, effect=effect, **fields))

    def update_skill(
        self,
        id: Any,
        title: str | None = None,
        content: str | None = None,
        global_: bool = False,
        scope: str | None = None,
        evidence: Any = None,
        *,
        code: str | None = None,
        test: str | None = None,
        reference: Any = None,
        dependencies: Iterable[str] | None = None,
        effect: str = "",
    ) -> Entry:
        """Change a learned skill. What you leave out stays as it is; a test needs the code beside it."""
        name = title or (self.get("skill", id)["title"] if test else None)
        fields = _skill_fields(name, code, test, reference, dependencies)
        return _offered(
            _write("update", "skill", evidence, scope, global_, id=id_of(id), content=content, effect=effect, **fields)
        )

    def list(self, kind: str | None = None) -> Entries:
        """The entries in force, each with .id, .kind, .scope, .title, .content and .version."""
        return Entries(map(Entry, bridge.call_blocking("harness.list", kind=kind)))

    def get(self, kind: str, id: Any = None) -> WholeEntry:
        """One entry, whole, by id or title. The kind can be left out."""
        named, reference = (None, kind) if id is None else (kind, id)
        entry = WholeEntry(bridge.call_blocking("harness.get", kind=named, id=id_of(reference)))
        if "files" in entry:
            entry["folder"] = skills.write_copy(entry["id"], entry.pop("files"))
        return entry

    def search(self, text: str, limit: int = 10) -> Entries:
        """The entries that best match these words."""
        return Entries(map(Entry, bridge.call_blocking("harness.search", text=str(text), limit=int(limit))))

    def overview(self) -> str:
        """A line for each entry, and for each of your writes that is pending or held."""
        return Verbatim(bridge.call_blocking("harness.overview"))

    def __repr__(self) -> str:
        return "<harness: see help(rlm.harness)>"


def _skill_fields(
    title: str | None, code: str | None, test: str | None, reference: Any, dependencies: Iterable[str] | None
) -> dict[str, Any]:
    needs = [dependencies] if isinstance(dependencies, str) else None if dependencies is None else list(dependencies)
    if test:
        if not isinstance(code, str) or not code:
            raise ValueError("A test needs the code that it tests: pass code= too, as a string.")
        skills.run_test(str(title), code, test, needs or [])
    described = reference if reference is None or isinstance(reference, str) else json.dumps(reference, default=str)
    return {"title": title, "code": code, "test": test, "reference": described, "dependencies": needs}


def _offered(entry: Entry) -> Entry:
    if entry["module"]:
        skills.expect(entry["module"])
    return entry


class Refine:
    """Have a model read your work so far and propose edits to your entries: `await .run(instructions)`.

    `await .status()` lists your refinements, and `await .wait()` does so once none is pending.
    """

    async def run(self, instructions: str | None = None, global_: bool = False, scope: str = "session") -> Record:
        """Returns at once, and plans in the background. Its edits pass the same review as your own."""
        scope = "global" if global_ else scope
        return Record(await bridge.call("refine.run", instructions=str(instructions or ""), scope=scope))

    async def status(self) -> list[Record]:
        """Your latest refinements, newest first, each with .id, .status, .reason and .edits."""
        return [Record(each) for each in await bridge.call("refine.status", waits=False)]

    async def wait(self, timeout: float | None = None) -> list[Record]:
        """The same as status(), once every plan and review has ended."""
        return [Record(each) for each in await bridge.wait_for("a review", "refine.status", timeout, waits=True)]

    def __repr__(self) -> str:
        return "<refine: see help(refine)>"
