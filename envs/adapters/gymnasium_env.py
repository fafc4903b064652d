"""The Gymnasium adapters: for one game, and for many in all three autoreset modes."""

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
from marblegym.envs.core.simulator import Seed, Simulator
from marblegym.envs.render.viewer import render_metadata
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import one_of, quote, whole_number

_UNKNOWN_SEED = -1  # Gymnasium's word for a generator that no one integer gives


def _draw_seed(generator: np.random.Generator) -> int:
    return int(generator.integers(1 << 63))


class SeededByGenerator:
    """For a Gymnasium env, single or vector. It goes before Gymnasium's class among the bases."""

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
        self._np_random, self._np_random_seed, self._generator_assigned = generator, _UNKNOWN_SEED, True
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
        if not isinstance(seed, Sequence):
            self._np_random, self._np_random_seed = seeding.np_random(int(seed))
        elif given := [int(own) for own in seed if own is not None]:
            self._np_random, self._np_random_seed = np.random.default_rng(given), _UNKNOWN_SEED
        self._generator_assigned = False


# The Gymnasium adapter for one game.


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


# The Gymnasium adapter for many games, in all three autoreset modes.


MAX_RENDERED_GAMES = 256
_MODES = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name, mode.name.lower())}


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
        mode = autoreset_mode
        # Gymnasium's wrappers look for it in the metadata, and TorchRL for the attribute.
        self.metadata["autoreset_mode"] = self.autoreset_mode = (
            mode if isinstance(mode, AutoresetMode) else _MODES[one_of("autoreset_mode", mode, _MODES)]
        )
        if render_mode in ("rgb_array", "ansi") and simulator.size > MAX_RENDERED_GAMES:
            raise UsageError(
                f"{render_mode} renders at most {MAX_RENDERED_GAMES} games, not {simulator.size:,}"
            )
        unlimited = max_episode_steps is None or max_episode_steps == -1
        self._limit = 0 if unlimited else whole_number("max_episode_steps", max_episode_steps, 1, 10**18)
        self._steps = np.zeros(simulator.size * bool(self._limit), np.int64)  # of each game, under a limit
        self.num_envs = simulator.size
        self.single_observation_space = box = observation_box(simulator)
        self.single_action_space = gym.spaces.Discrete(simulator.rules.num_actions)
        self.observation_space = _repeat_box(box, simulator.size)
        self.action_space = gym.vector.utils.batch_space(self.single_action_space, simulator.size)
        self._everywhere = np.ones(simulator.size, bool)
        self._finished: Array | None = None  # the rows that wait for a restart; None before the first reset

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
        position, rows = self._read(position_option(options)), None
        if options is not None and "reset_mask" in options:
            mask = np.asarray(options["reset_mask"])
            if mask.dtype != bool or mask.shape != (self.num_envs,):
                raise UsageError(
                    f"reset_mask must be bool of shape ({self.num_envs},), not {mask.dtype} {mask.shape}"
                )
            if self._finished is None and not mask.all():
                raise gym.error.ResetNeeded("the first reset must cover every game")
            rows = np.flatnonzero(mask)
        self._reset_games(seed, position, rows)
        finished = self._simulator.games["ending"] != 0
        if self._limit:
            self._steps[slice(None) if rows is None else rows] = 0
            finished |= self._steps >= self._limit
        self._finished = np.flatnonzero(finished)
        return self._show({})

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Play one action in each game.

        Args:
            actions: num_envs integers.

        Returns:
            Fresh arrays of observations, rewards, terminated and truncated, and an info with the
            `action_mask` and the results of the games that ended.
        """
        simulator, waiting = self._simulator, self._finished
        if waiting is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        if self.autoreset_mode is AutoresetMode.DISABLED and len(waiting):
            raise gym.error.ResetNeeded(f"game {waiting[0]} is over; call reset() with options['reset_mask']")
        rewards, terminated, truncated = self._advance(actions, waiting)
        if len(waiting):
            simulator.restart(waiting)
        ended, info = terminated | truncated, {}
        self._finished = rows = ended.nonzero()[0]
        # A game that the step limit cuts off has no result, and keeps its mask to bootstrap from.
        over = simulator.games["ending"] != 0 if self._limit else ended
        if len(decided := over.nonzero()[0] if self._limit else rows):
            info = _with_masks(
                explained(simulator.rules.results(simulator.games, decided, decided, self.num_envs)), over
            )
        if self.autoreset_mode is AutoresetMode.SAME_STEP and len(rows):
            info, self._finished = self._final_info(info, rows, ended), rows[:0]
        observations, info = self._show(info)
        return observations, rewards, terminated, truncated, info

    def _advance(self, actions: Any, waiting: Rows) -> tuple[Array, Array, Array]:
        """A step limit acts as Gymnasium's `TimeLimit` does on each of many single envs."""
        simulator = self._simulator
        if not self._limit:
            return simulator.advance(simulator.check(actions))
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

    def _final_info(self, info: dict[str, Any], rows: Rows, ended: Array) -> dict[str, Any]:
        _, observations, masks = self._simulator.finish(rows)
        if self._limit:
            self._steps[rows] = 0
        final = np.empty(self.num_envs, object)
        final[rows] = np.fromiter(observations, object, len(rows))
        info |= {
            "action_mask": np.zeros((self.num_envs, masks.shape[1]), np.int8),
            "_action_mask": ended.copy(),
        }
        info["action_mask"][rows] = masks
        return {
            "final_obs": final,
            "_final_obs": ended.copy(),
            "final_info": info,
            "_final_info": ended.copy(),
        }

    def _show(self, info: dict[str, Any]) -> tuple[Array, dict[str, Any]]:
        observations, info["action_mask"] = self._simulator.observe()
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
