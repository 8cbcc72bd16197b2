"""The one table of slash commands, and the one parser. Every front end, completion and help read them.

A line becomes one of three things: a command for the session's inbox, which can be queued; a `Change`, which
`slash_changes.apply` makes at once; or a `ScreenCommand`, which shows or asks something.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

from prime_tui.api.questions import is_an_answer
from prime_tui.api.session import Session
from prime_tui.api.slash_changes import AUTONOMY_SETTINGS, LIMITS, Change
from prime_tui.core import commands, prompt_commands
from prime_tui.core.config import Approval
from prime_tui.core.events import Compact
from prime_tui.core.thinking import THINKING_LEVELS, thinking_level
from prime_tui.support.errors import UsageError, suggest

ScreenAction = Literal[
    "agents", "budget", "clear heartbeats", "clone", "context", "copy", "diff", "edit goal", "extensions", "fork",
    "goal", "help", "jobs", "learn", "login", "model", "new", "quit", "refinements", "resume", "rewind", "schedules",
    "skills", "theme", "thinking", "tree", "trust", "undo", "usage",
]  # fmt: skip


@dataclass(frozen=True)
class ScreenCommand:
    action: ScreenAction
    argument: str = ""


InboxCommand = commands.Command | Compact
Parsed = InboxCommand | Change | ScreenCommand


@dataclass(frozen=True)
class SlashCommand:
    usage: str
    """An argument in brackets is optional. One in small letters, as in `/diff [all]`, is typed as it stands."""
    summary: str
    meaning: ScreenAction | Callable[[str], Parsed | None] | None = None
    """An action of the screen, or a parser that returns None for a wrong argument.

    Without either, the runtime feature that offers this name gets the argument, and editors list the command too.
    """
    choices: Sequence[str] = ()
    in_editors: bool = False

    @property
    def name(self) -> str:
        return self.usage.split()[0].removeprefix("/")

    @property
    def argument(self) -> str:
        return self.usage.partition(" ")[2].strip("[]")

    @property
    def needs_argument(self) -> bool:
        return bool(self.argument) and not self.usage.endswith("]")

    @property
    def completions(self) -> Sequence[str]:
        return [self.argument] if self.argument.islower() else self.choices

    def parse(self, argument: str) -> Parsed:
        has_placeholder = self.argument != self.argument.lower()
        fits = (has_placeholder or argument == self.argument) if argument else not self.needs_argument
        if fits and self.meaning is None:
            return commands.FeatureCommand(self.name, argument)
        if fits and isinstance(self.meaning, str):
            return ScreenCommand(self.meaning, argument)
        if fits and callable(self.meaning) and (parsed := self.meaning(argument)):
            return parsed
        forms = f"/{self.name}, or /{self.name} {self.argument}" if self.usage.endswith("]") else self.usage
        raise UsageError(f"Write it as {forms}")


async def parse_in(session: Session, line: str) -> Parsed | None:
    """Like `parse`, with the user's own commands too. The owner fills in a prompt command as it delivers it."""
    name, argument = prompt_commands.split(line)
    if not name or name in COMMANDS or name.startswith("skill:"):
        return parse(line)
    if name.startswith(("mcp:", "mcp__")):
        return None
    if own := (offered := await session.extensions.commands(afresh=True)).get(name):
        return None if own.is_prompt else commands.FeatureCommand(name, argument)
    return parse(line, offered)


def parse(line: str, also_known: Iterable[str] = ()) -> Parsed | None:
    """None for a prompt. Raises UsageError for a command that is unknown or wrongly written."""
    if line.startswith("!") and line[1:].strip():
        return commands.RunShell(line[1:].strip())
    name, argument = split(line)
    if name and name not in COMMANDS:
        hint = suggest(f"/{name}", (f"/{each}" for each in (*COMMANDS, *also_known)))
        hint = hint or " /help lists them, and /extensions your own."
        raise UsageError(f"There is no command /{name}.{hint}")
    return COMMANDS[name].parse(argument) if name else None


