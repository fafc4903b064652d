"""`play`, `replay` and `serve`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from marblegym.cli import common
from marblegym.cli.common import (
    BoardName,
    Empty,
    Goal,
    Json,
    Lattice,
    Mask,
    Options,
    Trust,
    assignments,
    board_settings,
    show,
    show_understood,
    typed_or_file,
)
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import read_text, require_new

if TYPE_CHECKING:
    from marblegym.agents.names import AgentLike
    from marblegym.envs.core.history import History

Position = Annotated[
    str | None, typer.Option(help="Start from this position or puzzle, or from a file with one.")
]
_DEFAULT_OPPONENT = "alphabeta:4"


class _Table(NamedTuple):
    """What `play` was asked for."""

    game: str
    side: str | None  # None for two people
    settings: dict[str, Any]
    opponent: "AgentLike | None" = None


def _table_of_env(env_id: str, settings: dict[str, Any]) -> _Table:
    """An id's rules, side and opponent. Where it has no side, the player takes the last one."""
    from marblegym.envs.core.registry import simulator_for
    from marblegym.envs.core.settings import options_of

    simulator_type, preset = simulator_for(env_id)
    game = simulator_type.rules_type
    own = {name: value for name, value in preset.items() if name in options_of(game.settings_type)}
    return _Table(game.name, preset.get("side", game.players[-1]), own | settings, preset.get("opponent"))


def _table(choice: str, settings: dict[str, Any]) -> _Table:
    """`play` takes a game's name, an env id, or a side, whose game is the first that has those settings."""
    from marblegym.envs.core.registry import known_games, native_ids
    from marblegym.envs.core.settings import options_of
    from marblegym.envs.support.text import one_of

    if re.search(r":|-v\d+$", choice) or any(choice == env_id for env_id, _, _ in native_ids()):
        return _table_of_env(choice, settings)
    games = {name.replace("_", "-"): game for name, game in known_games().items()}
    sides = dict.fromkeys(side for game in games.values() if len(game.players) > 1 for side in game.players)
    if (kind := one_of("game", choice.lower().replace("_", "-"), [*games, *sides])) in games:
        return _Table(games[kind].name, None, settings)
    having = [game for game in games.values() if kind in game.players]
    fitting = (game for game in having if settings.keys() <= options_of(game.settings_type).keys())
    return _Table(next(fitting, having[0]).name, kind, settings)


def _new_game(name: str, settings: dict[str, Any], position: str | None) -> "History":
    from marblegym.envs.core.history import History
    from marblegym.envs.core.registry import find_game, with_files_read
    from marblegym.envs.text.positions import read_rules, read_unfinished

    rules = read_rules(name, with_files_read(find_game(name), settings))
    return History(rules, None if position is None else read_unfinished(rules, position))


def play(
    game: Annotated[
        str,
        typer.Argument(
            help="solitaire; fox or geese, to play that side; fox-and-geese or fox-game, for two people; "
            "or an env id."
        ),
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
    mask: Mask = False,
) -> None:
    """Play in the terminal."""
    from marblegym.cli.terminal import TerminalGame
    from marblegym.envs.text.records import read_record

    given = board_settings(board, lattice, empty, goal) | assignments(options)
    name, side, settings, usual_opponent = _table(game, given)
    position = typed_or_file(position)
    if load_from:
        start = {"start": position} if position else {}
        current = read_record(load_from, settings | start, _new_game(name, {}, None)).game
    else:
        current = _new_game(name, settings, position)
    if current.rules.name != name and side not in current.rules.players:
        raise UsageError(f"{load_from} is not a game of {game}; play {current.rules.name.replace('_', '-')}")
    # A game may be saved over the record that it goes on from, but not over a list that someone typed.
    goes_on = save is not None and save == load_from and read_text(save).startswith("marblegym record ")
    require_new(None if goes_on else save)
    mine = side or current.rules.players[-1]
    others = [player for player in current.rules.players if player != mine]
    if opponent and not others:
        raise UsageError(f"{game} has no opponent; to watch an agent, use --watch")
    rival = opponent or usual_opponent or (side and _DEFAULT_OPPONENT)
    seats = {mine: watch, **dict.fromkeys(others, rival)}
    from marblegym.agents.entrants import Loader

    agents = {
        side: Loader(trust, mask).one(name)
        for side, name in seats.items()
        if name and str(name).lower() != "human"
    }
    for side, agent in agents.items():
        agent.check(current.rules, side)
    if given or position:
        show_understood(current.rules, current.states[0])
    terminal = TerminalGame(current, agents, seed)
    if save and goes_on:
        terminal.saved_as.add(save)
    try:
        terminal.run()
    finally:
        if save:
            terminal.save(save)


def _step_through(game: "History", marks: list[str] | None) -> None:
    from marblegym.cli.terminal import plain_console, show_board
    from marblegym.envs.core.history import History

    console, shown, pausing = plain_console(), History(game.rules, game.states[0]), True
    for index, (number, action) in enumerate(zip(game.move_numbers(), game.actions, strict=True)):
        show_board(console, shown)
        try:
            if pausing and input("Enter for the next move, q to stop> ").strip().lower().startswith("q"):
                return
        except EOFError:
            pausing = False
        console.print(f"\n{number}. {game.rules.notation.move_names[action]}", marks[index] if marks else "")
        shown.play(action)
    show_board(console, shown)


def replay(
    file: Annotated[Path, typer.Argument(help="A game record, or a bare list of moves.")],
    step: Annotated[bool, typer.Option("--step", help="Show the board after each move.")] = False,
    annotate: Annotated[
        bool, typer.Option("--annotate", help="Mark each move with what is proved about it.")
    ] = False,
    gif: Annotated[Path | None, typer.Option(metavar="OUT", help="Save the game as a GIF.")] = None,
    board: BoardName = None,
    lattice: Lattice = None,
    empty: Empty = None,
    goal: Goal = None,
    position: Position = None,
    as_json: Json = False,
) -> None:
    """Check a game record, and show it."""
    from marblegym.agents.by_game import solver_for
    from marblegym.envs.text.records import read_record

    if step and as_json:
        raise UsageError("give either --step or --json, not both")
    require_new(gif)
    settings = board_settings(board, lattice, empty, goal)
    record = read_record(file, settings | ({"start": typed_or_file(position)} if position else {}))
    game = record.game
    solver = solver_for(game.rules, build=True) if annotate else None
    report: dict[str, Any] = common.describe_game(game, solver) | {
        "game": game.rules.name,
        "notes": record.notes,
    }
    report |= {"position": game.position, "finished": game.is_over}
    report["result"] = game.rules.result(game.now[0]) if game.is_over else None
    show_understood(game.rules, game.states[0])
    if step:
        _step_through(game, report["verdicts"])
    else:
        show(report, as_json, common.record_text)
    if gif:
        common.write_gif(gif, game)


def serve(
    runs: Annotated[
        list[str] | None, typer.Argument(help="Run folders or other agents to offer too.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    trust: Trust = False,
    mask: Mask = False,
) -> None:
    """Play and watch in the browser."""
    from marblegym.envs.support.errors import require

    require("web", "marblegym serve")
    from marblegym.agents.entrants import Loader
    from marblegym.web.server import run_server

    run_server([Loader(trust, mask).one(run) for run in runs or []], host, port)
