"""What the callbacks share that choose where a learner's games begin."""

from abc import abstractmethod

from stable_baselines3.common.callbacks import BaseCallback

from marblegym.envs.core.arrays import Games, Seeds
from marblegym.envs.core.starts import Starts
from marblegym.training.sb3.vec_env import NativeVecEnv, native_env


class StartsCallback(BaseCallback):
    """It is the `starts` of the env's simulator while the model learns."""

    env: NativeVecEnv
    _env_starts: Starts | None

    def _init_callback(self) -> None:
        env = native_env(self.training_env, type(self).__name__)
        if env is getattr(self, "env", None):  # SB3 asks again in each call of `learn`
            return
        earlier = env.simulator.starts
        self.env = env
        self._env_starts = earlier._env_starts if type(earlier) is type(self) else earlier
        self._prepare()
        env.simulator.starts = self

    def _prepare(self) -> None:
        """Called once the env is known."""

    def _on_training_start(self) -> None:
        """SB3 resets the env before it tells the callbacks, so the first games begin again."""
        if self.model.num_timesteps == 0:
            self.model._last_obs = self.training_env.reset()  # type: ignore[assignment]

    def _on_step(self) -> bool:
        return True

    def env_starts(self, seeds: Seeds) -> Games:
        """Those that the env's options choose."""
        return self._env_starts(seeds) if self._env_starts else self.env.rules.start.repeat(len(seeds))

    @abstractmethod
    def __call__(self, seeds: Seeds) -> Games:
        """An unfinished game for each seed."""
