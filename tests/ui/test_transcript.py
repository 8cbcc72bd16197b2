from rich.console import Console
from textual.geometry import Offset
from textual.selection import Selection

from prime_tui.core.events import AssistantMessage, CellResult, Draft, Notice, Refined, Text, ToolCall, UserMessage
from prime_tui.ui.transcript.entries import entries_of, pieces
from prime_tui.ui.transcript.lines import lines_of
from prime_tui.ui.transcript.markdown import Markdown
from prime_tui.ui.transcript.view import WINDOW
from tests.support import Fail, Gate, Say, cell, until

HOSTILE = "[/x] [b + List<T> \x1b[2J\x1b]0;x\x07:smile: end"
SHOWN = "[/x] [b + List<T> :smile: end"


async def test_a_cell_is_folded_until_expanded_to_code_diff_and_output(user, model, project):
    (project / "a.py").write_text("x = 1\n")
    model.will(cell("await edit('a.py', 'x = 1', 'x = 2')\nprint('sa' + 'id')", "1/0"), "**Done** with `it`.")
    await user.type("go", "enter")
    await user.sees("✓ edit  a.py", "+1 −1", "✗ py    1/0", "ZeroDivisionError", "Done with it.")
    assert "said" not in user.screen
    await user.press("ctrl+o")
    await user.sees("│ await edit(", "│ -x = 1", "│ +x = 2", "│ said", "division by zero")
    await user.press("ctrl+o", "shift+tab", "up", "enter")
    await user.sees("▸ ✓ edit", "│ said")
    assert "Traceback" not in user.screen


async def test_a_folded_cell_totals_its_edits_and_blames_the_step_that_failed(user, model, project):
    (project / "a.py").write_text("a = 1\nb = 1\nc = 1\nd = 1\n")
    four_edits = "for name in 'abcd': await edit('a.py', f'{name} = 1', f'{name} = 2')"
    then_a_failure = "await edit('a.py', 'd = 2', 'd = 3')\nawait bash('seq 101 120; exit 3')"
    model.will(cell(four_edits), cell(then_a_failure), "Done.")
    await user.type("go", "enter")
    await user.sees("Done.", "✓ edit  a.py", "+4 −4", "│ 1 - a = 1", "│ 4 + d = 2")
    await user.sees("✗ bash  seq 101 120; exit 3", "│ 117 │ 118 │ 119 │ 120 ├ edit a.py +1 −1", "│ 4 + d = 3")
    assert "116" not in user.screen


async def test_turns_are_set_apart_and_a_run_of_lesson_notices_is_one_line(user, client, session):
    bodies = [
        UserMessage("go"),
        AssistantMessage((Text("First."), ToolCall("c", "ipython", '{"code":"1"}')), "m"),
        CellResult("c", "ok", "1"),
        *(Refined(number, "applied", f"memory added: Title {name}") for number, name in enumerate("abc", 1)),
        AssistantMessage((Text("Second."),), "m"),
    ]
    await client.store.write(lambda db: [db.events.append(session.id, each) for each in bodies])
    await user.sees("Second.", "memory added: Title c (r3) +2 more")
    lines = [each.strip(" ") for each in user.chat.transcript.text.split("\n")]
    assert [each[:1] for each in lines] == ["", "›", "", "F", "✓", "◆", "", "S"]
    await user.press("shift+tab", "enter")
    await user.sees("Title a", "Title b", "Title c")


def test_markdown_looks_the_same_on_any_console():
    styles = {each.text.strip(): str(each.style) for each in Console().render(Markdown("## Head\n`code`"))}
    assert (styles["Head"], styles["code"]) == ("bold", "cyan")


def test_a_reply_on_one_huge_line_is_drawn_in_short_pieces_and_only_in_part():
    reply = "word " * 1_000_000
    *prose, rest = entries_of([], [], Draft(text=reply)).values()
    assert max(len(each.markdown) for each in prose) <= 4000
    assert "".join(each.markdown for each in prose) + rest.detail == reply
    assert rest.text.startswith("4,900,000 more characters")


async def test_the_header_shows_model_context_cache_and_cost(launch, session, model, configure):
    configure({"providers.chat.context_window": 10_000})
    model.will(Say("one", input_tokens=4100), Say("two", input_tokens=5000))
    user = await launch(session=session, text="go")
    await user.sees("project ▸ go", "py 3.", "main", "ctx 41%", "cache 0%", "cost unknown")
    configure({"providers.chat.price": {"input": 1000, "output": 0}})
    await user.type("again", "enter")
    await user.sees("ctx 50%", "$5.00 + unknown")


