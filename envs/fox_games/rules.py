"""One variant of the fox games: its tables around the kernels."""

import functools
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from marblegym.envs.core.actions import refuse_finished
from marblegym.envs.core.arrays import (
    Actions,
    Array,
    Games,
    Keys,
    Masks,
    Observations,
    Players,
    Rows,
    Seeds,
    copy_games,
)
from marblegym.envs.core.boards import Move
from marblegym.envs.core.rules import Rules, Symmetry, symmetry_of
from marblegym.envs.core.settings import options_of, with_defaults
from marblegym.envs.fox_games import batch_kernels
from marblegym.envs.fox_games import state as t
from marblegym.envs.fox_games.notation import FoxGameNotation
from marblegym.envs.fox_games.settings import MAX_CYCLES, FoxGameSettings
from marblegym.envs.fox_games.variant import SIDES, find_variant
from marblegym.envs.support.text import whole_number

_PLANES = 6


class FoxGame(Rules):
    name = "fox_game"
    title = "Fox game"
    env_id = "marblegym/FoxGame-v0"
    players = SIDES
    reasons = t.REASONS
    settings_type, notation_type = FoxGameSettings, FoxGameNotation

    def __init__(self, **settings: Unpack[FoxGameSettings]) -> None:
        given = with_defaults(options_of(FoxGameSettings), settings)
        self.variant = variant = find_variant(given["variant"])
        max_cycles = whole_number("max_cycles", given["max_cycles"], 1, MAX_CYCLES)
        self.settings = {"variant": variant.text, "max_cycles": max_cycles}
        self.board, self.moves = variant.board, t.list_moves(variant)
        self.marked_holes = variant.fortress + variant.fox_goal
        self.tables = t.build_tables(variant, max_cycles)
        self.dtype = t.game_dtype(self.tables["passes"].shape[1])
        sections = 2 if variant.captures == "none" else 3
        self._highs = {
            "flat": np.ones(sections * len(self.board) + 1, np.int8),
            "planes": np.ones((_PLANES, *self.board.shape), np.int8),
        }
        self._images = np.array([holes for holes in self.board.symmetries if self._is_kept_by(holes)])
        self.start = self.notation.position(variant.pieces, [variant.first])
        refuse_finished(self, self.start)

    @functools.cached_property
    def identity(self) -> Mapping[str, Any]:
        return {**self.settings, "variant": self.variant.text_without_names}

    def _is_kept_by(self, holes: tuple[int, ...]) -> bool:
        variant = self.variant
        return all(
            {holes[point] for point in own} == set(own) for own in (variant.fortress, variant.fox_goal)
        ) and all(
            {Move(*(None if point is None else holes[point] for point in move)) for move in moves}
            == set(moves)
            for moves in t.moves_by_side(variant)
        )

    def judged(self, games: Games) -> Games:
        """Games that have only their pieces and status, with what follows from them."""
        batch_kernels.judge_all(self.tables, games)
        return games

    def keys(self, games: Games, symmetric: bool) -> Keys:
        keys = np.empty(len(games), np.int64)
        batch_kernels.fill_keys(self.tables, self._images[1 : None if symmetric else 1], games, keys)
        return keys

    def symmetries(self) -> list[Symmetry]:
        return [symmetry_of(self, holes) for holes in self._images.tolist()]

    def transform(self, games: Games, symmetry: Symmetry) -> Games:
        images = copy_games(games)
        for field in ("geese", "foxes"):
            filled = games[field][:, None] >> np.arange(len(self.board)) & 1
            images[field] = np.bitwise_or.reduce(filled << symmetry.holes, axis=1)
        images["chain"] = np.append(symmetry.holes, t.NO_CHAIN)[games["chain"]]
        images["last_action"] = np.append(symmetry.actions, -1)[games["last_action"]]
        return self.judged(images)

    def without_turn_limit(self, games: Games) -> Games:
        untimed = copy_games(games)
        untimed["turns"] = -MAX_CYCLES
        if (truncated := untimed["ending"] == t.TURN_LIMIT).any():
            untimed["ending"][truncated] = t.PLAYING
            batch_kernels.judge_all(self.tables, untimed)
        return untimed

    def observation_high(self, observation: str) -> Array:
        return self._highs[observation]

    def encode(self, games: Games, observations: Observations, masks: Masks) -> None:
        if observations.ndim == 2:
            batch_kernels.encode_flat(self.tables, games, observations, masks)
            return
        points = len(self.board)
        flats, planes = (
            np.empty((len(games), 3 * points + 1), np.int8),
            np.zeros((len(games), _PLANES, points), np.int8),
        )
        batch_kernels.encode_flat(self.tables, games, flats, masks)
        planes[:, :3], planes[:, 4] = flats[:, :-1].reshape(-1, 3, points), flats[:, -1:]
        planes[:, 3], planes[:, 5, list(self.marked_holes)] = 1 - planes[:, 0] - planes[:, 1], 1
        rows, columns = np.array(self.board.cells).T
        observations[:] = 0
        observations[:, :, rows, columns] = planes

    def play(self, games: Games, actions: Actions) -> None:
        batch_kernels.play_all(self.tables, games, actions, np.empty(len(games), bool))

    def to_act(self, games: Games) -> Players:
        sides: Players = games["side"].copy()
        return sides

    def winners(self, games: Games) -> Players:
        winners = np.empty(len(games), np.int8)
        batch_kernels.winners_all(games, winners)
        return winners

    def fill_successors(self, games: Games, actions: Actions, after: Games) -> bool:
        return batch_kernels.successors(self.tables, games, actions, after)

    def children(self, games: Games) -> tuple[Rows, Actions, Games]:
        count = int(games["choices"].sum())
        found = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, self.dtype)
        batch_kernels.expand_all(self.tables, games, *found)
        return found

    def fill_samples(self, games: Games, streams: Seeds, actions: Actions) -> None:
        batch_kernels.sample_all(games, streams, actions)
