"""`prime-tui harness`, `skills` and `trust`."""

import argparse
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from prime_tui.api import Client, Conflict, Overtaken, lesson_text
from prime_tui.api.harness import Harness, RefinementDetail
from prime_tui.cli.json_records import change_record, lesson_record, refinement_record
from prime_tui.cli.output import print_json, print_table, say
from prime_tui.core.lessons import Lesson, Reference, Scope, Version
from prime_tui.support.codec import to_plain
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import Home, absolute, project_root, shorten
from prime_tui.support.text import duration, one_line, plural, printable
from prime_tui.support.text_files import read_text


def _verb(
    act: Callable[[Harness, argparse.Namespace], Awaitable[None]],
) -> Callable[[Home, argparse.Namespace], Awaitable[int]]:
    """Gives a verb this project's harness, or that of --session, with its skill folders read."""

    async def handler(home: Home, arguments: argparse.Namespace) -> int:
        async with Client.open(home, runs_agents=False) as client:
            harness = (await client.resume(arguments.session)).harness if arguments.session else client.harness()
            await harness.sync()
            await act(harness, arguments)
        return 0

    return handler


async def skills(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        found = await client.harness().skills(as_if_trusted=arguments.trust_project)
    if arguments.json:
        print_json(to_plain(found))
        return 0
    for skill in found:
        state = "" if skill.is_in_force else "; not in force"
        print(one_line(f"{skill.name} ({shorten(skill.source)}{state})", 500))
        for line in filter(None, [skill.description, *(f"! {each}" for each in skill.problems)]):
            print(f"  {one_line(line, 300)}")
    return 0


async def trust(home: Home, arguments: argparse.Namespace) -> int:
    checkout = project_root(Path.cwd())
    async with Client.open(home, runs_agents=False) as client:
        await client.set_trust(checkout, not arguments.revoke)
    say(f"{shorten(checkout)} is {'not trusted' if arguments.revoke else 'trusted'}.")
    return 0


@_verb
async def list_lessons(harness: Harness, arguments: argparse.Namespace) -> None:
    lessons = [each for each in await harness.entries() if each.lesson.has_words(arguments.search)]
    if arguments.json:
        print_json([lesson_record(each) for each in lessons])
    elif lessons:
        rows = [
            (e.entry_id, e.lesson.kind, e.scope, f"r{e.refinement}", _age(e.created), one_line(e.lesson.title, 60))
            for e in lessons
        ]
        print_table(("ID", "KIND", "SCOPE", "FROM", "AGE", "TITLE"), rows)
    else:
        say("No lessons are in force here." + ("" if arguments.session else " --session adds a session's own."))


@_verb
async def log(harness: Harness, arguments: argparse.Namespace) -> None:
    refinements = await harness.log(everywhere=arguments.all, text=arguments.search)
    if arguments.json:
        print_json([refinement_record(each) for each in refinements])
    elif refinements:
        rows = [(e.name, e.status, _age(e.time), e.author, one_line(lesson_text.headline(e), 80)) for e in refinements]
        print_table(("ID", "STATUS", "AGE", "BY", "WHAT"), rows)
    else:
        say("No refinements yet." if arguments.all else "No refinements in this project. Try --all.")


@_verb
async def show(harness: Harness, arguments: argparse.Namespace) -> None:
    versions, reference = await harness.resolve(arguments.id), Reference.parse(arguments.id)
    if reference.is_entry and reference.part is None:
        await _show_lesson(harness, versions, arguments.json)
        return
    detail = await harness.detail(versions[0].refinement)
    await harness.mark_seen(detail.refinement.id)
    if arguments.json:
        print_json(refinement_record(detail.refinement) | {"outcome": to_plain(detail.outcome)})
    else:
        print(printable("\n".join(_detail_lines(detail, {each.id for each in versions}))))


async def _show_lesson(harness: Harness, versions: list[Version], as_json: bool) -> None:
    latest = _latest(versions)
    if as_json:
        print_json(lesson_record(latest) | {"versions": [change_record(each) for each in versions]})
        return
    print(printable(lesson_text.whole(*await harness.with_files(latest))) or "(removed)", end="\n\n")
    rows = [
        (f"{e.entry_id}.{e.number}", f"r{e.refinement}", e.verb, e.status, e.author, _age(e.created)) for e in versions
    ]
    print_table(("ID", "FROM", "CHANGE", "STATUS", "BY", "AGE"), rows)


def _detail_lines(detail: RefinementDetail, wanted: set[int]) -> list[str]:
    refinement = detail.refinement
    lines = [f"{refinement.name} {refinement.status} · {lesson_text.provenance(detail)}"]
    lines += [f"Why: {refinement.reason}"] if refinement.reason else []
    lines += lesson_text.outcome_lines(detail)
    for edit in (each for each in detail.edits if each.after.version.id in wanted):
        version = edit.after.version
        name = lesson_text.id_within(refinement, version)
        lines += [
            "",
            f"{name} {version.status}: {version.lesson.label} {version.entry_id} {version.verb}, {version.scope}",
        ]
        lines += [
            f"{label}: {text}"
            for label, text in (("Meant to", version.effect), ("Your reason", version.verdict))
            if text
        ]
        lines += [f"! {each}" for each in lesson_text.warnings(version)]
        lines += [f"Evidence {event}: {text}" for event, text in lesson_text.evidence_lines(detail, version).items()]
        lines.append(lesson_text.diff(edit.before, edit.after))
    return lines


@_verb
async def approve(harness: Harness, arguments: argparse.Namespace) -> None:
    original = (await harness.resolve(*arguments.ids))[-1].lesson
    lesson = _rewritten(original, arguments)
    try:
        approved = await harness.approve(
            *arguments.ids, lesson=None if lesson == original else lesson, overwrites=arguments.overwrite
        )
    except Overtaken as error:
        raise PrimeError(f"{error} Nothing was approved; --overwrite replaces that change.") from None
    say(f"Approved {plural(len(approved), 'lesson')}.")


@_verb
async def reject(harness: Harness, arguments: argparse.Namespace) -> None:
    say(f"Rejected {plural(len(await harness.reject(*arguments.ids, reason=arguments.reason)), 'lesson')}.")


@_verb
async def rollback(harness: Harness, arguments: argparse.Namespace) -> None:
    if bool(arguments.ids) == (arguments.since is not None):
        raise UsageError("Give ids, or --since, but not both.")
    reach = {"since": arguments.since, "everywhere": arguments.all, "with_later": arguments.with_later}
    steps = await harness.plan_rollback(*arguments.ids, **reach)
    settlements = {step.head.entry: arguments.conflicts for step in steps if arguments.conflicts}
    try:
        made = await harness.roll_back(*arguments.ids, **reach, reason=arguments.reason, settlements=settlements)
    except Conflict as error:
        raise PrimeError(f"{error} To settle this conflict, add --conflicts keep or --conflicts restore.") from None
    print(made.name)
    say(f"Recorded the {made.trigger}. To undo it: prime-tui harness rollback {made.name}")


@_verb
async def blame(harness: Harness, arguments: argparse.Namespace) -> None:
    found = await harness.blame(arguments.id)
    if arguments.json:
        sessions = [
            {"id": e.session.id, "name": e.session.name, "turns": e.turns, "uses": e.uses} for e in found.sessions
        ]
        print_json({"sessions": sessions, "refinements": [refinement_record(each) for each in found.refinements]})
    elif not found.sessions:
        say(f"{arguments.id} has not been used in any turn.")
    else:
        rows = [
            (e.session.id, e.session.name, str(len(e.turns)), str(e.uses), str(e.first_event)) for e in found.sessions
        ]
        print_table(("SESSION", "NAME", "TURNS", "USES", "FIRST EVENT"), rows)
        if found.refinements:
            print()
            print_table(
                ("LATER", "STATUS", "WHAT"),
                [(e.name, e.status, one_line(lesson_text.headline(e), 80)) for e in found.refinements],
            )
            say(f"To take these back with it: prime-tui harness rollback {arguments.id} --with-later")


@_verb
async def add(harness: Harness, arguments: argparse.Namespace) -> None:
    scope: Scope = arguments.scope or ("session" if arguments.session else "project")
    print((await harness.add(_rewritten(Lesson(arguments.kind, "", ""), arguments), scope)).edits[0].entry_id)


@_verb
async def edit(harness: Harness, arguments: argparse.Namespace) -> None:
    version = await _current(harness, arguments.id)
    if (lesson := _rewritten(version.lesson, arguments)) == version.lesson:
        raise UsageError("That changes nothing. Give a new --title, --content or --code.")
    print((await harness.change(version, lesson=lesson)).name)


@_verb
async def promote(harness: Harness, arguments: argparse.Namespace) -> None:
    version = await _current(harness, arguments.id)
    scope: Scope = arguments.scope or ("project" if version.scope == "session" else "global")
    print((await harness.change(version, scope=scope)).name)


@_verb
async def remove(harness: Harness, arguments: argparse.Namespace) -> None:
    print((await harness.change(await _current(harness, arguments.id), deletes=True)).name)


@_verb
async def diff(harness: Harness, arguments: argparse.Namespace) -> None:
    with_files = await harness.with_files(await _one(harness, arguments.id), await _one(harness, arguments.other))
    print(printable(lesson_text.diff(*with_files)))


@_verb
async def export(harness: Harness, arguments: argparse.Namespace) -> None:
    print(await harness.export(await _one(harness, arguments.id), absolute(arguments.folder)))


async def _one(harness: Harness, word: str) -> Version:
    versions = await harness.resolve(word)
    if len({each.entry for each in versions}) > 1:
        raise UsageError(f"{word} changes {len(versions)} lessons. Name one, as in {word}.1.")
    return _latest(versions)


async def _current(harness: Harness, word: str) -> Version:
    """The lesson as it is now, even if the id names an earlier state of it."""
    version = _latest(await harness.resolve((await _one(harness, word)).entry_id))
    if version.is_deletion:
        raise UsageError(f"{version.entry_id} was removed. Roll back r{version.refinement} to have it again.")
    return version


def _latest(versions: list[Version]) -> Version:
    return max(versions, key=lambda each: (each.status == "applied", each.sequence or 0, each.id))


def _rewritten(lesson: Lesson, arguments: argparse.Namespace) -> Lesson:
    lesson = replace(lesson, title=arguments.title or lesson.title, content=arguments.content or lesson.content)
    return replace(lesson, code=read_text(absolute(arguments.code)), test="") if arguments.code else lesson


def _age(moment: float) -> str:
    return duration(time.time() - moment)
