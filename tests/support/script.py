"""What a test can have the scripted model do, and what it sees of each request."""

import functools
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass
class Gate:
    """Holds a reply back until the test opens it."""

    reached: threading.Event = field(default_factory=threading.Event)
    opened: threading.Event = field(default_factory=threading.Event)

    def open(self):
        self.opened.set()


@dataclass
class Searched:
    """What the provider's web search tool did before a reply. The reply cites the first page."""

    pages: list = field(default_factory=list)
    """(title, url, snippet)"""
    fails: bool = False


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    """(name, arguments as JSON)"""
    thinking: str = ""
    stop: str = "end"
    gate: Gate | None = None
    """Waits there, sending pings, after the first piece of content."""
    breaks: str | None = None
    """After the first piece: "close" ends the stream cleanly, "reset" drops it, "error" sends one."""
    input_tokens: int | None = None
    has_usage: bool = True
    pace: float = 0
    """Seconds between words, on Chat Completions. Without it, all arrives at once."""
    searched: Searched | None = None
    tamper: Callable | None = None
    """From the stream's events, each a text, to those that are sent instead."""


@dataclass
class Fail:
    status: int
    message: str
    kind: str = "error"
    headers: dict = field(default_factory=dict)
    raw: bytes | None = None
    """Sent in place of the dialect's error body."""


class Usage(NamedTuple):
    sent: int
    cached: int
    produced: int
    written_short: int = 0
    """To the cache, for its default lifetime."""
    written_long: int = 0


SHOWS_A_PICTURE = (
    "import base64, IPython.display; IPython.display.Image(base64.b64decode("
    "'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYGAAAAAEAAH2FzhVAAAAAElFTkSuQmCC'))"
)


def cell(*codes, timeout=None, **options):
    extra = {"timeout": timeout} if timeout else {}
    return Say(calls=[("ipython", json.dumps({"code": code, **extra})) for code in codes], **options)


class Part(NamedTuple):
    role: str
    kind: str
    """text, thinking, call, result or image"""
    text: str


@dataclass
class Seen:
    """A request, in the same form whichever API carried it."""

    api: str
    body: dict
    headers: dict
    system: str
    parts: list[Part]
    dialect: str = ""

    def texts(self, kind="text", role=None):
        return [part.text for part in self.parts if part.kind == kind and role in (None, part.role)]

    @property
    def said(self):
        """Everything in the user's role, as one text."""
        return "\n\n".join(self.texts(role="user"))

    @property
    def news(self):
        """What has come since the model last spoke."""
        last = max((i for i, part in enumerate(self.parts) if part.role == "assistant"), default=-1)
        return "\n\n".join(part.text for part in self.parts[last + 1 :] if part.kind != "image")

    @property
    def results(self):
        return self.texts("result")

    @property
    def is_first(self):
        return not any(part.role == "assistant" for part in self.parts)

    @property
    def is_summary(self):
        """The request has a system prompt of its own, or repeats the conversation and adds a last message."""
        last = self.parts[-1]
        return "You keep the working notes" in self.system or (last.kind == "text" and "working notes" in last.text)

    @functools.cached_property
    def tokens(self):
        return count_tokens(self.system, self.parts)


def count_tokens(system, parts):
    return (len(system) + sum(4000 if part.kind == "image" else len(part.text) + 16 for part in parts)) // 4 + 1
