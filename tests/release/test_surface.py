"""All that surface/ lists keeps working. To add what is new before a release, run this file with PIN=1."""

import dataclasses
import json
import os
import re
import signal
import subprocess
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

from prime_tui import api, extensions
from prime_tui.api.slash_commands import COMMANDS
from prime_tui.cli import dispatch
from prime_tui.cli.arguments.parser import MODES
from prime_tui.core.config import Config
from prime_tui.core.thinking import THINKING_LEVELS
from prime_tui.evals import generators, task_file
from prime_tui.kernel.launcher import Launchers
from prime_tui.ui.themes import Palette
from tests.release import facts
from tests.release.pins import breaches, is_kept
from tests.release.stored import STORES
from tests.support import Fail, Gate, Say, cell
from tests.support.agents import cast, spawn

KERNEL_TOUR = """
open("a.txt", "w").write("old")
await edit("a.txt", "old", "new")
job = bash("echo done", background=True)
child = await rlm("task", name="kid", context={"n": 1}, thinking="low", budget_tokens=100_000)
memory = rlm.harness.create_memory("clock", "Tests need a frozen clock.")
results = {
    "bash()": await bash("cat a.txt", timeout=60),
    "await job": await job,
    "child.result()": await child.result(timeout=60),
    "rlm.list_subagents()": await rlm.list_subagents(),
    "rlm.query()": await rlm.query("one"),
    "rlm.map()": await rlm.map(["two"]),
    "rlm.find_models()": await rlm.find_models(),
    "rlm.usage()": await rlm.usage(),
    "agent_message.send()": await agent_message.send("hi", receiver_role="child", receiver_name="kid", mode="quiet"),
    "agent_message.list_agents()": await agent_message.list_agents(),
    "agent_observe.recent_messages()": await agent_observe.recent_messages("kid"),
    "history.search()": (hits := await history.search("task")),
    "history.get()": await history.get(hits[0].id),
    "history.events()": await history.events(start=0),
    "compact.status()": await compact.status(),
    "refine.wait()": await refine.wait(),
    "refine.status()": await refine.status(),
    "rlm.harness.create_memory()": memory,
    "rlm.harness.list()": rlm.harness.list("memory"),
    "rlm.harness.get()": rlm.harness.get("memory", memory.id),
    "rlm.harness.search()": rlm.harness.search("clock"),
    "rlm.harness.overview()": rlm.harness.overview(),
    "goal.create()": await goal.create("Finish."),
    "goal.get()": await goal.get(),
    "goal.complete()": await goal.complete(),
    "rlm_heartbeat.create()": await rlm_heartbeat.create("Look.", interval="5m", label="look"),
    "rlm_heartbeat.update()": await rlm_heartbeat.update("look", delivery_mode="follow_up"),
    "rlm_heartbeat.list()": await rlm_heartbeat.list(),
}
await rlm_heartbeat.delete("look")

import json
json.dump(results, open("results.json", "w"), default=vars)
"""

LISTINGS = [
    "list --all",
    "status",
    "status gated",
    "status doomed",
    "inbox --all",
    "search coffee",
    "skills",
    "extensions list",
    "models",
    "doctor",
    "schedule list",
    "harness list --session finished",
    "harness log",
    "harness show r3",
    "harness show e2",
    "harness blame r2",
    "eval tasks.jsonl",
    "harness trial r3 tasks.jsonl",
]


@pytest.fixture
def in_process(monkeypatch, capsys):
    """Runs the command without the cost of starting Python, on an event loop and with launchers of its own."""
    monkeypatch.setattr("prime_tui.runtime.base.services.Launchers", Launchers)
    monkeypatch.setattr(dispatch, "start_log", lambda _: None)
    monkeypatch.setattr("sys.stdin", None)
    return lambda *words: (dispatch.run(list(words)), capsys.readouterr().out)


def test_commands_and_flags():
    found = facts.of_commands() | {f"/{name}": "command" for name in COMMANDS}
    found |= {"prime-tui --mode": facts.one_of(MODES), "prime-tui --thinking": facts.one_of(THINKING_LEVELS)}
    assert breaches("commands", found) == []


def test_the_keys_of_config_theme_and_task_files():
    found = facts.of_shape(Config, is_input=True) | facts.of_shape(Palette, "theme file", is_input=True)
    found |= {f"task file.{key}": facts.one_of([key, *others]) for key, others in task_file._SPELLINGS.items()}
    assert breaches("config", found) == []


def test_the_fields_of_events():
    assert breaches("events", facts.of_shape(api.Body, is_input=False)) == []


def test_the_json_of_commands(stored, model, in_process, monkeypatch, tmp_path):
    stored(STORES / "0.1.0")
    monkeypatch.chdir(tmp_path / "shop")
    (tmp_path / "shop/tasks.jsonl").write_text('{"prompt": "One?", "expected": 1}')
    model.otherwise = "1"
    printed = {f"{line} --json": json.loads(in_process(*line.split(), "--json")[1]) for line in LISTINGS}
    model.will(cell("await goal.complete()"))
    *events, result = map(json.loads, in_process("--mode=json", "--autonomous-gate=true", "go")[1].splitlines())
    printed["--mode json, each event"] = [
        {key: each[key] for key in ("type", "id", "session", "time")} for each in events
    ]
    assert breaches("json", facts.of_values(**printed, **{"--mode json, the result": result})) == []


