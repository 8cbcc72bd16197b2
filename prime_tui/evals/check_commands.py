"""A task's check command: which files it needs, and running it once the agent has gone."""

import asyncio
import contextlib
import os
import re
import secrets
import shlex
import shutil
import signal
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from prime_tui.api.evaluation import Shell
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import missing_path, open_plain
from prime_tui.support.text import duration, one_line

_IN_TASK_FOLDER = re.compile(r"\$(?:EVAL_DIR|\{EVAL_DIR\})/([^$*?\[{]+)$")
_NAMED_LIKE_A_CHECK = re.compile(r"check|verif|grade|judge|score|valid|test|expected|golden", re.IGNORECASE)
_MAX_VARIABLE_BYTES = 100_000  # Linux refuses to start a program that has a variable of 128 kB.
_CANNOT_RUN = (126, 127)
_OUTPUT_BYTES = 400


class CheckCannotRun(PrimeError):
    pass


@dataclass(frozen=True)
class Grade:
    score: float
    reason: str = ""
    """Why it is less than 1."""


@dataclass(frozen=True)
class Check:
    command: str
    task_folder: Path
    files: tuple[Path, ...]
    """What it names and the agent must not see."""
    lent: dict[str, Path]
    """Those of them that it names by a relative path. They are in the workspace only while it runs."""
    guarded: dict[str, Path]
    """Folders of tests that it names. The agent may read and run them, but they are put back before they count."""
    of_the_agent: tuple[str, ...]
    """The other relative paths. If one of these cannot run, that is the model's failure."""

    @classmethod
    def plain(cls, command: str, task_folder: Path) -> "Check":
        return cls(command, task_folder, (), {}, {}, ())

    @classmethod
    def read(cls, command: str, task_folder: Path, start: Path | None, prompt: str) -> "Check":
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            words = [word.partition("::")[0] for word in lexer]
        except ValueError as error:
            raise UsageError(f"the check is not a shell command: {str(error).lower()}.") from None
        paths = [word for word in words if re.fullmatch(r"[\w.][\w./ -]{0,200}", word) and ".." not in word]
        lent = {word: file for word in paths if (file := _to_lend(word, task_folder, start, prompt))}
        worked_on = {start / word for word in paths if start and word not in lent}
        named = [(task_folder / found[1]).resolve() for word in words if (found := _IN_TASK_FOLDER.search(word))]
        if missing := [each for each in named if not each.exists() and ">" not in command]:
            raise missing_path("The check's file", missing[0])
        files = [each for each in named if each not in worked_on and not (start or task_folder).is_relative_to(each)]
        others = tuple(word for word in paths if word not in lent and re.search(r"/|\.[a-z]", word))
        guarded = {
            word: start / word
            for word in paths
            if start and (start / word).is_dir() and _NAMED_LIKE_A_CHECK.search(word)
        }
        return cls(command, task_folder, (*files, *lent.values()), lent, guarded, others)

    async def grade(self, workspace: Path, reply: str, shell: Shell, seconds: float) -> Grade:
        data, score_file = reply.encode(errors="replace"), workspace / f".score-{secrets.token_hex(6)}"
        variables = {
            "EVAL_SCORE_FILE": str(score_file),
            "EVAL_DIR": str(self.task_folder),
            "EVAL_ANSWER": data[-_MAX_VARIABLE_BYTES:].decode(errors="ignore").replace("\0", ""),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        try:
            with self._lending(workspace):
                code, output = await run_command(self.command, workspace, shell, seconds, variables, data)
        except TimeoutError:
            return Grade(0, f"The check took over {duration(seconds)}.")
        except OSError as error:
            raise CheckCannotRun(f"The check could not run: {error}.") from None
        if code in _CANNOT_RUN and not any(f"{word}:" in output for word in self.of_the_agent):
            raise CheckCannotRun(f"The check could not run: {output}")
        score = _take_score(score_file)
        if score is None or (code and score == 1):
            return Grade(0, f"The check exited with {code}. {output}".strip()) if code else Grade(1)
        return Grade(score, f"The check gave {score:g}. {output}".strip() if score < 1 else "")

    @contextlib.contextmanager
    def _lending(self, workspace: Path) -> Iterator[None]:
        for name, source in self.guarded.items():
            if not (workspace / name).resolve().is_relative_to(workspace.resolve()):
                raise CheckCannotRun(f"The check could not run: {name} leads out of the workspace.")
            shutil.rmtree(workspace / name, ignore_errors=True)
            shutil.copytree(source, workspace / name, symlinks=True, dirs_exist_ok=True)
        with contextlib.ExitStack() as stack:
            for name, source in self.lent.items():
                target = workspace / name
                if not target.parent.resolve().is_relative_to(workspace.resolve()):
                    raise CheckCannotRun(f"The check could not run: {name} leads out of the workspace.")
                target.parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)
                shutil.copy(source, target)
                stack.callback(target.unlink, missing_ok=True)
            yield


def _take_score(path: Path) -> float | None:
    """None if the check wrote none."""
    try:
        with open_plain(path) as file:
            text = file.read(100).decode(errors="replace").strip()
    except OSError:
        return None
    path.unlink()
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise CheckCannotRun(f"The check wrote {text!r} to $EVAL_SCORE_FILE, which takes a number from 0 to 1.")


def _to_lend(word: str, task_folder: Path, start: Path | None, prompt: str) -> Path | None:
    """`python check.py` names a check, but `python app.py` names the work."""
    if Path(word).name in prompt:
        return None
    if start and (start / word).is_file():
        return (start / word).resolve() if _NAMED_LIKE_A_CHECK.search(word) else None
    return (task_folder / word).resolve() if (task_folder / word).is_file() else None


async def run_command(
    command: str, cwd: Path, shell: Shell, seconds: float, variables: Mapping[str, str], data: bytes = b""
) -> tuple[int, str]:
    """Its exit code, and the end of its output. Raises TimeoutError."""
    # Files rather than pipes, which a process that the check leaves behind would hold open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(data)
        given.seek(0)
        process = await asyncio.create_subprocess_exec(
            *(*shell.prefix, shutil.which("bash") or "/bin/sh", "-c", command),
            cwd=cwd,
            env={**shell.environment, **variables},
            stdin=given,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(seconds):
                code = await process.wait()
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
        return code, one_line(output.read().decode(errors="replace"), _OUTPUT_BYTES)
