import socket
import time

import pytest

from prime_tui.api import Options
from prime_tui.core.commands import SetModel
from prime_tui.core.config import ModelConfig, Price, ProviderConfig, RetryConfig
from prime_tui.core.events import Notice, Usage
from prime_tui.providers import prices
from prime_tui.providers.errors import ProviderError, from_response
from prime_tui.providers.retry import Backoff
from prime_tui.providers.types import Endpoint, ListedModel, ModelSpec
from tests.support import Fail, Say, bodies, cell, until

ENDPOINT = Endpoint("anthropic", ProviderConfig(api="anthropic"))


def delays(error, has_answered=True):
    backoff, waits = Backoff(RetryConfig(), has_answered), []
    while (delay := backoff.delay_after(error)) is not None:
        waits.append(delay)
    return waits


def test_overload_is_retried_for_minutes_with_jitter():
    error = from_response(ENDPOINT, 529, "Overloaded", {})
    assert 800 < sum(delays(error)) <= 900
    assert delays(error) != delays(error)


def test_the_servers_delay_is_a_floor():
    assert min(delays(from_response(ENDPOINT, 429, "slow down", {"retry-after": "90"}))) >= 90
    date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 3600))
    assert from_response(ENDPOINT, 429, "", {"retry-after": date}).retry_after == pytest.approx(3600, abs=100)


def test_a_server_that_never_answered_is_given_up_on_sooner():
    error = ProviderError("unreachable", "")
    assert sum(delays(error, has_answered=False)) < 10 < 800 < sum(delays(error))


@pytest.mark.parametrize(
    ("status", "body", "kind", "window"),
    [
        (429, {"code": "insufficient_quota"}, "quota", None),
        (400, "Your credit balance is too low", "quota", None),
        (429, "Rate limit reached: maximum 30000 tokens per minute", "throttled", None),
        (200, {"error": {"type": "overloaded_error"}}, "throttled", None),
        (400, {"type": "exceed_context_size_error", "n_ctx": 8192}, "overflow", 8192),
        (400, "This model's maximum context length is 4096 tokens", "overflow", 4096),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "overflow", 200_000),
        (404, "Item with id 'rs_1' not found", "thinking", None),
        (404, "model 'llama-vision' not found", "no_model", None),
        (502, "<html>Bad gateway</html>", "server", None),
        (400, "unknown parameter", "invalid", None),
    ],
)
def test_failures_are_told_apart(status, body, kind, window):
    error = from_response(ENDPOINT, status, body, {})
    assert (error.kind, error.context_window) == (kind, window)


async def test_a_retry_shows_a_countdown_and_can_be_interrupted(client, session, model):
    client.watch()
    model.will(Fail(429, "Slow down", headers={"retry-after": "90"}))
    await session.prompt("go")

    async def countdown():
        draft = (await session.view()).draft
        return draft and draft.until

    assert await until(countdown) > time.time() + 45
    await session.interrupt()
    assert (await session.result()).outcome == "interrupted"
    assert len(model.requests) == 1


async def test_overload_passes_and_only_the_answered_request_is_charged(session, model, ask):
    model.will(*[Fail(529, "Overloaded")] * 7, "at last")
    result = await ask(session)
    assert (result.text, result.spend.requests) == ("at last", 1)


async def test_a_server_that_is_not_there_is_named(session, ask, configure):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        configure({"providers.chat.base_url": url})
        result = await ask(session)
    assert result.exit_code == 1
    assert f"No connection to chat at {url}" in result.text


async def test_a_server_that_wants_reasoning_content_back_gets_it_for_foreign_calls_too(client, project, model, ask):
    def demanding(seen):
        calls = [message for message in seen.body["messages"] if "tool_calls" in message]
        return "fine" if all("reasoning_content" in each for each in calls) else Fail(400, "Missing reasoning_content")

    session = await client.create(project, Options(model="anth/main"))
    model.will(cell("1"), "a")
    await ask(session)
    await session.command(SetModel("chat/other"))
    model.otherwise = demanding
    assert (await ask(session)).text == "fine"


