"""What a recipe must say, or may leave unsaid, when its network reads hand-made features."""

from collections.abc import Iterator
from typing import Any

from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError

ALGORITHMS = {
    "value_iteration": "marblegym.training.afterstates.algorithms:ValueIteration",
    "imitation": "marblegym.training.afterstates.algorithms:Imitation",
}
CALLBACKS = {
    "selfplay": "marblegym.training.afterstates.opponent_pool:OpponentPool",
    "teaching": "marblegym.training.afterstates.teaching:Teaching",
}
_LADDER = ["greedy", "alphabeta:1", "alphabeta:2"]


def complete(fields: dict[str, Any], game: type[Rules], has_both_sides: bool) -> None:
    """Fill in what these learners imply, and refuse what they cannot do. `fields` are a recipe's."""
    algorithm = fields["learner"]["algorithm"]
    if algorithm in ALGORITHMS and fields["network"].get("kind") != "afterstate":
        raise UsageError(f"{algorithm} needs network.kind = 'afterstate'")
    if algorithm == "value_iteration":
        _complete_value_iteration(fields, game)
    if algorithm == "imitation" and game is FoxAndGeese:
        fields.setdefault("teaching", {})
    if isinstance(fields.get("selfplay"), dict):
        _complete_opponent_pool(fields, game, has_both_sides)


def _complete_opponent_pool(fields: dict[str, Any], game: type[Rules], has_both_sides: bool) -> None:
    pool = fields["selfplay"]
    options = fields["env_options"]
    if fields["network"].get("kind") != "afterstate" or game is not FoxAndGeese:
        raise UsageError("selfplay needs network.kind = 'afterstate', in Fox and Geese")
    if fields["learner"]["algorithm"] == "imitation":
        raise UsageError("imitation plays the geese alone, so it takes no selfplay section")
    if "opponent" in options or not (has_both_sides or "side" in options):
        raise UsageError("the selfplay section chooses the sides and opponents, so it needs FoxAndGeese-v0")
    options["side"] = "fox" if pool.get("side") == "fox" else "geese"  # the pool seats the games anew
    if "ladder" in pool:
        fields["evaluation"]["ladder"] = pool.pop("ladder")
    fields["evaluation"].setdefault("ladder", _LADDER)


def _complete_value_iteration(fields: dict[str, Any], game: type[Rules]) -> None:
    """Its values lie within 1, so its rewards must too."""
    options = fields["env_options"]
    if game is Solitaire:
        if options.setdefault("reward", "sparse") != "sparse":
            raise UsageError(
                "value_iteration learns the chance of a win, so env_options.reward must be 'sparse'"
            )
        fields["shaping"].setdefault("near_miss", 1.0)
    elif options.get("reward") == "points":
        raise UsageError("value_iteration learns wins, not points")


def _check_value_iteration_for_two(learner: dict[str, Any], shaping: dict[str, Any]) -> None:
    if learner["easy_share"] < 1:
        raise UsageError("learner.easy_share is for Marble Solitaire")
    # Over twelve captures, a flock's fifty steps forward, or 300 discounted moves.
    stalling = sum(learner["gamma"] ** move for move in range(300)) * shaping["stall"]
    if max(12 * shaping["capture"], 50 * shaping["advance"], stalling) > 1:
        raise UsageError(
            "value_iteration keeps its values within -1 and 1, and this shaping can pay more than that "
            "in one game; make it smaller, or use ppo"
        )


def keys_without_effect(fields: dict[str, Any], game: type[Rules]) -> Iterator[tuple[str, str]]:
    """Each with the reason. Every section must have its defaults by now."""
    learner, shaping = fields["learner"], fields["shaping"]
    if learner["algorithm"] == "imitation":
        for key in ("env_options.reward", *(f"shaping.{name}" for name in shaping)):
            yield key, "imitation learns from no reward"
    else:
        yield "teaching", "it is for imitation"
    if learner["algorithm"] == "value_iteration" and game is FoxAndGeese:
        _check_value_iteration_for_two(learner, shaping)
    pool = fields.get("selfplay")
    if pool:
        yield "env_options.opening_turns", "selfplay.opening_turns takes its place"
        if fields.get("starts"):
            yield "selfplay.opening_turns", "starts replaces the openings"
        if not pool["snapshot_share"]:
            for name in ("snapshot_every", "pool"):
                yield f"selfplay.{name}", "selfplay.snapshot_share is 0"
        if not pool["baseline_share"]:
            for name in ("baselines", "baseline_noise"):
                yield f"selfplay.{name}", "selfplay.baseline_share is 0"
