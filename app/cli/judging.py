"""`eval`."""

from pathlib import Path
from typing import Annotated

import typer

from marblegym.cli import reports
from marblegym.cli.common import Json, Options, Seed, assignments, show


def evaluate(
    agent: Annotated[str, typer.Argument(help="A name from `marblegym list`, or a run folder.")],
    env: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: where the agent was trained.")
    ] = None,
    opponent: Annotated[str | None, typer.Option(help="For Fox and Geese. Default: random.")] = None,
    games: Annotated[int | None, typer.Option(help="Default: 1,000.")] = None,
    suite: Annotated[str | None, typer.Option(help="`heldout`: 1,000 unseen solitaire positions.")] = None,
    positions: Annotated[Path | None, typer.Option(metavar="FILE", help="Your solitaire positions.")] = None,
    show_game: Annotated[bool, typer.Option("--show", help="Print the first game.")] = False,
    gif: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the first game as a GIF.")] = None,
    options: Options = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Judge one agent."""
    from marblegym.agents import load
    from marblegym.envs.game import Game
    from marblegym.training.evaluation import play_evaluation

    rival = None if opponent is None else load(opponent)
    report, rounds = play_evaluation(
        load(agent),
        env,
        rival,
        games=games,
        seed=seed,
        suite=suite,
        positions=positions,
        options=assignments(options),
    )
    first = Game(rounds[0].rules, rounds[0].starts[:1], rounds[0].actions[0])
    if show_game:
        report["game"] = reports.describe_game(first)
    show(report, as_json, reports.evaluation_text)
    if gif:
        reports.write_gif(gif, first)
