"""Taking, reverting and committing parts of a change, on files as people really have them."""

import asyncio
import sys

import pytest

from prime_tui.api import PrimeError, UsageError
from prime_tui.api.review_actions import ReviewActions
from tests.support import cell, until
from tests.support.agents import cast, spawn
from tests.support.repository import LINES


@pytest.fixture(autouse=True)
def _as_a_user(git, configure):
    configure({"checkpoints.enabled": True})
    git("config", "user.name", "Ada")
    git("config", "user.email", "ada@example.com")


@pytest.fixture
def child(client, session, model, ask):
    async def child(code):
        model.otherwise = cast(root=[spawn("kid", options=", worktree=True")], kid=[cell(code)])
        await ask(session)
        return await client.reviews.of_agent(await client.resume("kid"))

    return child


async def leave(review, path, hunk=None):
    [file] = [each for each in review.whole.files if each.path == path]
    await review.toggle(file, None if hunk is None else (await review.whole.hunks(file))[hunk])


async def merge(review, **sides):
    actions = ReviewActions(review)
    return await actions.merge(sides, (await actions.merge_preview(sides)).digest)


async def commit(review):
    actions = ReviewActions(review)
    await actions.commit(prepared := await actions.prepare_commit(), "Reviewed")
    return prepared.prepared


@pytest.mark.parametrize(
    "text",
    [
        LINES.replace("\n", "\r\n").encode(),
        LINES.replace("line 3", "caf\xe9 line 3").encode("cp1252"),
        LINES.replace("line 3\n", "a\rb\fc\u2028d\n@@ -1 +1 @@\n\\ x\n").rstrip().encode("utf-8-sig"),
    ],
)
async def test_a_hunk_is_reverted_byte_for_byte_and_that_can_be_undone(client, session, project, run, text):
    (file := project / "é [1].txt").write_bytes(text)
    file.chmod(0o750)
    change = "p.write_bytes(p.read_bytes().replace(b'line 2', b'top').replace(b'line 19', b'end'))"
    await run(f"import pathlib; p = pathlib.Path('é [1].txt'); {change}")
    review, changed = await client.reviews.of_agent(session), file.read_bytes()
    await leave(review, file.name, 1)
    assert await ReviewActions(review).revert() == 1
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (text.replace(b"line 2", b"top"), 0o750)
    await session.past.undo()
    assert file.read_bytes() == changed


async def test_renames_deletions_and_links_are_reverted(git, client, session, project, run):
    await run("!git mv a.txt b.txt; rm gone.txt; ln -s b.txt gone.txt; rm -r src; echo x > src; git reset -q")
    review = await client.reviews.of_agent(session)
    assert [each.status for each in review.whole.files] == ["R", "M", "A", "D"]
    await review.toggle_all(review.whole.files)
    await ReviewActions(review).revert()
    assert git("status", "--short") == ""


async def test_a_revert_refuses_lines_that_changed_again_and_ignored_files(client, session, project, run):
    await run("await edit('a.txt', 'line 9', 'agent'); import os; os.remove('gone.txt')")
    review = await client.reviews.of_agent(session)
    (project / "a.txt").write_text(LINES.replace("line 9", "user"))
    await leave(review, "a.txt")
    with pytest.raises(PrimeError, match=r"the same lines of a\.txt have been changed again"):
        await ReviewActions(review).revert()
    (project / ".gitignore").write_text("gone.txt")
    (project / "gone.txt").write_text("precious")
    await leave(review, "a.txt")
    await leave(review, "gone.txt")
    with pytest.raises(PrimeError, match=r"gone\.txt"):
        await ReviewActions(review).revert()
    assert (project / "gone.txt").read_text() == "precious"


