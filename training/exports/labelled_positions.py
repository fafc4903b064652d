"""Drawing distinct positions of a game, with the oracle's labels."""

from typing import NamedTuple

import numpy as np

from marblegym.agents.core.exact import Exact
from marblegym.agents.core.key_index import KeyIndex
from marblegym.envs.core.arrays import Array, Games, Rows, join_games

# By the share of the legal actions that keep the value: all, half or more, a quarter or more, and fewer.
DIFFICULTIES = ("trivial", "easy", "medium", "hard")
_POOL_FACTOR, _MOST_DEPTH, _AT_ONCE = 3, 400, 1 << 15


class Pool(NamedTuple):
    games: Games
    difficulties: Array  # indices into DIFFICULTIES
    is_whole: bool  # whether the game has no other positions


def even_sample(groups: Array, count: int, generator: np.random.Generator) -> Rows:
    """As many rows from each group as from any other, as far as the groups last, in random order."""
    order = generator.permutation(len(groups))
    ranks, shuffled = np.empty(len(groups), np.int64), groups[order]
    for group in np.unique(shuffled):
        ranks[shuffled == group] = np.arange((shuffled == group).sum())
    chosen: Rows = order[np.sort(np.argsort(ranks, kind="stable")[:count])]
    return chosen


def _expand(oracle: Exact, games: Games, seen: KeyIndex) -> tuple[Array, Games, Array]:
    """Each game's difficulty, or -1 if its value is unknown; and the new children, with their values."""
    rules = oracle.rules
    rows, _, after = rules.children(games)
    after["last_action"] = -1
    values, own = oracle.judge_actions(games)[2].values, oracle.judge(games).values
    best = np.bincount(rows, values >= own[rows], len(games)) / np.bincount(rows, minlength=len(games))
    difficulties = np.where(np.isnan(own), -1, (best < 1).astype(np.int8) + (best < 0.5) + (best < 0.25))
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
