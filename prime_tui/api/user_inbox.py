"""The Inbox: all that waits for the user, in every tree, and the ways to settle each entry.

It is derived from the store and has no rows of its own. The `inbox` table is another thing: the input of agents.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from prime_tui.api.session import Session, View
from prime_tui.api.slash_changes import changed_limits
from prime_tui.core.attention import AttentionKind, AttentionRow
from prime_tui.core.commands import Approve
from prime_tui.core.events import ApprovalAsked, RunEnded
from prime_tui.core.lesson_triage import Waiting, by_stake, waiting_in
from prime_tui.core.lessons import Refinement
from prime_tui.core.questions import Asked
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.runtime.state import attention, outcomes, questions
from prime_tui.store import Tables
from prime_tui.store.agent_needs import Needs
from prime_tui.store.sessions import SessionInfo, WorkSummary
from prime_tui.support.errors import UsageError
from prime_tui.support.quantities import parse_amount
from prime_tui.support.summaries import plain_text
from prime_tui.support.text import one_line, plural

Kind = Literal["question", "approval", "plan", "limit", "blocked", "failed", "conflict", "unmerged", "lesson"]
"""In the order of the list: first what keeps an agent waiting."""
Action = Literal["answer", "allow", "deny", "raise", "retry", "review", "stop", "dismiss"]
Budget = Literal["tree", "goal", "share"]

_KINDS: dict[AttentionKind, Kind] = {
    "question": "question",
    "approval": "approval",
    "plan": "plan",
    "budget": "limit",
    "limit": "limit",
    "failed": "failed",
    "blocked": "blocked",
    "interrupted": "blocked",
    "message_loop": "blocked",
    "no_owner": "blocked",
}
_RANK = {kind: rank for rank, kind in enumerate(get_args(Kind))}


@dataclass(frozen=True)
class Entry:
    """One thing that an agent needs of the user."""

    id: str
    """It changes with what is asked, so that an answer cannot reach a later question."""
    kind: Kind
    agent: SessionInfo
    text: str
    since: float
    actions: tuple[Action, ...]
    cause: AttentionKind | Literal["cut_short", "unread", "work"]
    asked: tuple[int, Asked | ApprovalAsked] | None = None
    """With the id of its event."""
    budget: Budget | None = None
    """The one that is spent, if the user can raise it here."""


@dataclass(frozen=True)
class Outstanding:
    entries: list[Entry]
    held: list[Refinement]

    def __len__(self) -> int:
        return len(self.entries) + len(self.held)


class UserInbox:
    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._store = owner.services.store

    async def read(self, project: str | None = None) -> Outstanding:
        """Of one project, or of all."""

        def read(db: Tables) -> Outstanding:
            entries = sorted(_entries(db, project), key=lambda each: (_RANK[each.kind], each.since))
            return Outstanding(entries, by_stake(db.refinements.held(project)))

        return await self._store.read(read)

    async def find(self, reference: str, action: Action) -> Entry:
        """By its id, or by its session if that has only one entry that takes the action."""
        entries = (await self.read()).entries
        if not (found := [each for each in entries if each.id == reference]):
            agent = await self._store.read(lambda db: db.sessions.find(reference))
            if not (found := [each for each in entries if each.agent.id == agent.id]):
                raise UsageError(f"{agent.name} has nothing in the Inbox.")
        match [each for each in found if action in each.actions]:
            case [entry]:
                return entry
            case []:
                possible = ", ".join(found[0].actions)
                raise UsageError(f"You cannot {action} {reference}. Its {found[0].kind} entry takes: {possible}.")
            case several:
                raise UsageError(f"{reference} has several entries. Name one: {', '.join(e.id for e in several)}.")

    async def context_of(self, entry: Entry) -> tuple[View, str]:
        """Its agent as it stands, and the answer or the error that ended its last run."""
        end = await self._store.read(lambda db: db.events.last(entry.agent.id, RunEnded))
        return await self._session(entry).view(limit=0), end.text if end else ""

    async def decide(self, entry: Entry, allows: bool) -> None:
        """On a cell that waits for approval."""
        await self._session(entry).command(Approve("allow" if allows else "deny", asked=entry.asked and entry.asked[0]))

    async def retry(self, entry: Entry, message: str = "") -> None:
        """Have it go on, perhaps with some words of the user's. A child's new outcome goes to its parent."""
        session = self._session(entry)
        await session.require_directory()
        prompt = await session.compose(message) if message else None
        if entry.cause == "budget":
            await session.tree.set_limits((await session.view(limit=0)).limits)
        elif entry.cause in ("cut_short", "no_owner"):
            await session.attach()
        else:
            await self._store.write(lambda db: outcomes.try_again(db, db.sessions.get(session.id)))
            if not prompt:
                await session.carry_on()
        if prompt:
            await session.prompt(prompt)

    async def doubled_budget(self, entry: Entry) -> str:
        """A suggestion, in the words that `raise_budget` takes."""
        view = await self._session(entry).view(limit=0)
        if entry.budget == "tree":
            usd, tokens = view.limits.budget_usd, view.limits.budget_tokens
            both = [f"${2 * usd:g}" if usd else "", f"tokens {_amount(2 * tokens)}" if tokens else ""]
            return ", ".join(filter(None, both))
        goal = view.automation.goal
        return _amount(2 * ((goal and goal.token_budget if entry.budget == "goal" else view.info.budget_tokens) or 0))

    async def raise_budget(self, entry: Entry, amount: str) -> None:
        """A tree takes what /budget does. A goal, or a child's share, takes a number of tokens."""
        session = self._session(entry)
        if entry.budget == "tree":
            await session.tree.set_limits(changed_limits((await session.view(limit=0)).limits, amount))
            return
        tokens = int(parse_amount(amount))
        if entry.budget == "goal":
            await session.goal.change(token_budget=tokens, starts=False)
        else:
            await self._store.write(lambda db: db.sessions.update(session.id, budget_tokens=tokens))
        await self.retry(entry)

    async def dismiss(self, entry: Entry) -> None:
        """Take it off the list. An agent that asked is told to decide for itself, and nothing else is told or lost."""
        if entry.cause == "question":
            await self._session(entry).questions.decline(entry.asked and entry.asked[0])
            return

        def dismiss(db: Tables) -> None:
            if entry.cause == "work" and entry.agent.work:
                db.sessions.dismiss_work(entry.agent.id, entry.agent.work)
                return
            db.sessions.update(entry.agent.id, is_unread=False)
            for row in entry.agent.attention:
                if row.kind == entry.cause:
                    attention.dismiss_row(db, entry.agent.id, row)

        await self._store.write(dismiss)

    def _session(self, entry: Entry) -> Session:
        return Session(self._owner, entry.agent)


