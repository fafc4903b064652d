"""`GameOracle`, the interface of what knows a game's true values, and what one says about moves.

The page, the terminal and the reports all take their verdicts from here. A value is for the side that acts:
1 a win, 0 a draw or a lost solitaire, -1 a loss, NaN unknown. Verdicts leave the turn limit out of account,
since it is nobody's move.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from marblegym.agents.core.afterstates import best_children
from marblegym.envs.core.arrays import (
    NOBODY,
    Actions,
    Array,
    Flags,
    GameArray,
    Players,
    Rows,
    copy_games,
    join_games,
)
from marblegym.envs.core.history import History
from marblegym.envs.core.rules import Rules, ended_by, outcomes

# The verdicts on an action
SAFE = "safe"
PROVED = "proved"
DRAWN = "drawn"
UNKNOWN = "unknown"
ALREADY_LOST = "already lost"
GIVES_UP_THE_PROOF = "gives up the proof"
GIVES_UP_THE_WIN = "gives up the win"
LOSING = "losing"
MISTAKES = (GIVES_UP_THE_PROOF, GIVES_UP_THE_WIN, LOSING)

_LONGEST = 1 << 16  # more than any distance
_MOST_FOLLOWED = 50_000  # positions, in counting the turns of a win


class Verdicts(NamedTuple):
    values: Array  # 1 a win, 0 a draw or a lost solitaire, -1 a loss, NaN unknown
    distances: Array  # to the end; NaN in an unfinished game that nobody is known to win


class GameOracle(ABC):
    is_complete = True  # False if it may answer NaN
    heeds_turn_limit = False
    method = "oracle"  # what `solve` says that its proof rests on

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    @abstractmethod
    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
        """The one method that an oracle must have."""

    def _lengths(self, before: GameArray, after: GameArray) -> Array | int:
        """What each action adds to a distance."""
        return 1

    def _as_solved(self, games: GameArray) -> GameArray:
        """The games under the rules that the oracle has solved."""
        return games if self.heeds_turn_limit else self.rules.without_turn_limit(games)

    def evaluate(self, games: GameArray) -> Verdicts:
        """float32, for the side that acts. A truncation is no result, so it is ignored or else unknown."""
        games = self._as_solved(games)
        values = outcomes(self.rules, games)[np.arange(len(games)), self.rules.to_act(games)]
        distances = np.zeros(len(games), np.float32)
        rows = np.flatnonzero(games["ending"] == 0)
        if len(rows):
            values[rows], distances[rows] = self._evaluate_unfinished(games.take(rows))
        truncated = ended_by(self.rules, games, "turn_limit")
        values[truncated] = distances[truncated] = np.nan
        return Verdicts(values, distances)

    def evaluate_actions(self, games: GameArray) -> tuple[Rows, Actions, Verdicts]:
        """For the side that plays each legal action, in the order of `Rules.children`."""
        games = self._as_solved(games)
        rows, actions, after = self.rules.children(games)
        values, distances = self.evaluate(after)
        turn_has_passed = self.rules.to_act(after) != self.rules.to_act(games)[rows]
        values[turn_has_passed] *= -1
        values += 0.0  # a draw would otherwise be -0.0
        lengths = self._lengths(games.take(rows), after)
        return rows, actions, Verdicts(values, distances + lengths)

    def winners(self, games: GameArray) -> Players:
        """With best play; NOBODY for a draw, and where it is unknown."""
        values = self.evaluate(games).values
        sides = self.rules.to_act(games)
        return np.select([values > 0, values < 0], [sides, 1 - sides], NOBODY).astype(np.int8)

    def best_actions(self, games: GameArray) -> Actions:
        """The quickest win or the longest resistance. It depends on nothing but the position."""
        rows, actions, verdicts = self.evaluate_actions(games)
        scores = np.nan_to_num(verdicts.values * (_LONGEST - verdicts.distances))
        return actions[best_children(rows, scores, np.zeros(len(games), np.int64))]


# Verdicts on actions that were played


class Annotations(NamedTuple):
    """What the oracle says about each of some actions."""

    before: Array  # the value of its position
    after: Array  # what is left of that for the side that played it
    verdicts: list[str]

    @property
    def blunders(self) -> Flags:
        """The actions that are proved to have made their side's best result worse."""
        flags: Flags = self.after < self.before
        return flags


def lost_value(rules: Rules) -> int:
    """0 in a game for one, and -1 in a game for two."""
    return 1 - len(rules.players)


def verdict(rules: Rules, before: float, after: float) -> str:
    """On an action, from the values before and after it. Losing a proof is not yet a loss."""
    is_alone = len(rules.players) == 1
    if before == lost_value(rules):
        return ALREADY_LOST
    if after == lost_value(rules):
        return LOSING
    if after == 1:
        return SAFE if is_alone else PROVED
    if math.isnan(after):
        return GIVES_UP_THE_PROOF if before == 1 and not is_alone else UNKNOWN
    return GIVES_UP_THE_WIN if before == 1 else DRAWN


def _deeper_values(oracle: GameOracle, games: GameArray) -> Array:
    """A search from each action sees further than one from the position, and may settle what that did not."""
    values = oracle.evaluate(games).values
    unknown = np.flatnonzero(np.isnan(values))
    if len(unknown):
        rows, _, of_actions = oracle.evaluate_actions(games.take(unknown))
        for index, row in enumerate(unknown):
            action_values = of_actions.values[rows == index]
            values[row] = 1 if (action_values == 1).any() else action_values.max()  # which is NaN if any is
    return values


