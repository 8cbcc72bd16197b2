import pytest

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
    await user.sees("f search")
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
