"""No merge, rewind or delete loses a user's file. tests/file_chaos tries these at random, and with faults."""

import asyncio
import os
import shutil
import subprocess
import sys

import pytest

from prime_tui.core.commands import MoveTo
from prime_tui.core.events import UserMessage
from prime_tui.runtime.workspace import checkpoint_index
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.runtime.workspace.file_changes import FileChanges
from prime_tui.support.errors import PrimeError
from tests.docs.pages import ROOT
from tests.support import cell
from tests.support.agents import cast, requests_of

GIT = "git -c user.name=t -c user.email=t@example.com -c protocol.file.allow=always"
REPOSITORY = f"git init -q; echo own > own; git add own; {GIT} commit -qm own"


@pytest.fixture
def sh(project, configure):
    def sh(script):
        return subprocess.check_output(script, shell=True, cwd=project, text=True).strip()

    configure({"checkpoints.enabled": True})
    sh(f"git init -q; printf 'data/\\n*.log\\n' > .gitignore; seq 20 > a.txt; git add .; {GIT} commit -qm first")
    return sh


@pytest.fixture
def child(client, session, model, ask):
    async def child(script):
        start = cell("a = await rlm('t', name='a', worktree=True)\nawait a.result()")
        model.otherwise = cast(root=[start], a=[cell(f"%%bash\n{script}")])
        await ask(session)
        return await client.resume("a")

    return child


async def prompt_id(session, index):
    return [event.id for event in (await session.view()).events if isinstance(event.body, UserMessage)][index]


@pytest.mark.slow
def test_a_short_run_of_random_sequences_loses_nothing():
    command = [sys.executable, "-m", "tests.file_chaos", "--sequences", "12", "--seed", "100"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"{each}: " in done.stdout for each in ("kill", "full disk", "merge", "rewind", "delete"))


async def test_what_the_set_up_made_is_not_merged_nor_on_the_branch(sh, child, configure):
    sh("mkdir data; echo mine > data/set; chmod 600 a.txt")
    configure({"worktree.setup": 'ln -s "$PRIME_TUI_SOURCE/data" data; sed -i 1s/1/local/ a.txt'})
    a = await child("echo child >> a.txt")
    await a.tree.merge()
    assert sh("cat data/set; sed -n '1p;$p' a.txt; stat -c %a a.txt").split() == ["mine", "1", "child", "600"]
    assert sh(f"git diff --shortstat HEAD {(await a.info()).worktree.branch}") == "1 file changed, 1 insertion(+)"


@pytest.mark.parametrize("inside", ["echo mine > run.log", REPOSITORY])
async def test_a_folder_is_not_replaced_while_it_holds_what_git_does_not(sh, child, inside):
    sh("mkdir out; echo x > out/x")
    a = await child("rm -r out; echo file > out")
    before = sh(f"cd out; {inside}; ls -A")
    with pytest.raises(PrimeError, match=r"Nothing was merged, because .*\bout"):
        await a.tree.merge()
    assert sh("ls -A out") == before


async def test_a_merge_can_be_undone_and_redone_and_its_parent_is_told(sh, child, session, model, ask):
    a = await child("echo child >> a.txt; mkdir new; echo n > new/n")
    await a.tree.merge()
    sh("echo later >> a.txt")
    preview = await session.past.undo_preview()
    assert (preview.changes, preview.edited_since) == (["revert a.txt", "delete new/n"], ["a.txt"])
    await session.past.undo(preview.digest)
    assert (sh("git status --short; ls"), "+child" in await a.tree.diff()) == ("a.txt", True)
    await session.past.undo()
    assert (sh("tail -2 a.txt").split(), await a.tree.diff()) == (["child", "later"], "")
    await ask(session)
    assert all(f"The user has {each}" in model.last.news for each in ("merged the work of a", "undone", "redone"))


async def test_a_file_that_changed_since_the_preview_is_not_overwritten(sh, child, session):
    a = await child("echo child >> a.txt")
    preview = await a.tree.merge_preview()
    sh("sed -i 1s/1/mine/ a.txt")
    with pytest.raises(PrimeError, match="since the preview"):
        await a.tree.merge(plan=preview.digest)
    target = await prompt_id(session, 0)
    shown = await session.past.preview(target)
    sh("echo saved >> a.txt")
    with pytest.raises(PrimeError, match="changed meanwhile"):
        await session.past.move(MoveTo(target, files=True, plan=shown.plan))
    assert sh("sed -n '1p;$p' a.txt").split() == ["mine", "saved"]


async def test_what_counts_as_merged_follows_a_rewind_and_its_undoing(sh, child, session, ask):
    a = await child("echo child >> a.txt")
    await ask(session, "second")
    await a.tree.merge()
    await session.past.move(MoveTo(await prompt_id(session, 1), files=True))
    assert await session.tree.reasons_to_keep() == ["a has unmerged work"]
    await session.past.undo()
    assert (await session.tree.reasons_to_keep(), sh("tail -1 a.txt")) == ([], "child")


