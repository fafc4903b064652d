"""Searching with an agent's networks: `mcts:SIMULATIONS:POLICY`."""

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.agents.search.guides import check_guide, guide_for_side
from marblegym.agents.search.simulations import Evaluate, SearchResult, TreeSearch, blank_result, fill_rows
from marblegym.envs.core.arrays import Actions, Flags, GameArray, Seeds, copy_games
from marblegym.envs.core.registry import first_game_for_two
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError

_LONGEST_LINE = 200  # actions


def _has_critic(network: Evaluator) -> bool:
    """Earlier files name no reward, but they do say that a critic has seen only its own side."""
    return network.reward is not None or not network.judges_both_sides


def _wins_alone(rules: Rules, evaluate: Evaluate, roots: GameArray) -> tuple[Flags, Actions]:
    """Which games of one player are won by always playing the highest logit, and the first such action."""
    games = copy_games(roots)
    first_actions = evaluate(games)[0].argmax(axis=1)
    actions = first_actions.copy()
    for _ in range(_LONGEST_LINE):
        rules.play(games, actions)
        playing = np.flatnonzero(games["ending"] == 0)
        if not len(playing):
            break
        actions[playing] = evaluate(games.take(playing))[0].argmax(axis=1)
    return rules.winners(games) == 0, first_actions


class SearchAgent(Agent):
    def __init__(self, name: str, simulations: int, guide: Agent) -> None:
        self.name, self.simulations, self.parts, self.trusted = (
            name,
            simulations,
            (guide,),
            guide.trusted,
        )

        self.game = first_game_for_two()  # for a network that does not say what it learnt

    def check(self, rules: Rules, side: str | None = None) -> None:
        (guide,) = self.parts
        guide.check(rules, side)
        for seat, name in enumerate(rules.players):
            if side not in (None, name):
                continue
            network = guide.evaluator(seat)
            if network is None or not network.has_values(rules):
                raise UsageError(
                    f"{guide.name} cannot guide a search; that takes a trained policy, or a network "
                    "that gives logits and values"
                )
            check_guide(network, rules, seat)

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return self.parts[0].uses_seed(rules, side)

    def task(self) -> TrainingTask | None:
        return self.parts[0].task()

    def search(
        self, rules: Rules, games: GameArray, seeds: Seeds, explore: bool = False, puct: bool = False
    ) -> SearchResult:
        found, sides = blank_result(rules, len(games)), rules.to_act(games)
        for side in np.unique(sides).tolist():
            network, rows = self.parts[0].evaluator(side), np.flatnonzero(sides == side)
            assert network is not None
            evaluate = guide_for_side(self.parts[0], rules, side)
            search = TreeSearch(
                rules, evaluate, self.simulations, explore, puct, network.discount, network.stall_cost
            )
            with network.in_use():
                if _has_critic(network) and len(rules.players) == 1 and not explore:
                    # A critic values its policy's sampled play, and may doubt a line that the policy wins by.
                    # With no opponent, playing that line out is a proof.
                    won, actions = _wins_alone(rules, evaluate, games.take(rows))
                    proved, actions = rows[won], actions[won]
                    found.actions[proved], found.values[proved] = actions, 1
                    found.action_weights[proved, actions] = found.visits[proved, actions] = 1
                    rows = rows[~won]
                fill_rows(found, rows, search(games.take(rows), seeds[rows]))
        return found

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        return self.search(rules, games, seeds).actions
