"""What our algorithms share beyond SB3's: playing with masks, and playing both sides of a game."""

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor

from marblegym.envs.adapters.spaces import SELF_PLAY
from marblegym.envs.core.arrays import Actions, Array, Flags, Masks, Rewards
from marblegym.envs.core.rules import Rules
from marblegym.envs.ids import rules_of
from marblegym.envs.support.errors import UsageError
from marblegym.training.algorithms.policy import SharedCnnPolicy, SharedPolicy
from marblegym.training.sb3.curriculum import Curriculum
from marblegym.training.sb3.make_env import base_task, make_vec_env
from marblegym.training.sb3.shaping import NearMissShaping
from marblegym.training.sb3.starts import ExploringStarts, StartsCallback
from marblegym.training.sb3.vec_env import Met, NativeVecEnv, endings_in, native_env, seed_apart

N_ENVS = 2048
_ONE_PLAYED_OUT_IN = 16  # of the games, where the others may be dropped
POLICIES: dict[str, Any] = {"MlpPolicy": SharedPolicy, "CnnPolicy": SharedCnnPolicy}
# It reaches the standard start on any board, and mixes in some positions that no game reaches.
_CURRICULUM: dict[str, Any] = {
    "first_marbles": 8,
    "window": 12,
    "promote_at": 0.3,
    "standard_from": 12,
    "standard_share": 0.4,
    "opening_jumps": 4,
    "scattered_share": 0.2,
    "candidates": 4,
}


@contextlib.contextmanager
def frozen_heap() -> Iterator[None]:
    """Keep Python's garbage collector off the objects that exist by now, which are mostly PyTorch's.

    Each ending makes an info dict, so the collector runs often. It took 8% of the time in solitaire.
    """
    if gc.get_freeze_count():  # the user has done so
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


