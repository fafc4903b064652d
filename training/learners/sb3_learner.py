"""An SB3 algorithm as a learner. As it is, that is MaskablePPO."""

import io
import numbers
from collections.abc import Iterable
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.utils import LinearSchedule
from torch import Tensor

from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.training.learners.base import Learner, Setup
from marblegym.training.learners.settings import AfterstateSettings, MlpSettings
from marblegym.training.sb3.afterstate_policy import AfterstatePolicy, policy_parameters
from marblegym.training.sb3.muon import Muon
from marblegym.training.tasks.task import Figures
from marblegym.training.tasks.wrappers import make_env


class _Dumps(KVWriter):
    """The output of SB3's logger, which callbacks write to as well."""

    def __init__(self) -> None:
        self.figures: list[Figures] = []

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0) -> None:
        figures = {key: float(value) for key, value in key_values.items() if isinstance(value, numbers.Real)}
        self.figures.append(
            {key: [value] if key.startswith("train/") else value for key, value in figures.items()}
        )


class _UsersCallbacks(CallbackList):
    """If one returns False, the run finishes after the update in progress, with all its files."""

    wants_to_stop = False

    def _on_step(self) -> bool:
        self.wants_to_stop |= not super()._on_step()
        return True


def _policy_settings(setup: Setup) -> dict[str, Any]:
    learner, network, rules = setup.settings, setup.network, setup.task.rules
    assert isinstance(network, MlpSettings)
    settings: dict[str, Any] = {"net_arch": network.layers, "activation_fn": torch.nn.ReLU}
    if isinstance(network, AfterstateSettings):
        if setup.task.simulator.observation != "flat":
            raise UsageError("afterstate networks need flat observations")
        settings |= network.model_dump(include={"features", "temperature"}) | {
            "game": rules.name,
            "rules": rules.settings,
            "own_critic": learner.learns_from == "rewards",
            "bfloat16": "auto" if network.precision == "auto" else network.precision == "bfloat16",
        }
    optimizer = {"eps": 1e-5, "fused": True, "weight_decay": learner.weight_decay}
    if learner.optimizer == "muon":
        return settings | {
            "optimizer_class": Muon,
            "optimizer_kwargs": optimizer | {"bfloat16": settings.get("bfloat16", False)},
        }
    adam = torch.optim.AdamW if learner.weight_decay else torch.optim.Adam
    return settings | {"optimizer_class": adam, "optimizer_kwargs": optimizer}


class Sb3Learner(Learner):
    algorithm: Any = MaskablePPO

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        settings, self.env = setup.settings, make_env(setup.task)
        if not all(isinstance(callback, BaseCallback) for callback in setup.callbacks):
            raise WrongTypeError("callback must be an SB3 BaseCallback, or a list of them")
        last_rate = (
            settings.learning_rate if settings.final_learning_rate is None else settings.final_learning_rate
        )
        self.model = self.algorithm(
            AfterstatePolicy if setup.network.kind == "afterstate" else "MlpPolicy",
            self.env,
            learning_rate=LinearSchedule(settings.learning_rate, last_rate, 1.0),
            policy_kwargs=_policy_settings(setup),
            seed=setup.task.settings.seed,
            device=setup.device,
            **settings.model_dump(
                exclude={"algorithm", "learning_rate", "final_learning_rate", "optimizer", "weight_decay"}
            ),
        )
        self._dumps, self._callbacks, self._has_begun = (
            _Dumps(),
            _UsersCallbacks(list(setup.callbacks)),
            False,
        )
        self.model.set_logger(Logger(None, [self._dumps]))
        if setup.weights:
            self.take_weights(setup.weights)
        self.task.meet(self.model.policy)

    def _begin(self) -> None:
        # SB3 adds these steps to those done, which gives its schedules the run's horizon.
        self.model._setup_learn(self.setup.steps - self.steps, self._callbacks, reset_num_timesteps=False)
        self._callbacks.on_training_start({"self": self.model, "total_timesteps": self.setup.steps}, {})
        self._has_begun = True

    def iterate(self) -> Iterable[Figures]:
        model = self.model
        if not self._has_begun:
            self._begin()
        model.collect_rollouts(self.env, self._callbacks, model.rollout_buffer, model.n_steps)
        model._update_current_progress_remaining(model.num_timesteps, self.setup.steps)
        model.train()
        self.steps, self.wants_to_stop = model.num_timesteps, self._callbacks.wants_to_stop
        model.logger.dump(self.steps)
        endings, self.env.endings, logged, self._dumps.figures = self.env.endings, [], self._dumps.figures, []
        episodes = {
            "rollout/return": [ending["episode"]["r"] for ending in endings],
            "rollout/training_return": [ending["training_return"] for ending in endings],
            "rollout/length": [ending["episode"]["l"] for ending in endings],
        }
        return [*logged, episodes, self.task.review(self.steps, endings)]

    def parameters(self) -> dict[str, Tensor]:
        return policy_parameters(self.model.policy)

    def description(self) -> dict[str, Any]:
        network = self.setup.network.model_dump(include={"temperature", "features"})
        return network | ({"folds": self.model.policy.afterstates.folds} if network else {})

    def state(self) -> dict[str, Any]:
        arrays = {
            "returns": self.env.returns,
            "lengths": self.env.games.lengths,
            "episode_starts": self.model._last_episode_starts,
        }
        return {"updates": self.model._n_updates, "parameters": self.model.get_parameters(), "arrays": arrays}

    def restore(self, state: dict[str, Any]) -> None:
        model, arrays = self.model, state["arrays"]
        model.set_parameters(state["parameters"])
        self.steps = model.num_timesteps = state["steps"]
        model._n_updates, model._last_episode_starts = state["updates"], arrays["episode_starts"]
        self.env.returns[:], self.env.games.lengths[:] = arrays["returns"], arrays["lengths"]
        self.env.games.returns[:], model._last_obs = self.env.returns[0], self.task.simulator.observe()[0]

    def finish(self) -> dict[str, bytes]:
        if self._has_begun:
            self._callbacks.on_training_end()
        self.model.save(archive := io.BytesIO())
        return {"model.zip": archive.getvalue()}
