"""Offering to refine from a tree's moments, once or from now on."""

from collections.abc import Sequence

from prime_tui.api import Session
from prime_tui.core.config import RefineConfig
from prime_tui.core.moments import Moment, summary
from prime_tui.support.text import tokens
from prime_tui.support.toml_files import save_toml_values
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import ChoiceDialog
from prime_tui.ui.style import MUTED, literal

_CHOICES = {"y": "learn", "A": "always", "n": "not from these", "N": "never ask"}


async def offer_to_learn(ui: UiContext, session: Session, moments: Sequence[Moment], config: RefineConfig) -> None:
    what = f"It had {summary(moments)}. A model can read those moments and propose lessons, for you to review."
    always = f"“Always” does this whenever a session goes idle, within {tokens(config.daily_tokens)} tokens a day."
    chosen = await ChoiceDialog(ui, "Learn from this session?", _CHOICES, literal(what), literal(always, MUTED)).ask()
    if chosen in ("A", "N"):
        save_toml_values(ui.client.home.config_file, {("refine", "when_idle"): chosen == "A"})
    if chosen:
        await (session.learn_from_moments() if chosen in ("y", "A") else session.pass_over_moments())
