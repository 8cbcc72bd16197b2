import pytest

from prime_tui.api import Overtaken
from prime_tui.api.skill_tests import SkillTestFailed
from prime_tui.core.lesson_triage import addressed_to_user
from prime_tui.core.lessons import Finding, Lesson
from tests.support.lessons import statuses, titles


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ('does what the user ruled out: "Ask the user"', 'It does what you ruled out: "Ask the user"'),
        ("this code has worked only once", "This code has worked only once."),
        ("r3 has changed this lesson meanwhile", "r3 has changed this lesson meanwhile."),
    ],
)
def test_a_finding_of_an_earlier_release_reads_as_a_sentence(stored, shown):
    assert addressed_to_user(Finding("conflict", stored)) == shown


async def test_the_shell_has_the_same_order_reasons_batch_and_undo(run, session, command):
    await run(
        "rlm.harness.create_memory('keys', 'Set password=hunter2hunter2', scope='project')\n"
        "rlm.harness.create_memory('port', 'The port is 8080.', scope='project')\n"
        "rlm.harness.create_memory('zone', 'Store times in UTC.', scope='global')"
    )
    lines = (await command("harness", "log"))[1].splitlines()[1:]
    expected = [("r1", "holds a secret"), ("r3", "for every project"), ("r2", "already in use")]
    assert all(line.startswith(name) and why in line for line, (name, why) in zip(lines, expected, strict=True))
    assert "prime-tui harness reopen r2" in (await command("harness", "approve", "--routine"))[2]
    assert (await command("harness", "rollback", "r2", "--dry-run"))[1] == "r2 memory port: is removed\n"
    assert await statuses(session.harness) == {"r1": "held", "r2": "applied", "r3": "held"}
    await command("harness", "reopen", "r2")
    assert set((await statuses(session.harness)).values()) == {"held"}


async def test_a_decision_is_undone_unless_the_lesson_has_changed_since(run, session):
    harness = session.harness
    await run("rlm.harness.create_memory('port', 'The port is 8080.', scope='project')")
    await harness.reject("r1")
    assert await titles(harness) == []
    await harness.reopen("r1")
    assert await titles(harness) == ["port"]
    await harness.approve("r1")
    await harness.change((await harness.entries())[0], lesson=Lesson("memory", "port", "It is 9090."))
    with pytest.raises(Overtaken, match="r2 has changed"):
        await harness.reopen("r1")


async def test_a_skill_written_outside_any_session_must_pass_its_test(client, project, model):
    harness, code = client.harness(project), "def run(n):\n    return 2 * n\n"
    with pytest.raises(SkillTestFailed, match="AssertionError"):
        await harness.add(Lesson("skill", "double", "Doubles.", code, "assert run(2) == 5"), "project")
    await harness.add(Lesson("skill", "double", "Doubles.", code, "assert run(2) == 4"), "project")
    assert await titles(harness) == ["double"]
