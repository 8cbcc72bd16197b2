"""This session's ARC-AGI-3 game: look(), act(action, x=None, y=None) and reset() each return a Frame."""

from __future__ import annotations

import json
import os
import socket
from typing import Any

import numpy as np
from IPython.display import display
from PIL import Image

COLOURS = (
    *("white", "off-white", "light grey", "grey", "dark grey", "black", "magenta", "pink"),
    *("red", "blue", "light blue", "yellow", "orange", "maroon", "green", "purple"),
)
_SOCKET = os.path.abspath("game.sock")
_SECONDS = 120


class Frame:
    def __init__(self, reply: dict[str, Any]) -> None:
        self.animation = [np.array(each) for each in reply["grids"]]
        self.grid = self.animation[-1]
        self.state: str = reply["state"]
        self.levels_completed: int = reply["levels_completed"]
        self.levels: int = reply["levels"]
        self.available_actions: list[int] = reply["available_actions"]
        self.actions_left: int = reply["actions_left"]
        self._palette = np.array(reply["palette"], dtype=np.uint8)

    def image(self, scale: int = 8) -> Image.Image:
        return Image.fromarray(self._palette[self.grid].repeat(scale, axis=0).repeat(scale, axis=1))

    def show(self, scale: int = 8) -> None:
        display(self.image(scale))

    def changes(self, earlier: Frame) -> list[tuple[int, int, int, int]]:
        places = np.argwhere(self.grid != earlier.grid).tolist()
        return [(x, y, int(earlier.grid[y, x]), int(self.grid[y, x])) for y, x in places]

    def __repr__(self) -> str:
        levels = f"{self.levels_completed} of {self.levels} levels completed"
        return f"<{self.state}, {levels}, actions {self.available_actions}, {self.actions_left} left>"


def look() -> Frame:
    return _send({})


def act(action: int, x: int | None = None, y: int | None = None) -> Frame:
    point = {} if x is None or y is None else {"x": int(x), "y": int(y)}
    return _send({"action": int(action), **point})


def reset() -> Frame:
    return act(0)


def _send(request: dict[str, int]) -> Frame:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_SECONDS)
        connection.connect(os.path.relpath(_SOCKET))  # The whole path may be too long for a socket.
        connection.sendall(json.dumps(request).encode() + b"\n")
        reply = json.loads(connection.makefile().readline())
    if "error" in reply:
        raise ValueError(reply["error"])
    return Frame(reply)
