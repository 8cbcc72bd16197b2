"""The reference pages say all that the code has, and nothing that it has not."""

import dataclasses
import json
import re
from typing import get_args

import pytest

from prime_tui.agent import request, request_repairs
from prime_tui.api.slash_commands import COMMANDS
from prime_tui.cli.arguments.parser import grammar_of
from prime_tui.cli.arguments.subcommands import SUBCOMMANDS, VERBS
from prime_tui.core.config import Config, GatewayConfig, HookConfig, McpConfig, ModelConfig, ProviderConfig
from prime_tui.core.events import Body, Outcome
from prime_tui.core.lessons import Check
from prime_tui.evals.run_settings import Plan
from prime_tui.harness import proposal, writes
from prime_tui.kernel import cell, output, snapshots
from prime_tui.repl import command
from prime_tui.runtime.children import messages
from prime_tui.runtime.goals import goal_state
from prime_tui.runtime.jobs import job_logs
from prime_tui.runtime.mcp import results
from prime_tui.runtime.schedules import schedule_state
from prime_tui.runtime.workspace import checkpoint_index
from prime_tui.store import prompt_history, sessions
from prime_tui.support.codec import to_plain
from prime_tui.ui.screens.agents import AgentsScreen
from prime_tui.ui.screens.changes import ChangesScreen
from prime_tui.ui.screens.inbox import InboxScreen
from prime_tui.ui.screens.refinements import RefinementsScreen
from tests.docs.pages import PAGES, ROOT, prose, rows, spans
from tests.release import facts
from tests.release.pins import pinned

FLAG = re.compile(r"(?<![\w-])--?[a-z][\w-]*")
OURS = sorted(set(PAGES) - {"reference/prime-agent", "performance"})
"""The other two name the flags of other programs."""
NAMED_TABLES = {
    "providers.NAME": ProviderConfig,
    "providers.NAME.models.ID": ModelConfig,
    "gateways.NAME": GatewayConfig,
    "mcp.NAME": McpConfig,
    "hooks": HookConfig,
}
LIMITS = {
    "`--repeats`, `--parallel`": [Plan.repeats, Plan.parallel],
    "`--run-tokens`, `--run-timeout`, `--check-timeout`": [Plan.run_tokens, Plan.run_seconds, Plan.check_seconds],
    "A session's name": [sessions.MAX_NAME],
    "A message between agents": [messages.MAX_MESSAGE],
    "A child's answer in its parent's prompt": [request.MAX_ANSWER],
    "A goal; a schedule's text": [goal_state.MAX_OBJECTIVE, schedule_state.MAX_INSTRUCTION],
    "Schedules of one session": [schedule_state.MAX_PER_SESSION],
    "A lesson's title; text; code": [writes.MAX_TITLE, writes.MAX_CONTENT, writes.MAX_CODE],
    "Lessons changed by one /refine": [proposal.MAX_EDITS],
    "Images of one cell; of one request": [
        cell.MAX_IMAGES,
        request_repairs.MAX_IMAGES,
        request_repairs.MAX_IMAGE_BYTES,
    ],
    "A cell's output file": [output.SPILL_LIMIT],
    "`bash(...).output`": [command.KEPT_BYTES],
    "A job's log": [job_logs.MAX_LOG_BYTES, job_logs._KEPT_ON_TRIM],
    "An MCP result": [results.MAX_RESULT_BYTES],
    "Snapshots kept for a rewind": [snapshots.PINNED],
    "A snapshot from a gateway": [snapshots._REMOTE_LIMIT_MB * 1e6],
    "Checkpoints: files; one file": [checkpoint_index.MAX_FILES, checkpoint_index.MAX_FILE_BYTES],
    "Prompt history": [prompt_history.KEPT],
}


def flags_of(*words):
    return {flag for action in grammar_of(list(words))[0] for flag in action.option_strings} - {"-h", "--help"}


def commands():
    return [[name, *verb] for name in SUBCOMMANDS for verb in [[each] for each in VERBS.get(name, ())] or [[]]]


def test_every_command_is_listed_with_its_flags():
    run_flags = " ".join(row[0] for row in rows("reference/commands", "RUN-FLAGS"))
    listed = {"": set(FLAG.findall(" ".join(row[0] for row in rows("reference/commands", "Flags"))))}
    for usage, _ in rows("reference/commands", "Commands") + rows("reference/commands", "Commands for lessons"):
        words = usage.strip("`").split()
        name = " ".join(words[: 1 + (words[0] in VERBS)])
        listed[name] = set(FLAG.findall(usage.replace("RUN-FLAGS", run_flags)))
    assert listed == {" ".join(words): flags_of(*words) for words in [[], *commands()]}


def test_no_page_names_a_flag_or_a_slash_command_that_does_not_exist():
    named = {each.split()[0] for page in OURS for each in spans(prose(page)) if each.strip()}
    flags = {"--help", "--autonomous-…"}.union(*(flags_of(*words) for words in [[], *commands()]))
    assert {each for each in named if re.match(r"--\w", each)} - flags == set()
    folders = {"/run", "/tmp", "/review", "/commit"}  # The last two are examples of a user's own commands.
    assert {each for each in named if re.fullmatch(r"/[a-z]+", each)} - folders == {f"/{name}" for name in COMMANDS}


def test_every_slash_command_is_listed():
    table = [line for line in prose("reference/slash-commands").splitlines() if line.startswith("| `")]
    listed = {each.split()[0] for line in table for each in spans(line.split(" | ")[0])}
    assert listed == {f"/{name}" for name in COMMANDS} | {"/skill:NAME"}


