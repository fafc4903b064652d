"""One training run, from a recipe to a folder with a policy."""

import contextlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from marblegym.agents.policy_file import save_policy
from marblegym.agents.seated import SeatedBatch
from marblegym.envs.files import PathLike, write_file
from marblegym.envs.progress import progress_bar
from marblegym.envs.solitaire_batch import SolitaireBatch
from marblegym.training import checkpoints
from marblegym.training.coaches import Coach, OpponentCoach, SolitaireCoach
from marblegym.training.env_ids import make_batch
from marblegym.training.journal import Journal
from marblegym.training.models import build_model, check_device, export, torch_settings
from marblegym.training.plots import plot_curves
from marblegym.training.recipes import Recipe, load_recipe
from marblegym.training.run_folder import RunFolder
from marblegym.training.selfplay import SelfPlayCoach
from marblegym.training.supervisor import CoachedEnv, Finished, Supervisor


def _learn(model: MaskablePPO, env: CoachedEnv, folder: RunFolder, progress: bool) -> Journal:
    recipe, saved = env.coach.recipe, folder.load_checkpoint()
    if saved:
        checkpoints.restore(saved, model, env, env.coach)
    model.set_logger(Logger(None, []))
    with progress_bar(recipe.name, recipe.steps, progress) as report:
        supervisor = Supervisor(env, folder, saved or {}, report)
        if not supervisor.finished:
            with supervisor.deferring_ctrl_c(), contextlib.suppress(Finished):
                # SB3 adds these steps to those done, which gives the schedules their original horizon.
                left = supervisor.budget - model.num_timesteps
                model.learn(left, supervisor, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
    return supervisor.journal


def _publish(model: MaskablePPO, coach: Coach, folder: RunFolder, journal: Journal) -> None:
    recipe, archive = coach.recipe, io.BytesIO()
    model.save(archive)
    write_file(folder.path / "model.zip", archive.getvalue())
    save_policy(folder.path, *export(model, coach))
    folder.write_metrics(journal.rows)
    plot_curves(folder.path / "curves.png", f"{recipe.name}, seed {recipe.seed}", journal.rows)
    last = {key: value for key, value in journal.rows[-1].items() if not key.startswith("train/")}
    folder.write_json("summary.json", {"recipe": recipe.name, "env": recipe.env, "seed": recipe.seed, **last})


def make_coach(recipe: Recipe) -> Coach:
    if recipe.selfplay:
        return SelfPlayCoach(recipe, recipe.selfplay)
    batch = make_batch(recipe.env, recipe.n_envs, recipe.env_options)
    if isinstance(batch, SolitaireBatch):
        return SolitaireCoach(recipe, batch)
    assert isinstance(batch, SeatedBatch)
    return OpponentCoach(recipe, batch)


def run_recipe(recipe: Recipe, out: Path, resume: bool, progress: bool) -> dict[str, Any]:
    # Everything that can refuse the recipe comes before the folder is touched.
    check_device(recipe.device)
    coach = make_coach(recipe)
    env, folder = CoachedEnv(coach), RunFolder(out)
    with torch_settings(recipe.threads):
        model = build_model(recipe, env, coach.batch.rules)
        coach.meet(model.policy)
        with folder.opened(recipe, resume):
            if folder.summary() is None:
                _publish(model, coach, folder, _learn(model, env, folder, progress))
            return {**(folder.summary() or {}), "out": str(out)}


def train(
    recipe: PathLike,
    out: PathLike,
    *,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Run a recipe, by name or file, into the folder `out`, and return the run's summary.

    `overrides` maps dotted keys to values, as `--set` does.
    """
    changes = {**(overrides or {}), **({} if seed is None else {"seed": seed})}
    return run_recipe(load_recipe(recipe, changes), Path(out), resume, progress)
