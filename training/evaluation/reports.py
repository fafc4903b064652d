"""The reports: the type of each, and how it reads as sentences and tables.

A report is a dict of plain values, which a command prints as JSON with `--json` and otherwise through its
`describe_` function. `marblegym --help` imports this module, so it must not load Numba.
"""

import importlib.metadata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from marblegym.envs.support.blocks import Block, wrapped

if TYPE_CHECKING:
    from marblegym.envs.core.rules import Rules

_AnyReport = Mapping[str, Any]  # or a part of one
_SHOWN_FORFEITS = 5
_NOT_COUNTED = "Nobody counted which of these positions the agent's training met."


# What all reports share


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


def provenance(
    rules: "Rules", protocol: str, start: str | None = None, sides: Sequence[str] = ()
) -> Provenance:
    """By default the games begin at the start of the rules, and the report covers every side."""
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


def task_text(task: TaskNames) -> str:
    goal = f", with the goal {task['goal']}" if task["goal"] else ""
    return f"Board {task['board']}{goal}, as the {' and the '.join(task['sides'])}, from {task['start']}"


def percent_text(share: float, interval: Sequence[float] | None) -> str:
    if interval is None:
        return f"{share:.1%}"
    low, high = interval
    return f"{share:.1%} ({100 * low:.1f}-{100 * high:.1f})"


def _percent(rate: _AnyReport | None) -> str:
    return "-" if rate is None else percent_text(rate["rate"], rate["interval"])


def _or_dash(number: float | None) -> float | str:
    return "-" if number is None else number


def _heading(name: str, figure: _AnyReport) -> str:
    return f"{name} (95% interval)" if figure["interval"] else name


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items() if count)


def _forfeit_lines(forfeits: list[Forfeit]) -> list[str]:
    shown = forfeits[:_SHOWN_FORFEITS]
    lines = [f"Game {forfeit['game']} was forfeited by {forfeit['cause']}" for forfeit in shown]
    if len(forfeits) > len(shown):
        lines.append(f"... and {len(forfeits) - len(shown)} more forfeits; --json lists them")
    return lines


def _closing_lines(report: _AnyReport) -> list[str]:
    lines = []
    headline = report.get("perfect") or report.get("score")
    if headline and not headline["interval"]:
        lines.append("Nothing here is random, so there is no interval.")
    lines.append(task_text(report["task"]))
    lines.append(f"marblegym {report['marblegym']}, protocol {report['protocol']}; --json has the rules.")
    return lines


# `evaluate`


class SolitaireFigures(TypedDict, total=False):
    games: int
    perfect: Rate
    mean_marbles_left: float
    grades: dict[str, int]
    strict_grades: dict[str, int]
    # These need the oracle.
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
    """It is one of four kinds, and the comments say which keys each has."""

    # Always
    version: int
    agent: str
    env: str
    seed: int
    failures: list[Failure]
    # Solitaire, with the keys of `SolitaireFigures`
    starts: str  # "standard", "random", a suite or a file; a game for two has it only for a file
    held_out: bool  # with random starts: whether they are those that no training draws
    start_is_lost: bool  # from the standard start: whether it is proved that no agent can win
    never_met: NeverMet | None  # with a suite; None if nobody counted
    by_marbles: dict[str, SolitaireFigures]
    forfeits: list[Forfeit]
    # A game for two, with `games`
    opponent: str
    opening_turns: int
    score: Rate
    repeats: int  # in solitaire too
    sides: dict[str, SideFigures]
    # The suite `proven`, with `opponent`
    suite: str
    suite_version: int
    proven: dict[str, ProvenFigures]  # by side
    # The suite `exact`, with `suite` and `suite_version`: the keys of `ExactSide`, in all and by side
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


def describe_evaluation(report: _AnyReport) -> list[Block]:
    if "sides" in report:
        lines = _duel_lines(report)
    elif "proven" in report:
        lines = _proven_lines(report)
    elif "by_side" in report:
        lines = _exact_lines(report)
    else:
        lines = _solitaire_lines(report)
    return [*lines, *_closing_lines(report)]


def _never_met_line(unmet: NeverMet | None, as_side: str = "") -> str:
    if unmet is None:
        return _NOT_COUNTED
    if unmet["won"] is None:
        return "Training met every one of these positions."
    return (
        f"Won{as_side}, of the {unmet['games']:,} positions that training never met: {_percent(unmet['won'])}"
    )


def _solitaire_lines(report: _AnyReport) -> list[Block]:
    lines: list[Block] = [f"{report['agent']} on {report['env']}, starts: {report['starts']}"]
    if report.get("start_is_lost"):
        lines.append("No agent can win: it is proved that this start has no solution.")
    if report.get("held_out"):
        lines.append("These starts are held out: no training draws them.")
    elif "held_out" in report:
        lines.append("Training draws from these same starts, so the agent may have met them.")
    if "never_met" in report:
        lines.append(_never_met_line(report["never_met"]))
    lines.append(_solitaire_table(report))
    lines.append(f"Grades: {_tally(report['grades'])}. Strict grades: {_tally(report['strict_grades'])}.")
    return [*lines, *_forfeit_lines(report["forfeits"])]


