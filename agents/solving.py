"""The public exact answers: `solve` for one position as a user writes it, and `Oracle` for many.

Both hand the work to the game's `Solver`.
"""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from marblegym.agents.by_game import solver_for, solver_type
from marblegym.agents.core.oracle import GameOracle
from marblegym.agents.core.solver import Solution
from marblegym.agents.solitaire.oracle import CentreOracle
from marblegym.envs.adapters.states import Game, Position, read_games, unwrap
from marblegym.envs.core.arrays import Array, GameArray
from marblegym.envs.core.registry import simulator_for, with_files_read
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of, spells_out
from marblegym.envs.fox_and_geese.rules import FoxAndGeeseSettings
from marblegym.envs.fox_games.rules import FoxGameSettings
from marblegym.envs.solitaire.rules import SolitaireSettings
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.terminal import notices_if_read
from marblegym.envs.support.text import flag, one_of, quote, tidy, whole_number
from marblegym.envs.text.positions import read_position, read_settings
from marblegym.envs.text.problems import Problem, find_problem, games_for, split_text

DEFAULT_BUDGET = 3_000_000  # positions
MAX_BUDGET = 50_000_000


class AnySettings(SolitaireSettings, FoxAndGeeseSettings, FoxGameSettings, total=False):
    pass


def _problem_in_env(env: str, position: str | None, settings: Mapping[str, Any]) -> Problem:
    """Of an id's options, only those of the rules matter here."""
    simulator_type, preset = simulator_for(env)
    game = simulator_type.rules_type
    known = options_of(game.settings_type)
    for name in settings:
        one_of("setting", name, known)
    env_settings = {name: value for name, value in preset.items() if name in known}
    return Problem(game, {**env_settings, **settings}, position)


def _problem(position: str | None, settings: Mapping[str, Any], env: str | None) -> Problem:
    """Where the env or the settings give the board, the position is left to be read on that board."""
    if env is not None:
        return _problem_in_env(env, position, settings)
    game = games_for(settings, "")[0]
    if position is None:
        return Problem(game, dict(settings), position)
    if settings.keys() & {"board", "start"}:
        return Problem(games_for({}, position)[0], dict(settings), position)
    found = split_text(tidy(position, "a position"), "the position")
    if found.first_move is not None:
        raise UsageError("that is a list of moves, which `replay` reads; solve takes a position")
    return find_problem(found, with_files_read(game, settings))


def understood_problem(
    position: str | None, settings: Mapping[str, Any], env: str | None = None
) -> tuple[Rules, GameArray]:
    """The rules and the game that `solve` works on."""
    game, settings, position = _problem(position, settings, env)
    solver = solver_type(game)
    with notices_if_read():
        settings = read_settings(game, settings)
        if solver.lacks_start(settings):
            settings = read_settings(game, {**settings, "start": position})
        rules = solver.rules_to_solve(game, settings)
        if position is None:
            return rules, rules.start
        return rules, read_position(rules, position)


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


class Oracle:
    """What positions are worth with best play.

    A game of up to 100 million positions is solved whole, without its turn limit, and a larger one raises
    `UsageError`. A truncated position is valued as if the game went on. For the printed Fox and Geese it
    answers from proofs, and is NaN where there is none within the turn limit. Tables are built on first use,
    and kept in the user's cache or in `MARBLEGYM_CACHE`.
    """

    def __init__(self, game: Game | None = None) -> None:
        """Solve a game, or open its table.

        Args:
            game: from `load_game`; by default, the centre game on `cross33`.
        """
        if game is not None and not isinstance(game, Game):
            raise WrongTypeError(f"Oracle takes a game from load_game, not {quote(game)}")
        self._oracle: GameOracle
        if game is None:
            self._oracle = CentreOracle()
        else:
            rules, _ = unwrap(game.start(0))
            self._oracle = solver_for(rules, build=True).oracle()

    def values(self, states: Position) -> Array:
        """What each position is worth.

        Args:
            states: `States`, or texts.

        Returns:
            float32 (N,), for the side that acts: 1 a win, 0 a draw or a lost solitaire, -1 a loss,
            and NaN unknown.
        """
        return self._oracle.evaluate(read_games(self._oracle.rules, states)).values

    def action_values(self, states: Position) -> Array:
        """What each action is worth.

        Args:
            states: `States`, or texts.

        Returns:
            float32 (N, actions), as `values` for the side that plays each action; NaN if it is illegal too.
        """
        games = read_games(self._oracle.rules, states)
        rows, actions, verdicts = self._oracle.evaluate_actions(games)
        values = np.full((len(games), self._oracle.rules.num_actions), np.nan, np.float32)
        values[rows, actions] = verdicts.values
        return values

    def distances(self, states: Position) -> Array:
        """How long games last if the winner hurries and the loser delays.

        Args:
            states: `States`, or texts.

        Returns:
            float32 (N,): the actions to the end, and NaN where nobody is known to win. For the printed Fox
            and Geese it is the most turns that the proof needs.
        """
        return self._oracle.evaluate(read_games(self._oracle.rules, states)).distances

    def winnable(self, positions: Any) -> Array:
        """Which positions are won.

        Args:
            positions: `States` or texts; in the centre game also flat observations (N, 33) or bitboards (N,).

        Returns:
            bool (N,): whether the side that acts wins.
        """
        if isinstance(self._oracle, CentreOracle):
            return self._oracle.winnable(positions)
        return self.values(positions) > 0

    def safe_jumps(self, positions: Any) -> Array:
        """Which actions keep a win.

        Args:
            positions: as for `winnable`.

        Returns:
            bool (N, actions): the legal actions after which their player wins.
        """
        if isinstance(self._oracle, CentreOracle):
            return self._oracle.safe_jumps(positions)
        return self.action_values(positions) > 0
