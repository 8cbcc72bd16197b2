"""What each event means to a person. The screens, the command line, editors and exports only lay this out."""

from dataclasses import dataclass
from typing import Literal, assert_never

from prime_tui.agent.tool import code_in
from prime_tui.agent.transcript import STANDING_TOPICS
from prime_tui.core import events as ev
from prime_tui.core.questions import PlanProposed, PlanReviewed, QuestionAnswered, QuestionAsked
from prime_tui.support.summaries import plain_sentence, plain_text
from prime_tui.support.text import one_line, plural, tokens

Tone = Literal["muted", "plain", "accent", "success", "warning", "error"]

_LONGEST_HEADLINE = 400
_LEFT_OUT = {
    "thinking": "earlier thinking",
    "old_images": "older images",
    "images": "images",
    "structure": "earlier calls, except as text",
}


@dataclass(frozen=True)
class Said:
    """Someone's words to the agent."""

    text: str
    sender: str = ""
    """Empty for the user."""
    files: tuple[ev.Attachment, ...] = ()
    images: tuple[ev.Image, ...] = ()
    is_prompt: bool = True
    """It says what to do, as a child's task does and other messages between agents do not."""


@dataclass(frozen=True)
class Code:
    """A cell that the model wrote. The CellResult with the same `call_id` says how it went."""

    call_id: str
    text: str


@dataclass(frozen=True)
class Reply:
    parts: tuple[ev.Text | ev.Thinking | Code, ...]

    @property
    def cells(self) -> list[Code]:
        return [part for part in self.parts if isinstance(part, Code)]

    def joined(self, kind: type[ev.Text | ev.Thinking]) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, kind))


@dataclass(frozen=True)
class Remark:
    """One line about something that happened. Its texts come from outside, so they are never markup."""

    glyph: str
    text: str
    tone: Tone = "muted"
    detail: str = ""
    detail_kind: Literal["folded", "private", "open", "answer"] = "folded"
    """Folded is shown on request. So is private, which exports omit. An answer is open, and is a model's Markdown."""
    is_minor: bool = False
    """It belongs in a list of all events, such as /tree, and would only clutter a conversation."""
    review_command: str = ""
    """How to act on it from a shell."""

    @property
    def is_open(self) -> bool:
        return self.detail_kind in ("open", "answer")


Description = Said | Reply | ev.CellResult | Remark | None
"""None for bookkeeping that tells a person nothing."""


