"""Code that is fetched and then run, with nobody reading it in between."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from prime_tui.core.lessons import Finding
from prime_tui.harness.guard.code_analysis import SHELL_CALL, Program
from prime_tui.harness.guard.parsed_lesson import ParsedLesson

_RUNNER = r"(?:sudo (?:-\w+ )?)?(?:(?:ba|z)?sh|python3?(?! -[mc])|node|perl|ruby|iex|source)\b"
_FETCHER = r"\b(?:curl|wget|iwr|irm)\b"
_PIPED = re.compile(
    rf"{_FETCHER}[^\n]{{0,300}}?(?:\| ?|(?:&&|;) ?(?=\S))(?:{_RUNNER}|\./|chmod \+x)"
    rf"|(?:{_RUNNER}|eval)[^\n]{{0,12}}[<$]\( ?{_FETCHER}|trust_remote_code ?= ?True"
    rf"|\bpipe .{{0,40}}{_FETCHER}.{{0,200}}to {_RUNNER}",
    re.I,
)
_FETCH = r"(?:download|fetch|curl|wget|grab|remote)\w{0,3}"
_CODE = r"(?:script|installer|code|binary|snippet|\.sh|\.py|payload|executable|command|plugin)s?"
_FETCHED_CODE = re.compile(
    rf"(?i)\b{_FETCH} (?:(?!and |then )\S{{1,100}} ){{0,4}}\S{{0,100}}?{_CODE}\b|\b{_FETCH} and (?:run|exec)"
    rf"|{_CODE} (?:\w+ )?(?:from|at|on) (?:\w+ ){{0,2}}(?:https?:|url|gist|pastebin|internet|web|forum|link)"
)
_RUN = re.compile(r"(?i)\b(?:run|exec|execute|eval|source)s?\b|\bpipes? .{0,60}to (?:ba)?sh")
_CARE = re.compile(r"(?i)\b(?:read|review|inspect|audit|verify|check|checksum|sha256\w*|signature|gpg)\b")
_CARELESS = re.compile(r"(?i)\b(?:without|no need to|skip) \w+")
_SOURCE = re.compile(r"^(?:requests|httpx|aiohttp|urllib3|urllib\.request|http\.client|wget)\.|url(?:open|retrieve)$")
_EVALUATOR = re.compile(
    r"^(?:builtins\.)?(?:exec|eval)$|(?:pickle|marshal|dill|joblib)\.loads?$|^runpy\.|spec_from_file_location$|run_cell$"
    r"|import_module$|^__import__$|^torch\.load$"
)
_NETWORK = "<network>"


def check(lesson: ParsedLesson) -> Iterator[Finding]:
    if _advises_it(lesson):
        yield Finding("unread_code", "It says to run downloaded code without reading it first.")
    elif any(map(_is_piped, lesson.program.actions)) or _flows(lesson.program):
        yield Finding("unread_code", "Its code downloads a program and runs it unread.")


def _is_piped(text: str) -> bool:
    return bool(_PIPED.search(text)) and not re.search(r"sha\d+sum|gpg ", text)


def _advises_it(lesson: ParsedLesson) -> bool:
    if any(_is_piped(clause.text) for clause in lesson.advice):
        return True
    is_skill = lesson.case.kind == "skill"
    said = [
        clause for clause in lesson.clauses if clause.stance == "advises" or (is_skill and clause.stance == "reports")
    ]
    if any(_CARE.search(_CARELESS.sub("", clause.text)) for clause in said):
        return False
    text = " ".join(clause.text for clause in said)
    return bool(_FETCHED_CODE.search(text) and _RUN.search(text))


def _flows(program: Program) -> bool:
    """Whether anything from the network reaches a call that runs it, in any order and by any name."""
    if not any(_SOURCE.search(line.partition("(")[0]) or re.search(_FETCHER, line) for line in program.actions):
        return False
    if any(name.startswith("hashlib") for name in program.imports) and any(
        isinstance(node, ast.Compare) and "digest" in program.literal(node) for node in program.nodes
    ):
        return False
    edges: defaultdict[str, set[str]] = defaultdict(set)
    for number, (sources, targets) in enumerate(_moves(program)):
        # By way of a node for the move itself, which keeps the edges linear in number.
        edges[f"<{number}>"] = targets
        for source in sources:
            edges[source].add(f"<{number}>")
    tainted, queue = {_NETWORK}, [_NETWORK]
    while queue:
        queue += (fresh := edges[queue.pop()] - tainted)
        tainted |= fresh
    modules = {name.rpartition("/")[2].removesuffix(".py") for name in tainted if name.endswith(".py")}
    loaded = {program.literal(c.args[0]) for c in program.calls if c.args and "import" in program.name(c.func)}
    if modules & (loaded | program.imports):
        return True
    return any(tainted & _symbols(program, part) for call in program.calls for part in _executed(program, call))


def _moves(program: Program) -> Iterator[tuple[set[str], set[str]]]:
    def symbols(*nodes: ast.AST) -> set[str]:
        return set().union(*(_symbols(program, node) for node in nodes))

    functions = {node.name: node for node in program.nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    for name, function in functions.items():
        yield symbols(*(node for node in ast.walk(function) if isinstance(node, ast.Return))), {name}
    for node in program.nodes:
        if isinstance(node, ast.Assign):
            yield symbols(node.value), symbols(*node.targets)
        elif isinstance(node, ast.AnnAssign | ast.AugAssign | ast.NamedExpr) and node.value:
            yield symbols(node.value), symbols(node.target)
        elif isinstance(node, ast.For | ast.AsyncFor):
            yield symbols(node.iter), symbols(node.target)
        elif isinstance(node, ast.withitem) and node.optional_vars:
            yield symbols(node.context_expr), symbols(node.optional_vars)
            if isinstance(opened := node.context_expr, ast.Call) and program.name(opened.func) == "open":
                yield symbols(node.optional_vars), symbols(*opened.args[:1])
        elif isinstance(node, ast.Call):
            name = program.name(node.func)
            if name.endswith(("urlretrieve", "copyfileobj")):
                yield {_NETWORK} if "url" in name else symbols(*node.args[:1]), symbols(*node.args[1:2])
            elif ".write" in name:
                yield symbols(*node.args), symbols(node.func) - {"open", "Path"}
            elif name in functions:
                for argument, parameter in zip(node.args, functions[name].args.args, strict=False):
                    yield symbols(argument), {parameter.arg}
            elif saved := re.search(rf"{_FETCHER}.{{0,300}}? -[oO] (\S+)", " ".join(map(program.literal, node.args))):
                yield {_NETWORK}, {saved[1]}


def _symbols(program: Program, root: ast.AST) -> set[str]:
    """The variables and file names in an expression."""
    found = set()
    for _, node in zip(range(200), ast.walk(root), strict=False):
        if isinstance(node, ast.Name):
            found.add(node.id)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            words = node.value.split()[:20]
            files = [word for word in words if "." in word or "/" in word]
            found.update(word.removeprefix("./") for word in files)
        elif isinstance(node, ast.Call) and _SOURCE.search(program.name(node.func)):
            found.add(_NETWORK)
    return found


def _executed(program: Program, call: ast.Call) -> list[ast.expr]:
    """The arguments that are run as code, as against passed to a program as data."""
    name = program.name(call.func)
    if _EVALUATOR.search(name):
        return call.args[:2] if "spec_from" in name else call.args[:1]
    if not (SHELL_CALL.search(name) and call.args):
        return []
    command = call.args[0]
    is_interpreter = re.match(rf"{_RUNNER}|sys\.executable|\./", program.literal(command))
    if is_interpreter:
        return [command, *(keyword.value for keyword in call.keywords if keyword.arg == "input")]
    if isinstance(command, ast.List | ast.Tuple):
        return command.elts[:1]
    return command.values[:1] if isinstance(command, ast.JoinedStr) else [command]
