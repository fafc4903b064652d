"""The reports. They are dicts of plain values, which the commands print as JSON."""

import importlib.metadata
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from marblegym.envs.core.rules import Rules


class Rate(TypedDict):
    count: float
    rate: float
    interval: list[float] | None  # at 95%; None where nothing is random, so that the rate is exact


class TaskNames(TypedDict):
    """What was played."""

    board: str
    start: str  # a position, or in words how the starts were chosen
    goal: str | None  # in solitaire
    sides: list[str]


class Provenance(TypedDict, total=False):
    """What a reader needs in order to repeat a report."""

    marblegym: str  # the package's version
    rules: dict[str, Any]
    task: TaskNames
    protocol: str  # how the games were chosen and counted


class NeverMet(TypedDict):
    """Of the positions of a suite that the agent's training never met."""

    games: int
    won: Rate | None


class Forfeit(TypedDict):
    game: int  # counted from 1
    cause: str


class Failure(TypedDict):
    """An agent that raised, played illegally, ran out of time or crashed."""

    agent: str
    forfeits: int
    games: int  # all that it was given
    legal: float | None  # the share of its replies; None for an entrant whose games do not count
    cause: str  # of its first failure


class SolitaireFigures(TypedDict, total=False):
    """The last four need the oracle."""

    games: int
    perfect: Rate
    mean_marbles_left: float
    grades: dict[str, int]
    strict_grades: dict[str, int]
    lost_at_start: int
    blunders: Rate | None
    mean_first_losing_jump: float | None
    first_losing_jump: dict[str, int]


class SideFigures(TypedDict):
    games: int  # all that were played, or 1 where nothing is random
    repeats: int  # the copies of that one game
    wins: Rate
    truncations: Rate  # and draws, in a game that has them
    losses: Rate
    endings: dict[str, int]
    mean_turns: float
    forfeits: list[Forfeit]
    # Where the oracle knows every position; None if that side never had anything to lose.
    blunders: NotRequired[Rate | None]
    opponent_blunders: NotRequired[Rate | None]


class Conversions(TypedDict):
    """Of won positions, played against `solver`."""

    games: int
    converted: Rate
    kept_proof: Rate  # to the end; a game that gave it up may still be won
    mean_rounds_wasted: float | None  # in the converted games, beyond the proved number
    mean_first_unproved_move: float | None


class UnprovedMove(TypedDict):
    """The first move of a game after which the agent's win was no longer proved."""

    game: int
    round: int
    move: str
    verdict: str


class ProvenFigures(Conversions):
    by_rounds: dict[str, Conversions]
    never_met: NeverMet | None  # None if nobody counted
    endings: dict[str, int]
    gave_up: list[UnprovedMove]
    forfeits: list[Forfeit]


class ExactFigures(TypedDict):
    """On some positions of the suite `exact`."""

    positions: int
    legal: Rate  # of the agent's first actions
    accuracy: Rate  # the first actions that keep the value
    won_positions: int
    converted: Rate | None  # of those, against `solver`
    mean_actions_wasted: float | None  # in the converted games, by both sides, beyond the oracle's distance


class ExactSide(ExactFigures):
    by_difficulty: dict[str, ExactFigures]
    met: int | None  # the positions that training met; None if nobody counted
    not_met: ExactFigures | None  # on the others


class Evaluation(Provenance, SolitaireFigures, total=False):
    """The first five keys are always there, the next six in solitaire, and the rest in a game for two."""

    version: int
    agent: str
    env: str
    seed: int
    failures: list[Failure]
    starts: str
    held_out: bool  # with random starts: whether they are those that no training draws
    start_is_lost: bool  # from the standard start: whether it is proved that no agent can win
    never_met: NeverMet | None  # with a suite; None if nobody counted
    by_marbles: dict[str, SolitaireFigures]
    forfeits: list[Forfeit]
    opponent: str
    opening_turns: int
    score: Rate
    repeats: int  # in solitaire too
    sides: dict[str, SideFigures]
    suite: str  # with `proven`, these three stand in place of the three above
    suite_version: int
    proven: dict[str, ProvenFigures]  # by side
    # With `exact`, in any game: `suite`, `suite_version`, and the keys of `ExactSide` in all and by side.
    positions: int
    legal: Rate
    accuracy: Rate
    won_positions: int
    converted: Rate | None
    mean_actions_wasted: float | None
    by_difficulty: dict[str, ExactFigures]
    met: int | None
    not_met: ExactFigures | None
    by_side: dict[str, ExactSide]


class Exploit(Provenance):
    version: int
    game: str
    agent: str
    side: str
    position: str
    seed: int
    budget: int
    positions: int  # how often the agent was asked for an action
    uses_seed: bool
    every_line_walked: bool
    beaten: bool | None
    always_wins: bool | None
    moves: list[str] | None  # of a game that the agent lost, or else of one that it did not win
    reason: str | None  # why that game ended
    record: str | None  # the same game, for `marblegym replay`
    failures: list[Failure]


