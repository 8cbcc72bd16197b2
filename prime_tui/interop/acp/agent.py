"""The methods that an editor calls. The SDK passes what else a request holds as keywords."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent

from prime_tui.api import Client, Session, SessionGone, SessionInfo, SetModel, UsageError
from prime_tui.interop.acp.conversation import Conversation
from prime_tui.interop.acp.errors import AUTH_REQUIRED, explained
from prime_tui.interop.acp.mcp_servers import read_servers
from prime_tui.interop.acp.prompts import Block
from prime_tui.interop.acp.settings import Option
from prime_tui.support.paths import existing_dir

PAGE = 50
Create = Callable[[Client, str], Awaitable[Session]]
"""Makes a session in a directory, as the command line's flags say."""


class Agent:
    def __init__(self, client: Client, create: Create) -> None:
        self._client = client
        self._create = create
        self._open: dict[str, Conversation] = {}

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    def observe(self, event: StreamEvent) -> None:
        """An editor drops updates for a session whose id it has not had yet, so they wait for that response."""
        result = event.message.get("result") if event.direction == StreamDirection.OUTGOING else None
        if isinstance(result, dict) and (conversation := self._open.get(result.get("sessionId", ""))):
            conversation.start()

    async def leave(self) -> None:
        await asyncio.gather(*(each.leave() for each in self._open.values()))

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="prime-tui", version=version("prime-tui")),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                mcp_capabilities=schema.McpCapabilities(http=True),
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    async def new_session(
        self,
        cwd: str,
        mcp_servers: Sequence[object] | None = None,
        unattended: object = False,
        mcp_timeout: object = None,
        **_: Any,
    ) -> schema.NewSessionResponse:
        """The last two come in `_meta`, from a client that is a program."""
        with explained(self._client):
            session = await self._create(self._client, _absolute(cwd))
            info = await session.info()
            try:
                await session.check(SetModel(info.model))
            except UsageError as error:
                raise acp.RequestError(AUTH_REQUIRED, str(error)) from None
            conversation = self._open[info.id] = Conversation(
                self._client,
                self._editor,
                info,
                read_servers(mcp_servers or (), mcp_timeout),
                is_unattended=unattended is True,
            )
            return schema.NewSessionResponse(session_id=info.id, config_options=await conversation.relay.options())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        return schema.LoadSessionResponse(config_options=await self._reopen(session_id, cwd, mcp_servers, replays=True))

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        options = await self._reopen(session_id, cwd, mcp_servers, replays=False)
        return schema.ResumeSessionResponse(config_options=options)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with explained(self._client):
            folder = None if cwd is None else os.path.realpath(_absolute(cwd))
            found = [each for each in await self._client.sessions() if folder in (None, each.cwd)]
            found.sort(key=_place, reverse=True)
            if cursor is not None:
                last = _read_cursor(cursor)
                found = [each for each in found if _place(each) < last]
            following = "{!r}/{}".format(*_place(found[PAGE - 1])) if len(found) > PAGE else None
            return schema.ListSessionsResponse(sessions=list(map(_listed, found[:PAGE])), next_cursor=following)

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        with explained(self._client):
            conversation = self._conversation(session_id)
            del self._open[session_id]
            await conversation.close()
            return schema.CloseSessionResponse()

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with explained(self._client):
            relay = self._conversation(session_id).relay
            await relay.settings.change(config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=await relay.options())

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with explained(self._client):
            conversation = self._conversation(session_id)
            stop_reason = await conversation.prompt(prompt)
            return schema.PromptResponse(stop_reason=stop_reason, field_meta={"answer": conversation.answer})

    async def cancel(self, session_id: str, **_: Any) -> None:
        if conversation := self._open.get(session_id):
            with explained(self._client):
                await conversation.cancel()

    def _conversation(self, session_id: str) -> Conversation:
        if session_id not in self._open:
            raise SessionGone(f"The session {session_id!r} is not open here. Load it first.")
        return self._open[session_id]

    async def _reopen(
        self, session_id: str, cwd: str, servers: Sequence[object] | None, *, replays: bool
    ) -> list[Option]:
        with explained(self._client):
            old = self._open.get(session_id)
            info = await (old.session if old else await self._client.resume(session_id)).info()
            if info.id != session_id:
                raise SessionGone(f"There is no session with the id {session_id!r}. Did you mean {info.id}?")
            if str(existing_dir(_absolute(cwd))) != info.cwd:
                raise UsageError(f"{info.name} works in {info.cwd}. `prime-tui -r {info.id} --cwd DIR` moves it.")
            conversation = Conversation(self._client, self._editor, info, read_servers(servers or ()))
            options = await conversation.relay.options()
            if old:
                await old.detach()
            await conversation.relay.catch_up(replays=replays)
            self._open[info.id] = conversation
            await conversation.session.attach()
            conversation.start()
            return options


def _absolute(cwd: str) -> str:
    if not os.path.isabs(cwd) or "\0" in cwd:
        raise UsageError(f"The directory must be an absolute path, not {cwd!r}.")
    return cwd


def _place(info: SessionInfo) -> tuple[float, str]:
    """A cursor holds one of these rather than an offset, which a session used between two pages would shift."""
    return info.updated or info.created, info.id


def _read_cursor(cursor: str) -> tuple[float, str]:
    try:
        moment, session_id = cursor.split("/")
        return float(moment), session_id
    except ValueError:
        raise UsageError(f"{cursor!r} is not a cursor from an earlier page.") from None


def _listed(info: SessionInfo) -> schema.SessionInfo:
    updated = datetime.fromtimestamp(_place(info)[0], UTC).isoformat(timespec="seconds")
    return schema.SessionInfo(session_id=info.id, cwd=info.cwd, title=info.name or None, updated_at=updated)
