"""The extensions' items in a session's status line. They are stored, so that any process can show them."""

from collections.abc import Callable

from prime_tui.extensions import Refuse, Session
from prime_tui.runtime.extensions.loader import Loaded
from prime_tui.runtime.extensions.modules import ExtensionFailed
from prime_tui.store import Store
from prime_tui.support.text import one_line

MAX_CHARACTERS = 40


async def refresh_status(store: Store, loaded: Loaded, session: Session) -> None:
    items = []
    for function in loaded.functions("status"):
        try:
            items.append(str(await function.call(session) or ""))
        except (ExtensionFailed, Refuse):
            items.append(f"{function} failed")

    def text(redact: Callable[[str], str]) -> str:
        return " · ".join(filter(None, (one_line(redact(each), MAX_CHARACTERS) for each in items)))

    if await store.read(lambda db: db.status_items.get(session.id) != text(db.redact)):
        await store.write(lambda db: db.status_items.set(session.id, text(db.redact)), durable=False)
