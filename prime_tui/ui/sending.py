"""What a submitted line means for a session, whichever screen it was typed on."""

from prime_tui.api import InboxItem, Session
from prime_tui.api.types import Payload
from prime_tui.core.commands import parse_command
from prime_tui.core.events import UserMessage


async def send_line(session: Session, text: str, *, queued: bool) -> None:
    if command := parse_command(text):
        await session.command(command, queued=queued)
    else:
        await session.prompt(text, "follow_up" if queued else "steer")


async def rewritten(session: Session, item: InboxItem, text: str) -> Payload:
    """A queued item with new text. Files attached without a mention, as on the command line, stay attached."""
    if command := parse_command(text):
        await session.check(command)
        return command
    old = item.body if isinstance(item.body, UserMessage) else UserMessage("")
    names = [*(file.path for file in old.files), *(image.name for image in old.images)]
    return await session.compose(text, [name for name in names if name not in old.text])