def describe_held(refinement: Refinement) -> str:
    return one_line(", ".join(map(describe_waiting, waiting_in([refinement]))))


def describe_waiting(waiting: Waiting) -> str:
    """A lesson that holds a secret is not named, since its title may be where the secret is."""
    lesson = waiting.version.lesson
    if any(finding.check == "secret" for finding in waiting.version.findings):
        return f"A {lesson.label} that holds a secret"
    return one_line(f"{lesson.title}: {waiting.triage.reason}")


def _entries(db: Tables, project: str | None) -> Iterator[Entry]:
    needs = Needs(db, project=project)
    for agent in needs.needy:
        if agent.attention:
            yield from (_of_attention(db, agent, row) for row in agent.attention)
        elif agent.id in needs.cut_short_roots:
            text = "Its process ended in the middle of a run."
            yield Entry(f"c{agent.id[:8]}", "blocked", agent, text, _since(agent), ("retry", "stop"), "cut_short")
        elif agent.work and needs.of[agent.id] in ("conflict", "unmerged"):
            yield _of_work(agent, agent.work)
        else:
            yield _of_failure(db, agent)


def _of_work(agent: SessionInfo, work: WorkSummary) -> Entry:
    kind: Kind = "conflict" if work.state == "conflict" else "unmerged"
    what = "in conflict with its parent's" if kind == "conflict" else "to review"
    text = f"{plural(work.files, 'file')} {what}, +{work.added} −{work.removed}"
    return Entry(f"w{agent.id[:8]}", kind, agent, text, _since(agent), ("review", "dismiss"), "work")


def _of_attention(db: Tables, agent: SessionInfo, row: AttentionRow) -> Entry:
    asked: tuple[int, Asked | ApprovalAsked] | None = None
    budget: Budget | None = None
    actions: tuple[Action, ...] = ("retry", "dismiss")
    text = row.text
    match row.kind:
        case "question" | "plan":
            asked = questions.open_question(db, agent)
            actions = ("answer", "dismiss") if row.kind == "question" else ("answer",)
        case "approval":
            # Without an owner nothing can take an answer. The next one asks again.
            asked, text = attention.awaited_approval(db, agent), text.removeprefix("approve: ")
            actions = ("allow", "deny") if asked else ("retry", "stop")
            text = text if asked else f"Its process ended before you decided on: {text}"
        case "blocked" if text.startswith("goal blocked"):
            text = plain_text(text)  # The reason is in a model's words.
        case "budget":
            pause = db.trees.pause(agent.root_id)
            budget = "tree" if pause and pause.until is None else None
        case "limit":
            budget = _spent_budget(db, agent)
        case "interrupted":
            actions = ("retry", "stop")  # Dismissing it would leave its parent waiting for ever.
    if budget:
        actions = ("raise", "dismiss")
    cause: AttentionKind | Literal["cut_short"] = "cut_short" if row.kind == "approval" and not asked else row.kind
    kind: Kind = "blocked" if cause == "cut_short" else _KINDS[row.kind]
    return Entry(f"a{row.id}", kind, agent, text, row.since, actions, cause, asked, budget)


def _of_failure(db: Tables, agent: SessionInfo) -> Entry:
    """Only its parent was told of it."""
    kind = _KINDS[attention.KIND_OF_OUTCOME[agent.outcome or "failed"]]
    budget = _spent_budget(db, agent) if kind == "limit" else None
    actions: tuple[Action, ...] = ("raise" if budget else "retry", "dismiss")
    return Entry(f"f{agent.id[:8]}", kind, agent, agent.summary, _since(agent), actions, "unread", budget=budget)


def _spent_budget(db: Tables, agent: SessionInfo) -> Budget | None:
    end = db.events.last(agent.id, RunEnded)
    if end and end.limit == "goal_tokens":
        return "goal"
    return "share" if end and end.limit == "share" and agent.budget_tokens else None


def _since(agent: SessionInfo) -> float:
    return agent.state_since or agent.updated or agent.created


def _amount(tokens: int) -> str:
    """Exact, unlike the figures that are only shown."""
    return next(f"{tokens // size}{unit}" for size, unit in ((10**6, "m"), (1000, "k"), (1, "")) if tokens % size == 0)
