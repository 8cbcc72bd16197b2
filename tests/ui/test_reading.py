"""Getting around in a long chat."""

import pytest
from textual import events

from prime_tui.core.events import AssistantMessage, CellResult, RunEnded, Text, ToolCall, UserMessage
from prime_tui.ui.transcript.cells import Section
from prime_tui.ui.transcript.document import Document
from tests.support import cell


@pytest.fixture
async def long_chat(client, session):
    """Far more events than a chat loads at first. The cell of prompt 7 has failed, and so has the run of prompt 120."""

    def fill(db):
        for number in range(150):
            call = ToolCall("c", "ipython", f'{{"code":"step({number})"}}')
            db.events.append(session.id, UserMessage(f"question {number}."))
            db.events.append(session.id, AssistantMessage((Text(f"Answer **number** {number}."), call), "m"))
            output = f"a Needle in output {number}." if number in (3, 100) else "hay"
            db.events.append(session.id, CellResult("c", "error" if number == 7 else "ok", output))
            if number == 120:
                db.events.append(session.id, RunEnded("failed", "The provider refused."))

    await client.store.write(fill)
    return session


async def test_find_reaches_folded_output_in_the_whole_conversation_and_keeps_the_prompt(launch, long_chat):
    user = await launch((80, 24), session=long_chat)
    await user.type("half a thought", "ctrl+f")
    await user.type("needle")
    await user.sees("2 of 2", "│ a Needle in output 100.")
    await user.press("enter")
    await user.sees("1 of 2", "│ a Needle in output 3.")
    await user.press("f3")
    await user.sees("py step(3)", "match 1 of 1")
    await user.press("q")
    await user.press("ctrl+u")
    await user.type("NEEDLE")
    await user.sees("not found")
    await user.press("ctrl+u")
    await user.type("answer number 42")
    await user.sees("1 of 1", "Answer number 42.")
    await user.press("escape")
    await user.sees("Answer number 42.", "half a thought", "scrolled back")


async def test_keys_jump_between_prompts_and_between_failures(launch, long_chat, configure):
    configure({"keys.chat": {"shift+f8": "f9"}})
    user = await launch((80, 24), session=long_chat)
    await user.press("ctrl+up", "ctrl+up")
    await user.sees("▸ question 148.")
    await user.press("f8")
    await user.sees("▸ ✗ The provider refused.")
    await user.press("f8")
    await user.sees("▸ ✗ py    step(7)")
    await user.press("f8")
    await user.sees("There is no earlier failure.")
    await user.press("ctrl+down")
    await user.sees("▸ question 8.")
    await user.press("f9")
    await user.sees("▸ ✗ The provider refused.")


async def test_the_pager_has_all_of_an_output_that_the_model_saw_only_part_of(launch, session, model, configure):
    configure({"keys.chat": {"o": "v"}})
    user = await launch(session=session)
    model.will(cell("for n in range(20_000): print(f'row {n}.')"), "Done.")
    await user.type("go", "enter")
    await user.sees("Done.")
    await user.press("f3")
    await user.sees("── output", "row 0.", "of 20,003")
    await user.press("/")
    await user.type("row 9999", "enter")
    await user.sees("match 1 of 1", "row 9998.")
    await user.press("G")
    await user.sees("row 19999.")
    await user.press("q", "shift+tab", "v")
    await user.sees("row 0.")
    await user.press("escape")
    await user.sees("▸ ✓ py", "enter expand · v pager")


def test_the_pager_wraps_at_spaces_and_by_the_width_of_characters():
    document = Document("", [Section("output", "", "one two three\n\n文書を更新する\n\x1b[31mabcdefghijk")])
    starts = document.row_starts(9)
    rows = [document.text[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]
    assert rows == ["one two", "three", "", "文書を更", "新する", "abcdefghi", "jk"]


async def test_a_chat_marks_where_the_user_left_off_and_nothing_that_they_watched(launch, session, model, ask):
    model.will("Old news.", "Fresh news.", "Seen live.")
    await ask(session)
    await session.record_visit()
    await ask(session, "again")
    user = await launch(session=session)
    await user.sees("Fresh news.")
    lines = [each.strip(" ─") for each in user.chat.transcript.text.split("\n") if each.strip()]
    assert lines[1:] == ["Old news.", "you left off here", "› again", "Fresh news."]
    await user.press("left")
    await user.sees("Agents")
    await user.press("escape")
    await user.type("more", "enter")
    await user.sees("Seen live.")
    assert "left off" not in user.screen


async def test_coming_back_to_the_window_marks_what_came_meanwhile(user, session, model, ask, monkeypatch):
    monkeypatch.setattr("prime_tui.ui.screens.chat_reading.AWAY_SECONDS", 0)
    model.will("Old news.", "Fresh news.")
    await ask(session)
    await user.sees("Old news.")
    user.app.post_message(events.AppBlur())
    await user.settle()
    await ask(session, "again")
    await user.sees("Fresh news.")
    user.app.post_message(events.AppFocus())
    await user.sees("you left off here", "─ › again")


async def test_find_and_the_pager_survive_any_size(launch, long_chat):
    user = await launch(session=long_chat)
    await user.press("ctrl+f")
    await user.type("needle")
    await user.sees("2 of 2")
    for key in ("f3", "q"):
        for size in ((2, 2), (5, 30), (80, 24)):
            await user.resize(*size)
        await user.press(key)
    await user.sees("find: 2 of 2")
