import re
import venv

from prime_tui.core.events import ChildEnded, Notice
from tests.support import bodies, cell
from tests.support.agents import cast, requests_of
from tests.support.repository import LINES

START = "a = await rlm('t', name='a', worktree=True)\nawait a.result()"


async def test_a_child_starts_from_uncommitted_files_and_merges_back_without_touching_the_index(
    git, project, session, model, ask
):
    (project / "untracked.txt").write_text("draft")
    (project / "a.txt").write_text(LINES.replace("line 1\n", "staged\n"))
    git("add", "a.txt")
    work = """
import os
print(open('untracked.txt').read(), 'staged' in open('a.txt').read(), os.getcwd())
await edit('a.txt', 'line 18', 'child'); os.remove('gone.txt'); _ = open('new é.bin', 'wb').write(b'\\0\\1')
"""
    merge = cell(
        "await edit('a.txt', 'line 9', 'parent')\nprint(await a.diff())\nawait a.merge()",
        "await a.diff(), await a.merge()",
    )
    model.otherwise = cast(root=[cell(START), merge], a=[cell(work)])
    staged, head = git("diff", "--cached"), git("rev-parse", "HEAD")
    await ask(session)
    child = requests_of(model, "a")[-1]
    draft, has_staged, cwd = child.results[0].splitlines()[0].split()
    assert (draft, has_staged, f"Working directory: {cwd}" in child.said, str(project) in child.said) == (
        "draft",
        "True",
        True,
        False,
    )
    assert ("+child" in model.last.results[1], "+staged" in model.last.results[1]) == (True, False)
    assert "nothing to merge" in model.last.results[2]
    assert {"staged", "parent", "child"} <= set((project / "a.txt").read_text().split())
    assert ((project / "new é.bin").read_bytes(), (project / "gone.txt").exists()) == (b"\0\1", False)
    assert (git("diff", "--cached"), git("rev-parse", "HEAD")) == (staged, head)


async def test_a_conflict_leaves_the_parent_untouched_and_deleting_keeps_the_work(git, project, session, model, ask):
    clash = cell("await edit('a.txt', 'line 5', 'parent')\nawait a.merge()", "await rlm.delete_subagent(a)")
    model.otherwise = cast(
        root=[cell(START), clash], a=[cell("await edit('a.txt', 'line 5', 'child'); await edit('b.txt', '', 'b')")]
    )
    await ask(session)
    assert "MergeConflict: Nothing was merged, because of a conflict: a.txt" in model.last.results[1]
    assert ((project / "a.txt").read_text(), (project / "b.txt").exists()) == (LINES.replace("line 5", "parent"), False)
    branch = git("branch", "--list", "prime/*")
    assert branch in model.last.results[2]
    assert branch in (await bodies(session, Notice))[0].text
    assert "child" in git("show", f"{branch}:a.txt")
    assert len(git("worktree", "list").splitlines()) == 1


async def test_deleting_merged_work_leaves_nothing_behind(git, session, model, ask):
    model.otherwise = cast(
        root=[cell(f"{START}\nawait a.merge(); await rlm.delete_subagent(a)")], a=[cell("!echo b > b.txt")]
    )
    await ask(session)
    assert len(git("for-each-ref").splitlines()) == 1


async def test_set_up_runs_first_and_the_projects_imports_resolve_in_the_worktree(
    git, project, client, model, ask, configure
):
    venv.create(project / ".venv", symlinks=True)
    (next(project.glob(".venv/lib/*/site-packages")) / "editable.pth").write_text(f"{project}/src")
    configure({"worktree.setup": "echo \"WHO = 'child'\" > src/lib.py; touch ready"})
    model.otherwise = cast(
        root=[cell(START, "import lib; lib.WHO")],
        a=[cell("import lib; print(lib.WHO)\n!ls ready; python -c 'import lib; print(lib.WHO)'")],
    )
    await ask(await client.create(project))
    assert requests_of(model, "a")[-1].results[0].split() == ["child", "ready", "child"]
    assert model.last.results[1] == "'parent'"


async def test_a_failed_set_up_is_the_childs_outcome(git, session, model, ask, configure):
    configure({"worktree.setup": "echo no compiler; exit 3"})
    model.otherwise = cast(root=[cell("await rlm('t', name='a', worktree=True)")])
    await ask(session)
    [end] = await bodies(session, ChildEnded)
    assert (end.outcome, "no compiler" in end.text, requests_of(model, "a")) == ("failed", True, [])


async def test_a_worktree_needs_a_repository(run):
    assert "needs a git repository" in (await run("await rlm('t', worktree=True)")).output


