import asyncio
import contextlib
import functools
import os
import tomllib

import pytest

from prime_tui.api import NoModel
from prime_tui.ui import clipboard
from prime_tui.ui.themes import load_palettes
from tests.support import cell, until


async def test_model_lists_what_the_servers_have_and_changes_it(user, model):
    await user.type("/model", "enter")
    await user.sees("resp/other")
    await user.type("resp oth", "enter")
    await user.sees("Model resp/other")
    model.will("ok")
    await user.type("go", "enter")
    await until(lambda: model.requests)
    assert (model.last.api, model.last.body["model"]) == ("openai-responses", "other")


async def test_new_starts_a_session_and_resume_returns_to_the_old_one(user, model, client):
    model.will("the old answer")
    await user.type("old work", "enter")
    await user.sees("the old answer")
    await user.type("/new", "enter")
    await user.sees("▸ new", "Say what you want done")
    await user.type("/resume", "enter")
    await user.sees("old-work")
    await user.press("enter")
    await user.sees("› old work", "the old answer")
    assert [each.name for each in await client.sessions()] == ["old-work"]


async def test_jobs_lists_tails_and_kills(user, model):
    model.will(cell("await bash('echo $((6*7)) ready; sleep 600', service=True)"), "started", "it died")
    await user.type("go", "enter")
    await user.sees("started", "● job 1")
    await user.type("/jobs", "enter")
    await user.sees("service", "42 ready")
    await user.press("x")
    await user.sees("killed")


async def test_the_palette_finds_commands_by_name(user):
    await user.press("ctrl+p")
    await user.sees("/copy")
    await user.type("thinks")
    await user.no_longer_sees("/copy")
    await user.sees("how hard the model thinks")
    await user.press("enter")
    await user.sees("Thinking", "xhigh")
    await user.press("escape", "ctrl+p")
    await user.type("beside this", "down", "enter")
    await user.sees("Agents ▸ project")
    await user.press("ctrl+p")
    await user.type("review refinements", "enter")
    await user.sees("In force")


async def test_copy_uses_a_native_tool_or_says_that_it_only_asked_the_terminal(user, model, tmp_path, monkeypatch):
    model.will("the **answer**")
    await user.type("go", "enter")
    await user.sees("the answer", "enter send")
    (tools := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tools))
    await user.type("/copy", "enter")
    await user.sees("Sent to your terminal")
    assert user.app.clipboard == "the **answer**"
    (tools / "pbcopy").write_text(f"#!/bin/sh\n/bin/cat > {tmp_path}/copied")
    (tools / "pbcopy").chmod(0o755)
    assert await clipboard.copy("text", pytest.fail) == "Copied."
    assert (tmp_path / "copied").read_text() == "text"


def test_the_shipped_themes_load_and_one_is_light(tmp_path):
    palettes, problems = load_palettes(tmp_path)
    assert (len(palettes) >= 3, problems) == (True, [])
    assert {palette.textual_theme("x").dark for palette in palettes.values()} == {True, False}


async def test_a_users_theme_reloads_as_it_is_saved_and_a_mistake_is_named(user, home):
    path = home.themes_dir / "mine.toml"

    def save(background):
        path.write_text(f'foreground = "white"\naccent = "cyan"\nbackground = "{background}"')

    await until(home.themes_dir.exists)
    # The watcher starts at some moment after the first paint, so save until it has noticed.
    for _ in range(60):
        save("#101010")
        with contextlib.suppress(AssertionError):
            await until(lambda: "mine" in user.app.themes.palettes, seconds=0.5)
            break
    await user.type("/theme mine", "enter")
    await until(lambda: user.chat.styles.background.hex == "#101010")
    save("#202020")
    await until(lambda: user.chat.styles.background.hex == "#202020")
    save("blurple")
    await user.sees("must be a colour")
    assert user.chat.styles.background.hex == "#202020"
    assert tomllib.loads(home.config_file.read_text())["theme"] == "mine"


