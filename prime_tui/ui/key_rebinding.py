"""The config's [keys] tables. Each of the user's keys swaps with a default one, so no action is left without a key."""

import re
from collections.abc import Mapping
from typing import Any

from textual import events
from textual.app import App
from textual.keys import Keys, _character_to_key, key_to_character

from prime_tui.support.errors import UsageError, suggest

_SCREENS = ("chat", "agents", "inbox", "changes", "refinements", "tree", "jobs", "schedules", "dialogs")
_SPELLINGS = {"esc": "escape", "del": "delete", "pgup": "pageup", "pgdn": "pagedown"}
_ARROWS = {"↑": "up", "↓": "down", "←": "left", "→": "right"}
_NAMED = {each.value for each in Keys if "+" not in each.value} | {"space"}


class Rebinding:
    """`pairs` has default keys and the user's, as the config spells them."""

    def __init__(self, screen: str, pairs: dict[str, str]) -> None:
        self._meant: dict[str, str] = {}
        """For a key that is pressed, the default key that it stands for."""
        self._own: dict[str, str] = {}
        """For a default key, the one to press, as the config spells it."""
        for default, own in pairs.items():
            for word, taken in ((default, self._own), (own, self._meant)):
                if not _is_known(word):
                    raise UsageError(f"[keys.{screen}] in the config: {word!r} is not a key.{suggest(word, _NAMED)}")
                if _key(word) in taken:
                    raise UsageError(f"[keys.{screen}] in the config: {word!r} is used twice.")
            # In a chat, letters are keys only while the user walks through the cells.
            if screen == "chat" and _is_text(_key(own)) and not _is_text(_key(default)):
                raise UsageError(f"[keys.chat] in the config: {own!r} is needed for typing.")
            self._meant[_key(own)], self._own[_key(default)] = _key(default), own
        # An action whose key the user has taken, and to which they have given no other, gets the key that came free.
        for default in [each for each in pairs if _key(each) not in self._meant]:
            displaced = _key(default)
            while displaced in self._own:
                displaced = _key(self._own[displaced])
            self._meant[_key(default)], self._own[displaced] = displaced, default

    def translate(self, event: events.Key, in_text_box: bool) -> events.Key:
        meant = self._meant.get(event.key)
        if meant is None or (in_text_box and (_is_text(event.key) or _is_text(meant))):
            return event
        return events.Key(meant, key_to_character(meant) if _is_text(meant) else None)

    def label(self, keys: str, in_text_box: bool = False) -> str:
        def own(found: re.Match[str]) -> str:
            word = self._own.get(_key(found[0]), found[0])
            is_off = in_text_box and (_is_text(_key(found[0])) or _is_text(_key(word)))
            return found[0] if is_off else word

        return re.sub(r"[^\s,;]+", own, keys) if self._own else keys


def rebindings(tables: Mapping[str, dict[str, str]]) -> dict[str, Rebinding]:
    """One for each screen, from the config's [keys] tables."""
    return {name: Rebinding(name, tables.get(name, {})) for name in _SCREENS}


def is_typing(app: App[Any]) -> bool:
    """Whether a text box has the focus. A binding that uses a letter is off while one does."""
    return app.focused is not None and app.focused.check_consume_key("a", "a")


def fix_xterm_key(event: events.Key) -> events.Key:
    """Textual misreads xterm's form of a modified key: it misnames Enter, and takes Ctrl+J for the letter."""
    if event.key.endswith("\r"):
        return events.Key(f"{event.key[:-1] or 'alt+'}enter", None)
    return events.Key(event.key, None) if event.key.startswith("ctrl+") and event.is_printable else event


def key_label(binding: str) -> str:
    """A binding's first key, as hints write it."""
    key = binding.partition(",")[0]
    if key == "slash":  # Textual's name for it is not Unicode's, so it cannot look the character up.
        return "/"
    if key != "space" and _is_text(key):
        return key_to_character(key) or key
    short = {name: word for word, name in (_SPELLINGS | _ARROWS).items()}
    return "+".join(short.get(part, part) for part in key.split("+"))


def _key(word: str) -> str:
    """As Textual names it. A single character keeps its case, since `u` and `U` are two keys."""
    if word in _ARROWS:
        return _ARROWS[word]
    if len(word) == 1:
        return _character_to_key(word)
    *modifiers, last = word.lower().replace("^", "ctrl+").split("+")
    if len(last) == 1 and last not in (*_ARROWS, "@"):  # Textual spells out every other sign after a modifier.
        last = _character_to_key(last)
    return "+".join([*sorted(modifiers), (_SPELLINGS | _ARROWS).get(last, last)])


def _is_known(word: str) -> bool:
    *modifiers, last = _key(word).split("+")
    is_one_character = len(last) == 1 or word[-2:-1] in ("+", "^")
    return len(word) == 1 or ({"alt", "ctrl", "shift"}.issuperset(modifiers) and (last in _NAMED or is_one_character))


def _is_text(key: str) -> bool:
    return (character := key_to_character(key)) is not None and character.isprintable()
