"""The suite `exact` of a solved game, and an agent's grade on it."""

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
from marblegym.training.evaluation.arena import Played, play_games, seeds_for
from marblegym.training.evaluation.positions import Suite
from marblegym.training.evaluation.reports import Evaluation, ExactFigures, ExactSide, provenance
from marblegym.training.evaluation.statistics import rate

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


def _beam(rules: Rules, layer: GameArray, width: int) -> GameArray:
    """Half as they come, and half with the most legal actions. By chance alone, solitaire is soon lost."""
    if len(layer) <= width:
        return layer
    first, others = layer[: width // 2], layer[width // 2 :]
    most_mobile = np.argsort(-rules.masks(others).sum(axis=1), kind="stable")
    return join_games([first, others.take(most_mobile[: width - len(first)])])


def layers(rules: Rules, width: int) -> Iterator[GameArray]:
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


def _draw_candidates(rules: Rules) -> GameArray:
    """As many from each depth as from any other, as far as they last."""
    parts, walked = list[GameArray](), 0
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

    def __init__(self, pool: Suite, oracle: GameOracle) -> None:
        rules = pool.rules
        values, distances = oracle.evaluate(pool.games)
        rows, _, of_actions = oracle.evaluate_actions(pool.games)
        difficulties = difficulties_of(values, rows, of_actions.values)
        groups = rules.to_act(pool.games) * len(DIFFICULTIES) + difficulties
        usable = np.flatnonzero((difficulties > 0) & ~_outlasts_limit(rules, pool.games, distances))
        usable = usable[ranks_within(groups[usable]) < _PER_GROUP]
        self.chosen: Rows = usable[np.argsort(groups[usable], kind="stable")]  # among the candidates
        super().__init__(EXACT, VERSION, rules, pool.games.take(self.chosen), pool.canonical_key)
        self.oracle, self.counted_as = oracle, pool.name
        self.difficulties = difficulties[self.chosen]
        self.is_won, self.distances = values[self.chosen] > 0, distances[self.chosen]


def _outlasts_limit(rules: Rules, games: GameArray, distances: Array) -> Array:
    """Whether the turn limit might end a game before even the best play has won it."""
    if "max_cycles" not in rules.settings:
        return np.zeros(len(games), bool)
    flags: Array = games["turns"] + distances > 2 * rules.settings["max_cycles"]
    return flags


def find_exact_suite(rules: Rules, build: bool) -> ExactSuite | None:
    """None unless the game is solved. With `build`, that is wherever `solver` plays it perfectly."""
    if solver_for(rules, build).complete_oracle() is None:
        return None
    pool = candidates(rules)
    return ExactSuite(pool, solver_for(pool.rules, build).oracle())


def exact_suite(rules: Rules) -> ExactSuite:
    """It raises unless the suite has positions."""
    suite, game = find_exact_suite(rules, build=True), rules.notation.summary()
    if suite is None:
        raise UsageError(f"the suite exact needs a solved game, and {game} is too large to solve")
    if not len(suite.games):
        raise UsageError(f"the suite exact is empty: {game} has no test position in which the choice matters")
    return suite


# Grading an agent on the suite `exact`: whether its action keeps the value, and whether it then wins.


_PLAY = 2


class Grades(NamedTuple):
    """For each position."""

    difficulties: Array
    is_won: Flags
    legal: Flags
    accurate: Flags
    converted: Flags
    wasted: Array  # where it is converted, the actions of both sides beyond the oracle's distance
    met: Flags  # by training, as far as anyone counted

    def among(self, flags: Flags) -> "Grades":
        return Grades(*(column[flags] for column in self))


def joined(parts: Sequence[Grades]) -> Grades:
    return Grades(*map(np.concatenate, zip(*parts, strict=True)))


def rows_of(suite: ExactSuite, side: str) -> Array:
    return np.flatnonzero(suite.rules.to_act(suite.games) == suite.rules.players.index(side))


def is_counted(agent: Agent, suite: ExactSuite) -> bool:
    """Whether anyone counted which positions the agent's training met."""
    return agent.met(suite.counted_as) is not None


def grade(
    agent: Agent, suite: ExactSuite, side: str, seed: int, play_on: bool = True
) -> tuple[Grades, Played]:
    """On the positions in which that side acts. Without `play_on`, only one action is asked for in each.

    A game stops as soon as the agent has no win in hand, since `solver` never gives one back.
    """
    rules, rows, seat = suite.rules, rows_of(suite, side), suite.rules.players.index(side)
    agent.check(rules, side)

    def goes_on(games: GameArray) -> Flags:
        holds_win: Flags = suite.oracle.winners(games) == seat
        return holds_win & play_on

    players = [agent if name == side else load_agent("solver") for name in rules.players]
    starts = suite.games.take(rows)
    played = play_games(rules, starts, players, seeds_for(seed, len(rows), _PLAY + seat), goes_on)
    lengths = np.array([len(actions) for actions in played.actions])
    legal = lengths > 0
    first_actions = np.array([actions[0] for actions in played.actions if actions], np.int64)
    accurate = legal.copy()
    accurate[legal] = ~annotate(suite.oracle, starts.take(np.flatnonzero(legal)), first_actions).blunders
    grades = Grades(
        difficulties=suite.difficulties[rows],
        is_won=suite.is_won[rows],
        legal=legal,
        accurate=accurate,
        converted=rules.winners(played.finals) == seat,
        wasted=lengths - suite.distances[rows],
        met=np.isin(suite.chosen[rows], list(agent.met(suite.counted_as) or ())),
    )
    return grades, played


def _figures(grades: Grades) -> ExactFigures:
    won, wasted = grades.among(grades.is_won), grades.wasted[grades.converted]
    return {
        "positions": len(grades.legal),
        "legal": rate(grades.legal),
        "accuracy": rate(grades.accurate),
        "won_positions": len(won.legal),
        "converted": rate(won.converted) if len(won.legal) else None,
        "mean_actions_wasted": round(float(wasted.mean()), 2) if len(wasted) else None,
    }


def _summary(grades: Grades, counted: bool) -> ExactSide:
    unmet = grades.among(~grades.met)
    return {
        **_figures(grades),
        "by_difficulty": {
            DIFFICULTIES[level]: _figures(grades.among(grades.difficulties == level))
            for level in np.unique(grades.difficulties)
        },
        "met": int(grades.met.sum()) if counted else None,
        "not_met": _figures(unmet) if counted and len(unmet.met) else None,
    }


def sides_with_positions(suite: ExactSuite, sides: Sequence[str]) -> list[str]:
    """Those of `sides` that act somewhere in the suite. It raises if none does."""
    found = [side for side in sides if len(rows_of(suite, side))]
    if not found:
        raise UsageError(f"the suite exact has no position in which the choice matters for the {sides[0]}")
    return found


def evaluate_task(
    agent: Agent, suite: ExactSuite, sides: Sequence[str], seed: int
) -> tuple[Evaluation, list[Played]]:
    results = {side: grade(agent, suite, side, seed) for side in sides_with_positions(suite, sides)}
    by_side = {side: grades for side, (grades, _) in results.items()}
    counted, protocol = is_counted(agent, suite), f"{suite.name}-v{suite.version}"
    report = {
        **provenance(suite.rules, protocol, start=f"the suite {suite.name}", sides=list(results)),
        "suite": suite.name,
        "suite_version": suite.version,
        **_summary(joined(list(by_side.values())), counted),
        "by_side": {side: _summary(grades, counted) for side, grades in by_side.items()},
    }
    return cast(Evaluation, report), [played for _, played in results.values()]
