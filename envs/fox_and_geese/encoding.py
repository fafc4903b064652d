"""Fox and Geese as numbers: observations, whose layout docs/fox-and-geese.md gives, and keys."""

import numpy as np

from marblegym.envs.core.arrays import Games, Keys, Masks, Observations, State
from marblegym.envs.core.bits import gather, only_if, spread
from marblegym.envs.core.instructions import lowest_bit, packer
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.kernels import judge, mirrored, write_mask

HOLES = 33
MAX_CAPTURED = 60  # in a loaded position; one more chain still fits in int8
_CAPTURE_FLAGS = 24
_STATUS_FLAGS = 4 + _CAPTURE_FLAGS + 2 * 7
_STEP_SHIFTS = (-8, -1, 1, 8)
_DIRECTION = np.array(
    [_STEP_SHIFTS.index(shift) for shift in (t.TARGET - t.ORIGIN)[: t.FIRST_CAPTURE]], np.int8
)
FLAT_HIGH = np.ones(4 * HOLES + _STATUS_FLAGS, np.int8)
PLANES_HIGH = np.array([1] * 8 + [127] + [t.SHUTTLE_LIMIT] * 3, np.int8).repeat(49).reshape(-1, 7, 7)
_MIRRORED_STEP = t.ACTION_BETWEEN[
    tuple(ends[: t.FIRST_CAPTURE] + 6 - 2 * (ends[: t.FIRST_CAPTURE] % 8) for ends in (t.ORIGIN, t.TARGET))
]
_FLOCK_SHUTTLES, _FOX_SHUTTLES = 1 + 3 * t.FIRST_CAPTURE, 1 + 3 * 4  # none, or a step and a count
to_holes = packer(t.BOARD)  # closes the gaps between the rows, so that bit i is hole i


@inline
def _read_squares(flat: Observations, plane: int) -> int:
    squares = 0
    for hole in range(HOLES):
        squares |= (flat[plane * HOLES + hole] != 0) << t.SQUARE_OF_HOLE[hole]
    return squares


@inline
def _shuttle_flags(game: State, side: int) -> int:
    """Four flags for the direction of the side's last step, and three for how often it has shuttled."""
    count = game.shuttles[side]
    return int((count > 0) << _DIRECTION[game.last_step[side]] | ((1 << count) - 1) << 4)


@inline
def write_flat(game: State, flat: Observations) -> None:
    stepped_to = (game.shuttles[t.GEESE] > 0) << t.TARGET[game.last_step[t.GEESE]]
    spread(to_holes(game.flock & ~game.egg), HOLES, flat, 0)
    spread(to_holes(game.egg), HOLES, flat, HOLES)
    spread(to_holes(game.fox), HOLES, flat, 2 * HOLES)
    spread(to_holes(stepped_to), HOLES, flat, 3 * HOLES)
    captured = (1 << min(game.captured, _CAPTURE_FLAGS)) - 1
    shuttles = _shuttle_flags(game, t.GEESE) | _shuttle_flags(game, t.FOX) << 7
    spread(1 << game.phase | captured << 4 | shuttles << (4 + _CAPTURE_FLAGS), _STATUS_FLAGS, flat, 4 * HOLES)


@inline
def _count_flags(flat: Observations, offset: int, count: int) -> int:
    return int(lowest_bit(~gather(flat, offset, count)))


@kernel
def decode_flat(flats: Observations, games: Games) -> None:
    """Set `games`, copies of the start, to the positions that unfinished games' observations show."""
    for row in range(len(games)):
        game, flat = games[row], flats[row]
        game.egg, game.fox = _read_squares(flat, 1), _read_squares(flat, 2)
        game.flock = _read_squares(flat, 0) | game.egg
        game.phase = lowest_bit(gather(flat, 4 * HOLES, 4)) & 3
        game.captured = _count_flags(flat, 4 * HOLES + 4, _CAPTURE_FLAGS)
        for side, stepped_to in enumerate((_read_squares(flat, 3), game.fox)):
            offset = 4 * HOLES + 4 + _CAPTURE_FLAGS + 7 * side
            target = lowest_bit(stepped_to) & 63
            origin = (target - _STEP_SHIFTS[lowest_bit(gather(flat, offset, 4)) & 3]) & 63
            step = t.ACTION_BETWEEN[origin, target]
            game.shuttles[side] = _count_flags(flat, offset + 4, 3) * (step < t.FIRST_CAPTURE)
            game.last_step[side] = step if game.shuttles[side] else 0
        judge(game)


@kernel
def encode_flat(games: Games, flats: Observations, masks: Masks) -> None:
    for row in range(len(games)):
        write_flat(games[row], flats[row])
        write_mask(games[row], masks[row])


@kernel
def encode_planes(games: Games, planes: Observations, masks: Masks) -> None:
    for row in range(len(games)):
        game = games[row]
        flock_step, fox_step = game.last_step[t.GEESE], game.last_step[t.FOX]
        layers = (
            (game.flock & ~game.egg, 1),
            (game.egg, 1),
            (game.fox, 1),
            (t.BOARD, 1),
            (-1, int(game.phase == t.FLOCK_MOVES)),
            (-1, int(game.phase == t.FOX_MOVES)),
            (-1, int(game.phase == t.HUFF)),
            (-1, int(game.phase == t.CHAIN)),
            (-1, game.captured + 0),
            (1 << t.ORIGIN[flock_step], game.shuttles[t.GEESE] + 0),
            (1 << t.TARGET[flock_step], game.shuttles[t.GEESE] + 0),
            (1 << t.ORIGIN[fox_step], game.shuttles[t.FOX] + 0),
        )
        for plane, (squares, value) in enumerate(layers):
            for y in range(7):
                for x in range(7):
                    planes[row, plane, y, x] = value * (squares >> (8 * y + x) & 1)
        write_mask(game, masks[row])


@inline
def position_key(game: State, mirror: bool) -> int:
    """The flock takes 33 bits, and the rest is a mixed-radix number that fits the other 31."""
    flock, egg, fox = game.flock, game.egg, game.fox
    flock_step, fox_step = game.last_step[t.GEESE], game.last_step[t.FOX]
    if mirror:
        flock, egg, fox = mirrored(flock), mirrored(egg), mirrored(fox)
        flock_step, fox_step = _MIRRORED_STEP[flock_step], _MIRRORED_STEP[fox_step]
    flock_count, fox_count = game.shuttles[t.GEESE], game.shuttles[t.FOX]
    rest = (game.captured * 4 + game.phase) * HOLES + lowest_bit(to_holes(fox))
    rest = rest * (HOLES + 1) + min(lowest_bit(to_holes(egg)), HOLES)
    rest = rest * _FLOCK_SHUTTLES + only_if(flock_count > 0, 3 * flock_step + flock_count)
    rest = rest * _FOX_SHUTTLES + only_if(fox_count > 0, 3 * _DIRECTION[fox_step] + fox_count)
    return int(rest << HOLES | to_holes(flock))


@kernel
def fill_keys(games: Games, fold_mirror: bool, keys: Keys) -> None:
    for row in range(len(games)):
        key = position_key(games[row], False)
        keys[row] = min(key, position_key(games[row], True)) if fold_mirror else key
