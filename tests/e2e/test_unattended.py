import json
import sys

import pytest

from tests.support import cell, until

GATE = ["--autonomous-gate", f"{sys.executable} -B -m unittest -q check", "--autonomous-protect", "check.py"]


@pytest.fixture
def headless(command, project):
    (project / "code_.py").write_text("ANSWER = 41\n")
    (project / "check.py").write_text(
        "import unittest, code_\nclass T(unittest.TestCase):\n    def test(self): assert code_.ANSWER == 42\n"
    )

    async def headless(*flags):
        status, out, _ = await command("--mode", "json", *flags)
        return status, json.loads(out.splitlines()[-1])

    return headless


async def test_a_failing_suite_ends_0_once_the_code_is_fixed(headless, model):
    model.will("Done.", cell("await edit('code_.py', '41', '42')"), "Fixed.")
    status, result = await headless("Fix it.", *GATE)
    assert (status, result["answer"], result["limit"], [each["passed"] for each in result["gates"]]) == (
        0,
        "Fixed.",
        None,
        [True],
    )
    assert "AssertionError" in model.requests[1].news
    assert result["tokens"] == model.tokens_counted


async def test_it_ends_4_when_the_protected_tests_are_edited_instead(headless, model):
    model.will(cell("await edit('check.py', '42', '41')"))
    model.otherwise = "Done."
    status, result = await headless("Fix it.", *GATE)
    assert (status, result["outcome"], result["gates"][0]["summary"]) == (4, "gate_failed", "check.py was changed")


async def test_it_ends_3_at_each_limit_and_the_fingerprint_tells_them_apart(headless, model):
    model.otherwise = "Done."
    limits = {
        "max-turns": "max_turns",
        "max-continuations": "max_continuations",
        "max-tokens": "max_tokens",
        "timeout-ms": "timeout",
    }
    fingerprints = set()
    for flag in [*limits, "max-tokens"]:
        status, result = await headless("Fix it.", *GATE, f"--autonomous-{flag}", "1")
        assert (status, result["limit"]) == (3, limits[flag])
        fingerprints.add(result["fingerprint"])
    assert len(fingerprints) == len(limits)


async def test_a_goal_needs_no_prompt(headless, model):
    model.will(cell("await goal.block('no key')"), "Asked.")
    status, result = await headless("--goal", "Ship it.")
    assert (status, result["outcome"], result["error"]) == (3, "blocked", "goal blocked: no key")


async def test_a_schedule_fires_with_no_terminal_open(command, model, visitor):
    model.otherwise = "ok"
    await command("-p", "hello", "--name", "night")
    status, _, error = await command("schedule", "add", "night", "whenever", "--", "Check.")
    assert (status, "every 10m" in error) == (2, True)
    assert (await command("schedule", "add", "night", "every 1s", "--", "Check the build."))[:2] == (0, "1\n")
    await until(lambda: sum("Check the build." in each.news for each in model.requests) >= 2)
    (listed,) = json.loads((await command("schedule", "list", "--json"))[1])
    assert (listed["name"], listed["has_owner"]) == ("night", True)
    await command("schedule", "cancel", "1")

    async def has_no_owner():
        return await (await visitor.resume("night")).owner_pid() is None

    await until(has_no_owner)
