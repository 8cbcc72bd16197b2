"""A session's prompts, each with the commands that might check the work on it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from prime_tui.core.events import CellResult, Event, GateRan, RunEnded, UserMessage

_TEST_COMMAND = re.compile(
    r"(\w+=\S* )*(timeout \S+ )?(\S+ run |npx )?(\S*python[\d.]*( -\w)* -m )?"
    r"(\S*pytest|unittest|tox|jest|vitest|rspec|ctest"
    r"|(npm|pnpm|yarn|bun|cargo|go|make|mvn|dotnet|just) (run )?(test|check))\b"
)
_SIMPLE_COMMAND = re.compile(r"""(?:"[^"\n]*"|'[^'\n]*'|[^&|;\n]|(?<!&)&(?!&))+""")
_MOST_CHECKS = 3


@dataclass
class PastPrompt:
    event_id: int
    text: str
    last_steer: int
    """The last message of the user's before the next prompt. The end of the work is kept under its id."""
    gates: list[str] = field(default_factory=list)
    commands: dict[str, list[bool]] = field(default_factory=dict)
    """Whether each run of each has passed."""

    @property
    def checks(self) -> list[str]:
        """The likeliest first. A test command counts even if it never failed, since a pipe may have hidden that."""
        passed = [command for command, results in self.commands.items() if results[-1]]
        mended = [command for command in passed if not all(self.commands[command])]
        tests = [test for command in reversed(passed) if (test := tests_run_by(command))]
        others = [command for command in reversed(mended) if not tests_run_by(command)]
        gates = [" && ".join(f"({each})" for each in self.gates)] if self.gates[1:] else self.gates
        return list(dict.fromkeys([*gates, *tests, *others]))[:_MOST_CHECKS]


def prompts_in(events: Iterable[Event]) -> Iterator[PastPrompt]:
    """Steers are left out of a prompt: a lesson should make them needless."""
    prompt, is_at_work = None, False
    for event in events:
        match event.body:
            case UserMessage() if prompt and is_at_work:
                prompt.last_steer = event.id
            case UserMessage(text):
                if prompt:
                    yield prompt
                prompt, is_at_work = PastPrompt(event.id, text, event.id), True
            case RunEnded():
                is_at_work = False
            case GateRan(command, passed=True) if prompt and command not in prompt.gates:
                prompt.gates.append(command)
            case CellResult(actions=actions) if prompt:
                for action in (each for each in actions if each.kind == "bash"):
                    prompt.commands.setdefault(action.target, []).append(not action.failed)
    if prompt and not is_at_work:
        yield prompt


def tests_run_by(command: str) -> str | None:
    """Without what only shapes its output, and with any `cd` before it."""
    parts = [each.strip() for each in _SIMPLE_COMMAND.findall(command)]
    for place, part in enumerate(parts):
        if _TEST_COMMAND.match(part):
            moves = [each for each in parts[:place] if each.startswith("cd ")]
            return " && ".join([*moves, re.sub(r"\s*[\d&]?>.*", "", part)])
    return None
