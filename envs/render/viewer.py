"""A game as text, and the `Viewer` that serves an env's three render modes."""

import warnings
from typing import Any

import numpy as np

from marblegym.envs.core.arrays import Array, GameArray, GameRow
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import require
from marblegym.envs.support.text import one_of

RENDER_MODES = ("human", "ansi", "rgb_array")
FRAMES_PER_SECOND = 4


def diagram(rules: Rules, game: GameRow) -> list[str]:
    """The board with its coordinates. On a hex board a letter names the line that slants down to the left."""
    board = rules.board
    is_slanted = board.lattice == "hex"

    def place(row: int, column: int) -> tuple[int, int]:
        """The row, and the place in its line of text."""
        return row, (2 * column - row if is_slanted else 2 * column)

    pieces = rules.notation.pieces(game)
    characters = {place(row, column): pieces[hole] for hole, (row, column) in enumerate(board.cells)}
    for column in {column for _, column in board.cells}:
        top = min(row for row, other in board.cells if other == column) if is_slanted else 0
        characters[place(top - 1, column)] = chr(ord("a") + column)
    left = min(x for _, x in characters)
    right = max(x for _, x in characters)
    lines = []
    for row in range(-1, board.shape[0]):  # row -1 has only letters
        number = str(row + 1) if row >= 0 else ""
        text = "".join(characters.get((row, x), " ") for x in range(left, right + 1))
        lines.append(f"{number:>2} {text.rstrip()}")
    return lines


def render_text(rules: Rules, game: GameRow) -> str:
    caption = rules.notation.caption(game)
    if game["last_action"] >= 0:
        caption += f" (last: {rules.notation.move_names[game['last_action']]})"
    return "\n".join([*diagram(rules, game), caption, ""])


def understood(rules: Rules, games: GameArray) -> str:
    """The board, the goal and the first of `games`, as they were read. It can be pasted back."""
    which = "" if len(games) == 1 else f"{len(games):,} positions, beginning with this one, on "
    return "\n".join([f"Read as {which}{rules.notation.summary()}:", render_text(rules, games[0])])


def render_metadata() -> dict[str, Any]:
    return {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}


class Viewer:
    def __init__(self, mode: str | None) -> None:
        self.mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)
        self._clock: Any = None  # set while a window is open
        if mode == "human":
            require("window", "render_mode='human'")

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_clock": None}

    def render(
        self, rules: Rules, game: GameRow, fps: float | None = FRAMES_PER_SECOND
    ) -> str | Array | None:
        """A window shows at most `fps` frames a second; 0 or None sets no limit."""
        if self.mode is None:
            warnings.warn("render() needs a render_mode, given when the env is made", stacklevel=4)
            return None
        if self.mode == "ansi":
            return render_text(rules, game)
        from marblegym.envs.render.picture import render_picture  # Pillow would slow every start-up

        frame = np.array(render_picture(rules, game))
        if self.mode == "rgb_array":
            return frame
        self._show(frame)
        self._pause(fps)
        return None

    def _show(self, frame: Array) -> None:
        import pygame

        window = pygame.display.get_surface() if pygame.display.get_init() else None
        if self._clock is None or window is None:
            pygame.display.init()
            pygame.display.set_caption("marblegym")
            height, width, _ = frame.shape
            window = pygame.display.set_mode((width, height))
            self._clock = pygame.time.Clock()
        window.blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
        pygame.event.pump()
        pygame.display.flip()

    def _pause(self, fps: float | None) -> None:
        self._clock.tick(fps or 0)

    def close(self) -> None:
        if self._clock is not None:
            import pygame

            pygame.display.quit()
            self._clock = None
