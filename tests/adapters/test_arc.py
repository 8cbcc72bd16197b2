import asyncio
import json
import os
import shutil
import signal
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


async def test_the_game_is_reached_from_another_folder(command, model):
    model.will(cell("import os; os.mkdir('notes'); os.chdir('notes')\nimport arc; arc.look()"), "No.", "No.")
    await command(*PLAY)
    assert model.last.results[0].startswith("<NOT_FINISHED, 0 of 2 levels")


async def test_the_toolkits_own_variable_cannot_take_an_offline_game_online(command, model):
    model.otherwise = "No."
    variables = {"OPERATION_MODE": "competition", "ARC_BASE_URL": model.url}
    status, out, _ = await command(*PLAY, env=os.environ | variables)
    assert (status, json.loads(out)["games"][0]["ending"]) == (0, "The agent gave up.")


async def test_a_win_that_the_toolkit_cannot_score_is_explained(command, model, tmp_path):
    games = shutil.copytree(GAMES, tmp_path / "games")
    (games / "walk/1/metadata.json").write_text('{"game_id": "walk-1", "title": "Walk", "baseline_actions": [2]}')
    model.will(cell(WALK), cell(WALK), "Won.")
    _, out, _ = await command("arc", "play", "--offline", str(games))
    assert "walk-1 counts as 0. The toolkit says: Human baseline actions size mismatch." in out


async def test_an_interrupted_command_says_how_many_games_its_score_covers(command, model, tmp_path):
    games = shutil.copytree(GAMES, tmp_path / "games")
    (games / "zzzz/1").mkdir(parents=True)
    (games / "zzzz/1/metadata.json").write_text('{"game_id": "zzzz-1", "title": "Never started"}')
    model.will(cell(WALK), cell("import time; time.sleep(100)"))
    process = await command.start("arc", "play", "--offline", str(games), "-j1")
    while len(model.requests) < 2 and process.returncode is None:  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    process.send_signal(signal.SIGINT)
    out, _ = await process.communicate()
    assert (process.returncode, b"by the toolkit, over 1 of 2 games" in out) == (130, True)
