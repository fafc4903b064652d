"""Extra rewards for a learner. They go outside the user's wrappers, which never see or scale them."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, unwrap_vec_wrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from marblegym.envs.core.arrays import GameArray, Rewards
from marblegym.envs.fox_and_geese.kernels import BOARD, FOX
from marblegym.envs.solitaire.kernels import STUCK, count_marbles
from marblegym.envs.support.errors import UsageError
from marblegym.training.sb3.arguments import Share, Weight
from marblegym.training.sb3.vec_env import Transition, native_env


class Shaping(VecEnvWrapper):
    """Adds a subclass's `bonus`. A last info has the return without it, and with it as `training_return`."""

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv)
        self.games = native_env(venv, "shaping")
        self.returns = np.zeros((2, self.num_envs))  # of the games in progress: without the bonus, and with

    def bonus(self, step: Transition) -> Rewards:
        return self.final_bonus(step.after)

    def final_bonus(self, games: GameArray) -> Rewards:
        """For ending in these games. A learner that looks ahead adds it to their results."""
        return np.zeros(len(games), np.float32)

    def reset(self) -> Any:
        self.returns[:] = 0
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, earned, dones, infos = self.venv.step_wait()
        rewards = (earned + self.bonus(self.games.last_step)).astype(np.float32)
        self.returns[0] += self.games.for_returns(earned)
        self.returns[1] += self.games.for_returns(rewards)
        rows = np.flatnonzero(dones)
        plain_returns, shaped_returns = self.returns[:, rows].tolist()
        for row, plain, shaped in zip(rows.tolist(), plain_returns, shaped_returns, strict=True):
            infos[row]["episode"]["r"] = plain
            infos[row]["training_return"] = shaped
        self.returns[:, rows] = 0
        return observations, rewards, dones, infos

    def state_dict(self) -> dict[str, Any]:
        return {"returns": self.returns}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.returns[:] = state["returns"]


class NearMissShaping(Shaping):
    """A lost solitaire earns up to 0.18 times `near_miss`, and less with every marble left."""

    def __init__(self, venv: VecEnv, near_miss: Share = 0.0) -> None:
        super().__init__(venv)
        self.near_miss = near_miss

    def final_bonus(self, games: GameArray) -> Rewards:
        worth = 1 / (1 + np.exp(1 + count_marbles(games["marbles"]) / 2))
        rewards: Rewards = (self.near_miss * worth * (games["ending"] == STUCK)).astype(np.float32)
        return rewards


class FlockShaping(Shaping):
    """The geese pay for a lost goose and for every step, and earn by advancing. The fox gets the opposite."""

    def __init__(
        self, venv: VecEnv, capture: Weight = 0.0, advance: Weight = 0.0, stall: Weight = 0.0
    ) -> None:
        super().__init__(venv)
        self.capture = capture
        self.advance = advance
        self.stall = stall

    def bonus(self, step: Transition) -> Rewards:
        before, after = step.before, step.after
        lost = after["captured"] - before["captured"]
        # A capture also leaves fewer rows to go, and is no advance.
        same_flock = (np.bitwise_count(before["flock"]) == np.bitwise_count(after["flock"])) & (lost == 0)
        advanced = same_flock & (_rows_to_go(before) > _rows_to_go(after))
        for_geese = self.advance * advanced - self.capture * lost - self.stall
        rewards: Rewards = np.where(step.movers == FOX, -for_geese, for_geese).astype(np.float32)
        return rewards


def _rows_to_go(games: GameArray) -> Any:
    """Summed over the flock. A goose counts once for each line between two rows that it has yet to cross."""
    above_each_line = [BOARD & ((1 << 8 * row) - 1) for row in range(1, 7)]
    return sum(np.bitwise_count(games["flock"] & holes).astype(int) for holes in above_each_line)


def shaping_of(env: VecEnv) -> Shaping | None:
    return unwrap_vec_wrapper(env, Shaping)


def require_own_rewards(env: VecEnv, rewards: Rewards, learner: str) -> None:
    """For a learner that values finished games by the rules. `rewards` are those of the last step."""
    step = native_env(env, learner).last_step
    shaping = shaping_of(env)
    expected = step.rewards + shaping.bonus(step) if shaping else step.rewards
    if np.abs(rewards - expected).max() > 1e-6:
        raise UsageError(
            f"the env or one of its wrappers changes the rewards, and {learner} learns only who wins; "
            "for a reward of your own, use PPO or KLENT"
        )