async def test_the_first_run_asks_for_a_server_tests_it_and_saves_it_safely(launch, client, home, project, model):
    home.config_file.unlink()
    with pytest.raises(NoModel):
        await client.create(project)
    model.key = "the-servers-key"
    model.will("OK", "hello there")
    user = await launch(reopen=functools.partial(client.create, project), text="hi")
    await user.sees("Welcome")
    await user.type("local", "enter")
    await user.sees("The server's address")
    await user.type("not an address", "enter")
    await user.sees("That is not an address")
    await user.type(model.url.removeprefix("http://"), "enter")
    await user.sees("Your API key")
    await user.type("the-servers-key")
    await user.sees("•" * len("the-servers-key"))
    assert "the-servers-key" not in user.screen
    await user.press("enter")
    await user.sees("Which model?")
    await user.type("other", "enter")
    await user.sees("context window")
    await user.type("32,768", "enter")
    await user.sees("hello there")
    config = tomllib.loads(home.config_file.read_text())
    assert (config["model"], config["providers"]["local"]["models"]) == (
        "local/other",
        {"other": {"context_window": 32768}},
    )
    assert "the-servers-key" not in home.config_file.read_text()
    assert os.stat(home.keys_file).st_mode & 0o077 == 0


async def test_login_does_not_save_a_refused_key(user, home, model):
    model.key = "the-right-key"
    await user.type("/login", "enter")
    await user.sees("Connect a model")
    await user.type("resp", "enter")
    await user.sees("Your API key for resp")
    await user.type("the-wrong-key", "enter")
    await user.sees("refused the key")
    assert not home.keys_file.exists()


async def test_a_prompt_typed_straight_after_new_goes_to_the_new_session(user, model, client):
    model.will("ok")
    for line in ("/new second", "hello"):
        user.chat.prompt.fill(line)
        user.chat.prompt.action_submit()
    await user.sees("▸ second", "› hello")
    assert [each.name for each in await client.sessions()] == ["second"]


async def test_what_is_typed_while_a_chat_opens_goes_to_that_chat(user, client, monkeypatch):
    reached, may_go_on, create = asyncio.Event(), asyncio.Event(), client.create

    async def slow_create(*arguments):
        reached.set()
        await may_go_on.wait()
        return await create(*arguments)

    monkeypatch.setattr(client, "create", slow_create)
    user.strike(*"/new second", "enter")
    await reached.wait()
    user.strike(*"hello")
    user.app.call_later(may_go_on.set)
    await user.sees("▸ second", "┃ hello")


async def test_a_session_whose_directory_is_gone_asks_where_it_should_work(launch, session, model, ask, project):
    model.will(
        "Done here.", cell("import os; print('in', os.path.basename(os.getcwd()))"), lambda seen: seen.results[-1]
    )
    await ask(session)
    await session.let_go()
    moved = project.rename(project.with_name("moved"))
    user = await launch(session=session, is_return=True)
    await user.sees("work now?")
    await user.type(f"{project.parent}/nowhere", "enter")
    await user.sees("nowhere")
    await user.type(str(moved), "enter")
    await user.sees("Done here.")
    await user.type("where?", "enter")
    await user.sees("in moved")


async def test_model_shows_window_and_price_and_connects_a_preset(user, home, model):
    model.models = {"main": {"context_length": 131_072, "pricing": {"prompt": "0.000003", "completion": "0.000015"}}}
    await user.type("/model", "enter")
    await user.sees("131k · $3.00 in, $15.00 out")
    await user.type("vllm/", "enter")
    await user.sees("http://localhost:8000/v1")
    model.will("OK")
    await user.press("end", "ctrl+u")
    await user.type(model.url, "enter")
    await user.sees("Model vllm/main")
    assert tomllib.loads(home.config_file.read_text())["providers"]["vllm"] == {"base_url": f"{model.url}/v1"}


async def test_context_and_usage_say_where_the_tokens_went(user, model):
    model.will(cell("print('x ' * 9000)"), "first answer", "second answer")
    await user.type("go", "enter")
    await user.sees("first answer")
    await user.type("/context", "enter")
    await user.sees("Compacts at 250,000", "cell output", "largest outputs")
    await user.press("escape")
    await user.type("/model chat/other", "enter")
    await user.sees("Model chat/other")
    await user.type("go", "enter")
    await user.sees("second answer")
    await user.type("/usage", "enter")
    await user.sees("cache misses", "a change of model")
