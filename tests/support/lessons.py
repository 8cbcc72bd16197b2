"""Scripting the refiner and the reviewer."""

import json
import re

CLEAN = '{"findings": []}'


def is_refining(seen):
    return seen.system.startswith("You improve a coding agent")


def is_reviewing(seen):
    return seen.system.startswith("You review a lesson")


def proposes(*edits, reason="it worked"):
    """A refiner that cites every cell output that it was shown."""

    def reply(seen):
        assert is_refining(seen)
        outputs = [int(each) for each in re.findall(r"^\[(\d+)\] output", seen.said, re.MULTILINE)]
        return json.dumps({"reason": reason, "edits": [{"evidence": outputs} | each for each in edits]})

    return reply


def memory(title, content, **more):
    return {"action": "create", "kind": "memory", "title": title, "content": content} | more


async def titles(harness):
    return sorted(each.lesson.title for each in await harness.entries())


async def statuses(harness):
    return {each.name: each.status for each in await harness.log()}
