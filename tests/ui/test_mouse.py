from textual import events

from tests.support import Gate, Say, cell, until


async def drag(user, start, end):
    (x, y), (last_x, last_y) = await user.find(start), await user.find(end)
    user.mouse(events.MouseDown, x, y)
    for kind in (events.MouseMove, events.MouseUp):
        user.mouse(kind, last_x + len(end), last_y)
    await user.settle()


async def test_a_click_expands_a_cell_and_its_code_is_copied_without_the_margin(user, model, monkeypatch):
    model.will(cell("if True:\n    x = 'end'"), "Done.")
    await user.type("go", "enter")
    await user.sees("Done.", "enter send")
    await user.click("✓ py")
    await user.sees("│ if True:")
    monkeypatch.setenv("PATH", "")  # The machine's own clipboard is left alone.
    await drag(user, "│ if True:", "'end'")
    await user.press("ctrl+c")
    await until(lambda: user.app.clipboard == "if True:\n    x = 'end'")


async def test_text_is_copied_from_the_refinements_screen_and_its_tabs_are_clicked(user, run, monkeypatch):
    await run("rlm.harness.create_memory('clock', 'keep it frozen')")
    await user.press("ctrl+l")
    await user.click("In force")
    await user.sees("x remove", "keep it frozen")
    monkeypatch.setenv("PATH", "")
    await drag(user, "keep it frozen", "keep it frozen")
    await user.press("ctrl+c")
    await user.sees("x remove", "Sent to your terminal")
    assert user.app.clipboard == "keep it frozen"


async def test_completions_choices_the_queue_and_agents_are_clicked(user, model):
    model.will(Say("half way", gate=Gate()))
    await user.type("/th")
    await user.click("/thinking")
    await user.sees("┃ /thinking")
    await user.press("enter")
    await user.click("xhigh")
    await user.sees("thinking xhigh")
    await user.type("start", "enter")
    await user.sees("half")
    for text in ("one", "two"):
        await user.type(text, "tab")
    await user.sees("later   two")
    await user.click("later   one")
    await user.sees("▸ later   one")
    await user.press("escape", "left")
    await user.sees("● start")
    await user.click("● start", times=2)
    await user.sees("project ▸ start")
