"""Exports of any size, for tests of the store's long jobs."""

import random

from prime_tui.api.session_bundle import Agent, Header
from prime_tui.core.events import Event, Usage, UserMessage
from prime_tui.interop import jsonl
from prime_tui.store.ledger import Entry


def agent(name, events, *, when=1.0, parent=None, words=300):
    """Each event is about seven bytes a word, and starts with the agent's name."""
    chance, session_id = random.Random(name), name.encode().hex().ljust(12, "0")[:12]
    vocabulary = [chance.randbytes(3).hex() for _ in range(5000)]
    texts = (" ".join([name, *chance.choices(vocabulary, k=words)]) for _ in range(events))
    return Agent(
        Header(session_id, parent and parent.header.id, name, "/", "chat/main", "default", when, when, events),
        [Event(n + 1, n or None, session_id, when, UserMessage(text)) for n, text in enumerate(texts)],
        usage=[Entry(when, "chat/main", "turn", Usage(10, 5), 0.5)] * 2,
    )


def write_export(path, *agents):
    path.write_text("".join(jsonl.write(list(agents))))
    return path
