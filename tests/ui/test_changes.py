import pytest

from prime_tui.core.events import Note
from tests.support import bodies, cell, until
from tests.support.agents import cast, requests_of, spawn
from tests.support.repository import LINES

IN_WORKTREE = ", worktree=True"
WORK = """
await edit('a.txt', 'line 2\\n', 'top\\n'); await edit('a.txt', 'line 17', 'bottom')
await edit('src/lib.py', 'parent', 'child')
_ = open('b.txt', 'w').write('new\\n')
"""


@pytest.fixture
def repository(git, configure):
    configure({"checkpoints.enabled": True})
    git("config", "user.name", "Ada")
    git("config", "user.email", "ada@example.com")
    return git


async def test_take_comment_see_the_fix_resolve_a_conflict_and_commit(launch, repository, project, session, model, ask):
    git = repository
    kid = [cell(WORK), "Done.", cell("await edit('a.txt', 'bottom', 'better')"), "Fixed."]
    agents = cast(root=[spawn("kid", options=IN_WORKTREE)], kid=kid)
    model.otherwise = lambda seen: "Drafted subject" if "commit message" in seen.system else agents(seen)
    await ask(session)
    (project / "gone.txt").write_text("staged by the user")
    git("add", "gone.txt")
    hook = project / ".git/hooks/commit-msg"
    hook.write_text('#!/bin/sh\nprintf "\\nHooked\\n" >> "$1"\n')
    hook.chmod(0o755)
    user = await launch((80, 24), session=session)
    await user.press("ctrl+n")
    await user.sees("3 files to review")
    await user.press("enter")
    await user.sees("Changes ▸ kid", "[x] M a.txt", "[x] A b.txt", "3 − line 2", "3 + top")

    await user.press("n", "n", "space", "down", "c")
    await user.type("Find a better word", "enter")
    await user.sees("[~] M a.txt", "› Find a better word")
    await user.press("m")
    await user.sees("Left with kid: 1 hunk of a.txt")
    await user.press("y")
    await user.sees("Merged.")
    assert (project / "a.txt").read_text() == LINES.replace("line 2\n", "top\n")
    assert [(project / name).read_text() for name in ("b.txt", "src/lib.py")] == ["new\n", "WHO = 'child'"]

    await user.press("s")
    await user.sees("since your last review", "18 − bottom", "18 + better", "1 file  +1 −1")
    told = requests_of(model, "kid")[2].said
    assert "a.txt:18\n> bottom\nFind a better word" in told
    assert "They chose not to take: 1 hunk of a.txt." in told

    (project / "a.txt").write_text((project / "a.txt").read_text().replace("line 17", "mine").replace("line 9", "own"))
    await user.press("m")
    await user.sees("Conflict 1 of 1: a.txt", "mine", "better")
    await user.press("c", "y")
    await user.sees("Nothing to merge.")
    assert (project / "a.txt").read_text().split()[-5:] == ["better", "line", "18", "line", "19"]

    await user.press("C")
    await user.sees("Commit 3 files", "Drafted subject")
    await user.type("Edited: ", "ctrl+s")
    await user.sees("Committed as")
    assert git("log", "-1", "--format=%an %B").split("\n")[::2] == ["Ada Edited: Drafted subject", "Hooked"]
    assert git("status", "--short") == "M  gone.txt"


async def test_from_a_bad_lesson_to_reverting_the_lines_written_under_it(launch, repository, project, session, run):
    await run("await edit('a.txt', 'line 1\\n', 'before it\\n')")
    await run("rlm.harness.create_memory('Shouting', 'Lines are written in capitals.')")
    await run(
        "await edit('a.txt', 'line 9', 'LOUD'); await edit('a.txt', 'line 18', 'FINE'); await edit('n.txt', '', 'X')"
    )
    (project / "a.txt").write_text("by hand\n" + (project / "a.txt").read_text())
    user = await launch(session=session)
    await user.press("ctrl+l")
    await user.sees("Shouting")
    await user.press("b")
    await user.sees("Changes ▸ r1", "not proof", "LOUD", "FINE", "A n.txt")
    assert ("before it" in user.screen, "by hand" in user.screen) == (False, False)
    await user.press("n", "o")
    await user.sees("made it", "await edit('a.txt', 'line 9', 'LOUD')")
    await user.press("escape", "space", "left", "down", "space", "r", "y")
    await user.sees("Reverted changes to 2 files.")
    kept = "by hand\n" + LINES.replace("line 1\n", "before it\n").replace("line 18", "FINE")
    assert ((project / "a.txt").read_text(), (project / "n.txt").exists()) == (kept, False)
    await user.press("f", "y")
    await session.result()
    told = repr(await bodies(session))
    assert ("Do not make them again" in told, "+FINE" in told.rpartition("I doubt that lesson")[2]) == (True, True)


