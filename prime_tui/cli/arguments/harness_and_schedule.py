"""The grammar of the commands under `harness` and `schedule`."""

import argparse
from typing import get_args

from prime_tui.cli.arguments.eval_flags import add_learn_arguments, add_tasks_arguments, add_trial_arguments
from prime_tui.core.lessons import Kind, Scope
from prime_tui.core.when import EXAMPLES
from prime_tui.support.quantities import parse_past


def add_harness_arguments(parser: argparse.ArgumentParser, verb: str) -> None:
    add = parser.add_argument
    ids = "r12 is a refinement, r12.2 its second lesson; e7 is a lesson, e7.3 that lesson as written the third time"
    parser.set_defaults(session=None)
    if verb in ("approve", "reject", "reopen", "rollback"):
        add("ids", metavar="ID", nargs="*" if verb in ("approve", "rollback") else "+", help=ids)
    elif verb not in ("list", "log", "add", "learn", "tasks"):
        add("id", metavar="ID", help=ids)
    if verb in ("list", "log", "show", "blame"):
        add("--json", action="store_true", help="print JSON")
    if verb in ("list", "add"):
        add("--session", metavar="SESSION", help="the lessons that this session has, including its own")
    if verb in ("log", "rollback"):
        add("--all", action="store_true", help="every project's")
    if verb in ("reject", "rollback"):
        add("--reason", default="", metavar="TEXT", help="given to the agent, and to later refinements")
    if verb in ("list", "log"):
        add("--search", default="", metavar="TEXT", help="only those with these words, or of an age such as '<2h'")
    if verb in ("approve", "edit", "add"):
        add("--title", required=verb == "add")
        add("--content", metavar="TEXT", required=verb == "add")
        add("--code", metavar="FILE", help="a skill's Python")
        add("--test", metavar="FILE", help="its test, which is run now; an empty file removes the test")
    match verb:
        case "approve":
            add("--overwrite", action="store_true", help="even if the lesson has changed since")
            add("--routine", action="store_true", help="all that have no finding, no code and no global scope")
            add("--yes", action="store_true", help="do not ask first, as it does at a terminal")
        case "rollback":
            add("--since", metavar="TIME", type=parse_past, help="such as 2h, 14:30 or 2026-12-24")
            add("--dry-run", action="store_true", help="list what would happen to each lesson, and change nothing")
            add("--with-later", action="store_true", help="and the refinements that blame finds")
            add(
                "--conflicts", choices=("keep", "restore"), help="keep later changes to a lesson, or take them back too"
            )
        case "add":
            add("kind", choices=get_args(Kind))
            add("--scope", choices=get_args(Scope), help="by default the project, or the session if one is named")
        case "promote":
            add("--scope", choices=("project", "global"), help="by default the next wider")
        case "learn":
            add_learn_arguments(parser)
        case "tasks":
            add_tasks_arguments(parser)
        case "trial":
            add_trial_arguments(parser)
        case "diff":
            add("other", metavar="ID")
        case "export":
            add("folder", metavar="DIR", help="the skill's folder is made inside it")


def add_schedule_arguments(parser: argparse.ArgumentParser, verb: str) -> None:
    add = parser.add_argument
    match verb:
        case "add":
            add("session", metavar="SESSION")
            add("words", metavar="WHEN", nargs="+", help=EXAMPLES)
            add("--follow-up", action="store_true", help="deliver it when the run ends, rather than as a steer")
            add("--label", default="")
        case "list":
            add("--json", action="store_true", help="print JSON")
        case "cancel":
            add("id", metavar="ID", type=int)
