import pytest
from textual import events

from prime_tui.support.errors import UsageError
from prime_tui.ui.key_rebinding import Rebinding


async def test_own_keys_act_and_are_shown_but_never_take_what_is_typed(launch, session, run, configure):
    configure({"keys.chat": {"Ctrl+O": "f3", "ctrl+l": "f2"}, "keys.agents": {"/": "f", "esc": "q"}})
    await run("rlm.harness.create_memory('a', 'b')")
    user = await launch(session=session)
    await user.sees("f3 expand", "(f2)")
    await user.press("f2")
    await user.sees("In force")
    await user.press("escape")
    await user.sees("f3 expand")
    await user.press("left")
    await user.sees("f search", "/ filter")
    await user.press("f", "q", "f", "/")
    await user.sees("qf/", "esc clear")


@pytest.mark.parametrize(
    ("pairs", "problem"),
    [
        ({"ctrl+l": "entr"}, "'entr' is not a key. Did you mean"),
        ({"ctrl+l": "hyper+x"}, "is not a key"),
        ({"ctrl+l": ""}, "is not a key"),
        ({"ctrl+l": "f2", "ctrl+o": "F2"}, "used twice"),
        ({"ctrl+l": "space"}, "needed for typing"),
    ],
)
def test_a_wrong_key_is_named(pairs, problem):
    with pytest.raises(UsageError, match=problem):
        Rebinding("chat", pairs)


async def test_the_tree_and_the_dialogs_take_own_keys_too(launch, session, model, ask, configure):
    configure({"keys.tree": {"l": "m"}, "keys.dialogs": {"esc": "f4"}})
    model.will("hello")
    await ask(session)
    user = await launch(session=session)
    await user.type("/tree", "enter")
    await user.sees("m label")
    await user.press("m")
    await user.sees("Label", "f4 cancel")
    await user.press("f4")
    await user.sees("m label")


def test_an_action_whose_key_was_taken_can_be_given_another():
    keys = Rebinding("agents", {"/": "f", "f": "F"})
    assert keys.label("/ f") == "f F"
    assert [keys.translate(events.Key(key, key), False).key for key in "fF"] == ["slash", "f"]


async def test_own_keys_win_over_newer_defaults(launch, session, model, ask, configure):
    configure({"keys.chat": {"ctrl+l": "ctrl+]"}, "keys.agents": {"space": "v", "z": "f6"}})
    model.will("hello")
    await ask(session)
    user = await launch(session=session)
    await user.press("ctrl+l")
    await user.sees("No agent needs you.")
    await user.press("ctrl+right_square_bracket")
    await user.sees("Refinements")
    await user.press("escape", "left", "v")
    await user.sees("enter send or steer")
    await user.press("escape", "space")
    await user.sees("1 marked", "v send to 1")
    await user.press("f6")
    await user.sees("Archived")
