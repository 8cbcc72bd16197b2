from prime_tui.api import Options
from prime_tui.core.events import UserMessage
from tests.harness.test_skills import folder
from tests.support import bodies


async def test_what_is_typed_on_the_opening_screen_reaches_the_prompt_after_the_command_lines(launch, session, model):
    model.otherwise = lambda _: "ok"
    user = await launch(session=session, text="first", typed_ahead=[*"secondx", "backspace", "enter", *"a draft"])
    await user.sees("› first", "› second", "┃ a draft")
    assert user.screen.index("› first") < user.screen.index("› second")


async def test_what_is_typed_before_a_list_opens_is_not_taken_for_its_keys(launch):
    user = await launch(lists_agents=True, typed_ahead="n")
    await user.sees("No agents here")


async def test_trust_is_asked_once_and_what_was_typed_goes_to_the_trusted_session(launch, client, project, model):
    folder(project / ".agents/skills")
    model.will("hello")
    untrusted = await client.create(project)
    user = await launch(session=untrusted, reopen=lambda: client.create(project), typed_ahead=[*"hi", "enter", *"and"])
    await user.sees("It has 1 skill in .agents/skills")
    user.chat._typed_at = 0  # The typing has paused.
    await user.press("y")
    await user.sees("hello", "┃ and")
    assert "Review code" in model.last.said
    assert await bodies(untrusted, UserMessage) == []
    assert (await (await client.create(project, Options())).setup()).settings.trust_project
