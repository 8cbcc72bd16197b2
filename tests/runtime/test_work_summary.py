import pytest

from tests.runtime.test_worktrees import START
from tests.support import cell
from tests.support.agents import cast

WORK = "await edit('a.txt', 'line 5', 'child'); await edit('b.txt', '', 'one\\ntwo\\n')"
pytestmark = pytest.mark.usefixtures("git")


@pytest.fixture
async def child(session, client, model, ask):
    model.otherwise = cast(root=[cell(START)], a=[cell(WORK)])
    await ask(session)
    return await client.resume("a")


async def work_of(child):
    work = (await child.info()).work
    return work and (work.state, work.files, work.added, work.removed)


async def unmerged(client):
    return [each.name for each in await client.store.read(lambda db: db.sessions.with_unmerged_work())]


async def test_the_summary_follows_merges_and_their_undoing(child, session, client):
    first = (await child.info()).work
    assert (await work_of(child), await unmerged(client)) == (("unmerged", 2, 3, 1), ["a"])
    await child.tree.merge(["b.txt"])
    assert await work_of(child) == ("unmerged", 1, 1, 1)
    assert (await child.info()).work.mark != first.mark
    await child.tree.merge()
    assert (await work_of(child), await unmerged(client)) == (("merged", 2, 3, 1), [])
    await session.past.undo(merge=True)
    assert await work_of(child) == ("unmerged", 1, 1, 1)


async def test_a_conflict_stands_until_it_is_found_to_be_gone(child, project, model, ask):
    before = (project / "a.txt").read_text()
    (project / "a.txt").write_text(before.replace("line 5", "parent"))
    with pytest.raises(Exception, match="conflict"):
        await child.tree.merge()
    await ask(child, "anything else?")
    assert await work_of(child) == ("conflict", 2, 3, 1)
    (project / "a.txt").write_text(before)
    await child.tree.merge_preview()
    assert await work_of(child) == ("unmerged", 2, 3, 1)


async def test_a_child_that_changed_nothing_has_no_summary(session, client, model, ask):
    model.otherwise = cast(root=[cell(START)])
    await ask(session)
    assert await work_of(await client.resume("a")) is None


@pytest.mark.parametrize("state", ["unmerged", "merged"])
async def test_a_child_from_an_earlier_version_is_counted_when_first_listed(child, client, state):
    if state == "merged":
        await child.tree.merge()
    forget = "update sessions set work = null, is_work_counted = 0"
    await client.store.write(lambda db: db.sessions._db.execute(forget).close())
    await client.count_work()
    assert await work_of(child) == (state, 2, 3, 1)
