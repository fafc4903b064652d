"""The suite `exact` of a solved game, with the splits and the difficulties that it shares with data sets.

It is drawn in two steps. A walk that needs no oracle lists candidates from the split `test`, and the oracle
then picks those in which the choice matters. Training counts the candidates that it meets, and so needs no
table. Neither step has a random generator, whose numbers might change with NumPy.
"""

import functools
import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from marblegym.agents.by_game import expert_for
from marblegym.agents.core.exact import Exact
from marblegym.agents.core.key_index import KeyIndex
from marblegym.envs.core.arrays import Array, Games, Keys, Rows, join_games
from marblegym.envs.core.bits import scramble_all
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.suite import Suite

EXACT, VERSION = "exact", 1  # a change to the positions that are drawn needs a new version
SPLITS = ("train", "validation", "test")
TEST = SPLITS.index("test")
# By the share of the legal actions that keep the value: all, half or more, a quarter or more, and fewer.
DIFFICULTIES = ("trivial", "easy", "medium", "hard")
_WIDTH, _MOST_DEPTH, _MOST_WALKED = 1000, 200, 500_000
_MOST_CANDIDATES = 16_000
_PER_GROUP = 250  # positions for one side and difficulty
_REMEMBERED_GAMES = 8


def _hashes(keys: Keys) -> Keys:
    hashes = keys.copy()
    scramble_all(hashes)
    return hashes


def hashed_splits(keys: Keys) -> Array:
    """Indices into SPLITS, in the ratio 8 to 1 to 1."""
    splits: Array = (_hashes(keys) % 10 - 7).clip(0)
    return splits


def difficulties_of(values: Array, rows: Rows, action_values: Array) -> Array:
    """Indices into DIFFICULTIES, and -1 where the value is unknown. `rows` has each action's position."""
    keeping = np.bincount(rows, action_values >= values[rows], len(values))
    shares = keeping / np.bincount(rows, minlength=len(values))
    levels = (shares < 1).astype(np.int8) + (shares < 0.5) + (shares < 0.25)
    return np.where(np.isnan(values), -1, levels)


def ranks_within(groups: Array) -> Array:
    """For each row, how many earlier rows belong to its group."""
    ranks = np.empty(len(groups), np.int64)
    for group in np.unique(groups):
        members = groups == group
        ranks[members] = np.arange(members.sum())
    return ranks


def _beam(rules: Rules, layer: Games, width: int) -> Games:
    """Half as they come, and half with the most legal actions. By chance alone, solitaire is soon lost."""
    if len(layer) <= width:
        return layer
    first, others = layer[: width // 2], layer[width // 2 :]
    most_mobile = np.argsort(-rules.masks(others).sum(axis=1), kind="stable")
    return join_games([first, others.take(most_mobile[: width - len(first)])])


def layers(rules: Rules, width: int) -> Iterator[Games]:
    """Breadth first from the start, the unfinished positions that are no image of an earlier one.

    A layer comes in the order of its hashes, and the walk goes on from `width` of its positions.
    """
    seen, games = KeyIndex(width), rules.start
    while len(games):
        keys = rules.keys(games, True)
        new = seen.add(keys)[1]
        layer = games.take(new[np.argsort(_hashes(keys[new]))])
        layer["last_action"] = -1
        yield layer
        children = rules.children(_beam(rules, layer, width))[2]
        games = children.take(np.flatnonzero(children["ending"] == 0))


def _draw_candidates(rules: Rules) -> Games:
    """As many from each depth as from any other, as far as they last."""
    parts, walked = list[Games](), 0
    for layer in layers(rules, _WIDTH):
        tested = layer.take(np.flatnonzero(hashed_splits(rules.keys(layer, True)) == TEST))
        has_choice = rules.masks(tested).sum(axis=1) > 1
        parts.append(tested.take(np.flatnonzero(has_choice)))
        walked += len(layer)
        if walked > _MOST_WALKED or len(parts) == _MOST_DEPTH:
            break
    places = np.concatenate([np.arange(len(part)) for part in parts])
    return join_games(parts).take(np.argsort(places, kind="stable")[:_MOST_CANDIDATES])


@functools.lru_cache(_REMEMBERED_GAMES)
def _candidates(game: type[Rules], settings: tuple[tuple[str, Any], ...]) -> Suite:
    rules = game(**dict(settings))
    games = _draw_candidates(rules)
    key_of = functools.partial(rules.keys, symmetric=True)
    digest = hashlib.sha256(key_of(games).astype("<i8").tobytes()).hexdigest()[:8]
    return Suite(f"{EXACT}-{digest}", VERSION, rules, games, key_of)


def candidates(rules: Rules) -> Suite:
    """What the suite is picked from, under the default turn limit.

    Its name holds a digest of the positions, so a count from another game or version is never taken for
    its own.
    """
    options = options_of(rules.settings_type)
    settings = tuple((name, value) for name, value in rules.settings.items() if options[name].role != "limit")
    return _candidates(type(rules), settings)


class ExactSuite(Suite):
    """Its positions come by side and then by difficulty. It may have none."""

    def __init__(self, pool: Suite, oracle: Exact) -> None:
        rules = pool.rules
        values, distances = oracle.judge(pool.games)
        rows, _, of_actions = oracle.judge_actions(pool.games)
        difficulties = difficulties_of(values, rows, of_actions.values)
        groups = rules.to_act(pool.games) * len(DIFFICULTIES) + difficulties
        usable = np.flatnonzero((difficulties > 0) & ~_outlasts_limit(rules, pool.games, distances))
        usable = usable[ranks_within(groups[usable]) < _PER_GROUP]
        self.chosen: Rows = usable[np.argsort(groups[usable], kind="stable")]  # among the candidates
        super().__init__(EXACT, VERSION, rules, pool.games.take(self.chosen), pool.canonical_key)
        self.oracle, self.counted_as = oracle, pool.name
        self.difficulties = difficulties[self.chosen]
        self.is_won, self.distances = values[self.chosen] > 0, distances[self.chosen]


def _outlasts_limit(rules: Rules, games: Games, distances: Array) -> Array:
    """Whether the turn limit might end a game before even the best play has won it."""
    if "max_cycles" not in rules.settings:
        return np.zeros(len(games), bool)
    flags: Array = games["turns"] + distances > 2 * rules.settings["max_cycles"]
    return flags


def find_exact_suite(rules: Rules, build: bool) -> ExactSuite | None:
    """None unless the game is solved. With `build`, that is wherever `solver` plays it perfectly."""
    if expert_for(rules, build).complete_oracle() is None:
        return None
    pool = candidates(rules)
    return ExactSuite(pool, expert_for(pool.rules, build).oracle())


def exact_suite(rules: Rules) -> ExactSuite:
    """It raises unless the suite has positions."""
    suite, game = find_exact_suite(rules, build=True), rules.notation.summary()
    if suite is None:
        raise UsageError(f"the suite exact needs a solved game, and {game} is too large to solve")
    if not len(suite.games):
        raise UsageError(f"the suite exact is empty: {game} has no test position in which the choice matters")
    return suite
