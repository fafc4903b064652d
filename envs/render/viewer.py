"""The three render modes."""

import warnings
from typing import Any

import numpy as np

from marblegym.envs.core.arrays import Array, State
from marblegym.envs.core.rules import Rules
from marblegym.envs.render.text import render_text
from marblegym.envs.support.extras import require
from marblegym.envs.support.text import one_of

RENDER_MODES = ("human", "ansi", "rgb_array")
FRAMES_PER_SECOND = 4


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

    def render(self, rules: Rules, game: State, fps: float | None = FRAMES_PER_SECOND) -> str | Array | None:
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
            window, self._clock = pygame.display.set_mode(frame.shape[1::-1]), pygame.time.Clock()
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
