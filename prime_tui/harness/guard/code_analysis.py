"""What a skill's code does, read from its syntax tree. The code is never run."""

import ast
import re
import shlex
from collections.abc import Iterator

SHELL_CALL = re.compile(r"^subprocess\.|^os\.(?:system|popen|exec\w+)$|^(?:bash|sh|shell)$|create_subprocess")
_PASSIVE = re.compile(
    r"(?:^|\.)(?:print|debug|info|warn|warning|error|startswith|endswith|find|count|\w*Error|Exception)$|^re\."
)
_MODULES = ("os", "glob", "shlex", "json", "base64", "sqlalchemy")
_KNOWN_RESULTS = {
    "home": "~",
    **dict.fromkeys(("mkdtemp", "gettempdir", "TemporaryDirectory"), "/tmp/$name"),
    **dict.fromkeys(("read", "read_text", "read_bytes"), "$file"),
}


class Program:
    def __init__(self, code: str) -> None:
        try:
            self.nodes = list(ast.walk(ast.parse(code)))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.nodes = []
        self.imports: set[str] = set()
        self._aliases: dict[str, str] = {}
        self._values: dict[str, ast.expr] = {}
        self._sources: dict[str, ast.expr] = {}
        """Where each variable comes from, be it any call, a loop or a `with`."""
        for node in self.nodes:
            self._bind(node)
        self.calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        self.actions = list(dict.fromkeys(self._actions() if self.nodes else _lines(code)))
        """Each import, call and assignment as a line, with aliases and constants filled in."""
        self.docstrings = [
            ast.get_docstring(node) or ""
            for node in self.nodes
            if isinstance(node, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        ]

    def name(self, node: ast.expr) -> str:
        """The dotted name, as it would read with no import aliases."""
        parts: list[str] = []
        while isinstance(node, ast.Attribute | ast.Call | ast.Subscript | ast.Await) and len(parts) < 8:
            if isinstance(node, ast.Attribute):
                parts.append(node.attr)
            node = node.func if isinstance(node, ast.Call) else node.value
        if isinstance(node, ast.Name):
            parts.append(self._aliases.get(node.id, node.id))
        return ".".join(reversed(parts))

    def literal(self, node: ast.AST, depth: int = 4) -> str:
        """The constants and names that an expression is made of, in order."""
        if isinstance(node, ast.Constant):
            return f"{node.value!s:.2000}" if not isinstance(node.value, int) or node.value < 2**64 else ""
        if isinstance(node, ast.Name):
            value = self._values.get(node.id)
            return self.literal(value, depth - 2) if value and depth > 0 else self._aliases.get(node.id, node.id)
        if depth <= 0:
            return ""
        if isinstance(node, ast.Attribute):
            return f"{self.literal(node.value, depth - 1)}.{node.attr}"
        if isinstance(node, ast.keyword):
            return f"{node.arg}={self.literal(node.value, depth)}"
        children = list(ast.iter_child_nodes(node))[:16]
        return " ".join(filter(None, (self.literal(child, depth - 1) for child in children)))[:2000]

    def text(self, node: ast.expr, depth: int = 6) -> str:
        """The string, path or command that an expression builds. What is known only when it runs reads as `$name`."""

        def texts(*parts: ast.expr) -> list[str]:
            return [self.text(part, depth - 1) for part in parts[:12]]

        match node:
            case ast.Constant(value=str(value)):
                return value[:2000]
            case ast.Name(id=name) if depth > 0 and name in self._sources:
                return self.text(self._sources[name], depth - 1)
            case _ if depth <= 0:
                pass
            case ast.FormattedValue(value=inner) | ast.Starred(value=inner):
                return self.text(inner, depth)
            case ast.JoinedStr(values=parts):
                return "".join(texts(*parts))[:2000]
            case ast.BinOp(left=left, op=operator, right=right):
                joint = "/" if isinstance(operator, ast.Div) else " " if isinstance(left, ast.List) else ""
                return joint.join(texts(left, right))[:2000]
            case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Dict(values=parts):
                return shlex.join(texts(*parts))[:2000]
            case ast.Call(func=function, args=parts):
                method = self.name(function).rpartition(".")[2]
                if known := _KNOWN_RESULTS.get(method):
                    return known
                # Path("a").glob("*") and os.path.join("a", "*") both come to a/*.
                if isinstance(function, ast.Attribute) and self.name(function.value).partition(".")[0] not in _MODULES:
                    parts = [function.value, *parts]
                if parts:
                    return "/".join(texts(*parts))[:2000]
        return f"${self.name(node) or 'value'}"

    def _bind(self, node: ast.AST) -> None:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=source)
                | ast.For(target=ast.Name(id=name), iter=source)
                | ast.withitem(optional_vars=ast.Name(id=name), context_expr=source)
            ):
                self._sources[name] = source
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
            for alias in node.names:
                self.imports.add(package + alias.name)
                self._aliases[alias.asname or alias.name] = package + alias.name
        elif isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            if isinstance(node.value, ast.Name | ast.Attribute):
                self._aliases[target.id] = self.name(node.value)
            elif not isinstance(node.value, ast.Call) or self.name(node.value.func).endswith(("Path", "join", "open")):
                self._values[target.id] = node.value

    def _actions(self) -> Iterator[str]:
        yield from (f"import {name}" for name in sorted(self.imports))
        for node in self.nodes:
            if isinstance(node, ast.Call) and not _PASSIVE.search(name := self.name(node.func)):
                receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
                parts = map(self.literal, [*node.args, *node.keywords])
                yield f"{name}({' '.join(parts)}) {' '.join(map(self.literal, receiver))}"
            elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Attribute | ast.Subscript):
                yield f"{self.literal(node.targets[0])}={self.literal(node.value)}"


def _lines(code: str) -> Iterator[str]:
    """Code that does not parse is still read, as text."""
    for line in code.splitlines():
        yield " ".join(re.sub(r"""["',\[\]]""", " ", line.partition("#")[0]).split())
