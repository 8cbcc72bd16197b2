"""The session files of Prime Agent and pi."""

import base64
import contextlib
import hashlib
import json
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from prime_tui.api.session_bundle import MAX_TOKENS, Agent, Header, is_moment, shell_note
from prime_tui.api.types import LedgerEntry
from prime_tui.core import events as ev
from prime_tui.core.images import prepare_image
from prime_tui.interop.line_reader import Records
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line, slug

FORMAT = "session"
_BOOKKEEPING = ("thinking_level_change", "custom", "label", "session_info")
_STOPS: dict[str, ev.StopReason] = {"length": "length", "aborted": "interrupted", "error": "interrupted"}


def read(first: dict[str, Any], records: Records, model: str) -> list[Agent]:
    """The session goes on with `model`: its own may not be configured here."""
    if not isinstance(first.get("id"), str):
        raise records.refusal("the session has no id.")
    session_id, created = hashlib.sha256(f"pi:{first['id']}".encode()).hexdigest()[:12], _time(first, time.time())
    events: list[ev.Event] = []
    usage: list[LedgerEntry] = []
    labels: dict[int, str] = {}
    starts: dict[object, int] = {}
    ends: dict[object, int | None] = {}
    """For each entry, its first event, and the event that what follows it hangs on."""
    leaf: int | None = None
    name, is_tree = "", first.get("version") not in (None, 1, "1")

    for index, record in enumerate(records, 1):
        key = str(record.get("id")) if is_tree else index
        if is_tree and "parentId" in record:
            leaf = None if record["parentId"] is None else ends.get(str(record["parentId"]), leaf)
        when = _time(record, events[-1].time if events else created)
        try:
            kept_from = starts.get(
                str(record.get("firstKeptEntryId")) if is_tree else record.get("firstKeptEntryIndex")
            )
            bodies = list(_bodies(record, kept_from))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            bodies = []
            records.skip(_cause(error))
        starts[key] = len(events) + 1
        for body in bodies:
            events.append(ev.Event(len(events) + 1, leaf, session_id, when, body))
            leaf = events[-1].id
            if isinstance(body, ev.AssistantMessage) and body.usage:
                usage.append(LedgerEntry(when, body.model, "turn", body.usage, _cost(record["message"]["usage"])))
        ends[key] = leaf
        if record.get("type") == "session_info":
            name = str(record.get("name") or "")
        elif (
            record.get("type") == "label" and record.get("label") and (target := ends.get(str(record.get("targetId"))))
        ):
            labels[target] = one_line(str(record["label"]), 80)

    task = next((one_line(e.body.text, 500) for e in events if isinstance(e.body, ev.UserMessage)), "")
    last = next((e.body.text for e in reversed(events) if isinstance(e.body, ev.AssistantMessage) and e.body.text), "")
    updated = events[-1].time if events else created
    header = Header(
        session_id,
        None,
        name or slug(task),
        str(first.get("cwd")),
        model,
        "default",
        created,
        updated,
        leaf,
        task,
        one_line(last),
    )
    return [Agent(header, events, labels, usage)]


class _Unknown(ValueError):
    pass


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it has no {error}."
    return f"the {error} is not known." if isinstance(error, _Unknown) else "a value in it is of the wrong kind."


def _bodies(record: dict[str, Any], kept_from: int | None) -> Iterator[ev.Body]:
    match record["type"]:
        case "message":
            yield from _message(record["message"])
        case "custom_message":
            yield ev.Note("imported", _text(record["content"]), "a message from an extension")
        case "compaction":
            yield ev.Compacted(str(record["summary"]), kept_from, tokens_before=_count(record.get("tokensBefore")))
        case "branch_summary":
            yield ev.Note("branch", str(record["summary"]), "a summary of another branch")
        case "model_change":
            yield ev.Notice(f"model {record.get('provider', '')}/{record.get('modelId', record.get('model', ''))}")
        case kind if kind not in _BOOKKEEPING:
            raise _Unknown(f"type {kind!r:.60}")


def _message(message: dict[str, Any]) -> Iterator[ev.Body]:
    content = message.get("content") or ""
    match message["role"]:
        case "user":
            yield ev.UserMessage(_text(content), images=_images(content))
        case "assistant":
            usage = _usage(message.get("usage"))
            stop = _STOPS.get(message.get("stopReason", ""), "end")
            blocks = tuple(
                block
                for block in map(_block, _parts(content))
                if block and (stop == "end" or not isinstance(block, ev.ToolCall))
            )
            model = f"{message.get('provider', 'unknown')}/{message.get('model', 'unknown')}"
            yield (reply := ev.AssistantMessage(blocks, model, "imported", stop, usage if usage.total else None))
            if not reply.calls:
                yield (
                    ev.RunEnded("done", reply.text)
                    if stop != "interrupted"
                    else ev.RunEnded("interrupted", "Interrupted.")
                )
        case "toolResult":
            yield ev.CellResult(
                str(message["toolCallId"]),
                "error" if message.get("isError") else "ok",
                _text(content),
                _images(content),
            )
        case "bashExecution":
            code = message["exitCode"] if type(message.get("exitCode")) is int else None
            yield (ran := ev.ShellRan(str(message["command"]), code, str(message.get("output") or ""), 0))
            if not message.get("excludeFromContext"):
                yield shell_note(ran)
        case "custom" | "hookMessage":
            yield ev.Note("imported", _text(content), "a message from an extension")
        case role:
            raise _Unknown(f"role {role!r:.60}")


def _parts(content: Any) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _text(content: Any) -> str:
    return "\n".join(str(part["text"] or "") for part in _parts(content) if part.get("type") == "text")


def _images(content: Any) -> tuple[ev.Image, ...]:
    images = []
    for part in _parts(content):
        if part.get("type") == "image":
            with contextlib.suppress(UsageError, ValueError):
                images.append(prepare_image(base64.b64decode(part["data"]), "image"))
    return tuple(images)


def _block(part: dict[str, Any]) -> ev.Block | None:
    match part.get("type"):
        case "text":
            return ev.Text(str(part["text"] or ""))
        case "thinking":
            return ev.Thinking(str(part.get("thinking") or ""))
        case "toolCall":
            return ev.ToolCall(
                str(part["id"]), str(part["name"]), json.dumps(part.get("arguments") or {}, ensure_ascii=False)
            )
    return None


def _usage(counts: Any) -> ev.Usage:
    keys = ("input", "output", "cacheRead", "cacheWrite")
    fresh, output, read, written = (_count(counts.get(key)) if isinstance(counts, dict) else 0 for key in keys)
    return ev.Usage(fresh + read + written, output, read, written)


def _count(value: Any) -> int:
    """A count that cannot be read is no reason to lose its message."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if 0 <= (count := int(value)) <= MAX_TOKENS // 3:
            return count
    return 0


def _cost(usage: dict[str, Any]) -> float | None:
    total = usage["cost"].get("total") if isinstance(usage.get("cost"), dict) else None
    return float(total) if isinstance(total, int | float) and 0 < total < 1e9 else None


def _time(record: dict[str, Any], otherwise: float) -> float:
    with contextlib.suppress(KeyError, TypeError, ValueError):
        if is_moment(moment := datetime.fromisoformat(record["timestamp"]).timestamp()):
            return moment
    return otherwise
