"""Folding the older part of a conversation into a summary. It is a step in a run, which goes on whatever happens."""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

from prime_tui.agent.hooks import Hooks
from prime_tui.agent.journal import Journal
from prime_tui.agent.model import Model, Reconsider
from prime_tui.agent.request import wording
from prime_tui.agent.summary import ASSUMED_WINDOW, summarise, summarise_in_place
from prime_tui.agent.transcript import STANDING_TOPICS, clipped, role_and_text
from prime_tui.agent.withdrawn_lessons import without_withdrawn
from prime_tui.core.config import CompactionConfig, Config
from prime_tui.core.events import (
    AssistantMessage,
    CellResult,
    Compacted,
    Event,
    Notice,
    Quote,
    Recalled,
    Task,
    UserMessage,
    Withdrawn,
)
from prime_tui.providers.types import CHARACTERS_PER_TOKEN, TOKENS_PER_IMAGE, ModelSpec, Request
from prime_tui.store import StoreError
from prime_tui.support.errors import PrimeError

# Shares of the window, and the most that each may be. Together they leave over half of it free.
_KEPT = (0.2, 40_000)
_SUMMARY = (0.1, 8000)
_USER_WORDS = (0.12, 20_000)
_STATE = (0.04, 2000)
_FULL = 0.95
_BELOW_DEARER = 0.9
"""The step that passes the mark, and the summary's own request, must still be below the dearer price."""
_WORTH_THE_CACHE = 20_000
_UNREAD = 0.5
"""A prompt that the model has not yet read is kept whole, up to this share."""


