"""Random workspaces, random edits to them, and reading one back whole."""

import os
import re
import shutil
import stat
import subprocess
from pathlib import Path

PATHS = ["a.txt", "b.txt", "src/c.txt", "src/deep/d é.txt", "src", "src/deep", "out", "out/e", "kept.log", "tool"]
IGNORED = ["data/set.csv", "src/run.log", "out/run.log", "data"]
REPOSITORIES = ["lib", "src/deep", "data/clone", "out"]
MODES = [0o600, 0o644, 0o664, 0o700, 0o755]
SET_UP = 'ln -s "$PRIME_TUI_SOURCE/data" data; echo made > by-set-up.txt'
_FILLER = "".join(f"line {number} of a file that is longer than a nearly full disk takes\n" for number in range(40))


def git(folder, *words):
    options = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *options, *words], cwd=folder, capture_output=True, check=False).stdout


def token(choose):
    """Text that is written once, and so can be looked for anywhere."""
    return f"<{choose.getrandbits(48):012x}>"


def tokens_in(contents):
    return {found for each in contents for found in re.findall(rb"<[0-9a-f]{12}>", each)}


def build(root, choose):
    root.mkdir()
    git(root, "init", "-q", "--template=")
    (root / ".gitignore").write_text("data/\n*.log\n")
    for name in (*PATHS[:4], "kept.log"):
        write(root, name, choose)
    git(root, "add", "--force", ".")
    if choose.random() < 0.25:
        make_repository(root, "module", choose)
        git(root, "submodule", "add", "-q", "./module", "module")
    git(root, "commit", "-qm", "first")
    write(root, "data/set.csv", choose)
    edit(root, choose, count=3)


def edit(root, choose, count):
    for _ in range(count):
        kind = choose.choices(list(_EDITS), [weight for weight, _ in _EDITS.values()])[0]
        name = choose.choice(_EDITS[kind][1])
        # Writing through a link, such as the set-up's, would be an edit to the other checkout.
        if not any((root / folder).is_symlink() for folder in Path(name).parents[:-1]):
            kind(root, name, choose)


def write(root, name, choose):
    """A new file, in place of whatever was in its way."""
    _make_room(root, name)
    (root / name).write_text(f"{_FILLER}{token(choose)}\n")


def change(root, name, choose):
    if not (path := root / name).is_file() or path.is_symlink():
        return write(root, name, choose)
    lines = path.read_text().splitlines(keepends=True)
    lines.insert(choose.choice([0, 20, len(lines)]), f"{token(choose)}\n")
    path.write_text("".join(lines))
    return None


def remove(root, name, _=None):
    path = root / name
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def chmod(root, name, choose):
    if (path := root / name).exists() and not path.is_symlink():
        path.chmod(choose.choice(MODES[3:] if path.is_dir() else MODES))


def link(root, name, choose):
    _make_room(root, name)
    (root / name).symlink_to(choose.choice(["a.txt", "src", "nowhere", "data"]))


def rename(root, name, choose):
    if (root / name).is_file() and not os.path.lexists(target := root / choose.choice(["moved.txt", "tool"])):
        (root / name).rename(target)


def make_repository(root, name, choose):
    write(root, f"{name}/own.txt", choose)
    git(root / name, "init", "-q", "--template=")
    if choose.random() < 0.7 or name == "module":
        git(root / name, "add", "own.txt")
        git(root / name, "commit", "-qm", "own")


def _make_room(root, name):
    for folder in reversed(Path(name).parents[:-1]):
        if (root / folder).is_symlink() or (root / folder).is_file():
            (root / folder).unlink()
    remove(root, name)
    (root / name).parent.mkdir(parents=True, exist_ok=True)


def ignored(root, name, choose):
    if name != "data":
        change(root, name, choose)


def in_submodule(root, name, choose):
    if (root / name).exists():
        change(root, name, choose)


_EDITS = {
    change: (10, [*PATHS[:4], "kept.log"]),
    write: (5, PATHS),
    remove: (3, PATHS),
    chmod: (3, PATHS),
    link: (2, PATHS[1:]),
    rename: (1, PATHS[1:4]),
    ignored: (4, IGNORED),
    make_repository: (1, REPOSITORIES),
    in_submodule: (0.5, ["module/own.txt"]),
}


def read(root):
    """Each path's kind, mode and bytes. The checkout's own .git is left out, and each index, which git rewrites."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in (*folders, *files)):
            name, mode = str(path.relative_to(root)), stat.S_IMODE(path.lstat().st_mode)
            if name == ".git" or name.endswith(".git/index"):
                continue
            if path.is_symlink():
                found[name] = ("link", 0, os.fsencode(os.readlink(path)))
            else:
                found[name] = ("folder", mode, b"") if path.is_dir() else ("file", mode, path.read_bytes())
        folders[:] = [name for name in folders if Path(folder, name) != root / ".git"]
    return found


def in_repository(name, *states):
    return any(f"{folder}/.git" in state for folder in (name, *map(str, Path(name).parents)) for state in states)


def is_ignored(name):
    return name.startswith("data/") or (name.endswith(".log") and name != "kept.log")