class MaskedAlgorithm(OnPolicyAlgorithm):
    """An on-policy algorithm that plays legal actions only, and keeps its own rollouts."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # SB3's constructor demands these, which only a policy gradient uses.
        unused = {"use_sde": False, "sde_sample_freq": -1, "ent_coef": 0, "vf_coef": 0, "max_grad_norm": 0}
        kwargs = {**unused, **kwargs}
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        spaces = self.observation_space, self.action_space
        policy: Any = self.policy_class(*spaces, self.lr_schedule, **self.policy_kwargs)
        self.policy = policy.to(self.device)
        self.rollout_buffer: Any = []

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        if seed is not None and self.env is not None:
            seed_apart(self.env, seed)

    learn = frozen_heap()(OnPolicyAlgorithm.learn)

    def predict(  # type: ignore[override]
        self,
        observation: Array,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Array, Any]:
        """Choose actions, as `MaskablePPO.predict` does.

        Args:
            observation: one, or a batch.
            state: unused, as the policy has no memory.
            episode_start: likewise.
            deterministic: play the best action, and not a sample.
            action_masks: 1 for each legal action.

        Returns:
            The actions, and `state`.
        """
        policy: Any = self.policy
        return policy.predict(observation, state, episode_start, deterministic, action_masks)  # type: ignore[no-any-return]

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _batches(self, count: int, size: int, epochs: int) -> Iterable[Tensor]:
        """The rows of each batch, of about that size."""
        if count < 2:
            return
        batches = max(1, round(count / size))
        for _ in range(epochs):
            order = self._tensor(np.random.permutation(count))
            yield from order.tensor_split(batches)

    def _descend(self, losses: Iterable[Mapping[str, Tensor]]) -> None:
        """One gradient step for each batch, by its "loss". The mean of each named figure is logged."""
        optimizer = self.policy.optimizer
        by_name: dict[str, list[Tensor]] = {}
        self.policy.set_training_mode(True)
        self._update_learning_rate(optimizer)
        for figures in losses:
            optimizer.zero_grad()
            figures["loss"].backward()
            optimizer.step()
            self._n_updates += 1
            for name, figure in figures.items():
                by_name.setdefault(name, []).append(figure.detach())
        self.policy.set_training_mode(False)
        for name, samples in by_name.items():
            self.logger.record(f"train/{name}", torch.stack(samples).mean().item())

    def _step_dropping(self, env: VecEnv, actions: Actions, unwanted: Flags) -> VecEnvStepReturn:
        """A step that cuts off the unwanted games, and marks them as "dropped" in their last infos.

        Which games those are depends on how they go. So some rows are always played out, and only theirs
        count as episodes.
        """
        droppable = np.arange(self.n_envs) % _ONE_PLAYED_OUT_IN != 0
        native_env(env, "dropping games").cut_off(droppable & unwanted)
        observations, rewards, dones, infos = env.step(actions)
        for row in np.flatnonzero(dones & droppable).tolist():
            del infos[row]["episode"]
            infos[row]["dropped"] = unwanted[row] and infos[row]["TimeLimit.truncated"]
        return observations, rewards, dones, infos

    def _tell(
        self,
        callback: BaseCallback,
        actions: Actions,
        new_obs: Any,
        rewards: Rewards,
        dones: Flags,
        infos: Any,
    ) -> bool:
        """Count a step of the env, and show it to the callbacks. Returns whether they let learning go on."""
        self.num_timesteps += self.n_envs
        callback.update_locals(
            {"actions": actions, "new_obs": new_obs, "rewards": rewards, "dones": dones, "infos": infos}
        )
        self._last_obs = new_obs
        self._last_episode_starts = dones
        endings = endings_in(infos, dones)[-self._stats_window_size :]
        self._update_info_buffer(endings, np.ones(len(endings), bool))
        return callback.on_step()


class Outcome(NamedTuple):
    """Of one action in every game, for the side that acted."""

    paid: Rewards  # by the env
    rewards: Rewards  # with the cost of stalling
    discounts: Array  # from the next position's value to this one's; negative where the side changes
    dones: Flags
    truncated: Flags  # these have no result, so the value of their last position stands for one
    last_observations: list[Array]  # of the truncated games
    last_masks: list[Masks]

    def bootstrapped(self, values_of: Callable[[Array, Masks], Array]) -> Rewards:
        """The rewards, with the discounted value of its last position for each game that was cut off."""
        rewards = self.rewards.copy()
        if self.truncated.any():
            last_values = values_of(np.array(self.last_observations), np.array(self.last_masks))
            rewards[self.truncated] += self.discounts[self.truncated] * last_values
        return rewards


class SelfPlayAlgorithm(MaskedAlgorithm):
    """A value is for the side that acts, so one network learns both sides, or solitaire."""

    policy_aliases = POLICIES
    policy: SharedPolicy  # type: ignore[assignment]
    stall_cost: float
    met: Met | None = {}  # by suite, the positions that stood in its games  # noqa: RUF012

    @classmethod
    def default_arguments(cls, rules: Rules) -> dict[str, Any]:
        """Those whose default depends on the game."""
        return {}

    @classmethod
    def default_starts(cls, rules: Rules) -> dict[str, Any]:
        """The arguments of the callback that varies the starts: `Curriculum`, or else `ExploringStarts`."""
        return dict(_CURRICULUM) if len(rules.players) == 1 else {}

    def _set_up_self_play(
        self,
        env: GymEnv | str | None,
        n_envs: int | None,
        env_kwargs: Mapping[str, Any] | None,
        max_actions: int,
        final_learning_rate: float | None,
    ) -> Any:
        """Call it before SB3's constructor, and give that the env which this returns."""
        self.max_actions = max_actions
        self.final_learning_rate = final_learning_rate
        self.varies_starts = isinstance(env, str)
        if isinstance(env, str):
            return self_play_env(env, n_envs or N_ENVS, env_kwargs or {})
        if n_envs is not None or env_kwargs is not None:
            raise UsageError("n_envs and env_kwargs are for an env id; this env has been made already")
        return env

    @classmethod
    def load(cls, path: Any, env: Any = None, *args: Any, **kwargs: Any) -> Self:
        """Open a zip of your own or one that you trust, because SB3 unpickles it.

        Args:
            path: what `save` wrote.
            env: to go on learning: a `VecEnv`, or an id with perhaps `n_envs` and `env_kwargs`.
            *args: as for SB3's `load`.
            **kwargs: likewise.

        Returns:
            The model.
        """
        if env is not None:
            kwargs["varies_starts"] = isinstance(env, str)
        if isinstance(env, str):
            n_envs = kwargs.pop("n_envs", N_ENVS)
            env_kwargs = kwargs.pop("env_kwargs", {})
            env = self_play_env(env, n_envs, env_kwargs)
        return super().load(path, env, *args, **kwargs)

    @property
    def games(self) -> NativeVecEnv | None:
        """Inside any wrappers. None for an env of SB3's own, in which one side always acts."""
        if self.env is not None and isinstance(self.env.unwrapped, NativeVecEnv):
            return self.env.unwrapped
        return None

    def _setup_model(self) -> None:
        self._note_value_scale()
        super()._setup_model()

    def _learns_results(self, games: NativeVecEnv) -> bool:
        """Whether its values are those of wins and losses, for every side."""
        pays_results = games.simulator.options.get("reward") in (None, "win", "sparse")
        return pays_results and len(games.simulator.controlled) == len(games.rules.players)

    def _note_value_scale(self) -> None:
        """Write the discount on the observation space, which a policy keeps: a search with it needs that."""
        games = self.games
        if games is None:
            return
        if len(games.rules.players) == 1:
            self.stall_cost = 0.0
        if self._learns_results(games):
            scale = {"discount": self.gamma, "stall_cost": self.stall_cost}
            setattr(self.observation_space, SELF_PLAY, scale)

    def _setup_lr_schedule(self) -> None:
        """A rate holds for the first half of `learn`, and falls along a line in the second."""
        super()._setup_lr_schedule()
        if not callable(self.learning_rate) and self.final_learning_rate is not None:
            self.lr_schedule = HoldThenFall(self.learning_rate, self.final_learning_rate)

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        """As it stood when the rollout began, or the last update would be made at a rate of 0."""
        before_rollout = num_timesteps - self.n_steps * self.n_envs
        super()._update_current_progress_remaining(before_rollout, total_timesteps)

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        reset_num_timesteps: bool = True,
        tb_log_name: str = "run",
        progress_bar: bool = False,
    ) -> tuple[int, BaseCallback]:
        if tb_log_name in ("MaskablePPO", "OnPolicyAlgorithm"):  # the defaults of the `learn` that we inherit
            tb_log_name = type(self).__name__
        return super()._setup_learn(total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar)

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        """A model that made its env from an id varies the starts, unless the user's callbacks choose them."""
        callbacks = super()._init_callback(callback, progress_bar)
        games = self.games
        if games is None:
            return callbacks
        games.suites.add(self.met)
        if len(games.rules.players) > 1:
            games.max_episode_steps = min(self.max_actions, games.max_episode_steps or self.max_actions)
        if not self.varies_starts or _chooses_starts(callbacks):
            return callbacks
        starts = self._starts_callback(games)
        if starts is None:
            return callbacks
        return super()._init_callback([starts, callbacks])

    def _starts_callback(self, games: NativeVecEnv) -> StartsCallback | None:
        """None for a solitaire whose options choose the starts."""
        arguments = self.default_starts(games.rules)
        if len(games.rules.players) == 2:
            return ExploringStarts(**arguments)
        starts = games.simulator.starts
        return Curriculum(**arguments) if starts is None or isinstance(starts, Curriculum) else None

    def _stall_rewards(self, movers: Array) -> Rewards:
        """For the side that acted: the first player pays, and the second earns."""
        cost = np.float32(self.stall_cost)
        return np.where(movers == 0, -cost, cost)

    def _play(
        self, env: VecEnv, actions: Actions, callback: BaseCallback, unwanted: Flags | None = None
    ) -> Outcome | None:
        """One step of the env, after which the `unwanted` games are cut off. None if a callback says stop."""
        if unwanted is None:
            observations, paid, dones, infos = env.step(actions)
        else:
            observations, paid, dones, infos = self._step_dropping(env, actions, unwanted)
        if not self._tell(callback, actions, observations, paid, dones, infos):
            return None

        rewards = paid
        discounts = np.full(self.n_envs, self.gamma, np.float32)
        if self.games:
            step = self.games.last_step
            discounts *= step.signs
            rewards = paid + self._stall_rewards(step.movers)

        cut_off = [row for row in np.flatnonzero(dones).tolist() if infos[row].get("TimeLimit.truncated")]
        truncated = np.zeros(self.n_envs, bool)
        truncated[cut_off] = True
        last_observations = [infos[row]["terminal_observation"] for row in cut_off]
        last_masks = [infos[row]["action_mask"] for row in cut_off]
        return Outcome(paid, rewards, discounts, dones, truncated, last_observations, last_masks)

    def _end_rollout(self, callback: BaseCallback) -> None:
        self.met = self.games.suites.met if self.games else None
        callback.on_rollout_end()


@dataclass
class HoldThenFall:
    """An SB3 schedule. Saved models name it."""

    first: float
    last: float

    def __call__(self, progress_remaining: float, /) -> float:
        return float(np.interp(progress_remaining, (0, 0.5), (self.last, self.first)))


def _chooses_starts(callback: BaseCallback) -> bool:
    if isinstance(callback, CallbackList):
        return any(map(_chooses_starts, callback.callbacks))
    return isinstance(callback, StartsCallback)


def self_play_env(env_id: str, n_envs: int, options: Mapping[str, Any]) -> VecEnv:
    """Both sides of an id's game. Solitaire pays for its result and a near miss, unless a reward is named."""
    own_id, own_options = base_task(env_id, options)
    if len(rules_of(own_id).players) > 1 or "reward" in own_options:
        return make_vec_env(env_id, n_envs, **{"side": "both", **options})
    return NearMissShaping(make_vec_env(env_id, n_envs, reward="sparse", **options), near_miss=1.0)
