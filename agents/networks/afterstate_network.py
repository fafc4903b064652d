"""An evaluator that scores the position after each legal action, from a game's hand-made features.

Policy files, ONNX files and the opponent pool each give it their own layers.
"""

from collections.abc import Callable

import numpy as np

from marblegym.agents.core.afterstates import Afterstates
from marblegym.agents.core.evaluator import Evaluator, Scores
from marblegym.agents.fox_and_geese.features import FoxAndGeeseAfterstates
from marblegym.agents.networks.agent import checked_scores
from marblegym.agents.networks.tasks import require_rules
from marblegym.agents.solitaire.features import SolitaireAfterstates
from marblegym.envs.core.arrays import Array, GameArray
from marblegym.envs.core.rules import Rules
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


class AfterstateEvaluator(Evaluator):
    """The scorer gives each action's logit. Without a critic, a position is worth its best action."""

    def __init__(
        self, name: str, afterstates: Afterstates, scorer: Layers, critic: Layers | None = None
    ) -> None:
        self.name = name
        self.afterstates = afterstates
        self.scorer = scorer
        self.critic = critic

    def check(self, rules: Rules) -> None:
        require_rules(self.name, self.afterstates.rules, rules)

    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        afterstates = self.afterstates
        successors = afterstates.successors(afterstates.without_turn_limit(games))
        successor_logits = self.scorer(successors.features).ravel()
        logits = np.full((len(games), rules.num_actions), -np.inf, np.float32)
        logits[successors.rows, successors.actions] = successors.scores(successor_logits)

        if self.critic is None:
            values = afterstates.value(logits.max(axis=1))
        else:
            values = self.critic(afterstates.features(games)).ravel()
        scores = Scores(logits, values)
        return scores if self.trusted else checked_scores(self.name, scores, rules.masks(games))
