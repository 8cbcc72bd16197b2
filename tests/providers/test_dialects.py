"""Every preset against a server that refuses what its provider refuses, and streams as it does."""

import json
import random
import re

import pytest
from PIL import Image

from prime_tui.api import Options
from prime_tui.api.live_check import check_live
from prime_tui.core.commands import MoveTo, SetModel
from prime_tui.core.events import CellResult, Compact, Compacted, UserMessage
from tests.parsers import conftest as fuzzing
from tests.support import APIS, Fail, Gate, Say, bodies, cell, dialects, until
from tests.support.dialects import DIALECTS
from tests.support.streams import COST_OF_A_REPLY

make, rounds = fuzzing.make, fuzzing.rounds

IMAGE_THEN_ERROR = "await attach_image('a.png')\n1 / 0"
# One for each API, and those whose streams have the most fields.
MUTATED = ["anthropic", "openai", "openrouter", "gemini", "mistral"]
ERROR_BODIES = [
    {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
    {"error": {"message": "Please try again in 1ms.", "type": "tokens", "param": None, "code": "rate_limit_exceeded"}},
    {"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": '{"error": {"message": "no"}}'}}},
    [{"error": {"code": 429, "message": "Slow down", "details": [{"@type": "RetryInfo", "retryDelay": "0.001s"}]}}],
    {"object": "error", "message": {"detail": [{"type": "missing", "loc": ["body", 0], "msg": "Field required"}]}},
    {"error": {"type": "exceed_context_size_error", "message": "no", "n_prompt_tokens": 900_000, "n_ctx": 800_000}},
    {"error_type": "validation_error", "error_message": '{"detail": "no"}'},
]


@pytest.fixture(autouse=True)
def _presets(model, configure, monkeypatch):
    for name, value in dialects.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    model.key = dialects.ENVIRONMENT["SCRIPTED_KEY"]
    configure(dialects.settings(model.url))


@pytest.mark.parametrize("name", DIALECTS)
async def test_parallel_calls_an_image_and_thinking_go_there_and_back(client, project, model, ask, name):
    session = await client.create(project, Options(model=f"{name}/main", thinking="high"))
    Image.new("RGB", (4, 4)).save(project / "a.png")
    model.will(cell("6 * 7", IMAGE_THEN_ERROR, thinking="I wonder", text="Two cells."), Say("Done.", thinking="So"))
    result = await ask(session)
    assert (result.text, model.last.dialect, model.last.results[0]) == ("Done.", name, "42")
    assert "ZeroDivisionError" in model.last.results[1]
    assert result.spend.usage.total == model.tokens_counted
    if DIALECTS[name].needs_reasoning or DIALECTS[name].api != dialects.CHAT or name in ("mistral", "openrouter"):
        assert model.last.texts("thinking") == ["I wonder"]
    if name == "gemini":
        assert "skip_thought" not in json.dumps(model.last.body), "Its own signature must come back"
    if name == "openrouter":
        assert (result.spend.cost, "reasoning_details" in str(model.last.body)) == (2 * COST_OF_A_REPLY, True)


def obey(seen):
    if "print(6 * 7)" in seen.news:
        return cell("print(6 * 7)", thinking="One cell.")
    if "two separate tool calls" in seen.news:
        return cell("print(1)", "print(2)", thinking="Two cells.")
    if seen.news.endswith("in words, with no code."):
        return Say("one two three", gate=Gate())  # It is held there until the client hangs up.
    return Say("Done.", thinking="Nothing is left.")


@pytest.mark.parametrize("name", DIALECTS)
async def test_the_live_check_passes(home, model, name):
    model.otherwise = obey
    findings = [each async for each in check_live(home, f"{name}/main")]
    assert [each for each in findings if each.status != "ok"] == []
    assert (len(findings), {seen.dialect for seen in model.requests}) == (9, {name})


async def test_every_dialect_takes_over_in_mid_turn_a_history_made_by_all_the_others(session, model, ask):
    names = list(DIALECTS)
    await session.command(SetModel(f"{names[-1]}/main"))
    for name in [*names, *reversed(names[:-1])]:
        model.will(cell("1", "2", thinking="hm", gate=(gate := Gate())), Say(name, thinking="so"))
        await session.prompt("go")
        await until(lambda: gate.reached.is_set() or model.rejections)
        await session.command(SetModel(f"{name}/main"))
        await until(lambda: is_using(session, name))  # noqa: B023
        gate.open()
        assert ((await session.result()).text, model.last.dialect, model.rejections) == (name, name, [])
    assert len(model.last.results) == len(await bodies(session, CellResult)) == 2 * (2 * len(names) - 1)


async def is_using(session, name):
    return (await session.info()).model == f"{name}/main"


