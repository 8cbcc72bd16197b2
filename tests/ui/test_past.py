from prime_tui.core.events import UserMessage
from tests.support import cell, until


async def say(user, model, text, *replies):
    model.will(*replies)
    await user.type(text, "enter")
    await user.sees(replies[-1])
    await user.no_longer_sees("enter steer")


async def test_a_rewind_from_the_keyboard_brings_back_a_deleted_file_and_an_old_value(
    user, model, project, configure, home
):
    configure({"checkpoints.enabled": True})
    (project / "precious.txt").write_text("gold")
    await say(user, model, "set it", cell("x = 'old'"), "it is set")
    await say(user, model, "wreck it", cell("x = 'new'\n!rm precious.txt"), "it is wrecked")
    await until(lambda: len(list(home.data_dir.glob("sessions/*/snapshots/pinned/*"))) == 2)
    await user.type("/diff", "enter")
    await user.press("enter")
    await user.sees("− gold")
    await user.press("escape", "escape")
    await user.type("/rewind", "enter")
    await user.sees("› set it", "✓ it is set", "go there")
    await user.press("enter")
    await user.sees("Go to: wreck it", "bring back precious.txt")
    await user.press("f", "v", "enter")
    await user.sees("moved here, with files and variables", "┃ wreck it")
    assert ((project / "precious.txt").read_text(), "it is wrecked" in user.screen) == ("gold", False)
    await say(user, model, " gently", cell("x"), "looked")
    assert (model.last.results[-1], "wreck it gently" in model.last.said) == ("'old'", True)
    await user.type("/tree", "enter")
    await user.sees("╎ › wreck it", "╎ ↶ left this branch", "▸ ✓ looked", "you are here")


async def test_the_tree_is_labelled_searched_and_forked(user, model):
    await say(user, model, "first idea", "reply one")
    await say(user, model, "second idea", "reply two")
    await user.type("/tree", "enter")
    await user.sees("go there")
    await user.press("up", "l")
    await user.sees("Label")
    await user.type("promising", "enter")
    await user.sees("[promising] second idea")
    await user.press("slash")
    await user.type("promis", "enter")
    await user.no_longer_sees("✓ reply two")
    await user.press("f")
    await user.sees("Forked from first-idea", "┃ second idea", "› first idea")


async def test_the_chat_shows_what_was_folded_and_opens_it(user, model):
    await say(user, model, "work", cell("print('x' * 9000)"), "worked")
    model.will("the gist of it")
    await user.type("/compact", "enter")
    await user.sees("≡ Compacted", "› work")
    await user.press("ctrl+o")
    await user.sees("the gist of it")


async def test_a_search_in_the_agents_view_opens_the_chat_at_the_hit(user, client, project):
    other = await client.create(project)

    def fill(db):
        db.sessions.update(other.id, updated=1)
        for number in range(600):
            db.events.append(other.id, UserMessage("a needle here" if number == 100 else f"hay {number}."))

    await client._store.write(fill)
    await user.press("left")
    await user.sees("Agents")
    await user.press("slash")
    await user.type("needle", "enter")
    await user.sees("a needle here")
    await user.press("enter")
    await user.sees("› a needle here", "› hay 101.", "scrolled back")
