"""What real servers send, and what they state when they refuse."""

import json

import pytest

from prime_tui.api import Options
from prime_tui.core.config import ModelConfig, ProviderConfig
from prime_tui.core.dialects import Rules
from prime_tui.core.events import AssistantMessage, Compacted, ContextRepaired, Text, Thinking
from prime_tui.providers.chat_reply import Completion
from prime_tui.providers.errors import from_response
from prime_tui.providers.rules import stated_in
from prime_tui.providers.types import Endpoint, ListedModel, ModelSpec, Request
from tests.support import APIS, Fail, Say, bodies, cell

ENDPOINT = Endpoint("server", ProviderConfig(api="openai-chat"))
MODEL = ModelSpec("server/m", "m", ENDPOINT, ModelConfig(), ListedModel("m"), None, None)


def chunks(*deltas, finish="stop", **last):
    """A Chat Completions reply with exactly these deltas."""
    sent = [{"choices": [{"delta": each}]} for each in deltas]
    sent.append({"choices": [{"delta": {}, "finish_reason": finish}], **last})
    return Say(tamper=lambda _: [*(f"data: {json.dumps(each)}\n\n" for each in sent), "data: [DONE]\n\n"])


def call(arguments='{"code": "1"}', **more):
    return {"tool_calls": [{"index": 0, "function": {"name": "ipython", "arguments": arguments}, **more}]}


@pytest.mark.parametrize(
    ("said", "rules"),
    [
        (
            "Unsupported value: 'none' is not supported with this model. Supported values are: 'low' and 'high'. param: reasoning.effort",
            Rules(efforts=("low", "high")),
        ),
        ("Model grok does not support parameter reasoningEffort.", Rules(efforts=())),
        ('"smol" does not support thinking', Rules(efforts=())),
        (
            "Reasoning is mandatory for this endpoint",
            Rules(efforts=("minimal", "low", "medium", "high", "xhigh", "max")),
        ),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", Rules(max_output_tokens=8192)),
        (
            "max_tokens: 64000 > 32000, which is the maximum allowed number of output tokens for claude-4-20250514",
            Rules(max_output_tokens=32_000),
        ),
        ('Invalid JSON payload received. Unknown name "store": Cannot find field.', Rules(refused_fields=("store",))),
        ("property 'messages.2.assistant.channel' is unsupported", Rules(refused_fields=("channel",))),
        (
            "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            Rules(refused_fields=("max_tokens",)),
        ),
        ("system.0.cache_control.ephemeral.ttl: Extra inputs are not permitted", Rules(refused_fields=("ttl",))),
        ("Unexpected role 'user' after role 'tool'", Rules(demands=("reply_after_results",))),
        ("Function call is missing a thought_signature", Rules(demands=("call_signature",))),
        ("property 'tools' is unsupported", Rules()),
        (
            "Request too large on output tokens per minute (OTPM): Limit 1000, Requested 2048",
            Rules(max_output_tokens=1000),
        ),
        ("[{'msg': 'Bad', 'input': '# best effort: read the property'}]", Rules()),
        ("Something else", Rules()),
    ],
)
def test_a_rule_is_read_from_a_refusal(said, rules):
    error = from_response(ENDPOINT, 400, {"message": said}, {})
    assert stated_in(error, MODEL, Request("", (), thinking="off", max_tokens=64_000)) == rules


