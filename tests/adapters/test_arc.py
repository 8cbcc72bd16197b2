import json
from pathlib import Path

from tests.support import cell

GAMES = Path(__file__).with_name("games")
PLAY = ("arc", "play", "--offline", str(GAMES), "--json")
WALK = """
import arc, numpy
frame = arc.look()
frame.show()
column = lambda colour: numpy.argwhere(frame.grid == arc.COLOURS.index(colour))[0][1]
for _ in range((column("yellow") - column("blue")) // 8):
    frame = arc.act(4)
frame
"""


async def test_a_scripted_player_finishes_a_level_and_the_scorecard_agrees(command, model):
    model.will(cell(f"import os; os.listdir({str(GAMES)!r})"), cell(WALK), "One level is enough.", "It is.")
    status, out, _ = await command(*PLAY)
    assert "arc.act(6, x=12, y=40)" in model.requests[0].said
    assert model.last.results[0] == "[]"
    assert model.last.results[1].endswith("<NOT_FINISHED, 1 of 2 levels completed, actions [3, 4], 998 left>")
    assert len(model.last.texts("image")) == 1
    outcome = json.loads(out)
    [card] = outcome["scorecard"]["environments"]
    assert (status, card["id"], card["levels_completed"], card["actions"]) == (0, "walk-1", 1, 2)
    assert 0 < outcome["scorecard"]["score"] < 100
    assert outcome["games"][0]["ending"] == "The agent gave up."


async def test_a_win_and_what_a_game_refuses(command, model):
    tries = ["arc.act(1)", "arc.act(3); arc.act(3); arc.act(4)", "arc.reset(); arc.reset()"]
    model.will(*(cell(f"import arc; {each}") for each in tries), cell(WALK), cell(WALK), cell("arc.reset()"), "Won.")
    status, out, _ = await command(*PLAY[:-1], "--games=walk")
    said = model.last.results
    assert ["actions are [3, 4]" in said[0], "game is over" in said[1], "You have won" in said[5]] == [True] * 3
    name, score, levels, actions, *_, ending = out.splitlines()[1].split()
    assert (status, name, levels, actions, ending) == (0, "walk-1", "2", "10", "Won.")
    assert float(score) < 100  # Two resets in a row must not start a clean run.


async def test_the_limits_end_a_game(command, model):
    model.otherwise = lambda seen: (
        cell(f"import arc; arc.reset(), {len(seen.results)}") if len(seen.results) < 9 else "No."
    )
    outcome = json.loads((await command(*PLAY, "--max-actions=2"))[1])
    assert (outcome["games"][0]["ending"], "no actions left" in model.last.results[2]) == (
        "Used all its actions.",
        True,
    )
    outcome = json.loads((await command(*PLAY, "--budget-tokens=8k"))[1])
    assert (outcome["games"][0]["ending"], outcome["games"][0]["tokens"] <= 8000) == (
        "Spent its share of the budget.",
        True,
    )
    assert await command(*PLAY, "--games=wlak") == (2, "", "prime-tui: There is no game 'wlak'. Did you mean walk?\n")
