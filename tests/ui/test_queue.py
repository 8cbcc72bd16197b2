import pytest

from prime_tui.api.slash_commands import COMMANDS, SlashCommand
from prime_tui.core.commands import FeatureCommand
from prime_tui.core.events import RunEnded
from prime_tui.interop.acp.slash import advertised
from tests.support import Gate, Say, bodies, until


@pytest.fixture
async def gate(user, model):
    model.will(Say("half way through", gate=(gate := Gate())))
    model.otherwise = lambda seen: f"answer to {seen.news}"
    await user.type("start", "enter")
    await user.sees("half way", "enter steer", "tab queue")
    return gate


async def test_enter_steers_and_tab_queues_prompts_and_commands(user, model, gate):
    await user.type("later on", "tab")
    await user.type("/model resp/other", "tab")
    await user.type("right now", "enter")
    await user.sees("steer   right now", "later   later on", "later   /model resp/other")
    gate.open()
    await user.sees("answer to later on", "Model resp/other")
    assert [seen.news for seen in model.requests[1:]] == ["right now", "later on"]
    await user.no_longer_sees("─ queue")


async def test_tab_queues_behind_a_prompt_that_the_screen_has_not_caught_up_with(user, model):
    model.will(Say("half way through", gate=(gate := Gate())))
    model.otherwise = lambda seen: f"answer to {seen.news}"
    prompt = user.chat.prompt
    prompt.fill("start")
    prompt.action_submit()
    prompt.fill("later on")
    prompt.action_complete_or_queue()
    await user.sees("half way", "later   later on")
    gate.open()
    await user.sees("answer to later on", "enter send")
    await user.type("unfinished", "tab")
    assert prompt.text == "unfinished"


async def test_escape_interrupts_and_keeps_the_queue_until_enter(user, model, gate):
    await user.type("kept", "tab")
    await user.press("escape")
    await user.sees("■ Interrupted", "held until you press enter", "later   kept", "half way")
    assert len(model.requests) == 1
    await user.press("enter")
    await user.sees("answer to kept")


async def test_the_queue_is_edited_reordered_retyped_and_dropped_by_keyboard(user, model, gate):
    for text in ("one", "two", "three", "four"):
        await user.type(text, "tab")
    await user.sees("later   four")
    await user.press("up")
    await user.sees("▸ later   four")
    await user.press("delete")
    await user.sees("▸ later   three")
    await user.press("shift+up")
    await until(lambda: user.screen.index("later   three") < user.screen.index("later   two"))
    await user.press("down", "tab")
    await user.sees("▸ steer   two")
    await user.press("down", "enter")
    await user.sees("held while you edit")
    gate.open()
    await user.sees("half way through")
    await user.type(" more", "enter")
    await user.sees("answer to three")
    assert [seen.news for seen in model.requests[1:]] == ["two", "one more", "three"]


async def test_a_burst_of_keys_acts_on_the_queue_as_each_key_has_left_it(user, session, gate):
    await user.type("keep", "tab")
    await user.sees("later   keep")
    user.strike(*"oops", "tab", "up", "delete", "down", *"q1", "tab", *"q2", "tab")
    user.strike("up", "up", "shift+up", "enter", "X", "enter")
    await user.sees("later   q1X")
    assert [item.body.text for item in (await session.view()).queue] == ["q1X", "keep", "q2"]


async def test_up_finds_what_was_just_queued_though_the_screen_is_behind(user, session, gate):
    before = await session.view(limit=0)
    await user.type("oops", "tab")
    await user.sees("later   oops")
    user.chat.composer.show(before)
    user.strike("up", "delete", *"next")
    await until(lambda: user.chat.prompt.text.endswith("next"))
    assert (user.chat.prompt.text, list((await session.view()).queue)) == ("next", [])


async def test_up_recalls_a_prompt_during_a_run_with_nothing_queued(user, gate):
    user.strike("up", "!")
    await until(lambda: user.chat.prompt.text == "start!")


async def test_an_escape_that_closes_something_does_not_interrupt_nor_does_its_echo(user, session, gate, monkeypatch):
    monkeypatch.setattr("prime_tui.ui.screens.chat.ESCAPE_GUARD_SECONDS", 600)
    await user.type("?")
    await user.sees("Keys and commands")
    await user.press("escape", "escape")
    await user.type("marker", "tab")
    await user.sees("later   marker")
    gate.open()
    await user.sees("answer to marker")
    assert {end.outcome for end in await bodies(session, RunEnded)} == {"done"}


async def test_ctrl_c_clears_then_interrupts_then_leaves(user, gate):
    await user.type("a draft", "ctrl+c")
    await user.no_longer_sees("a draft")
    await user.sees("enter steer")
    await user.press("ctrl+c")
    await user.sees("■ Interrupted")
    await user.press("ctrl+c", "ctrl+c")
    await until(lambda: user.app.return_code == 0)


async def test_typing_in_the_queue_goes_to_the_prompt_and_drops_nothing(user, gate):
    await user.type("kept", "tab")
    await user.sees("later   kept")
    await user.press("up", *"add")
    await user.sees("┃ add", "later   kept")


async def test_a_queued_item_is_edited_by_the_rules_of_the_prompt(user, gate):
    await user.type("kept", "tab")
    await user.sees("later   kept")
    await user.press("up", "enter", "ctrl+u")
    await user.type("/modle a/b", "enter")
    await user.sees("Did you mean /model?", "held while you edit", "┃ /modle a/b")


async def test_one_row_gives_a_feature_its_slash_command_everywhere(launch, session, model, monkeypatch):
    monkeypatch.setitem(COMMANDS, "shout", SlashCommand("/shout TEXT", "say it loudly"))
    model.will(Say("half way through", gate=Gate()))
    user = await launch(session=session, text="start", size=(100, 120))
    await user.sees("half way")
    await user.type("?")
    await user.sees("/shout TEXT")
    await user.press("escape")
    await user.type("/sho")
    await user.sees("say it loudly")
    await user.press("tab")
    await user.type("hello there", "tab")
    await user.sees("later   /shout hello there")
    assert [item.body for item in (await session.view()).queue] == [FeatureCommand("shout", "hello there")]
    assert "shout" in {each.name for each in (await advertised(session)).available_commands}


async def test_ctrl_s_interrupts_and_sends_the_prompt_or_else_the_queue(user, model, gate):
    model.will(Say("second reply", gate=Gate()))
    await user.type("afterwards", "tab")
    await user.type("right now")
    await user.sees("ctrl+s send now")
    await user.press("ctrl+s")
    await user.sees("■ Interrupted", "› right now", "second", "later   afterwards")
    await user.press("ctrl+s")
    await user.sees("answer to", "› afterwards", "enter learn from it")
    await user.press("ctrl+s")
    await user.sees("There is nothing to send")


async def test_tab_after_an_interrupt_adds_to_the_held_queue(user, model, gate):
    await user.type("one", "tab", "escape")
    await user.sees("■ Interrupted")
    await user.type("two", "tab")
    await user.sees("held until you press enter", "later   one", "later   two")
    assert len(model.requests) == 1
    await user.press("enter")
    await user.sees("answer to two")
