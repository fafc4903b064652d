"""The settings of a recipe that its other settings leave without effect."""

import operator
from collections.abc import Iterator
from typing import Any

from marblegym.envs.ids import rules_of
from marblegym.training.runs.recipes import Recipe

_SHAPING = "shaping.capture", "shaping.advance", "shaping.stall"


def _unused(recipe: Recipe) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Reasons, each with the keys that it leaves unused."""
    algorithm, pool, curriculum = recipe.learner.algorithm, recipe.selfplay, recipe.curriculum
    if algorithm != "ppo":
        yield "it is for ppo", ("learner.ent_coef", "learner.clip_range")
    else:
        yield "it is not for ppo", ("learner.easy_share",)
    if algorithm == "ppo" and curriculum:
        yield "it is not for ppo", ("curriculum.candidates",)
    if algorithm == "imitation":
        yield "imitation learns from no reward", ("learner.gamma", "learner.gae_lambda", *_SHAPING)
    if len(rules_of(recipe.base().env_id).players) == 1:
        yield "a solitaire test plays the standard start once", ("evaluation.games",)
    if pool and not pool.snapshot_share:
        yield "selfplay.snapshot_share is 0", ("selfplay.snapshot_every", "selfplay.pool")
    if pool and not pool.baseline_share:
        yield "selfplay.baseline_share is 0", ("selfplay.baselines", "selfplay.baseline_noise")
    if pool and recipe.starts:
        yield "starts replaces the openings", ("selfplay.opening_turns",)
    if curriculum and not curriculum.standard_share:
        yield "curriculum.standard_share is 0", ("curriculum.standard_from", "curriculum.opening_jumps")


def unused_settings(recipe: Recipe) -> dict[str, str]:
    """The reason for each such key that is not at its default."""
    found = {}
    for reason, keys in _unused(recipe):
        for key in keys:
            if operator.attrgetter(key)(recipe) != default_of(recipe, key):
                found[key] = reason
    options = recipe.env_options
    for applies, key, reason in (
        (recipe.selfplay, "opening_turns", "selfplay.opening_turns takes its place"),
        (
            recipe.learner.algorithm == "imitation" and "reward" in recipe.env_options,
            "reward",
            "imitation learns from no reward",
        ),
    ):
        if applies and options.get(key):
            found[f"env_options.{key}"] = reason
    return found


def default_of(recipe: Recipe, key: str) -> Any:
    section, name = key.split(".")
    return None if section == "env_options" else type(getattr(recipe, section)).model_fields[name].default