async def test_per_model_switches_shape_the_request(client, project, model, ask, configure):
    switches = {
        "system_role": "developer",
        "replay_thinking": False,
        "effort_parameter": "reasoning",
        "max_tokens_parameter": "max_completion_tokens",
        "max_output_tokens": 500,
    }
    configure({"providers.chat.models.main": switches})
    model.will(cell("1", thinking="hm"), "ok")
    await ask(await client.create(project, Options(thinking="low")))
    body = model.last.body
    assert (body["messages"][0]["role"], body["reasoning"], body["max_completion_tokens"]) == (
        "developer",
        {"effort": "low"},
        500,
    )
    assert model.last.texts("thinking") == []


async def test_an_older_claude_gets_a_thinking_budget(client, project, model, ask):
    types = {"enabled": {"supported": True}, "adaptive": {"supported": False}}
    capabilities = {"thinking": {"types": types}, "effort": {"supported": False}}
    model.models["main"] = {"max_tokens": 8192, "max_input_tokens": 200_000, "capabilities": capabilities}
    model.will("ok")
    await ask(await client.create(project, Options(model="anth/main", thinking="max")))
    assert (model.last.body["thinking"], model.last.body["max_tokens"]) == (
        {"type": "enabled", "budget_tokens": 6144},
        8192,
    )
    assert "output_config" not in model.last.body


@pytest.mark.parametrize("facts", [{"meta": {"n_ctx": 4096}}, {"max_model_len": 4096}, {"owned_by": "library"}])
async def test_the_window_is_asked_of_the_server_and_never_overrun(session, model, ask, facts):
    model.models["main"] = facts
    model.pages["/api/ps"] = {"models": [{"name": "main", "context_length": 4096}]}
    model.will("ok")
    await ask(session)
    assert (await session.info()).context_window == 4096
    model.otherwise = lambda _: "ok"
    assert (await ask(session, "word " * 5000)).outcome == "done"
    assert max(seen.tokens for seen in model.requests) < 4096


async def test_a_long_run_of_retries_is_mentioned_now_and_then(session, model, ask):
    model.will(*[Fail(529, "Overloaded", "overloaded_error")] * 6, "ok")
    assert (await ask(session)).text == "ok"
    assert ["Retrying in" in notice.text for notice in await bodies(session, Notice)] == [True, True]


@pytest.mark.parametrize("settings", [{}, {"providers.chat.context_window": 100_000}])
async def test_a_server_that_cuts_the_prompt_silently_is_noticed(session, model, ask, configure, settings):
    configure(settings)
    model.will(Say("ok", input_tokens=4096))
    await ask(session, "word " * 10_000)
    assert "counted 4,096 of about" in (await bodies(session, Notice))[0].text


async def test_llama_cpp_is_checked_for_typing_mistakes_and_for_tools(client, project, model, ask):
    model.models = {"main": {"owned_by": "llamacpp"}}
    model.pages["/props"] = {"chat_template_caps": {"supports_tools": False}}
    assert "Did you mean chat/main?" in (await ask(await client.create(project, Options(model="chat/mains")))).text
    assert "drops tools" in (await ask(await client.create(project))).text


def priced(model_id, endpoint=ENDPOINT, price=None):
    spec = ModelSpec(model_id, model_id, endpoint, ModelConfig(price=price), ListedModel(model_id), None, None)
    return prices.cost(spec, Usage(input=100_000, output=10_000, cache_read=50_000, cache_write=10_000))


def test_a_price_comes_from_the_config_or_the_table_and_is_never_guessed():
    assert priced("claude-haiku-4-5") == pytest.approx(0.04 + 0.005 + 0.0125 + 0.05)
    assert priced("unheard-of") is None
    assert (
        priced("claude-haiku-4-5", Endpoint("own", ProviderConfig(api="anthropic", base_url="https://example.com")))
        is None
    )
    assert priced("unheard-of", price=Price(2, 10, cache_read=0.2)) == pytest.approx(0.1 + 0.01 + 0.1)
    assert priced("unheard-of", price=Price(0, 0)) == 0
