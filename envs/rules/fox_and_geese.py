"""Fox and Geese under one variation: settings and notation around the kernels."""

import itertools
import re
from typing import Any

import numpy as np

from marblegym.envs.rules import fox_batch_kernels, fox_encoding, fox_notation
from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.base import Move, Rules, Symmetry, per_game, place_words
from marblegym.envs.rules.boards import CROSS33
from marblegym.envs.rules.jit import Array, Record
from marblegym.envs.rules.notation import flag, quote, tidy, tidy_move, whole_number

STANDARD_LAYOUT = "GEG/GGG/GGGGGGG/G..F..G/G.....G/.../..."
MAX_CYCLES = 1_000_000
_REASONS = np.array(t.REASONS, object)
_WINNERS = np.array([*t.SIDES, None], object)  # NOBODY is -1


def side_to_act(games: Array) -> Array:
    """int8: 0 for the geese, 1 for the fox."""
    sides: Array = games["phase"] & 1
    return sides


class FoxAndGeese(Rules):
    """`layout` gives the rows of the start; the holes of its geese are the home holes."""

    name = "fox_and_geese"
    board = CROSS33

    def __init__(
        self,
        *,
        layout: str = STANDARD_LAYOUT,
        nest_egg: bool = True,
        huffing: bool = True,
        max_cycles: int = 300,
    ) -> None:
        self.nest_egg, self.huffing = flag("nest_egg", nest_egg), flag("huffing", huffing)
        self.max_cycles = whole_number("max_cycles", max_cycles, 1, MAX_CYCLES)
        rows = re.sub(r"(?i)\sgeese\s+0\s*$", "", tidy(layout, "layout"))
        pieces = fox_notation.pieces_of(fox_notation.parse_pieces(rows, nest_egg)[0])
        self._home_holes = [hole for hole, piece in enumerate(pieces) if piece == "G" and huffing]
        self._home = fox_notation.squares_of(pieces, "G") if huffing else 0
        self.moves = (*t.FIXED_MOVES, *(Move(target=hole) for hole in self._home_holes))
        self.move_names = tuple(fox_notation.move_name(move) for move in self.moves)
        self.start = self.parse_position(f"{rows} geese 0")
        self.settings = {
            "layout": CROSS33.format_rows(pieces),
            "nest_egg": nest_egg,
            "huffing": huffing,
            "max_cycles": self.max_cycles,
        }

    def parse_position(self, text: str) -> Array:
        games = fox_notation.parse_game(text, self.nest_egg)
        games["home"], games["max_turns"] = self._home, 2 * self.max_cycles
        fox_batch_kernels.judge_all(games)
        game = games[0]
        if game["ending"]:
            raise ValueError(f"the position is a finished game: {t.REASONS[game['ending']]}")
        if game["phase"] >= t.HUFF and self.masks(games).sum() == 1:
            missing = "an empty home hole" if game["phase"] == t.HUFF else "a capture for the fox"
            raise ValueError(f"the position is in the middle of a turn, which needs {missing}")
        return games

    def format_position(self, game: Record) -> str:
        return f"{super().format_position(game)} {fox_notation.format_status(game)}"

    def pieces(self, game: Record) -> str:
        return fox_notation.pieces_of(game)

    def parse_moves(self, text: str) -> list[int]:
        move = tidy_move(text)
        if move in self.move_names:
            return [self.move_names.index(move)]
        if not re.fullmatch(r"\+[a-z]\d+|[a-z]\d+([-x]?[a-z]\d+)+", move):
            raise ValueError(f"{quote(text)} is not a move; write one like c3-c4, d4xd2, +c1 or pass")
        holes = [CROSS33.hole(name) for name in re.findall(r"[-x+]??([a-z]\d+)", move)]
        if len(holes) == 1:
            cause = f"{move[1:]} is not a home hole" if self.huffing else "huffing is off"
            raise ValueError(f"no goose can be added on {move[1:]}: {cause}")
        actions = []
        for origin, target in itertools.pairwise(holes):
            action = int(t.ACTION_BETWEEN[t.SQUARE_OF_HOLE[origin], t.SQUARE_OF_HOLE[target]])
            if action == t.PASS or (action < t.FIRST_CAPTURE and ("x" in move or len(holes) > 2)):
                raise ValueError(
                    f"{move} is neither a step to the next hole in a row or column nor a capture over one"
                )
            actions.append(action)
        return actions

    def symmetries(self) -> list[Symmetry]:
        """The flock has a forward direction, so only the left-right mirror can keep the rules."""
        mirror = tuple(CROSS33.index[row, 6 - column] for row, column in CROSS33.cells)
        mirrored = sorted(mirror[hole] for hole in self._home_holes) == self._home_holes
        return [self.symmetry(holes) for holes in (tuple(range(len(CROSS33))), mirror)[: 1 + mirrored]]

    def transform(self, games: Array, symmetry: Symmetry) -> Array:
        images = games.copy()
        for field in ("flock", "egg", "fox"):
            filled = games[field][:, None] >> t.SQUARE_OF_HOLE & 1
            images[field] = (filled << t.SQUARE_OF_HOLE[symmetry.holes]).sum(axis=1)
        images["last_step"] = symmetry.actions[games["last_step"]] * (games["shuttles"] > 0)
        images["last_action"] = np.append(symmetry.actions, -1)[games["last_action"]]
        fox_batch_kernels.judge_all(images)
        return images

    def observation_high(self, observation: str) -> Array:
        return fox_encoding.FLAT_HIGH if observation == "flat" else fox_encoding.PLANES_HIGH

    def encode(self, games: Array, observations: Array, masks: Array) -> None:
        encoder = fox_encoding.encode_flat if observations.ndim == 2 else fox_encoding.encode_planes
        encoder(games, observations, masks)

    def play(self, games: Array, actions: Array) -> None:
        fox_batch_kernels.play_all(games, actions, np.empty(len(games), bool))

    def fill_samples(self, games: Array, streams: Array, actions: Array) -> None:
        fox_batch_kernels.sample_all(games, streams, actions)

    def winners(self, games: Array) -> Array:
        """int8: the winning side of each game, or -1."""
        return np.array(
            [t.SIDES.index(side) if side else t.NOBODY for side in self.results(games)["winner"]], np.int8
        )

    def report(self, games: Array, rows: Array, places: Array, length: int) -> dict[str, Any]:
        scores, forfeits = np.zeros((2, length), np.int64), np.zeros(length, bool)
        verdicts = np.empty((2, len(rows)), np.int64)
        fox_batch_kernels.report_rows(games, rows, places, scores, forfeits, verdicts)
        return {
            "winner": place_words(_WINNERS.take(verdicts[0]), places, length),
            "reason": place_words(_REASONS.take(verdicts[1]), places, length),
            "score": {"fox": scores[t.FOX], "geese": scores[t.GEESE]},
            "illegal_action": forfeits,
        }

    def result(self, game: Record) -> dict[str, Any]:
        return per_game(self.results(np.array([game])))[0]

    def banned_step(self, game: Record) -> int | None:
        """The step that only the shuttling rule forbids just now, if there is one."""
        pair = np.array([game, game])
        pair["shuttles"][1] = 0
        fox_batch_kernels.judge_all(pair)
        masks = self.masks(pair)
        banned = np.flatnonzero(masks[0] != masks[1])
        return int(banned[0]) if len(banned) else None

    def why_illegal(self, game: Record, action: int) -> str:
        pieces, names, phase = self.pieces(game), CROSS33.names, game["phase"]
        origin, over, target = self.moves[action]
        if target is None:
            return "one may pass only to stop a chain or to waive a huff"
        if origin is None and phase != t.HUFF:
            return "a goose may be added only after the fox has passed up a capture"
        if origin is not None:
            if phase == t.HUFF:
                return "the geese must first add a goose or pass"
            if pieces[origin] not in ("GE", "F")[phase & 1]:
                whose = "the fox is to move, and it is not" if phase & 1 else "the geese move, and none is"
                return f"{whose} on {names[origin]}"
            if phase == t.FLOCK_MOVES and over is not None:
                return "the flock never jumps"
            if phase == t.FLOCK_MOVES and CROSS33.cells[target][0] < CROSS33.cells[origin][0]:
                return "the flock never steps backwards"
            if phase == t.CHAIN and over is None:
                return "after a capture the fox must capture again or pass"
            if over is not None and pieces[over] == ".":
                return f"there is nothing on {names[over]} to capture"
        if pieces[target] != ".":
            return f"{names[target]} is not empty"
        return "it would be the fourth step in a row between the same two holes"
