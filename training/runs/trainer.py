"""One training run, from a recipe to a folder with a policy."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from marblegym.agents.learned.policy_file import save_policy
from marblegym.envs.ids import rules_of
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.files import PathLike, write_file
from marblegym.envs.support.lazy import resolve
from marblegym.envs.support.progress import progress_bar
from marblegym.envs.support.signals import deferred_stops
from marblegym.training.by_game import parts_for
from marblegym.training.evaluation.provenance import provenance
from marblegym.training.reports import RunSummary
from marblegym.training.runs import checkpoints
from marblegym.training.runs.callback import Finished, RunCallback, UsersCallbacks
from marblegym.training.runs.logger import MetricsLogger
from marblegym.training.runs.models import build_model, check_device, export, start_from, torch_settings
from marblegym.training.runs.plots import plot_curves
from marblegym.training.runs.recipe_files import combined, load_recipe
from marblegym.training.runs.recipes import Recipe
from marblegym.training.runs.run_folder import PROTOCOL, RunFolder
from marblegym.training.tasks.base import Task
from marblegym.training.tasks.training_rewards import TrainingRewards
from marblegym.training.tasks.wrappers import make_env


def _learn(
    model: BaseAlgorithm,
    env: TrainingRewards,
    folder: RunFolder,
    saved: dict[str, Any] | None,
    progress: bool,
    callbacks: Sequence[BaseCallback],
) -> MetricsLogger:
    recipe = env.task.recipe
    with progress_bar(recipe.name, recipe.steps, progress) as report, deferred_stops() as stops:
        own = RunCallback(env, folder, saved or {}, report, stops)
        model.set_logger(Logger(None, [own.tally]))
        if not own.finished:
            theirs = UsersCallbacks(list(callbacks), own)
            # SB3 adds these steps to those done, which gives the schedules the recipe's horizon.
            left = own.budget - model.num_timesteps
            with contextlib.suppress(Finished):
                model.learn(left, [own, theirs], log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
            theirs.on_training_end()
    return own.metrics


def _publish(model: BaseAlgorithm, task: Task, folder: RunFolder, metrics: MetricsLogger) -> None:
    recipe, archive = task.recipe, io.BytesIO()
    model.save(archive)
    write_file(folder.path / "model.zip", archive.getvalue(), replace=True)
    save_policy(folder.path, *export(model, task))
    folder.write_metrics(metrics.rows)
    curves = plot_curves(f"{recipe.name}, seed {recipe.seed}", metrics.rows)
    write_file(folder.path / "curves.png", curves, replace=True)
    last = {key: value for key, value in metrics.rows[-1].items() if not key.startswith("train/")}
    about = {"recipe": recipe.name, "env": recipe.env, "seed": recipe.seed}
    folder.write_json(
        "summary.json", {**about, **provenance(task.simulator.rules, PROTOCOL, sides=task.sides), **last}
    )


def make_task(recipe: Recipe) -> Task:
    rules = rules_of(recipe.base().env_id)
    if (maker := parts_for(rules.name).task) is None:
        raise UsageError(f"marblegym has no training task for {rules.title}")
    task: Task = resolve(maker)(recipe)
    return task


def run_recipe(
    recipe: Recipe, out: Path, resume: bool, progress: bool, callbacks: Sequence[BaseCallback] = ()
) -> RunSummary:
    # Everything that can refuse the recipe comes before the folder is touched.
    check_device(recipe.device)
    task, folder = make_task(recipe), RunFolder(out)
    with torch_settings(recipe.threads):
        env = make_env(task)
        model = build_model(recipe, env, task)
        if recipe.init_from and not (resume and folder.has_checkpoint()):
            start_from(model, task, recipe.init_from)
        task.meet(model.policy)
        with folder.opened(recipe, resume):
            extended = folder.is_extended_by(recipe)
            if extended or folder.summary() is None:
                if saved := folder.load_checkpoint():
                    checkpoints.restore(saved, model, env)
                if extended:  # only now, because the checkpoint may be refused
                    folder.extend(recipe)
                _publish(model, task, folder, _learn(model, env, folder, saved, progress, callbacks))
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
    if not all(isinstance(one, BaseCallback) for one in callbacks):
        raise WrongTypeError("callback must be an SB3 BaseCallback, or a list of them")
    loaded = load_recipe(recipe, combined(overrides or {}, {} if seed is None else {"seed": seed}), trust)
    return run_recipe(loaded, Path(out), resume, progress, callbacks)
