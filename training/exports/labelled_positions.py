"""Drawing distinct positions of a game, with the oracle's labels."""

from typing import NamedTuple

import numpy as np

from marblegym.agents.core.exact import Exact
from marblegym.agents.core.key_index import KeyIndex
from marblegym.envs.core.arrays import Array, Games, Rows, join_games
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.exact_suite import difficulties_of, layers, ranks_within

_POOL_FACTOR, _MOST_DEPTH, _AT_ONCE = 3, 400, 1 << 15


class Pool(NamedTuple):
    games: Games
    difficulties: Array  # indices into DIFFICULTIES
    is_whole: bool  # whether the game has no other positions


def even_sample(groups: Array, count: int, generator: np.random.Generator) -> Rows:
    """As many rows from each group as from any other, as far as the groups last, in random order."""
    order = generator.permutation(len(groups))
    ranks = ranks_within(groups[order])
    chosen: Rows = order[np.sort(np.argsort(ranks, kind="stable")[:count])]
    return chosen


def _expand(oracle: Exact, games: Games, seen: KeyIndex) -> tuple[Array, Games, Array]:
    """Each game's difficulty, or -1 if its value is unknown; and the new children, with their values."""
    rules = oracle.rules
    after = rules.children(games)[2]
    after["last_action"] = -1
    rows, _, (values, _) = oracle.judge_actions(games)
    difficulties = difficulties_of(oracle.judge(games).values, rows, values)
    playing = np.flatnonzero(after["ending"] == 0)
    new = playing[seen.add(rules.keys(after.take(playing), True))[1]]
    return difficulties, after.take(new), np.nan_to_num(values[new], nan=2)


def draw_pool(oracle: Exact, starts: Games, wanted: int, width: int, generator: np.random.Generator) -> Pool:
    """A breadth-first walk that keeps `width` positions at each depth, with all values equally often."""
    seen, parts, is_whole = KeyIndex(wanted), list[tuple[Games, Array]](), True
    games = starts.take(seen.add(oracle.rules.keys(starts, True))[1])
    for _ in range(_MOST_DEPTH):
        found = [_expand(oracle, games[at : at + _AT_ONCE], seen) for at in range(0, len(games), _AT_ONCE)]
        difficulties, children, values = zip(*found, strict=True)
        parts.append((games, np.concatenate(difficulties)))
        games = join_games(children)
        is_whole &= len(games) <= width
        games = games.take(even_sample(np.concatenate(values), width, generator))
        if not len(games) or (
            not oracle.is_complete and sum((d >= 0).sum() for _, d in parts) > _POOL_FACTOR * wanted
        ):
            break
    return Pool(
        join_games([part[0] for part in parts]),
        np.concatenate([part[1] for part in parts]),
        is_whole and not len(games),
    )


def every_position(oracle: Exact, most: int) -> Pool:
    """All the unfinished ones that the start reaches, up to symmetry."""
    parts, difficulties, count = list[Games](), list[Array](), 0
    too_many = f"{oracle.rules.notation.summary()} has more than {most:,} positions; ask for a number"
    if not oracle.is_complete:
        raise UsageError(too_many)
    for layer in layers(oracle.rules, most):
        count += len(layer)
        if count > most:
            raise UsageError(too_many)
        rows, _, of_actions = oracle.judge_actions(layer)
        difficulties.append(difficulties_of(oracle.judge(layer).values, rows, of_actions.values))
        parts.append(layer)
    return Pool(join_games(parts), np.concatenate(difficulties), is_whole=True)