def _solitaire_table(report: _AnyReport) -> list[list[Any]]:
    groups = dict(report["by_marbles"])
    if len(groups) > 1:
        groups["all"] = report
    head = ["marbles", "games", _heading("perfect", report["perfect"]), "left"]
    if "blunders" in report:
        head += ["blunder rate", "first losing jump", "lost at start"]
    rows = [head]
    for name, group in groups.items():
        row = [name, group["games"], _percent(group["perfect"]), f"{group['mean_marbles_left']:.2f}"]
        if "blunders" in report:
            row += [
                _percent(group["blunders"]),
                _or_dash(group["mean_first_losing_jump"]),
                group["lost_at_start"],
            ]
        rows.append(row)
    return rows


def _duel_lines(report: _AnyReport) -> list[Block]:
    rows = [["as", "games", _heading("wins", report["score"]), "truncations", "losses", "endings"]]
    blunder_lines = []
    forfeit_lines = []
    for side, figures in report["sides"].items():
        shares = [_percent(figures[key]) for key in ("wins", "truncations", "losses")]
        rows.append([side, figures["games"], *shares, _tally(figures["endings"])])
        if "blunders" in figures:
            blunder_lines.append(_blunder_line(side, figures))
        forfeit_lines += _forfeit_lines(figures["forfeits"])
    starts = (
        f"from {report['starts']}" if "starts" in report else f"after {report['opening_turns']} random turns"
    )
    return [
        f"{report['agent']} against {report['opponent']}, {starts}",
        rows,
        *blunder_lines,
        f"Score, with a truncation as half: {_percent(report['score'])}",
        *forfeit_lines,
    ]


def _blunder_line(side: str, figures: SideFigures) -> str:
    own = _percent(figures["blunders"]) if figures["blunders"] else "none, as it was always lost"
    line = f"Blunder rate as the {side}: {own}"
    if figures["opponent_blunders"]:
        line += f"; the opponent's: {_percent(figures['opponent_blunders'])}"
    return line


def _proven_lines(report: _AnyReport) -> list[Block]:
    head = ["as", "won within", "games", "converted (95% interval)"]
    head += ["kept the proof", "rounds wasted", "gave it up at move"]
    rows = [head]
    headlines = []
    notes = []
    for side, figures in report["proven"].items():
        headline = _never_met_line(figures["never_met"], f" as the {side}")
        if headline not in headlines:
            headlines.append(headline)
        for rounds, conversions in figures["by_rounds"].items():
            rows.append(_proven_row(side, rounds, conversions))
        rows.append(_proven_row(side, "all", figures))
        if figures["gave_up"]:
            move = figures["gave_up"][0]
            where = f"In game {move['game']} as the {side}, move {move['round']}"
            notes.append(f"{where}, {move['move']}, gave up the proof.")
        notes += _forfeit_lines(figures["forfeits"])
    title = f"{report['agent']} against solver, on the suite proven, version {report['suite_version']}"
    return [title, *headlines, rows, *notes]


def _proven_row(side: str, rounds: str, conversions: Conversions) -> list[Any]:
    return [
        side,
        rounds,
        conversions["games"],
        _percent(conversions["converted"]),
        f"{conversions['kept_proof']['rate']:.1%}",
        _or_dash(conversions["mean_rounds_wasted"]),
        _or_dash(conversions["mean_first_unproved_move"]),
    ]


def _exact_lines(report: _AnyReport) -> list[Block]:
    head = ["as", "difficulty", "positions", "accuracy (95% interval)", "won", "converted", "actions wasted"]
    rows = [head]
    for side, of_side in report["by_side"].items():
        for difficulty, figures in of_side["by_difficulty"].items():
            rows.append(_exact_row(side, difficulty, figures))
        rows.append(_exact_row(side, "all", of_side))
    if len(report["by_side"]) > 1:
        rows.append(_exact_row("both", "all", report))
    if report["met"] and report["not_met"]:
        rows.append(_exact_row("never met", "all", report["not_met"]))
    lines: list[Block] = [f"{report['agent']} on the suite exact, version {report['suite_version']}", rows]
    if report["legal"]["count"] < report["positions"]:
        lines.append(f"Legal first actions: {_percent(report['legal'])}")
    if report["met"] is None:
        lines.append(_NOT_COUNTED)
    else:
        lines.append(f"Training met {report['met']:,} of these {report['positions']:,} positions.")
    return lines


def _exact_row(side: str, difficulty: str, figures: _AnyReport) -> list[Any]:
    return [
        side,
        difficulty,
        figures["positions"],
        _percent(figures["accuracy"]),
        figures["won_positions"],
        _percent(figures["converted"]),
        _or_dash(figures["mean_actions_wasted"]),
    ]


# `exploit`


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


