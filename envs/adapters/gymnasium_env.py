"""The Gymnasium adapter for one game."""

from typing import Any

import gymnasium as gym
from numpy import dtype, empty

from marblegym.envs.adapters.illegal_actions import explained
from marblegym.envs.adapters.methods import SingleEnvMethods
from marblegym.envs.adapters.reset_options import position_option
from marblegym.envs.adapters.seeding import SeededByGenerator
from marblegym.envs.adapters.spaces import observation_box
from marblegym.envs.core.actions import check_action
from marblegym.envs.core.arrays import Array
from marblegym.envs.render.viewer import render_metadata

Step = tuple[Array, float, bool, bool, dict[str, Any]]
_INT8 = dtype("int8")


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
        self._flat_size = simulator.rules.observation_high("flat").size
        self._actions = simulator.rules.num_actions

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
        observations, masks = self._simulator.observe()
        if self.render_mode == "human":
            self.render()
        return observations[0], {"action_mask": masks[0]}

    def step(self, action: Any) -> Step:
        """Play one action.

        Args:
            action: an integer in the action space.

        Returns:
            The observation, the reward, terminated, truncated, and an info with the `action_mask`. The
            last info of a game also has its result.
        """
        # Calls are most of the cost of one game's step, so the usual case makes few.
        simulator = self._simulator
        if not self._playing:
            raise gym.error.ResetNeeded("the game is over or has not begun; call reset()")
        if not (type(action) is int and 0 <= action < self._actions):
            action = check_action(simulator.rules, action)
        if simulator.raises:
            simulator.check([action])
        observation, mask = empty(self._flat_size, _INT8), empty(self._actions, _INT8)
        reward, terminated, truncated = simulator.advance_one(action, observation, mask)
        if simulator.observation != "flat":
            observation = simulator.observe()[0][0]
        info = {"action_mask": mask}
        if terminated or truncated:
            self._playing = False
            info |= explained(simulator.rules.result(simulator.games[0]))
        if self.render_mode == "human":
            self.render()
        return observation, reward, terminated, truncated, info
