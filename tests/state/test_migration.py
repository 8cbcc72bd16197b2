import json
import shutil

import pytest

from prime_tui.store import Store
from tests.release.stored import STORES, connect

PAUSE = "The budget has no room for a request of about 9 tokens: 5 of 6 tokens used. Paused: raise it with /budget."


@pytest.fixture
def upgraded(tmp_path):
    """Changes a released store as that release would have, and gives what each session then needs."""

    async def upgrade(*statements):
        shutil.copy(STORES / "0.1.0/home/store.db", tmp_path)
        with connect(tmp_path / "store.db") as db:
            for statement in statements:
                db.execute(*statement)
        async with Store.open(tmp_path) as store:
            sessions = await store.read(lambda db: db.sessions.active())
        return {each.name: {row.kind: row.text for row in each.attention} for each in sessions if each.attention}

    return upgrade


def needing(name, text):
    return "update sessions set needs_user = ? where name = ?", (text, name)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("approval", "approve: 6 * 7"),
        ("no_owner", "It cannot run in the background. Set SCRIPTED_KEY."),
        ("interrupted", "Interrupted, and its parent is waiting. Prompt it, or stop it."),
        ("message_loop", "a and b have exchanged 8 messages with no other work, so no more are delivered. A prompt"),
        ("failed", "The provider refused the request."),
    ],
)
async def test_each_reason_in_a_released_store_becomes_a_row(upgraded, kind, text):
    assert await upgraded(needing("finished", text)) == {"finished": {kind: text}}


@pytest.mark.parametrize(
    ("activity", "needs"),
    [("waiting for your approval", {"finished": {"approval": "approve: x = 6 ⏎ x * 7"}}), ("running a cell", {})],
)
async def test_a_cell_that_waited_for_approval_at_shutdown_still_does(upgraded, activity, needs):
    asked = json.dumps({"type": "approval_asked", "call_id": "1", "code": "x = 6\nx * 7", "why": ""})
    finished = "from sessions where name = 'finished'"
    found = await upgraded(
        ("update sessions set state = 'running' where name = 'finished'",),
        (f"insert into events (session_id, time, type, body) select id, 0, 'approval_asked', ? {finished}", (asked,)),
        (f"update branches set leaf_id = last_insert_rowid() where id = (select branch_id {finished})",),
        (f"replace into drafts select id, ? {finished}", (json.dumps({"activity": activity}),)),
    )
    assert found == needs


async def test_a_blocked_goal_becomes_a_row(upgraded):
    block = "update goals set status = 'blocked', body = json_set(body, '$.status', 'blocked', '$.why', 'which?')"
    assert await upgraded((block,), needing("gated", "which?")) == {"gated": {"blocked": "which?"}}


async def test_a_pause_that_was_hidden_or_copied_is_shown_once_on_its_root(upgraded):
    pause = (
        "update trees set pause = ? where root_id = (select id from sessions where name = 'finished')",
        (json.dumps({"cause": "budget", "text": PAUSE}),),
    )
    assert await upgraded(pause, needing("finished", "approve: 1"), needing("helper", PAUSE)) == {
        "finished": {"approval": "approve: 1", "budget": PAUSE}
    }