async def test_commits_that_a_child_has_moved_away_from_are_kept(git, session, model, ask):
    work = "!echo b > b.txt; git add b.txt; git -c user.name=t -c user.email=t@t commit -qm precious; git checkout -q HEAD~1"
    model.otherwise = cast(root=[cell(f"{START}\nawait rlm.delete_subagent(a)")], a=[cell(work)])
    await ask(session)
    assert "precious" in git("log", "--all", "--format=%s")


async def test_a_nested_repository_is_neither_merged_nor_deleted(git, session, model, ask, home):
    work = "!git init -q lib; cd lib; echo x > x; git add x; git -c user.name=t -c user.email=t@t commit -qm x"
    model.otherwise = cast(root=[cell(f"{START}\nawait a.merge()", "await rlm.delete_subagent(a)")], a=[cell(work)])
    await ask(session)
    assert "another git repository" in model.last.results[0]
    assert "is left at" in (await bodies(session, Notice))[0].text
    assert list(home.data_dir.glob("worktrees/*/*/lib/x"))


async def test_a_merge_never_overwrites_an_ignored_file(git, project, session, model, ask):
    (project / "ready").write_text("mine")
    model.otherwise = cast(root=[cell(f"{START}\nawait a.merge()")], a=[cell("!: > .gitignore; echo theirs > ready")])
    await ask(session)
    assert ("overwrite ignored files: ready" in model.last.results[0], (project / "ready").read_text()) == (
        True,
        "mine",
    )


CLASH = {
    "root": [cell(f"{START}\n!echo parent >> a.txt\nawait a.merge()")],
    "a": [cell("!echo child >> a.txt; echo b > b.txt")],
}


async def test_a_conflict_shows_its_hunks_and_markers_take_the_rest(git, project, session, model, ask, run):
    model.otherwise = cast(**CLASH)
    await ask(session)
    report = model.last.results[0]
    assert "20|line 19\n21|<<<<<<< parent\n22|parent\n23|=======\n24|child\n25|>>>>>>> child" in report
    assert (
        "Conflict markers are in 1 file: a.txt" in (await run(re.search(r"await .*markers=True\)", report)[0])).output
    )
    assert (project / "a.txt").read_text() == f"{LINES}<<<<<<< parent\nparent\n=======\nchild\n>>>>>>> child\n"
    assert ((project / "b.txt").exists(), (await run("await a.merge()")).output) == (True, "There is nothing to merge.")


async def test_some_paths_can_be_merged_and_the_child_can_resolve_the_rest(git, project, session, model, ask):
    settle = "await edit('a.txt', open('a.txt').read().partition('line 19\\n')[2], 'both\\n')"
    later = cell("await a.merge('b.txt')", "await a.resolve(); await a.merge()")
    again = cell("await agent_message.send('Do it.', 'child', 'a'); await a.result()\nawait a.merge()")
    model.otherwise = cast(root=[*CLASH["root"], later, again], a=[*CLASH["a"], "first", "I did not", cell(settle)])
    await ask(session)
    _, partial, lazy, _ = model.last.results
    assert ("b.txt" in partial, "a.txt" in partial, "has left conflict markers in a.txt" in lazy) == (True, False, True)
    assert "|<<<<<<< child" in requests_of(model, "a")[2].news
    assert ((project / "a.txt").read_text(), (project / "b.txt").read_text()) == (f"{LINES}both\n", "b\n")


async def test_work_is_on_the_branch_when_a_task_ends_and_its_diff_applies(git, project, session, model, ask):
    files = {"a.txt": b"no end", "latin.txt": b"caf\xe9\n", "b.bin": b"\0\1", "crlf.txt": b"a\r\n\r\n"}
    work = cell(f"for name, data in {files}.items(): Path(name).write_bytes(data)\n!git mv gone.txt moved.txt")
    save = "Path('../p').write_text(await a.diff())\n!git apply --whitespace=nowarn ../p\nprint(a.branch, os.listdir(a.path).count('b.bin'))"
    model.otherwise = cast(root=[cell(f"{START}\n{save}")], a=[work])
    await ask(session)
    branch, count = model.last.results[0].split()
    assert ({name: (project / name).read_bytes() for name in files}, count) == (files, "1")
    git("add", "-A")
    assert git("diff", "--cached", branch) == ""


async def test_a_rename_on_one_side_merges_with_an_edit_on_the_other(git, project, session, model, ask):
    (project / "b.txt").write_text(LINES.upper())
    ours = "!mv b.txt b2.txt; echo parent >> a.txt\nawait a.merge()"
    model.otherwise = cast(root=[cell(f"{START}\n{ours}")], a=[cell("!mv a.txt a2.txt; echo child >> b.txt")])
    await ask(session)
    found = {path.name: path.read_text().split()[-1] for path in project.glob("[ab]*.txt")}
    assert found == {"a2.txt": "parent", "b2.txt": "child"}
