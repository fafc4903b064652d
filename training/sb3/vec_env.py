"""A native Stable-Baselines3 `VecEnv`: one kernel call steps every game.

It also watches the evaluation suites, so that a learner is kept from the positions that will grade it.
"""

import functools
import operator
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnv,
    VecEnvIndices,
    VecEnvStepReturn,
    VecEnvWrapper,
)

from marblegym.agents.single_agent import SingleAgentSimulator
from marblegym.envs.adapters.methods import BatchMethods, explained, position_option
from marblegym.envs.adapters.spaces import RESCALED, observation_box
from marblegym.envs.adapters.states import read_games
from marblegym.envs.core.arrays import (
    Actions,
    Array,
    Flags,
    GameArray,
    Keys,
    Masks,
    Players,
    Rewards,
    Rows,
    copy_games,
    per_game,
)
from marblegym.envs.core.rules import Rules, Symmetry, refuse_illegal
from marblegym.envs.core.simulator import ListedStarts, Simulator
from marblegym.envs.render.viewer import FRAMES_PER_SECOND, Viewer
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.evaluate import counted_in, suites_of
from marblegym.training.evaluation.positions import KeySet

Met = dict[str, list[int]]  # by suite, the indices of its positions
_NOTED_AT_ONCE = 1 << 17  # positions
NEEDS_SELF_PLAY = (
    'an env with side="both" pays each reward to the side that acts, so an algorithm must mask its actions '
    "and turn the value's sign when the side changes, as SelfPlayPPO, KLENT and AlphaZero do. For any other "
    "algorithm or for a callback's tests, make an env for one side against an opponent"
)
_START_OPTIONS = "start", "marbles", "opening_turns"
_FEWEST_ROWS_TO_KEEP_WHOLE = 32  # NumPy stacks fewer as quickly


class SuiteWatch:
    """Which positions a learner must not fit, and which of the suites' positions stood in its games."""

    def __init__(self, rules: Rules) -> None:
        self._suites = counted_in(rules)
        self._canonical_key = self._suites[0].canonical_key
        self._met = {suite.name: np.zeros(len(suite.keys), bool) for suite in self._suites}
        self._counted = list(self._met)  # the suites that all of the training counted
        self._noted: list[Keys] = []
        self._noted_count = 0
        reserved = [suite.keys_with_children for suite in suites_of(rules)]
        self._reserved_keys = np.concatenate([np.empty(0, np.int64), *reserved])
        self._reserved = KeySet(self._reserved_keys)

    def reserved(self, games: GameArray) -> Flags:
        """The games that a learner must not fit."""
        if not len(self._reserved_keys):
            return np.zeros(len(games), bool)
        return self._reserved.holds(self._canonical_key(games))

    def release(self, games: GameArray) -> None:
        """Let a learner fit these. A suite's position counts as met if it or a next one is among them."""
        keys = self._canonical_key(games)
        self._reserved = KeySet(np.setdiff1d(self._reserved_keys, keys))
        self.note(games)
        for suite in self._suites:
            rows, _, children = suite.rules.children(suite.games)
            is_released = np.isin(self._canonical_key(children), keys)
            self._met[suite.name][rows[is_released]] = True

    def note(self, games: GameArray) -> None:
        """These positions stand in the learner's games. They are looked up later, many at once."""
        self._noted.append(self._canonical_key(games))
        self._noted_count += len(games)
        if self._noted_count >= _NOTED_AT_ONCE:
            self._count_noted()

    def _count_noted(self) -> None:
        if not self._noted:
            return
        keys = np.concatenate(self._noted)
        self._noted = []
        self._noted_count = 0
        for suite in self._suites:
            found = keys[suite.members.holds(keys)]
            self._met[suite.name] |= np.isin(suite.keys, found)

    @property
    def met(self) -> Met | None:
        """A suite is missing if some of the training did not count it, and this is None if all are."""
        self._count_noted()
        return {name: np.flatnonzero(self._met[name]).tolist() for name in self._counted} or None

    def replace(self, met: Met | None) -> None:
        """Go back to the count of a checkpoint."""
        self._count_noted()
        for flags in self._met.values():
            flags[:] = False
        self.inherit(met)

    def inherit(self, met: Met | None) -> None:
        """What a trained network met before, as in the run that it comes from."""
        earlier = met or {}
        self._counted = [name for name in self._counted if name in earlier]
        for name in self._counted:
            self._met[name][earlier[name]] = True

    def add(self, met: Met | None) -> None:
        """`inherit`, where {} stands for a network that has learnt nothing yet."""
        if met != {}:
            self.inherit(met)


