"""What agents know about one game only. A game that is not listed has the agents that need none of it."""

from collections.abc import Callable
from typing import NamedTuple

from marblegym.agents.core.solver import AlphaBetaSearch, Solver, TwoPlayerSolver
from marblegym.agents.fox_and_geese import heuristic as fox_and_geese_heuristic
from marblegym.agents.fox_and_geese import search as fox_and_geese_search
from marblegym.agents.fox_and_geese.solver import FoxAndGeeseSolver
from marblegym.agents.fox_games import search as fox_game_search
from marblegym.agents.fox_games.solver import FoxGameSolver
from marblegym.agents.solitaire.solver import SolitaireSolver, keep_most_jumps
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
    alphabeta: AlphaBetaSearch | None = None


KNOWLEDGE: dict[type[Rules], GameKnowledge] = {
    Solitaire: GameKnowledge(greedy=keep_most_jumps, solver=SolitaireSolver),
    FoxAndGeese: GameKnowledge(
        greedy=fox_and_geese_heuristic.greedy,
        solver=FoxAndGeeseSolver,
        heuristic=fox_and_geese_heuristic.flock_scores,
        alphabeta=fox_and_geese_search.alphabeta,
    ),
    FoxGame: GameKnowledge(
        greedy=fox_game_search.greedy,
        solver=FoxGameSolver,
        heuristic=fox_game_search.geese_scores,
        alphabeta=fox_game_search.search,
    ),
}


def _listed(game: type[Rules]) -> GameKnowledge | None:
    for listed_game, knowledge in KNOWLEDGE.items():
        if issubclass(game, listed_game):
            return knowledge
    return None


def knowledge_of(game: type[Rules], wanted: str) -> GameKnowledge:
    """Raises for a game that is not listed, and says that it lacks the `wanted` agent."""
    knowledge = _listed(game)
    if knowledge is None:
        raise UsageError(f"marblegym has no {wanted} for {game.title}")
    return knowledge


def solver_type(game: type[Rules]) -> type[Solver]:
    """A game without a solver of its own gets the one that needs only the rules."""
    knowledge = _listed(game)
    return TwoPlayerSolver if knowledge is None else knowledge.solver


def solver_for(rules: Rules, build: bool = False) -> Solver:
    return solver_type(type(rules))(rules, build)