async def test_search_folding_the_editor_and_comments_that_survive(
    launch, repository, project, session, run, monkeypatch
):
    script = "!seq 300 > uv.lock; rm gone.txt; printf '\\0' > x.bin; sed -i 's/line 15/needle/' a.txt; echo '[b]\033[2J' > z.py"
    await run(script)
    opened = []

    async def editor(app, arguments):
        opened.append(arguments)

    monkeypatch.setattr("prime_tui.ui.external_editor._run_editor", editor)
    monkeypatch.setenv("EDITOR", "vim")
    user = await launch((200, 50), session=session)
    await user.type("/diff", "enter")
    await user.sees("5 files", "generated +300", "binary", "D gone.txt", "+ needle")
    assert any("− line 15" in each and "+ needle" in each for each in user.screen.split("\n"))
    await user.press("n", "e", "o")
    await user.sees("No recorded edit made this change")
    assert opened == [["+16", str(project / "a.txt")]]
    await user.press("escape", "c")
    await user.type("why?", "enter", "n")
    await user.sees("[b]\\x1b[2J")
    await user.press("]", "]")
    await user.sees("It is generated. Enter shows its 300 changed lines.")
    await user.press("slash")
    await user.type("29", "enter")
    await user.no_longer_sees("a.txt")
    await user.press("n", "n")
    await user.sees("▸129 + 129")
    await user.press("escape", "escape", "escape")
    await user.type("/diff", "enter")
    await user.sees("› why?", "s send 1 comment")


async def test_a_rewind_shows_its_changes_and_comes_back_to_the_question(launch, repository, project, session, run):
    await run("await edit('a.txt', 'line 9', 'changed')")
    user = await launch(session=session)
    await user.type("/rewind", "enter")
    await user.sees("go there")
    await user.press("enter")
    await user.sees("Files: 1 change")
    await user.press("f", "d")
    await user.sees("what going back would do", "10 − changed", "10 + line 9")
    await user.press("space", "r", "escape")
    await user.sees("[x] Files: 1 change")
    await user.press("enter")
    await until(lambda: (project / "a.txt").read_text() == LINES)


async def test_children_on_the_same_lines_are_named_and_a_failing_hook_loses_no_message(
    launch, repository, project, client, session, model, ask
):
    edits = {
        name: [cell(f"await edit('a.txt', 'line {line}', '{name}')")] for name, line in (("a", 9), ("b", 9), ("c", 4))
    }
    model.otherwise = cast(root=[spawn("a", "b", "c", options=IN_WORKTREE)], **edits)
    await ask(session)
    hook = project / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\necho lint says no; exit 1\n")
    hook.chmod(0o755)
    user = await launch(session=await client.resume("a"))
    await user.type("/diff", "enter")
    await user.sees("≠ b changed the same lines in 1 file.")
    await user.press("m", "y")
    await user.sees("Merged.")
    await user.press("C")
    await user.sees("Commit 1 file")
    await user.type("Mine ", "ctrl+s")
    await user.sees("lint says no", "Mine root done")
    hook.unlink()
    await user.press("ctrl+s")
    await user.sees("Committed as")
    assert repository("status", "--short") == ""
    model.will("ok")
    await ask(session)
    assert "merged a" in [each.caption for each in await bodies(session, Note)]


async def test_a_formatters_changes_go_into_the_next_try_with_the_same_message(
    launch, repository, project, session, run, model
):
    await run("await edit('a.txt', 'line 9', 'ugly')")
    hook = project / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\ngit show :a.txt | grep -q ugly || exit 0\nsed -i s/ugly/neat/ a.txt; exit 1\n")
    hook.chmod(0o755)
    model.will("Drafted")
    user = await launch((80, 24), session=session)
    await user.type("/diff", "enter")
    await user.sees("10 + ugly")
    await user.press("C")
    await user.sees("Commit 1 file", "Drafted")
    await user.type("Mine ", "ctrl+s")
    await user.sees("A hook changed the files")
    await user.press("enter")
    await user.sees("10 + neat")
    hook.rename(hook.with_name("commit-msg"))
    hook.write_text("#!/bin/sh\nseq 100 130; exit 1\n")
    hook.chmod(0o755)
    await user.press("C")
    await user.sees("Mine Drafted")
    await user.press("ctrl+s")
    await user.sees("Mine Drafted", "130", "ctrl+s commit")
    hook.unlink()
    await user.press("ctrl+s")
    await user.sees("Committed as")
    assert (repository("log", "-1", "--format=%s"), repository("status", "--short")) == ("Mine Drafted", "")


async def test_a_revert_that_is_refused_leaves_nothing_chosen(launch, repository, project, client, session, run):
    await run("await edit('a.txt', 'line 9', 'agent')")
    user = await launch(session=session)
    await user.type("/diff", "enter")
    await user.sees("10 + agent")
    (project / "a.txt").write_text(LINES.replace("line 9", "user"))
    await user.press("r", "y")
    await user.sees("Nothing was reverted")
    assert (await client.reviews.of_prompts(session)).left == {}
