"""`eval`, `exploit`, `match` and `tournament`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from marblegym.cli import game_reports, reports
from marblegym.cli.common import (
    MOVE_SECONDS,
    Env,
    Json,
    Mask,
    MoveSeconds,
    Options,
    Ray,
    Seed,
    Trust,
    Workers,
    assignments,
    show_understood,
    tell,
    users_code_running,
)
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import require_new, write_file
from marblegym.training.evaluation.common.report_text import (
    describe_evaluation,
    describe_exploit,
    describe_match,
    describe_tournament,
)

if TYPE_CHECKING:
    from marblegym.agents.names import AgentLike
    from marblegym.envs.core.arrays import Games
    from marblegym.envs.core.rules import Rules
    from marblegym.training.evaluation.common.arena import Played
    from marblegym.training.evaluation.common.reports import Evaluation

Records = Annotated[Path | None, typer.Option(metavar="DIR", help="Save a record of each game here.")]
AgentName = Annotated[str, typer.Argument(help="A name from `marblegym list`, or a run folder.")]


def _show_what_was_drawn(rules: "Rules", settings: dict[str, Any], positions: "Games | None" = None) -> None:
    """A board, a layout or positions that the user drew may have been misread. Names cannot be."""
    texts = (settings.get(name) for name in ("board", "layout", "start"))
    if positions is not None or any(isinstance(text, str) and not text.isidentifier() for text in texts):
        show_understood(rules, rules.start if positions is None else positions)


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
    """Judge one agent, or each in a folder."""
    from marblegym.agents.by_game import expert_for
    from marblegym.agents.entrants import Loader, agents_in
    from marblegym.training.evaluation.common.given_positions import is_data_set
    from marblegym.training.evaluation.evaluate import play_evaluation, telling_game

    reports.check_records_folder(records)
    require_new(gif)
    settings, loader = assignments(options), Loader(trust, mask, move_seconds)

    def judge(player: "AgentLike") -> "tuple[Evaluation, list[Played]]":
        with users_code_running():
            agents = loader.rivals([player] if opponent is None else [player, opponent])
            return play_evaluation(agents, env, games, seed, suite, positions, settings)

    if several := agents_in(agent, trust):
        if show_game or gif or records:
            raise UsageError(
                f"--show, --gif and --records are for one agent, and {agent} is a folder of them"
            )
        reports.show_each(several, lambda player: judge(player)[0], as_json)
        return
    report, rounds = judge(agent)
    _show_what_was_drawn(
        rounds[0].rules, settings, rounds[0].starts if positions and not is_data_set(positions) else None
    )
    game = telling_game(report, rounds[0])
    shown = (
        {"game": game_reports.describe_game(game, expert_for(game.rules, build=suite is not None))}
        if show_game
        else {}
    )
    lines = [*map(game_reports.game_text, shown.values()), *describe_evaluation(report)]
    with reports.showing({**report, **shown}, as_json, lambda _: lines):
        if records:
            reports.write_records(records, rounds)
        if gif:
            game_reports.write_gif(gif, game)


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
    from marblegym.envs.text.positions import make_rules, read_unfinished

    require_new(save)
    settings = assignments(options)
    with users_code_running():
        player = Loader(trust, mask).one(agent)
        report = training.exploit(
            player, side, env=env, position=position, budget=budget, seed=seed, options=settings
        )
    rules = make_rules(report["game"], report["rules"])
    _show_what_was_drawn(rules, settings, None if position is None else read_unfinished(rules, position))
    with reports.showing(report, as_json, describe_exploit):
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
    from marblegym.training.evaluation.matches import play_match

    reports.check_records_folder(records)
    settings = assignments(options)
    with users_code_running():
        players = Loader(trust, mask, move_seconds).rivals([first, second])
        report, rounds = play_match(players, games, env, seed, settings)
    _show_what_was_drawn(rounds[0].rules, settings)
    with reports.showing(report, as_json, describe_match):
        if records:
            reports.write_records(records, rounds)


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
    from marblegym.envs.text.positions import make_rules
    from marblegym.training.evaluation import tournaments

    require_new(*(out / name for name in tournaments.FILES if out))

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
    with reports.showing(report, as_json, describe_tournament):
        if out:
            tournaments.save_tournament(out, report)
            tell(f"Saved {out}")
