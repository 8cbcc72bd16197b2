import asyncio

from textual import events
from textual._xterm_parser import XTermParser

from prime_tui.core.events import UserMessage
from tests.support import bodies, until


async def sent(session):
    return (await until(lambda: bodies(session, UserMessage)))[-1]


async def test_ctrl_j_shift_enter_and_backslash_enter_make_new_lines(user, session, model):
    model.will("ok")
    await user.press("a", "ctrl+j", "b", "shift+enter", "c", "\\", "enter", "d", "enter")
    assert (await sent(session)).text == "a\nb\nc\nd"


async def test_xterms_forms_of_modified_keys_mean_the_same(user):
    for event in XTermParser().feed("a\x1b[27;2;13~b\x1b[27;5;106~c"):
        user.app.post_message(event)
    await until(lambda: user.chat.prompt.text == "a\nb\nc")


async def test_a_paste_is_normalised_never_submitted_and_folded_when_large(user, session, model):
    model.will("ok")
    large = "\n".join(f"line {n}" for n in range(100))
    user.app.post_message(events.Paste("one\r\ntwo\x1b[27;5;106~three\x1b[31m\r"))
    user.app.post_message(events.Paste(large))
    await user.sees("three", "[paste 1: 100 lines]")
    assert await bodies(session) == []
    await user.press("enter")
    assert (await sent(session)).text == f"one\ntwo\nthree\n{large}"


async def test_cjk_input_under_the_kitty_protocol_arrives_as_text(user):
    for event in XTermParser().feed("\x1b[49;;20320:22909u"):
        user.app.post_message(event)
    await until(lambda: user.chat.prompt.text == "你好")


async def test_history_is_walked_with_arrows_searched_and_kept(user, model, client):
    model.otherwise = lambda _: "ok"
    await user.type("first thing", "enter")
    await user.type("second thing", "enter")
    await until(client.prompt_history)
    await user.sees("› second thing")
    await user.no_longer_sees("─ queue")
    await user.press("up", "up")
    assert user.chat.prompt.text == "first thing"
    await user.press("down", "down", "ctrl+r")
    await user.sees("Earlier prompts")
    await user.type("fir", "enter")
    await user.no_longer_sees("Earlier prompts")
    await until(lambda: user.chat.prompt.text == "first thing")
    assert await client.prompt_history() == ["second thing", "first thing"]


async def test_a_prompt_sent_while_history_loads_stays_in_it(launch, session, client, model, monkeypatch):
    loaded = asyncio.Event()

    async def slow_history():
        await loaded.wait()
        return ["old"]

    monkeypatch.setattr(client, "prompt_history", slow_history)
    model.will("ok")
    user = await launch(session=session)
    await user.type("new", "enter")
    loaded.set()
    await until(lambda: user.chat.prompt.past == ["new", "old"])


async def test_commands_their_arguments_and_files_are_completed(user, session, project, model):
    (project / "my docs").mkdir()
    (project / "my docs/notes.md").write_text("inside")
    model.will("ok")
    await user.type("/thi", "tab")
    await user.type("xh", "enter")
    await user.sees("thinking xhigh")
    await user.type("read @my", "tab", "tab", "enter")
    assert [file.text for file in (await sent(session)).files] == ["inside"]


async def test_a_mistyped_command_is_never_sent_and_stays_in_the_prompt(user, session, model):
    await user.type("/modle x", "enter")
    await user.sees("Did you mean /model?")
    assert user.chat.prompt.text == "/modle x"
    model.will("ok")
    await user.press("ctrl+c")
    await user.type("/usr/bin/env is missing", "enter")
    assert (await sent(session)).text == "/usr/bin/env is missing"


async def test_the_users_shell_command_streams_and_escape_ends_it(user):
    await user.type("!echo $((6*7)); sleep 600", "enter")
    await user.sees("│ 42", "job 1")
    await user.press("escape")
    await user.sees("(exit -15)")
