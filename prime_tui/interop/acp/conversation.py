"""One session that an editor has open, and its turns."""

import asyncio
import contextlib
from collections.abc import Coroutine, Sequence
from typing import Any

import acp
from acp import schema

from prime_tui.api import Client, PrimeError, Result, Session, SessionInfo, UsageError, slash_changes, slash_commands
from prime_tui.core import commands
from prime_tui.core import events as ev
from prime_tui.interop.acp import prompts, slash
from prime_tui.interop.acp.mcp_servers import PassedServers
from prime_tui.interop.acp.relay import Relay

_STOPPING_SECONDS = 15
_LIMITS: dict[str | None, schema.StopReason] = {
    "max_turns": "max_turn_requests",
    "max_continuations": "max_turn_requests",
    "budget": "max_tokens",
    "goal_tokens": "max_tokens",
    "max_tokens": "max_tokens",
}
# A tree counts as settled while these are carried out, so their turn ends with the event that answers them.
_ANSWERED_BY: dict[type, type[ev.Body]] = {
    commands.Btw: ev.SideAnswer,
    commands.FeatureCommand: ev.FeatureEvent,
    commands.RunShell: ev.ShellRan,
    commands.RestartKernel: ev.Notice,
}


class Conversation:
    def __init__(
        self,
        client: Client,
        editor: acp.Client,
        info: SessionInfo,
        servers: PassedServers,
        *,
        is_unattended: bool = False,
    ) -> None:
        self.session = client.session(info)
        self.session.use_mcp_servers(servers.usable)
        self.answer: str | None = None
        """Of the last turn, if it ended with one."""
        self.relay = Relay(client, editor, self.session, info.cwd, self.cancel)
        self.relay.questions.is_unattended = is_unattended
        self._client = client
        self._editor = editor
        self._ignored = servers.warnings
        """Warnings that are kept for the first turn, since an editor need not show what comes outside one."""
        self._turns: set[asyncio.Task[schema.StopReason]] = set()
        self._tasks: list[asyncio.Task[None]] = []
        self._addressing = asyncio.Lock()
        """Keeps a cancel behind the prompt that it is meant for, and the next prompt behind the cancel."""
        self.session.run_here()

    def start(self) -> None:
        if not self._tasks:
            work = (self.relay.run(), self._send_commands(), self._send_models())
            self._tasks = [asyncio.create_task(self._reported(each)) for each in work]

    async def detach(self) -> None:
        """Stop relaying. The session's work goes on."""
        self.relay.permissions.withdraw()
        self.relay.questions.withdraw()
        for task in (tasks := [*self._tasks, *self._turns]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def leave(self) -> None:
        await self.detach()
        await self.session.hand_over()

    async def close(self) -> None:
        try:
            await self.cancel()
        finally:
            await self.leave()

    async def prompt(self, blocks: Sequence[prompts.Block]) -> schema.StopReason:
        """A prompt that comes during another's turn steers it, and both end together."""
        self._turns.add(turn := asyncio.create_task(self._turn(blocks)))
        try:
            await asyncio.wait([turn])
        except asyncio.CancelledError:
            turn.cancel()
            raise
        finally:
            self._turns.discard(turn)
        async with self._addressing:
            view = await self.relay.sync()
        if view.info.updated:
            await self.session.record_visit()
        return "cancelled" if turn.cancelled() else turn.result()

    async def cancel(self) -> None:
        turns = list(self._turns)
        async with self._addressing:
            for turn in turns:
                turn.cancel()
            info, *below = await self._agents()
            if any(each.state == "running" or each.owes_outcome for each in below):
                await self.session.tree.stop()  # An editor has no other way to reach them.
            elif turns or info.state == "running":
                await self.session.interrupt()
            with self._client.changes("session") as changes, contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_STOPPING_SECONDS):
                    while any(each.state == "running" for each in await self._agents()):
                        await changes.next()

    async def _agents(self) -> list[SessionInfo]:
        return await self._client.descendants([await self.session.info()])

    async def _turn(self, blocks: Sequence[prompts.Block]) -> schema.StopReason:
        async with contextlib.AsyncExitStack() as stack:
            async with self._addressing:
                # A new handle, because a result covers all that its handle has sent.
                session = self._client.session((await self.relay.sync()).info)
                self.relay.transcript.begin_turn()
                while self._ignored:
                    await self.relay.say(self._ignored.pop(0))
                heard = stack.enter_context(self.relay.listening())
                awaited = await self._send(session, blocks)
            while awaited not in (None, ev.RunEnded):
                body = await heard.get()
                if isinstance(body, ev.FeatureEvent) and body.data.get("is_prompt"):
                    awaited = ev.RunEnded
                elif type(body) is awaited or (isinstance(body, ev.Notice) and body.level == "error"):
                    awaited = None
            result = await self._result(session) if awaited else None
            return await self._stop_reason(result, heard) if result else "end_turn"

    async def _result(self, session: Session) -> Result | None:
        """None if the user must first answer in words, which many editors allow only between turns."""
        await self.relay.sync()
        result = asyncio.create_task(session.result(waits_for_user=True))
        words = asyncio.create_task(self.relay.questions.wants_words.wait())
        try:
            await asyncio.wait([result, words], return_when=asyncio.FIRST_COMPLETED)
            return result.result() if result.done() else None
        finally:
            result.cancel()
            words.cancel()

    async def _send(self, session: Session, blocks: Sequence[prompts.Block]) -> type[ev.Body] | None:
        """Returns the event that ends the turn. RunEnded stands for the whole tree settling."""
        self.answer = None
        if self.relay.questions.is_unattended:
            await self._prompt(session, await prompts.message_of(session, blocks, is_literal=True))
            return ev.RunEnded
        line = prompts.text_of(blocks).strip()
        name, _ = slash_commands.split(line)
        try:
            parsed = await slash_commands.parse_in(session, line)
        except UsageError as error:
            raise error if name in slash_commands.COMMANDS else slash.unavailable(name) from None
        match parsed:
            case None if line and await self.relay.questions.answer(line):
                return ev.RunEnded
            case None:
                await self._prompt(session, await prompts.message_of(session, blocks))
                return ev.RunEnded
            case commands.SetModel(value) | commands.SetThinking(value) | slash_changes.Change("approval", value):
                await self.relay.settings.change(name, value)
            case commands.Stop():
                await session.command(parsed)
                await session.tree.until_stopped()
                await self.relay.say("Stopped.")
            case slash_commands.ScreenCommand("goal"):
                await self._describe_goal()
            case slash_changes.Change(action) if name == "goal":
                await slash_changes.apply(session, parsed)
                await self._describe_goal()
                return None if action in ("pause goal", "clear goal") else ev.RunEnded
            case slash_changes.Change("plan", argument):
                await slash_changes.apply(session, parsed)
                if argument not in ("", "on", "off"):
                    return ev.RunEnded
            case _ if isinstance(parsed, slash_commands.InboxCommand):
                await session.command(parsed)
                return _ANSWERED_BY.get(type(parsed), ev.RunEnded)
            case _:
                raise slash.unavailable(name)
        return None

    async def _prompt(self, session: Session, message: ev.UserMessage) -> None:
        self.relay.transcript.typed.append(message)
        await session.prompt(message)

    async def _describe_goal(self) -> None:
        goal = (await self.session.view(limit=0)).automation.goal
        await self.relay.say(f"Goal ({goal.status}): {goal.objective}" if goal else "There is no goal.")

    async def _stop_reason(self, result: Result, heard: asyncio.Queue[ev.Body]) -> schema.StopReason:
        await self.relay.sync()
        self.answer = result.text if result.outcome == "done" else None
        bodies = [heard.get_nowait() for _ in range(heard.qsize())]
        ends = [body for body in bodies if isinstance(body, ev.RunEnded)]
        replies = [body for body in bodies if isinstance(body, ev.AssistantMessage)]
        match result.outcome:
            case "interrupted" if ends:
                return "cancelled"
            case "limit":
                if not any(end.text == result.text for end in ends):
                    await self.relay.say(result.text)  # A pause leaves the run open, so no event tells of it.
                return _LIMITS.get(result.limit, "end_turn")
            case "failed" if replies and replies[-1].stop == "refusal":
                return "refusal"
            case "failed" if replies and replies[-1].stop == "length":
                return "max_tokens"
            case "failed":
                raise PrimeError(result.text)
            case "misconfigured":
                raise UsageError(result.text)
        return "end_turn"

    async def _send_commands(self) -> None:
        with self._client.changes("harness") as changes:
            await self.session.harness.sync()
            sent = None
            while True:
                if (update := await slash.advertised(self.session)) != sent:
                    await self._editor.session_update(self.session.id, sent := update)
                await changes.next()

    async def _send_models(self) -> None:
        await self.relay.settings.find_models()
        await self.relay.send_options()

    async def _reported(self, work: Coroutine[Any, Any, None]) -> None:
        with contextlib.suppress(ConnectionError):
            try:
                await work
            except ConnectionError:
                raise
            except Exception as error:
                await self.relay.say(str(self._client.explain(error)))
