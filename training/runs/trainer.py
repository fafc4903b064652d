"""The run loop: from a recipe to a folder with a policy."""

import contextlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import torch
from stable_baselines3.common.callbacks import BaseCallback
from torch.distributions import Distribution

from marblegym.agents.networks.agent import NetworkAgent
from marblegym.agents.networks.policies import policy_evaluator
from marblegym.agents.networks.policy_file import save_policy
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, write_file
from marblegym.envs.support.progress import progress_bar
from marblegym.envs.support.signals import deferred_stops
from marblegym.training.evaluation.common.report_text import describe_run
from marblegym.training.evaluation.common.reports import RunSummary
from marblegym.training.learners.base import Learner, Setup
from marblegym.training.runs import checkpoints
from marblegym.training.runs.metrics import TRIALS, Metrics, plot_curves
from marblegym.training.runs.policies import first_weights, learnt_policy
from marblegym.training.runs.recipe_files import combined, load_recipe
from marblegym.training.runs.recipes import Recipe
from marblegym.training.runs.run_folder import RunFolder, run_provenance


@contextlib.contextmanager
def _torch_settings(recipe: Recipe) -> Iterator[None]:
    """Set the thread count, and skip the checks that PyTorch runs on every action distribution."""
    try:
        if (device := recipe.run.device) != "auto":
            torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(f"the device {device!r} is not available: {str(error).splitlines()[0]}") from None
    before = torch.get_num_threads(), Distribution._validate_args
    torch.set_num_threads(recipe.task.threads)
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        Distribution.set_default_validate_args(before[1])


def make_learner(recipe: Recipe, resumes: bool = False, callbacks: Sequence[BaseCallback] = ()) -> Learner:
    task = recipe.task.make_task(recipe.learner.learning(recipe.network))
    steps = recipe.run.steps // recipe.rollout * recipe.rollout  # never more than the recipe says
    weights = {} if resumes else first_weights(recipe, task)
    setup = Setup(task, recipe.learner, recipe.network, recipe.run.device, steps, weights, callbacks)
    return recipe.learner.learner_type()(setup)


def _refuse_divergence(learner: Learner, metrics: Metrics) -> None:
    """Before anything is saved. A loss overflows before the weights do."""
    loss = metrics.sums.get("train/loss", [0.0])[0]
    if not (math.isfinite(loss) and all(tensor.isfinite().all() for tensor in learner.parameters().values())):
        raise UsageError(
            f"training diverged by step {learner.steps:,}: its loss or weights are NaN or infinite. Lower "
            "learner.learning_rate, or scale down the rewards. The last good checkpoint is kept"
        )


def _learn(
    recipe: Recipe, learner: Learner, folder: RunFolder, saved: dict[str, Any], progress: bool
) -> Metrics:
    task, every, last_saved = learner.task, recipe.task.evaluation.every, time.monotonic()
    began = last_saved - saved.get("seconds", 0.0)

    def is_finished() -> bool:
        done = bool(metrics.rows) and metrics.rows[-1]["steps"] > 0 and task.is_done(metrics.rows[-1])
        return done or learner.wants_to_stop or learner.steps >= learner.setup.steps

    def test() -> None:
        network = learner.evaluator() or policy_evaluator(recipe.run.name, learnt_policy(recipe, learner))
        tested = task.test(NetworkAgent(network))
        metrics.add_row({"steps": learner.steps, "seconds": round(time.monotonic() - began, 2), **tested})

    with (
        contextlib.closing(Metrics(folder.path, saved)) as metrics,
        progress_bar(recipe.run.name, recipe.run.steps, progress) as report,
        deferred_stops() as stops,
    ):
        if not learner.steps:  # a task may adapt to its tests, but not to that of an untrained network
            untested = task.state()
            test()
            task.restore(untested)
        while not is_finished():
            before = learner.steps
            for figures in learner.iterate():
                metrics.gather(figures)
            _refuse_divergence(learner, metrics)
            if learner.steps // every > before // every or is_finished():
                test()
            shown = (
                item
                for row in metrics.rows[-1:]
                for item in row.items()
                if item[0].startswith(("eval/", "curriculum/"))
            )
            report(
                learner.steps, "  ".join(f"{key.removeprefix('eval/')} {value:.3g}" for key, value in shown)
            )
            if stops or is_finished() or time.monotonic() - last_saved >= recipe.run.checkpoint_seconds:
                own = {"metrics": metrics.rows, "sums": metrics.sums, "seconds": time.monotonic() - began}
                checkpoints.save(folder, learner, own)
                last_saved = time.monotonic()
            if stops and not is_finished():
                raise stops[0]
    return metrics


def _publish(recipe: Recipe, learner: Learner, folder: RunFolder, metrics: Metrics) -> None:
    curves = plot_curves(f"{recipe.run.name}, seed {recipe.task.seed}", metrics.rows)
    for name, content in (learner.finish() | {"curves.png": curves}).items():
        write_file(folder.path / name, content, replace=True)
    save_policy(folder.path, learnt_policy(recipe, learner))
    about = {"recipe": recipe.run.name, "env": recipe.task.env, "seed": recipe.task.seed}
    last = {key: value for key, value in metrics.rows[-1].items() if not key.startswith(("train/", TRIALS))}
    folder.write_json("summary.json", {**about, **run_provenance(recipe), **last})


def run_recipe(
    recipe: Recipe, out: Path, resume: bool, progress: bool, callbacks: Sequence[BaseCallback] = ()
) -> RunSummary:
    folder = RunFolder(out)
    with _torch_settings(recipe):
        # Everything that can refuse the recipe comes before the folder is touched.
        learner = make_learner(recipe, resume and bool(folder.checkpoints()), callbacks)
        with folder.opened(recipe, resume):
            extended = folder.is_extended_by(recipe)
            if extended or folder.summary() is None:
                saved = checkpoints.restore(folder, learner, recipe.trusted) if folder.checkpoints() else {}
                if extended:  # only now, because the checkpoint may be refused
                    folder.extend(recipe)
                _publish(recipe, learner, folder, _learn(recipe, learner, folder, saved, progress))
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
        The run's summary, with the figures of its last test.
    """
    callbacks = list(callback) if isinstance(callback, Sequence) else [callback] if callback else []
    loaded = load_recipe(recipe, combined(overrides or {}, {} if seed is None else {"seed": seed}), trust)
    return displayed(run_recipe(loaded, Path(out), resume, progress, callbacks), describe_run)
