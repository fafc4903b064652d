"""The public oracle."""

from typing import Any

import numpy as np

from marblegym.agents.by_game import solver_for
from marblegym.agents.solitaire.oracle import CentreOracle
from marblegym.envs.adapters.states import Game, Position, read_games, unwrap
from marblegym.envs.core.arrays import Array
from marblegym.envs.support.errors import WrongTypeError
from marblegym.envs.support.text import quote


class Oracle:
    """What positions are worth with best play.

    A game of up to 100 million positions is solved whole, without its turn limit, and a larger one raises
    `UsageError`. A truncated position is judged as if the game went on. For the printed Fox and Geese it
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
        self._exact = (
            CentreOracle() if game is None else solver_for(unwrap(game.start(0))[0], build=True).oracle()
        )

    def values(self, states: Position) -> Array:
        """Judge positions.

        Args:
            states: `States`, or texts.

        Returns:
            float32 (N,), for the side that acts: 1 a win, 0 a draw or a lost solitaire, -1 a loss,
            and NaN unknown.
        """
        return self._exact.evaluate(read_games(self._exact.rules, states)).values

    def action_values(self, states: Position) -> Array:
        """Judge actions.

        Args:
            states: `States`, or texts.

        Returns:
            float32 (N, actions), as `values` for the side that plays each action; NaN if it is illegal too.
        """
        games = read_games(self._exact.rules, states)
        rows, actions, verdicts = self._exact.evaluate_actions(games)
        values = np.full((len(games), self._exact.rules.num_actions), np.nan, np.float32)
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
        return self._exact.evaluate(read_games(self._exact.rules, states)).distances

    def winnable(self, positions: Any) -> Array:
        """Judge positions as flags.

        Args:
            positions: `States` or texts; in the centre game also flat observations (N, 33) or bitboards (N,).

        Returns:
            bool (N,): whether the side that acts wins.
        """
        return (
            self._exact.winnable(positions)
            if isinstance(self._exact, CentreOracle)
            else self.values(positions) > 0
        )

    def safe_jumps(self, positions: Any) -> Array:
        """Judge actions as flags.

        Args:
            positions: as for `winnable`.

        Returns:
            bool (N, actions): the legal actions after which their player wins.
        """
        return (
            self._exact.safe_jumps(positions)
            if isinstance(self._exact, CentreOracle)
            else self.action_values(positions) > 0
        )