def split(line: str) -> tuple[str, str]:
    """A command's name and argument. Both are empty for a prompt, such as `/skill:tidy` or `/tmp is full`."""
    name, argument = prompt_commands.split(line)
    is_path = name not in COMMANDS and argument and os.path.exists(f"/{name}")
    return ("", "") if is_path or name.startswith("skill:") else (name, argument)


async def parse_for_inbox(session: Session, line: str) -> InboxCommand | None:
    """Where a line can only be stored: the queue, a reply from a list, and `prime-tui send`."""
    parsed = await parse_in(session, line)
    if parsed is None or isinstance(parsed, InboxCommand):
        return parsed
    raise UsageError(f"/{split(line)[0]} cannot be sent or queued as it is. Run it in the chat, with Enter.")


async def send_line(session: Session, line: str, *, queued: bool) -> None:
    if command := await parse_for_inbox(session, line):
        await session.command(command, queued=queued)
    elif not queued and (asked := (await session.view(limit=0)).question) and is_an_answer(asked[1], line):
        await session.questions.answer(line, asked[0])
    else:
        await session.prompt(line, "follow_up" if queued else "steer")


GOAL_USAGE = "/goal TEXT sets one. /goal pause, resume, edit, budget 5m and clear change it."


def _goal(argument: str) -> Parsed:
    match argument.split(maxsplit=1):
        case [] | ["status"]:
            return ScreenCommand("goal")
        case ["pause"]:
            return Change("pause goal")
        case ["resume"]:
            return Change("resume goal")
        case ["clear"]:
            return Change("clear goal")
        case ["edit"]:
            return ScreenCommand("edit goal")
        case ["edit", text]:
            return Change("edit goal", text)
        case ["budget"]:
            raise UsageError(GOAL_USAGE)
        case ["budget", amount] if len(amount.split()) == 1:
            return Change("goal budget", amount)
    return Change("set goal", argument)


def _heartbeat(argument: str) -> Parsed:
    match argument:
        case "" | "status":
            return ScreenCommand("schedules")
        case "pause" | "resume":
            return Change("pause heartbeats" if argument == "pause" else "resume heartbeats")
        case "clear":
            return ScreenCommand("clear heartbeats")
    return Change("add heartbeat", argument)


def _refine(argument: str) -> Parsed:
    match argument.split(maxsplit=1):
        case ["--project" | "--global" as flag, *rest]:
            return commands.Refine("".join(rest), "global" if flag == "--global" else "project")
    return commands.Refine(argument)


def _jobs(argument: str) -> Parsed | None:
    if found := re.fullmatch(r"kill\s+(\d{1,15})", argument):
        return commands.KillJob(int(found[1]))
    return None if argument else ScreenCommand("jobs")


def _model(name: str) -> Parsed:
    return commands.SetModel(name) if name else ScreenCommand("model")


def _thinking(level: str) -> Parsed:
    return commands.SetThinking(thinking_level(level)) if level else ScreenCommand("thinking")


def _budget(limits: str) -> Parsed:
    return Change("limits", limits) if limits else ScreenCommand("budget")


def _allow(argument: str) -> Parsed:
    return commands.Approve("allow_all" if argument else "allow")


