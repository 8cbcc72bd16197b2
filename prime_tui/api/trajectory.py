"""A tree of sessions in the Agent Trajectory Interchange Format (ATIF), which Harbor and training tools read."""

import base64
import contextlib
import datetime
import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from prime_tui.agent.prompts import prompt
from prime_tui.agent.request import SYSTEM_TOPIC, from_harness, lessons_wording, opening_of, wording
from prime_tui.agent.tool import TOOL
from prime_tui.api.client import Client
from prime_tui.api.session_bundle import Agent, read_bundle
from prime_tui.core import events as ev
from prime_tui.core.credentials import Secrets
from prime_tui.core.lessons import Version
from prime_tui.harness.in_force import Viewer, in_force
from prime_tui.kernel.environment import secret_values
from prime_tui.store import Tables
from prime_tui.store.ledger import Entry
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.codec import to_plain

SCHEMA = "ATIF-v1.8"
_NOTES = "final_metrics covers this agent and its descendants, and counts calls that are not steps, such as summaries."
Json = dict[str, Any]


@dataclass
class Trajectory:
    document: Json
    images: dict[str, bytes] = field(default_factory=dict)
    """By the path that the document gives, which is relative to its own folder."""

    def text(self) -> str:
        return json.dumps(self.document, ensure_ascii=False, indent=1).encode(errors="replace").decode() + "\n"

    def write_images(self, folder: Path) -> None:
        for name, data in self.images.items():
            (folder / name).parent.mkdir(mode=0o700, exist_ok=True)
            (folder / name).write_bytes(data)


async def read_trajectory(
    client: Client, top: SessionInfo, *, has_images: bool = True, extra: Mapping[str, object] | None = None
) -> Trajectory:
    """Each agent's present branch. Without `has_images`, a picture is only named, since it needs a file of its own."""

    def read(db: Tables) -> tuple[list[Agent], dict[str, list[Version]]]:
        agents = read_bundle(db, top)
        viewers = {each.header.id: Viewer.of_session(db, client.home, each.header.id) for each in agents}
        return agents, {session_id: in_force(db, viewer) for session_id, viewer in viewers.items()}

    agents, lessons = await client.store.read(read)
    setup = await client.session(top).setup()
    writer = _Writer(agents, lessons, has_images)
    document = writer.agent(agents[0])
    document["extra"] |= extra or {}
    # A cell may have printed any of the user's tokens, and a model's own words are stored as they came.
    known = {*setup.secrets.values, *secret_values(os.environ, setup.secrets)}
    return Trajectory(_redacted(document, Secrets(values=tuple(sorted(known, key=len, reverse=True)))), writer.images)


