import json

import pytest

from prime_tui.interop.importing import import_file, read_file
from prime_tui.support.errors import UsageError

START = {"type": "prime_tui", "version": 1}


def agent(number, parent=None, **more):
    ids = {"id": f"{number:012}", "parent": parent and f"{parent:012}"}
    rest = {"name": "a", "cwd": "/", "model": "a/b", "thinking": "default", "created": 1, "updated": 1, "leaf": None}
    return {"type": "agent"} | ids | rest | more


def said(number, text, time=1):
    return {"type": "event", "id": number, "parent": None, "time": time, "body": {"type": "user_message", "text": text}}


@pytest.fixture
def write(tmp_path):
    def write(*records):
        (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
        return path

    return write


def test_the_events_of_a_damaged_agent_do_not_join_the_one_before(write):
    agents, skipped = read_file(write(START, agent(1), said(1, "mine"), agent(2, 1, name=5), said(2, "its")), None)
    assert [event.body.text for each in agents for event in each.events] == ["mine"]
    assert (skipped.count, skipped.first) == (2, "line 4: name must be a string, not 5.")


def test_a_time_in_milliseconds_is_named(write):
    _, skipped = read_file(write(START, agent(1), said(1, "a"), said(2, "b", time=1767323045000)), None)
    assert skipped.first.startswith("line 4: time must be a time in seconds")


def test_a_tree_has_a_limit_on_its_depth(write):
    with pytest.raises(UsageError, match="line 103: its agents are more than 100 levels deep"):
        read_file(write(START, *(agent(number + 1, number or None) for number in range(200))), None)


@pytest.mark.parametrize("count", [float("inf"), float("nan"), "n/a", 10**30, -1])
async def test_neither_an_odd_count_nor_half_an_emoji_costs_a_message(client, write, count):
    reply = {"role": "assistant", "content": "cut \ud83d", "model": "\ud83d", "usage": {"input": count, "output": 5}}
    result = await import_file(client, write({"type": "session", "id": "a"}, {"type": "message", "message": reply}))
    spend = await client.session(result.session).spend()
    assert (result.skipped, result.session.last_words, spend.usage.total) == (0, "cut ?", 5)


async def test_an_exit_code_that_is_no_number_is_stored_as_unknown(client, write):
    ran = {"role": "bashExecution", "command": "ls", "exitCode": True}
    result = await import_file(client, write({"type": "session", "id": "a"}, {"type": "message", "message": ran}))
    assert (await client.session(result.session).view()).events[0].body.exit_code is None
