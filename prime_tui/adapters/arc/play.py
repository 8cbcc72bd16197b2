"""Playing a set of games under one budget, each in a session of its own."""

import asyncio
import contextlib
import importlib.util
import json
import multiprocessing
import secrets
import socket
import sys
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from prime_tui.adapters.arc import toolkit
from prime_tui.api import Client, Lesson, Options, PrimeError, Session, UsageError, UserMessage
from prime_tui.api.evaluation import can_sandbox, end_tree, make_repository
from prime_tui.core.lessons import Edit
from prime_tui.evals import failures
from prime_tui.evals.task_copy import to_the_end
from prime_tui.support.paths import private_dir
from prime_tui.support.text import duration

T = TypeVar("T")
DEFAULT_TOKENS = 2_000_000
"""For each game, where no budget is given."""
_SKILL = Path(__file__).with_name("skill")
_SOCKET = "game.sock"
_FIRST = "/skill:arc Play this game until its state is WIN, in as few actions as you can. Nobody can answer questions."
_GO_ON = "The game is not won yet, and you have actions left. Go on."


@dataclass(frozen=True, kw_only=True)
class Settings:
    folder: Path | None = None
    """Of games to play offline. Without it, the toolkit fetches the official ones."""
    max_actions: int = 1000
    seconds: float = 3600.0
    parallel: int = 4


@dataclass
class Played:
    game: str
    session: str = ""
    ending: str = "Not played."
    has_failed: bool = False
    """By no fault of the model's."""
    tokens: int = 0
    cost: float | None = 0.0


@dataclass
class Outcome:
    games: list[Played] = field(default_factory=list)
    scorecard: dict[str, Any] = field(default_factory=dict)
    """The toolkit's own."""
    is_sandboxed: bool = False