def describe_exploit(report: _AnyReport) -> list[Block]:
    who = f"{report['agent']} as the {report['side']}"
    if report["beaten"]:
        verdict = f"Beaten: {who} loses this game ({report['reason']})."
    elif report["always_wins"]:
        verdict = f"Proved: {who} wins every game from {report['position']}."
    elif report["beaten"] is False:
        verdict = f"Proved: {who} never loses from {report['position']}, but it does not win this game."
    elif report["every_line_walked"]:
        verdict = f"Unknown: {who} loses no game with the seed {report['seed']}, but it plays by its seed."
    else:
        verdict = f"Unknown: no win over {who} was found. A larger --budget may settle it."
        if report["moves"]:
            verdict += " It does not win this game."
    lines: list[Block] = [verdict]
    if report["moves"]:
        lines.append(wrapped(report["moves"]))
    lines.append(f"It was asked about {report['positions']:,} positions.")
    return [*lines, *_closing_lines(report)]


# `match`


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


def describe_match(report: _AnyReport) -> list[Block]:
    rows = [["game", *report["players"], "ending"]]
    for game in report["games"]:
        cells = [f"{points:>2} as {side}" for points, side in zip(game["points"], game["sides"], strict=True)]
        rows.append([game["game"], *cells, game["forfeit"] or game["reason"]])
    rows.append(["wins", *report["wins"], ""])
    rows.append(["points", *report["points"], ""])
    verdict = "The match is tied." if report["winner"] is None else f"{report['winner']} wins the match."
    return [rows, verdict, *_closing_lines(report)]


# `tournament`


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


def _elo_text(rating: Elo) -> str:
    if not rating["interval"]:
        return str(rating["elo"])
    low, high = rating["interval"]
    return f"{rating['elo']} ({low} to {high})"


def describe_tournament(report: _AnyReport) -> list[Block]:
    names = [rating["agent"] for rating in report["ratings"]]
    opponent_columns = [f"v {number}" for number in range(1, len(names) + 1)]
    rows = [["", "agent", _heading("Elo", report["fox_advantage"]), *opponent_columns]]
    for number, rating in enumerate(report["ratings"], 1):
        shares = report["cross_table"][rating["agent"]]
        cells = [f"{shares[other]:.1%}" if other in shares else "-" for other in names]
        rows.append([str(number), rating["agent"], _elo_text(rating), *cells])
    lines: list[Block] = [rows, f"Playing the fox is worth {_elo_text(report['fox_advantage'])}."]
    lines += _forfeit_lines([forfeit for series in report["series"] for forfeit in series["forfeits"]])
    for failure in report["failures"]:
        if failure["agent"] not in names:
            lines.append(f"{failure['agent']} forfeits, and is not rated: {failure['cause']}")
    return [*lines, *_closing_lines(report)]


# `train`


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


def describe_run(summary: _AnyReport) -> list[Block]:
    figures = {"steps": f"{summary['steps']:,}", "seconds": f"{summary['seconds']:.0f}"}
    for key, value in summary.items():
        if key.startswith("eval/"):
            figures[key.removeprefix("eval/")] = f"{value:g}"
    table = [list(figures), list(figures.values())]
    lines: list[Block] = [table]
    if "task" in summary:  # an earlier release's run has none
        lines.append(task_text(summary["task"]))
    return lines


# `sweep`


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
    # By agent and then by settings, its figures in the evaluations that the runs had.
    baselines: dict[str, dict[str, dict[str, float]]]


def describe_sweep(report: _AnyReport) -> list[Block]:
    rows = [["settings", "runs", "at the end", "mean", "95% interval"]]
    for label, point in report["settings"].items():
        for name, figure in point["final"].items():
            interval = "{:g} to {:g}".format(*figure["interval"]) if figure["interval"] else "-"
            mean = f"{figure['mean']:,.0f}" if name == "steps" else f"{figure['mean']:g}"
            rows.append([label, point["runs"], name, mean, interval])
    statuses = Counter(run["status"] for run in report["runs"])
    tally = ", ".join(f"{count} {status}" for status, count in statuses.items())
    failures = [f"{run['folder']} failed: {run['error']}" for run in report["runs"] if "error" in run]
    return [rows, task_text(report["task"]), *failures, f"Runs: {tally}."]


# `benchmark`, whose tables are in benchmark_report.py


class Figure(TypedDict):
    """A share of games won, or for "accuracy" of positions."""

    value: float
    interval: list[float] | None  # at 95%, over one run's games or across runs; None if nothing is random
    games: int  # across runs, the fewest
    never_met: NotRequired[bool]  # for a suite: False if training may have met some of the positions covered
    # For `exact`: how many of them training met, and across runs the most. None if nobody counted.
    met: NotRequired[int | None]


class SuitePositions(TypedDict):
    """Each text is a hexadecimal number, whose bit i stands for position i."""

    games: int
    won: str
    met: str | None  # in training; None if nobody counted


class Scores(TypedDict):
    figures: dict[str, dict[str, Figure]]  # by side, then by opponent or suite
    exploit: dict[str, list[str]]  # by side, a verdict for each run


class BenchmarkRun(Scores):
    agent: str
    training_seed: int | None
    forfeits: int
    suites: dict[str, dict[str, SuitePositions]]  # by side, then by suite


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


# `export` and `dataset`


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
