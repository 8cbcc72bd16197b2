"""Every kind of event reaches every front end, in the same words."""

from dataclasses import replace
from typing import get_args

import pytest

from prime_tui.api.descriptions import describe
from prime_tui.api.session_bundle import Agent, Header
from prime_tui.cli.headless_output import TextReporter
from prime_tui.core import events as ev
from prime_tui.core.config import Limits
from prime_tui.core.questions import PlanProposed, PlanReviewed, QuestionAnswered, QuestionAsked
from prime_tui.interop import markdown_html
from prime_tui.interop.acp.transcript import Transcript
from prime_tui.ui.dialogs.branch_tree import glyph_and_text
from prime_tui.ui.transcript.entries import entries_of
from prime_tui.ui.transcript.lines import lines_of

CALL = ev.AssistantMessage((ev.ToolCall("c", "ipython", '{"code": "tally"}'),), "m")
EXAMPLES = [
    (QuestionAsked("Which database", ("pg", "sqlite")), "Which database"),
    (QuestionAnswered(("sqlite",)), "sqlite"),
    (PlanProposed("Move the settings"), "Proposes a plan"),
    (PlanReviewed("sent_back", "Keep the old file"), "Plan sent back"),
    (ev.UserMessage("fix it"), "fix it"),
    (ev.Task("root", "kid", "count them"), "count them"),
    (ev.AgentMessage("id", "kid", "child", "halfway"), "child kid"),
    (CALL, "tally"),
    (ev.CellResult("c", "ok", "forty-two"), "forty-two"),
    (ev.RunEnded("failed", "No connection."), "No connection."),
    (ev.ChildEnded("id", "kid", "done", "nine", is_waiting=True), "kid waits for its heartbeat: nine"),
    (ev.JobEnded(3, "make", 2, "", ""), "Job 3 ended with exit code 2: make"),
    (ev.ShellRan("ls", 1, "no such file", 0), "no such file"),
    (ev.GateRan("pytest", False, "2 failed"), "Gate pytest: 2 failed"),
    (ev.Beat(1, "", "look again", 2), "Heartbeat: look again (due 2 times)"),
    (ev.ApprovalAsked("c", "wipe", "it deletes"), "Asked for approval: it deletes"),
    (ev.SideAnswer("why?", "Because."), "Because."),
    (ev.Compacted("so far", None, folded=9, tokens_before=3000), "Compacted 9 events at 3k tokens"),
    (ev.ContextRepaired("old_images", "too many"), "Left out of later requests: older images"),
    (ev.Refined(7, "held", "note held: Be brief"), "note held: Be brief (r7)"),
    (ev.Recalled((ev.Shown(1, 1, "Be brief"),)), "Reminded of 1 lesson"),
    (ev.Withdrawn(("Be brief",), (1,), 1), "Withdrawn: Be brief"),
    (ev.ModelChanged("chat/main", "low"), "Model chat/main, thinking low"),
    (ev.Notice("Mind the gap.", "warning"), "Mind the gap."),
    (ev.FeatureEvent("timer", "The tea is ready"), "The tea is ready"),
    (ev.Note("kernel", "...", "the kernel was restored"), "the kernel was restored"),
]
MINOR = [ev.BranchLeft(False, False), ev.RunEnded("done", "It is fixed."), ev.Note("repeating", "Try another way.")]
# The user has typed the prompt of a headless run, and an editor is asked for permission instead.
SHOWN_OTHERWISE = {
    ("headless", ev.UserMessage),
    *(("editor", kind) for kind in (ev.ApprovalAsked, QuestionAsked, PlanProposed)),
}


def chat(events):
    entries = entries_of(events, [], None).values()
    return "\n".join(line.text for entry in entries for line in lines_of(entry, 200, True))


def tree(events):
    return "\n".join(glyph_and_text(event.body)[1] for event in events)


def editor(events):
    transcript = Transcript("/")
    return "\n".join(str(update) for event in events for update in transcript.of_event(event))


def agents_with(events):
    return [Agent(Header("kid", None, "kid", "/", "m", "default", 0, 0, events[-1].id), events)]


def markdown(events):
    return "".join(markdown_html.markdown(agents_with(events)))


def html(events):
    return "".join(markdown_html.page(agents_with(events)))


@pytest.fixture
def front_ends(capsys):
    def headless(events):
        reporter = TextReporter()
        reporter.begin("root", Limits())
        for event in events:
            reporter.event(event)
        return capsys.readouterr().err

    return {each.__name__: each for each in (chat, tree, headless, editor, markdown, html)}


def branch(*bodies):
    return [ev.Event(place + 1, place or None, "kid", 0, body) for place, body in enumerate(bodies)]


def test_there_is_an_example_of_every_kind_of_event():
    kinds = {type(body) for body, _ in EXAMPLES} | set(map(type, MINOR))
    assert set(get_args(ev.Body)) - kinds == {ev.Compact}  # A request, whose outcome is shown instead.


@pytest.mark.parametrize(("body", "words"), EXAMPLES, ids=[body.tag for body, _ in EXAMPLES])
def test_an_event_reaches_every_front_end(front_ends, body, words):
    is_cell = isinstance(body, ev.AssistantMessage | ev.CellResult)
    events = branch(CALL, ev.CellResult("c", "ok", "forty-two")) if is_cell else branch(body)
    missed = {name for name, lay_out in front_ends.items() if words not in lay_out(events)}
    assert missed == {name for name, kind in SHOWN_OTHERWISE if kind is type(body)}


@pytest.mark.parametrize("body", MINOR, ids=lambda body: body.tag)
def test_a_minor_event_is_in_the_tree_and_in_no_conversation(body):
    events = branch(body)
    assert tree(events)
    assert (chat(events), editor(events), markdown(events)) == ("", "", "# kid\n\n")


def test_an_export_leaves_out_the_text_of_lessons_and_instructions():
    events = branch(ev.Note("instructions", "private", "AGENTS.md"), ev.Recalled((ev.Shown(1, 1, "private"),)))
    assert chat(events).count("private") == 2
    assert "private" not in markdown(events) + html(events)


def test_an_editor_renders_no_markup_from_a_remark():
    (update,) = Transcript("/").of_event(branch(ev.FeatureEvent("x", "![a](b)\n# <b>"))[0])
    assert update.content.text == r"◇ \!\[a\](b) # \<b\>"


def test_a_remark_about_an_answer_or_a_question_has_no_markdown():
    answer = ev.ChildEnded("id", "kid", "done", "## Summary\n\nI **rewrote** all of the parsers.")
    assert [describe(each).text for each in (answer, QuestionAsked("**Which** `db`?"))] == [
        "kid answered: I rewrote all of the parsers.",
        "Asks: Which db?",
    ]


@pytest.mark.parametrize(("between", "took"), [([], "8h"), ([QuestionAsked("?"), QuestionAnswered(("a",))], "2.0s")])
def test_the_time_of_a_cell_leaves_out_the_wait_for_an_answer(between, took):
    night = 8 * 3600
    events = branch(CALL, *between, ev.CellResult("c", "ok", "", seconds=night + 2))
    events[2:] = [replace(each, time=night) for each in events[2:]]
    assert chat(events).split("\n")[0].rstrip().endswith(took)
