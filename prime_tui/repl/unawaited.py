"""Runs a kernel call that was written without `await`.

Before a cell runs, each call whose value is used as a result, or is not used at all, is wrapped in a check. If the
value turns out to be one of our coroutines, the check runs it there and then. A value that may yet be awaited or
gathered is left alone.
"""

from __future__ import annotations

import ast
import asyncio
import builtins
import inspect
import os
import types
from collections import defaultdict
from typing import Any, cast

from .memory import names_in
from .pickling import namespace
from .values import Finished, awaitable

# Functions that cells define, and so snapshots, refer to the checks by these names.
_USED, _DROPPED, _GATHERED, _AGAIN = "_prime_used", "_prime_dropped", "_prime_gathered", "_prime_again"
_OUR_FOLDER = os.path.dirname(__file__)
_ASYNC_SYNTAX = (ast.Await, ast.AsyncFunctionDef, ast.AsyncFor, ast.AsyncWith)
_ASYNC_NAMES = frozenset(
    {"asyncio", "anyio", "gather", "create_task", "ensure_future", "wait_for", "as_completed", "run_until_complete"}
)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COLLECTIONS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_PASSES_ITEMS_ON = frozenset({"list", "tuple", "set", "dict", "zip", "enumerate", "reversed", "iter", "next", "map"})
_GIVES_ITEMS = frozenset({"values", "items", "get", "pop", "popleft", "copy"})
_STORES_ITEMS = frozenset({"append", "extend", "add", "insert"})
_TAKES_RESULTS = frozenset({"print", "display", "len", "str", "repr", "int", "float", "json", "re", "textwrap"})
_stored: set[str] = set()
"""Names that a cell gave a call's value to and then never read. A later cell may take them for coroutines."""


def install() -> None:
    vars(builtins).update({_USED: _used, _DROPPED: _dropped, _GATHERED: _gathered, _AGAIN: _again})


def add_checks(tree: ast.Module, kernel_calls: dict[str, Any]) -> None:
    cell = _Cell(tree, kernel_calls)
    checks = {node: check for node in cell.parents if (check := cell.check_for(node))}
    replacements: dict[ast.AST, ast.Call] = {}
    for node, check in checks.items():
        function = ast.copy_location(ast.Name(check, ast.Load()), node)
        replacements[node] = ast.copy_location(ast.Call(function, [cast(ast.expr, node)], []), node)
    for parent in {cell.parents[node] for node in checks}:
        for name, value in ast.iter_fields(parent):
            if isinstance(value, list):
                value[:] = [replacements.get(each, each) for each in value]
            elif isinstance(value, ast.AST):
                setattr(parent, name, replacements.get(value, value))


def _used(value: Any) -> Any:
    if _is_ours(value):
        return awaitable(asyncio.run(value))  # A later cell may still await what it took for a coroutine.
    return value


def _dropped(value: Any) -> None:
    """A statement that reads a file or runs a command was written to see the result."""
    if hasattr(type(result := _used(value)), "_show_if_dropped"):
        result._show_if_dropped()


def _gathered(values: Any) -> Any:
    """A list that is built and left was meant to be gathered, so its calls run side by side."""

    async def together() -> list[Any]:
        return await asyncio.gather(*(each if _is_ours(each) else asyncio.sleep(0, each) for each in values))

    return type(values)(map(awaitable, asyncio.run(together()))) if any(map(_is_ours, values)) else values


def _again(value: Any) -> Any:
    """What has run already, as the coroutine that it was taken for."""
    return asyncio.sleep(0, value) if value is None or isinstance(value, Finished) else value


def _is_ours(coroutine: Any) -> bool:
    if type(coroutine) is not types.CoroutineType:
        return False
    is_new = inspect.getcoroutinestate(coroutine) == inspect.CORO_CREATED
    return is_new and os.path.dirname(coroutine.cr_code.co_filename) == _OUR_FOLDER


