"""Running the hooks of one event, whether they are shell commands or Python functions."""

import asyncio
import contextlib
import dataclasses
import hashlib
import json
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from prime_tui.agent.transcript import clipped
from prime_tui.core.config import HookConfig
from prime_tui.core.hook_events import GUARDING
from prime_tui.extensions import AfterEdit, Refuse
from prime_tui.extensions.decorators import Mark
from prime_tui.extensions.events import Event
from prime_tui.harness.own_files import is_script, script_of
from prime_tui.repl.command import shell_argv
from prime_tui.runtime.extensions.modules import ExtensionFailed, Function
from prime_tui.runtime.extensions.programs import Programs
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import write_private
from prime_tui.support.text import one_line, printable
from prime_tui.support.text_files import MAX_TEXT_BYTES, read_bytes

MAX_TOLD = 10_000
MAX_FILE_ARGUMENTS = 1000
REFUSES = 2
_CAN_BE_REFUSED = {*GUARDING, "before_prompt"}


@dataclass(frozen=True)
class ShellHook:
    config: HookConfig
    checkout: Path
    scripts: Mapping[str, str]
    """The approved text of each script, by path."""
    is_project_trusted: bool

    def __str__(self) -> str:
        return f"`{one_line(self.config.command, 60)}`"

    @property
    def mark(self) -> Mark:
        on, guard = self.config.on, self.config.guard
        return Mark("hook", on, self.config.match, self.config.timeout, on in GUARDING if guard is None else guard)

    async def call(self, event: Event, programs: Programs) -> str:
        """Raises Refuse, or ExtensionFailed."""
        files = event.files[:MAX_FILE_ARGUMENTS] if isinstance(event, AfterEdit) else ()
        arguments = [f"./{each}" if each.startswith("-") else each for each in files]
        command, needs = await asyncio.to_thread(self._approved_command, programs.location.folder)
        try:
            async with asyncio.timeout(self.config.timeout):
                argv = [*shell_argv(command), "hook", *arguments]
                ran = await programs.run(argv, stdin=as_json(event).encode(), needs=needs)
        except TimeoutError:
            raise ExtensionFailed(f"took over {self.config.timeout:g} s.") from None
        said = "\n".join(filter(None, [ran.stdout.strip(), ran.stderr.strip()]))
        # A linter exits with 1 when it has findings.
        if isinstance(event, AfterEdit) and ran.exit_code in (1, REFUSES) and said:
            return said
        if ran.exit_code == REFUSES:
            raise Refuse(ran.stderr.strip() or said)
        if ran.exit_code:
            raise ExtensionFailed(f"ended with exit code {ran.exit_code}.\n{said}".strip())
        return ran.stdout

    def _approved_command(self, session_folder: Path) -> tuple[str, list[Path]]:
        """With its script's place filled in: the file itself while that is as approved, and else a copy that is."""
        command = self.config.command
        if (script := script_of(command, self.checkout)) is None:
            return command, []
        word, path = script
        # A relative path in the user's own hook names a file of whichever project is open.
        is_projects = not word.lstrip("\"'").startswith(("/", "~")) and path.is_relative_to(self.checkout)
        if is_projects and not self.is_project_trusted and os.path.exists(path):
            raise ExtensionFailed("would run a file of a project that is not trusted. `prime-tui trust` changes that.")
        if (approved := self.scripts.get(str(path))) is None:
            if is_script(path):
                raise ExtensionFailed("has a script that waits for the user's approval, in the Inbox.")
            return command, [path]
        if _holds(path, approved):
            return command.replace(word, shlex.quote(str(path)), 1), [path]
        copy = session_folder / "hooks" / hashlib.sha256(approved.encode()).hexdigest()[:12] / path.name
        if not _holds(copy, approved):
            write_private(copy, approved)
        copy.chmod(0o700)
        return command.replace(word, shlex.quote(str(copy)), 1), [copy]


Hook = ShellHook | Function


@dataclass
class Verdict:
    """What the hooks of one event came to."""

    told: list[tuple[str, str]] = field(default_factory=list)
    """For the model: each hook's name, and its words."""
    failures: list[str] = field(default_factory=list)
    """For the user."""
    refusal: str = ""


async def run_hooks(hooks: Sequence[Hook], event: Event, programs: Programs) -> Verdict:
    """In order, until one refuses."""
    verdict = Verdict()

    def fit(text: object) -> str:
        return clipped(printable(programs.location.setup.secrets.redact(str(text))).strip(), MAX_TOLD)

    for hook, its_event in _matching(hooks, event):
        try:
            said = await (hook.call(its_event, programs) if isinstance(hook, ShellHook) else hook.call(its_event))
            if not isinstance(said, str | None):
                raise ExtensionFailed(f"returned {said!r:.60}. Return text or None, or raise Refuse.")
        except Refuse as refusal:
            said = fit(refusal) or "It gave no reason."
            if event.name in _CAN_BE_REFUSED:
                verdict.refusal = f"The user's {event.name} hook {hook} refused: {said}"
                break
        except (ExtensionFailed, OSError, UsageError) as error:
            verdict.failures.append(f"The {event.name} hook {hook} {one_line(fit(error), 400)}")
            if hook.mark.guard and event.name in _CAN_BE_REFUSED:
                verdict.refusal = f"The user's {event.name} hook {hook} did not pass: it {fit(error)}"
                break
            continue
        if said and said.strip():
            verdict.told.append((str(hook), fit(said)))
    return verdict


def as_json(event: Event) -> str:
    def public(value: object) -> dict[str, object]:
        assert dataclasses.is_dataclass(value)
        return {name: each for name, each in vars(value).items() if not name.startswith("_")}

    return json.dumps({"event": event.name, **public(event), "session": public(event.session)}, default=os.fspath)


def _holds(path: Path, text: str) -> bool:
    """Byte for byte, since other line ends or another encoding make a shell read the same text differently."""
    with contextlib.suppress(UsageError):
        return is_script(path) and read_bytes(path, MAX_TEXT_BYTES) == text.encode()
    return False


def _matching(hooks: Sequence[Hook], event: Event) -> Iterator[tuple[Hook, Event]]:
    for hook in (each for each in hooks if each.mark.event == event.name):
        if not isinstance(event, AfterEdit):
            yield hook, event
            continue
        from pathspec import GitIgnoreSpec  # Imported late: it is slow to load.

        spec = GitIgnoreSpec.from_lines((hook.mark.match or "*").split())
        files, deleted = (tuple(filter(spec.match_file, each)) for each in (event.files, event.deleted))
        # A formatter that is given no files would format the whole project.
        is_given_files = isinstance(hook, ShellHook) and "$@" in hook.config.command
        if files or (deleted and not is_given_files):
            yield hook, replace(event, files=files, deleted=deleted)
