"""What happens around SB3's loop: shaping, reviews, tests, logs and checkpoints."""

import time
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList

from marblegym.agents.learned.policies import build_policy
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.progress import Report
from marblegym.training.runs import checkpoints
from marblegym.training.runs.logger import MetricsLogger
from marblegym.training.runs.models import export
from marblegym.training.runs.run_folder import RunFolder
from marblegym.training.runs.tally import Tally
from marblegym.training.tasks.training_rewards import TrainingRewards


class Finished(Exception):
    """Leaves SB3's loop between an update and the next rollout, where it has no exit of its own."""


class RunCallback(BaseCallback):
    """After each update: review the rollout, and test, log and save when they are due."""

    model: BaseAlgorithm

    def __init__(
        self,
        env: TrainingRewards,
        folder: RunFolder,
        saved: dict[str, Any],
        report: Report,
        stops: list[KeyboardInterrupt],
    ) -> None:
        super().__init__()
        self.env, self.task, self.folder, self.report = env, env.task, folder, report
        self.recipe = env.task.recipe
        self.metrics = MetricsLogger(folder, saved.get("metrics", []))
        self.tally = Tally(saved.get("sums", {}))
        self.reviewed = saved.get("steps", 0)
        self.began = time.monotonic() - saved.get("seconds", 0.0)
        self.last_saved = time.monotonic()
        self.stops = stops  # those that signals have asked for
        self.told_to_finish = False

    @property
    def budget(self) -> int:
        """Whole rollouts only, so that a run never takes more steps than its recipe says."""
        return self.recipe.steps // self.recipe.rollout * self.recipe.rollout

    @property
    def finished(self) -> bool:
        rows = self.metrics.rows
        perfect = self.recipe.evaluation.stop_when_perfect and bool(rows and rows[-1]["eval/perfect"])
        return perfect or self.told_to_finish or self.reviewed >= self.budget

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps > self.reviewed:
            self._after_update()

    def _on_training_end(self) -> None:
        self._on_rollout_start()

    def _after_update(self) -> None:
        steps, every = self.model.num_timesteps, self.recipe.evaluation.every
        self._review(steps)
        self._refuse_divergence(steps)
        if steps // every > self.reviewed // every or steps >= self.budget or self.told_to_finish:
            self._log(steps)
        self.reviewed = steps
        latest = self.metrics.rows[-1] if self.metrics.rows else {}
        shown = [key for key in latest if key.startswith(("eval/", "curriculum/"))]
        self.report(steps, "  ".join(f"{key.removeprefix('eval/')} {latest[key]:.3g}" for key in shown))
        due = time.monotonic() - self.last_saved >= self.recipe.checkpoint_seconds
        if due or self.stops or self.finished:
            self._save(steps)
        if self.finished:
            raise Finished
        if self.stops:
            raise self.stops[0]

    def _review(self, steps: int) -> None:
        endings, self.env.endings = self.env.endings, []
        self.model.logger.dump(steps)
        for key, figure in {
            "rollout/return": [ending["episode"]["r"] for ending in endings],
            "rollout/training_return": [ending["training_return"] for ending in endings],
            "rollout/length": [ending["episode"]["l"] for ending in endings],
            **self.task.review(steps, endings),
        }.items():
            self.tally.add(key, figure)

    def _refuse_divergence(self, steps: int) -> None:
        """Before anything is saved. A loss overflows before the weights do."""
        loss = self.tally.sums.get("train/loss", [0.0])[0]
        if not (
            np.isfinite(loss) and all(weights.isfinite().all() for weights in self.model.policy.parameters())
        ):
            raise UsageError(
                f"training diverged by step {steps:,}: its loss or its weights are NaN or infinite. Lower "
                f"learner.learning_rate, or scale down the rewards. The last good checkpoint is kept"
            )

    def _log(self, steps: int) -> None:
        tested = self.task.test(build_policy(self.recipe.name, *export(self.model, self.task)))
        means = self.tally.take_means()
        self.metrics.add(
            {"steps": steps, "seconds": round(time.monotonic() - self.began, 2), **tested, **means}
        )

    def _save(self, steps: int) -> None:
        own = {
            "metrics": self.metrics.rows,
            "sums": self.tally.sums,
            "seconds": time.monotonic() - self.began,
        }
        self.folder.save_checkpoint(steps, checkpoints.capture(self.model, self.env) | own)
        self.last_saved = time.monotonic()


class UsersCallbacks(CallbackList):
    """If one returns False, the run finishes after the update in progress, with all its files."""

    def __init__(self, callbacks: list[BaseCallback], run: RunCallback) -> None:
        super().__init__(callbacks)
        self.run = run

    def _on_step(self) -> bool:
        self.run.told_to_finish |= not super()._on_step()
        return True
