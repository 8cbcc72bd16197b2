"""`doctor --live`: a short conversation with a real model, to see what its provider accepts.

The conversation is a scratch store's session, so that it passes the same repairs and retries as real work. It offers
the real tool, but starts no kernel: what a model writes here is never run, and the results are made up.
"""

import asyncio
import base64
import contextlib
import importlib.metadata
import io
import platform
import secrets
import tempfile
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from dataclasses import replace
from pathlib import Path

import PIL.Image

from prime_tui.agent.model import Reconsider, SideProgress
from prime_tui.agent.request import build_request
from prime_tui.agent.tool import BadCall, read_call
from prime_tui.api.client import Client, NoModel
from prime_tui.api.doctor import Finding, Status
from prime_tui.api.options import Options
from prime_tui.core.events import (
    AssistantMessage,
    Block,
    Body,
    CellResult,
    ContextRepaired,
    Event,
    Image,
    Notice,
    Text,
    Thinking,
    ToolCall,
    UserMessage,
)
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.types import AssistantTurn, Delta, ModelSpec, Reply
from prime_tui.runtime.base.clock import Clock
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.model.client import ModelClient
from prime_tui.store import Store
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home
from prime_tui.support.text import one_line, plural

_REPLY_TOKENS = 2000
_PATIENCE_SECONDS = 15.0
_CHECK_SECONDS = {True: 45, False: 300}
"""By whether the model is hosted."""
_FILLER_LINES = 250
"""With the system prompt, over the 4,096 tokens below which some models cache nothing."""

Verdict = tuple[Status, str]


class _Stopper(SideProgress):
    """Ends a request at its first word."""

    def __init__(self) -> None:
        super().__init__()
        self.has_begun = asyncio.Event()

    def add(self, delta: Delta) -> None:
        if delta.text:
            self.has_begun.set()


class _Conversation:
    def __init__(self, client: ModelClient, model: ModelSpec) -> None:
        self._client = client
        self._model = model
        self._bodies: list[Body] = []
        self._replies: list[Reply] = []
        self._cache_key = secrets.token_hex(4)
        self._has_replayed_thinking = False

    async def run(self, check: Callable[[], Awaitable[Verdict]]) -> Verdict:
        """What a failed check added is taken out, or it would fail the later ones too."""
        before, seconds = list(self._bodies), _CHECK_SECONDS[self._model.endpoint.is_hosted]
        try:
            return await asyncio.wait_for(check(), seconds)
        except (PrimeError, Reconsider, TimeoutError) as error:
            self._bodies = before
            return "fail", f"no answer in {seconds} s" if isinstance(error, TimeoutError) else str(error)

    async def cell(self) -> Verdict:
        filler = "\n".join(f"Line {n} only lengthens this prompt." for n in range(_FILLER_LINES))
        filler *= self._model.endpoint.is_hosted
        reply = await self._say(f"{filler}\n\nRun this cell with your tool: print(6 * 7)".strip())
        if not (calls := _calls(reply)):
            return "fail", f"the model called no tool. It said: {one_line(reply.text, 120)!r}"
        try:
            read_call(calls[0])
        except BadCall as error:
            return "fail", str(error)
        await self._answer("42")
        return "ok", "a call and its result went both ways"

    async def parallel_calls(self) -> Verdict:
        reply = await self._say("In one reply, make two separate tool calls: one to print(1), and one to print(2).")
        if len(calls := _calls(reply)) < 2:
            self._bodies[-1] = self._scripted(2)
            await self._answer("1")
            return "warn", f"the model made {plural(len(calls), 'call')}; two made-up ones were accepted"
        await self._answer("1")
        return "ok", f"{len(calls)} calls in one reply"

    async def failed_cell_with_image(self) -> Verdict:
        self._bodies += [UserMessage("Plot it. Whatever happens, then only say: seen."), call := self._scripted(1)]
        self._bodies.append(CellResult(call.calls[0].id, "error", "ZeroDivisionError: division by zero", (_image(),)))
        try:
            await self._ask()
        except ProviderError as error:
            if error.kind != "images":
                raise
            self._bodies.append(ContextRepaired("images", str(error)))
            await self._ask()
            return "warn", f"accepted only without the image: {error.reason}"
        return "ok", "accepted, in another model's call"

    async def thinking_replay(self) -> Verdict:
        if self._has_replayed_thinking:
            return "ok", "its thinking was sent back and accepted"
        return "warn", "not tried: there was no thinking to send back"

    async def interrupt(self) -> Verdict:
        self._bodies.append(UserMessage("Count from 1 to 200 in words, with no code."))
        stopper = _Stopper()
        asking, begun = asyncio.create_task(self._ask(stopper)), asyncio.create_task(stopper.has_begun.wait())
        try:
            await asyncio.wait([asking, begun], return_when=asyncio.FIRST_COMPLETED)
        finally:
            begun.cancel()
            asking.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await asking
        self._bodies.append(call := self._scripted(1))
        self._bodies.append(CellResult(call.calls[0].id, "interrupted", "Interrupted."))
        await self._say("Stop. Only say: stopped.")
        return "ok", "a reply was dropped, and a prompt after an interrupted cell was accepted"

    async def cache_hit(self) -> Verdict:
        usages = [reply.usage for reply in self._replies[1:] if reply.usage]
        if best := max((usage for usage in usages if usage.cache_read), key=lambda u: u.cache_read, default=None):
            return "ok", f"{best.cache_read:,} of {best.input:,} tokens were read from the cache"
        return "warn", "no cached tokens were reported" if usages else "the server reports no usage"

    async def _say(self, text: str) -> Reply:
        self._bodies.append(UserMessage(text))
        return await self._ask()

    async def _answer(self, output: str) -> None:
        last = self._bodies[-1]
        assert isinstance(last, AssistantMessage)
        self._bodies += (CellResult(call.id, "ok", output) for call in last.calls)
        await self._ask()

    async def _ask(self, progress: SideProgress | None = None) -> Reply:
        model = await self._client.describe(self._model.name)
        events = [Event(number, None, "", 0, body) for number, body in enumerate(self._bodies, 1)]
        request = replace(build_request(events, model, "low", self._cache_key), max_tokens=_REPLY_TOKENS)
        if not model.endpoint.is_hosted:  # A small model on a laptop would read it for minutes.
            request = replace(request, system="You run Python with your ipython tool. Be brief.", max_tokens=200)
        reply = await self._client.complete(model, request, "check", progress or SideProgress())
        sent = (block for turn in request.turns if isinstance(turn, AssistantTurn) for block in turn.blocks)
        refused = set((await self._client.describe(model.name)).rules.refused_fields)
        self._has_replayed_thinking |= any(_replayed_fields(block) - refused for block in sent)
        self._replies.append(reply)
        self._bodies.append(AssistantMessage(reply.blocks, model.name, model.api, reply.stop, reply.usage))
        return reply

    def _scripted(self, count: int) -> AssistantMessage:
        calls = (ToolCall(f"made_{len(self._bodies)}_{n}", "ipython", '{"code": "print(1)"}') for n in range(count))
        return AssistantMessage((Text("Running it."), *calls), "another/model")


