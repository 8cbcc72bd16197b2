"""Turns events and drafts into the updates that an editor has not had yet."""

from collections.abc import Iterator
from typing import assert_never

from acp import schema

from prime_tui.api.descriptions import Remark, Reply, Said, describe
from prime_tui.core import events as ev
from prime_tui.core.questions import PlanProposed, QuestionAsked
from prime_tui.interop.acp.cells import Cell, image_block
from prime_tui.interop.markdown_quoting import escaped, fenced
from prime_tui.support.text import one_line

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
)


class Transcript:
    def __init__(self, cwd: str) -> None:
        self.cells: dict[str, Cell] = {}
        """Those with no result yet, by the model's id for the call."""
        self.typed: list[ev.UserMessage] = []
        """Prompts that the editor sent, and so already shows."""
        self._cwd = cwd
        self._thought = self._said = ""
        """Of the reply that is streaming."""
        self._running: schema.ToolCallProgress | None = None
        self._follows_prose = False

    def of_event(self, event: ev.Event) -> Iterator[Update]:
        match event.body:
            case ev.UserMessage() if event.body in self.typed:
                self.typed.remove(event.body)
                return
            case ev.ApprovalAsked() | QuestionAsked() | PlanProposed():
                return  # The editor is asked about these while they are open.
            case ev.RunEnded():
                self._thought = self._said = ""
        match shown := describe(event.body):
            case Said(is_prompt=True):
                yield from self._prompt(shown)
            case Said():
                yield self.remark(f"From {escaped(shown.sender)}:\n{fenced(shown.text)}")
            case Reply():
                yield from self._reply(shown.joined(ev.Thinking), shown.joined(ev.Text))
                self._thought = self._said = ""
                for place, code in enumerate(shown.cells):
                    self.cells[code.call_id] = Cell(f"{event.id}.{place}", code.text, self._cwd)
                    self._follows_prose = False
                    yield self.cells[code.call_id].started()
            case ev.CellResult():
                if cell := self.cells.pop(shown.call_id, None):
                    yield cell.ended(shown)
            case Remark():
                if not shown.is_minor:
                    yield self.remark(_markdown(shown))
            case None:
                pass
            case _:
                assert_never(shown)

    def of_draft(self, draft: ev.Draft) -> Iterator[Update]:
        yield from self._reply(draft.thinking, draft.text)
        cell = self.cells.get(draft.call_id or "")
        if cell and (update := cell.running(draft.output, draft.actions)) != self._running:
            self._running = update
            yield update

    def remark(self, text: str) -> Update:
        """Chunks are joined as they come, so one that interrupts a reply needs room on both sides."""
        return self._prose(f"{text}\n\n" if self._said else text, starts_paragraph=True)

    def begin_turn(self) -> None:
        self._follows_prose = False

    def _prompt(self, message: Said) -> Iterator[Update]:
        self._follows_prose = False
        if message.text:
            yield schema.UserMessageChunk(content=schema.TextContentBlock(text=message.text))
        for file in message.files:
            if file.path not in message.text:
                yield schema.UserMessageChunk(content=schema.TextContentBlock(text=f"\n{file.path}"))
        for image in message.images:
            yield schema.UserMessageChunk(content=image_block(image))

    def _reply(self, thought: str, text: str) -> Iterator[Update]:
        if thought.strip() and (more := _beyond(self._thought, thought)):
            self._thought, self._follows_prose = thought, False
            yield schema.AgentThoughtChunk(content=schema.TextContentBlock(text=more))
        if text.strip() and (more := _beyond(self._said, text)):
            is_first, self._said = not self._said, text
            yield self._prose(more, starts_paragraph=is_first)

    def _prose(self, text: str, *, starts_paragraph: bool) -> Update:
        gap = "\n\n" if starts_paragraph and self._follows_prose else ""
        self._follows_prose = True
        return schema.AgentMessageChunk(content=schema.TextContentBlock(text=gap + text))


def _markdown(remark: Remark) -> str:
    parts = [f"{remark.glyph} {escaped(one_line(remark.text, 4000))}"]
    if remark.is_open and remark.detail:
        parts.append(remark.detail if remark.detail_kind == "answer" else fenced(remark.detail))
    if remark.review_command:
        parts.append(f"Review it with `{remark.review_command}`.")
    return "\n\n".join(parts)


def _beyond(sent: str, whole: str) -> str:
    """The part of `whole` that has not been sent. A draft and its event space their blocks differently."""
    if whole.startswith(sent):
        return whole[len(sent) :]
    old, new = "".join(sent.split()), "".join(whole.split())
    if old.startswith(new):
        return ""
    if not new.startswith(old):
        return f"\n\n{whole}"  # The request was retried, and a chunk cannot be taken back.
    places = [place for place, character in enumerate(whole) if not character.isspace()]
    return whole[places[len(old) - 1] + 1 :]
