import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from prime_tui.api import Client, Options, session_bundle
from prime_tui.core.commands import MoveTo
from prime_tui.core.events import Compact
from prime_tui.interop import jsonl, markdown_html
from prime_tui.interop.importing import import_file
from prime_tui.support.errors import UsageError
from tests.support import APIS, cell
from tests.support.agents import cast, spawn

HOSTILE = "<script>document.title='ran'</script> <img src=x onerror=\"document.title='ran'\"> [a](javascript:alert(1)) [b](https://example.com)"


def message(key, parent, role, content, **more):
    return {"type": "message", "id": key, "parentId": parent, "message": {"role": role, "content": content, **more}}


@pytest.fixture
def pi_file(project):
    usage = {"input": 10, "output": 5, "cacheRead": 100, "cacheWrite": 1}
    call = {"type": "toolCall", "id": "call|1", "name": "read", "arguments": {"path": "a.py"}}
    lines = [
        {"type": "session", "id": "abc", "cwd": str(project), "timestamp": "2026-01-02T03:04:05.000Z", "version": 3},
        message("1", None, "user", "the folded question"),
        message(
            "2",
            "1",
            "assistant",
            [{"type": "thinking", "thinking": "hm"}, call],
            provider="p",
            model="m",
            usage=usage,
            stopReason="toolUse",
        ),
        message(
            "3",
            "2",
            "toolResult",
            [{"type": "text", "text": "file body"}],
            toolCallId="call|1",
            toolName="read",
            isError=False,
        ),
        message("4", "3", "assistant", [], stopReason="aborted"),
        message("5", "4", "user", "an abandoned okapi"),
        {"type": "from_the_future", "id": "6", "parentId": "4"},
        message("7", "6", "bashExecution", None, command="ls", output="listing"),
        {"type": "compaction", "id": "8", "parentId": "7", "summary": "their summary", "firstKeptEntryId": "2"},
        {"type": "session_info", "id": "9", "parentId": "8", "name": "from pi"},
    ]
    path = project / "pi.jsonl"
    path.write_text("\n".join(map(json.dumps, lines)) + '\n{"type": "mess')
    return path


@pytest.mark.parametrize("provider", APIS)
async def test_a_pi_session_is_imported_once_and_continued_on_any_provider(client, pi_file, model, ask, provider):
    result = await import_file(client, pi_file)
    assert (result.session.name, result.skipped, (await import_file(client, pi_file)).events) == ("from pi", 2, 0)
    session = await client.resume("from pi", Options(model=f"{provider}/main"))
    assert (await session.spend()).usage.total == 116
    assert [hit.line for _, hit in await client.search("okapi")] == ["an abandoned okapi"]
    model.will("continued")
    assert (await ask(session)).text == "continued"
    sent = str(model.last.body)
    assert [each in sent for each in ("their summary", "file body", "listing", "okapi", "folded question")] == [
        True,
        True,
        True,
        False,
        False,
    ]


async def test_a_file_with_no_version_is_a_plain_sequence(client, project, model, ask):
    said = [{"type": "message", "message": {"role": "user", "content": text}} for text in ("dropped", "kept")]
    lines = [
        {"type": "session", "id": "old", "cwd": "/gone"},
        *said,
        {"type": "compaction", "summary": "s", "firstKeptEntryIndex": 2},
    ]
    (project / "old.jsonl").write_bytes("\r\n".join(map(json.dumps, lines)).encode("utf-16"))
    imported = await import_file(client, project / "old.jsonl")
    model.will("ok")
    await ask(await client.resume(imported.session.id, cwd=project))
    assert ("kept" in model.last.said, "dropped" in model.last.said) == (True, False)


@pytest.mark.parametrize("content", ["", "hello", '{"type": "other"}', "[1]", '{"type": "session", "id": "x"}'])
async def test_a_file_that_is_no_session_is_refused_by_name(client, project, content):
    (project / "odd.jsonl").write_text(content)
    with pytest.raises(UsageError, match=r"Cannot import .*odd\.jsonl"):
        await import_file(client, project / "odd.jsonl")