class Player:
    def __init__(self, client: Client, options: Options, settings: Settings, on_end: Callable[[Played], None]) -> None:
        if importlib.util.find_spec("arc_agi") is None:
            raise UsageError("This needs the ARC-AGI-3 toolkit, on Python 3.12 or newer. Install prime-tui[arc].")
        self.outcome = Outcome(is_sandboxed=can_sandbox())
        self._client, self._options, self._settings, self._on_end = client, options, settings, on_end
        self._folder = private_dir(client.home.data_dir / "arc")
        self._games = settings.folder or self._folder / "games"
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._tokens, self._dollars = float(options.budget_tokens or 0), options.budget_usd or 0.0
        """What is neither spent nor promised to a game."""

    async def play(self, wanted: list[str]) -> None:
        """`outcome` has the scorecard even if this is cancelled."""
        try:
            is_offline = self._settings.folder is not None
            games = await self._call(toolkit.start, str(self._folder), str(self._games), is_offline, wanted)
            self.outcome.games = [Played(each) for each in games]
            waiting = list(self.outcome.games)
            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(self._settings.parallel):
                        group.create_task(self._play_each(waiting))
            except ExceptionGroup as failed:
                raise failed.exceptions[0] from None
            finally:
                self.outcome.scorecard = await self._call(toolkit.scorecard)
        finally:
            self._process.shutdown(wait=False, cancel_futures=True)

    async def _play_each(self, waiting: list[Played]) -> None:
        """Each game gets an equal share of what is left, and hands back what it has not spent."""
        while waiting:
            tokens, dollars, played = self._tokens / len(waiting), self._dollars / len(waiting), waiting.pop(0)
            self._tokens, self._dollars = self._tokens - tokens, self._dollars - dollars
            budget_usd = max(dollars, 1e-9) if self._options.budget_usd else None
            budget_tokens = (
                max(1, int(tokens)) if self._options.budget_tokens else None if budget_usd else DEFAULT_TOKENS
            )
            await self._play(played, replace(self._options, budget_tokens=budget_tokens, budget_usd=budget_usd))
            self._tokens += tokens - played.tokens
            self._dollars += dollars - (played.cost or 0)
            self._on_end(played)

    async def _play(self, played: Played, options: Options) -> None:
        try:
            await self._call(toolkit.open_game, played.game, self._settings.max_actions)
        except UsageError as error:
            played.ending, played.has_failed = str(error), True
            return
        mark = secrets.token_hex(6)
        workspace = private_dir(self._client.home.data_dir / "workspaces" / mark / "work")
        await make_repository(workspace)
        options = replace(
            options,
            name=f"arc-{played.game.partition('-')[0]}-{mark[:6]}",
            python=options.python or sys.executable,  # The toolkit has brought numpy here.
            lessons=(),
            drafts=(Edit(lesson=_skill(workspace), scope="project"),),
            sandbox=self.outcome.is_sandboxed,
            hide=(str(self._games),),
        )
        session = await self._client.create(workspace, options)
        played.session, played.ending = session.id, "Interrupted."
        try:
            async with self._serving(played.game, workspace), asyncio.timeout(self._settings.seconds):
                await self._until_it_stops(session, played)
        except TimeoutError:
            played.ending = f"Reached the limit of {duration(self._settings.seconds)}."
        finally:
            await to_the_end(end_tree(self._client, session, ended_well=False))
            spend = await session.spend()
            played.tokens, played.cost = spend.usage.total, spend.cost

    async def _until_it_stops(self, session: Session, played: Played) -> None:
        """An agent that answers before it has won is sent back, for as long as each run makes a move."""
        text, actions_left = _FIRST, self._settings.max_actions
        while True:
            await session.prompt(UserMessage(text))
            result = await session.result()
            now = await self._call(toolkit.respond, played.game, {})
            if now["state"] == "WIN" or not now["actions_left"]:
                played.ending = "Won." if now["state"] == "WIN" else "Used all its actions."
            elif result.outcome != "done":
                ending = failures.without_an_answer(result, await session.view(limit=0))
                if ending.halt and ending.halt.exit_code == 2:
                    raise UsageError(ending.reason)
                is_spent = result.limit == "budget"
                played.ending = "Spent its share of the budget." if is_spent else ending.reason
                played.has_failed = ending.status == "error"
            elif now["actions_left"] == actions_left and text == _GO_ON:
                played.ending = "The agent gave up."
            else:
                text, actions_left = _GO_ON, now["actions_left"]
                continue
            return

    @contextlib.asynccontextmanager
    async def _serving(self, game: str, workspace: Path) -> AsyncIterator[None]:
        """On a socket in the workspace, which a sandbox with no network can reach."""

        async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.closing(writer), contextlib.suppress(ValueError, TypeError, ConnectionError, PrimeError):
                reply = await self._call(toolkit.respond, game, dict(json.loads(await reader.readline())))
                writer.write(json.dumps(reply).encode() + b"\n")
                await writer.drain()

        with socket.socket(socket.AF_UNIX) as listener:
            with contextlib.chdir(workspace):  # The whole path may be too long for a socket.
                listener.bind(_SOCKET)
            server = await asyncio.start_unix_server(answer, sock=listener)
            try:
                yield
            finally:
                server.close()
                (workspace / _SOCKET).unlink(missing_ok=True)

    async def _call(self, function: Callable[..., T], *arguments: object) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._process, function, *arguments)
        except BrokenProcessPool:
            raise PrimeError("The games' process has died, and its scorecard with it.") from None


def _skill(workspace: Path) -> Lesson:
    text = (_SKILL / "SKILL.md").read_text(encoding="utf-8").split("---\n", 2)[2].strip()
    # The whole path is written in, since a kernel may be in another folder when it imports the skill.
    path = workspace.resolve() / _SOCKET
    code = (_SKILL / "arc.py").read_text(encoding="utf-8").replace(f'"{_SOCKET}"', repr(str(path)))
    return Lesson("skill", "arc", text, code=code)