class MatchGame(TypedDict):
    """The lists are by player."""

    game: int
    sides: list[str]
    points: list[int]
    winner: str | None
    reason: str
    forfeit: str | None


class Match(Provenance):
    version: int
    players: list[str]
    seed: int
    points: list[int]
    wins: list[int]
    winner: str | None
    games: list[MatchGame]
    failures: list[Failure]


class Elo(TypedDict):
    elo: int
    interval: list[int] | None  # None where nothing is random


class Rating(Elo):
    agent: str


class Pairing(SideFigures):
    """The figures are the fox's."""

    fox: str
    geese: str


class Standings(TypedDict):
    ratings: list[Rating]  # the best first
    fox_advantage: Elo
    cross_table: dict[str, dict[str, float]]


class Tournament(Provenance, Standings):
    version: int
    game: str
    yardstick_version: int
    seed: int
    games: int
    opening_turns: int
    series: list[Pairing]
    failures: list[Failure]


# Keys with a slash need this form. Which of them a run has depends on its task.
_RunFigures = TypedDict(
    "_RunFigures",
    {
        "eval/marbles_left": int,
        "eval/perfect": int,
        "eval/proved": int,
        "eval/blunder_rate": float,
        "eval/accuracy": float,
        "eval/converted": float,
        "eval/validation": float,
        "eval/strategy": float,
        "eval/wins": float,
        "eval/truncations": float,
        "eval/elo": int,
        "eval/fox_wins": float,
        "eval/geese_wins": float,
        "rollout/return": float,
        "rollout/training_return": float,
        "rollout/length": float,
        "rollout/perfect": float,
        "rollout/geese_wins": float,
        "rollout/truncations": float,
        "curriculum/marbles": float,
    },
    total=False,
)


class RunSummary(Provenance, _RunFigures):
    version: int
    recipe: str
    env: str
    seed: int
    steps: int
    seconds: float
    out: str


class SweepRun(TypedDict):
    folder: str
    seed: int
    status: str  # "trained", "skipped" or "failed"
    error: NotRequired[str]


class Mean(TypedDict):
    mean: float
    interval: list[float] | None  # Student's, at 95%; None for one run


class SweepPoint(TypedDict):
    runs: int
    final: dict[str, Mean]


class Sweep(Provenance):
    version: int
    recipe: str
    runs: list[SweepRun]
    settings: dict[str, SweepPoint]
    baselines: dict[
        str, dict[str, dict[str, float]]
    ]  # by agent, then by settings: its figures in the same tests


class Figure(TypedDict):
    """A share of games won, or for "accuracy" of positions."""

    value: float
    interval: list[float] | None  # at 95%, over one run's games or across runs; None if nothing is random
    games: int  # across runs, the fewest
    never_met: NotRequired[bool]  # for a suite: False if training may have met some of the positions covered
    met: NotRequired[
        int | None
    ]  # for `exact`: how many training met, across runs the most; None if uncounted


class Scores(TypedDict):
    figures: dict[str, dict[str, Figure]]  # by side, then by opponent or suite
    exploit: dict[str, list[str]]  # by side, a verdict for each run


class BenchmarkRun(Scores):
    agent: str
    training_seed: int | None
    forfeits: int
    suites: dict[str, dict[str, "SuitePositions"]]  # by side, then by suite


class SuitePositions(TypedDict):
    """Each text is a hexadecimal number, whose bit i stands for position i."""

    games: int
    won: str
    met: str | None  # in training; None if nobody counted


class Difference(TypedDict):
    """Of one figure: the method's, less the reference's."""

    table: str
    method: str
    reference: str
    figure: str
    value: float
    interval: list[float] | None  # Newcombe's, at 95%; None if nothing is random


class BenchmarkEntry(Provenance, Scores):
    """One agent, or the seeds of one method, in one game."""

    name: str
    env: str
    runs: list[BenchmarkRun]


class Benchmark(Provenance):
    version: int
    seed: int
    skipped: list[str]
    entries: list[BenchmarkEntry]
    differences: list[Difference]
    failures: list[Failure]


class Export(TypedDict):
    version: int
    agent: str
    out: str
    env: str
    bytes: int
    inputs: dict[str, list[int]]  # by name, the shape of one row
    outputs: dict[str, list[int]]
    positions: int  # in which the file and the network were compared
    agreed: int  # the rest are ties, within rounding


class Dataset(TypedDict):
    version: int
    out: str
    env: str
    positions: int
    splits: dict[str, int]
    difficulties: dict[str, int]


# The keys that every report has, so that it can be repeated and cited.


def provenance(
    rules: Rules, protocol: str, start: str | None = None, sides: Sequence[str] = ()
) -> Provenance:
    """By default the games begin at the start of the rules, and every side is judged."""
    return {
        "marblegym": importlib.metadata.version("marblegym"),
        "rules": dict(rules.settings),
        "task": {
            "board": rules.board.name,
            "start": start or rules.notation.format_position(rules.start[0]),
            "goal": rules.settings.get("goal"),
            "sides": list(sides or rules.players),
        },
        "protocol": protocol,
    }
