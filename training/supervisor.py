"""What happens around SB3's loop: shaping, reviews, tests, logs and checkpoints."""

import contextlib
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback

from marblegym.agents.policies import build_policy
from marblegym.envs.progress import Report
from marblegym.envs.rules.jit import Array
from marblegym.training import checkpoints
from marblegym.training.coaches import Coach
from marblegym.training.journal import Journal
from marblegym.training.models import export
from marblegym.training.run_folder import RunFolder
from marblegym.training.vec_env import NativeVecEnv


class CoachedEnv(NativeVecEnv):
    """Applies the coach's shaping, and keeps the last infos of one rollout."""

    def __init__(self, coach: Coach) -> None:
        super().__init__(coach.batch)
        self.coach = coach
        self.endings: list[dict[str, Any]] = []

    def _advance(self, actions: Array) -> tuple[Array, Array, Array]:
        before = self._batch.games.take(self._batch.every_row)
        rewards, terminated, truncated = super()._advance(actions)
        return self.coach.shaped(before, rewards), terminated, truncated

    def _finish(self, rows: Array, truncated: Array) -> list[dict[str, Any]]:
        endings = super()._finish(rows, truncated)
        self.endings += endings
        return endings


class Finished(Exception):
    """Leaves SB3's loop between an update and the next rollout, where it has no exit of its own."""


class Supervisor(BaseCallback):
    """After each update: review the rollout, and test, log and save when they are due."""

    model: MaskablePPO

    def __init__(self, env: CoachedEnv, folder: RunFolder, saved: dict[str, Any], report: Report) -> None:
        super().__init__()
        self.env, self.coach, self.folder, self.report = env, env.coach, folder, report
        self.recipe = env.coach.recipe
        self.journal = Journal(folder, saved.get("metrics", []))
        self.pending: dict[str, list[float]] = defaultdict(list, saved.get("pending", {}))
        self.reviewed = saved.get("steps", 0)
        self.began = time.monotonic() - saved.get("seconds", 0.0)
        self.last_saved = time.monotonic()
        self.interrupted = False

    @property
    def budget(self) -> int:
        """Whole rollouts only, so that a run never takes more steps than its recipe says."""
        return self.recipe.steps // self.recipe.rollout * self.recipe.rollout

    @property
    def finished(self) -> bool:
        rows = self.journal.rows
        perfect = self.recipe.evaluation.stop_when_perfect and bool(rows and rows[-1]["eval/perfect"])
        return perfect or self.reviewed >= self.budget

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
        if steps // every > self.reviewed // every or steps >= self.budget:
            self._log(steps)
        self.reviewed = steps
        latest = self.journal.rows[-1] if self.journal.rows else {}
        shown = [key for key in latest if key.startswith(("eval/", "curriculum/"))]
        self.report(steps, "  ".join(f"{key.removeprefix('eval/')} {latest[key]:.3g}" for key in shown))
        due = time.monotonic() - self.last_saved >= self.recipe.checkpoint_seconds
        if due or self.interrupted or self.finished:
            self._save(steps)
        if self.finished:
            raise Finished
        if self.interrupted:
            raise KeyboardInterrupt

    def _review(self, steps: int) -> None:
        endings, self.env.endings = self.env.endings, []
        figures = {**self.model.logger.name_to_value, **self.coach.review(steps, endings)}
        if endings:
            figures["rollout/return"] = np.mean([ending["episode"]["r"] for ending in endings])
            figures["rollout/length"] = np.mean([ending["episode"]["l"] for ending in endings])
        for key, value in figures.items():
            self.pending[key].append(float(value))

    def _log(self, steps: int) -> None:
        tested = self.coach.test(build_policy(self.recipe.name, *export(self.model, self.coach)))
        means = {key: float(f"{np.mean(values):.6g}") for key, values in sorted(self.pending.items())}
        self.pending.clear()
        self.journal.add(
            {"steps": steps, "seconds": round(time.monotonic() - self.began, 2), **tested, **means}
        )

    def _save(self, steps: int) -> None:
        own = {
            "metrics": self.journal.rows,
            "pending": dict(self.pending),
            "seconds": time.monotonic() - self.began,
        }
        self.folder.save_checkpoint(steps, checkpoints.capture(self.model, self.env, self.coach) | own)
        self.last_saved = time.monotonic()

    @contextlib.contextmanager
    def deferring_ctrl_c(self) -> Iterator[None]:
        """The first Ctrl-C waits for the update in progress and a checkpoint; a second stops at once."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def defer(number: int, frame: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        previous = signal.signal(signal.SIGINT, defer)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
