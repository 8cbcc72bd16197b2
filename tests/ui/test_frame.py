import pytest

from tests.support import Gate, Say
from tests.support.agents import cast, spawn


async def test_a_notice_covers_nothing_and_goes_by_itself(launch, session, model):
    model.will(Say("half way", gate=Gate()))
    user = await launch((80, 24), session=session, text="go")
    await user.sees("half", "writing")
    user.app.notices.post("a long notice " * 9 + "END", seconds=600)
    user.app.notices.post("a brief one", seconds=0.01)
    await user.sees("END", "half", "writing", "enter steer")
    await user.no_longer_sees("a brief one")
    await user.press("?")
    await user.sees("Keys and commands", "END")


async def test_no_color_paints_no_colour_and_still_shows_the_cursor_and_what_is_muted(launch, session, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    user = await launch(session=session)
    await user.sees("enter send")
    styles = [segment.style for strip in user.strips for segment in strip if segment.style]
    assert all(colour is None or colour.is_default for each in styles for colour in (each.color, each.bgcolor))
    assert any(each.reverse for each in styles)
    assert {segment.text.strip(" ·") for segment in user.strips[-1] if segment.style.dim} >= {"send", "agents"}


@pytest.mark.parametrize(("network", "shown"), [(True, "sandbox ro+net ·"), (False, "sandbox ro ·")])
async def test_a_read_only_agents_header_says_if_the_network_is_on(launch, client, session, configure, network, shown):
    configure({"sandbox.network": network})
    await client.store.write(lambda db: db.sessions.update(session.id, read_only=True))
    user = await launch(session=session)
    await user.sees(shown)


async def test_a_narrow_chat_names_its_children_before_it_says_what_they_do(launch, session, model):
    names = ("parser", "printer", "checker", "reviewer")
    model.otherwise = cast(root=[spawn(*names)])
    user = await launch((80, 24), session=session, text="go")
    await user.sees("root done", "↓ 4 children")
    assert all(name in user.screen.splitlines()[-2] for name in names)
