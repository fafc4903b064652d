"""A third game, written as an outsider would: its rules, a simulator and an env, with no edit elsewhere."""

from typing import Annotated, TypedDict

import numpy as np

from marblegym.envs.adapters.pettingzoo_env import AecEnv, metadata_for
from marblegym.envs.core.arrays import NOBODY
from marblegym.envs.core.boards import Move, find_board
from marblegym.envs.core.rules import Notation, Rules
from marblegym.envs.core.settings import Option, options_of, with_defaults
from marblegym.envs.core.simulator import Simulator, TwoPlayerOptions

GAME = np.dtype([("marks", np.int8, 9), ("turns", np.int8), ("last_action", np.int16), ("ending", np.int8)])
LINES = [[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]]
PLAYING, LINE, FULL, FORFEITED = range(4)


class TicTacToeSettings(TypedDict, total=False):
    diagonals: Annotated[bool, Option(True, "whether a diagonal is a line")]


class TicTacToeNotation(Notation):
    symbols = ".XO"

    def pieces(self, game):
        return "".join(".XO"[mark] for mark in game["marks"])

    def position(self, pieces, status):
        marks = [".XO".index(piece) for piece in pieces]
        games = np.array([(marks, np.count_nonzero(marks), -1, PLAYING)], GAME)
        self.rules.decide_ending(games[0])
        return games


class TicTacToe(Rules):
    name = "tic_tac_toe"
    title = "Tic-tac-toe"
    env_id = "marblegym/TicTacToe-v0"
    players = ("crosses", "noughts")
    reasons = (None, "line", "full", "illegal_action")
    settings_type = TicTacToeSettings
    notation_type = TicTacToeNotation
    board = find_board(".../.../...")
    moves = tuple(Move(target=hole) for hole in range(9))

    def __init__(self, **settings):
        self.settings = with_defaults(options_of(TicTacToeSettings), settings)
        self.start = self.notation.parse_position(".../.../...")

    def decide_ending(self, game):
        lines = game["marks"][LINES if self.settings["diagonals"] else LINES[:6]]
        made = ((lines == lines[:, :1]) & (lines > 0)).all(axis=1).any()
        if made:
            game["ending"] = LINE
        elif game["turns"] == 9:
            game["ending"] = FULL

    def observation_high(self, observation):
        return np.full(9 if observation == "flat" else (1, 3, 3), 2, np.int8)

    def encode(self, games, observations, masks):
        observations[:] = games["marks"].reshape(observations.shape)
        masks[:] = (games["marks"] == 0) & (games["ending"] == PLAYING)[:, None]

    def to_act(self, games):
        return games["turns"] % 2

    def play(self, games, actions):
        for game, action in zip(games, actions, strict=True):
            if game["ending"] != PLAYING:
                continue
            if game["marks"][action]:
                game["ending"] = FORFEITED
            else:
                game["marks"][action] = 1 + game["turns"] % 2
                game["last_action"] = action
                game["turns"] += 1
                self.decide_ending(game)

    def winners(self, games):
        return np.where(np.isin(games["ending"], (LINE, FORFEITED)), 1 - self.to_act(games), NOBODY)

    def keys(self, games, symmetric):
        return games["marks"] @ 3 ** np.arange(9)


class TicTacToeSimulator(Simulator):
    rules_type = TicTacToe
    options_type = TwoPlayerOptions


class TicTacToeEnv(AecEnv):
    simulator_type = TicTacToeSimulator
    metadata = metadata_for("tic_tac_toe_v0")