def test_exit_codes(home, project, model, in_process, monkeypatch):
    def sends(number):
        return lambda _: os.kill(os.getpid(), number) or Say("Well", gate=Gate())

    monkeypatch.chdir(project)
    model.otherwise = "Not yet."
    cases = {
        "done": ([], ["Yes."]),
        "the provider fails": ([], [Fail(400, "invalid")]),
        "a wrong flag": (["--wrong"], []),
        "a wrong model": (["--model=none/such"], []),
        "a wrong session": (["--resume=none"], []),
        "a budget is spent": (["--budget-tokens=10"], []),
        "an autonomous limit": (["--autonomous-max-turns=1"], []),
        "a cell needs approval": (["--approval=all"], [cell("1")]),
        "a gate fails": (["--autonomous-gate=false", "--autonomous-gate-retries=0"], []),
        "SIGINT": ([], [sends(signal.SIGINT)]),
        "SIGTERM": ([], [sends(signal.SIGTERM)]),
    }
    found = {}
    for name, (flags, replies) in cases.items():
        model.will(*replies)
        status, printed = in_process("--mode=json", "go", *flags)
        result = json.loads(printed.splitlines()[-1])
        assert result["exit_code"] == status
        found[name] = f"{status} {result['outcome']} {result['limit'] or ''}".strip()
    assert breaches("exit_codes", found) == []


def test_the_variables_that_a_users_commands_are_given(home, project, model, in_process, configure, monkeypatch):
    def records(name):
        return f"env > '{project.parent}/{name}.env'"

    monkeypatch.chdir(project)
    subprocess.run(["git", "init", "-q"], check=True)
    configure({"notify_command": records("notify_command"), "worktree.setup": records("worktree setup")})
    (project / "tasks.jsonl").write_text(json.dumps({"prompt": "One?", "check": records("check")}))
    model.otherwise = "1"
    assert in_process("eval", "tasks.jsonl")[0] == 0
    model.otherwise = cast(root=[spawn("kid", options=", worktree=True")])
    assert in_process("-p", "go")[0] == 0
    found = {
        f"{path.stem} ${name}": "set"
        for path in project.parent.glob("*.env")
        for name in re.findall(r"^((?:PRIME_TUI|EVAL)_\w+)=", path.read_text(), re.MULTILINE)
        if name not in os.environ
    }
    assert breaches("variables", found) == []


async def test_kernel_calls_and_their_results(session, project, model, ask):
    calls = await facts.of_kernel_calls(session, model, project)
    model.otherwise = cast(root=[cell(KERNEL_TOUR)])
    await ask(session)
    assert (project / "results.json").exists(), model.last.results
    results = json.loads((project / "results.json").read_text())
    [tool] = [each["function"] for each in model.requests[0].body["tools"]]
    calls[f"the tool {tool['name']}"] = facts.one_of(tool["parameters"]["properties"])
    assert breaches("kernel", calls | facts.of_values(**results)) == []


async def test_the_python_api(client, session):
    names = {name: getattr(api, name) for name in api.__all__}
    found = {name: "class" if isinstance(each, type) else facts.of_type(each) for name, each in names.items()}
    for name, each in names.items():
        if isinstance(each, type) and issubclass(each, Exception):
            found[name] = facts.one_of(
                base.__name__ for base in each.__mro__[:-2] if base.__name__ in (*names, "Exception")
            )
        elif dataclasses.is_dataclass(each) and (name not in facts.PYTHON_MEMBERS or each in get_args(api.Body)):
            found[name] = facts.of_call(each)
            choices = {key: hint for key, hint in get_type_hints(each).items() if get_origin(hint) is Literal}
            found |= {f"{name}.{key}": facts.of_type(hint) for key, hint in choices.items()}
    for path, members in facts.PYTHON_MEMBERS.items():
        owner = eval(path, names | {"client": client, "session": session})
        found |= {f"{path}.{name}": facts.of_member(owner, name) for name in members.split()}
    for name in ("aggregation", "retrieval", "write_suite", "Sample"):
        found[f"prime_tui.evals.generators.{name}"] = facts.of_call(getattr(generators, name))
    assert breaches("python", found) == []


def test_the_extension_api():
    found = {"Refuse": facts.one_of([extensions.Refuse.__base__.__name__])}
    for name in set(extensions.__all__) - {"Refuse"}:
        if dataclasses.is_dataclass(each := getattr(extensions, name)):
            public = (field for field in dataclasses.fields(each) if not field.name.startswith("_"))
            found |= {f"{name}.{field.name}": facts.of_type(field.type) for field in public}
            found[name] = getattr(each, "name", "class")
        else:
            found[name] = facts.of_call(each)
    assert breaches("extensions", found | {"Session.run": facts.of_call(extensions.Session.run)}) == []


@pytest.mark.parametrize(
    ("old", "kept", "broken"),
    [
        ("switch", [], ["value"]),
        ("one of a b", ["one of b c a"], ["one of a", "str"]),
        ("only $1 required", ["only nothing required"], ["only $1 --to required"]),
        ("only nothing required", [], ["only $1 required"]),
        ("present", ["string"], []),
        ("string", [], ["number", "present"]),
        ("(a, b=1)", ["(a=0, b=1)", "(a, b=1, c=2)", "(a, b=1, *, c=2)"], ["(a)", "(a, b)", "(a, b=2)", "(x, b=1)"]),
        ("(a, b=1)", [], ["(a, c=2, b=1)", "(a, *, b=1)", "(a, b=1, *, c)", "async (a, b=1)", "attribute"]),
        ("(*ids, to=None) -> int", ["(*names, to=None, by=1) -> int"], ["(to=None) -> int", "(*ids, to=None) -> str"]),
    ],
)
def test_additions_pass_and_other_changes_do_not(old, kept, broken):
    assert [new for new in (old, *kept, *broken) if is_kept(old, new)] == [old, *kept]
