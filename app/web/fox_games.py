"""The fox games on the page: what is proved about each move, and puzzles from games against `random`."""

import functools
from typing import ClassVar

import numpy as np

from marblegym.agents.baselines import AlphaBeta, Random
from marblegym.agents.core.duel_expert import GIVES_UP_THE_WIN
from marblegym.agents.core.expert import ALREADY_LOST, DRAWN, GIVES_UP, LOSING, PROVED, UNKNOWN
from marblegym.agents.fox_games.expert import FoxGameExpert
from marblegym.envs.core.arrays import Games, join_games
from marblegym.envs.core.bits import random_words
from marblegym.envs.fox_games.variant import VARIANTS
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.history import History
from marblegym.training.evaluation.common.arena import play_games
from marblegym.web.teacher import Judgement, Level, Mark, Puzzle, Slip, Teacher

_GAMES, _LAST_ACTIONS = 12, {True: 1000, False: 8}  # by whether the oracle knows every position
_DEEDS = {
    LOSING: "handed the other side a proved win",
    GIVES_UP_THE_WIN: "gave up the win",
    GIVES_UP: "gave up the proof",
}


class FoxGameTeacher(Teacher):
    starts: ClassVar = {name: (name, {"variant": name}) for name in VARIANTS}

    @functools.cached_property
    def _expert(self) -> FoxGameExpert:
        return FoxGameExpert(self.rules, build=True)

    def start_name(self, start: Games) -> str | None:
        return self.rules.board.name if self.rules.board.name in VARIANTS else None

    def why_stuck(self, game: Games, hole: int) -> str:
        rules, pieces = self.rules, self.rules.notation.pieces(game[0])
        own = [
            action
            for action, move in enumerate(rules.moves)
            if move.origin == hole and pieces[move.target or 0] == "."
        ]
        why = rules.notation.why_illegal(game[0], own[-1]) if own else "no empty point lies in its way"
        return f"The piece on {rules.board.names[hole]} cannot move: {why}."

    def judge(self, game: History, prove: bool) -> Judgement:
        if not prove:
            return Judgement("")
        expert, names = self._expert, self.rules.notation.move_names
        verdicts = expert.verdicts(game) or []
        slips = [
            Slip(ply, f"Move {ply + 1}, {names[game.actions[ply]]}, {_DEEDS[word]}.")
            for ply, word in enumerate(verdicts)
            if word in _DEEDS
        ]
        if game.is_over:
            return Judgement("The game is over.", [], verdicts, tuple(slips[-2:]))
        oracle, is_lost = expert.best_oracle, expert.best_oracle.judge(game.now).values[0] < 0
        words = {
            1: PROVED,
            0: DRAWN if oracle.is_complete else UNKNOWN,
            -1: ALREADY_LOST if is_lost else LOSING,
        }
        marks = [Mark(words[int(value)]) for value in np.nan_to_num(oracle.judge_actions(game.now)[2].values)]
        return Judgement(expert.outlook(game.now), marks, verdicts, tuple(slips[-2:]))

    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        """The won positions in which some action does not win are ranked by their distance from the end."""
        rules, oracle, seat = self.rules, self._expert.best_oracle, self.rules.players.index(side)
        seats = (AlphaBeta("alphabeta:4", 4), Random())[:: 1 - 2 * seat]
        played = play_games(rules, rules.start.repeat(_GAMES), seats, random_words(random, _GAMES))
        games = join_games(
            [
                state
                for row in range(_GAMES)
                for state in played.game(row).states[-_LAST_ACTIONS[oracle.is_complete] :]
            ]
        )
        games = games.take(
            np.flatnonzero((rules.to_act(games) == seat) & (games["ending"] == 0) & (games["chain"] < 0))
        )
        (values, distances), (rows, _, verdicts) = oracle.judge(games), oracle.judge_actions(games)
        fit = np.flatnonzero((values > 0) & (np.bincount(rows, verdicts.values != 1, len(games)) > 0))
        if len(fit) < 3:
            raise UsageError(f"found no puzzle for the {side} with a proof under these rules")
        thirds = np.array_split(fit[np.argsort(distances[fit])], 3)
        start = games.take([random.choice(thirds[("easy", "medium", "hard").index(level)])])
        start["turns"], start["last_action"] = 0, -1
        return Puzzle(start, side, f"You play the {side}. {self._expert.outlook(start)}")
