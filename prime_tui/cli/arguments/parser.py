"""Parsing the command line, and telling a prompt from a command."""

import argparse
import contextlib
import copy
import functools
import itertools
import shlex
from typing import Any, NoReturn

from prime_tui.cli.arguments.agent_flags import add_agent_arguments, whole_number
from prime_tui.cli.arguments.eval_flags import add_eval_arguments, add_versus_arguments
from prime_tui.cli.arguments.subcommands import SUBCOMMANDS, VERBS, Subcommand
from prime_tui.core.config import AutonomyConfig
from prime_tui.support.errors import UsageError, nearest, suggest
from prime_tui.support.quantities import parse_amount, parse_duration

AUTONOMY_LIMITS = ("gate_retries", "gate_timeout_ms", "max_continuations", "max_turns", "max_tokens", "timeout_ms")
MODES = ("text", "json", "acp")
_RESERVED = [name for name, each in SUBCOMMANDS.items() if not each.may_be_prompt]


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")

    def read(self, words: list[str]) -> argparse.Namespace:
        flags, literal = _split_at_dashes(words)
        if "--versus" in flags[:-1]:  # Its value is flags, which argparse would take for our own.
            place = flags.index("--versus")
            flags = [*flags[:place], f"--versus={flags[place + 1]}", *flags[place + 2 :]]
        arguments, unknown = self.parse_known_intermixed_args(flags)
        if unknown and unknown[0].startswith("-"):
            flag, known = unknown[0].partition("=")[0], [each for each in self._option_string_actions if len(each) > 2]
            raise UsageError(f"There is no option {flag}.{suggest(flag, known) or f' See {self.prog} --help.'}")
        if unknown or (literal and "words" not in arguments):
            raise UsageError(f"{self.prog} does not take {(unknown + literal)[0]!r}. See {self.prog} --help.")
        arguments.literal = literal
        return arguments


def parse(words: list[str]) -> argparse.Namespace:
    if not words or words[0] not in SUBCOMMANDS:
        return parse_prompt(words)
    try:
        return _parse_verb(words[0], words[1:]) if words[0] in VERBS else _subcommand_parser(words[0]).read(words[1:])
    except UsageError:
        if SUBCOMMANDS[words[0]].may_be_prompt and not _is_half_a_command(words):
            with contextlib.suppress(UsageError):
                return parse_prompt(words)
        raise


def _is_half_a_command(words: list[str]) -> bool:
    """`extensions install` lacks its argument, while `extensions are slow` is a prompt, and so is either with -p."""
    is_headless = any(word.partition("=")[0] in ("-p", "--print", "--mode") for word in words)
    if words[0] not in VERBS or is_headless:
        return False
    has_flag = any(word.startswith("-") for word in words)
    longest = 3 if words[0] in ("convert", "arc") else 2  # `convert oolong rows.jsonl` lacks only its -o.
    return (
        len(words) == 1
        or words[1] in ("-h", "--help")
        or (words[1] in VERBS[words[0]] and (len(words) <= longest or has_flag))
    )


def parse_prompt(words: list[str]) -> argparse.Namespace:
    parser = _main_parser()
    _refuse_misplaced_subcommand(parser, words)
    arguments = parser.read(words)
    if arguments.words and not arguments.print:
        _refuse_mistyped_subcommand(arguments.words)
    return arguments


def parse_versus(arguments: argparse.Namespace) -> argparse.Namespace:
    """The arguments of `eval`, changed by its --versus."""
    add_versus_arguments(parser := _Parser(prog="prime-tui eval", add_help=False))
    try:
        changed, unknown = parser.parse_known_args(shlex.split(arguments.versus), copy.copy(arguments))
    except ValueError as error:
        raise UsageError(f"--versus cannot be read: {str(error).lower()}.") from None
    if unknown:
        raise UsageError(f"--versus does not take {unknown[0]!r}. It takes {', '.join(parser._option_string_actions)}.")
    return changed


def grammar_of(words: list[str]) -> tuple[list[argparse.Action], list[str]]:
    """The arguments of the command that these words begin with, and the words after its name."""
    match words:
        case [command, verb, *rest] if verb in VERBS.get(command, ()):
            return _verb_parser(command, verb)._actions, rest
        case [command, *rest] if command in SUBCOMMANDS:
            return _subcommand_parser(command)._actions, rest
    return _main_parser()._actions, words


def asks_for_json(words: list[str]) -> bool:
    """Decided without parsing, because JSON mode owes a result line even for a wrong flag."""
    flags, _ = _split_at_dashes(words)
    return "--mode=json" in flags or ("--mode", "json") in itertools.pairwise(flags)


def _split_at_dashes(words: list[str]) -> tuple[list[str], list[str]]:
    """Everything after `--` is text, even if it looks like a flag or a subcommand."""
    return (words[: words.index("--")], words[words.index("--") + 1 :]) if "--" in words else (words, [])