class Transition(NamedTuple):
    """One step of every game, as the games had it, before any wrapper or restart."""

    rules: Rules
    before: GameArray
    actions: Actions
    after: GameArray
    rewards: Rewards  # for the side that acted

    @property
    def movers(self) -> Players:
        return self.rules.to_act(self.before)

    @property
    def signs(self) -> Array:
        """From the value of `after` to the mover's: -1 where the other side acts next, and otherwise 1."""
        same_side = self.rules.to_act(self.after) == self.movers
        return np.where(same_side, np.float32(1), np.float32(-1))


class _LastRow(np.ndarray[Any, Any]):
    """sb3-contrib stacks a list of masks at every step, which takes NumPy longer than the step takes us.

    NumPy lets any item of a list answer for `np.stack`, and this one knows the array that they all came from.
    """

    whole: Masks | None = None  # arrays that are made from this one have none
    earlier_rows: list[Masks]

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        is_plain_stack = func is np.stack and len(args) == 1 and not kwargs
        if is_plain_stack and self.whole is not None and self._ends_the_same_rows(args[0]):
            return self.whole.copy()
        return super().__array_function__(func, types, args, kwargs)

    def _ends_the_same_rows(self, rows: Any) -> bool:
        if not isinstance(rows, list) or len(rows) != len(self.earlier_rows) + 1:
            return False
        return rows[-1] is self and all(map(operator.is_, rows, self.earlier_rows))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def _listed_rows(masks: Masks) -> list[Masks]:
    """`list(masks)`. The rows are views, so an edit to one shows in their stack."""
    if len(masks) < _FEWEST_ROWS_TO_KEEP_WHOLE:
        return list(masks)
    last = masks[-1].view(_LastRow)
    last.whole = masks
    last.earlier_rows = list(masks[:-1])
    return [*last.earlier_rows, last]


