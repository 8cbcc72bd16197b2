"""What one agent's requests have shown about a model's limits, and fitting a request to them."""

from collections import Counter
from dataclasses import replace

from prime_tui.core.dialects import Rules
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.rules import stated_in, usual_reply_cap
from prime_tui.providers.types import ModelSpec, Reply, Request, estimate_tokens
from prime_tui.store import Store

_SMALLEST_WINDOW = 2000
_MOST_DOUBLINGS = 2
_SHARE_COUNTED = 0.6


class ModelLimits:
    """Only what a provider states is stored. A guess lasts while this agent is loaded."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._stored: dict[tuple[str, str], tuple[int | None, Rules]] = {}
        self._guessed_windows: dict[str, int] = {}
        self._last_counts: dict[str, tuple[int, int]] = {}
        self._cut_replies = Counter[str]()

    async def applied_to(self, model: ModelSpec) -> ModelSpec:
        if (keys := (_window_key(model), _rules_key(model))) not in self._stored:
            self._stored[keys] = await self._store.read(
                lambda db: (db.model_limits.of(keys[0]), db.model_limits.rules(keys[1]))
            )
        stated, learnt = self._stored[keys]
        rules = model.rules | learnt
        model_limits = (model.context_window, stated, rules.tokens_per_minute, self._guessed_windows.get(model.name))
        return replace(
            model,
            rules=rules,
            context_window=min(filter(None, model_limits), default=None),
            max_output_tokens=min(filter(None, (model.max_output_tokens, rules.max_output_tokens)), default=None),
        )

    async def learn(self, model: ModelSpec, sent: Request, error: ProviderError) -> bool:
        """Whether the same conversation may now be accepted."""
        rules = stated_in(error, model, sent)
        is_new = model.rules | rules != model.rules
        if is_new:
            await self._store.write(lambda db: db.model_limits.learn_rules(_rules_key(model), rules))
            self._stored.clear()
        if error.kind != "overflow":
            return is_new
        stated = rules.tokens_per_minute or error.context_window
        if not stated or stated == model.context_window:
            self._guessed_windows[model.name] = max(sent.estimated_input * 9 // 10, _SMALLEST_WINDOW)
            return False
        if rules == Rules():
            await self._store.write(lambda db: db.model_limits.learn(_window_key(model), stated))
            self._stored.clear()
        # Some servers count the reply's cap too, and then a lower cap is enough.
        return sent.estimated_input < stated * 0.7 and stated < sent.estimated_input + (sent.max_tokens or 0)

    def usual_cap(self, model: ModelSpec, request: Request) -> int:
        return usual_reply_cap(request.thinking) << min(self._cut_replies[model.name], _MOST_DOUBLINGS)

    def fitted(self, model: ModelSpec, request: Request) -> Request:
        """Cap the reply to the room that is left, and refuse what a server might cut silently."""
        cap = request.max_tokens or model.config.max_output_tokens
        needs_cap = model.api == "anthropic" or "reply_cap" in model.rules.demands or model.rules.tokens_per_minute
        if cap is None and (model.max_output_tokens or needs_cap):
            cap = self.usual_cap(model, request)
        cap = cap and min(cap, model.max_output_tokens or cap)
        if window := model.context_window:
            room = window - request.estimated_input
            if room <= 0:
                raise ProviderError(
                    "overflow",
                    f"The request, about {request.estimated_input:,} tokens, does not fit the {window:,} of "
                    f"{model.name}. Send less, or use a larger model.",
                )
            cap = cap and min(cap, max(room * 9 // 10, 1))
        return replace(request, max_tokens=cap)

    def note_reply(self, model: ModelSpec, sent: Request, reply: Reply) -> None:
        if reply.stop == "length" and sent.max_tokens == self.usual_cap(model, sent):
            self._cut_replies[model.name] += 1

    def cut_prompt(self, model: ModelSpec, sent: Request, reply: Reply) -> tuple[int, int] | None:
        """The tokens counted and sent, where a local server seems to have dropped some without a word."""
        if (model.context_window and model.endpoint.is_hosted) or not reply.usage:
            return None
        counted, tokens = reply.usage.input, estimate_tokens(*sent.turns)
        return (counted, tokens) if tokens > _SMALLEST_WINDOW and counted < tokens * _SHARE_COUNTED else None

    def has_found_window(self, model: ModelSpec, sent: Request, reply: Reply) -> bool:
        """A count that stands still while the conversation grows is the window of a server that cuts prompts.

        One that is about the size of the last step only leaves out what the server had cached.
        """
        if not (sent.tools and reply.usage) or model.config.context_window:
            return False
        counted, tokens = reply.usage.input, estimate_tokens(*sent.turns)
        counted_before, tokens_before = self._last_counts.get(model.name, (0, 0))
        self._last_counts[model.name], added = (counted, tokens), tokens - tokens_before
        if counted > self._guessed_windows.get(model.name, counted):
            del self._guessed_windows[model.name]
        is_window = max(_SMALLEST_WINDOW, 1.5 * added) <= counted <= counted_before + added / 10
        if has_found := is_window and added > 0 and bool(self.cut_prompt(model, sent, reply)):
            self._guessed_windows[model.name] = max(counted, counted_before)
        return has_found


def _window_key(model: ModelSpec) -> str:
    """What was learnt no longer holds once the config or the server says something new."""
    return f"{model.name} {model.config.context_window} {model.listed.context_window}"


def _rules_key(model: ModelSpec) -> str:
    config = model.config
    return f"{model.name} {model.api} {model.endpoint.url} {config.context_window} {config.max_output_tokens}"
