"""/tree: every branch of a session, and the question that is asked before moving to one."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from prime_tui import events as ev
from prime_tui.agent.transcript import role_and_text
from prime_tui.api import Session
from prime_tui.api.past import MovePreview
from prime_tui.commands import MoveTo
from prime_tui.store.branches import EventTree
from prime_tui.text import plural
from prime_tui.ui.screens.dialogs import Dialog
from prime_tui.ui.style import ACCENT, MUTED, WARNING, line, literal

_OUTLINE = tuple(kind.tag for kind in (ev.UserMessage, ev.Task, ev.RunEnded, ev.Compacted, ev.BranchLeft))
_MAX_ROWS = 2000
_LISTED_FILES = 8
Verb = Literal["move", "fork", "label", "diff"]


@dataclass(frozen=True)
class Chosen:
    verb: Verb
    event: ev.Event
    label: str


def describe(body: ev.Body) -> tuple[str, str]:
    """A glyph and a text. The text is empty for what is not worth a row."""
    match body:
        case ev.UserMessage(text=text) | ev.Task(text=text):
            return "›", text or "(attachments)"
        case ev.RunEnded(outcome, text):
            return "✓" if outcome == "done" else "■", text or outcome
        case ev.BranchLeft():
            return "↶", "left this branch here"
    role, text = role_and_text(body) or ("", "")
    return {"summary": "≡", "output": "│"}.get(role, "·"), text


def outline(tree: EventTree, shown: set[int]) -> list[tuple[int, int]]:
    """Each shown event with its indent. A branch that was left comes, indented, before the one that went on."""
    current, cursor = set(), tree.leaf_id
    while cursor in tree.parents and cursor is not None:
        current.add(cursor)
        cursor = tree.parents[cursor]
    children = defaultdict(list)
    for event_id, parent in tree.parents.items():
        children[parent].append(event_id)
    rows: list[tuple[int, int]] = []
    pending: list[tuple[int | None, int]] = [(None, 0)]
    while pending:
        node, indent = pending.pop()
        if node is not None and node in shown:
            rows.append((node, indent))
        ordered = sorted(children[node], key=lambda each: (each in current, each), reverse=True)
        pending += (
            (child, indent + (place > 0 or (node in current and child not in current)))
            for place, child in enumerate(ordered)
        )
    return rows


class TreeScreen(Dialog[Chosen]):
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", priority=True),
        Binding("a", "show_all"),
        Binding("f", "choose('fork')"),
        Binding("l", "choose('label')"),
        Binding("d", "choose('diff')"),
    ]

    def __init__(self, session: Session, at: int | None, verb: Verb = "move") -> None:
        keys = [("/", "search"), ("a", "all events"), ("l", "label"), ("f", "fork"), ("d", "diff")]
        super().__init__(
            "Fork from" if verb == "fork" else "Tree", [("enter", "fork" if verb == "fork" else "go there"), *keys]
        )
        self._session = session
        self._at = at
        self._verb = verb
        self._shows_all = False
        self._tree = EventTree({}, {}, {}, None)
        self._rows: list[int] = []
        self._list = OptionList(compact=True, id="event-tree")
        self._preview = Static(id="event-preview")
        self._search = Input(compact=True, id="event-search")

    def body(self) -> ComposeResult:
        yield self._list
        yield self._preview
        yield self._search

    async def on_mount(self) -> None:
        await self._load()

    async def on_input_changed(self) -> None:
        await self._load()

    def on_input_submitted(self) -> None:
        self.set_focus(self._list)

    def on_option_list_option_highlighted(self) -> None:
        if event := self._event:
            self._at = event.id
            self._preview.update(literal(describe(event.body)[1][:3000]))

    def on_option_list_option_selected(self) -> None:
        self.action_choose(self._verb)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "search" or self.focused is not self._search

    def action_search(self) -> None:
        self._search.display = True
        self.set_focus(self._search)

    async def action_show_all(self) -> None:
        self._shows_all = not self._shows_all
        await self._load()

    def action_choose(self, verb: Verb) -> None:
        if event := self._event:
            self.answer(Chosen(verb, event, self._tree.labels.get(event.id, "")))

    @property
    def _event(self) -> ev.Event | None:
        index = self._list.highlighted
        return self._tree.events[self._rows[index]] if index is not None and index < len(self._rows) else None

    async def _load(self) -> None:
        wanted, past = self._search.value.strip(), self._session.past
        tree = await past.tree(None if self._shows_all or wanted else _OUTLINE)
        if self._at and self._at not in tree.events and not self._rows:
            self._shows_all, tree = True, await past.tree()
        shown = {each for each, event in tree.events.items() if describe(event.body)[1] or each in tree.labels}
        if wanted:
            shown &= await past.find(wanted) | {
                each for each, text in tree.labels.items() if wanted.lower() in text.lower()
            }
        every = outline(tree, shown)
        end = max(
            _MAX_ROWS,
            next((place + _MAX_ROWS // 2 for place, row in enumerate(every) if row[0] == self._at), len(every)),
        )
        rows = every[end - _MAX_ROWS : end]
        if len(rows) < len(every):
            self.notify(f"Showing {len(rows):,} of {len(every):,} rows. Search finds the rest.")
        here = tree.leaf_id
        while here is not None and here not in shown:
            here = tree.parents.get(here)
        self._tree, self._rows = tree, [event_id for event_id, _ in rows]
        empty = [Option(line("Nothing matches." if wanted else "Nothing has been said yet.", MUTED), disabled=True)]
        self._list.set_options([Option(self._row(each, indent, each == here)) for each, indent in rows] or empty)
        chosen = next((each for each in (self._at, here) if each in self._rows), None)
        self._list.highlighted = self._rows.index(chosen) if chosen else len(rows) - 1 if rows else None
        self._list.scroll_to_highlight()

    def _row(self, event_id: int, indent: int, is_here: bool) -> Text:
        glyph, text = describe(self._tree.events[event_id].body)
        label = self._tree.labels.get(event_id)
        return Text.assemble(
            ("● " if is_here else "  ", ACCENT),
            ("╎ " * min(indent, 10), MUTED),
            (f"{glyph} ", ACCENT if glyph == "›" else MUTED),
            line(f"[{label}]", WARNING).append(" ") if label else "",
            line(text, "" if glyph == "›" else MUTED),
        )


class MoveScreen(Dialog[MoveTo]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "flip('files')"),
        Binding("v", "flip('variables')"),
        Binding("s", "flip('summarises')"),
        Binding("enter", "go"),
    ]

    def __init__(self, title: str, move: MoveTo, preview: MovePreview) -> None:
        super().__init__(title, [("f v s", "choose"), ("enter", "go")])
        self._can = {"files": preview.why_not_files is None, "variables": preview.has_variables, "summarises": True}
        self._move = replace(
            move, files=move.files and self._can["files"], variables=move.variables and self._can["variables"]
        )
        self._preview = preview
        self._text = Static(self._wording())

    def body(self) -> ComposeResult:
        yield self._text

    def action_flip(self, choice: str) -> None:
        self._move = replace(self._move, **{choice: self._can[choice] and not getattr(self._move, choice)})
        self._text.update(self._wording())

    def action_go(self) -> None:
        self.answer(self._move)

    def _wording(self) -> Text:
        preview, changes = self._preview, self._preview.file_changes

        def option(choice: str, words: str) -> Text:
            box = "[–]" if not self._can[choice] else "[x]" if getattr(self._move, choice) else "[ ]"
            return Text.assemble(
                (f"{choice[0]} ", ACCENT), literal(f"{box} {words}", "" if self._can[choice] else MUTED)
            )

        listed = changes[:_LISTED_FILES] + [f"and {len(changes) - _LISTED_FILES} more"] * (len(changes) > _LISTED_FILES)
        lines = [
            option("files", f"Files: {preview.why_not_files or plural(len(changes), 'change')}"),
            *(Text("      ").append(line(change, MUTED)) for change in listed),
            option(
                "variables",
                "Variables: "
                + ("as they were then" if preview.has_variables else "no snapshot of that moment is kept"),
            ),
            option("summarises", "Bring a summary of the branch that you leave"),
            line(f"This stops {', '.join(preview.stops)}." if preview.stops else "", WARNING),
            line("The branch that you leave is kept. /undo goes back to it.", MUTED),
        ]
        return Text("\n").join(lines)
