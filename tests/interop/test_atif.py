import json

from atif import Trajectory

from prime_tui.api import Compact, Lesson, Options
from prime_tui.api.trajectory import read_trajectory
from tests.support import Say, cell
from tests.support.agents import cast
from tests.support.script import SHOWS_A_PICTURE

KEY, TOKEN = "sk-scripted-0123456789abcdef", "ghp-0123456789abcdef"


async def test_a_tree_is_valid_and_whole_and_has_no_secrets(
    client, project, model, ask, command, configure, monkeypatch
):
    monkeypatch.setenv("SCRIPTED_KEY", KEY)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    configure({"providers.chat.price": {"input": 1, "output": 2}})
    session = await client.create(project, Options(append_system_prompt="Be brief."))
    await session.harness.add(Lesson("memory", "clock", "Freeze the clock."), "project")
    spawn = cell("await rlm.query('Aside?'); await (await rlm('Draw.', name='kid')).result()", thinking="Delegate.")
    picture = cell(f"print({TOKEN!r}); {SHOWS_A_PICTURE}")
    script = cast(root=[spawn, Say(calls=[("ipython", "[1]")]), f"The key is {KEY}."], kid=[picture])
    model.otherwise = lambda seen: "Yes." if seen.said == "Aside?" else script(seen)
    await ask(session)

    assert (await command("export", session.id, "--format=atif", "-o", "out.json"))[0] == 0
    text = (project / "out.json").read_text()
    assert (KEY in text, TOKEN in text) == (False, False)
    root = Trajectory.model_validate_json(text)
    [kid] = root.subagent_trajectories
    first, broken, last = (each for each in root.steps if each.source == "agent")
    assert root.steps[0].message == model.requests[0].system
    assert "\n\n".join(each.message for each in root.steps[1 : first.step_id - 1]) == model.requests[0].said
    assert (first.reasoning_content, first.tool_calls[0].function_name) == ("Delegate.", "ipython")
    assert first.observation.results[0].subagent_trajectory_ref[0].trajectory_id == kid.trajectory_id
    assert broken.tool_calls[0].arguments == {"unparsed": "[1]"}
    assert last.metrics.cost_usd == (last.metrics.prompt_tokens + 2 * last.metrics.completion_tokens) / 1e6
    spend = await session.spend()
    assert (root.final_metrics.total_prompt_tokens, root.extra["side_calls"]) == (spend.usage.input, {"query": 1})
    assert [each["content"] for each in root.agent.extra["lessons"]] == ["Freeze the clock."]
    [shown] = (each.observation.results[0].content[1] for each in kid.steps if each.observation)
    assert (project / shown.source.path).read_bytes().startswith(b"\x89PNG")
    assert "[an image, image/png]" in json.dumps(json.loads((await command("export", session.id, "--format=atif"))[1]))


async def test_after_a_compaction_the_steps_are_what_the_model_read(client, session, model, ask):
    model.will("One. " * 3000, "Two.", "notes", "Three.")
    await ask(session, "first")
    await ask(session, "second")
    await session.command(Compact())
    await session.result()
    await ask(session, "third")
    steps = Trajectory.model_validate((await read_trajectory(client, await session.info())).document).steps
    [boundary] = (each for each in steps if "context_management" in (each.extra or {}))
    since = [boundary.observation.results[0].content, *(each.message for each in steps[boundary.step_id : -1])]
    assert "\n\n".join(since) == "\n\n".join(model.last.texts())
    assert sum(each.metrics is not None for each in steps) == 3