def describe(body: ev.Body) -> Description:
    match body:
        case ev.UserMessage():
            return Said(body.text, files=body.files, images=body.images)
        case ev.Task():
            return Said(body.text, body.parent)
        case ev.AgentMessage():
            return Said(body.text, f"{body.role} {body.sender_name}", is_prompt=False)
        case ev.AssistantMessage():
            return Reply(tuple(_code(each) if isinstance(each, ev.ToolCall) else each for each in body.blocks))
        case ev.CellResult():
            return body
        case ev.RunEnded():
            return _run_ended(body)
        case ev.ChildEnded():
            is_done = body.outcome == "done"
            state = "waits for its heartbeat" if body.is_waiting else "answered" if is_done else "did not finish"
            text = f"{body.name} {state}: {one_line(plain_sentence(body.text) if is_done else body.text, 120)}"
            return Remark("◆", text, "muted" if is_done else "warning", body.text)
        case ev.JobEnded():
            end = "an unknown exit code" if body.exit_code is None else f"exit code {body.exit_code}"
            text = f"Job {body.job} ended with {end}: {body.command}"
            return Remark("◇", text, "warning" if body.exit_code else "muted", body.tail)
        case ev.ShellRan(exit_code=0):
            return Remark("!", body.command, "plain", body.output, "open")
        case ev.ShellRan():
            return Remark("!", f"{body.command}  (exit {body.exit_code})", "warning", body.output, "open")
        case ev.GateRan():
            text = f"Gate {body.command}: {body.summary}"
            return Remark("✓" if body.passed else "✗", text, "success" if body.passed else "warning", body.output)
        case ev.Beat():
            times = f" (due {body.count:,} times)" if body.count > 1 else ""
            text = f"Heartbeat: {one_line(body.label or body.instruction, 120)}{times}"
            return Remark("♥", text, "accent", body.instruction)
        case ev.ApprovalAsked():
            text = f"Asked for approval: {body.why}" if body.why else "Asked for approval"
            return Remark("?", text, "warning", body.code, "open")
        case QuestionAsked():
            options = [f"{number}. {option}" for number, option in enumerate(body.options, 1)]
            first, _, rest = body.text.strip().partition("\n")
            if len(first) > _LONGEST_HEADLINE:  # The headline is cut, and nothing of a question may be lost.
                rest = body.text.strip()
            detail = "\n".join(filter(None, [rest, *options]))
            return Remark("?", f"Asks: {plain_text(first)}", "warning", detail, "open")
        case QuestionAnswered(how="declined"):
            return Remark("◇", "You left it to the agent")
        case QuestionAnswered():
            who = "Nobody could answer, so the default was taken" if body.how == "default" else "You answered"
            return Remark("◇", f"{who}: {'; '.join(body.choices)}", "accent")
        case PlanProposed():
            return Remark("?", "Proposes a plan", "warning", body.text, "answer")
        case PlanReviewed():
            words = {"approved": "Plan approved", "edited": "Plan edited and approved", "sent_back": "Plan sent back"}
            return Remark("◇", words[body.verdict], "accent", body.text, "answer")
        case ev.SideAnswer():
            return Remark("?", f"btw: {body.question}", "accent", body.text, "answer")
        case ev.Compacted():
            text = f"Compacted {plural(body.folded, 'event')} at {tokens(body.tokens_before)} tokens"
            kept = [body.summary, body.state, *(f"› {quote.text}" for quote in body.user_words)]
            return Remark("≡", text, "accent", "\n\n".join(filter(None, kept)))
        case ev.ContextRepaired():
            return Remark("◇", f"Left out of later requests: {_LEFT_OUT[body.without]}", "warning", body.reason, "open")
        case ev.Refined():
            return _refined(body)
        case ev.Recalled():
            more = f", with {body.hidden} more to search" if body.hidden else ""
            text = f"Reminded of {plural(len(body.entries), 'lesson')}{more}"
            lessons = "\n".join(each.text for each in body.entries)
            return Remark("◇", text, "muted", lessons, "private") if body.entries else None
        case ev.Withdrawn():
            return Remark("↶", f"Withdrawn: {'; '.join(body.names)}")
        case ev.ModelChanged():
            return Remark("◇", f"Model {body.model}, thinking {body.thinking}")
        case ev.Notice():
            return Remark("◇", body.text) if body.level == "info" else Remark("!", body.text, body.level)
        case ev.FeatureEvent():
            return Remark("◇", body.text, detail=body.detail)
        case ev.Note():
            if body.caption:
                return Remark("◇", body.caption, "muted", body.text, "private")
            return None if body.topic in STANDING_TOPICS else Remark("·", body.text, is_minor=True)
        case ev.BranchLeft():
            return Remark("↶", "left this branch here", is_minor=True)
        case ev.Compact():
            return None
        case _:
            assert_never(body)


def code_being_written(draft: ev.Draft) -> str:
    return code_in(draft.arguments)


def _code(call: ev.ToolCall) -> Code:
    return Code(call.id, code_in(call.arguments))


def _run_ended(end: ev.RunEnded) -> Remark:
    text = end.text or end.outcome
    match end.outcome:
        case "done":
            return Remark("✓", text, is_minor=True)  # The reply before it has said the same.
        case "interrupted":
            return Remark("■", text, "warning")
        case "blocked":
            return Remark("!", text, "warning")
        case _:
            return Remark("✗", text, "error")


def _refined(event: ev.Refined) -> Remark:
    name = f"r{event.refinement}"
    named = f"{event.text} ({name})"
    match event.status:
        case "planning" | "nothing":
            return Remark("◆", event.text, "muted", event.detail)
        case "failed":
            return Remark("✗", event.text, "error", event.detail)
        case "held":
            return Remark("!", named, "warning", event.detail, "open", review_command=f"prime-tui harness show {name}")
        case "applied":
            return Remark("◆", named, "accent", event.detail)
        case "rejected":
            return Remark("◆", named, "muted", event.detail)
        case "rolled_back":
            return Remark("↶", named, "muted", event.detail)