def _refuse_misplaced_subcommand(parser: _Parser, words: list[str]) -> None:
    """After an option, words that make a whole command are a slip. `--model M list the tests` is still a prompt."""
    flags, _ = _split_at_dashes(words)
    arguments, unknown = parser.parse_known_intermixed_args(flags)
    rest = [*arguments.words, *unknown]
    name = next((word for word in rest if not word.startswith("-")), "")
    if name not in _RESERVED or arguments.print or arguments.mode:
        return
    # Options may also stand among the command's words, and be its own or the main command's.
    if _is_command(words[words.index(name) :]) or _is_command([*rest[rest.index(name) :], *words[len(flags) :]]):
        raise UsageError(
            f"`{name}` is a command, and a command comes first, before any option: see prime-tui {name} --help. "
            f"To send these words as a prompt, put -- before {name!r}."
        )


def _is_command(words: list[str]) -> bool:
    try:
        parse(words)
    except UsageError:
        return False
    return True


def _refuse_mistyped_subcommand(words: list[str]) -> None:
    first = words[0]
    if len(words) <= 3 and first.isalpha() and (meant := nearest(first, [*_RESERVED, "help"], cutoff=0.74)):
        meant = "--help" if meant == "help" else meant
        raise UsageError(f"Did you mean `prime-tui {meant}`? To send {first!r} as a prompt, put -- before it.")


def _mode(word: str) -> str:
    if word not in MODES:
        raise UsageError(f"There is no mode {word!r}.{suggest(word, MODES)}")
    return word


def _listing(table: dict[str, Subcommand], width: int) -> str:
    return "commands:\n" + "\n".join(f"  {name:<{width}}{each.summary}" for name, each in table.items())


def _main_parser() -> _Parser:
    parser = _Parser(
        prog="prime-tui",
        usage="prime-tui [OPTIONS] [PROMPT] [@FILE ...]\n       prime-tui COMMAND ...",
        description="A terminal agent for coding and research, whose only tool is a persistent IPython kernel.",
        epilog=_listing(SUBCOMMANDS, 22),
    )
    parser.set_defaults(command=None, handler=None)
    add = parser.add_argument
    add("words", nargs="*", metavar="PROMPT", help="the first prompt; @FILE attaches a file")
    add("-p", "--print", action="store_true", help="no screen: work until done and print the answer")
    add("--mode", type=_mode, metavar="|".join(MODES), help="json: -p with one event per line; acp: serve an editor")
    add("-c", "--continue", dest="latest", action="store_true", help="continue this project's last session")
    add("-r", "--resume", metavar="SESSION", help="continue a session: a name, an id or its start")
    add("--name", help="name the session")
    add_agent_arguments(parser)
    add("--cwd", metavar="DIR", help="work there; with -r, move the session there")
    add("--trust-project", action="store_true", help="use the project's config, skills, hooks and environment")
    add("--no-harness", action="store_true", help="use nothing that was learned, and learn nothing")
    add("--approval", choices=("off", "risky", "all"), help="which cells wait for you")
    add("--sandbox", action="store_true", help="confine kernels and all that they start, with bubblewrap")
    add("--plan", action="store_true", help="only read, until you have approved a plan")
    add("--gateway", metavar="URL", help="run kernels on a Jupyter Server, by address or by its name in the config")
    add("--context", metavar="FILE", help="bind a file or folder to the kernel variable `context`")
    add("--max-requests", type=whole_number, metavar="N", help="how many requests may be in flight (8)")
    add("--budget-tokens", type=whole_number, metavar="N", help="for the whole tree, as in 500k or 2m")
    add("--budget-usd", type=parse_amount, metavar="X", help="for the whole tree")
    add("--goal", metavar="TEXT", help="go on until the agent has met this")
    add("--goal-token-budget", type=whole_number, metavar="N", help="for it and its descendants (20m)")
    add("--autonomous", action="store_true", help="go on unprompted, within limits; implied by the flags below")
    repeatable = functools.partial(add, action="append")
    repeatable("--autonomous-gate", dest="gates", metavar="CMD", help="must pass before it may finish; repeatable")
    repeatable("--autonomous-protect", dest="protect", metavar="GLOB", help="files that must not change; repeatable")
    for name in AUTONOMY_LIMITS:
        flag, default = f"--autonomous-{name.replace('_', '-')}", getattr(AutonomyConfig, name)
        add(flag, dest=name, type=whole_number, metavar="N", help=f"({default:,})")
    add("--wait-for-quota", action="store_true", help="with -p: wait for a used-up quota to reset")
    add("--version", action="store_true", help="print the version")
    return parser