@pytest.mark.parametrize(
    ("version", "cause"), [(jsonl.VERSION, "only 2 lines damaged"), (99, "its format version is 99")]
)
async def test_an_export_that_cannot_be_read_is_refused_with_the_cause(client, project, version, cause):
    (project / "odd.jsonl").write_text(json.dumps({"type": jsonl.FORMAT, "version": version}) + "\n{torn\n[1]\n")
    with pytest.raises(UsageError, match=cause):
        await import_file(client, project / "odd.jsonl")


@pytest.fixture
async def agents(client, session, model, ask):
    model.otherwise = cast(root=[spawn("kid"), cell(f"print({HOSTILE!r} * 40)", text=HOSTILE)])
    await ask(session, HOSTILE)
    await ask(session, "left behind")
    left = next(event.id for event in (await session.view()).events if getattr(event.body, "text", "") == "left behind")
    await session.past.label(left, "a label")
    await session.past.move(MoveTo(left))
    await session.command(Compact())
    await session.result()
    info = await session.info()
    return await client.store.read(lambda db: session_bundle.read_bundle(db, info))


async def test_jsonl_imports_back_the_same(agents, home, tmp_path):
    (path := tmp_path / "tree.jsonl").write_text("".join(jsonl.write(agents)))
    async with Client.open(replace(home, data_dir=tmp_path / "other")) as other:
        imported = await import_file(other, path)
        again = await other.store.read(lambda db: session_bundle.read_bundle(db, imported.session))
    assert (len(again), imported.skipped, "".join(jsonl.write(again))) == (2, 0, path.read_text())


def test_markdown_quotes_whatever_a_viewer_would_run(agents):
    text = "".join(markdown_html.markdown(agents))
    assert "▸ kid" in text
    assert all(
        text[:place].count("```") % 2
        for place in range(len(text))
        if text.startswith("<script>", place) and text[place - 1] != "\\"
    )


def test_the_html_page_holds_text_as_text(agents):
    page = "".join(markdown_html.page(agents))
    assert [
        each in page
        for each in ("<script", "<img src=x", 'href="javascript', "<details>", 'href="https://example.com"')
    ] == [False, False, False, True, True]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_real_browser_runs_nothing_in_the_page(agents, tmp_path):
    (tmp_path / "page.html").write_text("".join(markdown_html.page(agents)))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
    argv = [
        "chromium",
        *flags.split(),
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
    ]
    dom = subprocess.run(
        [*argv, (tmp_path / "page.html").as_uri()], capture_output=True, text=True, check=True, timeout=100
    ).stdout
    assert ("<title>ran" in dom, "kid done" in dom, "&lt;script&gt;" in dom) == (False, True, True)


@pytest.mark.parametrize("query", ["错误", "发生错误了", "foo_bar.baz(", "->", "CAFE", "refr", '"AND', "NEAR(a"])
async def test_any_typed_text_is_a_query(client, session, model, ask, query):
    model.will('这里发生错误了。x = foo_bar.baz() -> café refresh "and" near(a)')
    await ask(session, "go")
    assert [info.name for info, _ in await client.search(query)] == ["go"]
    assert await client.search("误错") == await client.search("\0 * ^") == []


async def test_the_commands_search_export_and_import(command, pi_file, tmp_path):
    status, out, err = await command("import", str(pi_file), "--name", "theirs")
    assert (status, "Skipped 2 lines. The first is line 7: the type 'from_the_future'" in err) == (0, True)
    assert json.loads((await command("search", "okapi", "--json"))[1])[0]["session"] == out.strip()
    await command("export", "theirs", "-o", str(tmp_path / "a.html"))
    assert (tmp_path / "a.html").read_text().startswith("<!doctype html>")
