"""Running git with a deadline, and without the user's hooks."""

import asyncio
import contextlib
import os
from collections.abc import Mapping

from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line

_AUTHOR = {f"GIT_{who}_{what}": "prime-tui" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_OPTIONS = ("-c", "core.hooksPath=/dev/null", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false")
_SECONDS = 100


class GitError(PrimeError):
    pass


async def run_git(
    cwd: str, *words: str, variables: Mapping[str, str] | None = None, data: bytes = b"", most: int = 0
) -> bytes:
    """`most` is the highest exit code that is not a failure."""
    name = next(word for before, word in zip(("", *words), words, strict=False) if "-c" not in (before, word))
    environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            "git",
            *_OPTIONS,
            *words,
            cwd=cwd,
            env=environment | _AUTHOR | dict(variables or {}),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
    except OSError as error:
        raise GitError(f"Cannot run git: {error}.") from None
    try:
        async with asyncio.timeout(_SECONDS):
            output, errors = await process.communicate(data)
    except TimeoutError:
        raise GitError(f"git {name} took over {_SECONDS} s.") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
    if process.returncode not in range(most + 1):
        raise GitError(f"git {name}: {one_line(errors.decode(errors='replace'), 400)}")
    return output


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