async def test_a_commit_leaves_out_what_the_user_staged_or_edited_in_the_same_file(git, client, session, project, run):
    git("config", "core.autocrlf", "true")
    (file := project / "a.txt").write_bytes(LINES.replace("line 0", "staged").replace("\n", "\r\n").encode())
    git("add", "a.txt")
    file.write_bytes(file.read_bytes().replace(b"line 4", b"unstaged"))
    await run("await edit('a.txt', 'line 9', 'taken'); await edit('a.txt', 'line 19', 'left')")
    await leave(review := await client.reviews.of_agent(session), "a.txt", 1)
    assert (await commit(review)).whole == []

    def added(*words):
        return [each[1:] for each in git("diff", *words).split("\n") if each[:1] == "+" and each[1] != "+"]

    assert (added("HEAD^", "HEAD"), added("--cached"), added()) == (["taken"], ["staged"], ["unstaged", "left"])
    with pytest.raises(UsageError, match="nothing to commit"):
        await commit(review)


async def test_a_change_to_uncommitted_lines_goes_in_whole_unless_they_are_staged(git, client, session, project, run):
    (project / "a.txt").write_text(LINES.replace("line 9", "draft"))
    git("add", "a.txt")
    await run("await edit('a.txt', 'draft', 'final')")
    with pytest.raises(UsageError, match=r"You have staged other changes to the same lines of a\.txt"):
        await commit(review := await client.reviews.of_agent(session))
    git("reset", "-q")
    assert ((await commit(review)).whole, git("status", "--short")) == (["a.txt"], "")


async def test_the_first_commit_of_a_repository(git, client, session, project, run):
    git("checkout", "-q", "--orphan", "fresh")
    git("rm", "-rqf", ".")
    await run("await edit('new.txt', '', 'hello')")
    await commit(await client.reviews.of_agent(session))
    assert (git("show", "--format=%s", "--name-only").split(), git("status", "--short")) == (
        ["Reviewed", "new.txt"],
        "",
    )


@pytest.mark.parametrize(("side", "line", "is_gone"), [("parent", "mine", False), ("child", "theirs", True)])
async def test_a_side_wins_only_where_they_conflict(client, project, child, side, line, is_gone):
    review = await child("!sed -i 's/line 9/theirs/; s/line 18/also/' a.txt; rm gone.txt")
    (project / "a.txt").write_text(LINES.replace("line 9", "mine"))
    (project / "gone.txt").write_text("still wanted")
    await merge(review, **{"a.txt": side, "gone.txt": side})
    assert (project / "a.txt").read_text() == LINES.replace("line 9", line).replace("line 18", "also")
    assert (not (project / "gone.txt").exists(), (await client.reviews.of_agent(review.session)).whole.files) == (
        is_gone,
        [],
    )


async def test_only_what_was_reviewed_is_merged_and_markers_are_not_committed(git, client, project, child):
    review = await child("await edit('a.txt', 'line 9', 'seen')")
    (review.subject.folder / "a.txt").write_text(LINES.replace("line 9", "seen").replace("line 0", "unseen"))
    (project / "a.txt").write_text(LINES.replace("line 9", "mine"))
    await merge(review, **{"a.txt": "markers"})
    assert "unseen" not in (project / "a.txt").read_text()
    with pytest.raises(PrimeError, match="since you opened it"):
        await merge(review)
    with pytest.raises(UsageError, match=r"Settle the conflict markers in a\.txt"):
        await commit(review)
    (project / "a.txt").write_text(LINES.replace("line 9", "both"))
    await commit(review)
    assert git("show", "HEAD:a.txt") == LINES.replace("line 9", "both").strip()


async def test_a_lessons_edits_are_found_again_after_others_have_moved_or_replaced_them(client, session, project, run):
    (project / "crlf.txt").write_bytes(b"one\r\ntwo\r\nthree")
    await run("rlm.harness.create_memory('Shouting', 'Lines are written in capitals.')")
    await run(
        "await edit('a.txt', 'line 9', 'A'); await edit('a.txt', 'A', 'B'); await edit('a.txt', 'line 19\\n', '')"
    )
    await run("await edit('crlf.txt', 'three', 'THREE'); await edit('gone.txt', 'x', 'X')")
    (project / "gone.txt").write_text("rewritten")
    (project / "a.txt").write_text((project / "a.txt").read_text().replace("line 7", "near"))
    review = await client.reviews.of_lesson("r1", await session.harness.blame("r1"), str(project))
    assert review.subject.notes[1].startswith("1 of 5 edits can no longer be found")
    await review.toggle_all(review.whole.files)
    await ReviewActions(review).revert()
    assert (project / "a.txt").read_text() == LINES.replace("line 7", "near")
    assert (project / "crlf.txt").read_bytes() == b"one\r\ntwo\r\nthree"
    assert (await client.reviews.of_lesson("r1", await session.harness.blame("r1"), str(project))).whole.files == []