@pytest.mark.parametrize(
    ("status", "body", "kind", "delay", "shown"),
    [
        (
            429,
            [{"error": {"message": "You exceeded your current quota", "details": [{"retryDelay": "2s"}]}}],
            "throttled",
            2,
            "429: You exceeded your current quota.",
        ),
        (
            429,
            [{"error": {"message": "Exceeded your current quota: PerDay", "retryDelay": "2s"}}],
            "quota",
            2,
            "PerDay",
        ),
        (200, {"message": "Rate limit reached. Please try again in 1m4.5s."}, "throttled", 64.5, "Rate limit"),
        (429, {"message": "Request too large for m: Limit 16000, Requested 18000"}, "overflow", None, "16000"),
        (200, {"code": "cyber_policy", "message": "Flagged"}, "policy", None, "usage policy: Flagged"),
        (403, {"code": "content_policy_violation", "message": "No"}, "policy", None, "usage policy: No"),
        (
            400,
            {"message": "Provider returned error", "metadata": {"raw": '{"error": {"message": "the true reason"}}'}},
            "invalid",
            None,
            "400: the true reason.",
        ),
        (422, {"message": {"detail": [{"loc": ["body", "n"], "msg": "Bad"}]}}, "invalid", None, "body.n: Bad."),
        (422, {"detail": [{"msg": "Bad", "input": "retry_policy = usage_limit"}]}, "invalid", None, "Bad"),
        (400, {"code": "tool_use_failed", "failed_generation": "usage_limit", "message": "No"}, "server", None, "No"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 6001", "overflow", None, "6001"),
        (500, "Conversation roles must alternate", "invalid", None, "alternate"),
    ],
)
def test_an_error_gives_its_reason_and_its_wait(status, body, kind, delay, shown):
    error = from_response(ENDPOINT, status, body, {})
    assert (error.kind, error.retry_after, shown in str(error)) == (kind, delay, True)


@pytest.mark.parametrize("size", range(1, 12))
def test_a_leading_think_block_is_thinking_however_it_is_cut(size):
    text, completion = "\n<think>a < b</think>\n\nUse <think> tags.", Completion()
    for at in range(0, len(text), size):
        list(completion.add({"choices": [{"delta": {"content": text[at : at + size]}}]}))
    assert completion.reply().blocks == (Thinking("a < b"), Text("Use <think> tags."))


async def test_an_end_mark_with_no_finish_reason_is_an_answer(session, model, ask):
    model.will(chunks({"content": [{"type": "text", "text": "<"}]}, finish=None))
    assert (await ask(session)).text == "<"


async def test_unknown_fields_go_back_as_they_came(session, model, ask):
    model.will(chunks({"memo": {"a": [1]}}, call(id="c1", seal={"b": "c"})), "ok")
    await ask(session)
    (sent,) = (each for each in model.last.body["messages"] if each["role"] == "assistant")
    assert (sent["memo"], sent["tool_calls"][0]["seal"]) == ({"a": [1]}, {"b": "c"})


async def test_calls_with_one_index_and_no_ids_are_told_apart(session, model, ask):
    model.will(chunks(call(), call('{"code": "2"}')), "ok")
    await ask(session)
    assert model.last.results == ["1", "2"]


async def test_a_number_too_long_to_read_is_a_bad_call(session, model, ask):
    model.will(Say(calls=[("ipython", '{"code": "1", "timeout": ' + "9" * 5000 + "}")]), "ok")
    assert ((await ask(session)).text, "Nothing was run" in model.last.news) == ("ok", True)


async def test_a_call_written_as_text_is_noticed(session, model, ask):
    model.will('<tool_call>\n{"name": "ipython", "arguments": {"code": "1"}}\n</tool_call>', "ok")
    assert ((await ask(session)).text, "written as text" in model.last.news) == ("ok", True)


async def test_a_refusal_gives_the_providers_reason(client, project, model, ask):
    details = '"stop_details": {"category": "cyber", "explanation": "Malware"}, "stop_reason": "refusal"'
    model.will(
        Say("No", stop="refusal", tamper=lambda es: [e.replace('"stop_reason": "refusal"', details) for e in es])
    )
    assert "(cyber: Malware)" in (await ask(await client.create(project, Options(model="anth/main")))).text


async def test_a_stated_effort_is_learnt_once_for_all_sessions(client, project, model, ask):
    refusal = Fail(400, "Unsupported reasoning.effort 'none'. Supported values are: 'low', 'medium'.")
    model.otherwise = lambda seen: refusal if seen.body["reasoning"]["effort"] == "none" else "ok"
    for _ in range(2):
        await ask(await client.create(project, Options(model="resp/main", thinking="off")))
    assert [seen.body["reasoning"]["effort"] for seen in model.requests] == ["none", "low", "low"]


async def test_a_small_balance_buys_a_shorter_reply(session, model, ask):
    model.will(Fail(402, "You requested up to 65536 tokens, but can only afford 900."), "ok")
    assert ((await ask(session)).text, model.last.body["max_tokens"]) == ("ok", 900)


async def test_tokens_a_minute_are_a_window(session, model, ask):
    model.otherwise = lambda seen: (
        Fail(429, f"Request too large for m on tokens per min (TPM): Limit 16000, Requested {seen.tokens}.")
        if seen.tokens > 16_000
        else "ok"
    )
    for _ in range(3):
        assert (await ask(session, "word " * 5000)).text == "ok"
    assert (len(await bodies(session, Compacted)), (await session.info()).context_window) == (1, 16_000)


async def test_an_overflow_with_nothing_to_fold_is_sent_once(session, model, ask):
    model.otherwise = lambda _: Fail(400, "prompt is too long")
    assert ((await ask(session)).exit_code, len(model.requests)) == (1, 1)


@pytest.mark.parametrize(
    ("count", "compactions"), [(lambda seen: min(seen.tokens, 6000), 1), (lambda seen: len(seen.news) // 4, 0)]
)
async def test_a_cut_prompt_is_compacted_and_a_count_of_new_tokens_is_not(session, model, ask, count, compactions):
    model.otherwise = lambda seen: Say("ok", input_tokens=count(seen))
    for _ in range(6):
        await ask(session, "word " * 1800)
    assert len(await bodies(session, Compacted)) == compactions


async def test_a_body_limit_with_no_images_is_an_overflow(session, model, ask):
    model.otherwise, model.body_limit = lambda _: "ok", 60_000
    assert [(await ask(session, "word " * 4000)).text for _ in range(3)] == ["ok"] * 3


@pytest.mark.parametrize("provider", APIS)
async def test_a_refused_history_goes_on_as_plain_text(client, project, model, ask, provider):
    session = await client.create(project, Options(model=f"{provider}/main"))
    model.will(cell("6 * 7", text="Sums."), Fail(400, "Computer says no"), cell("1"), "ok")
    assert (await ask(session)).text == "ok"
    assert all(words in model.last.said for words in ("Sums.", "6 * 7", "output:\n42"))
    (repair,) = await bodies(session, ContextRepaired)
    assert (model.last.results, "Computer says no" in repair.reason) == (["1"], True)


async def test_plain_text_that_is_refused_too_leaves_the_history_alone(session, model, ask):
    model.will(cell("6 * 7"), Fail(400, "First reason"), Fail(400, "Second"), "ok")
    assert "First reason" in (await ask(session)).text
    assert ((await ask(session)).text, model.last.results) == ("ok", ["42"])
    assert len(await bodies(session, AssistantMessage)) == 2
