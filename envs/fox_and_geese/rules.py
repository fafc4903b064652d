"""Fox and Geese under one variation: its settings around the kernels."""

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
    State,
    copy_games,
    place_words,
)
from marblegym.envs.core.boards import CROSS33, Move
from marblegym.envs.core.rules import Rules, Symmetry, symmetry_of
from marblegym.envs.core.settings import options_of, with_defaults
from marblegym.envs.fox_and_geese import batch_kernels, encoding
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.notation import FoxAndGeeseNotation, parse_layout, pieces_of, squares_of
from marblegym.envs.fox_and_geese.settings import MAX_CYCLES, FoxAndGeeseSettings
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import flag, whole_number

_REASONS = np.array(t.REASONS, object)
_WINNERS = np.array([*t.SIDES, None], object)  # NOBODY is -1


class FoxAndGeese(Rules):
    name = "fox_and_geese"
    title = "Fox and Geese"
    env_id = "marblegym/FoxAndGeese-v0"
    players = t.SIDES
    reasons = t.REASONS
    settings_type, notation_type = FoxAndGeeseSettings, FoxAndGeeseNotation
    board = CROSS33

    def __init__(self, **settings: Unpack[FoxAndGeeseSettings]) -> None:
        given = with_defaults(options_of(FoxAndGeeseSettings), settings)
        self.nest_egg = nest_egg = flag("nest_egg", given["nest_egg"])
        self.huffing = huffing = flag("huffing", given["huffing"])
        self.max_cycles = whole_number("max_cycles", given["max_cycles"], 1, MAX_CYCLES)
        start = parse_layout(given["layout"], nest_egg)
        pieces = pieces_of(start[0])
        self._home_holes = [hole for hole, piece in enumerate(pieces) if piece == "G" and huffing]
        self._home = squares_of(pieces, "G") if huffing else 0
        # The flock has a forward direction, so only the left-right mirror can keep the rules.
        self.is_symmetric = sorted(t.MIRROR[hole] for hole in self._home_holes) == self._home_holes
        self.moves = (*t.FIXED_MOVES, *(Move(target=hole) for hole in self._home_holes))
        self.start = self.judged(start)
        refuse_finished(self, self.start)
        self.settings = {
            "layout": CROSS33.format_rows(pieces),
            "nest_egg": nest_egg,
            "huffing": huffing,
            "max_cycles": self.max_cycles,
        }

    def judged(self, games: Games) -> Games:
        """Games that have only their pieces and status, with what follows from them under these rules."""
        games["home"], games["max_turns"] = self._home, 2 * self.max_cycles
        batch_kernels.judge_all(games)
        mid_turn = games.take((games["phase"] >= t.HUFF).nonzero()[0])
        if len(mid_turn) and (only_pass := self.masks(mid_turn).sum(axis=1) == 1).any():
            phase = mid_turn["phase"][only_pass][0]
            missing = "an empty home hole" if phase == t.HUFF else "a capture for the fox"
            raise UsageError(f"the position is in the middle of a turn, which needs {missing}")
        return games

    def keys(self, games: Games, symmetric: bool) -> Keys:
        keys = np.empty(len(games), np.int64)
        encoding.fill_keys(games, symmetric and self.is_symmetric, keys)
        return keys

    def symmetries(self) -> list[Symmetry]:
        return super().symmetries() + (
            [symmetry_of(self, tuple(t.MIRROR.tolist()))] if self.is_symmetric else []
        )

    def transform(self, games: Games, symmetry: Symmetry) -> Games:
        images = games.copy()
        for field in ("flock", "egg", "fox"):
            filled = games[field][:, None] >> t.SQUARE_OF_HOLE & 1
            images[field] = (filled << t.SQUARE_OF_HOLE[symmetry.holes]).sum(axis=1)
        images["last_step"] = symmetry.actions[games["last_step"]] * (games["shuttles"] > 0)
        images["last_action"] = np.append(symmetry.actions, -1)[games["last_action"]]
        batch_kernels.judge_all(images)
        return images

    def without_turn_limit(self, games: Games) -> Games:
        untimed = copy_games(games)
        untimed["max_turns"] = np.iinfo(np.int32).max
        if (truncated := untimed["ending"] == t.TURN_LIMIT).any():
            untimed["ending"][truncated] = t.PLAYING
            batch_kernels.judge_all(untimed)
        return untimed

    def observation_high(self, observation: str) -> Array:
        return encoding.FLAT_HIGH if observation == "flat" else encoding.PLANES_HIGH

    def encode(self, games: Games, observations: Observations, masks: Masks) -> None:
        encoder = encoding.encode_flat if observations.ndim == 2 else encoding.encode_planes
        encoder(games, observations, masks)

    def play(self, games: Games, actions: Actions) -> None:
        batch_kernels.play_all(games, actions, np.empty(len(games), bool))

    def fill_samples(self, games: Games, streams: Seeds, actions: Actions) -> None:
        batch_kernels.sample_all(games, streams, actions)

    def to_act(self, games: Games) -> Players:
        sides: Players = games["phase"] & 1
        return sides

    def fill_successors(self, games: Games, actions: Actions, after: Games) -> bool:
        return batch_kernels.successors(len(self.moves), games, actions, after)

    def children(self, games: Games) -> tuple[Rows, Actions, Games]:
        count = batch_kernels.count_children(games)
        found = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, t.GAME)
        batch_kernels.expand_all(games, *found)
        return found

    def openings(self, turns: int, seeds: Seeds) -> Games:
        games = np.zeros(len(seeds), t.GAME)
        batch_kernels.open_all(self.start, turns, seeds, games)
        return games

    def winners(self, games: Games) -> Players:
        winners = np.empty(len(games), np.int8)
        batch_kernels.winners_all(games, winners)
        return winners

    def results(self, games: Games, rows: Rows, places: Rows, length: int) -> dict[str, Any]:
        scores, forfeits = np.zeros((2, length), np.int64), np.zeros(length, bool)
        verdicts = np.empty((2, len(rows)), np.int64)
        batch_kernels.report_rows(games, rows, places, scores, forfeits, verdicts)
        return {
            "winner": place_words(_WINNERS.take(verdicts[0]), places, length),
            "reason": place_words(_REASONS.take(verdicts[1]), places, length),
            "score": {"fox": scores[t.FOX], "geese": scores[t.GEESE]},
            "illegal_action": forfeits,
        }

    def banned_step(self, game: State) -> int | None:
        """The step that only the shuttling rule forbids just now, if there is one."""
        pair = np.array([game, game])
        pair["shuttles"][1] = 0
        batch_kernels.judge_all(pair)
        masks = self.masks(pair)
        banned = np.flatnonzero(masks[0] != masks[1])
        return int(banned[0]) if len(banned) else None