async def test_from_a_shell(git, project, child, command):
    await child("!sed -i 's/line 9/theirs/' a.txt; printf '\\0\\1' > src/x.bin")
    assert (await command("diff", "kid", "--stat"))[1].split()[-9:] == [
        "M",
        "a.txt",
        "+1",
        "-1",
        "A",
        "src/x.bin",
        "+0",
        "-0",
        "binary",
    ]
    (patch := project.parent / "patch").write_text(
        (await command("diff", "kid", "--", "x.bin", cwd=project / "src"))[1]
    )
    assert git("apply", "--check", "--numstat", patch).split() == ["-", "-", "src/x.bin"]
    (project / "a.txt").write_text(LINES.replace("line 9", "mine"))
    status, _, err = await command("merge", "kid")
    assert (status, "|theirs" in err, "--keep parent" in err) == (1, True, True)
    assert (await command("merge", "kid", "--commit", "Add x", "--", "src"))[0] == 0
    assert (git("log", "-1", "--format=%s"), git("status", "--short")) == ("Add x", "M a.txt")
    assert (await command("merge", "kid", "--markers"))[0] == 0
    assert "<<<<<<< parent" in (project / "a.txt").read_text()


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def committed(git):
    return git("show", "--format=", "--name-status").split()


async def test_a_hook_that_is_called_off_puts_back_what_it_set_aside(client, session, project, run):
    await run("await edit('a.txt', 'line 9', 'taken')")
    # The pre-commit framework does this with unstaged changes.
    hook = (
        "import os, signal, time\nsignal.signal(2, signal.default_int_handler)\nos.rename('gone.txt', '.git/aside')\n"
    )
    hook += "try:\n open('.git/waiting', 'w'); time.sleep(60)\nfinally:\n time.sleep(0.2); os.rename('.git/aside', 'gone.txt')"
    write_program(project / ".git/hooks/pre-commit", f"#!{sys.executable}\n{hook}\n")
    work = asyncio.create_task(commit(await client.reviews.of_agent(session)))
    await until((project / ".git/waiting").exists)
    work.cancel()
    await asyncio.wait([work])
    assert (project / "gone.txt").exists()


async def test_a_file_that_a_checkpoint_left_out_is_neither_new_nor_deleted(git, client, session, project, run):
    (project / "ready").write_text("a secret")
    await run("open('.gitignore', 'w').write('.venv'); open('a.txt', 'a').write('x' * 20_000_001)")
    review = await client.reviews.of_agent(session)
    assert [each.path for each in review.whole.files] == [".gitignore"]
    assert "a.txt, ready" in review.subject.notes[0]
    await commit(review)
    assert committed(git) == ["M", ".gitignore"]
    await review.toggle_all(review.whole.files)
    await ReviewActions(review).revert()
    assert (project / "ready").read_text() == "a secret"


async def test_a_commit_uses_the_projects_own_filter_and_ignore_rules(git, client, session, project, run):
    write_program(project / "strip", "#!/bin/sh\nsed /token/d\n")
    git("config", "filter.strip.clean", "./strip")
    (project / ".gitattributes").write_text("a.txt filter=strip")
    (rules := project.parent / "rules").write_text("*.key")
    git("config", "core.excludesFile", rules)
    await run("await edit('a.txt', 'line 9', 'taken\\ntoken'); await edit('my.key', '', 'x')")
    await commit(await client.reviews.of_agent(session))
    assert (committed(git), git("show", "HEAD:a.txt")) == (["M", "a.txt"], LINES.replace("line 9", "taken").strip())


