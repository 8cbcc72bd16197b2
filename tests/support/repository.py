"""A small git repository to work in."""

import subprocess

LINES = "".join(f"line {n}\n" for n in range(20))


def make_repository(project):
    """Returns a function that runs git in it."""

    def git(*words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *words], cwd=project, text=True).strip()

    git("init", "-q")
    (project / "src").mkdir()
    for name, text in {
        "a.txt": LINES,
        "gone.txt": "x",
        "src/lib.py": "WHO = 'parent'",
        ".gitignore": ".venv\n*.pyc\nready",
    }.items():
        (project / name).write_text(text)
    git("add", "-A")
    git("commit", "-qm", "first")
    return git
