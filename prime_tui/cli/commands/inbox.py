"""`inbox` and `answer`: what needs the user, from a shell."""

import argparse
import time

from prime_tui.api import Client, SessionGone, UsageError
from prime_tui.api.user_inbox import Action, Outstanding, describe_waiting
from prime_tui.cli.commands.sessions import require_owner, resume_for_work
from prime_tui.cli.json_records import held_record, inbox_record
from prime_tui.cli.output import print_json, print_table, say
from prime_tui.core.lesson_triage import waiting_in
from prime_tui.core.questions import Answer, QuestionAnswered, QuestionAsked
from prime_tui.support.errors import nearest
from prime_tui.support.paths import Home, existing_dir, project_root
from prime_tui.support.text import duration, one_line

_SHORTEST_ID = 4
"""A shorter word, such as "a", is more likely a word than the start of an id."""
_FLAGS: dict[Action, str] = {
    "allow": "Allowed the cell of",
    "deny": "Denied the cell of",
    "retry": "Retrying",
    "raise": "Raised the budget of",
    "dismiss": "Dismissed the entry of",
}
_HOW: dict[Action, str] = {
    "answer": "answer NAME TEXT",
    "allow": "inbox --allow ID",
    "deny": "inbox --deny ID",
    "raise": "inbox --raise ID AMOUNT",
    "retry": "inbox --retry ID",
    "stop": "stop NAME",
    "dismiss": "inbox --dismiss ID",
}


async def inbox(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        await client.count_work()
        for action in _FLAGS:
            if given := getattr(arguments, action):
                await _settle(client, action, *(given if action == "raise" else [given]))
                return 0
        everywhere = await client.inbox.read()
        found = everywhere if arguments.all else await client.inbox.read(str(project_root(existing_dir("."))))
    if arguments.json:
        print_json([*map(inbox_record, found.entries), *map(held_record, found.held)])
        return 0
    if found:
        _print(found)
    if elsewhere := len(everywhere) - len(found):
        say(f"Other projects have {elsewhere}{' more' if found else ''}: prime-tui inbox --all")
    elif not found:
        say("Nothing needs you.")
    return 0


async def answer(home: Home, arguments: argparse.Namespace) -> int:
    if not (text := " ".join([*arguments.words, *arguments.literal]).strip()):
        raise UsageError(f"Give the answer too: prime-tui answer {arguments.session} TEXT")
    async with Client.open(home, runs_agents=False) as client:
        session = await resume_for_work(client, arguments.session)
        given = await session.questions.answer(text)
        await require_owner(session)
        say(_confirmation((await session.info()).name, given))
    return 0


def _confirmation(name: str, given: Answer) -> str:
    """How the words were read, since a mistyped "approve" sends a plan back."""
    if isinstance(given, QuestionAnswered):
        return f"Answered {name}: {one_line('; '.join(given.choices))}"
    if given.verdict == "sent_back":
        return f"Sent the plan of {name} back: {one_line(given.text)}"
    return f"Approved the plan of {name}."


async def is_a_session(home: Home, word: str) -> bool:
    """Raises UsageError if it is nearly the name of one in the Inbox, so that a slip starts no new session."""
    async with Client.open(home, runs_agents=False) as client:
        try:
            return (await (await client.resume(word)).info()).name == word or len(word) >= _SHORTEST_ID
        except SessionGone:
            waiting = [each.agent.name for each in (await client.inbox.read()).entries]
        except UsageError:  # Several match, and the command will list them.
            return len(word) >= _SHORTEST_ID
    if meant := nearest(word, waiting, cutoff=0.8):
        raise UsageError(f"There is no session {word!r}. Did you mean {meant!r}? To send a prompt, put -- before it.")
    return False


async def _settle(client: Client, action: Action, reference: str, amount: str = "") -> None:
    entry = await client.inbox.find(reference, action)
    if action == "dismiss":
        await client.inbox.dismiss(entry)
    else:
        if action == "raise":
            await client.inbox.raise_budget(entry, amount)
        elif action == "retry":
            await client.inbox.retry(entry)
        else:
            await client.inbox.decide(entry, action == "allow")
        await require_owner(client.session(entry.agent))
    say(f"{_FLAGS[action]} {entry.agent.name}.")


def _print(found: Outstanding) -> None:
    now = time.time()
    rows: list[tuple[str, ...]] = []
    for each in found.entries:
        rows.append((each.id, each.agent.name, each.kind, duration(now - each.since), one_line(each.text, 160)))
        if each.asked and isinstance(asked := each.asked[1], QuestionAsked):
            rows += [("", "", "", "", f"  {n}  {one_line(option, 100)}") for n, option in enumerate(asked.options, 1)]
    for lesson in waiting_in(found.held):
        rows.append((lesson.id, "", "lesson", duration(now - lesson.refinement.time), describe_waiting(lesson)))
    print_table(("ID", "NAME", "KIND", "AGE", "WHAT"), rows)
    possible = {action for each in found.entries for action in each.actions}
    ways = [way for action, way in _HOW.items() if action in possible] + (["harness show ID"] if found.held else [])
    say("\nTo settle one:" + "".join(f"\n  prime-tui {way}" for way in ways))
