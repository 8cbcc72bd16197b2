"""Turns events and drafts into the updates that an editor has not had yet."""

from collections.abc import Iterator

from acp import schema

from prime_tui.agent.tool import code_in
from prime_tui.core import events as ev
from prime_tui.interop.acp.cells import Cell, image_block
from prime_tui.interop.acp.remarks import remark_on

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
        match body := event.body:
            case ev.UserMessage() if body in self.typed:
                self.typed.remove(body)
            case ev.UserMessage():
                yield from self._prompt(body)
            case ev.Task():
                yield from self._prompt(ev.UserMessage(body.text))
            case ev.AssistantMessage():
                thoughts = "\n\n".join(block.text for block in body.blocks if isinstance(block, ev.Thinking))
                yield from self._reply(thoughts, body.text)
                self._thought = self._said = ""
                for place, call in enumerate(body.calls):
                    self.cells[call.id] = Cell(f"{event.id}.{place}", code_in(call.arguments), self._cwd)
                    self._follows_prose = False
                    yield self.cells[call.id].started()
            case ev.CellResult():
                if cell := self.cells.pop(body.call_id, None):
                    yield cell.ended(body)
            case _:
                if isinstance(body, ev.RunEnded):
                    self._thought = self._said = ""
                if text := remark_on(body):
                    yield self.remark(text)

    def of_draft(self, draft: ev.Draft) -> Iterator[Update]:
        yield from self._reply(draft.thinking, draft.text)
        cell = self.cells.get(draft.call_id or "")
        if cell and (update := cell.running(draft.output, draft.actions)) != self._running:
            self._running = update
            yield update

    def remark(self, text: str) -> Update:
        """Chunks are joined as they come, so one that interrupts a reply needs room on both sides."""
        return self._prose(text + "\n\n" * bool(self._said), starts_paragraph=True)

    def begin_turn(self) -> None:
        self._follows_prose = False

    def _prompt(self, message: ev.UserMessage) -> Iterator[Update]:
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
        gap = "\n\n" * (starts_paragraph and self._follows_prose)
        self._follows_prose = True
        return schema.AgentMessageChunk(content=schema.TextContentBlock(text=gap + text))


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
