"""The reports. They are dicts of plain values, which the commands print as JSON."""

import importlib.metadata
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from marblegym.envs.core.rules import Rules
from marblegym.envs.support.blocks import Block, wrapped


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


Report = Mapping[str, Any]
_SHOWN_FORFEITS = 5
_NOT_COUNTED = "Nobody counted which of these positions the agent's training met."


def task_text(task: TaskNames) -> str:
    goal = f", with the goal {task['goal']}" if task["goal"] else ""
    return f"Board {task['board']}{goal}, as the {' and the '.join(task['sides'])}, from {task['start']}"


def percent(rate: Report) -> str:
    if rate["interval"] is None:
        return f"{rate['rate']:.1%}"
    low, high = rate["interval"]
    return f"{rate['rate']:.1%} ({100 * low:.1f}-{100 * high:.1f})"


def _heading(name: str, figure: Report) -> str:
    return f"{name} (95% interval)" if figure["interval"] else name


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items() if count)


def _forfeit_lines(forfeits: list[Report]) -> list[str]:
    lines = [f"Game {forfeit['game']} was forfeited by {forfeit['cause']}" for forfeit in forfeits]
    hidden = len(lines) - _SHOWN_FORFEITS
    return lines[:_SHOWN_FORFEITS] + [f"... and {hidden} more forfeits; --json lists them"] * (hidden > 0)


def _never_met_lines(figures: Report, who: str = "") -> list[str]:
    if "never_met" not in figures:
        return []
    if (unmet := figures["never_met"]) is None:
        return [_NOT_COUNTED]
    if unmet["won"] is None:
        return ["Training met every one of these positions."]
    return [f"Won{who}, of the {unmet['games']:,} positions that training never met: {percent(unmet['won'])}"]


def _held_out_lines(report: Report) -> list[str]:
    if "held_out" not in report:
        return []
    if report["held_out"]:
        return ["These starts are held out: no training draws them."]
    return ["Training draws from these same starts, so the agent may have met them."]


def _closing_lines(report: Report) -> list[str]:

    rate = report.get("perfect") or report.get("score")
    exact = ["Nothing here is random, so there is no interval."] if rate and not rate["interval"] else []
    return [
        *exact,
        task_text(report["task"]),
        f"marblegym {report['marblegym']}, protocol {report['protocol']}; --json has the rules.",
    ]


def _solitaire_lines(report: Report) -> list[Block]:
    groups = report["by_marbles"] | ({"all": report} if len(report["by_marbles"]) > 1 else {})
    rows = [["marbles", "games", _heading("perfect", report["perfect"]), "left"]]
    rows += [
        [name, group["games"], percent(group["perfect"]), f"{group['mean_marbles_left']:.2f}"]
        for name, group in groups.items()
    ]
    if "blunders" in report:
        rows[0] += ["blunder rate", "first losing jump", "lost at start"]
        for row, group in zip(rows[1:], groups.values(), strict=True):
            blunders = percent(group["blunders"]) if group["blunders"] else "-"
            row += [blunders, group["mean_first_losing_jump"] or "-", group["lost_at_start"]]
    return [
        f"{report['agent']} on {report['env']}, starts: {report['starts']}",
        *["No agent can win: it is proved that this start has no solution."]
        * report.get("start_is_lost", False),
        *_held_out_lines(report),
        *_never_met_lines(report),
        rows,
        f"Grades: {_tally(report['grades'])}. Strict grades: {_tally(report['strict_grades'])}.",
        *_forfeit_lines(report["forfeits"]),
    ]


def _duel_lines(report: Report) -> list[Block]:
    rows = [["as", "games", _heading("wins", report["score"]), "truncations", "losses", "endings"]]
    rows += [
        [
            name,
            side["games"],
            *(percent(side[key]) for key in ("wins", "truncations", "losses")),
            _tally(side["endings"]),
        ]
        for name, side in report["sides"].items()
    ]
    blunders = [
        f"Blunder rate as the {name}: "
        + (percent(side["blunders"]) if side["blunders"] else "none, as it was always lost")
        + (f"; the opponent's: {percent(side['opponent_blunders'])}" if side["opponent_blunders"] else "")
        for name, side in report["sides"].items()
        if "blunders" in side
    ]
    starts = (
        f"from {report['starts']}" if "starts" in report else f"after {report['opening_turns']} random turns"
    )
    return [
        f"{report['agent']} against {report['opponent']}, {starts}",
        rows,
        *blunders,
        f"Score, with a truncation as half: {percent(report['score'])}",
        *(line for side in report["sides"].values() for line in _forfeit_lines(side["forfeits"])),
    ]


def _proven_lines(report: Report) -> list[Block]:
    rows = [
        [
            "as",
            "won within",
            "games",
            "converted (95% interval)",
            "kept the proof",
            "rounds wasted",
            "gave it up at move",
        ]
    ]
    notes = []
    for side, figures in report["proven"].items():
        for rounds, group in (figures["by_rounds"] | {"all": figures}).items():
            means = (
                "-" if group[key] is None else group[key]
                for key in ("mean_rounds_wasted", "mean_first_unproved_move")
            )
            rows.append(
                [
                    side,
                    rounds,
                    group["games"],
                    percent(group["converted"]),
                    f"{group['kept_proof']['rate']:.1%}",
                    *means,
                ]
            )
        notes += [
            f"In game {move['game']} as the {side}, move {move['round']}, {move['move']}, gave up the proof."
            for move in figures["gave_up"][:1]
        ]
        notes += _forfeit_lines(figures["forfeits"])
    title = f"{report['agent']} against solver, on the suite proven, version {report['suite_version']}"
    headlines = [
        line for side, own in report["proven"].items() for line in _never_met_lines(own, f" as the {side}")
    ]
    return [title, *dict.fromkeys(headlines), rows, *notes]


