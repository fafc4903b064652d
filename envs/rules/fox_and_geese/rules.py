"""Fox and Geese under one variation: settings and notation around the kernels."""

from typing import Any, Unpack, cast

import numpy as np

from marblegym.envs.rules.arrays import (
    Actions,
    Array,
    Games,
    Keys,
    Masks,
    Observations,
    Players,
    Record,
    Rows,
    Seeds,
)
from marblegym.envs.rules.base import Move, Rules, Symmetry, place_words
from marblegym.envs.rules.boards import CROSS33
from marblegym.envs.rules.fox_and_geese import batch_kernels, encoding, notation
from marblegym.envs.rules.fox_and_geese import state as t
from marblegym.envs.rules.fox_and_geese.settings import LAYOUTS, MAX_CYCLES, FoxAndGeeseSettings
from marblegym.envs.rules.notices import notify
from marblegym.envs.rules.settings import options_of, with_defaults
from marblegym.envs.rules.text import flag, tidy, whole_number
from marblegym.envs.support.errors import UsageError

_REASONS = np.array(t.REASONS, object)
_WINNERS = np.array([*t.SIDES, None], object)  # NOBODY is -1


class FoxAndGeese(Rules):
    name = "fox_and_geese"
    title = "Fox and Geese"
    env_id = "marblegym/FoxAndGeese-v0"
    players = t.SIDES
    reasons = t.REASONS
    settings_type = FoxAndGeeseSettings
    known_names = tuple(LAYOUTS)
    alphabet = notation.ALPHABET
    board = CROSS33
    play_one = staticmethod(batch_kernels.step_one)

    def __init__(self, **settings: Unpack[FoxAndGeeseSettings]) -> None:
        given = with_defaults(options_of(FoxAndGeeseSettings), settings)
        self.nest_egg = nest_egg = flag("nest_egg", given["nest_egg"])
        self.huffing = huffing = flag("huffing", given["huffing"])
        self.max_cycles = whole_number("max_cycles", given["max_cycles"], 1, MAX_CYCLES)
        start = notation.parse_pieces(notation.parse_layout(tidy(given["layout"], "layout")), nest_egg)
        pieces = notation.pieces_of(start[0])
        self._home_holes = [hole for hole, piece in enumerate(pieces) if piece == "G" and huffing]
        self._home = notation.squares_of(pieces, "G") if huffing else 0
        # The flock has a forward direction, so only the left-right mirror can keep the rules.
        self.is_symmetric = sorted(t.MIRROR[hole] for hole in self._home_holes) == self._home_holes
        self.moves = (*t.FIXED_MOVES, *(Move(target=hole) for hole in self._home_holes))
        self.move_names = tuple(move.written(CROSS33) for move in self.moves)
        self.start = self._judged(start)
        if not self.start["ending"][0] and (doubt := notation.why_backwards(self.start[0], is_layout=True)):
            notify(doubt)
        self.refuse_finished(self.start)
        self.settings = {
            "layout": CROSS33.format_rows(pieces),
            "nest_egg": nest_egg,
            "huffing": huffing,
            "max_cycles": self.max_cycles,
        }

    def read_position(self, text: str) -> Games:
        games = self._judged(notation.parse_game(text, self.nest_egg))
        doubt = not games["ending"][0] and notation.why_backwards(games[0])
        if doubt and text.strip() != self.format_position(games[0]):  # our own notation means what it says
            notify(doubt)
        return games

    def why_finished(self, game: Record) -> str:
        return "; ".join(filter(None, [super().why_finished(game), notation.why_backwards(game)]))

    def pieces_in(self, text: str) -> str:
        return CROSS33.parse_rows(notation.split_status(text)[0], self.alphabet)

    @classmethod
    def claims(cls, text: str) -> bool:
        return notation.is_meant(text)

    def interpret(self, text: str) -> tuple[Rules, Games | None]:
        if notation.split_status(text)[1]:
            return self, self.read_position(text)
        return FoxAndGeese(**cast(FoxAndGeeseSettings, {**self.settings, "layout": text})), None

    def _judged(self, games: Games) -> Games:
        games["home"], games["max_turns"] = self._home, 2 * self.max_cycles
        batch_kernels.judge_all(games)
        game = games[0]
        if game["phase"] >= t.HUFF and self.masks(games).sum() == 1:
            missing = "an empty home hole" if game["phase"] == t.HUFF else "a capture for the fox"
            raise UsageError(f"the position is in the middle of a turn, which needs {missing}")
        return games

    def format_position(self, game: Record) -> str:
        return f"{super().format_position(game)} {notation.format_status(game)}"

    def pieces(self, game: Record) -> str:
        return notation.pieces_of(game)

    def read_move(self, text: str) -> list[int]:
        return notation.parse_moves(self.move_names, text, self.huffing)

    def caption(self, game: Record) -> str:
        return notation.caption(game, self.result(game)["winner"])

    def notices(self, game: Record) -> list[str]:
        return notation.notices(game, self.move_names, self.huffing, self.banned_step(game))

    def keys(self, games: Games, symmetric: bool) -> Keys:
        keys = np.empty(len(games), np.int64)
        encoding.fill_keys(games, symmetric and self.is_symmetric, keys)
        return keys

    def symmetries(self) -> list[Symmetry]:
        return super().symmetries() + ([self.symmetry(tuple(t.MIRROR.tolist()))] if self.is_symmetric else [])

    def transform(self, games: Games, symmetry: Symmetry) -> Games:
        images = games.copy()
        for field in ("flock", "egg", "fox"):
            filled = games[field][:, None] >> t.SQUARE_OF_HOLE & 1
            images[field] = (filled << t.SQUARE_OF_HOLE[symmetry.holes]).sum(axis=1)
        images["last_step"] = symmetry.actions[games["last_step"]] * (games["shuttles"] > 0)
        images["last_action"] = np.append(symmetry.actions, -1)[games["last_action"]]
        batch_kernels.judge_all(images)
        return images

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

    @property
    def longest_opening(self) -> int:
        return min(super().longest_opening, 2 * self.max_cycles - 1)

    def winners(self, games: Games) -> Players:
        winners = np.empty(len(games), np.int8)
        batch_kernels.winners_all(games, winners)
        return winners

    def report(self, games: Games, rows: Rows, places: Rows, length: int) -> dict[str, Any]:
        scores, forfeits = np.zeros((2, length), np.int64), np.zeros(length, bool)
        verdicts = np.empty((2, len(rows)), np.int64)
        batch_kernels.report_rows(games, rows, places, scores, forfeits, verdicts)
        return {
            "winner": place_words(_WINNERS.take(verdicts[0]), places, length),
            "reason": place_words(_REASONS.take(verdicts[1]), places, length),
            "score": {"fox": scores[t.FOX], "geese": scores[t.GEESE]},
            "illegal_action": forfeits,
        }

    def banned_step(self, game: Record) -> int | None:
        """The step that only the shuttling rule forbids just now, if there is one."""
        pair = np.array([game, game])
        pair["shuttles"][1] = 0
        batch_kernels.judge_all(pair)
        masks = self.masks(pair)
        banned = np.flatnonzero(masks[0] != masks[1])
        return int(banned[0]) if len(banned) else None

    def why_illegal(self, game: Record, action: int) -> str:
        return notation.why_illegal(game, self.moves[action])