class Compactor:
    def __init__(self, journal: Journal, model: Model, config: Callable[[], Config], hooks: Hooks) -> None:
        self._journal = journal
        self._model = model
        self._config = config
        self._hooks = hooks
        self._not_before = 0
        """After a failed summary, the size at which it is worth trying again."""

    def is_due(self, model: ModelSpec, request: Request) -> bool:
        events, size = self._journal.events, request.estimated_input
        is_fresh = isinstance(
            next((e.body for e in reversed(events) if not isinstance(e.body, Recalled)), None), Compacted
        )
        limit = compaction_size(model, self._config().compaction)
        if is_fresh and size >= limit:
            # What is left cannot be folded, so doing it again at every step would gain nothing.
            self._not_before = size + self._room(model) // 10
        return not is_fresh and size >= max(limit, self._not_before)

    def _room(self, model: ModelSpec) -> int:
        """As much of the window as is meant to be used."""
        config = self._config().compaction
        return min(model.context_window or ASSUMED_WINDOW, round(compaction_size(model, config) / config.threshold) + 1)

    async def compact(
        self, model: ModelSpec, request: Request, *, instructions: str = "", is_asked: bool = False, must: bool = False
    ) -> bool:
        """Whether anything was folded."""
        journal, window, size = self._journal, self._room(model), request.estimated_input
        share = functools.partial(_share, window=window)
        earlier = journal.last_compaction
        events = [event for event in without_withdrawn(journal.events) if not isinstance(event.body, Compacted)]
        # Asked for, or with a window that is smaller than we thought, it must fold even a short conversation.
        cut = _cut(events, min(share(_KEPT), size // 4) if is_asked or must else share(_KEPT))
        if (unread := _unread_from(events)) < cut and sum(map(_tokens, events[unread:])) <= window * _UNREAD:
            cut = unread
        folded, summary = events[:cut], earlier.summary if earlier else ""
        if is_asked and not any(isinstance(event.body, AssistantMessage) for event in folded):
            await journal.append(Notice("There is nothing to compact yet."))
            return False
        if not any(role_and_text(event.body) for event in folded):
            self._not_before = size + window // 10
            return False
        try:
            name, notes = self._config().aside_model or model.name, None
            if name == model.name and not must and size >= _WORTH_THE_CACHE and self._model.has_cached(model):
                notes = await summarise_in_place(
                    self._model,
                    model,
                    request,
                    tokens=share(_SUMMARY),
                    instructions=instructions,
                    progress=journal.live,
                )
            summary = notes or await summarise(
                self._model,
                name,
                folded,
                earlier=summary,
                tokens=share(_SUMMARY),
                instructions=instructions,
                progress=journal.live,
                kept=events[cut:],
            )
        except StoreError:
            raise
        except PrimeError as error:
            full = int(model.context_window * _FULL) if model.context_window else sys.maxsize
            if not must and size < full:
                self._not_before = min(size + window // 20, full)
                await journal.append(Notice(f"Compaction was skipped: {error}", "warning"))
                return False
            await journal.append(Notice(f"Older events were dropped without a summary: {error}", "warning"))
            summary = clipped(_with_a_gap(summary, folded), share(_SUMMARY) * 4)
        state = await self._hooks.state_for_summary()
        self._not_before = 0
        await journal.append(
            Compacted(
                summary=summary.strip(),
                kept_from=events[cut].id if cut < len(events) else None,
                standing=tuple(note for topic in STANDING_TOPICS if (note := journal.last_note(topic))),
                user_words=_user_words(earlier, folded, share(_USER_WORDS) * CHARACTERS_PER_TOKEN),
                state="\n".join(clipped(line, share(_STATE) * CHARACTERS_PER_TOKEN // len(state)) for line in state),
                folded=len(folded),
                tokens_before=size,
                is_mid_run=journal.awaits_reply,
            ),
            context_tokens=0,
        )
        await self._hooks.after_compaction()
        return True

    async def forget_withdrawn(self) -> None:
        """If the summary covers a time when a withdrawn lesson was known, write it again from the last clean one."""
        journal = self._journal
        last = next((event for event in reversed(journal.events) if isinstance(event.body, Compacted)), None)
        if last is None or not isinstance(last.body, Compacted):
            return
        kept_from = last.body.kept_from or last.id
        since = min(
            (e.body.since for e in journal.events if e.id > last.id and isinstance(e.body, Withdrawn)),
            default=kept_from,
        )
        if since >= kept_from:
            return
        events = await journal.from_context_at(since)
        # A summary from before that may itself have seen a lesson that was withdrawn since.
        while (earliest := min(e.body.since for e in events if isinstance(e.body, Withdrawn))) < since:
            events = await journal.from_context_at(since := earliest)
        clean = next((e.body.summary for e in reversed(events) if e.id <= since and isinstance(e.body, Compacted)), "")
        folded = [e for e in without_withdrawn(events) if e.id < kept_from and not isinstance(e.body, Compacted)]
        names = "; ".join(name for e in events if isinstance(e.body, Withdrawn) for name in e.body.names)
        model = await self._model.describe(journal.session.model)
        try:
            summary = await summarise(
                self._model,
                self._config().aside_model or model.name,
                folded,
                earlier=clean,
                tokens=_share(_SUMMARY, self._room(model)),
                instructions=f"Leave out these withdrawn lessons, and any advice that rests on them: {names}.",
                progress=journal.live,
                kept=[e for e in without_withdrawn(events) if e.id >= kept_from and not isinstance(e.body, Compacted)],
            )
        except StoreError:
            raise
        except PrimeError as error:
            await journal.append(Notice(f"A summary that saw a withdrawn lesson was dropped: {error}", "warning"))
            summary = _with_a_gap(clean, folded)
        rebuilt = replace(last.body, summary=summary.strip(), kept_from=kept_from, is_mid_run=journal.awaits_reply)
        await journal.append(rebuilt, context_tokens=0)
        raise Reconsider  # The new prefix has yet to be given its lessons.


def compaction_size(model: ModelSpec, config: CompactionConfig) -> int:
    sizes = [config.max_tokens, int(config.threshold * (model.context_window or sys.maxsize))]
    if model.dearer_above and config.before_dearer_price:
        sizes.append(int(model.dearer_above * _BELOW_DEARER))
    return min(sizes)


def _share(part: tuple[float, int], window: int) -> int:
    return min(int(window * part[0]), part[1])


def _with_a_gap(summary: str, folded: Sequence[Event]) -> str:
    span = f"{folded[0].id} to {folded[-1].id}" if folded else "before this"
    return f"{summary}\n\nEvents {span} could not be summarised. Read them in history."


def _cut(events: Sequence[Event], budget: int) -> int:
    """Where what is kept begins: as early as the budget allows, and never between a call and its result."""
    cut, tokens, open_results = len(events), 0, False
    for index in reversed(range(len(events))):
        body = events[index].body
        tokens += _tokens(events[index])
        if tokens > budget:
            break
        if isinstance(body, CellResult | AssistantMessage):
            open_results = isinstance(body, CellResult)
        if not open_results:
            cut = index
    return cut


def _unread_from(events: Sequence[Event]) -> int:
    replies = (index + 1 for index, event in enumerate(events) if isinstance(event.body, AssistantMessage | CellResult))
    return max(replies, default=0)


def _tokens(event: Event) -> int:
    found = role_and_text(event.body)
    text = len(found[1].encode()) // CHARACTERS_PER_TOKEN + 10 if found else 0
    return text + TOKENS_PER_IMAGE * len(getattr(event.body, "images", ()))


def _user_words(earlier: Compacted | None, folded: Sequence[Event], characters: int) -> tuple[Quote, ...]:
    """The first thing that was asked, and as many of the latest as fit."""
    said = [Quote(e.id, wording(e.body)) for e in folded if isinstance(e.body, UserMessage | Task)]
    quotes = [*(earlier.user_words if earlier else ()), *said]

    def fitted(quote: Quote, room: int) -> Quote:
        if len(quote.text) <= room:
            return quote
        return Quote(
            quote.event_id, f"{clipped(quote.text, max(room - 80, 40))}\n[Whole: await history.get({quote.event_id})]"
        )

    if not quotes:
        return ()
    first, recent = fitted(quotes[0], characters // 2 if quotes[1:] else characters), list[Quote]()
    room = characters - len(first.text)
    for quote in reversed(quotes[1:]):
        if recent and len(quote.text) > room:
            break
        recent.insert(0, fitted(quote, room))
        room -= len(recent[0].text) + 20
    return (first, *recent)
