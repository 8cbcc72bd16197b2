"""A damaged file is read, or refused by name. What we write, we read back."""

import contextlib
import io
import json
import re

import pytest
from PIL import Image

from prime_tui.api import session_bundle
from prime_tui.core.config import Config, load_config, load_toml, save_toml_values
from prime_tui.core.images import prepare_image
from prime_tui.core.lessons import Lesson
from prime_tui.evals.task_file import read_suite
from prime_tui.harness.frontmatter import split_frontmatter
from prime_tui.harness.skill_files import standard_files
from prime_tui.interop import jsonl, markdown_html
from prime_tui.interop.importing import import_file, read_file
from prime_tui.repl import decoding
from prime_tui.runtime.mcp.project_file import read_servers
from prime_tui.support.codec import from_json, to_json
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from prime_tui.ui.themes import Palette

CONFIG = """\
model = "local/a"
approval = "risky"
[providers.local]
api = "openai-chat"
models.a = { context_window = 8192, price = { input = 1, output = 2.5 } }
[kernel]
pass_env = ["A", 'B']
[mcp."a b"]
command = "x"
"""
SERVERS = {
    "mcpServers": {"a": {"command": "x", "args": ["-p", 80], "env": {"A": "b"}}, "b": {"type": "http", "url": "u"}}
}
TASK = {
    "id": 1,
    "prompt": "a",
    "expected": [1.5, "b"],
    "context": "a.txt",
    "folder": ".",
    "check": "sh $EVAL_DIR/a.txt",
}
CALL = {"type": "toolCall", "id": "c", "name": "ipython", "arguments": {"code": "1"}}
USAGE = {"input": 10, "output": 5, "cacheRead": 1, "cost": {"total": 0.1}}
PI = [
    {"type": "message", "message": {"role": "user", "content": "ask"}, "timestamp": "2026-01-02T03:04:05Z"},
    {"type": "message", "message": {"role": "assistant", "content": [CALL], "usage": USAGE, "stopReason": "toolUse"}},
    {
        "type": "message",
        "message": {"role": "toolResult", "toolCallId": "c", "content": [{"type": "text", "text": "1"}]},
    },
    {"type": "message", "message": {"role": "bashExecution", "command": "ls", "output": "a", "exitCode": 0}},
    {"type": "compaction", "summary": "s", "firstKeptEntryId": "1", "tokensBefore": 9},
    {"type": "label", "targetId": "0", "label": "a"},
    {"type": "session_info", "name": "a"},
]


@contextlib.contextmanager
def read_or_refused(path):
    try:
        yield
    except UsageError as error:
        if str(path) not in str(error):
            raise


def as_lines(records):
    return "\n".join(map(json.dumps, records))


def test_any_text_comes_back_from_any_encoding(make, rounds):
    for _ in rounds():
        text = "a = " + re.sub("[\0\r\udc80]", "", make.words("some", "plain words"))
        encoding = make.choice(("utf-8", "utf-8-sig", "utf-16", "utf-32"))
        assert decoding.decode(text.replace("\n", make.choice(("\n", "\r\n", "\r"))).encode(encoding)) == text


def test_any_bytes_are_text_that_can_be_stored_or_are_refused(make, rounds):
    for _ in rounds():
        data = make.choice((b"", b"\xff\xfe", b"\xef\xbb\xbf", b"\0\0\xfe\xff", b"a\0")) + make.randbytes(
            make.randrange(12)
        )
        with contextlib.suppress(decoding.NotText):
            assert b"\r" not in decoding.decode(data).encode()


def test_a_config(make, rounds, tmp_path):
    home = Home.at(tmp_path)
    for _ in rounds():
        with read_or_refused(make.saved(home.config_file, make.garbled(CONFIG))):
            config = load_config(home)
            assert from_json(Config, to_json(config)) == config


def test_saving_a_setting_changes_only_that(make, rounds, tmp_path):
    home = Home.at(tmp_path)
    for _ in rounds(60):
        with read_or_refused(make.saved(home.config_file, make.garbled(CONFIG))):
            before, theme = vars(load_config(home)), make.words().encode(errors="replace").decode()
            save_toml_values(home.config_file, {("theme",): theme})
            assert vars(load_toml(Config, home.config_file)) | {"providers": 0} == before | {
                "theme": theme,
                "providers": 0,
            }


