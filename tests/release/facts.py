"""The product's surface, as the facts that pins.py compares."""

import dataclasses
import inspect
import json
import types
from collections import defaultdict
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

from prime_tui.cli.arguments.parser import grammar_of
from prime_tui.cli.arguments.subcommands import SUBCOMMANDS, VERBS
from tests.support import cell
from tests.support.agents import cast

PYTHON_MEMBERS = {
    "Client": "open",
    "client": "create resume sessions latest harness",
    "session": "id prompt compose command interrupt interrupt_and_send carry_on follow result view info rename spend"
    " answer",
    "session.queue": "edit drop",
    "session.tree": "stop pause unpause delete set_limits set_approval",
    "session.past": "fork",
    "session.harness": "entries log add approve reject roll_back",
    "session.goal": "set change pause resume clear",
    "session.autonomy": "turn_on turn_off",
    "session.schedules": "add cancel",
    "Home": "at locate",
    "Result": "outcome text spend limit gates exit_code",
    "View": "info events draft queue spend limits question",
    "SessionInfo": "id name parent_id state needs_user cwd model thinking created updated",
    "Spend": "usage cost requests",
    "Usage": "input output cache_read cache_write total",
    "Draft": "activity thinking text output",
    "InboxItem": "id body",
    "Version": "entry_id lesson scope status",
    "Refinement": "id name status edits",
    "Schedule": "id instruction label next_run",
    "Event": "id parent_id session_id time body",
    "AssistantMessage": "text calls",
}
"""What docs/python.md offers. Any other dataclass that is exported is public with all of its fields."""

_KERNEL_CELL = """
job, child, calls = bash("true", background=True), await rlm("Wait."), {}
await job, await child.result()
preloaded = [name for name, each in get_ipython().user_ns_hidden.items() if "repl" in str(getattr(each, "__module__", ""))]
for name in (*preloaded, "rlm.harness", "job", "child"):
    holder = eval(name)
    members = {f"{name}.{each}": getattr(holder, each) for each in dir(holder) if each[0] != "_"}
    for path, each in {name: holder, **members}.items():
        calls[path] = of_call(each.__call__ if path == "rlm" else each) if callable(each) else "attribute"
import json
json.dump(calls, open("calls.json", "w"))
"""
_JSON_TYPES = {int: "number", float: "number", str: "string", bool: "boolean", list: "array", dict: "object"}
_KEYED_BY_DATA = (".harness", ".files")


def of_commands():
    facts = {}
    for words in ([], *([name] for name in SUBCOMMANDS), *([name, verb] for name in VERBS for verb in VERBS[name])):
        command, actions = " ".join(["prime-tui", *words]), grammar_of(words)[0]
        positionals = [each for each in actions if not each.option_strings]
        names = {each: each.option_strings or [f"${positionals.index(each) + 1}"] for each in actions}
        needed = [names[each][-1] for each in actions if each.required and each.nargs not in ("?", "*")]
        facts[command] = f"only {' '.join(needed) or 'nothing'} required"
        for action in actions:
            takes = {0: "switch", "*": "values", "+": "values"}.get(action.nargs, "value")
            takes += ", repeatable" * ("Append" in type(action).__name__)
            fact = one_of(action.choices) if action.choices else takes
            facts |= {f"{command} {name}": fact for name in names[action] if action.dest != "help"}
    return facts


def of_shape(kind, path="", *, is_input):
    """Each key of the JSON or TOML that the codec makes of an annotation."""
    members = [each for each in _members(kind) if each is not types.NoneType]
    if len(members) > 1:
        shapes = [of_shape(each, f"{path}({each.tag})", is_input=is_input) for each in members]
        return {name: fact for shape in shapes for name, fact in shape.items()}
    [inner], is_null = members, not is_input and types.NoneType in _members(kind)
    if get_origin(inner) is tuple:
        return of_shape(get_args(inner)[0], f"{path}[]", is_input=is_input)
    if get_origin(inner) is dict:
        return of_shape(get_args(inner)[1], f"{path}.NAME", is_input=is_input)
    if not dataclasses.is_dataclass(inner):
        return {path: of_type(inner) + " or null" * is_null}
    fields, hints = dataclasses.fields(inner), get_type_hints(inner)
    needed = [each.name for each in fields if each.default is each.default_factory]
    facts = {path or "top level": f"only {' '.join(needed) or 'nothing'} required"} if is_input else {}
    for each in fields:
        facts |= of_shape(hints[each.name], f"{path}.{each.name}".lstrip("."), is_input=is_input)
    return facts


def of_values(**values):
    """Each path in some JSON values, with the types that were found there."""
    found = defaultdict(set)

    def walk(value, path):
        if isinstance(value, list) and value:
            for item in value:
                walk(item, f"{path}[]")
        elif isinstance(value, dict) and not path.endswith(_KEYED_BY_DATA):
            for key, item in value.items():
                walk(item, f"{path}.{key}")
        else:
            found[path] |= set() if value is None else {_JSON_TYPES[type(value)]}

    for name, value in values.items():
        walk(value, name)
    return {path: " or ".join(sorted(names)) or "present" for path, names in found.items()}


def of_call(function):
    """Self-contained, since it also runs in a kernel."""
    import inspect

    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    text = str(inspect.Signature(parameters)).replace("<factory>", "...")
    return "async " * inspect.iscoroutinefunction(function) + text


async def of_kernel_calls(session, model, project):
    """All that a real kernel has preloaded."""
    model.otherwise = cast(root=[cell(inspect.getsource(of_call) + _KERNEL_CELL)])
    await session.prompt("go")
    await session.result()
    assert (project / "calls.json").exists(), model.last.results
    return json.loads((project / "calls.json").read_text())


def of_member(owner, name):
    """A method or an attribute of an object, or a field or a property of a dataclass."""
    member = getattr(owner, name, None)
    if inspect.ismethod(member):
        return f"{of_call(member)} -> {_spelt(inspect.signature(member).return_annotation)}"
    if isinstance(member, property):
        return of_type(get_type_hints(member.fget)["return"])
    return of_type(get_type_hints(owner)[name]) if isinstance(owner, type) else type(getattr(owner, name)).__name__


def of_type(kind):
    if get_origin(kind) is Literal:
        return one_of(get_args(kind))
    return one_of(map(_spelt, _members(kind))) if len(_members(kind)) > 2 else _spelt(kind)


def one_of(words):
    return f"one of {' '.join(words)}"


def _spelt(kind):
    if isinstance(kind, str):
        return kind
    if get_origin(kind) is Literal:
        return "str"
    if len(members := _members(kind)) > 1:
        return " or ".join(map(_spelt, members))
    if arguments := get_args(members[0]):
        return f"{get_origin(members[0]).__name__}[{', '.join(map(_spelt, arguments))}]"
    return {None: "None", types.NoneType: "None", ...: "..."}.get(members[0]) or members[0].__name__


def _members(kind):
    members = get_args(kind) if get_origin(kind) in (Union, types.UnionType) else [kind]
    return [get_args(each)[0] if get_origin(each) is Annotated else each for each in members]
