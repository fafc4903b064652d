"""An evaluator that scores the position after each legal action, from a game's hand-made features."""

from collections.abc import Callable

import numpy as np

from marblegym.agents.core.afterstates import Afterstates
from marblegym.agents.core.evaluator import Evaluator, Scores
from marblegym.agents.fox_and_geese.features import FoxAndGeeseAfterstates
from marblegym.agents.networks.observations import checked_scores
from marblegym.agents.solitaire.features import SolitaireAfterstates
from marblegym.envs.core.arrays import Array, GameArray
from marblegym.envs.core.rules import Rules, difference
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError

Layers = Callable[[Array], Array]  # from features to one number for each row
_FEATURES: dict[type[Rules], type[Afterstates]] = {
    Solitaire: SolitaireAfterstates,
    FoxAndGeese: FoxAndGeeseAfterstates,
}


def afterstates_for(rules: Rules, features: str = "basic", folds: bool | None = None) -> Afterstates:
    if type(rules) not in _FEATURES:
        raise UsageError(f"marblegym has no afterstate features for {rules.title}; use network.kind = 'mlp'")
    return _FEATURES[type(rules)](rules, features, folds)


def require_rules(name: str, trained: Rules, rules: Rules) -> None:
    if trained.name != rules.name:
        raise UsageError(f"{name} plays {trained.title}, not {rules.title}")
    if how := difference(trained, rules, ("rule",)):
        raise UsageError(f"{name} was trained {how}")


class AfterstateEvaluator(Evaluator):
    """Without a critic, a position is worth as much as its best action."""

    def __init__(
        self, name: str, afterstates: Afterstates, scorer: Layers, critic: Layers | None = None
    ) -> None:
        self.name, self.afterstates, self.scorer, self.critic = name, afterstates, scorer, critic

    def check(self, rules: Rules) -> None:
        require_rules(self.name, self.afterstates.rules, rules)

    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        afterstates = self.afterstates
        successors = afterstates.successors(afterstates.without_turn_limit(games))
        logits = np.full((len(games), rules.num_actions), -np.inf, np.float32)
        logits[successors.rows, successors.actions] = successors.scores(
            self.scorer(successors.features).ravel()
        )
        if self.critic is None:
            scores = Scores(logits, afterstates.value(logits.max(axis=1)))
        else:
            scores = Scores(logits, self.critic(afterstates.features(games)).ravel())
        return scores if self.is_ours else checked_scores(self.name, scores, rules.masks(games))