@pytest.mark.parametrize("name", DIALECTS)
async def test_stated_limits_are_obeyed_and_an_overflow_is_recognised(client, project, model, ask, name):
    model.otherwise = lambda seen: "notes" if seen.is_summary else "word " * 1500
    for thinking in ("off", "max"):
        session = await client.create(project, Options(model=f"{name}/main", thinking=thinking))
        result = await ask(session)
        assert result.outcome == "done", result.text
    await ask(session)
    model.window = model.last.tokens + 1000
    result = await ask(session)
    assert (result.outcome, len(await bodies(session, Compacted))) == ("done", 1), result.text


@pytest.mark.parametrize("seed", range(4))
async def test_no_sequence_of_actions_builds_a_request_that_a_provider_rejects(session, model, configure, seed):
    chance, replies = random.Random(seed), random.Random(-seed)
    # The seeds share the providers out, so that each is sure of its turn.
    names = [*APIS, *DIALECTS][seed::4]
    model.window = 8000
    configure({f"providers.{each}.context_window": 8000 for each in (*APIS, *DIALECTS)})

    def reply(seen):
        if seen.is_summary:
            return replies.choice(["notes", "notes", Fail(400, "invalid")])
        cells = [f"print({replies.random()}, 'x' * {replies.choice([1, 3000])})" for _ in range(replies.randint(1, 3))]
        return replies.choice(
            [
                cell(*cells, thinking="t"),
                cell(*cells, text="so"),
                Say("ok", thinking="t"),
                "ok",
                Say(thinking="t", stop="length"),
            ]
        )

    async def move():
        if events := list((await session.past.tree()).events):
            await session.past.move(MoveTo(chance.choice(events)))

    def switch():
        return session.command(SetModel(f"{chance.choice([*APIS, *DIALECTS])}/{chance.choice(['main', 'other'])}"))

    actions = [
        lambda: session.prompt("p" * chance.choice([1, 5000]), chance.choice(["steer", "follow_up"])),
        lambda: session.prompt("steer"),
        lambda: session.prompt("again"),
        session.interrupt,
        move,
        lambda: session.command(Compact()),
        switch,
    ]
    model.otherwise = reply
    for name in names:
        for _ in range(10):
            await chance.choice(actions)()
            with session.changes() as changes:  # Let a random number of things happen.
                for _ in range(chance.randrange(12)):
                    await changes.next(0.03)
        await session.command(SetModel(f"{name}/main"))
        await until(lambda: is_using(session, name))  # noqa: B023
        await session.prompt(f"last for {name}")
        await session.result()
        assert (model.rejections, UserMessage(f"last for {name}") in await bodies(session)) == ([], True)
    assert {seen.dialect for seen in model.requests} >= set(names) - set(APIS)


def damage(maker, events):
    """Some events have parts of their JSON replaced, and now and then one is garbled, lost or sent twice."""
    sent = []
    for event in events:
        head, found, data = event.partition("data: ")
        if found and data.startswith("{") and maker.random() < 0.5:
            data = json.dumps(maker.damaged(json.loads(data)))
            data = maker.garbled(data) if maker.random() < 0.03 else data
            sent += [f"{head}data: {data}\n\n".encode(errors="replace").decode()] * maker.choice((0, 2, *[1] * 30))
        else:
            sent.append(event)
    maker.last = sent
    return sent


async def check_recovery(session, model, ask):
    outcome = await ask(session)
    assert "went wrong inside" not in f"{outcome.text} {await bodies(session)}"
    assert (await ask(session, "again")).text == "ok"
    # A client cannot tell that a signature was damaged on its way, until it is refused.
    model.rejections[:] = [each for each in model.rejections if not re.search("signature|encrypted content", each)]
    assert model.rejections == []


@pytest.mark.parametrize("name", MUTATED)
async def test_no_damaged_stream_is_an_internal_error_or_wedges_the_session(
    client, project, model, ask, make, rounds, name
):
    model.otherwise = lambda _: "ok"
    for _ in rounds(15):
        calls = ["1", "2"] if make.random() < 0.4 else []
        model.will(cell(*calls, text="so", thinking="hm", tamper=lambda events: damage(make, events)))
        await check_recovery(await client.create(project, Options(model=f"{name}/main")), model, ask)


@pytest.mark.parametrize("name", MUTATED[:3])
async def test_no_error_body_is_an_internal_error_or_wedges_the_session(
    client, project, model, ask, make, rounds, name
):
    model.otherwise = lambda _: "ok"
    for _ in rounds(20):
        text = json.dumps(make.damaged(make.damaged(make.damaged(make.choice(ERROR_BODIES)))))
        text = make.garbled(text) if make.random() < 0.2 else text
        in_stream = Say(tamper=lambda _: [f"event: error\ndata: {text}\n\n".encode(errors="replace").decode()])  # noqa: B023
        refusal = Fail(make.choice((400, 403, 422, 429, 500)), "", raw=text.encode(errors="replace"))
        model.will(make.choice((in_stream, refusal, refusal)))
        await check_recovery(await client.create(project, Options(model=f"{name}/main")), model, ask)
