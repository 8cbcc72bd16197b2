"""What the conversation says, in Markdown, of events that are neither a message nor a cell."""

from prime_tui.core import events as ev
from prime_tui.interop.fences import fenced
from prime_tui.support.text import one_line, tokens


def remark_on(body: ev.Body) -> str | None:
    match body:
        case ev.Notice():
            return body.text
        case ev.RunEnded() if body.outcome != "done":
            return body.text
        case ev.Note() if body.caption:
            return f"({body.caption})"
        case ev.ModelChanged():
            return f"Model {body.model}, thinking {body.thinking}."
        case ev.Compacted():
            return f"Compacted at {tokens(body.tokens_before)} tokens."
        case ev.SideAnswer():
            return body.text
        case ev.ShellRan():
            status = f"\nexit {body.exit_code}" * (body.exit_code != 0)
            return fenced(f"$ {body.command}\n{body.output.rstrip()}{status}")
        case ev.AgentMessage():
            return f"From {body.role} {body.sender_name}:\n{fenced(body.text)}"
        case ev.ChildEnded():
            state = "answered" if body.outcome == "done" else "did not finish"
            return fenced(f"{body.name} {state}: {one_line(body.text, 200)}")
        case ev.JobEnded():
            end = "ended unseen" if body.exit_code is None else f"exit {body.exit_code}"
            return fenced(f"job {body.job} {end}: {one_line(body.command, 200)}")
        case ev.GateRan():
            return fenced(f"gate {body.command}: {body.summary}")
        case ev.Beat():
            return f"Heartbeat: {one_line(body.label or body.instruction, 200)}"
        case ev.Refined() if body.status == "held":
            return f"{body.text} (review it with `prime-tui harness show r{body.refinement}`)"
        case ev.Refined():
            return body.text
        case ev.Withdrawn():
            return f"Withdrawn: {'; '.join(body.names)}"
        case ev.ContextRepaired():
            return f"Left out of later requests: {body.without.replace('_', ' ')}. {body.reason}"
    return None
