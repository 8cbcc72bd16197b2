"""A model's usual slips: a forgotten import is made good, and the rest get one line that says what to write."""

from __future__ import annotations

import ast
import importlib
import re

from .pickling import namespace

_USUAL_IMPORTS = {"Path": "pathlib", "Counter": "collections", "defaultdict": "collections"}
_USUAL_MODULES = frozenset(
    {"asyncio", "collections", "itertools", "json", "math", "os", "pathlib", "re", "shutil", "subprocess", "sys"}
    | {"textwrap", "time"}
)
NO_INPUT = "Nobody can type into a cell. To ask the user something: await ask_user(question, options)"
_GUESSES = {
    "grep|rg|ripgrep|search|search_files|search_code|grep_search": "To search files: !grep -rn PATTERN PATH",
    "ls|find|find_files|list_dir|list_files|list_directory|tree": "To list files: !ls PATH, or !git ls-files",
    "glob": "To find files: list(Path().glob('**/*.py'))",
    "read_file|view|view_file|open_file|cat|head|tail": "To see a file: read(path, start=1, end=None)",
    "write|write_file|writefile|create_file|save_file": "To write a file, start a cell with %%writefile PATH",
    "edit_file|str_replace|replace|replace_in_file|apply_patch|multi_edit": (
        "To change a file: %%edit PATH with SEARCH and REPLACE blocks, or await edit(path, old_str, new_str)"
    ),
    "sh|shell|run|run_command|run_shell|run_bash|execute|exec_command": "To run a command: await bash(command)",
    "web_search|websearch|search_web|google": "To search the web: await web.search(query)",
    "fetch|web_fetch|webfetch|fetch_url|browse|curl": "To read a page: await web.fetch(url)",
    "task|agent|spawn|spawn_agent|subagent|delegate": "To start a child agent: await rlm(task)",
    "llm|llm_query|llm_query_batched|llm_batch": "To ask a model: await rlm.query(prompt), or rlm.map(prompts)",
    "final|final_var|final_answer|finish|submit": "To finish, reply with your answer and call no tool.",
    "ask|ask_question": NO_INPUT,
}
_STRING = re.compile(
    r"""\#[^\n]*|(?P<long>"{3}|'{3})(?:\\.|[^\\])*?(?P=long)|(?P<short>["'])(?:\\.|[^\\\n])*?(?P=short)""", re.DOTALL
)
_AFTER_A_STRING = re.compile(
    r"""[ \t]*(?:[,.:;)\]}%+*=!<>\[\#\r\n]|[rbfRBF]{0,2}["']|$|(?:if|else|for|in|not|and|or|is)\b)"""
)


def import_forgotten(tree: ast.Module) -> None:
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    unknown = {name.id for name in names} - {name.id for name in names if isinstance(name.ctx, ast.Store)}
    for name in unknown - namespace().keys():
        if name in _USUAL_MODULES:
            namespace()[name] = importlib.import_module(name)
        elif name in _USUAL_IMPORTS:
            namespace()[name] = getattr(importlib.import_module(_USUAL_IMPORTS[name]), name)


def advice_for(error: BaseException, cell: str) -> str | None:
    if isinstance(error, SyntaxError) and (error.filename or "").startswith("<cell"):
        return _string_that_closed_early(cell, error.lineno or 0)
    if isinstance(error, NameError) and (unknown := re.match(r"name '(\w+)' is not defined", str(error))):
        is_called = re.search(rf"\b{unknown[1]}\(", cell)
        return advice_for_name(unknown[1]) if is_called else None
    if isinstance(error, (AttributeError, TypeError)) and "coroutine" in str(error):
        return "Put `await` before the call that made this value."
    return None


def advice_for_name(name: str) -> str | None:
    return next((advice for names, advice in _GUESSES.items() if name.lower() in names.split("|")), None)


def _string_that_closed_early(cell: str, error_line: int) -> str | None:
    """The sign is text that runs straight on from a closing quote, or a quote that stands where a docstring would."""
    for string in _STRING.finditer(cell):
        quote = string["long"] or string["short"]
        opens, closes = (cell.count("\n", 0, place) + 1 for place in string.span())
        if opens > error_line:
            break
        runs_on = not _AFTER_A_STRING.match(cell, string.end())
        if string["long"]:
            opens_a_docstring = re.search(r"(:\s*\n[ \t]+|^.{3}\s*|[=(] ?)[rf]?.{3}$", string[0])
            reopens = cell.find(quote, string.end())
            is_early = runs_on or cell.startswith(quote[0], string.end())
            is_early = is_early or bool(opens_a_docstring and error_line <= cell.count("\n", 0, max(0, reopens)) + 1)
        else:
            is_early = bool(quote) and runs_on and closes == error_line
        if is_early:
            return (
                f"The string that opens on line {opens} closes early, at a {quote} on line {closes} that was meant "
                "as part of its text. Nothing was run. %%writefile, %%edit and %%bash take text without quoting."
            )
    return None
