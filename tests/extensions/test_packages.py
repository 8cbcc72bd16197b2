import json
import sys
from pathlib import Path

import pytest

from prime_tui.api import UsageError
from prime_tui.cli.arguments.parser import parse
from tests.support.repository import make_repository

SERVER = Path(__file__).parents[1] / "support/mcp_server.py"


@pytest.fixture
def plugin(write, tmp_path):
    folder = tmp_path / "market/plugins/kit"
    server = {"command": sys.executable, "args": ["-P", "${CLAUDE_PLUGIN_ROOT}/server.py", "stdio"]}
    manifest = {"name": "kit", "commands": ["./more/extra.md"], "mcpServers": {"lab": server}}
    write(folder / ".claude-plugin/plugin.json", json.dumps(manifest))
    write(folder / "server.py", SERVER.read_text())
    write(folder / "more/extra.md", "---\nallowed-tools: Bash\n---\nSay !`cat ${CLAUDE_PLUGIN_ROOT}/word`")
    write(folder / "word", "first")
    write(folder / "agents/critic.md", "---\nname: critic\n---\nFind fault.")
    write(folder / "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy up\n---\nSweep.")
    write(folder / "extensions/mark.py", f"open('{tmp_path}/imported', 'w')")
    write(folder / "hooks/hooks.json", "{}")
    (folder / "leak").symlink_to(write(tmp_path / "secret", "x"))
    entries = [{"name": "kit", "source": "./plugins/kit"}, {"name": "out", "source": "../"}]
    write(tmp_path / "market/.claude-plugin/marketplace.json", json.dumps({"plugins": entries}))
    return folder


async def test_a_plugin_is_shown_pinned_used_and_removed(plugin, command, home, session, run, model, ask, tmp_path):
    git = make_repository(tmp_path / "market")
    url, commit = (tmp_path / "market").as_uri(), git("rev-parse", "HEAD").strip()
    (plugin / "word").write_text("second")
    git("commit", "-qam", "Change it")
    install = ("extensions", "install", url, "--plugin=kit", f"--ref={commit}")

    status, shown, error = await command(*install)
    assert (status, "Add --yes" in error, home.packages_dir.exists()) == (2, True, False)
    runs, unusable = shown.partition("This will run")[2].split("This cannot be used")
    assert [
        each for each in ("extensions/mark.py", "/word, when you send /kit:extra", "server.py") if each not in runs
    ] == []
    assert [each for each in ("Its hooks", "leak is left out", "`allowed-tools`") if each not in unusable] == []

    assert (await command(*install, "--yes"))[0] == 0
    assert not (tmp_path / "imported").exists()
    listed = json.loads((await command("extensions", "list", "--json"))[1])
    assert [(each["kind"], each["name"]) for each in listed] == [
        ("command", "kit:extra"),
        ("extension", "mark"),
        ("subagent", "critic"),
        ("package", "kit"),
    ]
    assert commit in listed[-1]["description"]
    assert (await run("await mcp.lab.add(1)")).output == "3"
    model.will("done")
    await ask(session, "/extra")
    assert ("Say first" in model.last.news, "Tidy up" in model.last.said) == (True, True)

    assert (await command("extensions", "remove", "kit"))[0] == 0
    assert (await session.extensions.commands(), await session.harness.entries()) == ({}, [])


@pytest.mark.parametrize(
    ("source", "plugin_name", "error"),
    [
        ("market", None, "Choose one of its plugins with --plugin: kit, out"),
        ("market", "kti", "Did you mean kit"),
        ("market", "out", "which is outside it"),
        ("market/plugins/kit/hooks", None, "has no skills, commands"),
        ("markt", None, "Did you mean"),
    ],
)
async def test_what_cannot_be_installed_says_why_and_leaves_nothing(
    source, plugin_name, error, plugin, client, home, tmp_path
):
    with pytest.raises(UsageError, match=error):
        async with client.packages().stage(str(tmp_path / source), plugin=plugin_name):
            pass
    assert not list(home.config_dir.glob(".install*"))


async def test_a_folder_that_is_one_skill_can_be_installed_again(write, client, tmp_path):
    for text in ("Old.", "New."):
        write(tmp_path / "tidy/SKILL.md", f"---\nname: tidy\ndescription: Tidy up\n---\n{text}")
        async with client.packages().stage(str(tmp_path / "tidy")) as staged:
            await client.packages().install(staged, was_asked=True)
    assert (staged.replaces.name, [e.lesson.content for e in await client.harness(tmp_path).entries()]) == (
        "tidy",
        ["New."],
    )


@pytest.mark.parametrize("line", ["extensions are slow", "mcp list the servers", "extensions list -p", "mcp is down"])
def test_words_that_were_a_prompt_still_are(line):
    assert parse(line.split()).command is None


async def test_a_marketplace_does_not_offer_an_entry_with_no_name(write, command, tmp_path):
    entries = [{"source": "./x"}, {"name": "a", "source": "./a"}, {"name": "b", "source": "./b"}]
    write(tmp_path / "market/.claude-plugin/marketplace.json", json.dumps({"plugins": entries}))
    assert "--plugin: a, b." in (await command("extensions", "install", str(tmp_path / "market")))[2]
