"""Reply caps, cache lifetimes, and what is counted."""

import time

import pytest

from prime_tui.agent.compaction import compaction_size
from prime_tui.api import Options
from prime_tui.core.commands import SetModel
from prime_tui.core.config import CompactionConfig, ModelConfig, load_config
from prime_tui.core.events import Compact, Compacted, Usage
from prime_tui.providers import prices
from prime_tui.providers.types import Endpoint, ListedModel, ModelSpec
from tests.providers.test_habits import chunks
from tests.support import Fail, Say, bodies, cell
from tests.support.clock import ManualClock

PRICE = {"input": 5, "output": 25, "cache_read": 0.5, "cache_write": 6.25}


@pytest.fixture
def clock():
    return ManualClock(time.time())


@pytest.fixture
def claude(client, project, configure, model):
    configure({"providers.anth.price": PRICE})
    model.otherwise = lambda _: "ok"
    return lambda **options: client.create(project, Options(model="anth/main", **options))


def from_table(home, provider, model_id):
    endpoint = Endpoint(provider, load_config(home).providers[provider])
    tabled = prices.in_table(endpoint, model_id)
    known = (ModelConfig(), ListedModel(model_id), tabled.context_window, None)
    return ModelSpec("", model_id, endpoint, *known, dearer_above=tabled.dearer_above)


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_default_model_has_a_price_so_that_a_dollar_budget_works(home, provider):
    model_id = load_config(home).default_models()[provider].partition("/")[2]
    assert prices.cost(from_table(home, provider, model_id), Usage(1000, 100)) > 0


async def test_the_cap_follows_the_effort_and_the_model_and_rises_after_a_cut(claude, model, ask):
    model.models["main"] = {"max_tokens": 100_000}
    model.will(Say("So", stop="length"))
    for level in ("medium", "max"):
        await ask(await claude(thinking=level))
    assert [seen.body["max_tokens"] for seen in model.requests] == [32_000, 64_000, 100_000]


async def test_a_lone_agent_has_all_the_room_in_its_budget(claude, model, ask):
    await ask(await claude(budget_usd=1))
    assert model.last.body["max_tokens"] == 32_000


@pytest.mark.parametrize("failure", [Say(tamper=lambda _: [": nothing\n\n"]), Fail(504, "Gateway timeout")])
async def test_requests_that_break_before_any_text_count_against_the_budget(client, project, model, ask, failure):
    model.otherwise = lambda _: failure
    result = await ask(await client.create(project, Options(budget_tokens=50_000)), "word " * 12_000)
    assert (result.outcome, len(model.requests), result.spend.estimated) == ("limit", 2, 2)


async def test_the_providers_figure_and_list_win_over_the_table(session, model, ask):
    model.models["main"] = {"pricing": {"prompt": "0.000002", "completion": "0.00001"}}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    model.will(chunks({"content": "a"}, usage=usage), chunks({"content": "b"}, usage=usage | {"cost": 0.5}))
    await ask(session)
    assert (await ask(session)).text == "b"
    model.will(chunks({"content": "c"}, usage=usage | {"cost_in_usd_ticks": 2 * 10**10}))
    await ask(session)
    assert (await session.spend()).cost == pytest.approx(2.503)


def test_the_hours_writes_cost_more_and_compaction_comes_before_a_dearer_price(home):
    opus, written = from_table(home, "anthropic", "claude-opus-4-6"), Usage(1_000_000, cache_write=1_000_000)
    assert (prices.cost(opus, written), prices.cost(opus, written, written_for_an_hour=1_000_000)) == (6.25, 10)
    models = (opus, from_table(home, "openai", "gpt-6.2-sol"), from_table(home, "anthropic", "claude-haiku-5-5"))
    assert [round(compaction_size(each, CompactionConfig()), -3) for each in models] == [250_000, 245_000, 90_000]


@pytest.mark.parametrize(
    ("setting", "lifetimes"), [("auto", [None, None, "1h", "1h"]), ("5m", [None] * 4), ("1h", ["1h"] * 4)]
)
async def test_the_cache_lasts_an_hour_once_the_agent_has_waited(
    claude, model, ask, clock, configure, setting, lifetimes
):
    configure({"providers.anth.cache_ttl": setting})
    session = await claude()
    for wait in (0, 60, 600, 60):
        clock.advance(wait)
        await ask(session)
    assert [seen.body["cache_control"].get("ttl") for seen in model.requests] == lifetimes


async def test_a_miss_is_priced_and_explained(claude, model, ask, clock):
    session = await claude()
    for _ in range(2):
        await ask(session, "word " * 8000)
    clock.advance(600)
    model._prefixes.clear()
    await ask(session)
    await session.command(SetModel("anth/other"))
    await ask(session)
    misses = {each.cause: each for each in (await session.tree.usage()).cache_misses}
    assert (misses.keys(), misses["wait"].tokens) == ({"wait", "model"}, model.requests[1].tokens)
    assert misses["wait"].cost >= misses["wait"].tokens * 4.5e-6 * 0.999


@pytest.mark.parametrize("answers", [["The notes."], [cell("1"), "The notes."]])
async def test_a_summary_extends_the_cached_conversation_or_else_stands_alone(claude, model, ask, answers):
    session = await claude()
    for _ in range(3):
        await ask(session, "word " * 8000)
    before = model.last
    model.will(*answers)
    await session.command(Compact())
    await session.result()
    asked = model.requests[3]
    assert (asked.parts[: len(before.parts)], asked.body["tools"]) == (before.parts, before.body["tools"])
    assert [each.summary for each in await bodies(session, Compacted)] == ["The notes."]


@pytest.mark.parametrize(("setting", "sent"), [({}, "disabled"), ({"aside_thinking": "low"}, "adaptive")])
async def test_a_map_thinks_as_set_and_caches_what_its_prompts_share(claude, model, ask, configure, setting, sent):
    configure(setting)
    model.will(cell("await rlm.map(['rule ' * 1000 + end for end in 'abc'])"))
    await ask(await claude(thinking="off"))
    for seen in model.requests[1:4]:
        shared, own = seen.body["messages"][0]["content"]
        assert (shared["text"], "cache_control" in shared, own["text"] in "abc") == ("rule " * 1000, True, True)
        assert seen.body["thinking"]["type"] == sent


async def test_the_context_report_names_what_fills_the_window(session, model, ask):
    model.will(cell("print('x ' * 10_000)", "1"), "ok")
    await ask(session)
    report = await session.context()
    assert (report.parts[0][0], report.largest_outputs[0][0]) == ("cell output", "print('x ' * 10_000)")
    assert sum(tokens for _, tokens in report.parts) == pytest.approx(model.last.tokens, rel=0.01)
