"""What agents know about one game only. A game that is not listed has the agents that need none of it."""

from collections.abc import Callable
from typing import NamedTuple

from marblegym.agents.core.solver import DuelSolver, Search, Solver
from marblegym.agents.fox_and_geese import heuristic as fox_and_geese_greedy
from marblegym.agents.fox_and_geese.heuristic import flock_scores
from marblegym.agents.fox_and_geese.search import best_actions
from marblegym.agents.fox_and_geese.solver import FoxAndGeeseSolver
from marblegym.agents.fox_games import search as fox_games
from marblegym.agents.fox_games.solver import FoxGameSolver
from marblegym.agents.solitaire import solver as solitaire_greedy
from marblegym.agents.solitaire.solver import SolitaireSolver
from marblegym.envs.core.arrays import Actions, Array, GameArray, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError


class GameKnowledge(NamedTuple):
    greedy: Callable[[Rules, GameArray, Seeds], Actions]
    solver: type[Solver]
    heuristic: Callable[[Rules, GameArray], Array] | None = None  # higher is better for player 0
    alphabeta: Search | None = None


KNOWLEDGE: dict[type[Rules], GameKnowledge] = {
    Solitaire: GameKnowledge(solitaire_greedy.choose, SolitaireSolver),
    FoxAndGeese: GameKnowledge(fox_and_geese_greedy.choose, FoxAndGeeseSolver, flock_scores, best_actions),
    FoxGame: GameKnowledge(fox_games.greedy, FoxGameSolver, fox_games.geese_scores, fox_games.search),
}


def knowledge_of(game: type[Rules], wanted: str) -> GameKnowledge:
    for known, knowledge in KNOWLEDGE.items():
        if issubclass(game, known):
            return knowledge
    raise UsageError(f"marblegym has no {wanted} for {game.title}")


def solver_type(game: type[Rules]) -> type[Solver]:
    """A game without an expert of its own is left to the oracle."""
    solvers = (knowledge.solver for known, knowledge in KNOWLEDGE.items() if issubclass(game, known))
    return next(solvers, DuelSolver)


def solver_for(rules: Rules, build: bool = False) -> Solver:
    return solver_type(type(rules))(rules, build)
