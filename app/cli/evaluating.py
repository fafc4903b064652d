"""The commands that play agents and report on them: eval, exploit, match, tournament and benchmark."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from marblegym.cli.common import (
    FAILED,
    MOVE_SECONDS,
    Env,
    Json,
    Mask,
    MoveSeconds,
    Options,
    Ray,
    Report,
    Seed,
    Trust,
    Workers,
    assignments,
    describe_game,
    game_text,
    has_drawing,
    show,
    show_understood,
    tell,
    users_code_running,
    write_gif,
)
from marblegym.envs.support.blocks import as_markdown, as_text
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import require_new, write_file
from marblegym.envs.support.text import quote

if TYPE_CHECKING:
    from marblegym.agents.names import AgentLike
    from marblegym.envs.core.arrays import GameArray
    from marblegym.envs.core.rules import Rules
    from marblegym.training.evaluation.arena import Played
    from marblegym.training.evaluation.reports import Evaluation

Records = Annotated[Path | None, typer.Option(metavar="DIR", help="Save a record of each game here.")]
AgentName = Annotated[str, typer.Argument(help="A name from `marblegym list`, or a run folder.")]


@contextlib.contextmanager
def _reporting(report: Report, as_json: bool, text: str) -> Iterator[None]:
    """Name any agent that failed, show the report, let the caller save its files, and then fail too."""
    from marblegym.training.evaluation.arena import failure_text

    for failure in report["failures"]:
        tell(f"marblegym: {failure_text(failure)}")
    show(report, as_json, text)
    yield
    if report["failures"]:
        raise typer.Exit(FAILED)


def _show_what_was_drawn(
    rules: "Rules", settings: dict[str, Any], positions: "GameArray | None" = None
) -> None:
    if positions is not None:
        show_understood(rules, positions)
    elif has_drawing(settings):
        show_understood(rules, rules.start)


def _check_records_folder(folder: Path | None) -> None:
    if folder and (folder.is_file() or any(folder.glob("game-*.txt"))):
        raise UsageError(f"{folder} is a file or already holds game records; choose another folder")


def _write_records(folder: Path, rounds: list["Played"]) -> None:
    """If all rounds have the same starts, as in a match, the games of one start are numbered together."""
    import numpy as np

    from marblegym.envs.core.history import format_record

    games = [(row, played) for played in rounds for row in range(len(played.starts))]
    if all(np.array_equal(played.starts, rounds[0].starts) for played in rounds):
        games.sort(key=lambda game: game[0])
    for number, (row, played) in enumerate(games, 1):
        write_file(folder / f"game-{number:04d}.txt", format_record(played.record(row)))
    tell(f"Saved the records in {folder}")


def _evaluate_each(agents: Iterable[Any], evaluate_one: Callable[[Any], Report], as_json: bool) -> None:
    """An agent that is refused does not stop the others."""
    from marblegym.training.evaluation.arena import failure_text
    from marblegym.training.evaluation.reports import describe_evaluation

    reports = []
    faults = []
    for agent in agents:
        try:
            report = evaluate_one(agent)
        except UsageError as error:
            faults.append(f"{agent} is not evaluated: {error}")
        else:
            reports.append(report)
            faults += map(failure_text, report["failures"])
    for fault in faults:
        tell(f"marblegym: {fault}")
    show(reports, as_json, "\n\n".join(as_text(describe_evaluation(report)) for report in reports))
    if faults:
        raise typer.Exit(FAILED)


def evaluate(
    agent: AgentName,
    env: Env = None,
    opponent: Annotated[str | None, typer.Option(help="In a game for two. Default: random.")] = None,
    games: Annotated[int | None, typer.Option(help="Default: 1,000.")] = None,
    suite: Annotated[
        str | None, typer.Option(help="`exact` for a solved game, `unreachable`, `heldout` or `proven`.")
    ] = None,
    positions: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Your positions, or a data set.")
    ] = None,
    show_game: Annotated[
        bool, typer.Option("--show", help="Print one game: the first not won, if any.")
    ] = False,
    gif: Annotated[Path | None, typer.Option(metavar="FILE", help="Save that game as a GIF.")] = None,
    records: Records = None,
    options: Options = None,
    seed: Seed = 0,
    move_seconds: MoveSeconds = MOVE_SECONDS,
    trust: Trust = False,
    mask: Mask = False,
    as_json: Json = False,
) -> None:
    """Evaluate one agent, or each in a folder."""
    from marblegym.agents.by_game import solver_for
    from marblegym.agents.entrants import Loader, agents_in
    from marblegym.training.evaluation.evaluate import play_evaluation, telling_game
    from marblegym.training.evaluation.positions import is_data_set
    from marblegym.training.evaluation.reports import describe_evaluation

    _check_records_folder(records)
    require_new(gif)
    settings = assignments(options)
    loader = Loader(trust, mask, move_seconds)

    def evaluate_one(player: "AgentLike") -> "tuple[Evaluation, list[Played]]":
        with users_code_running():
            agents = loader.rivals([player] if opponent is None else [player, opponent])
            return play_evaluation(agents, env, games, seed, suite, positions, settings)

    if several := agents_in(agent, trust):
        if show_game or gif or records:
            raise UsageError(
                f"--show, --gif and --records are for one agent, and {agent} is a folder of them"
            )
        _evaluate_each(several, lambda player: evaluate_one(player)[0], as_json)
        return
    report, rounds = evaluate_one(agent)
    played = rounds[0]
    has_typed_positions = positions is not None and not is_data_set(positions)
    _show_what_was_drawn(played.rules, settings, played.starts if has_typed_positions else None)
    game = telling_game(report, played)
    printed: dict[str, Any] = dict(report)
    blocks = describe_evaluation(report)
    if show_game:
        printed["game"] = describe_game(game, solver_for(game.rules, build=suite is not None))
        blocks = [game_text(printed["game"]), *blocks]
    with _reporting(printed, as_json, as_text(blocks)):
        if records:
            _write_records(records, rounds)
        if gif:
            write_gif(gif, game)


def exploit(
    agent: AgentName,
    side: Annotated[str | None, typer.Option(help="The agent's side, such as geese or fox.")] = None,
    env: Env = None,
    position: Annotated[str | None, typer.Option(help="Begin here, and not at the start.")] = None,
    budget: Annotated[int, typer.Option(help="How many positions to ask the agent about.")] = 2_000_000,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the game that is found.")] = None,
    options: Options = None,
    seed: Seed = 0,
    trust: Trust = False,
    mask: Mask = False,
    as_json: Json = False,
) -> None:
    """Search for a way to beat an agent in a game for two, or prove that there is none."""
    from marblegym import training
    from marblegym.agents.entrants import Loader
    from marblegym.envs.core.registry import make_rules
    from marblegym.envs.text.positions import read_unfinished
    from marblegym.training.evaluation.reports import describe_exploit

    require_new(save)
    settings = assignments(options)
    with users_code_running():
        player = Loader(trust, mask).one(agent)
        report = training.exploit(
            player, side, env=env, position=position, budget=budget, seed=seed, options=settings
        )
    rules = make_rules(report["game"], report["rules"])
    start = None if position is None else read_unfinished(rules, position)
    _show_what_was_drawn(rules, settings, start)
    with _reporting(report, as_json, as_text(describe_exploit(report))):
        if save and report["record"]:
            write_file(save, report["record"])
            tell(f"Saved {save}")


def match(
    first: AgentName,
    second: AgentName,
    games: Annotated[int, typer.Option(help="An even number.")] = 2,
    env: Env = None,
    records: Records = None,
    options: Options = None,
    seed: Seed = 0,
    move_seconds: MoveSeconds = MOVE_SECONDS,
    trust: Trust = False,
    mask: Mask = False,
    as_json: Json = False,
) -> None:
    """Play a match for points. The first agent begins as the fox."""
    from marblegym.agents.entrants import Loader
    from marblegym.training.evaluation.duels import play_match
    from marblegym.training.evaluation.reports import describe_match

    _check_records_folder(records)
    settings = assignments(options)
    with users_code_running():
        players = Loader(trust, mask, move_seconds).rivals([first, second])
        report, rounds = play_match(players, games, env, seed, settings)
    _show_what_was_drawn(rounds[0].rules, settings)
    with _reporting(report, as_json, as_text(describe_match(report))):
        if records:
            _write_records(records, rounds)


def tournament(
    agents: Annotated[list[str], typer.Argument(help="Two or more agents, or a folder of them.")],
    games: Annotated[int, typer.Option(help="For each pair; an even number.")] = 100,
    env: Env = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save JSON, CSV and a plot here.")] = None,
    options: Options = None,
    seed: Seed = 0,
    workers: Workers = None,
    ray: Ray = None,
    move_seconds: MoveSeconds = MOVE_SECONDS,
    trust: Trust = False,
    mask: Mask = False,
    as_json: Json = False,
) -> None:
    """Rate agents in a round robin. One that hangs or crashes forfeits. This is no sandbox."""
    from marblegym.envs.core.registry import make_rules
    from marblegym.training.evaluation import tournaments
    from marblegym.training.evaluation.reports import describe_tournament

    if out:
        require_new(*(out / name for name in tournaments.FILES))
    settings = assignments(options)
    with users_code_running():
        report = tournaments.tournament(
            agents,
            games,
            env=env,
            seed=seed,
            options=settings,
            workers=workers,
            ray=ray,
            move_seconds=move_seconds,
            trust=trust,
            mask=mask,
        )
    _show_what_was_drawn(make_rules(report["game"], report["rules"]), settings)
    with _reporting(report, as_json, as_text(describe_tournament(report))):
        if out:
            tournaments.save_tournament(out, report)
            tell(f"Saved {out}")


def _group(text: str) -> dict[str, list[str]]:
    name, _, members = text.partition("=")
    if not (name.strip() and members.strip()):
        raise UsageError(f"a group looks like NAME=A,B,C, not {quote(text)}")
    return {name.strip(): [member.strip() for member in members.split(",") if member.strip()]}


def benchmark(
    agents: Annotated[
        list[str] | None, typer.Argument(help="Agents, sweeps, or folders that hold the seeds of one method.")
    ] = None,
    groups: Annotated[
        list[str] | None, typer.Option("--group", metavar="NAME=A,B,C", help="The seeds of one method.")
    ] = None,
    env: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: where each agent was trained.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save JSON, Markdown and a plot here.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A small protocol, for a first look.")] = False,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="PART", help="start, suites, exact, ladder or exploit.")
    ] = None,
    options: Options = None,
    seed: Seed = 0,
    workers: Workers = None,
    move_seconds: MoveSeconds = MOVE_SECONDS,
    trust: Trust = False,
    mask: Mask = False,
    as_json: Json = False,
) -> None:
    """Run the fixed protocol on agents, and compare methods across their seeds."""
    from marblegym import training
    from marblegym.training.evaluation.benchmark_report import describe_benchmark

    methods: list[Any] = [*map(_group, groups or ()), *(agents or ())]
    with users_code_running():
        report = training.benchmark(
            methods,
            env,
            out=out,
            quick=quick,
            skip=skip or (),
            seed=seed,
            options=assignments(options),
            workers=workers,
            move_seconds=move_seconds,
            trust=trust,
            mask=mask,
        )
    with _reporting(report, as_json, as_markdown(describe_benchmark(report))):
        if out:
            tell(f"Saved {out}")