async def test_a_retry_counts_down_on_screen(user, model):
    model.will(Fail(429, "Slow down", headers={"retry-after": "100"}))
    await user.type("go", "enter")
    await user.sees("retry 1: chat error 429: Slow down", "goes on in")


async def test_outside_text_is_never_markup_or_control_codes(user, session, model):
    await session.rename("[/x] [b +")
    model.will(cell(f"print({HOSTILE!r})", text=HOSTILE, thinking=HOSTILE), Say(HOSTILE * 2, gate=Gate()))
    await session.prompt(HOSTILE)
    await user.press("ctrl+o")
    await until(lambda: len(model.requests) == 2)
    await session.prompt(HOSTILE, "follow_up")
    await user.sees(f"› {SHOWN}", f"∴ {SHOWN}", f"│ {SHOWN}", f"later   {SHOWN}", "▸ [/x] [b +")
    await user.type("/theme [/x]", "enter")
    await user.sees("There is no theme '[/x]'")
    assert "\x1b" not in user.screen


async def test_a_long_session_lays_out_a_window_and_pages_both_ways(launch, client, session):
    def fill(db):
        for number in range(1700):
            db.events.append(session.id, UserMessage(f"question {number}."))
            db.events.append(
                session.id, AssistantMessage((Text("On it."), ToolCall("c", "ipython", '{"code":"1"}')), "m")
            )
            db.events.append(session.id, CellResult("c", "ok", "1"))

    await client._store.write(fill)
    user = await launch(session=session, size=(80, 60))
    await user.sees("question 1699.")
    transcript = user.chat.transcript
    assert len(transcript.events) <= WINDOW

    async def page_to(text, key):
        seen = set()
        for _ in range(200):
            seen |= {line.split()[2] for line in user.screen.splitlines() if "› question" in line}
            if text in user.screen:
                return seen
            await user.press(key)
            await until(lambda: not transcript._is_paging)  # Or the next key would skip the page that is loading.
            assert len(transcript._rendered) <= WINDOW + 2
            assert "· py" not in transcript.text  # every call has found its result
        raise AssertionError(user.screen)

    assert await page_to("question 1560.", "pageup") >= {f"{n}." for n in range(1560, 1700)}
    await client._store.write(lambda db: db.events.append(session.id, Notice("fresh news")))
    await until(lambda: transcript.events[-1].body == Notice("fresh news"))
    await user.sees("question 1560.", "scrolled back")
    assert await page_to("fresh news", "pagedown") >= {f"{n}." for n in range(1560, 1700)}


async def test_page_ups_that_outrun_the_loading_of_older_events_all_count(launch, client, session):
    await client._store.write(lambda db: [db.events.append(session.id, Notice(f"line {n}.")) for n in range(300)])
    user = await launch(session=session)
    await user.sees("line 299.")
    for _ in range(20):
        user.chat.transcript.page(-1)
    await user.sees("line 0.")


async def test_the_digest_stops_saying_that_an_agent_runs_once_it_has_ended(launch, session, model):
    model.will(cell("1"), Say("All done.", gate=(gate := Gate())))
    await session.prompt("go")
    await until(gate.reached.is_set)
    user = await launch(session=session, is_return=True)
    await user.sees("since your last visit", "running ")
    gate.opened.set()
    await user.no_longer_sees("running ")
    assert "since your last visit" in user.screen


def test_a_long_reply_is_cut_into_pieces_that_read_the_same():
    code = [f"x{n} = {n}" for n in range(200)]
    source = "\n\n".join(["word " * 100] * 8 + ["```python\n" + "\n".join(code) + "\n```", "the end"])
    parts = list(pieces(source))
    assert len(parts) > 4
    assert list(pieces(source[:-300]))[:-1] == parts[: len(list(pieces(source[:-300]))) - 1]
    shown = [strip.text.strip() for part in parts for strip in lines_of(part, 80, False)]
    assert shown[-202:] == [*code, "", "the end"]


async def test_a_selection_can_start_or_end_past_the_last_line(user):
    transcript = user.chat.transcript
    assert transcript.get_selection(Selection(Offset(0, 20), Offset(5, 21)))[0] == ""
    assert transcript.get_selection(Selection(Offset(4, 0), Offset(5, 21)))[0].strip().startswith("Say what you want")


async def test_a_long_chat_mounts_no_more_widgets_than_an_empty_one(user, client, session):
    before = len(user.chat.query("*"))
    await client.store.write(lambda db: [db.events.append(session.id, Notice(f"line {n}")) for n in range(2000)])
    await user.sees("line 1999")
    assert len(user.chat.query("*")) == before < 16
