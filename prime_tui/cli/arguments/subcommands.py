"""Every subcommand: what runs it, and its line of help. Dispatch, --help and completion all read this table."""

from typing import NamedTuple


class Subcommand(NamedTuple):
    handler: str | None
    """MODULE.FUNCTION in cli/commands, imported only when it runs. None for a screen, or for a group of verbs."""
    summary: str
    may_be_prompt: bool = False
    """An earlier release took this word for the start of a prompt. So it still is, unless the arguments fit."""


SUBCOMMANDS = {
    "agents": Subcommand(None, "open the Agents View"),
    "attach": Subcommand(None, "open a session, and say what has happened since your last visit"),
    "list": Subcommand("listings.sessions", "list this project's sessions"),
    "status": Subcommand("listings.status", "say what is running, or what has happened in one session"),
    "inbox": Subcommand("inbox.inbox", "list what needs you, or settle one entry", may_be_prompt=True),
    "answer": Subcommand("inbox.answer", "answer a session's question or plan", may_be_prompt=True),
    "diff": Subcommand(
        "changes.diff", "print what a session has changed, or a child's unmerged work", may_be_prompt=True
    ),
    "merge": Subcommand("changes.merge", "merge a child's worktree into its parent's files", may_be_prompt=True),
    "send": Subcommand("sessions.send", "send a prompt or a command to a session"),
    "stop": Subcommand("sessions.stop", "stop a session and its descendants"),
    "rename": Subcommand("sessions.rename", "rename a session"),
    "delete": Subcommand("sessions.delete", "delete a session and its descendants"),
    "prune": Subcommand("sessions.prune", "delete sessions that have not been used for some time"),
    "serve": Subcommand("maintenance.serve", "run interrupted work with no screen, for a service manager"),
    "shutdown": Subcommand(
        "maintenance.shutdown", "end every prime-tui process, leaving unfinished runs to resume later"
    ),
    "doctor": Subcommand("maintenance.doctor", "check the config, models, kernel, store and machine"),
    "backup": Subcommand("maintenance.backup", "write the store and its files to one archive"),
    "restore": Subcommand("maintenance.restore", "unpack a backup into a home with no store"),
    "search": Subcommand("listings.search", "search every session"),
    "export": Subcommand("export_import.export", "write a session and its descendants to a file"),
    "import": Subcommand("export_import.import_session", "read a session of prime-tui, Prime Agent or pi"),
    "harness": Subcommand(None, "review, edit and roll back what agents have learned"),
    "skills": Subcommand("harness.skills", "list the skills, and their problems"),
    "extensions": Subcommand(None, "list, install and remove commands, specs and extensions", may_be_prompt=True),
    "mcp": Subcommand(None, "list the MCP servers, and log in to one", may_be_prompt=True),
    "trust": Subcommand("harness.trust", "use this project's config, skills, hooks and environment"),
    "schedule": Subcommand(None, "add, list and cancel prompts that are sent at set times"),
    "eval": Subcommand("evals.evaluate", "run a file of tasks, and report the pass rate and cost"),
    "convert": Subcommand(None, "turn a public benchmark into a file of tasks", may_be_prompt=True),
    "arc": Subcommand(None, "play ARC-AGI-3 games", may_be_prompt=True),
    "models": Subcommand("listings.models", "list the models that can be used"),
    "login": Subcommand(None, "add a key or a local server"),
    "completion": Subcommand(
        "shell_completion.complete", "print a script that lets your shell complete commands, flags and sessions"
    ),
    "demo": Subcommand(None, "take a short tour with a scripted model; needs no key"),
}
VERBS = {
    "convert": {
        "oolong": Subcommand("convert.from_oolong", "OOLONG, scored with its authors' partial credit"),
        "polyglot": Subcommand("convert.from_polyglot", "the exercises of Aider's polyglot benchmark"),
    },
    "arc": {"play": Subcommand("arc.play", "play games under a budget, and report the toolkit's scorecard")},
    "extensions": {
        "list": Subcommand("extensions.list_all", "your commands, specs, extensions, hooks and packages"),
        "install": Subcommand(
            "extensions.install", "add a package or a Claude Code plugin, from a folder or a git URL"
        ),
        "remove": Subcommand("extensions.remove", "remove a package"),
    },
    "mcp": {
        "list": Subcommand("extensions.list_servers", "start each server, and say what it offers"),
        "login": Subcommand("extensions.log_in", "log in to a server, in your browser"),
        "logout": Subcommand("extensions.log_out", "forget that login"),
    },
    "schedule": {
        "add": Subcommand("schedules.add", "send TEXT to a session at set times: schedule add SESSION WHEN -- TEXT"),
        "list": Subcommand("schedules.list_all", "every schedule, with its next run and its cost so far"),
        "cancel": Subcommand("schedules.cancel", "remove one"),
    },
    "harness": {
        "list": Subcommand("harness.list_lessons", "the lessons in force"),
        "log": Subcommand("harness.log", "refinements, with what is held first, by what is at stake"),
        "show": Subcommand("harness.show", "a refinement or a lesson, with its diff, findings, evidence and outcome"),
        "approve": Subcommand("harness.approve", "put held lessons in force"),
        "reject": Subcommand("harness.reject", "turn held lessons down"),
        "reopen": Subcommand("harness.reopen", "undo approvals or rejections, so that the lessons are held again"),
        "rollback": Subcommand("harness.rollback", "take back refinements, or all since a time"),
        "blame": Subcommand("harness.blame", "the sessions, turns and later refinements that a lesson affected"),
        "trial": Subcommand("evals.trial", "run tasks with and without a refinement, and store the verdict"),
        "learn": Subcommand("learn.learn", "study this project's history, and test what that proposes"),
        "tasks": Subcommand("learn.tasks", "write this project's past work as a task file"),
        "add": Subcommand("harness.add", "write a lesson of your own"),
        "edit": Subcommand("harness.edit", "change a lesson in force"),
        "promote": Subcommand("harness.promote", "widen a lesson's scope"),
        "remove": Subcommand("harness.remove", "remove a lesson"),
        "diff": Subcommand("harness.diff", "compare two lessons, or one lesson at two times"),
        "export": Subcommand("harness.export", "write a skill as a standard folder"),
    },
}
