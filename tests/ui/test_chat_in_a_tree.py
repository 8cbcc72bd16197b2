"""A chat among other agents: its checklist and questions, its relatives, and its share of the screen."""

from prime_tui.api import Options
from tests.support import Gate, Say, cell, until
from tests.support.agents import cast, requests_of, spawn


async def test_keys_go_to_the_siblings_and_the_parent_and_the_status_counts_who_needs_you(user, model):
    model.otherwise = cast(root=[spawn("one", "two", "three")], two=[cell("await ask_user('Which?')")])
    await user.type("go", "enter")
    await user.sees("1 needs you (ctrl+n)", "↓ 3 children")
    await user.press("down")
    await user.sees("Which?")
    await user.press("enter")
    await user.sees("go ▸ two", "waiting for your answer")
    assert "(ctrl+n)" not in user.screen
    await user.press("alt+pagedown")
    await user.sees("go ▸ three", "1 needs you (ctrl+n)")
    await user.press("alt+pagedown")
    await user.sees("go ▸ one")
    await user.press("alt+pageup")
    await user.sees("go ▸ three")
    await user.press("alt+up", "alt+up")
    await user.sees("↓ 3 children", "This agent has no parent.")


async def test_a_queued_prompt_moves_to_another_agent(user, model, session):
    model.otherwise = cast(root=[spawn("helper"), Say("Busy.", gate=Gate())], helper=["Ready."])
    await user.type("go", "enter")
    await user.sees("helper Ready.")
    await user.type("stays here", "tab")
    await user.type("write the docs", "tab")
    await user.sees("later   write the docs")
    await user.press("ctrl+p")
    await user.type("another agent", "enter")
    await user.sees("Move to which agent? write the docs")
    await user.press("escape", "right")
    await user.sees("Move to which agent? write the docs", "under go")
    await user.type("help", "enter")
    await user.sees("Moved to helper.")
    await until(lambda: "write the docs" in requests_of(model, "helper")[-1].said)
    view = await session.view()
    assert ([each.body.text for each in view.queue], view.info.queue_held) == (["stays here"], False)


async def test_the_conversation_keeps_16_of_24_rows_and_a_larger_screen_lists_the_steps(launch, session, model):
    steps = cell("plan.set(['Read it', 'Fix [b it', 'Test it', 'Ship it'])\nplan.done(1)")
    model.otherwise = cast(root=[steps, spawn("helper"), Say("Busy.", gate=Gate())])
    user = await launch((80, 24), session=session)
    await user.type("/heartbeat every 10m check the build", "enter")
    await user.type("/goal Make it pass.", "enter")
    await user.sees("↓ 1 child")
    for number in range(7):
        await user.type(f"then do {number}", "tab")
    await user.sees(
        "step 2 of 4 · Fix [b it", "goal  active · Make it pass.", "beat  every 10m", "later then do 0 +6 more"
    )
    await until(lambda: not user.app.notices.shown and user.chat.transcript.size.height >= 16)
    await user.press("up")
    await user.sees("3–7 of 7", "▸ later   then do 6")
    await user.press("escape", "ctrl+t")
    await user.sees("✓ Read it", "· Ship it", "check the build")
    await user.press("escape")
    await user.resize(120, 48)
    await user.sees("→ Fix [b it", "· Test it", "1–5 of 7")


async def test_a_question_and_a_plan_are_drawn_as_markdown_from_their_start(user, model):
    plan = "# The **plan**\n" + "\n".join(f"- step {n}." for n in range(70))
    model.will(cell(f"await ask_user('Use `pg`?', ['yes', 'no'], default='no')\nawait plan.propose({plan!r})"))
    await user.type("go", "enter")
    await user.sees("? Asks you │ Use pg? │ 1. yes │ 2. no (suggested)")
    await user.type("1", "enter")
    await user.sees("waiting for your review of its plan", "more lines")
    assert "│ The plan" in user.chat.transcript.text


async def test_a_long_name_stays_whole_in_a_narrow_header(launch, client, project, model, ask):
    name = "move-the-settings-from-json-to-toml"
    session = await client.create(project, Options(name=name))
    model.will("Done.")
    await ask(session)
    user = await launch((80, 24), session=session)
    await user.sees(f"▸ {name} ", "no sandbox", "ctx ")
