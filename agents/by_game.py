"""What agents know about one game only. A game that is not listed has the agents that need none of it."""

from collections.abc import Callable
from typing import NamedTuple

from marblegym.agents.core.duel_expert import DuelExpert, Search
from marblegym.agents.core.expert import Expert
from marblegym.agents.fox_and_geese import greedy as fox_and_geese_greedy
from marblegym.agents.fox_and_geese.alphabeta import best_actions
from marblegym.agents.fox_and_geese.expert import FoxAndGeeseExpert
from marblegym.agents.fox_and_geese.heuristic import flock_scores
from marblegym.agents.fox_games import search as fox_games
from marblegym.agents.fox_games.expert import FoxGameExpert
from marblegym.agents.solitaire import greedy as solitaire_greedy
from marblegym.agents.solitaire.expert import SolitaireExpert
from marblegym.envs.core.arrays import Actions, Array, Games, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError


class GameKnowledge(NamedTuple):
    greedy: Callable[[Rules, Games, Seeds], Actions]
    expert: type[Expert]
    heuristic: Callable[[Rules, Games], Array] | None = None  # higher is better for player 0
    alphabeta: Search | None = None


KNOWLEDGE: dict[type[Rules], GameKnowledge] = {
    Solitaire: GameKnowledge(solitaire_greedy.choose, SolitaireExpert),
    FoxAndGeese: GameKnowledge(fox_and_geese_greedy.choose, FoxAndGeeseExpert, flock_scores, best_actions),
    FoxGame: GameKnowledge(fox_games.greedy, FoxGameExpert, fox_games.geese_scores, fox_games.search),
}


def knowledge_of(game: type[Rules], wanted: str) -> GameKnowledge:
    for known, knowledge in KNOWLEDGE.items():
        if issubclass(game, known):
            return knowledge
    raise UsageError(f"marblegym has no {wanted} for {game.title}")


def expert_type(game: type[Rules]) -> type[Expert]:
    """A game without an expert of its own is left to the oracle."""
    experts = (knowledge.expert for known, knowledge in KNOWLEDGE.items() if issubclass(game, known))
    return next(experts, DuelExpert)


def expert_for(rules: Rules, build: bool = False) -> Expert:
    return expert_type(type(rules))(rules, build)
