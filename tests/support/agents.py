"""Scripting a model that plays many agents at once."""

import re

from tests.support.script import cell


def name_of(seen):
    found = re.search(r"You are (\S+), a child agent", seen.said)
    return found[1] if found else "root"


def cast(**parts):
    """cast(root=[...], helper=[...]) gives each agent its own replies, in order, and then "NAME done"."""
    remaining = {name: list(steps) for name, steps in parts.items()}

    def reply(seen):
        steps = remaining.get(name_of(seen))
        step = steps.pop(0) if steps else f"{name_of(seen)} done"
        return step(seen) if callable(step) else step

    return reply


def requests_of(model, name):
    return [seen for seen in model.requests if name_of(seen) == name]


def spawn(*names, options=""):
    return cell("\n".join(f"{name} = await rlm('task of {name}', name='{name}'{options})" for name in names))
