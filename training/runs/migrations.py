"""Recipes, checkpoints and metrics of earlier releases, brought to the present format."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from marblegym.envs.support.files import read_text

RECIPE_VERSION = 4
CHECKPOINT_VERSION = 3
_UNCOUNTED = 10**9  # trials; their interval then only stays within 0 and 1
Table = dict[str, Any]

# Until version 3 a stored recipe listed every key of its release, with these values where it had no effect.
IDLE_VALUES: Table = {
    "network.features": "basic",
    "network.temperature": 1.0,
    "network.precision": "float32",
    "learner.gamma": 0.99,
    "learner.gae_lambda": 0.95,
    "learner.ent_coef": 0.01,
    "learner.clip_range": 0.2,
    "learner.exploration": 0.0,
    "learner.ranking": 0.0,
    "learner.easy_share": 1.0,
    "learner.stall_cost": 0.0,
    "learner.max_actions": 1000,
    "evaluation.games": 200,
    "evaluation.stop_when_perfect": False,
    "evaluation.validation": False,
    "exploring_starts.misjudged_side": "geese",
    **dict.fromkeys(["shaping.capture", "shaping.advance", "shaping.stall", "shaping.near_miss"], 0.0),
}
_ALPHAZERO_DEFAULTS = {
    "simulations": 16,
    "n_steps": 16,
    "batch_size": 512,
    "n_epochs": 4,
    "learning_rate": 1e-3,
    "optimizer": "adam",
    "weight_decay": 0.0,
    "gae_lambda": 0.95,
    "value_weight": 1.0,
    "stall_cost": 0.0,
    "max_actions": 1000,
}
_CURRICULUM_DEFAULTS = {
    "first_marbles": 4,
    "window": 4,
    "promote_at": 0.5,
    "standard_from": 16,
    "standard_share": 0.3,
    "opening_jumps": 0,
    "scattered_share": 0.0,
    "candidates": 1,
}


def section_of(fields: Mapping[str, Any], name: str) -> Table:
    """Empty if it is missing or of the wrong type, which validation reports."""
    return fields[name] if isinstance(fields.get(name), dict) else {}


def upgrade_recipe(fields: Table) -> list[tuple[str, str]]:
    """In place, from versions 1 to 3. Returns the keys that had no effect and are gone, with the reasons."""
    algorithm = section_of(fields, "learner").get("algorithm")
    options = section_of(fields, "env_options")
    dropped = []
    if section_of(fields, "curriculum").pop("retry_share", None):
        dropped.append(("curriculum.retry_share", "it is no longer a setting"))
    if fields["version"] == 1:
        replaced = []
        if algorithm == "value_iteration" and options.get("reward") == "dense":
            replaced.append("reward")
        if "curriculum" in fields:
            replaced.append("marbles")
        for name in replaced:
            if options.pop(name, None):
                dropped.append((f"env_options.{name}", "the recipe's other settings took its place"))
    if algorithm == "alphazero":
        _upgrade_alphazero(fields)
    else:  # these were stored, and only alphazero read them
        fields.pop("exploring_starts", None)
        section_of(fields, "evaluation").pop("opponent", None)
    fields["version"] = RECIPE_VERSION
    return dropped


def _upgrade_alphazero(fields: Table) -> None:
    """It now has defaults that learn, and brings starts and shaping unasked. An older recipe meant none."""
    learner = fields["learner"] = _ALPHAZERO_DEFAULTS | fields["learner"]
    learner.setdefault("final_learning_rate", learner["learning_rate"])
    network = fields.setdefault("network", {})
    if isinstance(network, dict) and network.get("kind", "mlp") == "mlp":
        fields["network"] = {"layers": [256, 256], **network, "kind": "shared", "precision": "float32"}
    fields["shaping"] = {"near_miss": 0.0, **section_of(fields, "shaping")}
    if isinstance(fields.setdefault("curriculum", False), dict):
        fields["curriculum"] = _CURRICULUM_DEFAULTS | fields["curriculum"]
    starts = {"branch_share": 0.0, "misjudged_side": "geese", **section_of(fields, "exploring_starts")}
    starts["scattered_share"] = starts.pop("crowded_share", 0.0)
    has_starts = any(starts.get(f"{kind}_share") for kind in ("branch", "scattered", "misjudged"))
    fields["exploring_starts"] = starts if has_starts else False


def upgrade_checkpoint(state: Table, policy_prefix: str) -> Table:
    """From versions 1 and 2. `policy_prefix` is what the policy now puts before a network's own names."""
    if state["version"] == 1:  # it kept each rollout's mean
        state["sums"] = {key: [sum(means), len(means)] for key, means in state["pending"].items()}
    arrays = state["arrays"]
    counters = {"num_timesteps": state["steps"]}
    if "optimizer" in state:  # AlphaZero was no SB3 algorithm yet
        weights = {policy_prefix + name: tensor for name, tensor in state["parameters"].items()}
        parameters = {"policy": weights, "policy.optimizer": state["optimizer"]}
        returns = arrays["lengths"].new_zeros((2, len(arrays["lengths"]))).double()
    else:
        parameters = state["parameters"]
        returns = arrays["returns"]
        counters |= {"_n_updates": state["updates"], "_last_episode_starts": arrays["episode_starts"]}
    parts = {"Shaping": {"returns": returns}}
    # One unnamed callback had a state, and a key of its own tells which.
    for mark, callback in (("marbles", "Curriculum"), ("snapshots", "OpponentPool"), ("missed", "Teaching")):
        if mark in arrays["coach"]:
            parts[callback] = arrays["coach"]
    if "OpponentPool" in parts:
        parts["OpponentPool"].setdefault("weak_spots", arrays["games"][:0])
    env = {
        "games": arrays["games"],
        "streams": arrays["streams"],
        "lengths": arrays["lengths"],
        "returns": returns[0] if returns.ndim == 2 else returns,
        "met": state.get("met"),
        "changes": state.get("changes", []),
        "starts": state.get("starts", ""),
    }
    return {
        "version": CHECKPOINT_VERSION,
        "parameters": parameters,
        "counters": counters,
        "env": env,
        "parts": parts,
        "random": state["random"] | {"cuda": state.get("cuda_random")},
        **{key: state[key] for key in ("metrics", "sums", "seconds")},
    }


def trials_of_unmarked_rates(folder: Path) -> dict[str, int]:
    """Up to release 0.3 a log did not mark its rates. These are all that it could hold."""
    try:
        games = int(tomllib.loads(read_text(folder / "config.toml"))["evaluation"]["games"])
    except (OSError, KeyError, TypeError, ValueError):  # solitaire has no such key, and plays one game
        games = 1
    return {
        "eval/perfect": 1,
        "eval/proved": 1,
        "eval/validation": 1000,
        **dict.fromkeys(["eval/wins", "eval/truncations", "eval/blunder_rate"], games),
        **dict.fromkeys(["eval/fox_wins", "eval/geese_wins"], max(1, games // 2)),
        **dict.fromkeys(["eval/strategy", "rollout/perfect", "rollout/truncations"], _UNCOUNTED),
        **dict.fromkeys(["rollout/fox_wins", "rollout/geese_wins"], _UNCOUNTED),
    }