async def test_what_was_reverted_from_an_earlier_prompt_is_not_committed(git, client, session, project, run):
    await run("await edit('a.txt', 'line 9', 'bad'); await edit('b.txt', '', 'good')")
    first = (await session.past.span()).prompts[0]
    await run("pass")
    await leave(review := await client.reviews.of_prompts(session, first), "a.txt")
    await ReviewActions(review).revert()
    review = await client.reviews.of_prompts(session, first)
    await commit(review)
    assert (committed(git), review.recent) == (["A", "b.txt"], None)


async def test_leaving_a_deletion_does_not_drop_the_folder_that_took_its_place(client, session, project, run):
    await run("!rm gone.txt; mkdir gone.txt; echo wanted > gone.txt/new")
    await leave(review := await client.reviews.of_agent(session), "gone.txt")
    with pytest.raises(PrimeError, match=r"gone\.txt/new"):
        await ReviewActions(review).revert()
    assert (project / "gone.txt/new").exists()


@pytest.mark.parametrize("ending", ["committed", "undone"])
async def test_a_merge_that_is_over_brings_no_later_edit_into_a_commit(git, client, session, project, child, ending):
    await leave(
        review := await child("await edit('a.txt', 'line 9', 'theirs'); await edit('b.txt', '', 'new')"), "b.txt"
    )
    await merge(review)
    if ending == "committed":
        git("commit", "-qam", "by hand")
    else:
        await session.past.undo()
    (project / "a.txt").write_text((project / "a.txt").read_text().replace("line 0", "private"))
    review = await client.reviews.of_agent(review.session)
    review.take_only(review.files_at(["b.txt"]))
    await merge(review)
    await commit(review)
    assert committed(git) == ["A", "b.txt"]


async def test_a_shell_commits_none_of_the_users_own_changes(git, project, child, command):
    (project / "notes.txt").write_text("private\n")
    await child("open('notes.txt', 'a').write('more')")
    status, _, err = await command("merge", "kid", "--commit", "Add")
    assert (status, "notes.txt" in err, git("log", "--format=%s")) == (1, True, "first")


async def test_staged_and_intended_files_stay_so(git, client, session, project, run):
    for name in ("intended", "staged"):
        (project / name).write_text(name)
    git("add", "-N", "intended")
    git("add", "staged")
    git("mv", "gone.txt", "moved.txt")
    before = git("status", "--short")
    await run("await edit('a.txt', 'line 9', 'taken')")
    await commit(await client.reviews.of_agent(session))
    assert (committed(git), git("status", "--short")) == (["M", "a.txt"], before)


async def test_part_of_a_renamed_file_is_merged_and_committed_and_the_rest_later(git, client, project, child):
    review = await child("!git mv a.txt ':(é) *.txt'; sed -i 's/line 2$/top/; s/line 18/end/' ./:*")
    await leave(review, name := ":(é) *.txt", 1)
    await merge(review)
    await commit(review)
    assert ((project / name).read_text(), git("status", "--short")) == (LINES.replace("line 2\n", "top\n"), "")
    await leave(review := await client.reviews.of_agent(review.session), name)
    await merge(review)
    (project / name).write_text((project / name).read_text() + "mine")
    assert ("end" in (project / name).read_text(), (await commit(review)).edited) == (True, [name])


async def test_a_hook_that_adds_what_was_left_is_reported(client, session, project, run):
    write_program(project / ".git/hooks/pre-commit", "#!/bin/sh\ngit add a.txt\n")
    await run("await edit('a.txt', 'line 2\\n', 'taken\\n'); await edit('a.txt', 'line 19', 'left')")
    await leave(review := await client.reviews.of_agent(session), "a.txt", 1)
    actions = ReviewActions(review)
    assert "A hook changed what went in, so check a.txt." in await actions.commit(await actions.prepare_commit(), "x")


async def test_a_shell_merges_what_the_set_up_made_only_by_name(project, configure, child, command):
    configure({"checkpoints.enabled": True, "worktree.setup": "echo TOKEN=1 > local"})
    await child("!echo x >> local")
    status, _, err = await command("merge", "kid")
    assert (status, "in local the child's changes" in err, (project / "local").exists()) == (1, True, False)
    assert (await command("merge", "kid", "--", "local"))[0] == 0
