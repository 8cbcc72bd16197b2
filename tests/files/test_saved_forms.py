"""Every kind of file, saved in every ordinary way, reads as the clean one does."""

import json
import unicodedata
from dataclasses import dataclass

import pytest

from prime_tui.agent.briefing import briefing
from prime_tui.agent.instructions import load_instructions
from prime_tui.api.attachments import compose
from prime_tui.core.config import load_config
from prime_tui.core.credentials import Credentials, Secrets
from prime_tui.evals.task_file import read_suite
from prime_tui.harness.skill_files import read_skill, sightings
from prime_tui.interop.importing import read_file
from prime_tui.repl import context
from prime_tui.runtime.mcp.project_file import read_servers
from prime_tui.runtime.variables.context_file import check_context
from prime_tui.support.paths import Home
from prime_tui.support.text_files import read_text
from prime_tui.ui.themes import load_palettes

WORDS = "„Gruß“ au café, São Tomé, 5 €"


@dataclass(frozen=True)
class Kind:
    name: str
    text: str
    read: object
    """From the file's folder, to the words in it."""


def saved_key(folder):
    home = Home.at(folder)
    return Credentials(home, load_config(home)).key("openai").value


def theme(folder):
    palettes, problems = load_palettes(folder)
    assert problems == []
    return WORDS if any(each.accent == "#123456" for each in palettes.values()) else None


def instructions(folder):
    files = load_instructions(folder, folder, read_text, is_trusted=False)
    return next(
        line
        for line in briefing(str(folder), str(folder), "python", Secrets(), "", files)[0].text.split("\n")
        if "5 " in line
    )


def skill(folder):
    reading = read_skill(next(sightings(folder)))
    assert (reading.problems, reading.lesson.content) == ((), "One.\nTwo.")
    return reading.lesson.description


def imported(path):
    agents, skipped = read_file(path, "a/b")
    assert skipped.count == 0
    return agents[0].events[0].body.text


def lines(*records):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)


AGENT = {"type": "agent", "id": "0" * 12, "parent": None, "name": "a", "cwd": "/", "model": "a/b", "leaf": 1}
KINDS = {
    "config": Kind(
        "config.toml", f'notify_command = "{WORDS}"\n[kernel]\n', lambda at: load_config(Home.at(at)).notify_command
    ),
    "project config": Kind(
        ".prime-tui/config.toml",
        f'[worktree]\nsetup = "{WORDS}"\n',
        lambda at: load_config(Home.at(at), at).worktree.setup,
    ),
    "keys": Kind("keys.toml", f'[keys]\nopenai = " {WORDS} "\n', saved_key),
    "theme": Kind("own.toml", f'# {WORDS}\nbackground = "black"\nforeground = "#FFF"\naccent = "#123456"\n', theme),
    "instructions": Kind("AGENTS.md", f"# Rules\n{WORDS}\nMore.\n", instructions),
    "skill": Kind("review/SKILL.md", f"---\nname: review\ndescription: {WORDS}\n---\nOne.\nTwo.\n", skill),
    "mcp": Kind(
        ".mcp.json",
        json.dumps({"mcpServers": {"a": {"command": WORDS}}}, ensure_ascii=False, indent=2),
        lambda at: read_servers(at / ".mcp.json")["a"].command,
    ),
    "tasks": Kind(
        "tasks.jsonl",
        lines({"prompt": "a", "expected": 1}, {"prompt": WORDS, "expected": 1}),
        lambda at: read_suite(at / "tasks.jsonl").tasks[1].prompt,
    ),
    "pi": Kind(
        "pi.jsonl",
        lines({"type": "session", "id": "a"}, {"type": "message", "message": {"role": "user", "content": WORDS}}),
        lambda at: imported(at / "pi.jsonl"),
    ),
    "export": Kind(
        "tree.jsonl",
        lines(
            {"type": "prime_tui", "version": 1},
            AGENT | {"thinking": "default", "created": 1, "updated": 1},
            {"type": "event", "id": 1, "parent": None, "time": 1, "body": {"type": "user_message", "text": WORDS}},
        ),
        lambda at: imported(at / "tree.jsonl"),
    ),
    "mention": Kind(
        "notes.txt",
        f"a\n{WORDS}\n",
        lambda at: compose(f'see @"{at}/notes.txt"', at, [], Secrets()).files[0].text.strip().split("\n")[-1],
    ),
    "context": Kind(
        "data.txt", f"a\n{WORDS}\n", lambda at: context.read(check_context(at / "data.txt")).strip().split("\n")[-1]
    ),
}
FORMS = {
    "clean": lambda text: text.encode(),
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "Windows-1252": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: f"\n \n{text}\n\t\n\n".encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
}


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_however_it_was_saved(tmp_path, kind):
    read = {}
    for form, save in FORMS.items():
        put(tmp_path / form / kind.name, save(kind.text))
        read[form] = kind.read(tmp_path / form)
    assert read == dict.fromkeys(FORMS, WORDS)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_through_links_and_a_path_with_spaces_and_accents(tmp_path, kind):
    real = tmp_path / unicodedata.normalize("NFD", "Mes données (1)")
    (real / kind.name).parent.mkdir(parents=True)
    (real / kind.name).symlink_to(put(real / "dotfiles/the file", kind.text.encode()))
    (tmp_path / "日本 語").symlink_to(real)
    assert kind.read(real) == kind.read(tmp_path / "日本 語") == WORDS