class _Writer:
    def __init__(self, agents: list[Agent], lessons: dict[str, list[Version]], has_images: bool) -> None:
        self.images: dict[str, bytes] = {}
        self._lessons = lessons
        self._has_images = has_images
        self._children: dict[str | None, list[Agent]] = {}
        for each in agents:
            self._children.setdefault(each.header.parent, []).append(each)

    def agent(self, agent: Agent) -> Json:
        header, branch = agent.header, agent.branch
        steps = [{"step_id": number, **step} for number, step in enumerate(self._steps(agent, branch), 1)]
        end = next((each.body for each in reversed(branch) if isinstance(each.body, ev.RunEnded)), None)
        tool = {"name": TOOL.name, "description": TOOL.description, "parameters": TOOL.parameters}
        side_calls = Counter(each.purpose for each in agent.usage if each.purpose != "turn")
        return _present(
            schema_version=SCHEMA,
            session_id=header.id,
            trajectory_id=header.id,
            agent={
                "name": "prime-tui",
                "version": version("prime-tui"),
                "model_name": header.model,
                "tool_definitions": [{"type": "function", "function": tool}],
                "extra": {"lessons": [_lesson(each) for each in self._lessons[header.id]]},
            },
            steps=steps,
            notes=_NOTES,
            final_metrics=_totals(list(self._usage_below(agent)), len(steps)),
            extra=_present(name=header.name, outcome=end and end.outcome, side_calls=dict(side_calls)),
            subagent_trajectories=[self.agent(each) for each in self._children.get(header.id, ())] or None,
        )

    def _steps(self, agent: Agent, branch: list[ev.Event]) -> list[Json]:
        notes = (each.body for each in reversed(branch) if isinstance(each.body, ev.Note))
        added = next((each.text for each in notes if each.topic == SYSTEM_TOPIC), "")
        system = {"source": "system", "message": "\n\n".join(filter(None, [prompt("system"), added]))}
        steps: list[Json] = [system]
        in_context: list[tuple[int, Json]] = []
        unplaced = list(self._children.get(agent.header.id, ()))
        unmatched = [each for each in agent.usage if each.purpose == "turn" and not each.estimated]
        results: list[Json] = []
        for event in branch:
            body, moment = event.body, datetime.datetime.fromtimestamp(event.time, datetime.UTC).isoformat()
            if isinstance(body, ev.CellResult):
                started = [each for each in unplaced if each.header.created <= event.time]
                unplaced = unplaced[len(started) :]
                for result in (each for each in results if each["source_call_id"] == body.call_id):
                    result.update(self._result(body, started))
            elif isinstance(body, ev.Compacted):
                in_context = [each for each in in_context if body.kept_from and each[0] >= body.kept_from]
                copies = ({**step, "metrics": None, "is_copied_context": True} for _, step in in_context)
                steps += [{"timestamp": moment, **_compaction(body)}, *(_present(**each) for each in copies)]
            elif step := self._step(body, unmatched):
                steps.append(step := {"timestamp": moment, **step})
                in_context.append((event.id, step))
                results = step["observation"]["results"] if "observation" in step else results
        return steps

    def _step(self, body: ev.Body, unmatched: list[Entry]) -> Json | None:
        """None for what the model never saw."""
        if isinstance(body, ev.AssistantMessage):
            return _reply(body, unmatched)
        if isinstance(body, ev.Recalled):
            shown = {"lessons": [f"e{each.entry}" for each in body.entries]}
            return {"source": "system", "message": from_harness(lessons_wording(body)), "extra": shown}
        if isinstance(body, ev.Withdrawn):
            return {"source": "system", "message": from_harness(prompt("withdrawn", names="; ".join(body.names)))}
        if not isinstance(body, ev.Spoken) or (isinstance(body, ev.Note) and body.topic == SYSTEM_TOPIC):
            return None
        return {
            "source": "user" if isinstance(body, ev.UserMessage | ev.Task | ev.AgentMessage) else "system",
            "message": self._content(wording(body), body.images if isinstance(body, ev.UserMessage) else ()),
            "extra": {"event": body.tag},
        }

    def _result(self, result: ev.CellResult, started: list[Agent]) -> Json:
        return _present(
            content=self._content(result.output, result.images),
            subagent_trajectory_ref=[{"trajectory_id": each.header.id} for each in started] or None,
            extra={"status": result.status, "seconds": result.seconds},
        )

    def _content(self, text: str, images: tuple[ev.Image, ...]) -> str | list[Json]:
        if not (images and self._has_images):
            return "\n".join([text, *(f"[an image, {each.media_type}]" for each in images)])
        parts: list[Json] = [{"type": "text", "text": text}]
        for image in images:
            data = base64.b64decode(image.data)
            path = f"images/{hashlib.sha256(data).hexdigest()[:16]}.{image.media_type.rpartition('/')[2]}"
            self.images[path] = data
            parts.append({"type": "image", "source": {"media_type": image.media_type, "path": path}})
        return parts

    def _usage_below(self, agent: Agent) -> Iterator[Entry]:
        yield from agent.usage
        for child in self._children.get(agent.header.id, ()):
            yield from self._usage_below(child)


def _reply(reply: ev.AssistantMessage, unmatched: list[Entry]) -> Json:
    metrics = None
    if usage := reply.usage:
        # The ledger has the cost, and nothing but its counts ties an entry to a reply.
        if entry := next((each for each in unmatched if each.usage == usage), None):
            unmatched.remove(entry)
        metrics = _present(
            prompt_tokens=usage.input,
            completion_tokens=usage.output,
            cached_tokens=usage.cache_read,
            cost_usd=entry and entry.cost,
            extra={"cache_write_tokens": usage.cache_write},
        )
    calls = [{"tool_call_id": e.id, "function_name": e.name, "arguments": _arguments(e)} for e in reply.calls]
    return _present(
        source="agent",
        model_name=reply.model,
        message=reply.text,
        reasoning_content="\n\n".join(each.text for each in reply.blocks if isinstance(each, ev.Thinking)) or None,
        tool_calls=calls or None,
        observation={"results": [{"source_call_id": each.id} for each in reply.calls]} if calls else None,
        metrics=metrics,
        llm_call_count=1,
        extra={"stop": reply.stop},
    )


def _arguments(call: ev.ToolCall) -> Json:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.arguments, strict=False, parse_constant=str), dict):
            return arguments
    return {"unparsed": call.arguments}


def _compaction(folded: ev.Compacted) -> Json:
    """What the model reads from here on is this step's observation, and then the copied steps that follow it."""
    return {
        "source": "system",
        "message": "The conversation was compacted.",
        "observation": {"results": [{"content": "\n\n".join(opening_of(folded))}]},
        "extra": {"context_management": {"type": "compaction", "boundary": "replace"}},
    }


def _lesson(each: Version) -> Json:
    lesson = each.lesson
    facts = _present(id=each.exact_id, scope=each.scope, code=lesson.code or None)
    return facts | {"kind": lesson.kind, "title": lesson.title, "content": lesson.content}


def _totals(entries: list[Entry], steps: int) -> Json:
    costs = [each.cost for each in entries]
    return _present(
        total_prompt_tokens=sum(each.usage.input for each in entries),
        total_completion_tokens=sum(each.usage.output for each in entries),
        total_cached_tokens=sum(each.usage.cache_read for each in entries),
        total_cost_usd=None if None in costs else sum(filter(None, costs)),
        total_steps=steps,
    )


def _present(**values: object) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def _redacted(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(each, secrets) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted(each, secrets) for each in value]
    return secrets.redact(value) if isinstance(value, str) else to_plain(value)
