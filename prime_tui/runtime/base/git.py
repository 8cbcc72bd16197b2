"""Running git with a deadline. Only a commit that the user asks for runs their hooks."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping, Sequence

from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line, printable

_AUTHOR = {f"GIT_{who}_{what}": "prime-tui" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_OPTIONS = ("-c", "core.hooksPath=/dev/null", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false")
_SECONDS = 100
_HOOK_SECONDS = 600
_CLEAN_UP_SECONDS = 10
_SHOWN_LINES = 12


class GitError(PrimeError):
    pass


async def run_git(
    cwd: str, *words: str, variables: Mapping[str, str] | None = None, data: bytes = b"", most: int = 0
) -> bytes:
    """`most` is the highest exit code that is not a failure."""
    name = next(word for before, word in zip(("", *words), words, strict=False) if "-c" not in (before, word))
    status, output, errors = await _run(cwd, name, words, variables or {}, data, as_user=False)
    if status not in range(most + 1):
        raise GitError(f"git {name}: {one_line(errors.decode(errors='replace'), 400)}")
    return output


async def run_git_as_user(cwd: str, *words: str, variables: Mapping[str, str]) -> None:
    """With their identity and hooks. An error ends with what git and the hooks said last."""
    status, output, errors = await _run(cwd, words[0], words, variables, b"", as_user=True)
    if status:
        said = printable((output + errors).decode(errors="replace")).strip().split("\n")[-_SHOWN_LINES:]
        raise GitError("\n".join([f"git {words[0]} failed:", *(each[:300] for each in said)]))


async def _run(
    cwd: str, name: str, words: Sequence[str], variables: Mapping[str, str], data: bytes, *, as_user: bool
) -> tuple[int | None, bytes, bytes]:
    environment = {key: value for key, value in os.environ.items() if key not in _INHERITED} | dict(variables)
    if not as_user:
        words, environment = (*_OPTIONS, *words), environment | _AUTHOR
    pipe, seconds = asyncio.subprocess.PIPE, _HOOK_SECONDS if as_user else _SECONDS
    try:
        # In a session of their own, hooks cannot draw on the screen, and can all be ended together.
        process = await asyncio.create_subprocess_exec(
            "git", *words, cwd=cwd, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=as_user
        )
    except OSError as error:
        raise GitError(f"Cannot run git: {error}.") from None
    try:
        async with asyncio.timeout(seconds):
            output, errors = await process.communicate(data)
    except TimeoutError:
        raise GitError(f"git {name} took over {seconds} s.") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                if as_user:
                    await _interrupt_with_hooks(process)
                else:
                    os.kill(process.pid, signal.SIGTERM)
            await process.wait()
    return process.returncode, output, errors


async def _interrupt_with_hooks(process: asyncio.subprocess.Process) -> None:
    """As Ctrl+C would. pre-commit and lint-staged set unstaged changes aside, and restore them only on that signal."""
    os.killpg(process.pid, signal.SIGINT)
    try:
        async with asyncio.timeout(_CLEAN_UP_SECONDS):
            await process.communicate()  # The hooks outlive git, and hold its output open until they end.
    except TimeoutError:
        os.killpg(process.pid, signal.SIGKILL)


async def without_local_programs(cwd: str) -> dict[str, str]:
    """Variables for looking at a repository that may not be trusted: its filters do not run, and nothing is fetched."""
    listing = await run_git(cwd, "config", "--list", "--show-scope", "--name-only", "-z")
    fields = os.fsdecode(listing).split("\0")
    keys = [
        key
        for scope, key in zip(fields[::2], fields[1::2], strict=False)
        if scope in ("local", "worktree") and key.startswith("filter.")
    ]
    variables = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "GIT_CONFIG_COUNT": str(len(keys))}
    for number, key in enumerate(keys):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
    return variables
