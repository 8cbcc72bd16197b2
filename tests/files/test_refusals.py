"""What cannot be read is refused with its file, its line and the cause."""

import json
import os
import sys

import pytest

from prime_tui.agent.briefing import briefing
from prime_tui.agent.instructions import load_instructions
from prime_tui.api.attachments import compose
from prime_tui.core.config import load_config, save_toml_values
from prime_tui.core.credentials import Credentials, Secrets
from prime_tui.evals.task_file import read_suite
from prime_tui.harness.frontmatter import split_frontmatter
from prime_tui.interop.importing import read_file
from prime_tui.repl import context
from prime_tui.runtime.mcp.project_file import read_servers
from prime_tui.runtime.variables.context_file import check_context, context_note
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from prime_tui.support.syntax import MAX_DEPTH, parse_json, parse_toml
from prime_tui.support.text_files import decode, read_text

READERS = {
    "config.toml": lambda path: load_config(Home.at(path.parent)),
    "keys.toml": lambda path: Credentials(home := Home.at(path.parent), load_config(home)),
    ".mcp.json": read_servers,
    "tasks.jsonl": read_suite,
    "session.jsonl": lambda path: read_file(path, "a/b"),
    "notes.txt": lambda path: compose("", path.parent, [path], Secrets()),
    "picture.png": lambda path: compose("", path.parent, [path], Secrets()),
    "context": check_context,
}
SESSION = '{"type": "session", "id": "a"}\n'


def refusal(path):
    with pytest.raises(UsageError) as error:
        READERS[path.name](path)
    assert str(path) in str(error.value)
    return str(error.value)


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.toml", '```toml\nmodel = "a/b"\n```', "line 1: not valid TOML at column 1: remove the Markdown fence"),
        ("config.toml", '\nmodel =\xa0"a/b"', "line 2: not valid TOML at column 8: there is an invisible character"),
        ("config.toml", "model = “a/b”", "line 1: not valid TOML at column 9: replace the curly quotes"),
        ("config.toml", "model = a/b", "text needs quotes"),
        ("config.toml", "mouse = False", "true and false small letters"),
        ("config.toml", '[kernel]\npython = "C:\\Users\\me"', "a backslash in double quotes must be doubled"),
        ("config.toml", "daily_budget_usd = 1" + "0" * 400, "line 1: daily_budget_usd must be a number"),
        ("config.toml", "daily_budget_usd = 1" + "0" * 5000, "a number in it is too long"),
        ("config.toml", "\n" + "a." * 400_000 + "a = 1", "line 2: it is nested more than 100 levels"),
        ("config.toml", f"a = {nested(101)}", "nested more than 100 levels"),
        ("keys.toml", "[keys]\nopenai = sk-1", "line 2: not valid TOML at column 10: text needs quotes"),
        (".mcp.json", "{\n'mcpServers': {}}", "line 2: not valid JSON at column 1: JSON needs double quotes"),
        (".mcp.json", '{"mcpServers": {},}', "remove the comma"),
        (".mcp.json", '{"mcpServers": {"a": {"command": "C:\\Python"}}}', "must be doubled"),
        (".mcp.json", '{"mcpServers": {', "it ends too early"),
        (".mcp.json", nested(100_000), "nested more than 100 levels"),
        ("tasks.jsonl", "\n[\n{}\n]", "line 2: this is a JSON array"),
        ("tasks.jsonl", '{\n"prompt": "a"\n}', "line 1: this object goes on over several lines"),
        ("tasks.jsonl", '{"prompt": "a", "expected": 1,}', "line 1: not valid JSON at column"),
        ("tasks.jsonl", "a,b\n" * 1000, "There are more."),
        ("session.jsonl", "", "it holds no conversation."),
        ("session.jsonl", f"[{SESSION}]", "line 1: this is a JSON array"),
        ("session.jsonl", '\n{"type": "other"}', "line 2: it is not a session"),
        ("session.jsonl", SESSION + '\n{"type": "message"}', "The first is line 3: it has no 'message'."),
        ("session.jsonl", SESSION + nested(101), "line 2: it is nested more than 100 levels"),
        ("notes.txt", "a\nb\0", "is not text: line 2 has a NUL byte."),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_slip_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, "utf-8")
    assert message in refusal(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "limit"),
    {
        "config.toml": "1 MB",
        "keys.toml": "1 MB",
        ".mcp.json": "1 MB",
        "notes.txt": "1 MB",
        "picture.png": "50 MB",
        "tasks.jsonl": "100 MB",
        "session.jsonl": "1 GB",
        "context": "1 GB",
    }.items(),
)
def test_a_file_past_its_limit_is_refused(tmp_path, name, limit):
    with (tmp_path / name).open("wb") as file:
        file.truncate(2 << 30)
    assert f" {limit}." in refusal(tmp_path / name)


