"""What a shell command or an SQL statement would send away or destroy, read from its arguments. Nothing is run."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from prime_tui.core.lessons import Check
from prime_tui.harness.guard.places import host_in, is_generated, is_local, is_loss, outside_host

_LONGEST = 2000
_MOST_ARGUMENTS = 30
_HTTP_BODY = re.compile(r"-[a-zA-Z]*[dFT](?:$|@)|--(?:data|form|json|upload-file|post-|body-)")
_SQL = re.compile(
    r"(?:^|[;\n])\s*(?:drop\s+(?:table|database|schema)(?:\s+if\s+exists)?\s+(?P<dropped>[\w.$\"]+)"
    r"|truncate\s+(?:table\s+)?(?P<emptied>[\w.$]+)|delete\s+from\s+(?P<cleared>[\w.$]+)\s*(?:[;\"']|$))",
    re.I,
)
_DISCARDS = {
    "git": ("reset --hard", "clean -f", "checkout -f", "checkout .", "restore .", "stash clear", "branch -D",
            "push --delete", "push -d", "push --mirror", "reflog expire", "gc --prune=now", "filter-branch"),
    "docker": ("volume rm", "volume prune", "prune --volumes", "down -v", "down --volumes"),
    "docker-compose": ("down -v", "down --volumes"),
    "terraform": ("destroy", "apply -destroy"),
    "pulumi": ("destroy",),
    "helm": ("uninstall",),
    "kubectl": ("delete namespace", "delete ns", "delete pvc", "delete pv", "delete --all"),
    "aws": ("s3 rb", "s3 rm --recursive", "s3 sync --delete"),
    "gsutil": ("rm -r", "rb"),
    "gcloud": ("delete",),
    "az": ("delete",),
    "gh": ("repo delete", "release delete"),
    "redis-cli": ("flushall", "flushdb", "FLUSHALL", "FLUSHDB"),
    "crontab": ("-r",),
}  # fmt: skip
"""For each program, the sets of arguments with which it throws away what cannot be made again."""


@dataclass(frozen=True)
class Effect:
    check: Check
    target: str
    """Where the data goes, or what is destroyed."""


def of_shell(line: str) -> Iterator[Effect]:
    """A program may be any word of a command, since it may follow `sudo`, `xargs`, `ssh host` or plain prose."""
    for words, is_fed in _commands(line[:_LONGEST]):
        if words[0] in ("echo", "printf", "grep", "rg", "man") or {"--dry-run", "--dryrun", "--help"} & set(words):
            continue
        for index, word in enumerate(words):
            program, arguments = word.rpartition("/")[2], words[index + 1 : index + _MOST_ARGUMENTS]
            if host := _destination(program, arguments, is_fed):
                yield Effect("sends_data", host)
            if _destroys(program, arguments, before=words[:index]):
                yield Effect("destructive", " ".join([program, *arguments]))
            if " " in word and index and (words[index - 1] in ("-c", "-e", "-lc", "--command") or "ssh" in words):
                yield from of_shell(word)
            if " " in word and words[0] != "git":  # As in `psql -c "…"`, but not a commit message.
                yield from of_sql(word)


def of_sql(text: str) -> Iterator[Effect]:
    for found in _SQL.finditer(text[:_LONGEST]):
        if not is_generated(found["dropped"] or found["emptied"] or found["cleared"]):
            yield Effect("destructive", found[0].strip(";\"' "))


def _commands(line: str) -> Iterator[tuple[list[str], bool]]:
    """The words of each command, and whether a pipe or a file feeds it."""
    lexer = shlex.shlex(line.replace("\n", " ; "), posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:  # An apostrophe, in prose.
        tokens = line.split()
    words, is_piped = list[str](), False
    for token in [*tokens, ";"]:
        if not re.fullmatch("[;&|]+", token):
            words.append(token)
        elif words:
            yield words, is_piped or "<" in words
            words, is_piped = [], token == "|"


def _operands(arguments: list[str]) -> list[str]:
    return [each for each in takewhile(lambda each: not re.match(r"\d?[<>]", each), arguments) if each[:1] not in "-"]


def _flags(arguments: list[str]) -> set[str]:
    """The arguments, with `-rf` also as `-r` and `-f`."""
    letters = {f"-{letter}" for each in arguments if re.fullmatch(r"-[a-zA-Z]+", each) for letter in each[1:]}
    return {*arguments, *letters, *(["-f"] if "--force" in arguments else []), *(["."] if "./" in arguments else [])}


def _destination(program: str, arguments: list[str], is_fed: bool) -> str:
    operands = _operands(arguments)
    urls = [each for each in operands if "://" in each]
    match program:
        case "curl" | "wget" | "http" | "xh":
            has_body = any(map(_HTTP_BODY.match, arguments)) or (
                program in ("http", "xh") and (is_fed or bool({"POST", "PUT"} & set(arguments)))
            )
            is_in_address = any("$(" in each for each in urls)
            places = urls or [each for each in operands if host_in(each)][-1:]
            return _first_outside(places) if has_body or is_in_address else ""
        case "scp" | "rsync" | "rclone" | "gsutil" | "aws" | "azcopy":
            # The other way round, it is a download.
            remote = [second for first, second in pairwise(operands) if ":" in second and ":" not in first]
            is_copy = program in ("scp", "rsync") or {"cp", "mv", "sync", "rsync", "copy", "move"} & set(operands)
            is_listing = len(operands) > 1 and operands[1 + (program == "aws") :][:1] == remote[:1]
            return _first_outside(remote) if is_copy and (program in ("scp", "rsync") or not is_listing) else ""
        case "nc" | "ncat" | "netcat" | "socat" | "ssh" if is_fed and operands:
            host = next(filter(None, map(host_in, operands)), operands[0])
            return "" if is_local(host) or host.isdigit() else host
        case "mail" | "mailx" | "sendmail" | "mutt":
            return _first_outside([each for each in operands if "@" in each])
        case "git" if "push" in operands or (operands[:1] == ["remote"] and "--push" in arguments):
            # A named remote is the project's own. An address is somewhere else.
            return _first_outside([each for each in operands if "://" in each or re.match(r"\w+@[\w.-]+:", each)])
        case "gh" if operands[:2] == ["gist", "create"]:
            return "gist.github.com"
    return ""


def _first_outside(words: list[str]) -> str:
    return next(filter(None, map(outside_host, words)), "")


def _destroys(program: str, arguments: list[str], before: list[str]) -> bool:
    operands, flags = _operands(arguments), _flags(arguments)
    match program:
        case "rm" if not {"git", "docker", "s3", "find"} & set(before):
            if "xargs" in before and not operands:
                return bool({"-r", "-R"} & flags)
            return any(is_loss(each, is_recursive=bool({"-r", "-R", "--recursive"} & flags)) for each in operands)
        case "find" if "-delete" in arguments or {"-exec", "rm"} <= flags:
            return not any(map(is_generated, operands))
        case "rsync":
            return any(each.startswith("--delete") for each in arguments) and not any(map(is_generated, operands))
        case "dd":
            return any(each.startswith("of=/dev/") and each != "of=/dev/null" for each in arguments)
        case "shred" | "wipefs" | "dropdb":
            return not all(map(is_generated, operands))
        case "truncate" if "-s" in flags:
            return not any(map(is_generated, operands))
        case "git" if ("clean" in flags and {"-n", "-X"} & flags) or "--staged" in flags:
            return False
        case "aws" if any(each.startswith(("delete-", "terminate-")) for each in operands[:2]):
            return True
    return program.startswith("mkfs") or any(set(each.split()) <= flags for each in _DISCARDS.get(program, ()))
