"""What an afterstate network sees of Fox and Geese."""

import numpy as np

from marblegym.agents.core.afterstates import CERTAIN, Afterstates
from marblegym.agents.fox_and_geese.heuristic import fox_region
from marblegym.envs.core.arrays import Array, GameArray, GameRow, Keys, Observations, copy_games
from marblegym.envs.core.bits import lowest_bit, only_if, popcount, spread
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_and_geese import kernels as t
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

_STATUS_FLAGS, _THREAT_FLAGS, _NEAR = 27, 13, 25
_SIZES = {"basic": 5 * HOLES + _STATUS_FLAGS}
_SIZES["extended"] = _SIZES["pieces"] = 6 * HOLES + _STATUS_FLAGS + _THREAT_FLAGS + 2 * _NEAR
_NO_TURN_LIMIT = np.iinfo(np.int32).max


@inline
def _at_least(count: int) -> int:
    """A count as that many flags."""
    return (1 << count) - 1


@inline
def _status(game: GameRow, geese: int, shuttles: bool) -> int:
    status = 1 << game.phase | _at_least(min(game.captured, 12)) << 4
    if shuttles:
        status |= _at_least(game.shuttles[t.GEESE]) >> 1 << 16 | _at_least(game.shuttles[t.FOX]) >> 1 << 18
    return int(status | _at_least(max(0, popcount(geese) // 2 - 1)) << 20)


@inline
def _targets(game: GameRow) -> int:
    return int(game.targets[0] & t.BOARD if side_to_act(game) == t.FOX else fox_targets(game))


@kernel
def _basic(games: GameArray, folds: bool, features: Array) -> None:
    """Five sets of holes (geese, egg, fox, its next targets, where it can walk), then counts as flags."""
    for row in range(len(games)):
        game = games[row]
        geese = game.flock & ~game.egg
        flip = folds and (mirrored(game.fox), mirrored(geese), mirrored(game.egg)) < (
            game.fox,
            geese,
            game.egg,
        )
        for plane, squares in enumerate((geese, game.egg, game.fox, _targets(game), fox_region(game))):
            spread(to_holes(mirrored(squares) if flip else squares), HOLES, features[row], plane * HOLES)
        spread(_status(game, geese, True), _STATUS_FLAGS, features[row], 5 * HOLES)


@inline
def _around(squares: int, fox: int) -> int:
    """The five by five squares with the fox in their middle."""
    row, column, near = lowest_bit(fox) >> 3, lowest_bit(fox) & 7, 0
    for line in range(max(0, row - 2), min(7, row + 3)):
        near |= ((squares >> 8 * line & 0x7F) << 2 >> column & 31) << 5 * (line - row + 2)
    return near


@inline
def _threats(flock: int, egg: int, fox: int, region: int, posts: int) -> int:
    """Captures now, of the egg, in one step and after a walk; then how large the fox's region is."""
    now = landings(fox, flock)
    flags = (now != 0) | (now != landings(fox, flock & ~egg) & ~egg) << 1
    flags |= _at_least(min(2, popcount(neighbours(fox) & posts))) << 2 | (region & posts != 0) << 4
    size = popcount(region)
    return int(flags | _at_least(min(size, 4) + min(max(0, size - 4) // 3, 4)) << 5)


@kernel
def _extended(games: GameArray, folds: bool, whole: bool, features: Array) -> None:
    """Adds the holes from which a fox could capture, threats, and the fox's surroundings.

    Unless `whole`, the egg is one more goose and shuttling is not seen, as in the tables of clean wins.
    """
    for row in range(len(games)):
        game, out = games[row], features[row]
        flock, egg, fox, region = game.flock, only_if(whole, game.egg), game.fox, fox_region(game)
        targets = _targets(game) if whole else fox_targets(game)
        if folds and (mirrored(fox), mirrored(flock), mirrored(egg)) < (fox, flock, egg):
            flock, egg, fox = mirrored(flock), mirrored(egg), mirrored(fox)
            targets, region = mirrored(targets), mirrored(region)
        posts = capturing_squares(flock)
        for plane, squares in enumerate((flock, egg, fox, targets, region, posts)):
            spread(to_holes(squares), HOLES, out, plane * HOLES)
        flags = _status(game, flock & ~egg, whole) | _threats(flock, egg, fox, region, posts) << _STATUS_FLAGS
        spread(flags, _STATUS_FLAGS + _THREAT_FLAGS, out, 6 * HOLES)
        near = _around(flock, fox) | _around(t.BOARD & ~flock, fox) << _NEAR
        spread(near, 2 * _NEAR, out, len(out) - 2 * _NEAR)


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
        return np.where(t.WINNER_OF_ENDING[games["ending"]] == t.GEESE, CERTAIN, -CERTAIN)