async def test_deleting_says_where_each_kind_of_work_is(sh, child, home):
    a = await child("echo b > b.txt; echo result > run.log; mkdir -p data/__pycache__; touch data/__pycache__/x")
    branch = (await a.info()).worktree.branch
    await a.tree.delete()
    on_branch, ignored = await a.tree.kept_work()
    [kept] = home.data_dir.glob("kept/*/*")
    assert (branch in on_branch, sh(f"git show {branch}:b.txt")) == (True, "b")
    assert (str(kept.parent) in ignored, kept.read_text()) == (True, "result\n")


@pytest.mark.parametrize("folder", ["data/clone", "lib"])
async def test_deleting_leaves_a_repository_where_it_is_and_names_it(sh, child, folder):
    a = await child(f"mkdir -p {folder}; cd {folder}; {REPOSITORY}")
    path = (await a.info()).worktree.path
    await a.tree.delete()
    assert await a.tree.kept_work() == [
        f"The worktree of a is left at {path}: there is work in another git repository, {folder}."
    ]
    assert sh(f"git -C '{path}/{folder}' log --format=%s") == "own"


async def test_a_git_error_never_reads_as_no_work(sh, child, session, project):
    await child("true")
    assert await session.tree.reasons_to_keep() == []
    project.rename(project.with_name("renamed"))
    assert "git cannot tell" in (await session.tree.reasons_to_keep())[0]


async def test_a_worktree_has_the_parents_submodules_and_is_told_of_other_repositories(sh, child, model):
    sh(f"mkdir module empty; (cd module; {REPOSITORY}); {GIT} submodule -q add ./module module; git init -q empty")
    sh("echo uncommitted >> module/own")
    a = await child("cat module/own; git -C module status --short; echo b > b.txt")
    seen = requests_of(model, "a")[-1]
    assert (seen.results, "not in your worktree: empty." in seen.said) == (["own\nuncommitted\n M own"], True)
    assert "b.txt" in await a.tree.merge()
    await a.tree.delete()
    assert await a.tree.kept_work() == []


async def test_a_worktree_that_cannot_be_made_leaves_nothing_behind(sh, run, home):
    sh("echo '*.txt filter=broken' > .gitattributes")
    sh("git config filter.broken.clean cat; git config filter.broken.smudge false; git config filter.broken.required 1")
    assert "The worktree could not be made" in (await run("await rlm('t', worktree=True)")).output
    assert (
        sh("git for-each-ref | wc -l; git worktree list | wc -l").split(),
        list(home.data_dir.glob("worktrees/*")),
    ) == (["1", "1"], [])


async def test_a_rewind_restores_modes_and_tracked_ignored_files_and_leaves_a_new_repository(sh, run, session):
    sh("echo one > kept.log; git add -f kept.log; mkdir private lib; echo key > private/key; echo x > lib/x")
    sh("chmod 700 private; chmod 600 private/key a.txt")
    await run(f"!echo two > kept.log; rm -r private; chmod 644 a.txt; cd lib; echo y > x; {REPOSITORY}")
    target = await prompt_id(session, 0)
    assert (await session.past.preview(target)).files_left == ("lib/: another git repository",)
    await session.past.move(MoveTo(target, files=True))
    found = sh("cat kept.log lib/x lib/own; stat -c %a private private/key a.txt").split()
    assert found == ["one", "y", "own", "700", "600", "600"]


async def test_a_large_repositorys_files_are_borrowed_without_writing_to_it_and_come_back_exactly(
    sh, run, session, project, home, monkeypatch
):
    monkeypatch.setattr(checkpoint_index, "BORROW_FROM_FILES", 1)
    sh(r"printf '*.crlf text\n*.rot filter=rot\n' > .gitattributes; git config filter.rot.clean 'tr a-z n-za-m'")
    sh(
        rf"printf 'a\r\n' > x.crlf; echo abc > x.rot; echo old > local; touch -d 2020-01-01 *; git add . 2>&1; {GIT} commit -qm more"
    )
    sh("git update-index --assume-unchanged local; echo new > local")
    names = ["a.txt", "x.crlf", "x.rot", "local"]
    files = {name: (project / name).read_bytes() for name in names}
    stamps = sh("find .git -type f -printf '%p %T@\\n'")
    await run(f"!rm {' '.join(names)}")
    blob, own = sh("git rev-parse HEAD:a.txt"), Checkpoints(home, str(project), None).git_dir
    assert not (own / "objects" / blob[:2] / blob[2:]).exists()
    await session.past.move(MoveTo(await prompt_id(session, 0), files=True))
    assert {name: (project / name).read_bytes() for name in names} == files
    assert sh("find .git -type f -printf '%p %T@\\n'") == stamps