def _annotations(rules: Rules, before: Array, after: Array) -> Annotations:
    verdicts = [verdict(rules, was, left) for was, left in zip(before.tolist(), after.tolist(), strict=True)]
    return Annotations(before, after, verdicts)


def _for_movers(rules: Rules, games: GameArray, after: GameArray, values: Array) -> Array:
    """The values of the games `after`, for whoever acted in `games`."""
    return np.where(rules.to_act(after) == rules.to_act(games), values, -values)


def annotate(oracle: GameOracle, games: GameArray, actions: Actions) -> Annotations:
    """One legal action in each unfinished game."""
    rules = oracle.rules
    games = rules.without_turn_limit(games)
    after = copy_games(games)
    rules.play(after, actions)
    values_after = _for_movers(rules, games, after, oracle.evaluate(after).values)
    return _annotations(rules, _deeper_values(oracle, games), values_after)


def annotate_game(oracle: GameOracle, game: History) -> tuple[Annotations, list[int]]:
    """Every action of a game, and which of them were settled only by a deeper look from the next position.

    All the others have the verdict that `outlook` gave them before they were played.
    """
    rules = oracle.rules
    states = rules.without_turn_limit(join_games(game.states))
    played = annotate(oracle, states[:-1], np.array(game.actions, np.int64))
    in_hindsight = _for_movers(rules, states[:-1], states[1:], _deeper_values(oracle, states[1:]))
    is_deeper = np.isnan(played.after) & ~np.isnan(in_hindsight)
    after = np.where(is_deeper, in_hindsight, played.after)
    return _annotations(rules, played.before, after), np.flatnonzero(is_deeper).tolist()


# The outlook of a position


class Choice(NamedTuple):
    """A legal action, and what it is worth."""

    action: int
    value: float
    verdict: str
    turns: int | None  # the most that a game for two then lasts, with this one, if it has a winner

    @property
    def rounds(self) -> int | None:
        return None if self.turns is None else rounds_in(self.turns, winner_acts=self.value > 0)


class Outlook(NamedTuple):
    """What one unfinished game is worth, and each of its legal actions."""

    value: float
    choices: list[Choice]  # the best first: the quickest win, or the longest resistance


def rounds_in(turns: int, winner_acts: bool) -> int:
    """The winner's share of the turns of both sides."""
    return (turns + winner_acts) // 2


def _longest_games(oracle: GameOracle, games: GameArray, winners: Players) -> Array | None:
    """The count of turns at which each game ends at the latest, or None if there are too many lines."""
    rules = oracle.rules
    longest: Array = games["turns"].copy()
    roots = np.arange(len(games))  # for each line that is followed, the game that it comes from
    followed = 0
    while not games["ending"].all():
        unfinished = np.flatnonzero(games["ending"] == 0)
        games, roots = games.take(unfinished), roots[unfinished]
        followed += len(games)
        if followed > _MOST_FOLLOWED:
            return None

        # The winner plays its best action, and the loser any.
        rows, actions, after = rules.children(games)
        loser_acts = rules.to_act(games) != winners[roots]
        is_best = actions == oracle.best_actions(games)[rows]
        possible = np.flatnonzero(loser_acts[rows] | is_best)
        games, roots = after.take(possible), roots[rows[possible]]
        np.maximum.at(longest, roots, games["turns"])

        identities = np.stack([roots, rules.keys(games, False), games["turns"]])
        _, distinct = np.unique(identities, axis=1, return_index=True)
        games, roots = games.take(distinct), roots[distinct]
    return longest


def _turns(oracle: GameOracle, game: GameArray, values: Array, distances: Array) -> Array:
    """For each legal action, the most turns that the game then lasts. NaN where nobody wins.

    A search counts turns. A table counts actions, which are more wherever a turn may be a chain of jumps.
    """
    rules = oracle.rules
    if len(rules.players) == 1:
        return np.full(len(values), np.nan)
    turns = np.where(np.abs(values) == 1, distances, np.nan)
    has_jumps = any(move.over is not None for move in rules.moves)
    if oracle.is_complete and has_jumps:
        decided = np.flatnonzero(~np.isnan(turns))
        mover = rules.to_act(game)[0]
        winners = np.where(values[decided] > 0, mover, 1 - mover)
        _, _, after = rules.children(game)
        longest = _longest_games(oracle, after.take(decided), winners)
        if longest is not None:
            turns[decided] = longest - game["turns"][0]
    return turns


def outlook(oracle: GameOracle, game: GameArray) -> Outlook:
    rules = oracle.rules
    game = rules.without_turn_limit(game)
    _, actions, of_actions = oracle.evaluate_actions(game)
    values, distances = of_actions
    value = float(_deeper_values(oracle, game)[0])
    turns = _turns(oracle, game, values, distances)

    # An unknown action is better than a lost one. A win is better the sooner it comes, and a loss the later.
    by_value = -np.nan_to_num(values, nan=lost_value(rules) + 0.5)
    by_turns = np.nan_to_num(values * turns)
    by_distance = np.nan_to_num(values * distances)
    order = np.lexsort((by_distance, by_turns, by_value))  # the last key decides first
    choices = [
        Choice(
            action=int(actions[index]),
            value=float(values[index]),
            verdict=verdict(rules, value, values[index]),
            turns=None if np.isnan(turns[index]) else int(turns[index]),
        )
        for index in order
    ]
    return Outlook(value, choices)
