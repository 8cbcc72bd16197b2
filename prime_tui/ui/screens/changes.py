"""The Changes screen: a list of files, and the diff of the selected one."""

import asyncio
import bisect
from collections import Counter
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from prime_tui.api.review import Comparison, Review
from prime_tui.api.review_actions import ReviewActions
from prime_tui.core.diffs import ChangedFile
from prime_tui.support.errors import UsageError
from prime_tui.support.text import listed, plural
from prime_tui.ui.changes.actions import ChangesActions
from prime_tui.ui.changes.diff_view import DiffView, ShownFile
from prime_tui.ui.changes.file_rows import FileRows, counts
from prime_tui.ui.context import LoadReview, Navigation, UiContext
from prime_tui.ui.external_editor import edit_file
from prime_tui.ui.screens.list_screen import ListScreen
from prime_tui.ui.style import MUTED, WARNING, line, literal, spread
from prime_tui.ui.widgets.key_hints import Hint

_SIGNS = [("[x] [ ] [~]", "taken, left out, partly taken"), ("A M D R", "added, changed, deleted, renamed")]
_MORE_SIGNS = [("›2", "comments not yet sent"), ("≠", "another child has changed the same lines")]
_ONLY_FOR = {
    "merge": ("worktree",),
    "revert": ("directory", "lesson"),
    "put_right": ("lesson",),
    "commit": ("worktree", "directory"),
    **dict.fromkeys(("take", "take_all", "comment", "send", "origin"), ("worktree", "directory", "lesson")),
}


