"""The slash commands that an editor is told of."""

import re
from dataclasses import dataclass

from acp import schema

from prime_tui.api import Session, UsageError
from prime_tui.support.errors import suggest


@dataclass(frozen=True)
class _Slash:
    description: str
    hint: str = ""


_COMMANDS = {
    "compact": _Slash("Summarise the conversation to free the context", "what to keep"),
    "refine": _Slash("Turn what this session has shown into lessons", "[--project|--global] what to learn"),
    "btw": _Slash("Ask a question that the agent never sees", "question"),
    "goal": _Slash("Go on until an objective is met", "objective|pause|resume|clear"),
    "model": _Slash("Change the model", "provider/id"),
    "thinking": _Slash("Change how hard the model thinks", "level"),
    "approval": _Slash("Choose which cells wait for you", "off|risky|all"),
    "kernel": _Slash("Restart the kernel, dropping its variables", "restart"),
    "stop": _Slash("Stop this agent, its descendants and their jobs"),
}
_TYPED = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.DOTALL)


async def advertised(session: Session) -> schema.AvailableCommandsUpdate:
    skills = {
        f"skill:{each.name}": _Slash(f"Use the skill {each.name}", "task")
        for each in await session.harness.skills()
        if each.is_in_force
    }
    return schema.AvailableCommandsUpdate(
        available_commands=[
            schema.AvailableCommand(
                name=name,
                description=each.description,
                input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=each.hint))
                if each.hint
                else None,
            )
            for name, each in (_COMMANDS | skills).items()
        ]
    )


def split(text: str) -> tuple[str, str]:
    """A command's name and argument. Both are empty for a prompt, which may begin with a path or a skill."""
    found = _TYPED.fullmatch(text.strip())
    return (found[1], found[2] or "") if found else ("", "")


def misused(name: str) -> UsageError:
    if name in _COMMANDS:
        return UsageError(f"Usage: /{name} {_COMMANDS[name].hint}".strip())
    return UsageError(f"There is no command /{name} in an editor.{suggest(name, _COMMANDS)}")


async def direct_goal(session: Session, argument: str) -> str:
    """Returns what to tell the user."""
    verbs = {"pause": session.goal.pause, "resume": session.goal.resume, "clear": session.goal.clear}
    if argument:
        await (verbs[argument]() if argument in verbs else session.goal.set(argument))
    goal = (await session.view(limit=0)).automation.goal
    return f"Goal ({goal.status}): {goal.objective}" if goal else "There is no goal."