async def check_live(home: Home, model: str | None = None) -> AsyncIterator[Finding]:
    """A failed check does not stop the rest, unless nothing at all was answered. No finding holds a key."""
    setup = Client.setup_in(home, options=Options(model=model))
    if (name := model or setup.credentials.default_model()) is None:
        raise NoModel
    async with contextlib.aclosing(_findings(setup, name)) as findings:
        async for finding in findings:
            yield replace(finding, detail=setup.credentials.secrets().redact(finding.detail))


async def _findings(setup: Setup, name: str) -> AsyncGenerator[Finding, None]:
    started = time.monotonic()
    retry = replace(setup.config.retry, patience=min(setup.config.retry.patience, _PATIENCE_SECONDS))
    setup = replace(setup, config=replace(setup.config, retry=retry, backup_model=None))
    versions = ", ".join(f"{each} {importlib.metadata.version(each)}" for each in ("prime-tui", "openai", "anthropic"))
    yield Finding("versions", "ok", f"{versions}, Python {platform.python_version()}, {platform.system()}")
    async with contextlib.AsyncExitStack() as stack:
        scratch = Home.at(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="prime-tui-check."))))
        store = await stack.enter_async_context(Store.open(scratch.data_dir))
        stack.push_async_callback((services := Services(scratch, store, Clock())).close)
        session = await store.write(
            lambda db: db.sessions.get(db.sessions.create(cwd=".", project=".", model=name, thinking="low"))
        )
        client = ModelClient.without_runner(services, session, setup)
        try:
            spec = await client.describe(name)
        except PrimeError as error:
            yield Finding("provider", "fail", str(error))
            return
        window = f"{spec.context_window:,}" if spec.context_window else "unknown"
        yield Finding("provider", "ok", f"{name}: {spec.api}, as {spec.endpoint.dialect.title}; window {window}")
        talk = _Conversation(client, spec)
        checks: dict[str, Callable[[], Awaitable[Verdict]]] = {
            "cell": talk.cell,
            "parallel": talk.parallel_calls,
            "image": talk.failed_cell_with_image,
            "interrupt": talk.interrupt,
            "thinking": talk.thinking_replay,
            "cache": talk.cache_hit,
        }
        for check, run in checks.items():
            yield (finding := Finding(check, *await talk.run(run)))
            if finding.status == "fail" and not services.catalog.has_answered(spec):
                return
        events, spend = await store.read(lambda db: (db.events.branch(session.id), db.usage.own(session.id)))
        for text in dict.fromkeys(event.body.text for event in events if isinstance(event.body, Notice)):
            yield Finding("noticed", "warn", text)
        used = f"{plural(spend.requests, 'request')}, {spend.usage.total:,} tokens, cost {spend.cost_label}"
        yield Finding("spent", "ok", f"{used}, {time.monotonic() - started:.0f} s")


def _calls(reply: Reply) -> list[ToolCall]:
    return [block for block in reply.blocks if isinstance(block, ToolCall)]


def _replayed_fields(block: Block) -> set[str]:
    fields = block.replay if isinstance(block, Thinking) else block.extra if isinstance(block, ToolCall) else None
    return set(fields or ())


def _image() -> Image:
    PIL.Image.new("RGB", (64, 64), "teal").save(data := io.BytesIO(), "PNG")
    return Image("image/png", base64.b64encode(data.getvalue()).decode(), "plot.png")