def test_a_theme_that_is_read_can_be_drawn(make, rounds, tmp_path):
    colours = ("#123", "#12345678", "red", "ansi_red", "ansi_default", "transparent", "rgb(1,2,3)", "hsla(1,2%,3%,0.5)")
    for _ in rounds():
        text = "".join(f'{key} = "{make.choice(colours)}"\n' for key in ("background", "foreground", "accent"))
        with read_or_refused(path := make.saved(tmp_path / "a.toml", make.garbled(text))):
            palette = load_toml(Palette, path)
            assert palette.terminal_theme()
            assert palette.textual_theme("a").to_color_system().generate()


def test_an_mcp_file(make, rounds, tmp_path):
    for _ in rounds():
        text = make.garbled(json.dumps(make.damaged(SERVERS), indent=1))
        with read_or_refused(path := make.saved(tmp_path / ".mcp.json", text)):
            for server in read_servers(path).values():
                assert (
                    f"{path}, line " in str(server) if isinstance(server, UsageError) else server.command or server.url
                )


def test_a_task_file(make, rounds, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    for _ in rounds():
        with read_or_refused(path := make.saved(tmp_path / "t.jsonl", make.garbled(json.dumps(make.damaged(TASK))))):
            assert all(
                task.id and task.prompt.strip() and (task.expected or task.check) for task in read_suite(path).tasks
            )


def test_a_frontmatter_never_costs_the_body(make, rounds):
    fields = (
        'description: "a \\ud83d \\x41"',
        "description: >\n  a\n  b",
        "a: &x [1, {b: *x}]",
        "? [a]\n: b",
        "a: !t b",
    )
    for _ in rounds():
        header = make.garbled(f"name: a\n{make.choice(fields)}").encode(errors="replace").decode()
        found, body = split_frontmatter(f"---\n{header}\n---\nThe body.", [])
        assert body.endswith("The body.")
        assert all(value.encode().decode() == value for value in found.values())


def test_an_exported_skill_reads_back(make, rounds):
    for _ in rounds(100):
        text = "a " + make.words("---", "\n---\n", "name:").encode(errors="replace").decode()
        lesson, problems = Lesson("skill", "a b", text.strip()), []
        fields, body = split_frontmatter(standard_files(lesson, {})["SKILL.md"], problems)
        assert (fields, body, problems) == ({"name": "a-b", "description": lesson.summary}, lesson.content, [])


async def test_whatever_is_imported_can_be_shown_and_exported_again(make, rounds, client, tmp_path):
    path = tmp_path / "a.jsonl"
    for number in rounds(25):
        start = {"type": "session", "id": f"s{number}", "version": 3, "cwd": str(tmp_path)}
        records = [start, *({"id": str(i), "parentId": str(i - 1)} | each for i, each in enumerate(PI))]
        if number % 2:
            records = list(map(json.loads, jsonl.write(read_file(make.saved(path, as_lines(records)), "a/b")[0])))
        with read_or_refused(make.saved(path, as_lines(map(make.damaged, records)))):
            info = (await import_file(client, path)).session
            agents = await client.store.read(lambda db, info=info: session_bundle.read_bundle(db, info))
            assert "".join(markdown_html.markdown(agents))
            assert "".join(markdown_html.page(agents))
            again, skipped = read_file(make.saved(path, "".join(jsonl.write(agents))), None)
            assert (again[0].events, skipped.first) == (agents[0].events, "")


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_picture(make, rounds):
    samples, exif = [], Image.Exif()
    exif[0x0112] = 6
    for kind in ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"):
        Image.new("RGB", (8, 8)).save(file := io.BytesIO(), kind, exif=exif)
        samples.append(file.getvalue())
    for _ in rounds(100):
        data = bytearray(make.choice(samples))
        data[make.randrange(min(len(data), 200))] = make.randrange(16)
        with read_or_refused("the picture"):
            assert prepare_image(bytes(data), "the picture").data
