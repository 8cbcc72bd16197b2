"""Runs a kernel call that was written without `await`.

Before a cell runs, each call whose value is used as a result, or is not used at all, is wrapped in a check. If the
value turns out to be one of our coroutines, the check runs it there and then. A value that may yet be awaited or
gathered is left alone.
"""

from __future__ import annotations

import ast
import asyncio
import builtins
import copy
import inspect
import os
import types
from collections import defaultdict
from typing import Any

from .memory import names_in
from .pickling import namespace
from .values import awaitable

# Functions that cells define, and so snapshots, refer to the checks by these names.
_USED, _DROPPED = "_prime_used", "_prime_dropped"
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


def install() -> None:
    vars(builtins).update({_USED: _used, _DROPPED: _dropped})


def add_checks(tree: ast.Module, kernel_calls: dict[str, Any]) -> None:
    cell = _Cell(tree, kernel_calls)
    checks = {node: check for node in cell.parents if isinstance(node, ast.Call) and (check := cell.check_for(node))}
    for node, check in checks.items():
        node.args, node.keywords = [copy.copy(node)], []
        node.func = ast.copy_location(ast.Name(check, ast.Load()), node)


def _used(value: Any) -> Any:
    if type(value) is types.CoroutineType and _is_ours(value):
        return awaitable(asyncio.run(value))  # A later cell may still await what it took for a coroutine.
    return value


def _dropped(value: Any) -> None:
    """A statement that reads a file or runs a command was written to see the result."""
    if hasattr(type(result := _used(value)), "_show_if_dropped"):
        result._show_if_dropped()


def _is_ours(coroutine: Any) -> bool:
    is_new = inspect.getcoroutinestate(coroutine) == inspect.CORO_CREATED
    return is_new and os.path.dirname(coroutine.cr_code.co_filename) == _OUR_FOLDER


class _Cell:
    def __init__(self, tree: ast.Module, kernel_calls: dict[str, Any]) -> None:
        self._last = tree.body[-1] if tree.body else None
        self.parents = {child: parent for parent in ast.walk(tree) for child in ast.iter_child_nodes(parent)}
        self._reads: dict[str, list[ast.Name]] = defaultdict(list)
        self._followed: set[str] = set()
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

    def check_for(self, call: ast.Call) -> str | None:
        # Other functions stay as they were written, since they may be compiled, or sent to another process.
        if _root_of(call.func) not in self._ours and self._is_in_a_function(call):
            return None
        if isinstance(parent := self.parents[call], ast.Expr) and parent is not self._last:
            return _DROPPED
        self._followed.clear()
        return None if self._may_be_awaited(call, is_collection=False) else _USED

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
        names = {node.id for node in ast.walk(target) if isinstance(node, ast.Name)} - self._followed
        self._followed |= names
        is_collection = is_collection or not isinstance(target, ast.Name)
        for name in names:
            reads = self._reads[name]
            if not is_collection and self._is_read_as_a_result(reads):
                continue
            if any(self._may_be_awaited(read, is_collection) for read in reads):
                return True
        return False

    def _is_read_as_a_result(self, reads: list[ast.Name]) -> bool:
        """`r.output` settles it, even where `r` is also passed to a function that we know nothing about."""
        uses = [(type(self.parents[read]), self._may_be_awaited(read, is_collection=False)) for read in reads]
        return (ast.Attribute, False) in uses and (ast.Await, True) not in uses


def _root_of(node: ast.expr) -> str | None:
    while isinstance(node, (ast.Attribute, ast.Call)):
        node = node.value if isinstance(node, ast.Attribute) else node.func
    return node.id if isinstance(node, ast.Name) else None
