"""Takes a paste from the terminal's input in one piece.

Textual's parser reads it a character at a time, so keys that follow a paste of 10 MB would wait for seconds.
"""

from collections.abc import Iterable

from textual import events
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.message import Message


class PasteParser(XTermParser):
    _pasted: list[str] | None = None
    """The paste that is arriving. Its last item may be the start of its closing mark."""

    def feed(self, data: str) -> Iterable[Message]:
        if not data:  # The input has ended.
            yield from super().feed(data)
        while data:
            if self._pasted is None:
                keys, mark, data = data.partition(BRACKETED_PASTE_START)
                yield from super().feed(keys) if keys else ()
                self._pasted = [""] if mark else None
                continue
            text, mark, data = (self._pasted.pop() + data).partition(BRACKETED_PASTE_END)
            self._pasted += [text[: -len(BRACKETED_PASTE_END)], text[-len(BRACKETED_PASTE_END) :]]
            if mark:
                pasted, self._pasted = "".join(self._pasted), None
                yield events.Paste(pasted.replace("\0", ""))
