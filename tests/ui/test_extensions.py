async def test_own_commands_complete_and_reload_and_a_status_item_shows(launch, session, home, model):
    user = await launch(session=session)
    for folder, name, text in [
        (
            "commands",
            "haiku.md",
            "---\ndescription: Write a haiku\nargument-hint: TOPIC\ntools: Read\n---\nA haiku on $1.",
        ),
        (
            "extensions",
            "sky.py",
            "from prime_tui.extensions import status\n@status\ndef sky(session): return '[b]rain'",
        ),
    ]:
        (home.config_dir / folder).mkdir()
        (home.config_dir / folder / name).write_text(text)
    await user.sees("[b]rain")
    await user.type("/hai")
    await user.sees("TOPIC · Write a haiku")
    await user.press("tab")
    model.will("Old pond.")
    await user.type("frogs", "enter")
    await user.sees("expanded /haiku", "Old pond.")
    assert "A haiku on frogs." in model.last.said
    await user.type("/extensions", "enter")
    await user.sees("extension sky", "a status item", "Its `tools` is not enforced")