_ROWS = [
    SlashCommand("/agents", "list the agents beside this one", "agents"),
    SlashCommand("/allow [all]", "run the cell that waits for approval, or all from now on", _allow),
    SlashCommand(
        "/approval MODE",
        "which cells wait for you: all, risky or off",
        partial(Change, "approval"),
        get_args(Approval),
        in_editors=True,
    ),
    SlashCommand(
        "/autonomous [SETTING]",
        "keep working unprompted: on, off, gate CMD, protect GLOB, turns N…",
        partial(Change, "autonomy"),
        AUTONOMY_SETTINGS,
    ),
    SlashCommand("/btw QUESTION", "ask on the side, without disturbing the agent", commands.Btw, in_editors=True),
    SlashCommand("/budget [LIMITS]", "change the tree's limits, and resume it", _budget, [*LIMITS, "resume", "off"]),
    SlashCommand("/clone [NAME]", "start a new session from here", "clone"),
    SlashCommand("/compact [INSTRUCTIONS]", "fold the older conversation into a summary", Compact, in_editors=True),
    SlashCommand("/context", "what fills the model's window", "context"),
    SlashCommand("/copy", "copy the last answer", "copy"),
    SlashCommand("/deny [REASON]", "refuse the cell that waits for approval", partial(commands.Approve, "deny")),
    SlashCommand("/diff [all]", "what the last prompt, or the session, changed", "diff"),
    SlashCommand("/extensions", "list your commands, specs, extensions and hooks", "extensions"),
    SlashCommand("/fork", "start a new session from an earlier point", "fork"),
    SlashCommand(
        "/goal [TEXT]",
        "go on until this is met; or pause, resume, edit, budget, clear",
        _goal,
        ["pause", "resume", "edit", "budget", "clear"],
        in_editors=True,
    ),
    SlashCommand(
        "/heartbeat [WHEN TEXT]",
        "send TEXT at set times, as in: every 10m check CI",
        _heartbeat,
        ["pause", "resume", "clear"],
    ),
    SlashCommand("/help", "list every key and command", "help"),
    SlashCommand("/interrupt", "end this run; children and jobs go on", lambda _: commands.Interrupt()),
    SlashCommand("/jobs [kill ID]", "list, tail and kill background jobs", _jobs),
    SlashCommand(
        "/kernel restart", "start a new kernel; jobs go on", lambda _: commands.RestartKernel(), in_editors=True
    ),
    SlashCommand("/learn [TASKS]", "study this project's history, and test the lessons; or stop", "learn", ["stop"]),
    SlashCommand("/login", "add a key or a local server", "login"),
    SlashCommand("/model [PROVIDER/ID]", "change this session's model", _model, in_editors=True),
    SlashCommand("/name NAME", "rename this session", partial(Change, "rename")),
    SlashCommand("/new [NAME]", "start another session here", "new"),
    SlashCommand("/pause", "hold this agent and its descendants; enter goes on", partial(Change, "pause")),
    SlashCommand(
        "/plan [TASK]", "only read, until you approve a plan; or off", partial(Change, "plan"), ["off"], in_editors=True
    ),
    SlashCommand("/quit", "leave; running work goes on", "quit"),
    SlashCommand(
        "/refine [INSTRUCTIONS]",
        "learn from this session, in the background",
        _refine,
        ["--project", "--global"],
        in_editors=True,
    ),
    SlashCommand("/refinements", "review, approve and roll back what was learned", "refinements"),
    SlashCommand("/resume [SESSION]", "open an earlier session", "resume"),
    SlashCommand("/rewind", "go back to a prompt; it can restore files and variables", "rewind"),
    SlashCommand("/schedules", "list and edit every heartbeat and schedule", "schedules"),
    SlashCommand("/skills", "list the skills, and their problems", "skills"),
    SlashCommand(
        "/stop", "end this run, its jobs, and the agents below it", lambda _: commands.Stop(), in_editors=True
    ),
    SlashCommand("/theme [NAME]", "change the colours", "theme"),
    SlashCommand("/thinking [LEVEL]", "change how hard the model thinks", _thinking, THINKING_LEVELS, in_editors=True),
    SlashCommand("/tree", "browse every branch, and go on from any point", "tree"),
    SlashCommand("/trust [no]", "use this project's config, skills, hooks and environment", "trust"),
    SlashCommand("/undo [merge]", "undo the last merge, rewind or move", "undo"),
    SlashCommand("/usage", "tokens, cache, cost and time, by agent", "usage"),
]
COMMANDS = {each.name: each for each in sorted(_ROWS, key=lambda each: each.name)}
