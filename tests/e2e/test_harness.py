import json

from tests.support import cell


async def test_a_script_reviews_blames_and_rolls_back(command, model):
    async def listed(*words):
        return json.loads((await command("harness", *words, "--json"))[1])

    model.will(cell("rlm.harness.create_memory('clock', 'Freeze the clock.', scope='project')"), "saved", "hello")
    assert "memory held: clock (r1)" in (await command("-p", "go"))[2]
    assert [(e["id"], e["status"], e["findings"]) for e in await listed("log")] == [("r1", "held", [])]
    assert (await command("harness", "approve", "r1", "--content", "Freeze time."))[0] == 0
    (entry,) = await listed("list")
    assert [entry[key] for key in ("id", "kind", "scope", "title", "content")] == [
        "e1",
        "memory",
        "project",
        "clock",
        "Freeze time.",
    ]
    await command("-p", "hi", "--name", "reader")
    assert "reader" in [each["name"] for each in (await listed("blame", "e1"))["sessions"]]
    assert (await command("harness", "edit", "e1", "--content", "Later."))[1] == "r2\n"
    status, _, error = await command("harness", "rollback", "r1")
    assert (status, "--conflicts" in error) == (1, True)
    assert (await command("harness", "rollback", "r1", "--conflicts", "restore"))[:2] == (0, "r3\n")
    assert "-Later." in (await command("harness", "show", "r3"))[1]
    status, _, error = await command("harness", "aprove", "r1")
    assert (status, "Did you mean approve?" in error) == (2, True)
