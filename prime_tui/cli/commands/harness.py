"""`prime-tui harness`, `skills` and `trust`."""

import argparse
import textwrap
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from prime_tui.api import Client, Conflict, Overtaken, lesson_text
from prime_tui.api.harness import Harness
from prime_tui.api.refinement_detail import RefinementDetail
from prime_tui.cli.commands.listings import print_listing
from prime_tui.cli.json_records import change_record, lesson_record, refinement_record
from prime_tui.cli.output import is_attended, print_json, print_table, say, says_yes
from prime_tui.core.lesson_triage import Waiting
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
        print_listing(skill.name, skill, line_limit=300)
    return 0


async def trust(home: Home, arguments: argparse.Namespace) -> int:
    checkout = project_root(Path.cwd())
    async with Client.open(home, runs_agents=False) as client:
        await client.set_trust(checkout, not arguments.revoke)
    say(f"{shorten(checkout)} is {'not trusted' if arguments.revoke else 'trusted'}.")
    return 0


@_verb
async def list_lessons(harness: Harness, arguments: argparse.Namespace) -> None:
    lessons = [row.versions[0] for row in reversed(await harness.in_force_rows(arguments.search))]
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
    if arguments.json:
        refinements = await harness.log(everywhere=arguments.all, text=arguments.search)
        print_json([refinement_record(each) for each in refinements])
    elif found := await harness.history_rows(everywhere=arguments.all, text=arguments.search):
        rows = [
            (e.id, e.state, _age(e.time), one_line(e.agent, 24), e.scope, e.note, one_line(f"{e.kind} {e.title}", 80))
            for e in found
        ]
        print_table(("ID", "STATUS", "AGE", "BY", "SCOPE", "NOTE", "WHAT"), rows)
    elif arguments.search:
        say("Nothing matches.")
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
        (e.exact_id, f"r{e.refinement}", e.verb, lesson_text.status_word(e.status), e.author, _age(e.created))
        for e in versions
    ]
    print_table(("ID", "FROM", "CHANGE", "STATUS", "BY", "AGE"), rows)


def _detail_lines(detail: RefinementDetail, wanted: set[int]) -> list[str]:
    refinement = detail.refinement
    lines = [f"{refinement.name} {lesson_text.status_word(refinement.status)} · {lesson_text.provenance(detail)}"]
    lines += [f"Why: {refinement.reason}"] if refinement.reason else []
    lines += lesson_text.outcome_lines(detail)
    for edit in (each for each in detail.edits if each.after.version.id in wanted):
        version = edit.after.version
        name, status = refinement.id_of(version), lesson_text.status_word(version.status)
        lines += [
            "",
            f"{name} {status}: {version.lesson.label} {version.entry_id} {version.verb}, {version.scope}",
        ]
        lines += [
            f"{label}: {text}"
            for label, text in (("Meant to", version.effect), ("Your reason", version.verdict))
            if text
        ]
        lines += [f"{mark} {text}".lstrip() for mark, text in lesson_text.warnings(edit)]
        lines += filter(None, [lesson_text.fate(edit), lesson_text.diff(edit.before, edit.after)])
        lines += filter(None, [lesson_text.test_result(version)])
        for heading, happenings in edit.evidence.sections.items():
            lines.append(f"{heading}:")
            for each in happenings:
                facts = ", ".join(filter(None, [f"event {each.event_id}", each.failure]))
                lines.append(textwrap.indent(f"{each.heading}  ({facts})", "  "))
                lines += filter(None, [textwrap.indent(each.output, "    ")])
    return lines


@_verb
async def approve(harness: Harness, arguments: argparse.Namespace) -> None:
    if bool(arguments.ids) == arguments.routine:
        raise UsageError("Give ids, or --routine, but not both.")
    if arguments.routine:
        await _approve_batch(harness, arguments)
        return
    versions = await harness.resolve(*arguments.ids)
    held = [each for each in versions if each.is_open]
    original = (held or versions)[-1].lesson
    lesson = None if (rewritten := _rewritten(original, arguments)) == original else rewritten
    serious = [
        f"‼ r{each.refinement} {lesson_text.name(each)}: {text}"
        for each in held
        for text in lesson_text.serious_findings(each, lesson)
    ]
    if serious:
        _confirm(serious, "Approve anyway?", arguments)
    try:
        approved = await harness.approve(*arguments.ids, lesson=lesson, overwrites=arguments.overwrite)
    except Overtaken as error:
        raise PrimeError(f"{error} Nothing was approved; --overwrite replaces that change.") from None
    say(f"Approved {plural(len(approved), 'lesson')}.")


async def _approve_batch(harness: Harness, arguments: argparse.Namespace) -> None:
    def line(waiting: Waiting, rest: str) -> str:
        return f"{waiting.id} {lesson_text.name(waiting.version)}: {rest}"

    if arguments.title or arguments.content or arguments.code or arguments.test:
        raise UsageError("--routine approves lessons as they are. To rewrite one, give its id.")
    batch = await harness.plan_batch()
    for each, why in batch.left:
        say(printable(line(each, f"stays held ({why})")))
    if not batch.ready:
        say("No held lesson is routine. Approve each one by its id." if batch.left else "Nothing is held.")
        return
    count = plural(len(batch.ready), "lesson")
    lines = [line(each, one_line(lesson_text.redact(each.version.lesson.content), 300)) for each in batch.ready]
    _confirm(lines, f"Approve {count}?", arguments)
    await harness.approve(*(each.version.exact_id for each in batch.ready))
    say(f"Approved {count}. To undo that: prime-tui harness reopen {' '.join(each.id for each in batch.ready)}")


def _confirm(lines: list[str], question: str, arguments: argparse.Namespace) -> None:
    """A script is told, but not asked."""
    say(printable("\n".join(lines)))
    if not arguments.yes and is_attended() and not says_yes(question):
        raise PrimeError("Nothing was approved.")


@_verb
async def reopen(harness: Harness, arguments: argparse.Namespace) -> None:
    say(f"Held {plural(len(await harness.reopen(*arguments.ids)), 'lesson')} again.")


@_verb
async def reject(harness: Harness, arguments: argparse.Namespace) -> None:
    say(f"Rejected {plural(len(await harness.reject(*arguments.ids, reason=arguments.reason)), 'lesson')}.")


@_verb
async def rollback(harness: Harness, arguments: argparse.Namespace) -> None:
    if bool(arguments.ids) == (arguments.since is not None):
        raise UsageError("Give ids, or --since, but not both.")
    reach = {"since": arguments.since, "everywhere": arguments.all, "with_later": arguments.with_later}
    plan = await harness.preview_rollback(*arguments.ids, **reach)
    settlements = {step.head.entry: arguments.conflicts for step in plan.steps if arguments.conflicts}
    lines = printable("\n".join(lesson_text.rollback_lines(plan, settlements)))
    if arguments.dry_run:
        print(lines)
        return
    try:
        made = await harness.roll_back(*arguments.ids, **reach, reason=arguments.reason, settlements=settlements)
    except Conflict as error:
        raise PrimeError(f"{error} To settle this conflict, add --conflicts keep or --conflicts restore.") from None
    print(made.name)
    say(f"{lines}\nRecorded the {made.trigger}. To undo it: prime-tui harness rollback {made.name}")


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
        raise UsageError("That changes nothing. Give a new --title, --content, --code or --test.")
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
    code = read_text(absolute(arguments.code)) if arguments.code else lesson.code
    test = read_text(absolute(arguments.test)) if arguments.test else lesson.test
    return replace(lesson, code=code, test=test if test.strip() else "")


def _age(moment: float) -> str:
    return duration(time.time() - moment)