@pytest.mark.parametrize("name", ["config", "project config", "keys", "theme", "instructions", "skill", "mention"])
def test_with_its_name_in_another_case(tmp_path, name):
    path = tmp_path / KINDS[name].name
    put(path.with_name(path.name.swapcase()), KINDS[name].text.encode())
    assert KINDS[name].read(tmp_path) == WORDS


def test_choices_and_the_keys_of_an_mcp_file_in_another_case(tmp_path):
    put(tmp_path / "config.toml", b'approval = "Risky"')
    assert load_config(Home.at(tmp_path)).approval == "risky"
    entries = {"a": {"Command": "x", "ARGS": ["-v"]}, "b": {"command": "x", "Disabled": "True"}}
    servers = read_servers(put(tmp_path / ".mcp.json", json.dumps({"McpServers": entries}).encode()))
    assert {name: (each.command, each.args) for name, each in servers.items()} == {"a": ("x", ("-v",))}


def test_a_task_file_written_on_windows_finds_its_files(tmp_path):
    data = put(tmp_path / "data/App.log", b"a")
    tasks = put(tmp_path / "t.jsonl", lines({"prompt": "a", "expected": 1, "context": "Data\\app.LOG"}).encode())
    assert read_suite(tasks).tasks[0].context.samefile(data)


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("my notes (1).txt", r"@my\ notes\ \(1\).txt,"),
        ("my notes.txt", "@'my notes.txt'"),
        (unicodedata.normalize("NFD", "résumé.txt"), "@résumé.txt"),
        ("at 9.41\u202fAM.txt", '@"at 9.41 AM.txt"'),
        ("at 9.41\u202fAM.txt", "@at\\ 9.41\u202fAM.txt"),
        ("a.txt", "@a.txt and @./a.txt"),
    ],
)
def test_a_mention_as_it_is_typed_or_dropped_attaches_the_file_once(tmp_path, name, typed):
    put(tmp_path / name, b"the text")
    assert [each.text for each in compose(f"read {typed} now", tmp_path, [], Secrets()).files] == ["the text"]


def test_a_context_follows_links_to_folders_and_lists_each_file_once(tmp_path):
    put(tmp_path / "data/run/a.txt", b"a")
    put(tmp_path / "disk/b.txt", b"b")
    for link, target in {"latest": "run", "more": "../disk", "too": "../disk", "up": "..", "loop": "loop"}.items():
        (tmp_path / "data" / link).symlink_to(target)
    (tmp_path / "disk/back").symlink_to("../data")
    assert dict(context.Folder(check_context(tmp_path / "data"))) == {"more/b.txt": "b", "run/a.txt": "a"}
