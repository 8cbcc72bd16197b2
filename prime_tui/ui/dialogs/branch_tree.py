"""/tree: every branch of a session, and the question that is asked before moving to one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, assert_never

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, Static

from prime_tui.api import Session
from prime_tui.api.branches import MovePreview
from prime_tui.api.descriptions import Remark, Reply, Said, describe
from prime_tui.api.types import EventTree
from prime_tui.core import events as ev
from prime_tui.core.commands import MoveTo
from prime_tui.support.text import first_lines, plural
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import Dialog
from prime_tui.ui.style import ACCENT, MUTED, WARNING, line, literal, spread
from prime_tui.ui.widgets.key_hints import SEARCHING, Hint
from prime_tui.ui.widgets.rows import Rows

_OUTLINE = tuple(kind.tag for kind in (ev.UserMessage, ev.Task, ev.RunEnded, ev.Compacted, ev.BranchLeft))
_LISTED_FILES = 8
Verb = Literal["move", "fork", "label", "diff"]


@dataclass(frozen=True)
class Chosen:
    verb: Verb
    event: ev.Event
    label: str


def glyph_and_text(body: ev.Body) -> tuple[str, str]:
    """The text is empty for what is not worth a row."""
    match shown := describe(body):
        case Said(is_prompt=True):
            return "›", shown.text or "(attachments)"
        case Said():
            return "»", f"{shown.sender}: {shown.text}"
        case Reply():
            return "·", "\n".join(filter(None, [shown.joined(ev.Text), *(code.text for code in shown.cells)]))
        case ev.CellResult():
            return "│", shown.output
        case Remark():
            return shown.glyph, f"{shown.text}\n{shown.detail}".rstrip()
        case None:
            return "", ""
        case _:
            assert_never(shown)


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


@dataclass(frozen=True)
class _Row:
    event: ev.Event
    indent: int
    label: str
    is_here: bool


class _EventRows(Rows[_Row]):
    def _key(self, row: _Row) -> str:
        return str(row.event.id)

    def _line(self, row: _Row, is_selected: bool, width: int) -> Text:
        glyph, text = glyph_and_text(row.event.body)
        left = Text.assemble(
            ("╎ " * min(row.indent, 10), MUTED),
            (f"{glyph} ", ACCENT if glyph == "›" else MUTED),
            line(f"[{row.label}]", WARNING).append(" ") if row.label else "",
            line(text, "bold" if is_selected else "" if glyph == "›" else MUTED),
        )
        return spread(left, Text("you are here" if row.is_here else "", ACCENT), width)


class TreeDialog(Dialog[Chosen]):
    NAME = "tree"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", priority=True),
        Binding("a", "show_all"),
        Binding("f", "choose('fork')"),
        Binding("l", "choose('label')"),
        Binding("d", "choose('diff')"),
        Binding("enter", "choose"),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
    ]

    def __init__(self, ui: UiContext, session: Session, at: int | None, verb: Verb = "move") -> None:
        super().__init__(ui, "Fork from" if verb == "fork" else "Tree", escape="close")
        self._session = session
        self._verb = verb
        self._shows_all = False
        self._rows = _EventRows(str(at) if at else None, id="event-tree")
        self._preview = Static(id="event-preview")
        self._search = Input(placeholder="Search messages and labels", compact=True, id="search")

    def body(self) -> ComposeResult:
        yield self._rows
        yield self._preview
        yield self._search

    def hints(self) -> Sequence[Hint | None]:
        if self._search.has_focus:
            return SEARCHING
        keys = [("/", "search"), ("a", "all"), ("l", "label"), ("f", "fork"), ("d", "diff")]
        enter = ("enter", "fork" if self._verb == "fork" else "go there")
        return [*([enter, *keys] if self._rows.selected else []), *super().hints()]

    async def on_mount(self) -> None:
        await self._load()

    async def on_input_changed(self) -> None:
        await self._load()

    def on_input_submitted(self) -> None:
        self.set_focus(self._rows)

    def on_descendant_focus(self) -> None:
        self.hint_bar.refresh()

    def on_rows_selected(self) -> None:
        row = self._rows.selected
        self._preview.update(literal(glyph_and_text(row.event.body)[1][:3000]) if row else "")
        self.hint_bar.refresh()

    def on_rows_opened(self) -> None:
        self.action_choose()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "search" or self.focused is not self._search

    def action_search(self) -> None:
        self._search.display = True
        self.set_focus(self._search)

    def action_close(self) -> None:
        if self._search.display:
            self._search.value, self._search.display = "", False
            self.set_focus(self._rows)
        else:
            super().action_close()

    def action_move(self, step: int) -> None:
        self._rows.action_move(step)

    async def action_show_all(self) -> None:
        self._shows_all = not self._shows_all
        await self._load()

    def action_choose(self, verb: Verb | None = None) -> None:
        if row := self._rows.selected:
            self.answer(Chosen(verb or self._verb, row.event, row.label))

    async def _load(self) -> None:
        wanted, past, at = self._search.value.strip(), self._session.past, int(self._rows.selected_id or 0)
        tree = await past.tree(None if self._shows_all or wanted else _OUTLINE)
        if at and at not in tree.events and not self._rows.rows:
            self._shows_all, tree = True, await past.tree()
        shown = {each for each, event in tree.events.items() if glyph_and_text(event.body)[1] or each in tree.labels}
        here = tree.leaf_id
        while here is not None and here not in shown:
            here = tree.parents.get(here)
        if wanted:
            labelled = {each for each, text in tree.labels.items() if wanted.lower() in text.lower()}
            shown &= await past.find(wanted) | labelled
        rows = [
            _Row(tree.events[each], indent, tree.labels.get(each, ""), each == here)
            for each, indent in outline(tree, shown)
        ]
        self._rows.empty_text = "Nothing matches." if wanted else "Nothing has been said yet. Each prompt will be here."
        if rows:
            self._rows.start_at(str(next((each for each in (at, here) if each in shown), rows[-1].event.id)))
        self._rows.show(rows)


class MoveDialog(Dialog[MoveTo]):
    NAME = "tree"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "flip('files')"),
        Binding("v", "flip('variables')"),
        Binding("s", "flip('summarises')"),
        Binding("d", "diff"),
        Binding("enter", "go"),
    ]

    def __init__(self, ui: UiContext, title: str, move: MoveTo, preview: MovePreview) -> None:
        diff = [("d", "show the files' changes")] if preview.file_changes else []
        super().__init__(ui, title, [("f v s", "toggle an option"), ("enter", "go"), *diff])
        self.wants_diff = False
        """Then the answer is what has been ticked so far, and not yet a decision."""
        self._can = {"files": preview.why_not_files is None, "variables": preview.has_variables, "summarises": True}
        files, variables = move.files and self._can["files"], move.variables and self._can["variables"]
        self._move = replace(move, files=files, variables=variables, plan=preview.plan)
        self._preview = preview
        self._text = Static()

    def body(self) -> ComposeResult:
        yield self._text

    def on_mount(self) -> None:
        self._text.update(self._wording())

    def action_flip(self, choice: str) -> None:
        flipped: dict[str, Any] = {choice: self._can[choice] and not getattr(self._move, choice)}
        self._move = replace(self._move, **flipped)
        self._text.update(self._wording())

    def action_diff(self) -> None:
        if self._preview.file_changes:
            self.wants_diff = True
            self.answer(self._move)

    def action_go(self) -> None:
        self.answer(self._move)

    def _wording(self) -> Text:
        preview, changes = self._preview, self._preview.file_changes

        def option(choice: str, words: str) -> Text:
            box = "[–]" if not self._can[choice] else "[x]" if getattr(self._move, choice) else "[ ]"
            key = (f"{self._keys.label(choice[0])} ", ACCENT)
            return Text.assemble(key, literal(f"{box} {words}", "" if self._can[choice] else MUTED))

        variables = "as they were then" if preview.has_variables else "no snapshot of that moment is kept"
        left = [f"cannot restore {each}" for each in preview.files_left]
        lines = [
            option("files", f"Files: {preview.why_not_files or plural(len(changes), 'change')}"),
            *(Text("      ").append(line(change, MUTED)) for change in first_lines(changes, _LISTED_FILES)),
            *(Text("      ").append(line(each, WARNING)) for each in first_lines(left, 3)),
            option("variables", f"Variables: {variables}"),
            option("summarises", "Bring a summary of the branch that you leave"),
            line(f"This stops {', '.join(preview.stops)}." if preview.stops else "", WARNING),
            line("The branch that you leave is kept. /undo goes back to it.", MUTED),
        ]
        return Text("\n").join(lines)