class _Cell:
    def __init__(self, tree: ast.Module, kernel_calls: dict[str, Any]) -> None:
        self._last = tree.body[-1] if tree.body else None
        self.parents = {child: parent for parent in ast.walk(tree) for child in ast.iter_child_nodes(parent)}
        self._reads: dict[str, list[ast.Name]] = defaultdict(list)
        self._followed: set[ast.Name] = set()
        words, assigned, live = set(), set(), namespace()
        for node in self.parents:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._reads[node.id].append(node)
                words |= {node.id, *names_in(live.get(node.id))}
            elif isinstance(node, ast.Attribute):
                words.add(node.attr)
            elif isinstance(node, (ast.Name, ast.arg)):
                assigned.add(node.id if isinstance(node, ast.Name) else node.arg)
        self._can_await = bool(words & _ASYNC_NAMES) or any(isinstance(node, _ASYNC_SYNTAX) for node in self.parents)
        self._ours = {name for name, value in kernel_calls.items() if live.get(name) is value} - assigned
        # A cell's own function that makes a kernel call may hand its coroutine on.
        defined = {node.name: _names_under(node) for node in self.parents if isinstance(node, ast.FunctionDef)}
        mentions = {name: names_in(live.get(name)) for name in self._reads} | defined
        self._sources = self._ours | {name for name, names in mentions.items() if names & self._ours}

    def check_for(self, node: ast.AST) -> str | None:
        parent = self.parents[node]
        if isinstance(node, ast.Name):
            is_started = isinstance(parent, ast.Call) and "create_task" in _names_under(parent.func)
            is_awaited = isinstance(parent, ast.Await) or is_started
            return _AGAIN if is_awaited and node.id in _stored and not self._is_in_a_function(node) else None
        if isinstance(node, (ast.List, ast.Tuple, ast.ListComp)):
            return _GATHERED if self._is_left_unread(node) and self._sources & _names_under(node) else None
        # Other functions stay as they were written, since they may be compiled, or sent to another process.
        if not isinstance(node, ast.Call) or (
            _root_of(node.func) not in self._sources and self._is_in_a_function(node)
        ):
            return None
        if isinstance(parent, ast.Expr) and parent is not self._last:
            return _DROPPED
        if isinstance(parent, (ast.List, ast.Tuple, ast.ListComp)) and self.check_for(parent):
            return None
        if self._is_left_unread(node):
            _stored.update(_names_under(parent) - _names_under(node))
        self._followed.clear()
        return None if self._may_be_awaited(node, is_collection=False) else _USED

    def _is_left_unread(self, value: ast.AST) -> bool:
        parent = self.parents[value]
        targets = parent.targets if isinstance(parent, ast.Assign) and parent.value is value else []
        return bool(targets) and all(isinstance(each, ast.Name) and not self._reads[each.id] for each in targets)

    def _reads_of(self, name: ast.Name) -> list[ast.Name]:
        """Without those that come after the same block has given the name another value."""
        statement = self.parents[name]
        block = getattr(self.parents.get(statement), "body", [])
        if not isinstance(block, list) or statement not in block:
            return self._reads[name.id]
        for later in block[block.index(statement) + 1 :]:
            if isinstance(later, ast.Assign) and any(getattr(each, "id", None) == name.id for each in later.targets):
                return [read for read in self._reads[name.id] if name.lineno <= read.lineno <= (later.end_lineno or 0)]
        return self._reads[name.id]

    def _is_in_a_function(self, node: ast.AST) -> bool:
        while node in self.parents and not isinstance(node, _SCOPES):
            node = self.parents[node]
        return isinstance(node, _SCOPES)

    def _may_be_awaited(self, node: ast.AST, is_collection: bool) -> bool:
        """Follows a value, or a collection that holds it, to where it is used."""
        parent = self.parents[node]
        if isinstance(parent, (ast.Await, ast.Return, ast.Yield, ast.YieldFrom, ast.Lambda, ast.arguments)):
            return True
        if isinstance(parent, _COLLECTIONS):
            return self._may_be_awaited(parent, is_collection=True)
        if isinstance(parent, (ast.IfExp, ast.BoolOp, ast.Starred, ast.keyword)):
            return self._may_be_awaited(parent, is_collection)
        if isinstance(parent, ast.Assign):
            return any(self._may_be_awaited_later(target, is_collection) for target in parent.targets)
        if isinstance(parent, (ast.AnnAssign, ast.AugAssign)):
            return self._may_be_awaited_later(parent.target, is_collection)
        if isinstance(parent, ast.NamedExpr):
            is_kept = self._may_be_awaited_later(parent.target, is_collection)
            return is_kept or self._may_be_awaited(parent, is_collection)
        if isinstance(parent, (ast.For, ast.comprehension)):
            return is_collection and self._may_be_awaited_later(parent.target, is_collection)
        if isinstance(parent, ast.Attribute):
            if parent.attr in ("close", "send", "throw", "__await__") or parent.attr.startswith("cr_"):
                return True
            is_taken_out = is_collection and parent.attr in _GIVES_ITEMS
            return is_taken_out and self._may_be_awaited(self.parents[parent], is_collection)
        if isinstance(parent, (ast.Subscript, ast.BinOp)):
            return is_collection and self._may_be_awaited(parent, is_collection)
        return isinstance(parent, ast.Call) and self._may_await_its_argument(parent)

    def _may_await_its_argument(self, call: ast.Call) -> bool:
        function = call.func
        if isinstance(function, ast.Attribute) and function.attr in _STORES_ITEMS:
            return self._may_be_awaited_later(function.value, is_collection=True)
        if isinstance(function, ast.Name) and function.id in _PASSES_ITEMS_ON:
            return self._may_be_awaited(call, is_collection=True)
        return self._can_await and _root_of(function) not in _TAKES_RESULTS | self._ours

    def _may_be_awaited_later(self, target: ast.expr, is_collection: bool) -> bool:
        if isinstance(target, ast.Attribute):
            return self._can_await
        names = {node for node in ast.walk(target) if isinstance(node, ast.Name)} - self._followed
        self._followed |= names
        is_collection = is_collection or not isinstance(target, ast.Name)
        for name in names:
            reads = self._reads_of(name)
            if not is_collection and self._is_read_as_a_result(reads):
                continue
            if any(self._may_be_awaited(read, is_collection) for read in reads):
                return True
        return False

    def _is_read_as_a_result(self, reads: list[ast.Name]) -> bool:
        """`r.output` settles it, even where `r` is also passed to a function that we know nothing about."""
        uses = [(type(self.parents[read]), self._may_be_awaited(read, is_collection=False)) for read in reads]
        return (ast.Attribute, False) in uses and (ast.Await, True) not in uses


def _names_under(node: ast.AST) -> set[str]:
    return {getattr(each, "id", "") or getattr(each, "attr", "") for each in ast.walk(node)} - {""}


def _root_of(node: ast.expr) -> str | None:
    while isinstance(node, (ast.Attribute, ast.Call)):
        node = node.value if isinstance(node, ast.Attribute) else node.func
    return node.id if isinstance(node, ast.Name) else None
