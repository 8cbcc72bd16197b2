"""Carries out a line that was typed in a chat."""

import time
from typing import assert_never

from prime_tui.api import AssistantMessage, UsageError, UserMessage, slash_changes, slash_commands
from prime_tui.api.slash_commands import InboxCommand, ScreenCommand
from prime_tui.support.paths import shorten
from prime_tui.support.text import duration
from prime_tui.ui.context import ChatContext
from prime_tui.ui.dialogs.basic import Item, Picker
from prime_tui.ui.dialogs.help import chat_help
from prime_tui.ui.dialogs.jobs import JobsDialog
from prime_tui.ui.slash import automation, branches, learning, reports, settings


async def run_line(chat: ChatContext, line: str, queued: bool = False) -> None:
    parsed = await slash_commands.parse_in(chat.session, line)
    if parsed is None or isinstance(parsed, InboxCommand):
        await slash_commands.send_line(chat.session, line, queued=queued)
    elif queued:
        raise UsageError(f"{line.split(maxsplit=1)[0]} asks you for input, so it cannot be queued. Enter runs it now.")
    elif isinstance(parsed, ScreenCommand):
        await _run_on_screen(chat, parsed)
    elif parsed.action != "set goal" or await automation.confirm_goal(chat, parsed.argument):
        await slash_changes.apply(chat.session, parsed)


async def _run_on_screen(chat: ChatContext, command: ScreenCommand) -> None:
    ui, navigation, argument = chat.ui, chat.navigation, command.argument
    match command.action:
        case "agents":
            ui.tasks.before_next_key(navigation.open_agents(chat.view.info.parent_id, chat.session.id))
        case "budget":
            await settings.ask_for_budget(chat)
        case "clear heartbeats":
            await automation.clear_heartbeats(chat)
        case "clone":
            await navigation.open_chat(ui.client.session(await chat.session.past.fork(name=argument or None)))
        case "context":
            await reports.show_context(chat)
        case "copy":
            replies = [each.body.text for each in chat.loaded_events if isinstance(each.body, AssistantMessage)]
            if not (answer := next(filter(str.strip, reversed(replies)), "")):
                raise UsageError("There is no answer to copy yet.")
            await ui.copy(answer)
        case "diff":
            await branches.show_diff(chat, whole=bool(argument))
        case "edit goal":
            await automation.edit_goal(chat)
        case "extensions":
            await reports.show_extensions(chat)
        case "fork":
            await branches.browse_tree(chat, verb="fork")
        case "goal":
            await automation.show_goal(chat)
        case "help":
            await chat_help(ui).open()
        case "jobs":
            await JobsDialog(ui, chat.session, chat.setup).open()
        case "learn":
            await learning.learn(chat, argument)
        case "login":
            await settings.log_in(chat)
        case "model":
            await settings.pick_model(chat)
        case "new":
            await navigation.open_new(argument or None)
        case "quit":
            ui.app.exit()
        case "refinements":
            await navigation.open_refinements()
        case "resume":
            if reference := argument or await _pick_session(chat):
                await navigation.open_chat(session := await ui.client.resume(reference))
                await session.attach()
        case "rewind":
            prompts = (each.id for each in reversed(chat.loaded_events) if isinstance(each.body, UserMessage))
            await branches.browse_tree(chat, next(prompts, None))
        case "schedules":
            await navigation.open_schedules()
        case "skills":
            await reports.show_skills(chat)
        case "theme":
            await settings.set_theme(ui, argument)
        case "thinking":
            await settings.pick_thinking(chat)
        case "tree":
            await branches.browse_tree(chat)
        case "trust":
            await settings.set_trust(chat, is_trusted=not argument)
        case "undo":
            await branches.undo(chat, merge=bool(argument))
        case "usage":
            await reports.show_usage(chat)
        case _:
            assert_never(command.action)


async def _pick_session(chat: ChatContext) -> str | None:
    project, items = chat.view.info.project, []
    for each in sorted(await chat.ui.client.sessions(), key=lambda each: each.project != project):
        age = duration(time.time() - (each.updated or 0))
        about = each.summary or each.last_words if each.project == project else shorten(each.cwd)
        if each.id != chat.session.id:
            items.append(Item(each.id, each.name or each.id, f"{age} ago · {about}"))
    return await Picker(chat.ui, "Resume", items, empty="There is no other session yet. /new starts one.").ask()
