"""One budget for a tree: whether a request fits, decided in the transaction that reserves room for it."""

import datetime
import math
from dataclasses import dataclass
from typing import Any

from prime_tui.core.config import Config
from prime_tui.core.events import Notice, Usage
from prime_tui.providers import prices
from prime_tui.providers.types import ModelSpec, Request
from prime_tui.runtime.state.settings import pause_tree
from prime_tui.store import Tables
from prime_tui.store.ledger import Reservation
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.trees import Pause
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.text import dollars, plural

SMALLEST_REPLY = 256
"""With less room than this, a request would only buy a cut-off answer."""
_FAIR_REPLY = 4096
_MOST_SHARES = 8
_INPUT_MARGIN = 1.1
_WARN_AT = 0.8


class LimitReached(PrimeError):
    """An agent has met a limit that it cannot raise."""

    def __init__(self, message: str, limit: str = "share") -> None:
        super().__init__(message)
        self.limit = limit
        """For the result. One that an agent above it has set is a "share"."""


@dataclass(frozen=True)
class Quote:
    """The worst case for one request, in tokens and in dollars."""

    model: str
    input_tokens: int
    reply_tokens: int | None
    """The cap that the request has without any budget."""
    longest_reply: int
    input_cost: float | None
    cost_per_reply_token: float

    @classmethod
    def of(cls, model: ModelSpec, request: Request, usual_cap: int) -> "Quote":
        tokens = math.ceil(request.estimated_input * _INPUT_MARGIN)
        cost, with_reply = (
            prices.cost(
                model,
                Usage(tokens, reply, cache_write=tokens),
                request.max_searches,
                tokens if request.caches_for_an_hour else 0,
            )
            for reply in (0, 1000)
        )
        window = model.context_window
        room = max(1, (window - request.estimated_input) * 9 // 10) if window else usual_cap
        longest = request.max_tokens or min(room, usual_cap)
        return cls(model.name, tokens, request.max_tokens, longest, cost, ((with_reply or 0) - (cost or 0)) / 1000)


@dataclass(frozen=True)
class Granted:
    reply_tokens: int | None
    most: Reservation


@dataclass(frozen=True)
class NotYet:
    """The request must wait for those in flight."""

    for_its_share: bool = False
    """Then the rest of the tree need not wait behind it."""


@dataclass(frozen=True)
class _Account:
    name: str
    limit: float
    spent: float
    in_flight: float
    is_dollars: bool = False
    is_share: bool = False
    is_daily: bool = False
    limit_name: str = "share"

    def reply_room(self, quote: Quote, also_spent: float = 0) -> float:
        left = self.limit - self.spent - also_spent
        if not self.is_dollars:
            return left - quote.input_tokens
        left -= quote.input_cost or 0
        return left / quote.cost_per_reply_token if quote.cost_per_reply_token else math.copysign(math.inf, left)

    def __str__(self) -> str:
        if self.is_dollars:
            return f"{dollars(self.spent)} of {dollars(self.limit)}"
        return f"{self.spent:,.0f} of {self.limit:,.0f} tokens"


def ask_for_room(
    db: Tables, session: SessionInfo, config: Config, quote: Quote, purpose: str, rivals: int
) -> Granted | Pause | NotYet:
    """A tree that has run out is paused. `rivals` are its other requests that wait or are in flight."""
    in_flight = db.usage.in_flight()
    limits = db.trees.limits(session.root_id)
    if sum(each.lineage.startswith(session.root_id) for each in in_flight) >= limits.max_requests:
        return NotYet()
    if purpose == "turn":
        _check_turns(db, session)
    accounts = _accounts(db, session, config, in_flight)
    require_price(quote.model, quote.input_cost, any(account.is_dollars for account in accounts))
    reply = quote.reply_tokens
    if accounts:
        tightest = min(accounts, key=lambda account: account.reply_room(quote))
        room = tightest.reply_room(quote)
        if room < min(SMALLEST_REPLY, quote.longest_reply):
            if purpose in ("query", "search") and tightest.reply_room(quote, -tightest.spent) < 0:
                raise LimitReached(
                    f"This prompt alone, about {quote.input_tokens:,} tokens, is more than {tightest.name}."
                )
            return NotYet(tightest.is_share) if tightest.in_flight else _refuse(db, session, tightest, quote)
        # If one of several took all that is left, they could only run one at a time.
        shares = min(1 + max(rivals, bool(tightest.in_flight)), _MOST_SHARES)
        reply = int(min(quote.longest_reply, room, max(_FAIR_REPLY, room / shares)))
        if full := [account for account in accounts if account.reply_room(quote, account.in_flight) < reply]:
            return NotYet(any(account.is_share for account in full))
    cost = (quote.input_cost or 0) + (reply or 0) * quote.cost_per_reply_token
    return Granted(reply, Reservation(session.lineage, quote.input_tokens + (reply or 0), cost))


def require_price(model: str, cost: float | None, has_dollar_limit: bool) -> None:
    if has_dollar_limit and cost is None:
        provider, _, model_id = model.partition("/")
        raise UsageError(
            f"A dollar limit cannot be kept, because the price of {model} is unknown. "
            f'Set price under [providers.{provider}.models."{model_id}"], or limit tokens instead.'
        )


def warn_if_nearly_spent(db: Tables, session: SessionInfo, config: Config) -> None:
    limits = db.trees.limits(session.root_id)
    if not (limits.budget_tokens or limits.budget_usd or config.daily_budget_tokens or config.daily_budget_usd):
        return
    for account in _accounts(db, session, config, []):
        if account.spent >= _WARN_AT * account.limit and not account.is_share and db.trees.warn_once(session.root_id):
            used = f"{account.spent / account.limit:.0%} of {account.name} is used"
            db.events.append(session.root_id, Notice(f"{used}: {account}.", "warning"))


def _refuse(db: Tables, session: SessionInfo, account: _Account, quote: Quote) -> Pause:
    name = account.name[0].upper() + account.name[1:]
    problem = (
        f"{name} is too small to go on: {account} used, and the next request needs about {quote.input_tokens:,} tokens."
    )
    if account.is_share:
        raise LimitReached(problem, account.limit_name)
    if account.is_daily:
        midnight = datetime.datetime.combine(datetime.date.today() + datetime.timedelta(days=1), datetime.time())
        pause = Pause(
            "budget",
            f"{problem} Paused until midnight; or raise it in the config, then /budget resume.",
            midnight.timestamp(),
        )
    else:
        flag = "--budget-usd" if account.is_dollars else "--budget-tokens"
        pause = Pause("budget", f"{problem} Paused: raise it with /budget, or with -r and {flag}.")
    pause_tree(db, session.root_id, pause)
    return pause


def _accounts(db: Tables, session: SessionInfo, config: Config, in_flight: list[Reservation]) -> list[_Account]:
    limits, accounts = db.trees.limits(session.root_id), []

    def add(name: str, tokens: int | None, usd: float | None, owner: SessionInfo | None) -> None:
        if not (tokens or usd):
            return
        spend = db.usage.of_tree(owner.id) if owner else db.usage.today()
        if owner:
            open_ones = [each for each in in_flight if each.lineage.startswith(owner.lineage)]
        else:
            open_ones = [each for each in in_flight if db.trees.owner(each.lineage.partition("/")[0])]
        kind: dict[str, Any] = {"is_share": bool(owner and owner.parent_id), "is_daily": owner is None}
        if tokens:
            accounts.append(_Account(name, tokens, spend.usage.total, sum(each.tokens for each in open_ones), **kind))
        if usd:
            accounts.append(
                _Account(name, usd, spend.known_cost, sum(each.cost for each in open_ones), is_dollars=True, **kind)
            )

    root, *others = db.sessions.some([*session.ancestors, session.id]) if session.parent_id else [session]
    add("the budget", limits.budget_tokens, limits.budget_usd, root)
    add("today's budget", config.daily_budget_tokens, config.daily_budget_usd, None)
    for agent in others:
        add(f"the budget of {agent.name}", agent.budget_tokens, None, agent)

    def add_allowance(name: str, limit_name: str, owner: SessionInfo, tokens: int, before: int) -> None:
        spent = db.usage.of_tree(owner.id).usage.total - before
        reserved = sum(each.tokens for each in in_flight if each.lineage.startswith(owner.lineage))
        accounts.append(
            _Account(
                name,
                tokens,
                spent,
                reserved,
                is_share=True,
                limit_name=limit_name if owner.id == session.id else "share",
            )
        )

    line = {each.id: each for each in (root, *others)}
    for owner_id, goal in db.goals.of(line).items():
        if goal.token_budget and goal.is_charged:
            add_allowance("the goal's budget", "goal_tokens", line[owner_id], goal.token_budget, goal.tokens_before)
    if (autonomy := db.trees.autonomy(root.id)) and autonomy.round:
        add_allowance(
            "the autonomous run's budget", "max_tokens", root, autonomy.config.max_tokens, autonomy.round.tokens_before
        )
    return accounts


def _check_turns(db: Tables, session: SessionInfo) -> None:
    autonomy = db.trees.autonomy(session.root_id)
    if (
        autonomy
        and autonomy.round
        and db.usage.turns(session.root_id) - autonomy.round.turns_before >= autonomy.config.max_turns
    ):
        text = f"The autonomous run has used its {plural(autonomy.config.max_turns, 'turn')}."
        raise LimitReached(text, "share" if session.parent_id else "max_turns")
