"""What an afterstate network sees of Fox and Geese: sets of holes, and counts as rows of flags.

With `folds`, a position and its mirror image get the same features. Stored policies name their set, "basic",
"extended" or "pieces", so none of these ever changes.
"""

import numpy as np

from marblegym.agents.core.afterstates import CERTAIN, Afterstates
from marblegym.agents.fox_and_geese.heuristic import fox_region
from marblegym.envs.core.arrays import Array, GameArray, GameRow, Keys, Observations, copy_games
from marblegym.envs.core.bits import lowest_bit, only_if, popcount, spread
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_and_geese import kernels
from marblegym.envs.fox_and_geese.kernels import (
    HOLES,
    capturing_squares,
    decode_flat,
    fox_targets,
    landings,
    mirrored,
    neighbours,
    side_to_act,
    to_holes,
)
from marblegym.envs.support.text import one_of

_STATUS_FLAGS = 27
_THREAT_FLAGS = 13
_NEAR = 25  # squares around the fox
_BASIC_SIZE = 5 * HOLES + _STATUS_FLAGS
_EXTENDED_SIZE = 6 * HOLES + _STATUS_FLAGS + _THREAT_FLAGS + 2 * _NEAR
_SIZES = {"basic": _BASIC_SIZE, "extended": _EXTENDED_SIZE, "pieces": _EXTENDED_SIZE}
_NO_TURN_LIMIT = np.iinfo(np.int32).max


@inline
def _at_least(count: int) -> int:
    """A count as that many flags."""
    return (1 << count) - 1


