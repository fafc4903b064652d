"""Results as text."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marblegym.cli.common import percent, table

if TYPE_CHECKING:
    from marblegym.envs.game import Game

Report = dict[str, Any]
_SHOWN_FORFEITS = 5


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items() if count)


def forfeit_lines(forfeits: list[Report]) -> list[str]:
    lines = [f"Game {forfeit['game']} was forfeited by {forfeit['cause']}" for forfeit in forfeits]
    hidden = len(lines) - _SHOWN_FORFEITS
    return lines[:_SHOWN_FORFEITS] + [f"... and {hidden} more forfeits; --json lists them"] * (hidden > 0)


def _solitaire_lines(report: Report) -> list[str]:
    groups = report["by_marbles"] | ({"all": report} if len(report["by_marbles"]) > 1 else {})
    rows = [["marbles", "games", "perfect (95% interval)", "left"]]
    rows += [
        [name, group["games"], percent(group["perfect"]), f"{group['mean_marbles_left']:.2f}"]
        for name, group in groups.items()
    ]
    return [
        f"{report['agent']} on {report['env']}, starts: {report['starts']}",
        table(rows),
        f"Grades: {_tally(report['grades'])}. Strict grades: {_tally(report['strict_grades'])}.",
        *forfeit_lines(report["forfeits"]),
    ]


def _duel_lines(report: Report) -> list[str]:
    rows = [["as", "games", "wins (95% interval)", "truncations", "losses", "endings"]]
    rows += [
        [
            name,
            side["games"],
            *(percent(side[key]) for key in ("wins", "truncations", "losses")),
            _tally(side["endings"]),
        ]
        for name, side in report["sides"].items()
    ]
    return [
        f"{report['agent']} against {report['opponent']}, after {report['opening_turns']} random turns",
        table(rows),
        f"Score, with a truncation as half: {percent(report['score'])}",
        *(line for side in report["sides"].values() for line in forfeit_lines(side["forfeits"])),
    ]


def describe_game(game: "Game") -> Report:
    return {"start": game.start_position, "moves": game.written_moves(), "board": game.text()}


def game_text(game: Report) -> str:
    return "\n".join(
        [
            f"From {game['start']}",
            textwrap.fill(" ".join(game["moves"]), break_on_hyphens=False),
            "",
            game["board"],
        ]
    )


def evaluation_text(report: Report) -> str:
    lines = _duel_lines(report) if "sides" in report else _solitaire_lines(report)
    return "\n".join([game_text(report["game"]), *lines] if "game" in report else lines)


def write_gif(path: Path, game: "Game") -> None:
    from marblegym.envs.render.picture import save_gif

    save_gif(path, game.rules, [state[0] for state in game.states])
    print(f"Saved {path}", file=sys.stderr)
