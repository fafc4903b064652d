"""`play`, `replay` and `serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from marblegym.cli import reports
from marblegym.cli.common import (
    BoardName,
    Empty,
    Goal,
    Json,
    Lattice,
    Options,
    Trust,
    assignments,
    board_settings,
    show,
)

if TYPE_CHECKING:
    from marblegym.envs.game import Game

Position = Annotated[str | None, typer.Option(help="Start from this position or puzzle.")]
_KINDS = {
    "solitaire": "solitaire",
    "fox": "fox_and_geese",
    "geese": "fox_and_geese",
    "fox-and-geese": "fox_and_geese",
}
_DEFAULT_OPPONENT = "alphabeta:4"


def _new_game(kind: str, settings: dict[str, Any], position: str | None) -> "Game":
    from marblegym.envs.game import Game
    from marblegym.envs.rules.games import make_rules

    rules = make_rules(_KINDS[kind], settings)
    return Game(rules, None if position is None else rules.parse_position(position))


def play(
    game: Annotated[
        str,
        typer.Argument(help="solitaire; fox or geese, to play that side; or fox-and-geese, for two people."),
    ] = "solitaire",
    opponent: Annotated[
        str | None, typer.Option(help=f"An agent, or `human`. Default: {_DEFAULT_OPPONENT}.")
    ] = None,
    watch: Annotated[str | None, typer.Option(metavar="AGENT", help="Let this agent take your seat.")] = None,
    board: BoardName = None,
    lattice: Lattice = None,
    empty: Empty = None,
    goal: Goal = None,
    position: Position = None,
    options: Options = None,
    load_from: Annotated[
        Path | None, typer.Option("--load", metavar="FILE", help="Go on with a record.")
    ] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the record on leaving.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="For the agents' choices.")] = None,
    trust: Trust = False,
) -> None:
    """Play in the terminal."""
    from marblegym.agents import load
    from marblegym.cli.terminal import Table
    from marblegym.envs.records import read_record
    from marblegym.envs.rules.notation import one_of

    kind = one_of("game", game.lower().replace("_", "-"), _KINDS)
    settings = board_settings(board, lattice, empty, goal) | assignments(options)
    if load_from:
        current = read_record(load_from, settings | ({"start": position} if position else {})).game
    else:
        current = _new_game(kind, settings, position)
    if current.rules.name != _KINDS[kind]:
        raise ValueError(f"{load_from} is not a game of {kind}; say which to play: {', '.join(_KINDS)}")
    if save and save.exists() and save != load_from:
        raise ValueError(f"{save} exists already; choose another name")
    if kind == "solitaire" and opponent:
        raise ValueError("solitaire has no opponent; to watch an agent, use --watch")
    mine, theirs = {"solitaire": ("player", ""), "geese": ("geese", "fox")}.get(kind, ("fox", "geese"))
    seats = {mine: watch, theirs: opponent or (_DEFAULT_OPPONENT if kind in ("fox", "geese") else None)}
    agents = {
        side: load(name, trust=trust) for side, name in seats.items() if name and name.lower() != "human"
    }
    for side, agent in agents.items():
        agent.check(current.rules, side)
    table = Table(current, agents, seed)
    try:
        table.run()
    finally:
        if save:
            table.saved_as.add(save)
            table.save(save)


def _step_through(game: "Game", marks: list[str] | None) -> None:
    from marblegym.cli.terminal import plain_console, show_board
    from marblegym.envs.game import Game

    console, shown, pausing = plain_console(), Game(game.rules, game.states[0]), True
    for number, action in enumerate(game.actions):
        show_board(console, shown)
        try:
            if pausing and input("Enter for the next move, q to stop> ").strip().lower().startswith("q"):
                return
        except EOFError:
            pausing = False
        console.print(f"\n{number + 1}. {game.rules.move_names[action]}", marks[number] if marks else "")
        shown.play(action)
    show_board(console, shown)


def replay(
    file: Annotated[Path, typer.Argument(help="A game record, or a bare list of solitaire moves.")],
    step: Annotated[bool, typer.Option("--step", help="Show the board after each move.")] = False,
    annotate: Annotated[bool, typer.Option("--annotate", help="Mark each jump with the oracle.")] = False,
    gif: Annotated[Path | None, typer.Option(metavar="OUT", help="Save the game as a GIF.")] = None,
    board: BoardName = None,
    lattice: Lattice = None,
    empty: Empty = None,
    goal: Goal = None,
    position: Position = None,
    as_json: Json = False,
) -> None:
    """Check a game record, and show it."""
    from marblegym.envs.records import read_record

    if step and as_json:
        raise ValueError("give either --step or --json, not both")
    if gif and gif.resolve() == file.resolve():
        raise ValueError(f"the GIF would replace the record {file}; choose another name")
    record = read_record(
        file, board_settings(board, lattice, empty, goal) | ({"start": position} if position else {})
    )
    game = record.game
    report: dict[str, Any] = reports.describe_game(game, annotate) | {
        "game": game.rules.name,
        "notes": record.notes,
    }
    report |= {"position": game.position, "finished": game.is_over}
    report["result"] = game.rules.result(game.now[0]) if game.is_over else None
    if annotate and report["verdicts"] is None:
        raise ValueError("the oracle knows only solitaire on cross33 with the goal d4")
    if step:
        _step_through(game, report["verdicts"])
    else:
        show(report, as_json, reports.record_text)
    if gif:
        reports.write_gif(gif, game)


def serve(
    runs: Annotated[
        list[str] | None, typer.Argument(help="Run folders or other agents to offer too.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    trust: Trust = False,
) -> None:
    """Play and watch in the browser."""
    from marblegym.envs.extras import require

    require("web", "marblegym serve")
    from marblegym.agents import load
    from marblegym.web.server import run_server

    run_server([load(run, trust=trust) for run in runs or []], host, port)