class ChangesScreen(ListScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,right", "open", "Move into the diff, unfolding it", priority=True),
        Binding("n", "step(1)", "Next hunk, or next match", priority=True),
        Binding("p", "step(-1)", "Previous hunk, or previous match", priority=True),
        Binding("right_square_bracket", "file(1)", "Next file", priority=True),
        Binding("left_square_bracket", "file(-1)", "Previous file", priority=True),
        Binding("space", "take", "Take or leave out the file, or the hunk under the cursor", priority=True),
        Binding("a", "take_all", "Take or leave out all files in the list", priority=True),
        Binding("c", "comment", "Comment on the line, or on the file", priority=True),
        Binding("s", "send", "Send the comments to the agent", priority=True),
        Binding("m", "merge", "Merge what is taken", priority=True),
        Binding("r", "revert", "Revert what is left out, or else what is at the cursor", priority=True),
        Binding("f", "put_right", "Ask the agent to put these changes right", priority=True),
        Binding("C", "commit", "Commit what was taken", priority=True),
        Binding("t", "switch", "Show all changes, or those since your last review", priority=True),
        Binding("o", "origin", "Show the cell or prompt that made the hunk", priority=True),
        Binding("e", "edit", "Open the file at this line in $EDITOR", priority=True),
        Binding("y", "copy", "Copy the hunk", priority=True),
        Binding("slash", "search", "Search paths and changed lines", priority=True),
        Binding("R", "refresh", "Read the files again", priority=True),
        Binding("left", "to_list", priority=True),
        Binding("escape,ctrl+c", "back", "Go to the list; else clear the search; else go back", priority=True),
        Binding("question_mark", "help", "List these keys", priority=True),
    ]

    def __init__(self, ui: UiContext, navigation: Navigation, review: Review, load: LoadReview) -> None:
        self.files, self.diff = FileRows(), DiffView()
        super().__init__(ui, navigation, "changes", self.files, self.diff, "paths and changed lines")
        self._review = review
        self._load = load
        self._banner = Static(id="banner")
        self._shows_recent = review.recent is not None
        self._matches: set[str] | None = None
        self._unfolded: set[str] = set()
        self._seen: set[str] = set()
        self._overlaps: dict[str, list[str]] = {}
        self._is_working = review.subject.agents[0].state == "running"
        self._searched = ("", self._comparison)
        self._showing, self._searching = asyncio.Lock(), asyncio.Lock()

    def compose(self) -> ComposeResult:
        header, *rest = super().compose()
        yield from (header, self._banner, *rest)

    def on_mount(self) -> None:
        self._show_list()  # The first file's diff follows, and a huge one does not hold the list back.
        self._ui.tasks.start(self._follow(), owner=self)

    def on_rows_selected(self) -> None:
        self._ui.tasks.start(self._show_file(), owner=self)

    def on_diff_view_moved(self) -> None:
        self._refresh_bars()

    def on_input_changed(self) -> None:
        self._ui.tasks.start(self._find(), owner=self)

    def on_input_submitted(self) -> None:
        self._run(self._find())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        kind = self._review.subject.kind
        if self._is_acting or kind not in _ONLY_FOR.get(action, (kind,)):
            return False
        return action == "back" or self.focused in (self.files, self.diff)

    def action_open(self) -> None:
        self._run(self._enter_diff())

    def action_to_list(self) -> None:
        self.set_focus(self.files)

    def action_step(self, direction: int) -> None:
        self._run(self._step(direction))

    def action_file(self, direction: int) -> None:
        self.files.action_move(direction)

    def action_take(self) -> None:
        self._run(self._take())

    def action_take_all(self) -> None:
        self._run(self._review.toggle_all(self.files.rows))

    def action_comment(self) -> None:
        self._run(self._comment())

    def action_send(self) -> None:
        self._run(self._actions.send_comments())

    def action_merge(self) -> None:
        self._run(self._actions.merge())

    def action_revert(self) -> None:
        self._run(self._revert())

    def action_put_right(self) -> None:
        self._run(self._actions.ask_to_put_right())

    def action_commit(self) -> None:
        self._run(self._actions.commit())

    def action_switch(self) -> None:
        self._shows_recent = not self._shows_recent and self._review.recent is not None
        self._run(self._find())

    def action_origin(self) -> None:
        self._run(self._origin())

    def action_edit(self) -> None:
        self._run(self._edit())

    def action_copy(self) -> None:
        if hunk := self.diff.hunk:
            self._run(self._ui.copy(hunk.body))

    def action_refresh(self) -> None:
        self._run(self._reload())

    async def action_back(self) -> None:
        if self.diff.has_focus:
            self.set_focus(self.files)
        elif self._search.display:
            self._close_search()
        else:
            if all(each.fold or each.path in self._seen for each in self._comparison.files):
                await self._ui.tasks.attempt(self._review.mark_reviewed())
            self.dismiss()

    def action_help(self) -> None:
        self._show_help("Changes", [*_SIGNS, *_MORE_SIGNS])

    @property
    def _actions(self) -> ChangesActions:
        return ChangesActions(self._ui, self._navigation, self._review)

    @property
    def _comparison(self) -> Comparison:
        return self._review.recent if self._shows_recent and self._review.recent else self._review.whole

    def _run(self, work: Coroutine[Any, Any, bool | None]) -> None:
        """The work starts with the selected file's diff in place. If it returns True, the files are read again."""

        async def run() -> None:
            await self._show_file()
            has_changed_files = await work
            if self.is_attached:
                await (self._reload() if has_changed_files else self._show_all())

        self._ui.notices.clear_errors()
        self._act(run())

    async def _follow(self) -> None:
        """What the agent has done is shown when its run ends, so that the diff does not move while it is read."""
        await self._find_overlaps()
        with self._ui.client.changes("session") as changes:
            while True:
                was_working, self._is_working = self._is_working, (await self._review.session.info()).state == "running"
                if was_working and not self._is_working:
                    self._ui.tasks.in_order(self._reload())
                self._refresh_bars()
                await changes.next()

    async def _reload(self) -> None:
        earlier, self._review = self._review, await self._load()
        if self._review.whole.new != earlier.whole.new or not self._review.recent:
            self._shows_recent, self._seen = self._review.recent is not None, set()
        if self.is_attached:
            await self._find()
            self._ui.tasks.start(self._find_overlaps(), owner=self)

    async def _find_overlaps(self) -> None:
        if self._review.subject.kind == "worktree":
            earlier, self._overlaps = self._overlaps, await ReviewActions(self._review).overlaps()
            if self._overlaps != earlier:
                await self._show_all()

    async def _find(self) -> None:
        async with self._searching:  # One at a time, each for the text as it is by then.
            text = self._search.value if self._search.value.strip() else ""
            if (text, self._comparison) != self._searched:
                self._searched = (text, self._comparison)
                self._matches = await self._comparison.paths_with(text) if text else None
                self.diff.sought = text
                await self._show_all()

    async def _show_all(self) -> None:
        self._show_list()
        await self._show_file()

    def _show_list(self) -> None:
        review, files = self._review, self.files
        files.left = None if review.subject.kind == "preview" else review.left
        files.comments, files.overlapping = Counter(each.path for each in review.unsent), self._overlaps
        is_merged = review.subject.kind == "worktree"
        files.empty_text = (
            "Nothing matches." if self._comparison.files else "Nothing to merge." if is_merged else "No changes."
        )
        files.show([each for each in self._comparison.files if self._matches is None or each.path in self._matches])
        self._lay_out(self.app.size.width)
        notes = list(review.subject.notes)
        if self._shows_recent:
            notes.insert(0, f"Only what has changed since your last review. {self._keys.label('t')} shows all changes.")
        if others := sorted({name for names in self._overlaps.values() for name in names}):
            notes.append(f"≠ {listed(others)} changed the same lines in {plural(len(self._overlaps), 'file')}.")
        self._banner.update(literal("\n".join(notes), WARNING))
        self._banner.display = bool(notes)

    async def _show_file(self) -> None:
        async with self._showing:
            review, shown = self._review, None
            if file := self.files.selected:
                is_open = file.fold is None or file.path in self._unfolded or self._matches is not None
                hunks = await self._comparison.hunks(file) if is_open else ()
                can_choose = review.subject.kind != "preview" and not self._shows_recent
                others = listed(self._overlaps.get(file.path, []))
                warning = f"{others} changed the same lines." if others else ""
                shown = ShownFile(file, hunks, partial(review.is_left, file) if can_choose else None, warning)
                self._seen.add(file.path)
            self.diff.show(shown, [each for each in review.comments if file and each.path == file.path])
            if self.diff.has_focus and not file:
                self.set_focus(self.files)
            self._refresh_bars()

    async def _enter_diff(self) -> None:
        if file := self.files.selected:
            self._unfolded.add(file.path)
            self.set_focus(self.diff)

    async def _step(self, direction: int) -> None:
        """From the list, the first step forward is to the selected file's first hunk. Folded files are skipped."""
        diff, files = self.diff, self.files
        after = diff.cursor if diff.has_focus else -1
        start = files.rows.index(files.selected) if files.selected else 0
        for index in range(start, len(files.rows) if direction > 0 else -1, direction) if files.rows else ():
            file = files.rows[index]
            if index != start:
                if file.fold and file.path not in self._unfolded and not diff.sought:
                    continue
                files.select(file.path)
                await self._show_file()
                after = -1 if direction > 0 else len(diff.rows)
            stops = (diff.rows.rows_with(diff.sought) if diff.sought else []) or diff.rows.first_changes
            place = bisect.bisect_right(stops, after) if direction > 0 else bisect.bisect_left(stops, after) - 1
            if 0 <= place < len(stops):
                self.set_focus(diff)
                diff.go_to(stops[place])
                return

    def _in_whole_view(self) -> ChangedFile | None:
        """The selected file. Hunks are chosen among all changes, since those are what a merge or a revert is of."""
        file = self.files.selected
        if self._shows_recent and file and (self.diff.has_focus or file.path not in self._review.whole.differences):
            raise UsageError(f"To choose hunks, first press {self._keys.label('t')} to show all changes.")
        return next((each for each in self._review.whole.files if file and each.path == file.path), None)

    async def _take(self) -> None:
        if file := self._in_whole_view():
            await self._review.toggle(file, self.diff.hunk if self.diff.has_focus else None)

    async def _revert(self) -> bool:
        if self._shows_recent and not self._review.left:
            raise UsageError(f"To revert, first press {self._keys.label('t')} to show all changes.")
        file = self.files.selected
        return bool(file and await self._actions.revert(file, self.diff.hunk if self.diff.has_focus else None))

    async def _comment(self) -> None:
        if file := self.files.selected:
            at = self.diff.row.line if self.diff.row and self.diff.has_focus else None
            old = next((e for e in self.diff.comments_at(self.diff.cursor if at else None) if not e.is_sent), None)
            number, quote = (at.number, at.sign + at.text) if at else (old.line, old.quote) if old else (0, "")
            await self._actions.comment(file.path, number, quote, old)

    async def _origin(self) -> None:
        if (file := self.files.selected) and (hunk := self.diff.hunk):
            await self._actions.show_origin(file, hunk)

    async def _edit(self) -> bool:
        if not (file := self.files.selected):
            return False
        if not (path := self._review.subject.folder / file.path).is_file():
            raise UsageError(f"{file.path} is not there to open.")
        await edit_file(self.app, path, self.diff.line_in_new_file)
        return True

    def _header(self, width: int) -> Text:
        files = self._comparison.files
        totals = counts(sum(each.added for each in files), sum(each.removed for each in files))
        notes = ["still at work" if self._is_working else "", plural(len(files), "file")]
        right = Text.assemble((" · ".join(filter(None, notes)), MUTED), "  " if totals else "", totals)
        return spread(
            Text.assemble(("Changes", "bold"), (" ▸ ", MUTED), line(self._review.subject.title)), right, width
        )

    def _hints(self) -> Sequence[Hint | None]:
        review, file, in_diff = self._review, self.files.selected, self.diff.has_focus
        kind, hunk = review.subject.kind, self.diff.hunk
        is_left = file and (review.is_left(file, hunk) if in_diff and hunk else file.path in review.left)
        hints: list[tuple[str, Hint | None]] = [
            ("send", ("s", f"send {plural(len(review.unsent), 'comment')}") if review.unsent else None),
            ("commit", ("C", "commit") if review.has_uncommitted_merge else None),
            (
                "take",
                ("space", "take" if is_left else "leave out")
                if file and not (in_diff and self._shows_recent)
                else None,
            ),
            ("step", ("n p", "match" if self.diff.sought else "hunk") if file else None),
            ("merge", ("m", "merge") if review.whole.files else None),
            ("revert", ("r", "revert") if file else None),
            ("put_right", ("f", "ask for a fix") if file else None),
            ("comment", ("c", "comment") if file else None),
            ("commit", ("C", "commit") if kind == "directory" and file else None),
            ("switch", ("t", "all" if self._shows_recent else "only new") if review.recent else None),
            ("open", ("enter", "diff") if file and not in_diff else None),
            ("origin", ("o", "its cell") if hunk else None),
            ("edit", ("e", "editor") if file else None),
            ("search", ("/", "search") if review.whole.files else None),
        ]
        way_out = "files" if in_diff else "clear search" if self._search.display else "back"
        return [
            *(hint for action, hint in hints if kind in _ONLY_FOR.get(action, (kind,))),
            ("esc", way_out),
            ("?", "keys"),
        ]