class NativeVecEnv(BatchMethods, VecEnv):
    metadata: dict[str, Any]
    last_step: Transition

    def __init__(
        self, simulator: Simulator, render_mode: str | None = None, max_episode_steps: int | None = None
    ) -> None:
        self.simulator = self._use(simulator)
        self.rules = simulator.rules
        self.max_episode_steps = max_episode_steps
        has_opponent = isinstance(simulator, SingleAgentSimulator)
        self.plays_both_sides = len(self.rules.players) > 1 and not has_opponent
        self._viewer = Viewer(render_mode)
        self.render_mode = render_mode
        super().__init__(
            simulator.size,
            observation_box(simulator, floats=True),
            gym.spaces.Discrete(self.rules.num_actions),
        )
        self.metadata["render_fps"] = FRAMES_PER_SECOND
        self.returns = np.zeros(simulator.size)  # of the games in progress
        self.lengths = np.zeros(simulator.size, np.int64)
        self.changes: dict[str, Any] = {}  # by `set_attr`, in their order
        self._to_cut_off = np.zeros(simulator.size, bool)
        self._counts_suites = False
        self._last_ending: tuple[dict[str, Any], Array] | None = None
        self._began = time.time()

    @functools.cached_property
    def suites(self) -> SuiteWatch:
        """From its first use on, this counts the suites' positions that stand in the games."""
        watch = SuiteWatch(self.rules)
        self._counts_suites = True
        if isinstance(self.simulator, SingleAgentSimulator):
            self.simulator.on_opponent_turn = watch.note
        return watch

    @functools.cached_property
    def game_symmetries(self) -> list[Symmetry]:
        """Those of the rules. They are kept, because a learner asks in every rollout."""
        return self.rules.symmetries()

    # Playing

    def reset(self) -> Array:
        simulator = self.simulator
        positions = [position_option(options) for options in self._options]
        with simulator.undone_on_error(True):
            distinct = {id(position): position for position in positions}
            for position in distinct.values():
                rows = np.flatnonzero([own is position for own in positions])
                simulator.reset(self._seeds, self._read(position), rows)
        self._reset_seeds()
        self._reset_options()
        self.returns[:] = 0
        self.lengths[:] = 0
        observations, self.reset_infos = self._observe()
        return observations

    def _observe(self) -> tuple[Array, list[dict[str, Any]]]:
        observations, masks = self.simulator.observe()
        return observations, [{"action_mask": row} for row in masks]

    def cut_off(self, games: Flags) -> None:
        """Truncate these games after the next step."""
        self._to_cut_off = games

    def step_async(self, actions: Actions) -> None:
        self._actions = self.simulator.check(actions)
        if self.plays_both_sides:
            try:
                refuse_illegal(self.rules, self.simulator.games, self._actions)
            except UsageError as error:
                raise UsageError(f"{error}; {NEEDS_SELF_PLAY}") from None

    def step_wait(self) -> VecEnvStepReturn:
        self._note_rescaling()
        rewards, terminated, truncated = self._advance(self._actions)
        if self._counts_suites:
            self.suites.note(self.last_step.before)
            self.suites.note(self.last_step.after)
        self.returns += self.for_returns(rewards)
        self.lengths += 1
        if self.max_episode_steps is not None:
            truncated |= self.lengths >= self.max_episode_steps
        truncated = (truncated | self._to_cut_off) & ~terminated
        self._to_cut_off = np.zeros(self.num_envs, bool)
        dones = terminated | truncated
        rows = np.flatnonzero(dones)
        endings = self._finish(rows, truncated) if len(rows) else []
        observations, infos = self._observe()
        for row, ending in zip(rows.tolist(), endings, strict=True):
            self.reset_infos[row] = infos[row]
            infos[row] = ending
        return observations, rewards, dones, infos

    def _advance(self, actions: Actions) -> tuple[Rewards, Flags, Flags]:
        simulator = self.simulator
        before = copy_games(simulator.games)
        if self.plays_both_sides:
            by_player, terminated, truncated = simulator.settle(simulator.play(actions))
            rewards = by_player[simulator.every_row, self.rules.to_act(before)]
        else:
            rewards, terminated, truncated = simulator.advance(actions)
        self.last_step = Transition(self.rules, before, actions, copy_games(simulator.games), rewards.copy())
        return rewards, terminated, truncated

    def for_returns(self, rewards: Rewards) -> Rewards:
        """The last step's rewards as an episode adds them up. With both sides, it is for the first player."""
        return np.where(self.last_step.movers, -rewards, rewards) if self.plays_both_sides else rewards

    def _finish(self, rows: Rows, truncated: Flags) -> list[dict[str, Any]]:
        """Restart the games that ended, and return their last infos."""
        results, last_seen, last_masks = self.simulator.finish(rows, self._restart)
        endings = per_game(explained(results))
        seconds = round(time.time() - self._began, 6)
        returns = self.returns[rows].tolist()
        lengths = self.lengths[rows].tolist()
        was_truncated = truncated[rows].tolist()
        for index, ending in enumerate(endings):
            ending["episode"] = {"r": returns[index], "l": lengths[index], "t": seconds}
            ending["TimeLimit.truncated"] = was_truncated[index]
            ending["terminal_observation"] = last_seen[index]
            ending["action_mask"] = last_masks[index]
        self.returns[rows] = 0
        self.lengths[rows] = 0
        self._last_ending = endings[0], last_seen[0].copy()
        return endings

    def _restart(self, rows: Rows) -> None:
        self.simulator.restart(rows)

    def _note_rescaling(self) -> None:
        """A bare policy keeps nothing of its training but the space, so only that can warn against it.

        A wrapper that changes observations also changes a game's last one, in the info that it was given.
        """
        if self._last_ending is None:
            return
        ending, last_seen = self._last_ending
        self._last_ending = None
        if not np.array_equal(ending.get("terminal_observation", last_seen), last_seen):
            setattr(self.observation_space, RESCALED, True)

    # Changing the starts or the opponent

    def _changeable(self) -> list[str]:
        options = self.simulator.accepted_options()
        return [name for name in (*_START_OPTIONS, "opponent") if name == "start" or name in options]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Change `marbles`, `start`, `opening_turns` or `opponent`, for a curriculum of your own.

        New starts hold from each game's next reset, and a new opponent at once. An error changes nothing.
        """
        if indices is not None:
            raise UsageError(f"{attr_name} holds for every game, so give no indices")
        if attr_name not in self._changeable():
            raise AttributeError(
                f"cannot set {attr_name!r}; this env can change {', '.join(self._changeable())}"
            )
        if attr_name == "opponent":
            assert isinstance(self.simulator, SingleAgentSimulator)
            self.simulator.set_opponent(value)
        else:
            self._replace_starts(attr_name, value)
        self.changes.pop(attr_name, None)
        self.changes[attr_name] = value

    def _replace_starts(self, name: str, value: Any) -> None:
        simulator = self.simulator
        accepted = simulator.accepted_options()
        before = simulator.options
        blank = {option: accepted[option].default for option in _START_OPTIONS if option in accepted}
        simulator.options = before | blank | {name: value}
        try:
            if name != "start":
                simulator.starts = simulator.make_starts()
            elif value is None:
                simulator.starts = None
            else:
                simulator.starts = ListedStarts(self.rules, read_games(self.rules, value).copy())
        except Exception:
            simulator.options = before
            raise

    # The rest of SB3's interface

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks":
            masks = self.action_masks()
            if indices is not None:
                masks = masks[list(self._get_indices(indices))]
            return _listed_rows(masks)
        if method_name == "render":
            shown = [0] if self.render_mode == "human" else self._get_indices(indices)
            games = self.simulator.games
            speed = self.metadata.get("render_fps")
            return [self._viewer.render(self.rules, games[row], speed) for row in shown]
        if method_name in ("parse_move", "format_move"):
            return [getattr(self, method_name)(*args, **kwargs) for _ in self._get_indices(indices)]
        raise AttributeError(f"the games of a native VecEnv have no method {method_name!r}")

    def has_attr(self, attr_name: str) -> bool:
        """sb3-contrib asks for `action_masks` before it plays, and would then learn nonsense in silence."""
        if attr_name == "action_masks" and self.plays_both_sides:
            raise UsageError(NEEDS_SELF_PLAY)
        return super().has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        rows = list(self._get_indices(indices))
        if attr_name == "position":
            return self.states[rows].positions
        if attr_name in self._changeable():
            return [self.simulator.options.get(attr_name)] * len(rows)
        return [getattr(self, attr_name)] * len(rows)

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        """It reports episodes as `Monitor` does, which is what SB3 asks this for."""
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Array | None]:
        return self.env_method("render") if self.render_mode == "rgb_array" else [None] * self.num_envs

    def close(self) -> None:
        self._viewer.close()


def native_env(env: VecEnv | None, user: str) -> NativeVecEnv:
    """The games inside any wrappers, for an algorithm or a callback that needs more than observations."""
    if env is None or not isinstance(env.unwrapped, NativeVecEnv):
        raise UsageError(f"{user} needs an env from marblegym.training.make_vec_env")
    return env.unwrapped


def action_masks(env: VecEnv) -> Masks:
    """As sb3-contrib asks for them, but without taking a native env's apart and stacking them again."""
    while isinstance(env, VecEnvWrapper) and type(env).env_method is VecEnvWrapper.env_method:
        env = env.venv
    return env.action_masks() if isinstance(env, NativeVecEnv) else np.stack(env.env_method("action_masks"))


def endings_in(infos: Sequence[dict[str, Any]], dones: Flags) -> list[dict[str, Any]]:
    """The last infos of one step's episodes. As in SB3, one without `episode` does not count."""
    ended = (infos[row] for row in np.flatnonzero(dones).tolist())
    return [info for info in ended if "episode" in info]


def seed_apart(env: VecEnv, seed: int) -> None:
    """SB3 gives game i the seed `seed + i`, so the seeds 0 and 1 would share all games but one."""
    env.seed((seed + 1) << 24)
