"""Language models: exact rewards for their replies, and an agent made of one."""

from collections.abc import Callable, Sequence

import numpy as np

from marblegym.agents.by_game import solver_for
from marblegym.agents.core.agent import Agent, bad_reply, illegal_moves
from marblegym.agents.core.oracle import GameOracle
from marblegym.envs.adapters.prompts import NO_MOVE, check_replies, read_replies, why_unread, write_prompts
from marblegym.envs.adapters.states import States, unwrap
from marblegym.envs.core.arrays import Actions, Array, GameArray, Seeds
from marblegym.envs.core.rules import Rules, refuse_finished
from marblegym.envs.support.errors import UsageError, WrongTypeError

LanguageModel = Callable[[list[str]], Sequence[str]]  # from prompts to replies

# The rewards. None of them is above zero, so a longer game never earns more.
BEST = 0.0
SLOWER_WIN = -0.125
BLUNDER = -0.5
ILLEGAL = -1.0


def score_replies(states: States, replies: Sequence[str]) -> Array:
    """Score the move that each reply ends with, by the game's `Oracle`.

    Args:
        states: unfinished positions of a game that has an oracle.
        replies: a text for each. Its move stands between `<answer>` and `</answer>`, in `\\boxed{}`, in bold
            at its end, or alone on its last line. Only the last answer counts, and it must be one move.

    Returns:
        float32 (N,): 0 for a move that keeps the position's value, but -0.125 if it puts off a win; -0.5 for
        a blunder; -1 for an illegal or missing move; and NaN for a legal move that the oracle cannot value.
    """
    rules, games = unwrap(states)
    actions = read_replies(rules, check_replies(replies, len(games)))
    refuse_finished(rules, games)
    oracle = solver_for(rules, build=True).oracle()
    is_in_mask = rules.masks(games)[np.arange(len(games)), actions] == 1
    rows = np.flatnonzero((actions != NO_MOVE) & is_in_mask)
    scores = np.full(len(games), ILLEGAL, np.float32)
    if len(rows):
        scores[rows] = _score_legal_actions(oracle, games.take(rows), actions[rows])
    return scores


def _score_legal_actions(oracle: GameOracle, games: GameArray, chosen: Actions) -> Array:
    rows, actions, verdicts = oracle.evaluate_actions(games)
    wins = verdicts.values > 0
    quickest_win = np.full(len(games), np.inf)
    np.minimum.at(quickest_win, rows[wins], verdicts.distances[wins])

    is_chosen = actions == chosen[rows]
    before = oracle.evaluate(games).values
    after = verdicts.values[is_chosen]
    puts_off_a_win = (after > 0) & (verdicts.distances[is_chosen] > quickest_win)
    # Where only one of the two values is known, a win was kept, and a loss had nothing to give up.
    keeps_value = (after == before) | (after > 0) | (before < 0)
    return np.select([puts_off_a_win, keeps_value, after < before], [SLOWER_WIN, BEST, BLUNDER], np.nan)


class TextAgent(Agent):
    """Calls its model once for a whole batch of prompts."""

    trusted = False

    def __init__(self, model: LanguageModel, name: str) -> None:
        self.model = model
        self.name = name

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        answer = self.model(write_prompts(rules, games, legal_moves=True))
        try:
            replies = check_replies(answer, len(games))
        except (UsageError, WrongTypeError) as error:
            faults = dict.fromkeys(range(len(games)), str(error))
            raise bad_reply(self.name, np.zeros(len(games), np.int64), faults, games) from None
        actions = read_replies(rules, replies)
        unread_rows = np.flatnonzero(actions == NO_MOVE)
        unread = {row: why_unread(replies[row]) for row in unread_rows.tolist()}
        actions[unread_rows] = 0
        faults = illegal_moves(rules, games, actions) | unread
        if faults:
            raise bad_reply(self.name, actions, faults, games)
        return actions

    def user_modules(self) -> set[str]:
        return {self.model.__module__}
