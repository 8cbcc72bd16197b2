"""What a review leads to: merging what was taken, reverting what was left, and committing."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from prime_tui.agent.prompts import prompt
from prime_tui.agent.transcript import clipped
from prime_tui.api.review import Review
from prime_tui.core.diffs import Left, Side
from prime_tui.core.events import UserMessage
from prime_tui.runtime.model.aside_model import AsideModel
from prime_tui.runtime.model.client import ModelClient
from prime_tui.runtime.workspace import committing, merging, overlaps, reverting
from prime_tui.runtime.workspace.committing import FilesRewritten as FilesRewritten
from prime_tui.runtime.workspace.plan import shown
from prime_tui.runtime.workspace.repository import DIFF
from prime_tui.store.reviews import WORKTREE
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.text import listed

MAX_MESSAGE = 20_000
_DRAFT_SECONDS = 90
_MOST_OF_DIFF = 40_000


@dataclass(frozen=True)
class Commit:
    """One that is ready to be made."""

    prepared: committing.PreparedCommit

    @property
    def paths(self) -> list[str]:
        return self.prepared.paths

    @property
    def warnings(self) -> list[str]:
        """How it differs from what was taken."""
        sentences = (
            (self.prepared.whole, "What was taken in {} builds on other uncommitted changes, which would go in too."),
            (self.prepared.edited, "Changes made to {} since the merge would go in too."),
            (self.prepared.ignored, "git ignores {}, which stays out."),
        )
        return [sentence.format(listed(list(map(shown, paths)), 3)) for paths, sentence in sentences if paths]


class ReviewActions:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._services = review.services
        self._subject = review.subject
        self._id = review.session.id

    async def overlaps(self) -> dict[str, list[str]]:
        """For each file, the other children that have changed the same lines."""
        return await overlaps.overlaps(self._services.store, self._subject.agents[0], self._review.whole.differences)

    async def merge_preview(self, sides: Mapping[str, Side]) -> merging.MergePreview:
        return await merging.preview(self._services, self._id, await self._selection(sides))

    async def merge(self, sides: Mapping[str, Side], plan: str) -> str:
        """Conflicts that `sides` does not settle get markers. `plan` is the digest of the preview with those sides."""
        selection = await self._selection(sides)
        report = await merging.merge_into_parent(
            self._services, self._id, markers=True, by_user=True, digest=plan, selection=selection
        )
        await self._review.mark_reviewed()
        return report

    async def revert(self, changes: Left | None = None) -> int:
        """Those changes, or else what was left. Returns how many files changed."""
        review, checkpoints = self._review, self._subject.checkpoints
        assert checkpoints
        changes = changes or review.left
        wanted, agents = await review.whole.without(changes), [each.id for each in self._subject.agents]
        count = await reverting.revert(self._services, checkpoints, review.whole.new, wanted, agents)
        await review.note_reverted(changes, wanted)
        return count

    async def ask_to_put_right(self) -> None:
        """The changes that were left, or else all of them."""
        review, whole = self._review, self._review.whole
        before = await whole.without(review.left) if review.left else whole.old
        patch = clipped(await whole.repository.text(*DIFF, "-p", "-M", before, whole.new), _MOST_OF_DIFF)
        await review.session.prompt(
            UserMessage(prompt("put_right", lesson=self._subject.title, patch=patch)), "follow_up"
        )

    async def prepare_commit(self) -> Commit:
        review, worktree = self._review, self._subject.agents[0].worktree
        if self._subject.kind == "worktree" and worktree:
            merges = (await self._services.store.read(lambda db: db.reviews.get(self._id, WORKTREE))).uncommitted
            if not merges:
                raise UsageError("Only what has been merged can be committed. Merge first.")
            prepared = await committing.of_merges(await committing.open_checkout(worktree.source), merges)
        else:
            checkout, taken = (
                await committing.open_checkout(self._subject.folder),
                await review.whole.without(review.left),
            )
            prepared = await committing.of_checkpoints(checkout, review.whole.repository, review.whole.old, taken)
        return Commit(prepared)

    async def draft_message(self, commit: Commit) -> str:
        """By the aside model, at the cost of the agent's tree."""
        view, setup = await self._review.session.view(limit=0), await self._review.session.setup()
        if view.pause or view.info.paused:
            raise PrimeError(f"{view.info.name} is paused or stopped, and sends no request.")
        client = ModelClient.without_runner(self._services, view.info, setup)
        aside = AsideModel(client, setup.config.aside_model, "commit")
        try:
            async with asyncio.timeout(_DRAFT_SECONDS):
                patch = clipped(await commit.prepared.patch(), min(await aside.room(), _MOST_OF_DIFF))
                recent, asked = await commit.prepared.recent_messages(), view.info.task or view.info.name
                question = f"Recent subjects:\n{recent}\n\nAsked for:\n{asked[:2000]}\n\nThe diff:\n{patch}"
                reply = await aside.reply_to(prompt("commit_message"), question)
        except TimeoutError:
            raise PrimeError(f"The model gave no message in {_DRAFT_SECONDS} s.") from None
        return "\n".join(line for line in reply.strip().split("\n") if not line.startswith("```"))[:MAX_MESSAGE]

    async def commit(self, commit: Commit, message: str) -> str:
        """Returns a report. If the commit is not made, the review keeps the message."""
        if not 0 < len(message.strip()) <= MAX_MESSAGE:
            raise UsageError(f"A commit message needs 1 to {MAX_MESSAGE:,} characters.")
        await self._review.keep_message(message)
        name, by_hooks = await committing.commit(commit.prepared, message)
        await self._review.keep_message("")
        await self._services.store.write(lambda db: db.reviews.update(self._id, self._subject.scope, uncommitted={}))
        await self._review.mark_reviewed()
        changed = f" A hook changed what went in, so check {listed(list(map(shown, by_hooks)), 3)}." if by_hooks else ""
        return f"Committed as {name}.{changed} Nothing was pushed."

    async def _selection(self, sides: Mapping[str, Side]) -> merging.Selection:
        review = self._review
        return merging.Selection(review.whole.old, await review.whole.without(review.left), review.left_in_words, sides)
