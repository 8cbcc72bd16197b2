"""What /model, /thinking, /login, /budget, /theme and /trust ask and change."""

from prime_tui.api import SetModel, SetThinking
from prime_tui.api.slash_changes import changed_limits
from prime_tui.core.dialects import PRESETS
from prime_tui.core.thinking import THINKING_LEVELS, thinking_level
from prime_tui.support.paths import shorten
from prime_tui.support.toml_files import save_toml_values
from prime_tui.ui.context import ChatContext, UiContext
from prime_tui.ui.dialogs.basic import InputDialog, Item, Picker
from prime_tui.ui.dialogs.login import Login, offer_item

_BUDGET_EXAMPLES = "$20, tokens 2m, usd off, depth 3, agents 50, requests 4, or resume"


async def pick_model(chat: ChatContext) -> None:
    setup, current = await chat.session.setup(), chat.view.info.model

    async def listed() -> list[Item]:
        items = [offer_item(each, each.name) for each in await chat.ui.client.models.offers(setup)]
        offered = {item.value.partition("/")[0] for item in items}
        others = [each for each in PRESETS if each not in offered and setup.config.providers[each].dialect == each]
        return items + [Item(each, f"{each}/…", f"connect {PRESETS[each].title}") for each in others]

    known = [Item(each) for each in dict.fromkeys([current, *setup.config.named_models()])]
    chosen = await Picker(chat.ui, "Model", known, more=listed, current=current, takes_any_text=True).ask()
    if chosen in PRESETS:
        chosen = await Login(chat.ui).connect(chosen)
    if chosen:
        await chat.session.command(SetModel(chosen))


async def pick_thinking(chat: ChatContext) -> None:
    levels = [Item(each) for each in THINKING_LEVELS]
    if chosen := await Picker(chat.ui, "Thinking", levels, current=chat.view.info.thinking).ask():
        await chat.session.command(SetThinking(thinking_level(chosen)))


async def log_in(chat: ChatContext) -> None:
    if name := await Login(chat.ui).run("Connect a model"):
        await chat.session.command(SetModel(name))


async def ask_for_budget(chat: ChatContext) -> None:
    limits, spend = chat.view.limits, chat.view.spend
    note = f"Now: {limits}.\nSpent: {spend.usage.total:,} tokens, {spend.cost_label}."
    typed = await InputDialog(chat.ui, "Budget", note, verb="set", placeholder=_BUDGET_EXAMPLES).ask()
    if typed is not None:
        await chat.session.tree.set_limits(changed_limits(limits, typed))


async def set_theme(ui: UiContext, name: str) -> None:
    before, items = ui.themes.name, [Item(each) for each in ui.themes.palettes]
    chosen = name or await Picker(ui, "Theme", items, current=before, preview=ui.themes.use).ask()
    ui.themes.use(chosen or before)
    if chosen:
        save_toml_values(ui.client.home.config_file, {("theme",): chosen})


async def set_trust(chat: ChatContext, is_trusted: bool) -> None:
    await chat.ui.client.set_trust(chat.view.info.project, is_trusted)
    await chat.session.harness.sync(watches=True)
    text = (
        f"{shorten(chat.view.info.project)} is {'trusted' if is_trusted else 'not trusted'}, from the next prompt on."
    )
    if (await chat.session.setup()).settings.python != chat.setup.settings.python:
        text += " A kernel that is running keeps its Python until /kernel restart."
    chat.ui.notices.post(text)
