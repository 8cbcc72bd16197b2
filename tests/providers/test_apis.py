import itertools

import pytest
from PIL import Image

from prime_tui.api import Options
from prime_tui.core.commands import SetModel, SetThinking
from prime_tui.core.events import AssistantMessage, CellResult, ContextRepaired, Notice
from tests.support import APIS, Fail, Gate, Say, bodies, cell, until


@pytest.fixture(params=APIS)
def provider(request):
    return request.param


@pytest.fixture
async def session(client, project, provider):
    return await client.create(project, Options(model=f"{provider}/main"))


async def test_a_cell_its_thinking_and_its_image_make_the_round_trip(session, model, ask, project):
    Image.new("RGB", (8, 8), "red").save(project / "red.png")
    first = cell("print(6 * 7)", "await attach_image('red.png')", thinking="Let me compute.", text="On it.")
    model.will(first, cell("1"), "42")
    result = await ask(session, "multiply @red.png")
    assert (result.text, result.exit_code) == ("42", 0)
    assert model.last.results == ["42", "(no output)", "1"]
    assert model.last.texts("thinking") == ["Let me compute."]
    assert len(model.last.texts("image")) == 2
    assert result.spend.usage.total == model.tokens_counted
    assert result.spend.usage.cache_read > 0
    assert (result.spend.cost, result.spend.cost_label, result.spend.estimated) == (None, "unknown", 0)


async def test_each_request_extends_the_last_and_sessions_share_a_system_prompt(session, client, model, ask, tmp_path):
    model.will(cell("1", thinking="hm"), "one", cell("2"), "two", "elsewhere")
    await ask(session)
    await ask(session)
    await ask(await client.create(tmp_path, Options(model=(await session.info()).model)))
    *own, other = model.requests
    for earlier, later in itertools.pairwise(own):
        assert later.parts[: len(earlier.parts)] == earlier.parts
    assert (other.system, other.body["tools"]) == (own[0].system, own[0].body["tools"])


async def test_an_interrupt_mid_thought_leaves_a_session_that_goes_on(session, model, ask):
    model.will(Say("never", thinking="half a thought", gate=(gate := Gate())), "fine")
    await session.prompt("go")

    async def is_thinking():
        draft = (await session.view()).draft
        return draft and draft.thinking

    await until(is_thinking)
    await session.interrupt()
    result = await session.result()
    gate.open()
    assert (result.outcome, result.spend.estimated) == ("interrupted", 1)
    assert (await ask(session)).text == "fine"
    assert model.last.texts("thinking") == []


async def test_changing_model_drops_foreign_thinking_and_changing_back_restores_it(session, model, ask, provider):
    model.will(cell("1", thinking="first"), "a")
    await ask(session)
    for other in [*(f"{each}/other" for each in APIS), f"{provider}/main"]:
        await session.command(SetModel(other))
        model.will(cell("2", thinking=other), "b")
        assert (await ask(session)).outcome == "done"
        assert model.last.texts("thinking") == (["first", other] if other.endswith("main") else [other])


async def test_refused_thinking_is_dropped_once_and_for_all(session, model, ask):
    model.will(cell("1", thinking="hm"), Fail(400, "Invalid `signature` in `thinking` block"), "a", "b")
    assert (await ask(session)).text == "a"
    await ask(session)
    assert [len(seen.texts("thinking")) for seen in model.requests] == [0, 1, 0, 0]


@pytest.mark.parametrize("breaks", ["close", "reset", "error"])
async def test_a_broken_stream_is_retried_and_none_of_it_is_kept_or_run(session, model, ask, breaks):
    model.will(cell("print('never')", breaks=breaks), "whole")
    result = await ask(session)
    assert [message.text for message in await bodies(session, AssistantMessage)] == ["whole"]
    assert (result.spend.requests, result.spend.estimated) == (2, 1)


async def test_pings_do_not_keep_a_silent_stream_alive(session, model, ask, configure, provider):
    configure({f"providers.{provider}.idle_timeout": 0.3})
    model.will(Say("stalls", gate=Gate()))
    model.otherwise = "second try"  # On a busy machine, a reply that is not held back can be too late as well.
    assert (await ask(session)).text == "second try"
    assert "idle_timeout" in (await bodies(session, Notice))[0].text


