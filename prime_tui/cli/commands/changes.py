"""`diff` and `merge`: reviewing an agent's work from a shell."""

import argparse
import os
import sys

from prime_tui.api import Client, PrimeError, UsageError
from prime_tui.api.review import Review
from prime_tui.api.review_actions import ReviewActions
from prime_tui.cli.commands.sessions import require_owner
from prime_tui.cli.output import print_table, say
from prime_tui.support.paths import Home
from prime_tui.support.text import listed, one_line, revealed


async def diff(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        review = await client.reviews.of_agent(await client.resume(arguments.session))
        files = review.files_at(arguments.literal)
        for note in review.subject.notes:
            say(note)
        if not files:
            say("No changes.")
        elif arguments.stat:
            rows = [(e.status, one_line(e.path, 500), f"+{e.added}", f"-{e.removed}", e.fold or "") for e in files]
            print_table(("", "FILE", "ADDED", "REMOVED", ""), rows)
        elif sys.stdout.isatty():
            print(revealed((await review.whole.patch(files)).decode(errors="replace").replace("\r\n", "\n")), end="")
        else:
            sys.stdout.buffer.write(await review.whole.patch(files, is_exact=True))
    return 0


async def merge(home: Home, arguments: argparse.Namespace) -> int:
    if arguments.resolve and (arguments.literal or arguments.commit is not None):
        raise UsageError("--resolve merges nothing yet, so it takes no paths and no --commit.")
    async with Client.open(home, runs_agents=False) as client:
        session = await client.resume(arguments.session)
        review = await client.reviews.of_worktree(session)
        if arguments.resolve:
            await session.tree.resolve()
            await require_owner(session)
            say("It has its parent's changes, and is settling any conflict. Merge again when it has answered.")
            return 0
        if arguments.literal:
            review.take_only(review.files_at(arguments.literal))
        elif review.left:
            say(f"Not merging what you left out in the review: {listed(review.left_in_words)}.")
        _require_named(review, arguments.literal)
        for note in review.subject.notes:
            say(note)
        actions = ReviewActions(review)
        overlaps = await actions.overlaps()
        print(await _merge(actions, arguments))
        for path, others in overlaps.items():
            say(f"{listed(others)} changed the same lines of {one_line(path)}, and may conflict now.")
        if arguments.commit is not None:
            commit = await actions.prepare_commit()
            if commit.warnings:
                ways = "Commit it with git, or with C on the Changes screen."
                raise PrimeError(" ".join(["It is merged, but not committed.", *commit.warnings, ways]))
            print(await actions.commit(commit, arguments.commit or await actions.draft_message(commit)))
    return 0


def _require_named(review: Review, paths: list[str]) -> None:
    """The screen shows such files with a warning. Here they could be merged unseen."""
    named = set(map(os.path.basename, paths))
    taken = (path for path in review.subject.mixed if review.left.get(path) != ())
    if mixed := [path for path in taken if os.path.basename(path) not in named]:
        raise PrimeError(
            f"Nothing was merged, because in {listed(mixed)} the child's changes cannot be told from what the "
            "worktree's set-up made. Name the other paths after -- to merge those, or name these too to take both."
        )


async def _merge(actions: ReviewActions, arguments: argparse.Namespace) -> str:
    preview = await actions.merge_preview({})
    if preview.conflicts and not (arguments.markers or arguments.keep):
        for each in preview.conflicts:
            print(revealed(f"--- {each.path}\n{each.description}"), file=sys.stderr)
        ways = "--keep parent, --keep child, --markers or --resolve, or name other paths after --"
        raise PrimeError(
            f"Nothing was merged, because of a conflict in {listed([e.path for e in preview.conflicts])}. Add {ways}."
        )
    if sides := {each.path: arguments.keep for each in preview.conflicts if arguments.keep}:
        preview = await actions.merge_preview(sides)
    return await actions.merge(sides, preview.digest)