def _subcommand_parser(name: str) -> _Parser:
    parser = _Parser(prog=f"prime-tui {name}", description=SUBCOMMANDS[name].summary)
    parser.set_defaults(command=name, handler=SUBCOMMANDS[name].handler)
    add = parser.add_argument
    if name in ("attach", "answer", "diff", "merge", "send", "stop", "rename", "delete", "status", "export"):
        add("session", metavar="SESSION", nargs="?" if name == "status" else None, help="a name, an id or its start")
    if name in ("list", "inbox", "models", "status", "doctor", "search", "skills"):
        add("--json", action="store_true", help="print JSON")
    match name:
        case "list":
            add("--all", action="store_true", help="every project's sessions, and their children")
        case "inbox":
            add("--all", action="store_true", help="every project's entries")
            settle = functools.partial(parser.add_mutually_exclusive_group().add_argument, metavar="ENTRY")
            settle("--allow", help="run the cell that waits; ENTRY is an id from the list, or a session")
            settle("--deny", help="refuse that cell")
            settle("--retry", help="have an agent that failed or is blocked go on")
            settle("--raise", nargs=2, metavar=("ENTRY", "AMOUNT"), help="set a spent budget to AMOUNT, and go on")
            settle("--dismiss", help="take it off the list")
        case "answer":
            add("words", metavar="TEXT", nargs="*", help="an option, its number, or any words; for a plan, `approve`")
        case "diff":
            parser.set_defaults(words=[])  # It takes paths only after --.
            parser.usage = "%(prog)s SESSION [--stat] [-- PATH ...]"
            add("--stat", action="store_true", help="list the files, with their line counts")
        case "merge":
            parser.set_defaults(words=[])
            parser.usage = "%(prog)s SESSION [OPTIONS] [-- PATH ...]"
            settle = functools.partial(parser.add_mutually_exclusive_group().add_argument)
            settle("--markers", action="store_true", help="take conflicts too, with markers")
            settle("--keep", choices=("parent", "child"), help="the side that wins each conflict")
            settle("--resolve", action="store_true", help="have the child settle the conflicts first")
            add(
                "--commit",
                nargs="?",
                const="",
                metavar="MESSAGE",
                help="commit it too; with no message, one is drafted",
            )
        case "demo":
            add("--swarm", action="store_true", help="supervise fifty agents instead")
        case "send":
            add("words", metavar="TEXT", nargs="*")
            add("--follow-up", action="store_true", help="deliver it when the run ends, rather than as a steer")
        case "attach":
            add("--at", type=int, metavar="EVENT", help="open at an event that `search` has found")
        case "search":
            add("words", metavar="TEXT", nargs="*")
            add("--limit", type=int, default=50, metavar="N")
        case "export":
            add(
                "--format",
                choices=("jsonl", "md", "html", "atif"),
                help="by default from the file's suffix, else jsonl",
            )
            add("-o", "--output", metavar="FILE")
        case "import":
            add("file", metavar="FILE")
            add("--name")
        case "rename":
            add("name", metavar="NAME")
        case "prune":
            add("--older-than", metavar="AGE", type=parse_duration, required=True, help="such as 30d or 12h")
            add("--dry-run", action="store_true", help="only list them")
        case "skills":
            add("--trust-project", action="store_true", help="as a run with this flag would find them")
        case "trust":
            add("--revoke", action="store_true", help="stop trusting it")
        case "eval":
            add_eval_arguments(parser)
        case "completion":
            add("shell", choices=("bash", "zsh", "fish"))
            add("words", nargs="*", help=argparse.SUPPRESS)
        case "doctor":
            add("--fix", action="store_true", help="remove leftovers")
            add("--live", action="store_true", help="talk to the model instead, for a few cents, and print a report")
            add("--model", metavar="PROVIDER/ID", help="the model for --live")
        case "backup" | "restore":
            add("file", metavar="FILE")
    return parser


def _parse_verb(command: str, words: list[str]) -> argparse.Namespace:
    verbs = VERBS[command]
    if not words or words[0] not in verbs:
        if words and not words[0].startswith("-"):
            hint = suggest(words[0], verbs) or f" See prime-tui {command} --help."
            raise UsageError(f"There is no command `{command} {words[0]}`.{hint}")
        _Parser(prog=f"prime-tui {command}", usage="%(prog)s COMMAND ...", epilog=_listing(verbs, 12)).read(words)
        raise UsageError(f"Say which of these: {', '.join(verbs)}. See prime-tui {command} --help.")
    return _verb_parser(command, words[0]).read(words[1:])


def _verb_parser(command: str, verb: str) -> _Parser:
    parser = _Parser(prog=f"prime-tui {command} {verb}", description=VERBS[command][verb].summary)
    parser.set_defaults(command=command, handler=VERBS[command][verb].handler)
    from prime_tui.cli.arguments import harness_and_schedule, research_flags

    add_arguments = {
        "harness": harness_and_schedule.add_harness_arguments,
        "schedule": harness_and_schedule.add_schedule_arguments,
        "convert": research_flags.add_convert_arguments,
        "arc": research_flags.add_arc_arguments,
    }
    add_arguments.get(command, _add_extension_arguments)(parser, verb)
    return parser


def _add_extension_arguments(parser: _Parser, verb: str) -> None:
    add = parser.add_argument
    if verb == "list":
        add("--json", action="store_true", help="print JSON")
    elif verb == "install":
        add("source", metavar="PATH|GIT-URL")
        add("--ref", help="a branch, a tag or a full commit id")
        add("--plugin", metavar="NAME", help="which one, if it is a marketplace")
        add("--yes", action="store_true", help="do not ask first")
    else:
        add("name", metavar="NAME")