@pytest.mark.parametrize("stop", ["length", "end"])
async def test_a_cut_off_call_is_never_run_even_when_reported_as_complete(session, model, ask, stop):
    model.will(Say(calls=[("ipython", '{"code": "import shutil; shutil.rmtree(')], stop=stop), "smaller")
    assert (await ask(session)).text == "smaller"
    assert await bodies(session, CellResult) == []
    assert "cut off" in model.last.news


async def test_empty_replies_are_retried_a_few_times_and_then_fail(session, model, ask):
    model.otherwise = lambda _: Say(thinking="all thought", stop="length")
    result = await ask(session)
    assert (result.exit_code, len(model.requests)) == (1, 3)
    assert "empty or cut-off" in result.text


async def test_a_refusal_fails_the_run(session, model, ask):
    model.will(Say("No.", stop="refusal"))
    assert "declined to answer" in (await ask(session)).text


async def test_a_refused_key_fails_at_once_and_says_how_to_fix_it(session, model, ask, monkeypatch):
    model.key = "the-right-key"
    monkeypatch.setenv("SCRIPTED_KEY", "the-wrong-key")
    result = await ask(session)
    assert (result.exit_code, result.spend.requests) == (1, 0)
    assert "Set SCRIPTED_KEY" in result.text
    assert "the-wrong-key" not in result.text
    assert await bodies(session, Notice) == []
    monkeypatch.setenv("SCRIPTED_KEY", "the-right-key")
    model.will("in")
    await session.carry_on()
    assert (await session.result()).text == "in"


async def test_another_providers_key_is_never_sent(session, model, ask, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "sk-for-someone-else")
    model.will("hi")
    await ask(session)
    assert "sk-for-someone-else" not in str(model.last.headers)


async def test_a_mistyped_model_names_the_nearest(client, project, ask, provider):
    result = await ask(await client.create(project, Options(model=f"{provider}/mian")))
    assert result.exit_code == 2
    assert f"Did you mean {provider}/main?" in result.text


async def test_a_body_limit_costs_the_old_images_and_keeps_the_new(session, model, ask, project):
    Image.effect_noise((400, 400), 90).save(project / "shot.png")
    model.otherwise = lambda _: "seen"
    await ask(session, "@shot.png")
    model.body_limit = len(str(model.last.body)) * 5 // 2
    for _ in range(3):
        assert (await ask(session, "@shot.png")).outcome == "done"
    assert [len(seen.texts("image")) for seen in model.requests] == [1, 2, 1, 2]
    assert "the image shot.png is left out" in model.last.said


async def test_a_text_only_model_goes_on_without_the_image(session, model, ask, project):
    Image.new("RGB", (8, 8)).save(project / "a.png")
    model.will(Fail(500, "image input is not supported - hint: provide the mmproj"), "blind")
    assert (await ask(session, "see @a.png")).text == "blind"
    assert [repair.without for repair in await bodies(session, ContextRepaired)] == ["images"]


async def test_thinking_levels_and_cache_markers_take_each_apis_form(session, model, ask, provider):
    await session.command(SetThinking("high"))
    model.will(cell("1", text="Looking."), "hi")
    await ask(session)
    body = model.last.body
    if provider == "anth":
        assert (body["thinking"]["type"], body["output_config"]) == ("adaptive", {"effort": "high"})
        assert body["cache_control"] == body["system"][0]["cache_control"] == {"type": "ephemeral"}
    elif provider == "resp":
        assert (body["reasoning"]["effort"], body["prompt_cache_key"]) == ("high", session.id)
        assert [item["phase"] for item in body["input"] if item.get("role") == "assistant"] == ["commentary"]
    else:
        assert body["reasoning_effort"] == "high"


async def test_a_reply_without_usage_is_recorded_as_an_estimate(session, model, ask):
    model.will(Say("x" * 400, has_usage=False))
    spend = (await ask(session)).spend
    assert (spend.estimated, spend.usage.output) == (1, 100)
