"""The Gymnasium adapters: `SingleEnv` for one game, and `VectorEnv` for many, in any autoreset mode."""

import copy
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from numpy import dtype, empty

from marblegym.envs.adapters.methods import (
    BatchMethods,
    SingleEnvMethods,
    ViewedMethods,
    explained,
    position_option,
)
from marblegym.envs.adapters.spaces import observation_box
from marblegym.envs.core.arrays import Array, GameArray, Rows
from marblegym.envs.core.rules import check_action
from marblegym.envs.core.simulator import MAX_EPISODE_STEPS, Seed, Simulator
from marblegym.envs.render.viewer import render_metadata
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import one_of, quote, whole_number

Step = tuple[Array, float, bool, bool, dict[str, Any]]

MAX_RENDERED_GAMES = 256
_AUTORESET_MODES = {
    name: mode for mode in AutoresetMode for name in (mode.value, mode.name, mode.name.lower())
}
_UNKNOWN_SEED = -1  # Gymnasium's word for a generator that no one integer gives
_INT8 = dtype("int8")


def _draw_seed(generator: np.random.Generator) -> int:
    return int(generator.integers(1 << 63))


class SeededByGenerator:
    """Keeps Gymnasium's `np_random` in step with the simulator's streams, which make all random choices.

    It goes before Gymnasium's class among the bases.
    """

    _simulator: Simulator
    _np_random: np.random.Generator | None
    _np_random_seed: int | None
    _generator_assigned = False

    @property
    def np_random(self) -> np.random.Generator:
        """Assign a generator, and it decides starts and opponents until a `reset` with a seed."""
        assert self._np_random is not None
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise WrongTypeError(f"np_random must be a numpy.random.Generator, not {quote(generator)}")
        self._np_random = generator
        self._np_random_seed = _UNKNOWN_SEED
        self._generator_assigned = True
        # Games in progress follow at once. From a copy, so that assigning a saved generator rewinds exactly.
        self._simulator.seed(_draw_seed(copy.deepcopy(generator)))

    def _seed_from_entropy(self) -> None:
        """So that `np_random_seed` replays the games of an env that is never given a seed."""
        self._np_random, self._np_random_seed = seeding.np_random()
        self._simulator.seed(self._np_random_seed)

    def _reset_games(self, seed: Seed, position: GameArray | None, rows: Rows | None = None) -> None:
        if seed is None and self._generator_assigned:
            self._simulator.reset(_draw_seed(copy.deepcopy(self.np_random)), position, rows)
            _draw_seed(self.np_random)  # only now, because a refused reset changes nothing
            return
        self._simulator.reset(seed, position, rows)
        if seed is None:
            return
        if isinstance(seed, Sequence):
            given = [int(own) for own in seed if own is not None]
            if given:
                self._np_random = np.random.default_rng(given)
                self._np_random_seed = _UNKNOWN_SEED
        else:
            self._np_random, self._np_random_seed = seeding.np_random(int(seed))
        self._generator_assigned = False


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
        self._num_actions = simulator.rules.num_actions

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
        if not (type(action) is int and 0 <= action < self._num_actions):
            action = check_action(simulator.rules, action)
        if simulator.raises:
            simulator.check([action])
        observation = empty(self._flat_size, _INT8)
        mask = empty(self._num_actions, _INT8)
        reward, terminated, truncated = simulator.advance_one(action, observation, mask)
        if simulator.observation != "flat":
            planes, _ = simulator.observe()
            observation = planes[0]
        info = {"action_mask": mask}
        if terminated or truncated:
            self._playing = False
            info |= explained(simulator.rules.result(simulator.games[0]))
        if self.render_mode == "human":
            self.render()
        return observation, reward, terminated, truncated, info


