"""What /goal and /heartbeat show and ask."""

from prime_tui.api import UsageError, automation_text
from prime_tui.api.slash_changes import heartbeats_to
from prime_tui.api.slash_commands import GOAL_USAGE
from prime_tui.support.text import one_line, plural
from prime_tui.ui.context import ChatContext
from prime_tui.ui.dialogs.basic import ConfirmDialog, InputDialog, Page
from prime_tui.ui.style import MUTED, literal


async def show_goal(chat: ChatContext) -> None:
    current = (await chat.session.view(limit=0)).automation
    facts = [f"{label}: {text}" for label, text in automation_text.lines(current)] or ["There is no goal."]
    if current.goal:
        facts += [f"\n{text}" for text in (current.goal.objective, current.goal.why) if text and text not in facts[0]]
    await Page(chat.ui, "Goal", literal("\n".join(facts)), literal(f"\n{GOAL_USAGE}", MUTED)).open()


async def edit_goal(chat: ChatContext) -> None:
    if (goal := (await chat.session.view(limit=0)).automation.goal) is None:
        raise UsageError(GOAL_USAGE)
    if text := await InputDialog(chat.ui, "Goal", value=goal.objective).ask():
        await chat.session.goal.change(text)


async def confirm_goal(chat: ChatContext, objective: str) -> bool:
    """Catches two slips: a mistyped verb such as `/goal puase`, and replacing a goal that is still open."""
    if objective.isalpha():
        raise UsageError(f"{objective!r} is one word, so it is not taken for an objective. {GOAL_USAGE}")
    old = (await chat.session.view(limit=0)).automation.goal
    if old is None or old.status == "completed":
        return True
    return bool(await ConfirmDialog(chat.ui, "Replace the goal?", old.objective[:500], "replace it").ask())


async def clear_heartbeats(chat: ChatContext) -> None:
    found = await heartbeats_to("clear", chat.session)
    listed = "\n".join(f"{each.when.text}: {one_line(each.instruction, 50)}" for each in found)
    if await ConfirmDialog(chat.ui, f"Delete {plural(len(found), 'heartbeat')}?", listed, "delete").ask():
        for each in found:
            await chat.session.schedules.cancel(each.id)
