"""The suite `exact` of a solved game, and an agent's grade on it.

The suite is not stored. A fixed walk from the start draws its candidates, which needs no oracle, so that
training can count those that it meets. The oracle then picks the suite from them, by side and difficulty.
The grade says whether the agent's action keeps a position's value, and whether it goes on to win.
"""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from marblegym.agents.by_game import solver_for
from marblegym.agents.core.agent import Agent
from marblegym.agents.core.oracle import GameOracle, annotate
from marblegym.agents.core.retrograde import KeyIndex
from marblegym.agents.names import load_agent
from marblegym.envs.core.arrays import Array, Flags, GameArray, Keys, Rows, join_games
from marblegym.envs.core.bits import scramble_all
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.arena import Played, play_against
from marblegym.training.evaluation.positions import Suite
from marblegym.training.evaluation.reports import Evaluation, ExactFigures, ExactSide, provenance
from marblegym.training.evaluation.statistics import rate, rounded_mean

EXACT = "exact"
VERSION = 1  # a change to the positions that are drawn needs a new version
SPLITS = ("train", "validation", "test")
TEST = SPLITS.index("test")
_SPLIT_OF_DIGIT = np.array([0, 0, 0, 0, 0, 0, 0, 0, 1, 2])
# By the share of the legal actions that keep the value: all, half or more, a quarter or more, and fewer.
DIFFICULTIES = ("trivial", "easy", "medium", "hard")

# The walk that draws the candidates
_WIDTH = 1000
_MOST_DEPTH = 200
_MOST_WALKED = 500_000
_MOST_CANDIDATES = 16_000
_CACHED_GAMES = 8

_PER_GROUP = 250  # the suite's positions for one side and difficulty


# Splits, difficulties and the walk, which data sets share


def _hashes(keys: Keys) -> Keys:
    hashes = keys.copy()
    scramble_all(hashes)
    return hashes


def hashed_splits(keys: Keys) -> Array:
    """Indices into SPLITS, in the ratio 8 to 1 to 1."""
    splits: Array = _SPLIT_OF_DIGIT[_hashes(keys) % len(_SPLIT_OF_DIGIT)]
    return splits


def difficulties_of(values: Array, rows: Rows, action_values: Array) -> Array:
    """Indices into DIFFICULTIES, and -1 where the value is unknown. `rows` has each action's position."""
    keeps_value = action_values >= values[rows]
    good_actions = np.bincount(rows, keeps_value, len(values))
    shares = good_actions / np.bincount(rows, minlength=len(values))
    levels = np.zeros(len(values), np.int8)
    levels[shares < 1] = DIFFICULTIES.index("easy")
    levels[shares < 0.5] = DIFFICULTIES.index("medium")
    levels[shares < 0.25] = DIFFICULTIES.index("hard")
    levels[np.isnan(values)] = -1
    return levels


def ranks_within(groups: Array) -> Array:
    """For each row, how many earlier rows belong to its group."""
    ranks = np.empty(len(groups), np.int64)
    for group in np.unique(groups):
        members = groups == group
        ranks[members] = np.arange(members.sum())
    return ranks


def layers(rules: Rules, width: int) -> Iterator[GameArray]:
    """Breadth first from the start, the unfinished positions that are no image of an earlier one.

    A layer comes in the order of its hashes, and the walk goes on from `width` of its positions.
    """
    seen = KeyIndex(width)
    games = rules.start
    while len(games):
        keys = rules.keys(games, True)
        _, new_rows = seen.add(keys)
        by_hash = np.argsort(_hashes(keys[new_rows]))
        layer = games.take(new_rows[by_hash])
        layer["last_action"] = -1
        yield layer
        _, _, children = rules.children(_narrowed(rules, layer, width))
        games = children.take(np.flatnonzero(children["ending"] == 0))


