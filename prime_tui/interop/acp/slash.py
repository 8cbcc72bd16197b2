"""The slash commands that an editor is told of."""

from acp import schema

from prime_tui.api import Session, UsageError
from prime_tui.api.slash_commands import COMMANDS
from prime_tui.support.errors import suggest


def _offered() -> list[str]:
    return [name for name, each in COMMANDS.items() if each.in_editors or each.meaning is None]


async def advertised(session: Session) -> schema.AvailableCommandsUpdate:
    skills = [each.name for each in await session.harness.skills() if each.is_in_force]
    listed = [_command(name, COMMANDS[name].summary, COMMANDS[name].argument) for name in _offered()]
    own = await session.extensions.commands()
    listed += [_command(name, each.summary, each.argument) for name, each in own.items() if name not in COMMANDS]
    listed += [_command(f"skill:{name}", f"use the skill {name}", "TASK") for name in dict.fromkeys(skills)]
    return schema.AvailableCommandsUpdate(available_commands=listed)


def unavailable(name: str) -> UsageError:
    """For a command that is unknown, or that needs prime-tui's own screen as it was written."""
    if name in _offered():
        return UsageError(f"Usage: /{name} {COMMANDS[name].argument}")
    return UsageError(f"There is no command /{name} in an editor.{suggest(name, _offered())}")


def _command(name: str, description: str, hint: str) -> schema.AvailableCommand:
    argument = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None
    return schema.AvailableCommand(name=name, description=description, input=argument)