def test_the_table_of_defaults_has_every_key_and_its_value():
    listed, table = {}, ""
    for keys, defaults, _ in rows("reference/configuration", "Settings"):
        if keys.startswith("**"):
            table = keys.strip("*`[]")
        else:
            values = defaults.split("; ") * len(spans(keys))
            listed |= {(table, key): value for key, value in zip(spans(keys), values, strict=False)}
    tables = {"": Config, **NAMED_TABLES}
    tables |= {f.name: type(f.default) for f in dataclasses.fields(Config) if dataclasses.is_dataclass(f.default)}
    fields = {(name, each.name): each for name, kind in tables.items() for each in dataclasses.fields(kind)}
    elsewhere = {("", name.split(".")[0]) for name in tables}
    elsewhere |= {("providers.NAME", name) for name in ("models", *to_plain(ModelConfig()))}
    assert set(listed) == set(fields) - elsewhere
    for key, text in listed.items():
        match default := fields[key].default:
            case bool() | str():
                assert text == f"`{json.dumps(default).strip(chr(34))}`", key
            case int() | float():
                assert text.removesuffix(" s") == f"{default:,}".removesuffix(".0"), key
            case _:
                assert not re.match(r"[\d`]", text), key
                assert (text == "required") == (default is fields[key].default_factory), key


def test_the_tables_of_limits_have_their_values():
    def numbers(text):
        return [int(n.replace(",", "")) * (1e6 if unit else 1) for n, unit in re.findall(r"(\d[\d,]*)( MB)?", text)]

    table = rows("reference/evals", "Limits") + rows("reference/limits", "Fixed limits")
    assert {what: numbers(limit) for what, limit, *_ in table} == LIMITS


async def test_every_kernel_call_is_listed_with_its_signature(session, model, project):
    listed = {}
    for call in (each for row in rows("reference/kernel", "Calls") for each in spans(row[0])):
        is_async, name, parameters = re.fullmatch(r"(await )?([\w.]+)(\(.*\))", call).groups()
        for kind in ("memory", "prompt_note", "subagent"):
            listed[name.replace("KIND", kind)] = "async " * bool(is_async) + parameters
    calls = await facts.of_kernel_calls(session, model, project)
    assert listed | dict.fromkeys(["rlm.run", "rlm.spawn"], listed["rlm"]) == {
        name: fact for name, fact in calls.items() if fact != "attribute"
    }


def test_every_event_is_listed_with_its_fields():
    listed = {}
    for types, fields in rows("reference/json", "Events"):
        each_its_own = re.sub(r"\(.*?\)", "", fields).split(";")
        listed |= {name: set(spans(text)) for name, text in zip(spans(types), each_its_own, strict=False)}
    for kind in get_args(Body):
        assert listed.get(kind.tag) == {each.name for each in dataclasses.fields(kind)}, kind.tag
    assert listed["outcome"] == set(get_args(Outcome))
    assert listed["result"] | {"type"} == fields_printed_by(r"--mode json, the result\.")


def test_the_fields_of_listings_are_those_that_are_pinned():
    listed = {spans(line)[0]: set(spans(fields)) for line, fields in rows("reference/json", "Listings")}
    listed["status"] |= listed["list"]
    assert listed.pop("status SESSION") | listed["status"] == fields_printed_by(r"status gated --json\.")
    for name, fields in listed.items():
        assert fields == fields_printed_by(rf"{name} .*--json\[\]\.")


def fields_printed_by(pattern):
    """test_surface.py checks the pin against the commands themselves."""
    return {found[1] for path in pinned("json") if (found := re.match(rf"{pattern}(\w+)", path))}


def test_every_finding_of_the_guard_is_explained():
    named = {each for row in rows("reference/lessons", "The guard") for each in spans(row[0])}
    assert named == {*get_args(Check), "risky", "all", "none"}


@pytest.mark.parametrize(
    ("heading", "screen"),
    [
        ("The Agents View", AgentsScreen),
        ("The Inbox", InboxScreen),
        ("Changes", ChangesScreen),
        ("Refinements", RefinementsScreen),
    ],
)
def test_every_letter_that_a_screen_binds_is_listed(heading, screen):
    listed = {key for row in rows("reference/keys", heading) for key in spans(row[0]) if key.isalpha()}
    bound = {key for binding in screen.BINDINGS for key in binding.key.split(",")}
    assert listed == {key for key in bound if len(key) == 1 and key.isalpha()}


def test_the_guide_and_the_task_pages_take_half_an_hour_to_read():
    for_other_readers = {"README", "architecture", "compatibility", "performance", "research"}
    pages = [path for page, path in PAGES.items() if "/" not in page and page not in for_other_readers]
    assert sum(len(path.read_text().split()) for path in pages) <= 6500


def test_every_link_and_path_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)}

    names, linked = {path.resolve(): page for page, path in PAGES.items()}, set()
    for page, path in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", prose(page)):
            file = (path.parent / target if target else path).resolve()
            assert file.exists(), (page, target)
            assert not anchor or anchor in anchors(names[file]), (page, target, anchor)
            linked |= {names.get(file)} if page in ("README", "reference/README") else set()
    assert set(PAGES) - linked == {"README"}
    for name in spans(prose("architecture") + prose("compatibility")):
        if re.fullmatch(r"[\w/]+(/|\.py|\.tcss)", name):
            assert (ROOT / name).exists() or (ROOT / "prime_tui" / name).exists(), name
