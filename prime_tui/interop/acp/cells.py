"""A cell as a tool call: its code, its output, and its edits as diffs."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from acp import schema

from prime_tui.api import Action, CellResult, Image
from prime_tui.interop.markdown_quoting import fenced
from prime_tui.support.text import one_line

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
_HUNK = re.compile(r"^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@$", re.MULTILINE)


@dataclass(frozen=True)
class _Hunk:
    path: str
    line: int
    old: str | None
    """None for a new file."""
    new: str


@dataclass(frozen=True)
class Cell:
    id: str
    """Ours, because some servers give the same id to a call in every reply."""
    code: str
    cwd: str
    agent: str = ""
    """The name of the descendant that runs it."""

    def started(self) -> schema.ToolCallStart:
        return schema.ToolCallStart(
            tool_call_id=self.id,
            title=self._title(()),
            kind="execute",
            status="pending",
            content=[self._code()],
            raw_input={"code": self.code},
        )

    def asking(self, why: str) -> schema.ToolCallUpdate:
        return schema.ToolCallUpdate(
            tool_call_id=self.id,
            title=self._title(()),
            kind="execute",
            status="pending",
            content=[self._code(), _text(fenced(f"Asked because: {why}"))] if why else [self._code()],
            raw_input={"code": self.code},
        )

    def running(self, output: str, actions: Sequence[Action]) -> schema.ToolCallProgress:
        return self._progress("in_progress", output, actions, ())

    def ended(self, result: CellResult) -> schema.ToolCallProgress:
        status: schema.ToolCallStatus = "completed" if result.status == "ok" else "failed"
        update = self._progress(status, result.output, result.actions, result.images)
        update.raw_output = {"status": result.status, "output": result.output, "seconds": result.seconds}
        return update

    def _progress(
        self, status: schema.ToolCallStatus, output: str, actions: Sequence[Action], images: Sequence[Image]
    ) -> schema.ToolCallProgress:
        hunks = [hunk for action in actions if action.kind == "edit" for hunk in _hunks(action, self.cwd)]
        content: list[Content] = [self._code()]
        content += [schema.FileEditToolCallContent(path=h.path, old_text=h.old, new_text=h.new) for h in hunks]
        content += [_text(fenced(output))] if output.strip() else []
        content += [schema.ContentToolCallContent(content=image_block(image)) for image in images]
        return schema.ToolCallProgress(
            tool_call_id=self.id,
            title=self._title(actions),
            kind="edit" if hunks else "execute",
            status=status,
            content=content,
            locations=[schema.ToolCallLocation(path=hunk.path, line=hunk.line) for hunk in hunks],
        )

    def _title(self, actions: Sequence[Action]) -> str:
        done = ", ".join(dict.fromkeys(f"{action.kind} {action.target}" for action in actions))
        title = one_line(done or self.code, 100) or "cell"
        return f"{self.agent}: {title}" if self.agent else title

    def _code(self) -> Content:
        return _text(fenced(self.code, "python"))


def image_block(image: Image) -> schema.ImageContentBlock:
    return schema.ImageContentBlock(data=image.data, mime_type=image.media_type)


def _text(text: str) -> Content:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=text))


def _hunks(edit: Action, cwd: str) -> Iterator[_Hunk]:
    """The store keeps a unified diff rather than both files, so each hunk is a diff of its own."""
    path = os.path.normpath(os.path.join(cwd, os.path.expanduser(edit.target)))
    parts = _HUNK.split(edit.detail)[1:]
    for old_start, new_start, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        lines = body.split("\n")
        old, new = ("".join(f"{line[1:]}\n" for line in lines if line.startswith((" ", sign))) for sign in "-+")
        yield _Hunk(path, int(new_start), None if old_start == "0" else old, new)