async def test_a_rewind_names_a_borrowed_file_that_the_repository_has_lost(sh, run, session, project, monkeypatch):
    monkeypatch.setattr(checkpoint_index, "BORROW_FROM_FILES", 1)
    sh("touch -d 2020-01-01 a.txt; git status")
    await run("!rm a.txt")
    shutil.rmtree(project / ".git")
    preview = await session.past.preview(await prompt_id(session, 0))
    assert preview.why_not_files == "the project's repository no longer has the earlier a.txt"
    await run("!rm .gitignore")
    await session.past.move(MoveTo(await prompt_id(session, 1), files=True))
    assert os.listdir(project) == [".gitignore"]


@pytest.mark.parametrize(
    ("habit", "work", "check", "expected"),
    [
        (
            "git config core.autocrlf input; sed -i 's/$/\\r/' a.txt",
            "sed -i 2s/2/x/ a.txt",
            "grep -c $(printf '\\r') a.txt",
            "20",
        ),
        ("git config core.fileMode false; chmod 755 a.txt", "echo x >> a.txt", "stat -c %a a.txt", "755"),
        (
            "echo 'a.txt filter=strip' > .gitattributes; git config filter.strip.clean 'grep -v ^out'; echo out >> a.txt",
            "sed -i 2s/2/x/ a.txt",
            "sed -n '2p;$p' a.txt",
            "x\nout",
        ),
        (
            f"mkdir in far; echo i > in/i; echo o > far/o; git add .; {GIT} commit -qm two; git sparse-checkout set in",
            "mkdir -p far; echo changed > far/o",
            "cat far/o",
            "changed",
        ),
        ("true", "mkdir fixed; echo f > fixed/f; chmod 555 fixed", "stat -c %a fixed; cat fixed/f", "555\nf"),
    ],
)
async def test_a_merge_keeps_what_git_does_not_see(sh, child, habit, work, check, expected):
    sh(habit)
    await (await child(work)).tree.merge()
    assert sh(check) == expected


@pytest.mark.parametrize(
    ("habit", "work"),
    [
        ("git submodule -q deinit -f module", "echo x > module/new"),
        ("true", "git rm -qf module"),
        ("git rm -qf module; echo file > module", f"rm module; mkdir module; cd module; {REPOSITORY}"),
    ],
)
async def test_work_on_a_submodule_is_named_and_left(sh, child, habit, work):
    sh(f"mkdir module; (cd module; {REPOSITORY}); {GIT} submodule -q add ./module module; {GIT} commit -qm module")
    sh(f"git submodule -q absorbgitdirs 2>&1; {habit}")
    a = await child(work)
    with pytest.raises(PrimeError, match="a submodule: module"):
        await a.tree.merge()
    assert "is left at" in (await a.tree.work_to_keep())[0]


async def test_two_changes_that_a_rename_brings_to_one_file_stay_unmerged(sh, child):
    a = await child("echo edit >> a.txt; echo new > b.txt")
    sh("mv a.txt b.txt")
    assert "Not merged: b.txt" in await a.tree.merge(markers=True)
    assert "+edit" in await a.tree.diff()


async def test_a_grandchild_does_not_inherit_the_set_up_and_mixed_files_are_refused(sh, session, model, ask, configure):
    sh("mkdir data")
    configure({"worktree.setup": 'ln -s "$PRIME_TUI_SOURCE/data" data; echo TOKEN=1 > local'})
    start = "a = await rlm('t', name='{}', worktree=True)\nawait a.result()\n"
    parts = {"root": [cell(start.format("a") + "await a.merge()")], "a": [cell(start.format("b") + "!echo x >> local")]}
    model.otherwise = cast(**parts)
    await ask(session)
    assert (sh("ls data"), "in local, the changes of a cannot be told" in model.last.results[0]) == ("", True)


async def test_a_change_that_was_cut_short_is_taken_back_even_after_git_clean(sh, child, client, monkeypatch):
    a = await child("sed -i 1s/1/child/ a.txt; echo b > b.txt")
    sh("echo mine >> a.txt; chmod 600 a.txt")
    changes = client._owner.services.shared(FileChanges)
    with monkeypatch.context() as patched:  # As if it were killed before its row was stored.
        patched.setattr(changes._store, "write", lambda *_, **__: asyncio.sleep(0))
        patched.setattr(changes, "_settle_pending", lambda: asyncio.sleep(0))
        await a.tree.merge()
    assert sh("head -1 a.txt; git clean -qxdf -- '.prime-tui-*'") == "child"
    await changes.recover()
    assert sh("sed -n '1p;$p' a.txt; stat -c %a a.txt; ls -A").split() == [
        "1",
        "mine",
        "600",
        ".git",
        ".gitignore",
        "a.txt",
    ]


async def test_a_folder_can_give_way_to_a_link_to_itself(sh, child):
    sh("mkdir src; echo x > src/x")
    await (await child("rm -r src; ln -s src src")).tree.merge()
    assert sh("readlink src") == "src"
