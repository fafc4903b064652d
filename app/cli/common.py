"""What the commands share: flags, reading their values, and printing results and games."""

import contextlib
import itertools
import json
import math
import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from marblegym.envs.support.blocks import table, wrapped
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import printable
from marblegym.envs.support.text import MAX_TEXT_LENGTH

if TYPE_CHECKING:
    from marblegym.agents.core.solver import Solver
    from marblegym.envs.core.arrays import GameArray
    from marblegym.envs.core.history import History
    from marblegym.envs.core.rules import Rules

Report = Mapping[str, Any]

FAILED = 1  # the exit status if an agent forfeited, or a sweep's run failed
MOVE_SECONDS = 5.0
_MOST_BYTES_PER_CHARACTER = 4
_MOVE_COLUMNS = 4  # of an annotated game
_SHORTEST_COLUMN = 8


# Flags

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
        text = read_text(value, _MOST_BYTES_PER_CHARACTER * MAX_TEXT_LENGTH)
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
    """From flags of the form KEY=VALUE."""
    from marblegym.training.runs.recipe_files import parse_assignment

    return dict(parse_assignment(text) for text in texts or [])


def is_drawn(value: object) -> bool:
    """Whether a value is a text that may have been misread, as a name cannot be."""
    return isinstance(value, str) and not value.strip().isidentifier()


def has_drawing(settings: Mapping[str, Any]) -> bool:
    return any(is_drawn(settings.get(name)) for name in ("board", "layout", "start"))


# Output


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


def show(result: object, as_json: bool, text: str) -> None:
    """Print a command's result, as JSON or else as `text`."""
    print(json.dumps(result, indent=2) if as_json else printable(text))


def show_understood(rules: "Rules", games: "GameArray") -> None:
    """Show on standard error what was made of a user's board and positions, so that a misread is seen."""
    from marblegym.envs.render.viewer import understood

    tell(understood(rules, games))


# One game, as a text that reads back or as a GIF


def _options_but_start(rules: "Rules") -> dict[str, Any]:
    settings = {name: value for name, value in rules.settings.items() if name != "start"}
    return {"game": rules.name, **settings}


def stated_options(rules: "Rules") -> dict[str, Any]:
    """What a list of moves needs besides its start to read back. The usual game needs nothing."""
    from marblegym.envs.core.registry import DEFAULT_GAME, make_rules

    options = _options_but_start(rules)
    usual = _options_but_start(make_rules(DEFAULT_GAME, {}))
    return {} if options == usual else options


def start_lines(options: Mapping[str, Any], position: str) -> list[str]:
    """To stand above a list of moves."""
    from marblegym.envs.core.settings import format_setting

    if not options:
        return [f"From {position}"]
    return [f"{name}: {format_setting(value)}" for name, value in {**options, "start": position}.items()]


def describe_game(game: "History", solver: "Solver | None") -> dict[str, Any]:
    """With a solver, each action gets its verdict."""
    from marblegym.envs.render.viewer import render_text

    return {
        "options": stated_options(game.rules),
        "start": game.start_position,
        "moves": game.written_moves(),
        "actions": [game.rules.notation.move_names[action] for action in game.actions],
        "move_numbers": game.move_numbers(),
        "verdicts": None if solver is None else solver.verdicts(game),
        "board": render_text(game.rules, game.now[0]),
    }


def _annotated_moves(game: Report) -> str:
    """In columns, with the mistakes in capitals."""
    from marblegym.agents.core.oracle import MISTAKES

    cells = []
    for number, action, verdict in zip(game["move_numbers"], game["actions"], game["verdicts"], strict=True):
        cells.append(f"{number:>2}. {action} ({verdict.upper() if verdict in MISTAKES else verdict})")
    height = max(_SHORTEST_COLUMN, math.ceil(len(cells) / _MOVE_COLUMNS))
    columns = [cells[top : top + height] for top in range(0, len(cells), height)]
    return table(itertools.zip_longest(*columns, fillvalue=""))


def game_text(game: Report) -> str:
    """From what `describe_game` gives."""
    moves = _annotated_moves(game) if game["verdicts"] else wrapped(game["moves"])
    return "\n".join([*start_lines(game["options"], game["start"]), moves, "", game["board"]])


def write_gif(path: Path, game: "History") -> None:
    from marblegym.envs.render.picture import save_gif

    save_gif(path, game.rules, [state[0] for state in game.states])
    tell(f"Saved {path}")