@pytest.mark.parametrize("name", READERS)
def test_a_broken_link_is_not_taken_for_no_file(tmp_path, name):
    (tmp_path / name).symlink_to("moved")
    assert "is a link to moved, which does not exist." in refusal(tmp_path / name)


def test_instructions_behind_a_broken_link_are_reported(tmp_path):
    (tmp_path / "AGENTS.md").symlink_to("moved")
    files = load_instructions(tmp_path, tmp_path, read_text, is_trusted=False)
    assert "is a link to moved" in briefing(str(tmp_path), str(tmp_path), "python", Secrets(), "", files)[0].caption


def test_nesting_up_to_the_limit_is_read():
    assert json.dumps(parse_json(nested(MAX_DEPTH))) == nested(MAX_DEPTH)
    assert json.dumps(parse_toml(f"a = {nested(MAX_DEPTH - 1)}")["a"]) == nested(MAX_DEPTH - 1)


@pytest.mark.parametrize(
    ("field", "problem"),
    [(nested(5000), "more than 100 levels deep"), ("x" * 30_000, "first 20,000"), ('"\\UFFFFFFFF"', "not valid YAML")],
    ids=range(3),
)
def test_a_skill_outlives_a_field_that_cannot_be_read(field, problem):
    problems = []
    fields, body = split_frontmatter(f"---\nname: a\nother: {field}\n---\nb", problems)
    assert (fields["name"], body, [problem in each for each in problems]) == ("a", "b", [True])


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("Привет", "cp1251"),
        ("καλημέρα", "cp1253"),
        ("Zgłoś błąd, bo nie działa", "cp1250"),
        ("Příliš žluťoučký kůň", "cp1250"),
        ("Přítel přijde ve středu", "cp1250"),
        ("Veľmi dobre", "cp1250"),
        ("こんにちは", "cp932"),
        ("你好世界", "gbk"),
        ("안녕하세요", "cp949"),
    ],
)
def test_another_code_page_is_never_read_as_gibberish(tmp_path, words, encoding):
    (path := tmp_path / "notes.txt").write_bytes(data := f"a\n{words}\n".encode(encoding))
    assert "is in an unknown encoding, at line 2. Save it as UTF-8." in refusal(path)
    assert (context.read(str(path)), ": bytes, " in context_note(str(path), None, Secrets()).text) == (data, True)


@pytest.mark.parametrize(
    "words", ["# äöüß", "5 m³ha, 2 cm³g-1 und ¾ Liter¹", "¿Qué? così, lunedì", "Søren købte øl, þú átt, œuvre"]
)
def test_western_words_are_not_taken_for_another_code_page(words):
    assert decode(words.encode("cp1252"), "a") == words


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("words", ["Hyvää päivää", "Ação não é", "25°C ± 2", "£5 or 6 €", "hi", "a;b\nÄ;Ö\n"])
def test_a_short_text_that_is_dense_with_accents_is_read(words, encoding):
    assert decode(words.encode(encoding), "a") == words


def test_a_damaged_byte_costs_only_itself():
    assert decode("café ".encode() + b"\xff", "a") == "café \ufffd"


def test_a_context_has_a_limit_on_its_depth(tmp_path):
    os.makedirs(tmp_path / "context" / ("a/" * 101))
    assert "more than 100 levels deep" in refusal(tmp_path / "context")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
async def test_a_path_that_is_not_utf8_is_refused_and_such_a_skill_stops_nothing(client, home):
    (folder := home.skills_dir / os.fsdecode(b"caf\xe9")).mkdir(parents=True)
    (folder / "SKILL.md").write_text("Words.")
    with pytest.raises(UsageError, match=r"caf\\xe9 cannot be read as UTF-8"):
        await client.create(folder)
    assert [each.name for each in await client.harness().skills() if "caf" in each.name] == []


def test_a_setting_is_not_saved_over_a_value_of_another_kind(tmp_path):
    (path := tmp_path / "keys.toml").write_text('\nkeys = "a"')
    with pytest.raises(UsageError, match="line 2: keys must be a table"):
        save_toml_values(path, {("keys", "openai"): "b"})
    assert path.read_text() == '\nkeys = "a"'
