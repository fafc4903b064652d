"""The command solve, and its answer in words."""

from typing import Annotated, Any

import typer

from marblegym.cli.common import (
    BoardName,
    Empty,
    Goal,
    Json,
    Lattice,
    Options,
    Report,
    assignments,
    board_settings,
    has_drawing,
    is_drawn,
    show,
    show_understood,
    start_lines,
    stated_options,
    typed_or_file,
)
from marblegym.envs.support.blocks import wrapped
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import collected_notices
from marblegym.envs.support.text import counted


def _winner_text(report: Report) -> str:
    from marblegym.agents.core.solver import claim

    if report["method"] == "game over":
        return f"The game is over. Winner: {report['winner'] or 'none'}."
    if report["winner"] is None and report["method"] == "oracle":
        return "Proved by the oracle: with best play nobody wins."
    if report["winner"] is None:
        return "Unknown: no winner was proved within the budget. A larger --budget may settle it."
    proof = f"Proved by the {report['method']}: {claim(report['winner'], report['rounds'])}."
    return f"{proof} Against the longest resistance:\n{wrapped(report['moves'])}"


def _impossible_text(report: Report, only_start_moved: bool) -> str:
    lines = [f"Impossible, proved by {report['method'].replace('oracle', 'the oracle')}."]
    if "can_end_on" in report:
        found = ", ".join(report["can_end_on"])
        unsettled = ", ".join(report["might_end_on"])
        lines[0] += f" The goal is {'still ' if only_start_moved else ''}{report['goal']}."
        if found:
            lines.append(f"This game can end on {found}; try --goal {report['can_end_on'][0]} or --goal any.")
        if unsettled:
            lines.append(f"The budget did not settle whether it can end on {unsettled}.")
        if not found and not unsettled:
            lines.append("This game cannot end with one marble on any other hole either.")
    return "\n".join(lines)


def _solution_text(report: Report, fewest_moves: bool, only_start_moved: bool) -> str:
    if "winner" in report:
        return _winner_text(report)
    if report["solvable"] is None:
        return "Unknown: the search found no solution within its budget. A larger --budget may settle it."
    if not report["solvable"]:
        return _impossible_text(report, only_start_moved)
    if not report["jumps"]:
        return "Already solved."
    head = f"Solvable in {counted(len(report['jumps']), 'jump')}, {counted(len(report['moves']), 'move')}:"
    lines = [head, wrapped(report["moves"])]
    if report["proved_shortest"]:
        lines.append("Proved shortest: no solution has fewer moves.")
    elif fewest_moves:
        lines.append("Not proved shortest. A larger --budget may find a shorter solution, or the proof.")
    return "\n".join(lines)


def solve(
    position: Annotated[
        str | None,
        typer.Argument(
            help="A position, a file with one, a puzzle, a layout or a variant. Default: the start."
        ),
    ] = None,
    env: Annotated[str | None, typer.Option(metavar="ID", help="Use the rules of this env.")] = None,
    board: BoardName = None,
    lattice: Lattice = None,
    empty: Empty = None,
    goal: Goal = None,
    budget: Annotated[int, typer.Option(help="How many positions to search.")] = 3_000_000,
    fewest_moves: Annotated[
        bool, typer.Option("--fewest-moves", help="In solitaire, look for the shortest solution and a proof.")
    ] = False,
    options: Options = None,
    as_json: Json = False,
) -> None:
    """Solve a position: a perfect game of solitaire, or the winner of a game for two."""
    from marblegym.agents import solving
    from marblegym.agents.by_game import solver_for

    settings = board_settings(board, lattice, empty, goal) | assignments(options)
    for name in ("position", "env", "budget", "fewest_moves"):
        if name in settings:
            raise UsageError(f"{name} is an argument of its own, and not an option of the rules")
    position = typed_or_file(position)
    rules, game = solving.understood_problem(position, settings, env)
    if is_drawn(position) or has_drawing(settings):
        show_understood(rules, game)
    with collected_notices():  # the first reading has told them
        solution = solving.solve(position, env=env, budget=budget, fewest_moves=fewest_moves, **settings)
    report: dict[str, Any] = {**solution, "options": stated_options(rules)}
    if solution.get("solvable") is False:
        report |= solver_for(rules).other_endings(game, budget) or {}

    lines = start_lines(report["options"], report["position"]) if report["moves"] else []
    only_start_moved = "empty" in settings and "goal" not in settings
    lines.append(_solution_text(report, fewest_moves, only_start_moved))
    show(report, as_json, "\n".join(lines))
