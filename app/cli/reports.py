"""Evaluations, exploits, matches and tournaments as text."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from marblegym.cli.common import Report, percent, show, table, tell
from marblegym.cli.game_reports import game_text, wrapped
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.reports import task_text

if TYPE_CHECKING:
    from marblegym.training.evaluation.common.arena import Played

_SHOWN_FORFEITS = 5
AGENT_FAILED = 1  # the exit status


@contextlib.contextmanager
def showing(report: Report, as_json: bool, as_text: Callable[[Any], str]) -> Iterator[None]:
    """Name any agent that failed, show the report, let the caller save its files, and then fail too."""
    from marblegym.training.evaluation.common.conduct import failure_text

    for failure in report["failures"]:
        tell(f"marblegym: {failure_text(failure)}")
    show(report, as_json, as_text)
    yield
    if report["failures"]:
        raise typer.Exit(AGENT_FAILED)


def _heading(name: str, figure: Report) -> str:
    return f"{name} (95% interval)" if figure["interval"] else name


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items() if count)


def forfeit_lines(forfeits: list[Report]) -> list[str]:
    lines = [f"Game {forfeit['game']} was forfeited by {forfeit['cause']}" for forfeit in forfeits]
    hidden = len(lines) - _SHOWN_FORFEITS
    return lines[:_SHOWN_FORFEITS] + [f"... and {hidden} more forfeits; --json lists them"] * (hidden > 0)


def _never_met_lines(figures: Report, who: str = "") -> list[str]:
    if "never_met" not in figures:
        return []
    if (unmet := figures["never_met"]) is None:
        return ["Nobody counted which of these positions the agent's training met."]
    if unmet["won"] is None:
        return ["Training met every one of these positions."]
    return [f"Won{who}, of the {unmet['games']:,} positions that training never met: {percent(unmet['won'])}"]


def _closing_lines(report: Report) -> list[str]:

    rate = report.get("perfect") or report.get("score")
    exact = ["Nothing here is random, so there is no interval."] if rate and not rate["interval"] else []
    return [
        *exact,
        task_text(report["task"]),
        f"marblegym {report['marblegym']}, protocol {report['protocol']}; --json has the rules.",
    ]


def _solitaire_lines(report: Report) -> list[str]:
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
        *_never_met_lines(report),
        table(rows),
        f"Grades: {_tally(report['grades'])}. Strict grades: {_tally(report['strict_grades'])}.",
        *forfeit_lines(report["forfeits"]),
    ]


def _duel_lines(report: Report) -> list[str]:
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
    return [
        f"{report['agent']} against {report['opponent']}, after {report['opening_turns']} random turns",
        table(rows),
        *blunders,
        f"Score, with a truncation as half: {percent(report['score'])}",
        *(line for side in report["sides"].values() for line in forfeit_lines(side["forfeits"])),
    ]


def _proven_lines(report: Report) -> list[str]:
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
        notes += forfeit_lines(figures["forfeits"])
    title = f"{report['agent']} against solver, on the suite proven, version {report['suite_version']}"
    headlines = [
        line for side, own in report["proven"].items() for line in _never_met_lines(own, f" as the {side}")
    ]
    return [title, *dict.fromkeys(headlines), table(rows), *notes]


def exploit_text(report: Report) -> str:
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
    return "\n".join(
        [verdict, *moves, f"It was asked about {report['positions']:,} positions.", *_closing_lines(report)]
    )


def match_text(report: Report) -> str:
    rows = [["game", *report["players"], "ending"]]
    for line in report["games"]:
        cells = (f"{points:>2} as {side}" for points, side in zip(line["points"], line["sides"], strict=True))
        rows.append([line["game"], *cells, line["forfeit"] or line["reason"]])
    rows += [["wins", *report["wins"], ""], ["points", *report["points"], ""]]
    verdict = "The match is tied." if report["winner"] is None else f"{report['winner']} wins the match."
    return "\n".join([table(rows), verdict, *_closing_lines(report)])


def tournament_text(report: Report) -> str:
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
    return "\n".join(
        [
            table(rows),
            f"Playing the fox is worth {elo(report['fox_advantage'])}.",
            *forfeit_lines(forfeits),
            *_closing_lines(report),
        ]
    )


def evaluation_text(report: Report) -> str:
    describe = _duel_lines if "sides" in report else _proven_lines if "proven" in report else _solitaire_lines
    lines = describe(report) + _closing_lines(report)
    return "\n".join([game_text(report["game"]), *lines] if "game" in report else lines)


def check_records_folder(folder: Path | None) -> None:
    if folder and (folder.is_file() or any(folder.glob("game-*.txt"))):
        raise UsageError(f"{folder} is a file or already holds game records; choose another folder")


def write_records(folder: Path, rounds: list["Played"]) -> None:
    """The games of one opening get consecutive numbers, as in a match."""
    import numpy as np

    from marblegym.envs.support.files import write_file
    from marblegym.envs.text.records import format_record

    games = [(row, played) for played in rounds for row in range(len(played.starts))]
    if all(np.array_equal(played.starts, rounds[0].starts) for played in rounds):
        games.sort(key=lambda game: game[0])
    for number, (row, played) in enumerate(games, 1):
        write_file(folder / f"game-{number:04d}.txt", format_record(played.record(row)))
    tell(f"Saved the records in {folder}")
