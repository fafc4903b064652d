"""The commands for people who play or look through a game: play, replay and serve."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from marblegym.cli.common import (
    BoardName,
    Empty,
    Goal,
    Json,
    Lattice,
    Mask,
    Options,
    Report,
    Trust,
    assignments,
    board_settings,
    describe_game,
    game_text,
    show,
    show_understood,
    typed_or_file,
    write_gif,
)
from marblegym.envs.support.errors import UsageError, require
from marblegym.envs.support.files import read_text, require_new
from marblegym.envs.support.text import one_of

if TYPE_CHECKING:
    from marblegym.agents.core.agent import Agent
    from marblegym.agents.entrants import Loader
    from marblegym.agents.names import AgentLike
    from marblegym.envs.core.history import History
    from marblegym.envs.core.rules import Rules

Position = Annotated[
    str | None, typer.Option(help="Start from this position or puzzle, or from a file with one.")
]
_DEFAULT_OPPONENT = "alphabeta:4"


class _Setup(NamedTuple):
    """What `play` was asked for."""

    game: str
    side: str | None  # the person's; None if a game was named, which people play on every side
    settings: dict[str, Any]
    opponent: "AgentLike | None" = None  # which an env id sets


def _setup_of_env(env_id: str, settings: dict[str, Any]) -> _Setup:
    """An id's rules, side and opponent. Where it has no side, the person takes the last one."""
    from marblegym.envs.core.registry import simulator_for
    from marblegym.envs.core.settings import options_of

    simulator_type, preset = simulator_for(env_id)
    game = simulator_type.rules_type
    preset_rules = {name: value for name, value in preset.items() if name in options_of(game.settings_type)}
    side = preset.get("side", game.players[-1])
    return _Setup(game.name, side, preset_rules | settings, preset.get("opponent"))


def _setup(choice: str, settings: dict[str, Any]) -> _Setup:
    """`play` takes a game's name, an env id, or a side, whose game is the first that has those settings."""
    from marblegym.envs.core.registry import known_games, native_ids
    from marblegym.envs.core.settings import options_of

    if re.search(r":|-v\d+$", choice) or any(choice == env_id for env_id, _, _ in native_ids()):
        return _setup_of_env(choice, settings)
    games = {name.replace("_", "-"): game for name, game in known_games().items()}
    sides = dict.fromkeys(side for game in games.values() if len(game.players) > 1 for side in game.players)
    name = one_of("game", choice.lower().replace("_", "-"), [*games, *sides])
    if name in games:
        return _Setup(games[name].name, None, settings)
    with_side = [game for game in games.values() if name in game.players]
    fitting = [game for game in with_side if settings.keys() <= options_of(game.settings_type).keys()]
    game = fitting[0] if fitting else with_side[0]  # whose rules will then name the wrong setting
    return _Setup(game.name, name, settings)


def _new_game(name: str, settings: dict[str, Any], position: str | None) -> "History":
    from marblegym.envs.core.history import History
    from marblegym.envs.core.registry import find_game, with_files_read
    from marblegym.envs.text.positions import read_rules, read_unfinished

    rules = read_rules(name, with_files_read(find_game(name), settings))
    start = None if position is None else read_unfinished(rules, position)
    return History(rules, start)


def _loaded_game(path: Path, choice: str, setup: _Setup, position: str | None) -> "History":
    """A side may go on with a record of any game that has that side."""
    from marblegym.envs.text.records import read_record

    settings = setup.settings | {"start": position} if position else setup.settings
    game = read_record(path, settings, _new_game(setup.game, {}, None)).game
    if game.rules.name != setup.game and setup.side not in game.rules.players:
        raise UsageError(f"{path} is not a game of {choice}; play {game.rules.name.replace('_', '-')}")
    return game


def _agents_by_side(
    rules: "Rules", setup: _Setup, watched: str | None, opponent: str | None, loader: "Loader"
) -> "dict[str, Agent]":
    """For each side that no person plays."""
    from marblegym.training.evaluation.arena import seat_agents

    usual_opponent = setup.opponent or (_DEFAULT_OPPONENT if setup.side else None)
    seat = rules.players.index(setup.side or rules.players[-1])
    names: list[AgentLike | None] = seat_agents(rules, seat, watched, opponent or usual_opponent)
    agents = {}
    for side, name in zip(rules.players, names, strict=True):
        if name and str(name).lower() != "human":
            agents[side] = loader.one(name)
            agents[side].check(rules, side)
    return agents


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
    from marblegym.agents.entrants import Loader
    from marblegym.cli.terminal import TerminalGame

    settings = board_settings(board, lattice, empty, goal) | assignments(options)
    setup = _setup(game, settings)
    position = typed_or_file(position)
    if load_from:
        history = _loaded_game(load_from, game, setup, position)
    else:
        history = _new_game(setup.game, setup.settings, position)
    # A game may be saved over the record that it goes on from, but not over a list that someone typed.
    replaceable = set()
    if save and save == load_from and read_text(save).startswith("marblegym record "):
        replaceable.add(save)
    else:
        require_new(save)
    if opponent and len(history.rules.players) == 1:
        raise UsageError(f"{game} has no opponent; to watch an agent, use --watch")
    agents = _agents_by_side(history.rules, setup, watch, opponent, Loader(trust, mask))
    if settings or position:
        show_understood(history.rules, history.states[0])
    terminal = TerminalGame(history, agents, seed, replaceable)
    try:
        terminal.run()
    finally:
        if save:
            terminal.save(save)


def _record_text(report: Report) -> str:
    notes = [f"{name}: {text}" for name, text in report["notes"].items()]
    return "\n".join([*notes, game_text(report).rstrip(), "Every move is legal."])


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
    from marblegym.cli.terminal import step_through
    from marblegym.envs.text.records import read_record

    if step and as_json:
        raise UsageError("give either --step or --json, not both")
    require_new(gif)
    settings = board_settings(board, lattice, empty, goal)
    if position:
        settings["start"] = typed_or_file(position)
    record = read_record(file, settings)
    game = record.game
    solver = solver_for(game.rules, build=True) if annotate else None
    report = {
        **describe_game(game, solver),
        "game": game.rules.name,
        "notes": record.notes,
        "position": game.position,
        "finished": game.is_over,
        "result": game.rules.result(game.now[0]) if game.is_over else None,
    }
    show_understood(game.rules, game.states[0])
    if step:
        step_through(game, report["verdicts"])
    else:
        show(report, as_json, _record_text(report))
    if gif:
        write_gif(gif, game)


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
    require("web", "marblegym serve")
    from marblegym.agents.entrants import Loader
    from marblegym.web.server import run_server

    agents = [Loader(trust, mask).one(run) for run in runs or []]
    run_server(agents, host, port)
