"""What each release stored opens whole, and goes on. scenes.py says what is in a store."""

import json
import sys
import tarfile
from importlib.metadata import version
from typing import get_args

import pytest

from prime_tui.api import Body, CellResult, Client, Home, SessionGone, SideAnswer, UserMessage
from prime_tui.api.backup import restore_backup
from prime_tui.core.commands import FeatureCommand, MoveTo
from prime_tui.interop.importing import import_file
from prime_tui.store import Store
from prime_tui.store.inbox import Payload
from prime_tui.support.codec import to_plain
from tests.release.stored import NEUTRAL, STORES, connect, tables
from tests.support import bodies, cell
from tests.support.agents import cast

RELEASES = sorted(STORES.iterdir())
since_0_2 = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def home(stored, release):
    return stored(release)


def rows(release, query):
    """As the release wrote them, read by none of today's code."""
    with connect(f"file:{release}/home/store.db?immutable=1") as db:
        return db.execute(query).fetchall()


def holds(now, then):
    """A later version may add fields, and nothing else may differ."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


async def test_the_store_of_this_version_has_every_kind_of_row(release, tmp_path):
    if release.name != version("prime-tui"):
        pytest.skip("Tables and events have been added since.")
    async with Store.open(tmp_path / "new") as store:
        with connect(store.path) as db:
            names = tables(db)
    advice = "Raise the version or, if this one is not released yet, extend scenes.py and write its store again."
    assert [name for name in names if not rows(release, f"select 1 from {name}")] == [], advice
    for table, union in (("events", Body), ("inbox", Payload)):
        found = {json.loads(body)["type"] for (body,) in rows(release, f"select body from {table}")}
        assert found == {each.tag for each in get_args(union)}, advice


def test_nothing_in_it_names_the_machine_that_wrote_it(release):
    contents = [path.read_bytes() for path in release.rglob("*") if path.is_file()]
    for path in release.glob("*.tar.gz"):
        with tarfile.open(path) as archive:
            contents += [archive.extractfile(each).read() for each in archive if each.isfile()]
    assert not any(word in each for each in contents for word in (b"/tmp/", b"/var/folders", b"/.venv", b"127.0.0.1"))


async def test_every_event_and_waiting_item_reads_as_it_was_written(client, release):
    for event_id, parent_id, body in rows(release, "select id, parent_id, body from events"):
        event = await client.store.read(lambda db, wanted=event_id: db.events.get(wanted))
        assert holds([event.parent_id, to_plain(event.body)], [parent_id, json.loads(body)])
    for item_id, lane, body in rows(release, "select id, lane, body from inbox"):
        item = await client.store.read(lambda db, wanted=item_id: db.inbox.get(wanted))
        assert holds(
            [item.lane, to_plain(item.body)],
            [lane, json.loads(body.replace(NEUTRAL, str(client.home.data_dir.parent)))],
        )
    for session_id, name, tokens in rows(
        release,
        "select id, name, (select total(input + output) from usage where root_id = s.root_id and reserved_tokens is null) from sessions s",
    ):
        view = await (await client.resume(session_id)).view()
        assert (view.info.name, view.spend.usage.total) == (name, tokens)


async def test_all_else_that_was_stored_is_there(client, tmp_path):
    finished, gated, drafter = [await client.resume(name) for name in ("finished", "gated", "drafter")]
    view = await finished.view()
    assert (view.limits.budget_usd, view.info.context_window, view.spend.cost > 0) == (5, 100_000, True)
    assert list((await finished.past.tree()).labels.values()) == ["coffee"]
    assert {info.name for info, _ in await client.search("coffee")} == {"finished"}
    assert [(job.command, job.exit_code) for job in await finished.jobs()] == [
        ("echo counted", 0),
        ("cat prices.txt", 0),
    ]
    assert ((await finished.digest()).is_empty, (await gated.digest()).is_empty) == (True, False)
    assert await client.prompt_history() == ["Raise the price of tea."]
    assert await client.trust_in(tmp_path / "shop") is True

    log = {each.name: each for each in await finished.harness.log()}
    assert {name: each.status for name, each in log.items() if each.status != "applied"} == {
        "r2": "rolled_back",
        "r3": "held",
        "r4": "rejected",
    }
    assert (log["r3"].trial.verdict, log["r4"].edits[0].verdict) == ("not shown", "Only for this shop.")
    titles = {each.lesson.title for each in await finished.harness.entries()}
    assert titles == {"vat", "Brevity", "double", "Closing", "Currency"}
    assert [each.session.name for each in (await finished.harness.blame("r2")).sessions] == ["finished"]

    automation = (await gated.view()).automation
    assert (automation.goal.status, automation.autonomy.protect, automation.gates[0].passed) == (
        "completed",
        ("AGENTS.md",),
        True,
    )
    assert [(each.label, each.when.text) for each in automation.schedules] == [("yearly", "0 9 1 1 *")]
    assert (await drafter.info()).worktree.branch.startswith("prime/drafter-")


async def test_a_session_goes_on_with_its_summary_variables_and_lessons(client, model, ask, tmp_path):
    session = await client.resume("finished")
    snapshot = next(client.home.session_dir(session.id).glob("snapshots/*.snapshot"))
    is_same_python = sys.implementation.cache_tag.encode() in snapshot.read_bytes()
    code = "import vat, double\nprint(json.dumps(prices), cakes is prices['cake'], vat.add(100), double.run(2), job.tail(), await helper.result())"
    model.will(cell(code, "total()"), "done")
    assert (await ask(session)).outcome == "done"
    data, function = (await bodies(session, CellResult))[-2:]
    assert data.output == '{"tea": 300, "cake": [450, 500]} True 120 4 counted helper done'
    # Compiled code cannot cross to another Python. Then the model is told, and all the rest comes back.
    assert (function.output == "1250") == is_same_python
    assert ("compiled by another version of Python" in model.requests[0].said) != is_same_python
    for words in ("Tea went up to 300.", "Prices are in pence.", "The shop closes at five."):
        assert words in model.requests[0].said


async def test_a_fork_and_a_branch_that_was_left_go_on(client, model, ask):
    fork, session = await client.resume("fork"), await client.resume("finished")
    model.will(cell("prices['tea']"), lambda seen: seen.results[-1], lambda seen: seen.said)
    assert (await ask(fork)).text == "300"
    await session.past.move(MoveTo(*(await session.past.tree()).labels))
    assert "Sell coffee instead." in (await ask(session)).text


async def test_a_checkpoint_brings_files_back(client, tmp_path):
    session = await client.resume("finished")
    (prices := tmp_path / "shop/prices.txt").write_text("tea 999\n")
    first = next(each for each in (await session.view()).events if isinstance(each.body, UserMessage))
    assert "-tea 250\n+tea 300" in await session.past.diff(first.id)
    await session.past.move(MoveTo(first.id, files=True))
    assert prices.read_text() == "tea 250\n"


async def test_the_work_in_a_childs_worktree_can_be_merged(client, model, ask, tmp_path):
    session = await client.resume("gated")
    await session.autonomy.turn_off()
    model.will(cell("await drafter.merge()"), "Merged.")
    await ask(session)
    assert (tmp_path / "shop/menu.txt").read_text() == "scones"


async def test_every_waiting_message_is_delivered_once(client, model):
    session = await client.resume("queued")
    model.otherwise = cast()
    await session.attach()
    await session.result()
    delivered = json.dumps(to_plain(await bodies(session)))
    for words in ("washed", "Six plates.", "early done", "late done", "spoons too.", "order more.", "Keep the counts."):
        assert words in delivered
    assert delivered.count('"beat"') == delivered.count('"job_ended"') == delivered.count("spoons too.") == 1
    assert [each.status for each in await bodies(session, CellResult)] == ["lost"]
    assert (await session.view()).queue == []


async def test_every_waiting_command_is_carried_out(client, model, tmp_path):
    session, doomed = await client.resume("ordered"), await client.resume("doomed")
    model.otherwise = "Nothing to learn."
    await doomed.attach()
    await session.carry_on()
    await session.result()
    info = await session.info()
    assert (info.model, info.thinking, info.paused) == ("local/other", "high", "stopped")
    assert [each.question for each in await bodies(session, SideAnswer)] == ["Why?"]
    assert (tmp_path / "shop/ordered").exists()
    await client._store.until_gone(doomed.id)
    with pytest.raises(SessionGone):
        await client.resume("doomed")


@since_0_2
async def test_an_open_question_is_answered_and_an_extension_runs(client, model):
    session = await client.resume("asked")
    view = await session.view()
    assert (view.checklist.done, view.status_items, view.question[1].text) == ((1,), "open", "How many?")
    model.will(lambda seen: "Twelve it is." if "a dozen" in seen.said else "Nobody said.")
    await session.questions.answer("a dozen")
    assert (await session.result()).text == "Twelve it is."
    assert await session.run_command(FeatureCommand("stock")) == "Six cups."


@since_0_2
async def test_reviews_merges_and_studies_stand_where_they_stood(client, tmp_path):
    milk, parent = await client.resume("milk"), await client.resume("reviewed")
    assert [each.text for each in (await client.reviews.of_agent(milk)).comments] == ["Say which milk."]
    assert "milk" not in {each.agent.name for each in (await client.inbox.read()).entries}
    assert ((await parent.info()).is_pinned, await client.agents.order()) == (True, "name")
    assert (await (await client.resume("jam")).info()).work.state == "merged"
    assert (await client.studies(tmp_path / "shop").unfinished()).source == "history"


async def test_a_reply_that_was_cut_off_is_asked_for_again(client, model):
    session = await client.resume("streaming")
    assert (await session.info()).cut_short
    model.will("The answer is 1.")
    await session.attach()
    result = await session.result()
    assert (result.text, result.spend.estimated) == ("The answer is 1.", 1)


async def test_its_backup_restores_and_its_export_imports(release, tmp_path):
    restore_backup(restored := Home.at(tmp_path / "restored"), release / "backup.tar.gz")
    async with Client.open(restored) as client:
        events = await bodies(await client.resume("finished"))
    async with Client.open(Home.at(tmp_path / "imported")) as client:
        imported = await import_file(client, release / "export.jsonl", None, lambda *_: None)
        again = await bodies(client.session(imported.session))
    assert (imported.skipped, len(events) > 40) == (0, True)
    assert [each.tag for each in again[: len(events)]] == [each.tag for each in events]