def _narrowed(rules: Rules, layer: GameArray, width: int) -> GameArray:
    """Half as they come, and half with the most legal actions. By chance alone, solitaire is soon lost."""
    if len(layer) <= width:
        return layer
    first = layer[: width // 2]
    others = layer[width // 2 :]
    most_mobile = np.argsort(-rules.masks(others).sum(axis=1), kind="stable")
    return join_games([first, others.take(most_mobile[: width - len(first)])])


# The suite


def candidates(rules: Rules) -> Suite:
    """What the suite is picked from, under the default turn limit.

    Its name holds a digest of the positions, so a count from another game or version is never taken for
    its own.
    """
    options = options_of(rules.settings_type)
    settings = tuple((name, value) for name, value in rules.settings.items() if options[name].role != "limit")
    return _cached_candidates(type(rules), settings)


@functools.lru_cache(_CACHED_GAMES)
def _cached_candidates(game: type[Rules], settings: tuple[tuple[str, Any], ...]) -> Suite:
    rules = game(**dict(settings))
    games = _draw_candidates(rules)
    canonical_key = functools.partial(rules.keys, symmetric=True)
    key_bytes = canonical_key(games).astype("<i8").tobytes()
    digest = hashlib.sha256(key_bytes).hexdigest()[:8]
    return Suite(f"{EXACT}-{digest}", VERSION, rules, games, canonical_key)


def _draw_candidates(rules: Rules) -> GameArray:
    """Positions of the test split with a choice: as many from each depth as from any, while they last."""
    by_depth: list[GameArray] = []
    walked = 0
    for layer in layers(rules, _WIDTH):
        is_test = hashed_splits(rules.keys(layer, True)) == TEST
        test_games = layer.take(np.flatnonzero(is_test))
        has_choice = rules.masks(test_games).sum(axis=1) > 1
        by_depth.append(test_games.take(np.flatnonzero(has_choice)))
        walked += len(layer)
        if walked > _MOST_WALKED or len(by_depth) == _MOST_DEPTH:
            break
    places_in_depth = np.concatenate([np.arange(len(games)) for games in by_depth])
    interleaved = np.argsort(places_in_depth, kind="stable")
    return join_games(by_depth).take(interleaved[:_MOST_CANDIDATES])


class ExactSuite(Suite):
    """The candidates in which the choice matters, by side and then by difficulty. There may be none."""

    def __init__(self, pool: Suite, oracle: GameOracle) -> None:
        rules = pool.rules
        values, distances = oracle.evaluate(pool.games)
        rows, _, after_actions = oracle.evaluate_actions(pool.games)
        difficulties = difficulties_of(values, rows, after_actions.values)
        groups = rules.to_act(pool.games) * len(DIFFICULTIES) + difficulties
        choice_matters = difficulties > DIFFICULTIES.index("trivial")
        usable = np.flatnonzero(choice_matters & ~_outlasts_limit(rules, pool.games, distances))
        chosen = usable[ranks_within(groups[usable]) < _PER_GROUP]
        chosen = chosen[np.argsort(groups[chosen], kind="stable")]

        super().__init__(EXACT, VERSION, rules, pool.games.take(chosen), pool.canonical_key)
        self.oracle = oracle
        self.candidate_rows = chosen
        self.counted_as = pool.name  # training counts the candidates that it meets under this name
        self.difficulties = difficulties[chosen]
        self.is_won = values[chosen] > 0
        self.distances = distances[chosen]


def _outlasts_limit(rules: Rules, games: GameArray, distances: Array) -> Flags:
    """Whether the turn limit might end a game before even the best play has won it."""
    if "max_cycles" not in rules.settings:
        return np.zeros(len(games), bool)
    max_turns = 2 * rules.settings["max_cycles"]
    flags: Flags = games["turns"] + distances > max_turns
    return flags


def find_exact_suite(rules: Rules, build: bool) -> ExactSuite | None:
    """None unless the game is solved. With `build`, that is wherever `solver` plays it perfectly."""
    if solver_for(rules, build).complete_oracle() is None:
        return None
    pool = candidates(rules)
    return ExactSuite(pool, solver_for(pool.rules, build).oracle())


def exact_suite(rules: Rules) -> ExactSuite:
    """Raises unless the suite has positions."""
    suite = find_exact_suite(rules, build=True)
    game = rules.notation.summary()
    if suite is None:
        raise UsageError(f"the suite exact needs a solved game, and {game} is too large to solve")
    if not len(suite.games):
        raise UsageError(f"the suite exact is empty: {game} has no test position in which the choice matters")
    return suite


def sides_with_positions(suite: ExactSuite, sides: Sequence[str]) -> list[str]:
    """Those of `sides` that act somewhere in the suite. Raises if none does."""
    found = [side for side in sides if len(suite.rows_of(side))]
    if not found:
        raise UsageError(f"the suite exact has no position in which the choice matters for the {sides[0]}")
    return found


# An agent's grade


class Grades(NamedTuple):
    """Each array has a row for each position."""

    difficulties: Array
    is_won: Flags  # by the oracle
    legal: Flags  # the agent's first action
    accurate: Flags  # that action kept the value
    converted: Flags  # the agent won
    wasted: Array  # where it is converted, the actions of both sides beyond the oracle's distance
    met: Flags  # by training, as far as anyone counted

    def among(self, flags: Flags) -> "Grades":
        return Grades(*(column[flags] for column in self))


def joined(parts: Sequence[Grades]) -> Grades:
    columns = zip(*parts, strict=True)
    return Grades(*(np.concatenate(column) for column in columns))


def is_counted(agent: Agent, suite: ExactSuite) -> bool:
    """Whether anyone counted which positions the agent's training met."""
    return agent.met(suite.counted_as) is not None


def grade(
    agent: Agent, suite: ExactSuite, side: str, seed: int, play_on: bool = True
) -> tuple[Grades, Played]:
    """On the positions in which that side acts. Without `play_on`, only one action is asked for in each.

    A game stops as soon as the agent has no win in hand, since `solver` never gives one back.
    """
    rules = suite.rules
    seat = rules.players.index(side)
    rows = suite.rows_of(side)
    starts = suite.games.take(rows)

    def goes_on(games: GameArray) -> Flags:
        if not play_on:
            return np.zeros(len(games), bool)
        holds_win: Flags = suite.oracle.winners(games) == seat
        return holds_win

    played = play_against(rules, starts, side, agent, load_agent("solver"), seed, goes_on)
    lengths = played.lengths()
    legal = lengths > 0
    first_actions = np.array([actions[0] for actions in played.actions if actions], np.int64)
    annotations = annotate(suite.oracle, starts.take(np.flatnonzero(legal)), first_actions)
    accurate = legal.copy()
    accurate[legal] = ~annotations.blunders
    met_candidates = agent.met(suite.counted_as) or set()
    grades = Grades(
        difficulties=suite.difficulties[rows],
        is_won=suite.is_won[rows],
        legal=legal,
        accurate=accurate,
        converted=rules.winners(played.finals) == seat,
        wasted=lengths - suite.distances[rows],
        met=np.isin(suite.candidate_rows[rows], list(met_candidates)),
    )
    return grades, played


def _figures(grades: Grades) -> ExactFigures:
    conversions = grades.converted[grades.is_won]
    return {
        "positions": len(grades.legal),
        "legal": rate(grades.legal),
        "accuracy": rate(grades.accurate),
        "won_positions": len(conversions),
        "converted": rate(conversions) if len(conversions) else None,
        "mean_actions_wasted": rounded_mean(grades.wasted[grades.converted]),
    }


def _summary(grades: Grades, counted: bool) -> ExactSide:
    by_difficulty = {}
    for level in np.unique(grades.difficulties):
        by_difficulty[DIFFICULTIES[level]] = _figures(grades.among(grades.difficulties == level))
    some_are_unmet = counted and not grades.met.all()
    return {
        **_figures(grades),
        "by_difficulty": by_difficulty,
        "met": int(grades.met.sum()) if counted else None,
        "not_met": _figures(grades.among(~grades.met)) if some_are_unmet else None,
    }


def evaluate_exact(
    agent: Agent, suite: ExactSuite, sides: Sequence[str], seed: int
) -> tuple[Evaluation, list[Played]]:
    grades_by_side = {}
    game_sets = []
    for side in sides_with_positions(suite, sides):
        grades, played = grade(agent, suite, side, seed)
        grades_by_side[side] = grades
        game_sets.append(played)
    counted = is_counted(agent, suite)
    all_grades = joined(list(grades_by_side.values()))
    report = {
        **provenance(
            suite.rules, suite.protocol, start=f"the suite {suite.name}", sides=list(grades_by_side)
        ),
        "suite": suite.name,
        "suite_version": suite.version,
        **_summary(all_grades, counted),
        "by_side": {side: _summary(grades, counted) for side, grades in grades_by_side.items()},
    }
    return cast(Evaluation, report), game_sets
