"""Evaluations, exploits, matches, tournaments and runs as sentences and tables."""

from collections.abc import Mapping
from typing import Any

from marblegym.envs.support.blocks import Block, wrapped
from marblegym.training.evaluation.reports import TaskNames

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