def _exact_row(side: str, difficulty: str, figures: Report) -> list[Any]:
    converted, wasted = figures["converted"], figures["mean_actions_wasted"]
    return [
        side,
        difficulty,
        figures["positions"],
        percent(figures["accuracy"]),
        figures["won_positions"],
        percent(converted) if converted else "-",
        "-" if wasted is None else wasted,
    ]


def _exact_lines(report: Report) -> list[Block]:
    rows = [
        ["as", "difficulty", "positions", "accuracy (95% interval)", "won", "converted", "actions wasted"]
    ]
    for side, own in report["by_side"].items():
        rows += [_exact_row(side, name, figures) for name, figures in own["by_difficulty"].items()]
        rows.append(_exact_row(side, "all", own))
    if len(report["by_side"]) > 1:
        rows.append(_exact_row("both", "all", report))
    if report["met"] and report["not_met"]:
        rows.append(_exact_row("never met", "all", report["not_met"]))
    lines: list[Block] = [f"{report['agent']} on the suite exact, version {report['suite_version']}", rows]
    if report["legal"]["count"] < report["positions"]:
        lines.append(f"Legal first actions: {percent(report['legal'])}")
    if report["met"] is None:
        return [*lines, _NOT_COUNTED]
    return [*lines, f"Training met {report['met']:,} of these {report['positions']:,} positions."]


def describe_exploit(report: Report) -> list[Block]:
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
        verdict += " It does not win this game." * bool(report["moves"])
    moves = [wrapped(report["moves"])] if report["moves"] else []
    return [
        verdict,
        *moves,
        f"It was asked about {report['positions']:,} positions.",
        *_closing_lines(report),
    ]


def describe_match(report: Report) -> list[Block]:
    rows = [["game", *report["players"], "ending"]]
    for line in report["games"]:
        cells = (f"{points:>2} as {side}" for points, side in zip(line["points"], line["sides"], strict=True))
        rows.append([line["game"], *cells, line["forfeit"] or line["reason"]])
    rows += [["wins", *report["wins"], ""], ["points", *report["points"], ""]]
    verdict = "The match is tied." if report["winner"] is None else f"{report['winner']} wins the match."
    return [rows, verdict, *_closing_lines(report)]


def describe_tournament(report: Report) -> list[Block]:
    def elo(rating: Report) -> str:
        return str(rating["elo"]) + (" ({} to {})".format(*rating["interval"]) if rating["interval"] else "")

    names = [rating["agent"] for rating in report["ratings"]]
    rows = [
        [
            "",
            "agent",
            _heading("Elo", report["fox_advantage"]),
            *(f"v {number}" for number in range(1, len(names) + 1)),
        ]
    ]
    for number, (name, rating) in enumerate(zip(names, report["ratings"], strict=True), 1):
        shares = report["cross_table"][name]
        rows.append(
            [str(number), name, elo(rating), *(f"{shares[o]:.1%}" if o in shares else "-" for o in names)]
        )
    forfeits = [forfeit for series in report["series"] for forfeit in series["forfeits"]]
    return [
        rows,
        f"Playing the fox is worth {elo(report['fox_advantage'])}.",
        *_forfeit_lines(forfeits),
        *(
            f"{own['agent']} forfeits, and is not rated: {own['cause']}"
            for own in report["failures"]
            if own["agent"] not in names
        ),
        *_closing_lines(report),
    ]


def describe_evaluation(report: Report) -> list[Block]:
    by_telling_key = {"sides": _duel_lines, "proven": _proven_lines, "by_side": _exact_lines}
    describe = next((lines for key, lines in by_telling_key.items() if key in report), _solitaire_lines)
    return [*describe(report), *_closing_lines(report)]


def describe_run(summary: Report) -> list[Block]:
    tested = {
        key.removeprefix("eval/"): f"{value:g}" for key, value in summary.items() if key.startswith("eval/")
    }
    figures = {"steps": f"{summary['steps']:,}", "seconds": f"{summary['seconds']:.0f}", **tested}
    task = [task_text(summary["task"])] if "task" in summary else []  # an earlier release's run has none
    return [[list(figures), list(figures.values())], *task]


def describe_sweep(report: Report) -> list[Block]:
    rows = [["settings", "runs", "at the end", "mean", "95% interval"]]
    for label, group in report["settings"].items():
        for name, figure in group["final"].items():
            interval = "{:g} to {:g}".format(*figure["interval"]) if figure["interval"] else "-"
            mean = f"{figure['mean']:,.0f}" if name == "steps" else f"{figure['mean']:g}"
            rows.append([label, group["runs"], name, mean, interval])
    statuses = [run["status"] for run in report["runs"]]
    tally = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    failures = [f"{run['folder']} failed: {run['error']}" for run in report["runs"] if "error" in run]
    return [rows, task_text(report["task"]), *failures, f"Runs: {tally}."]
