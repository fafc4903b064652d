"""Flags and output that the commands share."""

import contextlib
import itertools
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from marblegym.envs.support.blocks import table, wrapped
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import printable
from marblegym.envs.support.text import MAX_TEXT_LENGTH

if TYPE_CHECKING:
    from marblegym.envs.core.arrays import GameArray
    from marblegym.envs.core.rules import Rules

Result = TypeVar("Result")
Report = Mapping[str, Any]
MOVE_SECONDS = 5.0
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(min=0, help="The random seed.")]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="KEY=VALUE", help="An env option, such as huffing=false."),
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Allow SB3 zips and a folder's Python files, which can run code.")
]
Mask = Annotated[
    bool, typer.Option("--mask", help="A model that learnt without masks plays its best legal action.")
]
Env = Annotated[
    str | None,
    typer.Option(metavar="ID", help="An id, or module:Id-v0. Default: where the agent was trained."),
]
Workers = Annotated[int | None, typer.Option(help="Local processes. Default: one for each core.")]
MoveSeconds = Annotated[
    float,
    typer.Option(help="The time limit for one position, for code and files; inf runs them in this process."),
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")]
BoardName = Annotated[
    str | None, typer.Option("--board", help="A board's name, a drawing, or a file with one.")
]
Lattice = Annotated[str | None, typer.Option(help="For a drawn board: square or hex.")]
Empty = Annotated[str | None, typer.Option(metavar="HOLE", help="The hole that starts empty.")]
Goal = Annotated[str | None, typer.Option(metavar="HOLE", help="Where the last marble must end, or `any`.")]


def typed_or_file(value: str | None) -> str | None:
    """A board, a layout or a position as typed, or the text of the file that it names."""
    from marblegym.envs.support.files import read_text
    from marblegym.envs.text.lines import is_row

    if value is None:
        return None
    # Rows of holes have dots and slashes too, but no other letters.
    names_a_file = re.fullmatch(r"[^\n=]*\.[A-Za-z]{2,4}", value) and not is_row(value)
    if names_a_file or os.path.isfile(value):  # noqa: PTH113  (`Path` raises for a long drawing)
        text = read_text(value, 4 * MAX_TEXT_LENGTH)
        if not text.strip():
            raise UsageError(f"{value} is empty")
        return text
    return value


def board_settings(
    board: str | None, lattice: str | None, empty: str | None, goal: str | None
) -> dict[str, Any]:
    given = {"board": typed_or_file(board), "lattice": lattice, "empty": empty, "goal": goal}
    return {name: value for name, value in given.items() if value is not None}


def assignments(texts: list[str] | None) -> dict[str, Any]:
    from marblegym.training.runs.recipe_files import parse_assignment

    return dict(parse_assignment(text) for text in texts or [])


@contextlib.contextmanager
def users_code_running() -> Iterator[None]:
    """Standard output is for the result, so what an agent or a worker process prints goes to the other."""
    from marblegym.training.evaluation.arena import BrokenAgentWarning

    sys.stdout.flush()
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        # A command tells of a failed agent in its own way.
        with (
            contextlib.redirect_stdout(sys.stderr),
            warnings.catch_warnings(action="ignore", category=BrokenAgentWarning),
        ):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(output, 1)
        os.close(output)


def tell(text: str) -> None:
    """A line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def show(result: Result, as_json: bool, as_text: Callable[[Result], str]) -> None:
    print(json.dumps(result, indent=2) if as_json else printable(as_text(result)))


def stated_options(rules: "Rules") -> dict[str, Any]:
    """What a list of moves needs besides its start to read back. The usual game needs nothing."""
    from marblegym.envs.core.registry import DEFAULT_GAME, make_rules

    def options_of(own: "Rules") -> dict[str, Any]:
        return {"game": own.name} | {name: value for name, value in own.settings.items() if name != "start"}

    return {} if options_of(rules) == options_of(make_rules(DEFAULT_GAME, {})) else options_of(rules)


def start_lines(options: Mapping[str, Any], position: str) -> list[str]:
    """To stand above a list of moves."""
    from marblegym.envs.core.settings import format_setting

    if not options:
        return [f"From {position}"]
    return [f"{name}: {format_setting(value)}" for name, value in {**options, "start": position}.items()]


def show_understood(rules: "Rules", games: "GameArray") -> None:
    """Show on standard error what was made of a user's board and positions, so that a misread is seen."""
    from marblegym.envs.render.viewer import understood

    tell(understood(rules, games))


# One game as text or as a GIF.


if TYPE_CHECKING:
    from marblegym.agents.core.solver import Solver
    from marblegym.envs.core.history import History


def describe_game(game: "History", solver: "Solver | None") -> dict[str, Any]:
    from marblegym.envs.render.viewer import render_text

    return {
        "options": stated_options(game.rules),
        "start": game.start_position,
        "moves": game.written_moves(),
        "actions": [game.rules.notation.move_names[action] for action in game.actions],
        "move_numbers": game.move_numbers(),
        "verdicts": solver and solver.verdicts(game),
        "board": render_text(game.rules, game.now[0]),
    }


def game_text(game: Report) -> str:
    from marblegym.agents.core.oracle import MISTAKES

    moves = wrapped(game["moves"])
    if game["verdicts"]:
        marked = zip(game["move_numbers"], game["actions"], game["verdicts"], strict=True)
        cells = [
            f"{number:>2}. {jump} ({verdict.upper() if verdict in MISTAKES else verdict})"
            for number, jump, verdict in marked
        ]
        height = max(8, -(-len(cells) // 4))
        moves = table(
            itertools.zip_longest(
                *(cells[top : top + height] for top in range(0, len(cells), height)), fillvalue=""
            )
        )
    return "\n".join([*start_lines(game["options"], game["start"]), moves, "", game["board"]])


def write_gif(path: Path, game: "History") -> None:
    from marblegym.envs.render.picture import save_gif

    save_gif(path, game.rules, [state[0] for state in game.states])
    tell(f"Saved {path}")


def record_text(report: Report) -> str:
    notes = [f"{name}: {text}" for name, text in report["notes"].items()]
    return "\n".join([*notes, game_text(report).rstrip(), "Every move is legal."])
