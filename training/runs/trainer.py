"""A run is `model.learn`, with a callback that evaluates, logs, saves and stops."""

import contextlib
import math
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.logger import KVWriter, Logger
from torch.distributions import Distribution

from marblegym.agents.networks.policy_file import LATEST_FOLDER
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, write_file
from marblegym.envs.support.processes import deferred_stops
from marblegym.envs.support.terminal import Report, progress_bar
from marblegym.training.evaluation.reports import RunSummary, describe_run
from marblegym.training.runs import checkpoints, policies
from marblegym.training.runs.assembly import Training, assemble
from marblegym.training.runs.recipe_files import combined, load_recipe
from marblegym.training.runs.recipes import Recipe
from marblegym.training.runs.run_folder import TRIALS, Metrics, RunFolder, plot_curves, run_provenance
from marblegym.training.sb3.vec_env import endings_in


class _Finished(Exception):
    """Ends `learn` between two updates, where SB3 lets no callback return False."""


class _ToMetrics(KVWriter):
    """The output of SB3's logger, which callbacks write to as well."""

    def __init__(self, metrics: Metrics) -> None:
        self.metrics = metrics

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0) -> None:
        for key, value in key_values.items():
            if not isinstance(value, int | float | np.integer | np.floating):
                continue
            figure = value if isinstance(value, int | float) else float(value)
            is_averaged = key.startswith("train/")
            self.metrics.gather({key: [figure] if is_averaged else figure})


class _DeferredStop(CallbackList):
    """If one of these returns False, the run finishes after the update in progress, with all its files."""

    wants_to_stop = False

    def _on_step(self) -> bool:
        if not super()._on_step():
            self.wants_to_stop = True
        return True


class RunCallback(BaseCallback):
    """Its work is done between two updates, when a checkpoint holds all that decides how the run goes on."""

    def __init__(
        self,
        training: Training,
        folder: RunFolder,
        metrics: Metrics,
        seconds: float,
        report: Report,
        stops: list[KeyboardInterrupt],
    ) -> None:
        super().__init__()
        self.training = training
        self.folder = folder
        self.metrics = metrics
        self.report = report
        self.stops = stops  # the Ctrl-C or SIGTERM that waits for the next checkpoint
        self.others = _DeferredStop(training.callbacks)
        self.reviewed_steps = training.model.num_timesteps
        self.last_saved = time.monotonic()
        self.began = self.last_saved - seconds
        self.endings: list[dict[str, Any]] = []

    @property
    def is_finished(self) -> bool:
        last = self.metrics.rows[-1]
        reached_goal = last["steps"] > 0 and self.training.evaluation.ends_run(last)
        return reached_goal or self.others.wants_to_stop or self.model.num_timesteps >= self.training.steps

    def _on_training_start(self) -> None:
        if not self.metrics.rows:
            self._evaluate()

    def _on_step(self) -> bool:
        self.endings += endings_in(self.locals["infos"], self.locals["dones"])
        return True

    def _on_rollout_start(self) -> None:
        self._review()
        if self.is_finished:
            raise _Finished

    def _on_training_end(self) -> None:
        self._review()

    def _show_progress(self) -> None:
        words = [
            f"{key.removeprefix('eval/')} {value:.3g}"
            for key, value in self.metrics.rows[-1].items()
            if key.startswith(("eval/", "curriculum/"))
        ]
        self.report(self.model.num_timesteps, "  ".join(words))

    def _review(self) -> None:
        """Log the last rollout and its update. Then evaluate, save and stop, where each is due."""
        before = self.reviewed_steps
        steps = self.model.num_timesteps
        if steps == before:
            return
        self.reviewed_steps = steps
        self.logger.dump(steps)
        self._log_episodes()
        self._refuse_divergence()
        every = self.training.evaluation.every
        if steps // every > before // every or self.is_finished:
            self._evaluate()
        self._show_progress()
        is_due = time.monotonic() - self.last_saved >= self.training.recipe.checkpoint_seconds
        if is_due or self.stops or self.is_finished:
            self._save()
        if self.stops and not self.is_finished:
            raise self.stops[0]

    def _log_episodes(self) -> None:
        endings = self.endings
        self.endings = []
        figures = {
            "rollout/return": [ending["episode"]["r"] for ending in endings],
            "rollout/training_return": [ending["training_return"] for ending in endings],
            "rollout/length": [ending["episode"]["l"] for ending in endings],
        }
        if not self.training.sides:
            figures["rollout/perfect"] = [ending["is_success"] for ending in endings]
        else:
            for side in self.training.sides:
                figures[f"rollout/{side}_wins"] = [ending["winner"] == side for ending in endings]
            figures["rollout/truncations"] = [ending["TimeLimit.truncated"] for ending in endings]
        self.metrics.gather(figures)

    def _refuse_divergence(self) -> None:
        """Before anything is saved. A loss overflows before the weights do. A buffer may hold infinity."""
        policy = self.model.policy
        total_loss, _ = self.metrics.sums.get("train/loss", (0.0, 0))
        weights_are_finite = all(tensor.isfinite().all() for tensor in policy.parameters())
        buffers_have_nan = any(tensor.isnan().any() for tensor in policy.buffers())
        if math.isfinite(total_loss) and weights_are_finite and not buffers_have_nan:
            return
        raise UsageError(
            f"training diverged by step {self.model.num_timesteps:,}: its loss or weights are NaN or "
            "infinite. Lower learner.learning_rate, or scale down the rewards. The last good "
            "checkpoint is kept"
        )

    def _evaluate(self) -> None:
        figures = self.training.evaluate(policies.current_agent(self.training))
        seconds = round(time.monotonic() - self.began, 2)
        self.metrics.add_row({"steps": self.model.num_timesteps, "seconds": seconds, **figures})

    def _save(self) -> None:
        own = {
            "metrics": self.metrics.rows,
            "sums": self.metrics.sums,
            "seconds": time.monotonic() - self.began,
        }
        checkpoints.save(self.folder, self.training, own)
        if not self.is_finished:
            policies.publish(self.training, self.folder.path / LATEST_FOLDER)
        self.last_saved = time.monotonic()


