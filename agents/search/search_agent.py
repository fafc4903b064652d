"""Searching with an agent's networks: `mcts:SIMULATIONS:POLICY`."""

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.agents.search.simulations import Evaluate, SearchResult, TreeSearch, blank_result
from marblegym.envs.core.arrays import Actions, Array, Games, Seeds
from marblegym.envs.core.registry import first_game_for_two
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError

_LEAST_TEMPERATURE = 0.25  # sharper priors would keep the search from ever doubting them


def _asking(rules: Rules, network: Evaluator | None) -> Evaluate:
    def evaluate(games: Games) -> tuple[Array, Array]:
        if network is None:  # no action is preferred, and the value stays that of the position before
            return np.where(rules.masks(games), np.float32(0), np.float32(-np.inf)), np.full(
                len(games), np.nan
            )
        logits, values = network(rules, games)
        if values is None:
            raise UsageError(f"{network.name} gives no values")
        if not network.masked:
            logits = np.where(rules.masks(games), logits, np.float32(-np.inf))
        temperature = max(network.temperature, _LEAST_TEMPERATURE)
        return logits if temperature == 1 else logits / temperature, values.clip(-1, 1)

    return evaluate


def _for_side(agent: Actor, rules: Rules, side: int) -> Evaluate:
    """A network that has acted for only one side is not asked about the other's positions."""
    own, other = agent.evaluator(side), agent.evaluator(len(rules.players) - 1 - side)
    assert own is not None
    if other is own or other is None or not other.has_values(rules):
        if own.judges_both_sides or len(rules.players) == 1:
            return _asking(rules, own)
        other = None

    def evaluate(games: Games) -> tuple[Array, Array]:
        logits, values = (
            np.empty((len(games), rules.num_actions), np.float32),
            np.empty(len(games), np.float32),
        )
        for network, rows in ((own, rules.to_act(games) == side), (other, rules.to_act(games) != side)):
            if rows.any():
                logits[rows], values[rows] = _asking(rules, network)(games.take(np.flatnonzero(rows)))
        return logits, values

    return evaluate


class SearchAgent(Actor):
    def __init__(self, name: str, simulations: int, guide: Actor) -> None:
        self.name, self.simulations, self.parts, self.always_legal = (
            name,
            simulations,
            (guide,),
            guide.always_legal,
        )

        self.game = first_game_for_two()  # for a network that does not say what it learnt

    def check(self, rules: Rules, side: str | None = None) -> None:
        (guide,) = self.parts
        guide.check(rules, side)
        networks = (guide.evaluator(seat) for seat, name in enumerate(rules.players) if side in (None, name))
        if not all(network and network.has_values(rules) for network in networks):
            raise UsageError(
                f"{guide.name} cannot guide a search; that takes a trained policy, or a network "
                "that gives logits and values"
            )

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return self.parts[0].uses_seed(rules, side)

    def task(self) -> TrainingTask | None:
        return self.parts[0].task()

    def search(
        self, rules: Rules, games: Games, seeds: Seeds, explore: bool = False, puct: bool = False
    ) -> SearchResult:
        found, sides = blank_result(rules, len(games)), rules.to_act(games)
        for side in np.unique(sides).tolist():
            network, rows = self.parts[0].evaluator(side), np.flatnonzero(sides == side)
            assert network is not None
            evaluate = _for_side(self.parts[0], rules, side)
            search = TreeSearch(
                rules, evaluate, self.simulations, explore, puct, network.discount, network.stall_cost
            )
            with network.in_use():
                parts = search(games.take(rows), seeds[rows])
            for column, part in zip(found, parts, strict=True):
                column[rows] = part
        return found

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        return self.search(rules, games, seeds).actions
