"""`solve` and the agent `solver`, which hand each game to its expert."""

from collections.abc import Mapping
from typing import Any, Unpack

from marblegym.agents.by_game import solver_for, solver_type
from marblegym.agents.core.agent import Agent
from marblegym.agents.core.solver import Solution, Solver
from marblegym.envs.core.arrays import Actions, GameArray, Seeds
from marblegym.envs.core.registry import simulator_for, with_files_read
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of, spells_out
from marblegym.envs.fox_and_geese.rules import FoxAndGeeseSettings
from marblegym.envs.fox_games.rules import FoxGameSettings
from marblegym.envs.solitaire.rules import SolitaireSettings
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import notices_if_read
from marblegym.envs.support.text import flag, one_of, tidy, whole_number
from marblegym.envs.text.positions import read_position, read_settings
from marblegym.envs.text.problems import Problem, find_problem, games_for, split_text

DEFAULT_BUDGET, MAX_BUDGET = 3_000_000, 50_000_000
_REMEMBERED_RULES = 8


class AnySettings(SolitaireSettings, FoxAndGeeseSettings, FoxGameSettings, total=False):
    pass


def _meant_in(env: str, position: str | None, settings: Mapping[str, Any]) -> Problem:
    """Of an id's options, only those of the rules matter here."""
    simulator_type, preset = simulator_for(env)
    game = simulator_type.rules_type
    known = options_of(game.settings_type)
    for name in settings:
        one_of("setting", name, known)
    own = {name: value for name, value in preset.items() if name in known}
    return Problem(game, {**own, **settings}, position)


def _meant(position: str | None, settings: Mapping[str, Any], env: str | None) -> Problem:
    """Where the env or the settings give the board, the position is left to be read on that board."""
    if env is not None:
        return _meant_in(env, position, settings)
    game = games_for(settings, "")[0]
    if position is None or settings.keys() & {"board", "start"}:
        return Problem(game if position is None else games_for({}, position)[0], dict(settings), position)
    found = split_text(tidy(position, "a position"), "the position")
    if found.first_move is not None:
        raise UsageError("that is a list of moves, which `replay` reads; solve takes a position")
    return find_problem(found, with_files_read(game, settings))


def understood_problem(
    position: str | None, settings: Mapping[str, Any], env: str | None = None
) -> tuple[Rules, GameArray]:
    """The rules and the game that `solve` works on."""
    game, settings, position = _meant(position, settings, env)
    solver = solver_type(game)
    with notices_if_read():
        settings = read_settings(game, settings)
        if solver.lacks_start(settings):
            settings = read_settings(game, {**settings, "start": position})
        rules = solver.rules_to_solve(game, settings)
        return rules, rules.start if position is None else read_position(rules, position)


@spells_out(AnySettings)
def solve(
    position: str | None = None,
    *,
    env: str | None = None,
    budget: int = DEFAULT_BUDGET,
    fewest_moves: bool = False,
    **settings: Unpack[AnySettings],
) -> Solution:
    """Solve a position of any game. The env, or else the position or the settings, say which game it is.

    Returns:
        A dict with the `method` and a winning line of `moves`. For solitaire, `solvable` is True, False with
        a proof, or None for unknown, and `proved_shortest` says that no solution has fewer moves. For a game
        of two, `winner` is a side, such as "geese", with a proof and otherwise None, and `rounds` is the most
        turns that the winner needs.

    Args:
        position: a position, or the name of a puzzle, a layout or a variant; by default, the start.
        env: an id, whose rules are used.
        budget: how many positions to search.
        fewest_moves: in solitaire, spend the budget on the solution of fewest moves, and on proving it so.
    """
    whole_number("budget", budget, 1, MAX_BUDGET)
    flag("fewest_moves", fewest_moves)
    rules, game = understood_problem(position, settings, env)
    solver = solver_type(type(rules))
    if fewest_moves:
        return solver.solve_in_fewest_moves(rules, game, budget)
    return solver.solve(rules, game, budget)


class SolverAgent(Agent):
    name = "solver"

    def __init__(self) -> None:
        self._solvers: dict[object, Solver] = {}

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return solver_for(rules).breaks_ties_by_seed

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        key = rules.name, *rules.settings.values()
        solver = self._solvers.pop(key, None) or solver_for(rules, build=True)
        self._solvers = dict([*list(self._solvers.items())[1 - _REMEMBERED_RULES :], (key, solver)])
        return solver.choose(games, seeds)
