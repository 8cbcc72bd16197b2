"""Gets around the whole of a conversation, where the transcript has only a window of it."""

import asyncio
from collections.abc import Callable

from prime_tui.core.events import Body
from prime_tui.ui.transcript.entries import Entry, Key, entries_of
from prime_tui.ui.transcript.search import Index, Matches, pattern_on_screen
from prime_tui.ui.transcript.view import Transcript

_BATCH = 1000


class Reader:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._index: Index | None = None
        self._query = self._last_asked = ""
        self._found = Matches()
        self._place = 0
        self._began_at: Key | None = None
        self._turn = asyncio.Lock()

    @property
    def tally(self) -> str:
        if not self._query:
            return ""
        return f"{self._place + 1:,} of {len(self._found):,}" if self._found else "not found"

    async def jump(self, is_wanted: Callable[[Entry, Body], bool], step: int) -> bool:
        """To the nearest such entry before (-1) or after (1) the user's place. False if there is none."""
        transcript = self._transcript
        start, is_included = transcript.place(step)
        if start is None:
            return False
        with transcript.keeping_events():
            while True:
                keys = await asyncio.to_thread(self._keys_where, is_wanted)
                beyond = [key for key in keys if (is_included if key == start else (key < start) == (step < 0))]
                if beyond:
                    transcript.reveal(beyond[-1 if step < 0 else 0])
                    return True
                # Twice as much each time, so that the whole search stays linear.
                if step > 0 or not await transcript.load_older(max(_BATCH, len(transcript.events))):
                    return False

    async def find(self, query: str, step: int = 0) -> None:
        """A new query goes to its last match that is not below where the search began. A step goes round the ends."""
        query, transcript = query.strip(), self._transcript
        self._last_asked = query
        async with self._turn:
            is_new = query != self._query
            if not (is_new or step) or query != self._last_asked:  # The user has typed on, or has left.
                return
            current = self._found.at(self._place) if self._found and not is_new else None
            self._began_at = self._began_at or transcript.place(-1)[0]
            with transcript.keeping_events():
                found = await asyncio.to_thread((await self._current_index()).find, query) if query else Matches()
                if current:
                    place = found.place_of(current) + step
                else:  # With none above, it is the first one below.
                    place = max(0, (found.count_through(self._began_at) if self._began_at else len(found)) - 1)
                self._query, self._found, self._place = query, found, place % len(found) if found else 0
                transcript.mark(pattern_on_screen(query) if found else None)
                if found:
                    match = found.at(self._place)
                    transcript.reveal(match.key, match.number)

    async def stop_finding(self) -> None:
        self._last_asked = ""
        async with self._turn:
            self._index, self._query, self._found, self._began_at = None, "", Matches(), None
            self._transcript.mark(None)

    async def _current_index(self) -> Index:
        transcript = self._transcript
        while await transcript.load_older(_BATCH):
            pass
        if self._index is None or self._index.last_id != (transcript.events[-1].id if transcript.events else 0):
            self._index = await asyncio.to_thread(Index, list(transcript.events))
        return self._index

    def _keys_where(self, is_wanted: Callable[[Entry, Body], bool]) -> list[Key]:
        events = list(self._transcript.events)
        bodies = {event.id: event.body for event in events}
        entries = entries_of(events, [], None, self._transcript.left_off)
        return [key for key, entry in entries.items() if is_wanted(entry, bodies[key[0]])]
