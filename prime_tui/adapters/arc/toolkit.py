"""What runs in the games' own process. Only here is the toolkit imported, since it loads any .env that it finds."""

import logging
import os
import signal
import sys
from dataclasses import dataclass
from typing import Any

from prime_tui.support.errors import UsageError, suggest

_RESET, _CLICK, _SIDE = 0, 6, 64


@dataclass
class _Game:
    environment: Any
    frame: Any
    actions_left: int


class _Arcade:
    def __init__(self, folder: str, is_offline: bool) -> None:
        import arc_agi
        from arc_agi.rendering import COLOR_MAP

        logging.disable(logging.INFO)
        mode = arc_agi.OperationMode.OFFLINE if is_offline else arc_agi.OperationMode.NORMAL
        os.environ["OPERATION_MODE"] = mode.value  # The user's value would override ours, and could submit a scorecard.
        self.toolkit = arc_agi.Arcade(operation_mode=mode, environments_dir=folder, logger=logging.getLogger("arc"))
        self.palette = [list(bytes.fromhex(COLOR_MAP[number][1:7])) for number in sorted(COLOR_MAP)]
        self.games: dict[str, _Game] = {}


_arcade: _Arcade


def start(scratch: str, folder: str, is_offline: bool, wanted: list[str]) -> list[str]:
    """Returns the whole ids of the wanted games, or of all."""
    global _arcade
    os.chdir(scratch)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The scorecard is still wanted after Ctrl+C.
    sys.stdout = sys.stderr
    _arcade = _Arcade(folder, is_offline)
    known = {each.game_id.partition("-")[0]: each.game_id for each in _arcade.toolkit.get_environments()}
    if not known:
        raise UsageError(f"{folder} has no games: none of its folders holds a metadata.json.")
    for name in wanted:
        if name not in (*known, *known.values()):
            raise UsageError(f"There is no game {name!r}.{suggest(name, known)}")
    return list(dict.fromkeys(known.get(name, name) for name in wanted or sorted(known)))


def open_game(game_id: str, max_actions: int) -> None:
    os.environ["ONLY_RESET_LEVELS"] = "false"  # The scorecard begins a run at a full reset.
    try:
        environment = _arcade.toolkit.make(game_id)
    finally:
        os.environ["ONLY_RESET_LEVELS"] = "true"  # Two resets in a row would begin another, and only the best counts.
    if environment is None or environment.observation_space is None:
        raise UsageError(f"The toolkit could not start {game_id}.")
    _arcade.games[game_id] = _Game(environment, environment.observation_space, max_actions)


def respond(game_id: str, request: dict[str, Any]) -> dict[str, Any]:
    """To a request of the skill's. One without an action only looks."""
    from arcengine import GameAction

    game = _arcade.games[game_id]
    if (action := request.get("action")) is not None:
        point: dict[str, object] = {key: request[key] for key in ("x", "y") if key in request}
        if problem := _objection(game, action, point):
            return {"error": f"{problem} No action was spent."}
        game.actions_left -= 1
        if (frame := game.environment.step(GameAction.from_id(action), data=point)) is None or not frame.frame:
            return {"error": "The game failed on that action."}
        game.frame = frame
    return {
        "grids": [each.tolist() for each in game.frame.frame],
        "state": game.frame.state.name,
        "levels_completed": game.frame.levels_completed,
        "levels": game.frame.win_levels,
        "available_actions": game.frame.available_actions,
        "actions_left": game.actions_left,
        "palette": _arcade.palette,
    }


def scorecard() -> dict[str, Any]:
    card = _arcade.toolkit.close_scorecard()
    return dict(card.model_dump(mode="json", exclude={"api_key"})) if card else {}


def _objection(game: _Game, action: object, point: dict[str, object]) -> str:
    state = game.frame.state.name
    if state == "WIN":
        return "You have won this game."
    if game.actions_left <= 0:
        return "You have no actions left."
    if state == "GAME_OVER" and action != _RESET:
        return "The game is over. arc.reset() starts the level again."
    if type(action) is not int or action not in (_RESET, *game.frame.available_actions):
        return f"This game's actions are {game.frame.available_actions}."
    if action == _CLICK and not (len(point) == 2 and all(each in range(_SIDE) for each in point.values())):
        return f"Action {_CLICK} needs x and y, from 0 to {_SIDE - 1}."
    return ""