class VectorEnv(BatchMethods, ViewedMethods, SeededByGenerator, gym.vector.VectorEnv[Any, Any, Any]):
    metadata = {**render_metadata(), "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        *,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        """Many games, stepped in compiled code.

        Args:
            num_envs: how many, up to 4,194,304.
            render_mode: "ansi", "rgb_array" or "human".
            autoreset_mode: "NextStep", "SameStep" or "Disabled".
            max_episode_steps: truncates each game after so many steps; None or -1 sets no limit.
        """
        simulator = self._simulate(num_envs, options)
        self._view(render_mode)
        self._seed_from_entropy()
        if not isinstance(autoreset_mode, AutoresetMode):
            autoreset_mode = _AUTORESET_MODES[one_of("autoreset_mode", autoreset_mode, _AUTORESET_MODES)]
        self.metadata["autoreset_mode"] = autoreset_mode  # for Gymnasium's wrappers
        self.autoreset_mode = autoreset_mode  # for TorchRL
        if render_mode in ("rgb_array", "ansi") and simulator.size > MAX_RENDERED_GAMES:
            raise UsageError(
                f"{render_mode} renders at most {MAX_RENDERED_GAMES} games, not {simulator.size:,}"
            )
        self._limit = 0  # on the steps of a game, or 0 for none
        if max_episode_steps is not None and max_episode_steps != -1:
            self._limit = whole_number("max_episode_steps", max_episode_steps, 1, MAX_EPISODE_STEPS)
            self._steps = np.zeros(simulator.size, np.int64)
        self.num_envs = simulator.size
        self.single_observation_space = observation_box(simulator)
        self.single_action_space = gym.spaces.Discrete(simulator.rules.num_actions)
        self.observation_space = _repeat_box(self.single_observation_space, simulator.size)
        self.action_space = gym.vector.utils.batch_space(self.single_action_space, simulator.size)
        self._everywhere = np.ones(simulator.size, bool)
        self._waiting: Rows | None = None  # the games that wait for a restart; None before the first reset

    def reset(
        self, *, seed: Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Begin new games.

        Args:
            seed: game i gets `seed + i`, or its own entry of a list.
            options: "position" is a text, a list of texts or `States`, with one entry or one for each
                game. "reset_mask" is bool (num_envs,), and restarts only those games.

        Returns:
            The observations, and an info with the `action_mask`.
        """
        position = self._read(position_option(options))
        rows = self._rows_to_reset(options)
        self._reset_games(seed, position, rows)
        finished = self._simulator.games["ending"] != 0
        if self._limit:
            self._steps[rows] = 0
            finished |= self._steps >= self._limit
        self._waiting = np.flatnonzero(finished)
        return self._observe({})

    def _rows_to_reset(self, options: dict[str, Any] | None) -> Rows:
        if options is None or "reset_mask" not in options:
            return self._simulator.every_row
        mask = np.asarray(options["reset_mask"])
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise UsageError(
                f"reset_mask must be bool of shape ({self.num_envs},), not {mask.dtype} {mask.shape}"
            )
        if self._waiting is None and not mask.all():
            raise gym.error.ResetNeeded("the first reset must cover every game")
        return np.flatnonzero(mask)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Play one action in each game.

        Args:
            actions: num_envs integers.

        Returns:
            Fresh arrays of observations, rewards, terminated and truncated, and an info with the
            `action_mask` and the results of the games that ended.
        """
        simulator = self._simulator
        waiting = self._waiting
        if waiting is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        if self.autoreset_mode is AutoresetMode.DISABLED and len(waiting):
            raise gym.error.ResetNeeded(f"game {waiting[0]} is over; call reset() with options['reset_mask']")
        if self._limit:
            rewards, terminated, truncated = self._advance_under_limit(actions, waiting)
        else:
            rewards, terminated, truncated = simulator.advance(simulator.check(actions))
        if len(waiting):
            simulator.restart(waiting)

        ended = terminated | truncated
        ended_rows = ended.nonzero()[0]
        self._waiting = ended_rows
        info: dict[str, Any] = {}
        if len(ended_rows):
            info = self._results(ended, ended_rows)
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                info = self._restart_now(info, ended, ended_rows)
                self._waiting = ended_rows[:0]
        observations, info = self._observe(info)
        return observations, rewards, terminated, truncated, info

    def _advance_under_limit(self, actions: Any, waiting: Rows) -> tuple[Array, Array, Array]:
        """A step limit acts as Gymnasium's `TimeLimit` does on each of many single envs."""
        simulator = self._simulator
        endings = simulator.games["ending"]
        before = endings[waiting]
        # By the rules a game that was cut off goes on. Any ending makes the kernels skip it.
        endings[waiting] = simulator.rules.reasons.index("illegal_action")
        try:
            rewards, terminated, truncated = simulator.advance(simulator.check(actions))
        finally:
            endings[waiting] = before
        self._steps += 1
        self._steps[waiting] = 0
        return rewards, terminated, truncated | (self._steps >= self._limit)

    def _results(self, ended: Array, rows: Rows) -> dict[str, Any]:
        """The info of the games that have just ended. One that the step limit cut off has no result."""
        simulator = self._simulator
        if self._limit:
            ended = simulator.games["ending"] != 0
            rows = ended.nonzero()[0]
            if not len(rows):
                return {}
        results = simulator.rules.results(simulator.games, rows, rows, self.num_envs)
        return _with_masks(explained(results), ended)

    def _restart_now(self, results: dict[str, Any], ended: Array, rows: Rows) -> dict[str, Any]:
        """Restart these games, and return their results and last observations as "SameStep" nests them."""
        _, observations, masks = self._simulator.finish(rows)
        if self._limit:
            self._steps[rows] = 0
        final_observations = np.empty(self.num_envs, object)
        final_observations[rows] = np.fromiter(observations, object, len(rows))
        # A game that the step limit cut off still has legal actions, to bootstrap from.
        final_masks = np.zeros((self.num_envs, masks.shape[1]), np.int8)
        final_masks[rows] = masks
        results["action_mask"] = final_masks
        results["_action_mask"] = ended.copy()
        return {
            "final_obs": final_observations,
            "_final_obs": ended.copy(),
            "final_info": results,
            "_final_info": ended.copy(),
        }

    def _observe(self, info: dict[str, Any]) -> tuple[Array, dict[str, Any]]:
        """The observations, and `info` with the action masks added."""
        observations, masks = self._simulator.observe()
        info["action_mask"] = masks
        info["_action_mask"] = self._everywhere.copy()
        if self.render_mode == "human":
            self.render()
        return observations, info

    def render(self) -> Any:
        """One frame for each game; `human` shows the first game."""
        if self.render_mode in (None, "human"):
            return self._render(self._simulator.games[0])
        return tuple(self._render(game) for game in self._simulator.games)

    def close(self, **kwargs: Any) -> None:
        super().close()
        self.closed = True


def _with_masks(info: dict[str, Any], ended: Array) -> dict[str, Any]:
    """Add the `_key` mask that Gymnasium wants beside each key."""
    for key, value in list(info.items()):
        info["_" + key] = ended.copy()
        if type(value) is dict:
            _with_masks(value, ended)
    return info


def _repeat_box(box: gym.spaces.Box, count: int) -> gym.spaces.Box:
    """`batch_space`, but with bounds that are views: its copies would outweigh the games many times over."""
    batched = gym.spaces.Box(box.low, box.high, dtype=np.int8)
    batched._shape = (count, *box.shape)
    for name in ("low", "high", "bounded_below", "bounded_above"):
        setattr(batched, name, np.broadcast_to(getattr(box, name), batched.shape))
    return batched