@contextlib.contextmanager
def _torch_settings(recipe: Recipe) -> Iterator[None]:
    """Set the thread count, and skip the checks that PyTorch runs on every action distribution."""
    try:
        if recipe.device != "auto":
            torch.zeros(1, device=recipe.device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(
            f"the device {recipe.device!r} is not available: {str(error).splitlines()[0]}"
        ) from None
    threads_before = torch.get_num_threads()
    validated_before = Distribution._validate_args
    torch.set_num_threads(recipe.threads)
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        torch.set_num_threads(threads_before)
        Distribution.set_default_validate_args(validated_before)


def _learn(training: Training, folder: RunFolder, saved: dict[str, Any], progress: bool) -> Metrics:
    recipe, model = training.recipe, training.model
    with (
        contextlib.closing(Metrics(folder.path, saved)) as metrics,
        progress_bar(recipe.name, recipe.steps, progress) as report,
        deferred_stops() as stops,
    ):
        model.set_logger(Logger(None, [_ToMetrics(metrics)]))
        run = RunCallback(training, folder, metrics, saved.get("seconds", 0.0), report, stops)
        # SB3 adds the steps that are left to those done, which gives its schedules the run's horizon.
        left = max(0, training.steps - model.num_timesteps)
        try:
            model.learn(left, [run, run.others], log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except _Finished:
            run.others.on_training_end()
    return metrics


def _finish(training: Training, folder: RunFolder, metrics: Metrics) -> None:
    recipe = training.recipe
    policies.publish(training, folder.path, with_zip=True)
    curves = plot_curves(f"{recipe.name}, seed {recipe.seed}", metrics.rows)
    write_file(folder.path / "curves.png", curves, replace=True)
    shutil.rmtree(folder.path / LATEST_FOLDER, ignore_errors=True)
    about = {"recipe": recipe.name, "env": recipe.env, "seed": recipe.seed}
    last = {key: value for key, value in metrics.rows[-1].items() if not key.startswith(("train/", TRIALS))}
    folder.write_json("summary.json", {**about, **run_provenance(recipe), **last})


def run_recipe(
    recipe: Recipe, out: Path, resume: bool, progress: bool, callbacks: Sequence[BaseCallback] = ()
) -> RunSummary:
    folder = RunFolder(out)
    with _torch_settings(recipe):
        training = assemble(recipe, callbacks)
        if not (resume and folder.checkpoints()):
            policies.load_first_weights(training)
            policies.require_publishable(training)
        with folder.opened(recipe, resume):
            extended = folder.is_extended_by(recipe)
            if extended or folder.summary() is None:
                saved = checkpoints.restore(folder, training) if folder.checkpoints() else {}
                if extended:  # only now, because the checkpoint may be refused
                    folder.extend(recipe)
                metrics = _learn(training, folder, saved, progress)
                _finish(training, folder, metrics)
            return cast(RunSummary, {**(folder.summary() or {}), "out": str(out)})


def train(
    recipe: PathLike,
    out: PathLike,
    *,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    callback: BaseCallback | Sequence[BaseCallback] | None = None,
    trust: bool = False,
    progress: bool = True,
) -> RunSummary:
    """Train one agent.

    Args:
        recipe: a name from `marblegym list`, or a TOML file.
        out: the run's folder.
        seed: replaces the recipe's.
        overrides: dotted keys and their values, as for `--set`.
        resume: go on from the last checkpoint in `out`, which must hold a run. More `steps` extend it.
        callback: SB3 callbacks, whose `training_env.set_attr` can change `marbles`, `start` or `opponent`.
        trust: allow the code that the recipe names, and an SB3 zip as an opponent.
        progress: show a progress bar on standard error.

    Returns:
        The run's summary, with the figures of its last evaluation.
    """
    if callback is None:
        callback = []
    callbacks = callback if isinstance(callback, Sequence) else [callback]
    own_seed = {} if seed is None else {"seed": seed}
    loaded = load_recipe(recipe, combined(overrides or {}, own_seed), trust)
    summary = run_recipe(loaded, Path(out), resume, progress, callbacks)
    return displayed(summary, describe_run)