@inline
def _status(game: GameRow, geese: int, shuttles: bool) -> int:
    """Flags for the phase (4), the captures (12), each side's shuttling (2 and 2), and pairs of geese (7)."""
    captures = _at_least(min(game.captured, 12))
    status = (1 << game.phase) | (captures << 4)
    if shuttles:  # a first step is no shuttling yet
        geese_shuttles = _at_least(game.shuttles[kernels.GEESE]) >> 1
        fox_shuttles = _at_least(game.shuttles[kernels.FOX]) >> 1
        status |= (geese_shuttles << 16) | (fox_shuttles << 18)
    pairs = _at_least(max(0, popcount(geese) // 2 - 1))
    return int(status | (pairs << 20))


@inline
def _targets(game: GameRow) -> int:
    """Where the fox may go now, or could if it were its turn."""
    return int(game.targets[0] & kernels.BOARD if side_to_act(game) == kernels.FOX else fox_targets(game))


@inline
def _mirror_is_smaller(fox: int, flock: int, egg: int) -> bool:
    """Of a position and its mirror image, the smaller stands for both."""
    return (mirrored(fox), mirrored(flock), mirrored(egg)) < (fox, flock, egg)


@kernel
def _basic(games: GameArray, folds: bool, features: Array) -> None:
    """Five sets of holes (geese, egg, fox, its next targets, where it can walk), then counts as flags."""
    for row in range(len(games)):
        game = games[row]
        geese = game.flock & ~game.egg
        flip = folds and _mirror_is_smaller(game.fox, geese, game.egg)
        for plane, squares in enumerate((geese, game.egg, game.fox, _targets(game), fox_region(game))):
            spread(to_holes(mirrored(squares) if flip else squares), HOLES, features[row], plane * HOLES)
        spread(_status(game, geese, True), _STATUS_FLAGS, features[row], 5 * HOLES)


@inline
def _around(squares: int, fox: int) -> int:
    """The five by five squares with the fox in their middle."""
    fox_row, fox_column = lowest_bit(fox) >> 3, lowest_bit(fox) & 7
    near = 0
    for row in range(max(0, fox_row - 2), min(7, fox_row + 3)):
        whole_row = (squares >> 8 * row) & 0x7F
        five_squares = (whole_row << 2 >> fox_column) & 0b11111
        near |= five_squares << 5 * (row - fox_row + 2)
    return near


@inline
def _threats(flock: int, egg: int, fox: int, region: int, posts: int) -> int:
    """Captures now, of the egg, in one step and after a walk; then how large the fox's region is."""
    captures = landings(fox, flock)
    captures_now = captures != 0
    captures_egg = captures != landings(fox, flock & ~egg) & ~egg
    after_a_step = _at_least(min(2, popcount(neighbours(fox) & posts)))
    after_a_walk = region & posts != 0
    size = popcount(region)
    size_flags = _at_least(min(size, 4) + min(max(0, size - 4) // 3, 4))  # by ones up to 4, then by threes
    return int(captures_now | captures_egg << 1 | after_a_step << 2 | after_a_walk << 4 | size_flags << 5)


@kernel
def _extended(games: GameArray, folds: bool, whole: bool, features: Array) -> None:
    """Adds the *posts*, from which a fox could capture, threats, and the fox's surroundings.

    Unless `whole`, the egg is one more goose and shuttling is not seen, as in the tables of clean wins.
    """
    for row in range(len(games)):
        game = games[row]
        out = features[row]
        flock, fox = game.flock, game.fox
        egg = only_if(whole, game.egg)
        region = fox_region(game)
        targets = _targets(game) if whole else fox_targets(game)
        if folds and _mirror_is_smaller(fox, flock, egg):
            flock, egg, fox = mirrored(flock), mirrored(egg), mirrored(fox)
            targets, region = mirrored(targets), mirrored(region)
        posts = capturing_squares(flock)
        for plane, squares in enumerate((flock, egg, fox, targets, region, posts)):
            spread(to_holes(squares), HOLES, out, plane * HOLES)
        status = _status(game, flock & ~egg, whole)
        threats = _threats(flock, egg, fox, region, posts)
        spread(status | threats << _STATUS_FLAGS, _STATUS_FLAGS + _THREAT_FLAGS, out, 6 * HOLES)
        near_pieces = _around(flock, fox)
        near_gaps = _around(kernels.BOARD & ~flock, fox)
        spread(near_pieces | near_gaps << _NEAR, 2 * _NEAR, out, len(out) - 2 * _NEAR)


@kernel
def _piece_keys(games: GameArray, keys: Keys) -> None:
    for row in range(len(games)):
        game = games[row]
        fox, flock = game.fox, game.flock
        if (mirrored(fox), mirrored(flock)) < (fox, flock):
            fox, flock = mirrored(fox), mirrored(flock)
        keys[row] = (game.phase << 6 | lowest_bit(fox)) << HOLES | to_holes(flock)


def piece_keys(games: GameArray) -> Keys:
    """Equal when the flock, the fox and the phase are, up to the mirror."""
    keys = np.empty(len(games), np.int64)
    _piece_keys(games, keys)
    return keys


class FoxAndGeeseAfterstates(Afterstates):
    lowest = -1.0

    def _size(self, features: str) -> int:
        return _SIZES[one_of("set of features", features, _SIZES)]

    def signs(self, games: GameArray) -> Array:
        return np.where(self.rules.to_act(games), np.float32(-1), np.float32(1))

    def without_turn_limit(self, games: GameArray) -> Array:
        copies = copy_games(games)
        copies["max_turns"] = _NO_TURN_LIMIT
        return copies

    def decode(self, observations: Observations) -> Array:
        games = self.without_turn_limit(self.rules.start).repeat(len(observations))
        decode_flat(np.ascontiguousarray(observations, np.int8), games)
        return games

    def features(self, games: GameArray) -> Array:
        features = np.empty((len(games), self.size), np.int8)
        if self.feature_set == "basic":
            _basic(games, self.folds, features)
        else:
            _extended(games, self.folds, self.feature_set == "extended", features)
        return features

    def final_logits(self, games: GameArray) -> Array:
        return np.where(kernels.WINNER_OF_ENDING[games["ending"]] == kernels.GEESE, CERTAIN, -CERTAIN)
