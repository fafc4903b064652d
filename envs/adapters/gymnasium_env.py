"""The Gymnasium adapter for one game."""

from typing import Any

import gymnasium as gym

from marblegym.envs.adapters.illegal_actions import explained
from marblegym.envs.adapters.methods import SingleEnvMethods
from marblegym.envs.adapters.reset_options import position_option
from marblegym.envs.adapters.seeding import SeededByGenerator
from marblegym.envs.adapters.spaces import observation_box
from marblegym.envs.core.actions import check_action
from marblegym.envs.core.arrays import Array
from marblegym.envs.render.viewer import render_metadata

Step = tuple[Array, float, bool, bool, dict[str, Any]]


class SingleEnv(SingleEnvMethods, SeededByGenerator, gym.Env[Array, Any]):
    metadata = render_metadata()

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        """One game.

        Args:
            render_mode: "ansi", "rgb_array" or "human".
        """
        simulator = self._simulate(1, options)
        self._view(render_mode)
        self._seed_from_entropy()
        self.observation_space = observation_box(simulator)
        self.action_space = gym.spaces.Discrete(simulator.rules.num_actions)
        self._playing = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Begin a game.

        Args:
            seed: makes the starts, and an opponent's play, repeat.
            options: `{"position": ...}` begins from a text or from `States`.

        Returns:
            The observation, and an info with the `action_mask`.
        """
        self._reset_games(seed, self._read(position_option(options)))
        self._playing = True
        return self._show()

    def step(self, action: Any) -> Step:
        """Play one action.

        Args:
            action: an integer in the action space.

        Returns:
            The observation, the reward, terminated, truncated, and an info with the `action_mask`. The
            last info of a game also has its result.
        """
        actions = self._simulator.check([self._check(action)])
        rewards, terminated, truncated = self._simulator.advance(actions)
        self._playing = not (terminated[0] or truncated[0])
        observation, info = self._show()
        return observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def _check(self, action: object) -> int:
        if not self._playing:
            raise gym.error.ResetNeeded("the game is over or has not begun; call reset()")
        return check_action(self._simulator.rules, action)

    def _show(self) -> tuple[Array, dict[str, Any]]:
        observations, masks = self._simulator.observe()
        info = {} if self._playing else explained(self._simulator.rules.result(self._simulator.games[0]))
        if self.render_mode == "human":
            self.render()
        return observations[0], {"action_mask": masks[0], **info}
