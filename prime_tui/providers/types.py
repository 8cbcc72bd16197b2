"""A request and its reply, in no provider's format."""

import os
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

from prime_tui.core.config import Api, ModelConfig, Price, ProviderConfig
from prime_tui.core.credentials import COMMAND, Key
from prime_tui.core.dialects import ALWAYS_DEFINED, OTHER, PRESETS, Dialect, Rules
from prime_tui.core.events import Block, Image, StopReason, Text, ToolCall, Usage
from prime_tui.core.thinking import ThinkingLevel

CHARACTERS_PER_TOKEN = 4
TOKENS_PER_IMAGE = 1600


@dataclass(frozen=True)
class UserTurn:
    parts: tuple[Text | Image, ...]


@dataclass(frozen=True)
class AssistantTurn:
    blocks: tuple[Block, ...]


@dataclass(frozen=True)
class ResultTurn:
    call_id: str
    text: str
    images: tuple[Image, ...] = ()
    is_error: bool = False


Turn = UserTurn | AssistantTurn | ResultTurn


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Request:
    system: str
    turns: tuple[Turn, ...]
    tools: tuple[Tool, ...] = ()
    thinking: ThinkingLevel = "default"
    max_tokens: int | None = None
    cache_key: str | None = None
    estimated_input: int = 0
    max_searches: int = 0
    """Above zero, the model gets its provider's web search tool."""
    caches_for_an_hour: bool = False
    shared_characters: int = 0
    """For a single question: how much of its start other requests have too."""

    @classmethod
    def single(cls, system: str, text: str, max_tokens: int | None = None) -> "Request":
        """One question, with no tools and no history."""
        turn = UserTurn((Text(text),))
        estimate = estimate_tokens(turn, UserTurn((Text(system),)))
        return cls(system, (turn,), max_tokens=max_tokens, estimated_input=estimate)


@dataclass(frozen=True)
class Delta:
    """A piece of a reply as it streams. "other" is any sign of life that has nothing to show."""

    kind: Literal["text", "thinking", "arguments", "other"]
    text: str = ""


@dataclass(frozen=True)
class SearchHit:
    url: str
    title: str = ""
    snippet: str = ""


@dataclass(frozen=True)
class Searches:
    """What a provider's web search tool did during one request."""

    count: int = 0
    """The searches that are charged for."""
    hits: tuple[SearchHit, ...] = ()
    """Cited pages first. A page may occur more than once, each time with part of what is known of it."""
    summary: str = ""
    error: str = ""


@dataclass(frozen=True)
class Reply:
    blocks: tuple[Block, ...]
    stop: StopReason
    usage: Usage | None
    searches: Searches = Searches()
    cost: float | None = None
    """The provider's own figure, in dollars."""
    written_for_an_hour: int | None = None
    """Of the tokens written to the cache, where the provider says."""
    refusal: str = ""
    """The provider's reason."""
    was_prompt_cut: bool = False
    model: str = ""

    @property
    def answer(self) -> str:
        """Its text, or nothing if it declined."""
        return "" if self.stop == "refusal" else self.text.strip()

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks if isinstance(block, Text))


@dataclass(frozen=True)
class ListedModel:
    """What a server says about one of its models."""

    id: str
    context_window: int | None = None
    max_output_tokens: int | None = None
    thinking_types: frozenset[str] | None = None
    efforts: tuple[str, ...] | None = None
    answers_to_any_name: bool = False
    can_call_tools: bool = True
    can_search: bool | None = None
    price: Price | None = None


@dataclass(frozen=True)
class Endpoint:
    name: str
    config: ProviderConfig
    key: Key | None = None

    @property
    def dialect(self) -> Dialect:
        """The one that the config names. Without that, only three are told by their address."""
        if self.config.dialect:
            return PRESETS[self.config.dialect]
        if self.config.base_url is None:
            return PRESETS["anthropic" if self.config.api == "anthropic" else "openai"]
        known = (PRESETS[name] for name in ALWAYS_DEFINED)
        return next((each for each in known if urlsplit(each.url).netloc == self.config.base_url.split("/")[2]), OTHER)

    @property
    def url(self) -> str:
        """A key that was saved for the provider itself is not sent to wherever a variable points today."""
        is_saved = self.key is not None and self.key.source not in (self.config.api_key_env, COMMAND)
        follows_variable = self.config.dialect == self.name and not (is_saved and self.dialect.url)
        variable = self.dialect.url_variable if follows_variable else None
        return (self.config.base_url or os.environ.get(variable or "", "").strip() or self.dialect.url).rstrip("/")

    @property
    def is_hosted(self) -> bool:
        """A plain-HTTP server is taken for a local one."""
        return not self.url.startswith("http://")


@dataclass(frozen=True)
class ModelSpec:
    """A model, with all that the config, its server and the price table know about it."""

    name: str
    id: str
    endpoint: Endpoint
    config: ModelConfig
    listed: ListedModel
    context_window: int | None
    max_output_tokens: int | None
    rules: Rules = Rules()
    dearer_above: int | None = None
    """The size of prompt from which every token costs more."""

    @property
    def api(self) -> Api:
        return self.endpoint.config.api


class Adapter(Protocol):
    def stream(self, model: ModelSpec, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        """Deltas, then one Reply. Every failure is a ProviderError, and nothing is retried here."""

    async def list_models(self) -> list[ListedModel]: ...

    async def close(self) -> None: ...


def estimate_tokens(*turns: Turn) -> int:
    characters = images = 0
    for turn in turns:
        if isinstance(turn, ResultTurn):
            characters += _length(turn.text)
            images += len(turn.images)
            continue
        for part in turn.parts if isinstance(turn, UserTurn) else turn.blocks:
            if isinstance(part, Image):
                images += 1
            else:
                characters += _length(part.arguments if isinstance(part, ToolCall) else part.text)
    return characters // CHARACTERS_PER_TOKEN + images * TOKENS_PER_IMAGE + 4 * len(turns)


def images_in(turns: tuple[Turn, ...]) -> list[Image]:
    images: list[Image] = []
    for turn in turns:
        if isinstance(turn, ResultTurn):
            images += turn.images
        elif isinstance(turn, UserTurn):
            images += (part for part in turn.parts if isinstance(part, Image))
    return images


def _length(text: str) -> int:
    """In bytes: other scripts take far more tokens per character than English does."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
