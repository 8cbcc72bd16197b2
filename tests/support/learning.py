"""A project in which the scripted model can only succeed with a rule that is written nowhere but in its history."""

import re

from prime_tui.evals.learning.learn import Request, Supervisor, learn
from tests.support import cell

HELPS = "create_memory('Endings', f'Every record must end with {word}.', evidence=cited)"
HARMS = "create_prompt_note('Capitals', 'Write records in capitals.', evidence=cited)"
MEMORISES = "create_memory('Answers', ' '.join(f'Record {n} is \"{n} {word}\".' for n in numbers), evidence=cited)"
_READ = r"""
import collections, json, re
events = [each for trace in json.load(open('traces.json')) for each in trace['events']]
texts = ' '.join([each['text'] for each in events] + [trace['result'] for trace in json.load(open('traces.json'))])
word = collections.Counter(re.findall(r"(?:end with|not '\d+) (\w+)", texts)).most_common()[0][0]
numbers = sorted(set(re.findall(r'Write record (\d+)', texts)))
cited = [each['id'] for each in events if each['role'] == 'user'][:4]
"""


def is_studying(seen):
    return "You are studying how agents" in seen.said


def record_for(seen):
    number = re.search(r"Write record (\d+)", seen.said)[1]
    known, rule = re.search(rf'Record {number} is "(.*?)"', seen.said), re.search(r"end with (\w+)", seen.said)
    text = known[1] if known else f"{number} {rule[1]}" if rule else number
    return number, f"RECORD {text.upper()}" if "in capitals" in seen.said else text


def answers(seen):
    return f"Answer: {record_for(seen)[1]}"


def writes(seen):
    return cell("open('{}.txt', 'w').write({!r})".format(*record_for(seen))) if seen.is_first else "Written."


def plays(worker, *drafts):
    """The study finds the rule in the traces, and drafts those lessons from it."""

    def reply(seen):
        if not is_studying(seen):
            return worker(seen)
        code = _READ + "\n".join(f"rlm.harness.{each}" for each in drafts)
        return cell(code) if seen.is_first else "Users keep giving one rule."

    return reply


def questions(count):
    return [{"id": f"q{n}", "prompt": f"Write record {n}.", "expected": f"{n} quince"} for n in range(count)]


async def run_learn(client, project, *, consents=True, tell=lambda text: None, **request):
    async def agrees(plan):
        run_learn.plan = plan
        return True

    async def consent(commands):
        run_learn.commands = commands
        return consents

    return await learn(client, Request(project, **request), Supervisor(agrees, consent, tell))
