"""Values from random games, for a search without a network."""

import numpy as np

from marblegym.agents.core.evaluator import Evaluator, Scores
from marblegym.envs.core.arrays import Games, copy_games
from marblegym.envs.core.bits import scramble_all
from marblegym.envs.core.rules import Rules, outcomes

_LONGEST = 200  # actions; a game that lasts longer counts as a draw


class Playouts(Evaluator):
    """One random game from each position, which the seed and that position decide."""

    name, is_ours = "playouts", True

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def check(self, rules: Rules) -> None:
        """It plays any game."""

    def _scores(self, rules: Rules, games: Games) -> Scores:
        scramble_all(streams := rules.keys(games, False) ^ self.seed)
        played, actions = copy_games(games), np.empty(len(games), np.int64)
        for _ in range(_LONGEST):
            if played["ending"].all():
                break
            rules.fill_samples(played, streams, actions)
            rules.play(played, actions)
        logits = np.where(rules.masks(games), np.float32(0), np.float32(-np.inf))
        return Scores(logits, outcomes(rules, played)[np.arange(len(games)), rules.to_act(games)])
