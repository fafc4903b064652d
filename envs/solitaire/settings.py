"""The settings of Marble Solitaire."""

from typing import Annotated, TypedDict

from marblegym.envs.core.boards import BOARDS
from marblegym.envs.core.settings import Option

_BOARDS = {name: name for name in BOARDS}
PUZZLES = {
    "cross": ".../.o./..ooo../...o.../...o.../.../...",
    "plus": ".../.o./...o.../.ooooo./...o.../.o./...",
    "fireplace": "ooo/ooo/..ooo../..o.o../......./.../...",
    "pyramid": ".../.o./..ooo../.ooooo./ooooooo/.../...",
    "arrow": ".o./ooo/.ooooo./...o.../...o.../ooo/ooo",
    "diamond": ".o./ooo/.ooooo./ooo.ooo/.ooooo./ooo/.o.",
}


class SolitaireSettings(TypedDict, total=False):
    board: Annotated[str, Option("cross33", "a board's name, or a drawing", "board", "board", _BOARDS)]
    lattice: Annotated[str | None, Option(None, '"hex" gives a drawn board six directions', "board")]
    empty: Annotated[str | None, Option(None, "the hole that starts empty, if not the board's", "start")]
    goal: Annotated[str | None, Option(None, 'where the last marble must end: a hole, or "any"')]
    start: Annotated[
        str | None, Option(None, "a puzzle's name or a position, for every game", "start", "puzzle", PUZZLES)
    ]
