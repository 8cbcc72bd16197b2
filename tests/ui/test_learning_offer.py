from prime_tui.core.config import load_config
from tests.harness.test_moments import STRUGGLE
from tests.support.lessons import memory, proposes


async def test_the_offer_is_passed_over_and_then_taken_for_good(user, session, home, model):
    model.will(*STRUGGLE, "Done.")
    await user.type("go", "enter")
    await user.sees("worth learning from: 1 recovery from failures", "enter learn from it")
    await user.press("enter", "n")
    await user.no_longer_sees("worth learning from")

    model.will("Sorry.", proposes(memory("Tabs", "This project uses tabs.")))
    await user.type("No, use tabs.", "enter")
    await user.sees("worth learning from: 1 correction")
    await user.press("enter", "A")
    await user.sees("1 held")
    assert load_config(home).refine.when_idle
    assert "## The user stepped in" in model.last.said
    assert "## A cell worked" not in model.last.said
