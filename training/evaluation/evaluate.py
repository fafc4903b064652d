"""Judging one agent. The result is a plain dict, the same that `marblegym eval --json` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

from marblegym.agents.core.actor import Actor
from marblegym.agents.entrants import Loader
from marblegym.agents.names import AgentLike, load_actor
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike
from marblegym.envs.support.text import whole_number
from marblegym.envs.text.history import History
from marblegym.training.evaluation import exact_judge
from marblegym.training.evaluation.by_game import judge_of, load_suite, suite_for_exact
from marblegym.training.evaluation.common.arena import MAX_PLAYED, Played, conduct_in
from marblegym.training.evaluation.common.conduct import failures, warn_of
from marblegym.training.evaluation.common.given_positions import stored_rules
from marblegym.training.evaluation.common.report_text import describe_evaluation
from marblegym.training.evaluation.common.reports import Evaluation
from marblegym.training.evaluation.common.subject import (
    Request,
    Subject,
    host_of,
    refuse_other_task,
    subject_for,
)
from marblegym.training.evaluation.exact_suite import EXACT

FORMAT_VERSION = 1


def _subject_among(
    agents: Sequence[Actor], env: str | None, options: Mapping[str, Any] | None, game: type[Rules] | None
) -> Subject:
    """An agent that learnt no task is judged in its opponent's game."""
    player, *rivals = agents
    if env or not rivals or player.task():
        return subject_for(player, env, options, game=game)
    if rivals[0].task() is None:
        return subject_for(player, None, options, players=2, game=game)
    host = host_of(rivals, None, options)
    return subject_for(player, host.env, host.options)


def _play_exact(
    player: Actor, env: str | None, seed: int, options: Mapping[str, Any]
) -> tuple[Subject, Evaluation, list[Played]]:
    subject = subject_for(player, env, options)
    for name in options:
        role = subject.simulator.accepted_options()[name].role
        # A start that is part of the rules, such as solitaire's empty hole, does decide the suite.
        draws_starts = role in ("start", "subset") and name not in options_of(subject.rules.settings_type)
        if draws_starts or role == "limit":
            raise UsageError(f"the option {name} would have no effect, because the suite exact is fixed")
    report, rounds = exact_judge.judge(subject.agent, suite_for_exact(subject.rules), subject.sides, seed)
    return subject, report, rounds


def _play_request(
    agents: Sequence[Actor], env: str | None, options: Mapping[str, Any], request: Request
) -> tuple[Subject, Evaluation, list[Played]]:
    fixed, positions = request.suite, request.positions
    game = type(fixed.rules) if fixed else None
    stored = None if positions is None else stored_rules(positions)
    if stored and not env and not any(agent.task() for agent in agents):
        subject = subject_for(agents[0], stored.env_id, {**stored.settings, **options})
    else:
        subject = _subject_among(agents, env, options, game)
    if fixed and type(subject.rules) is not game:
        raise UsageError(f"the suite {fixed.name} is for {fixed.rules.title}, not {subject.rules.title}")
    for name in options if fixed or positions else ():
        if subject.simulator.accepted_options()[name].role == "start":
            raise UsageError(f"the option {name} would have no effect, because the positions are given")
    opponent = request.opponent
    if opponent is None and subject.opponent is not None and fixed is None:
        opponent = load_actor(subject.opponent)
    if opponent is not None and len(subject.rules.players) == 2:
        refuse_other_task(opponent, subject.rules, options)
    report, rounds = judge_of(subject.rules)(subject, request._replace(opponent=opponent))
    return subject, report, rounds


def play_evaluation(
    agents: Sequence[Actor],
    env: str | None,
    games: int | None,
    seed: int,
    suite: str | None,
    positions: PathLike | None,
    options: Mapping[str, Any] | None,
) -> tuple[Evaluation, list[Played]]:
    """The report on the first agent, and the games behind it. A second is its opponent."""
    player, *rivals = agents
    if suite == EXACT:
        if rivals or games is not None or positions is not None:
            raise UsageError("the suite exact fixes the positions and the opponent, so give no others")
        subject, report, rounds = _play_exact(player, env, seed, options or {})
    else:
        count = None if games is None else whole_number("games", games, 1, MAX_PLAYED)
        fixed = None if suite is None else load_suite(suite)
        request = Request(seed, count, rivals[0] if rivals else None, fixed, positions)
        subject, report, rounds = _play_request(agents, env, options or {}, request)
    head: Evaluation = {"version": FORMAT_VERSION, "agent": player.name, "env": subject.env, "seed": seed}
    return {**head, **report, "failures": failures(conduct_in(rounds))}, rounds


def telling_game(report: Evaluation, played: Played) -> History:
    """The first game that the agent did not win, or else the first."""
    players = played.rules.players
    side = players.index(report["task"]["sides"][0])
    return played.game(int((played.rules.winners(played.finals) == side).argmin()))


def evaluate(
    agent: AgentLike,
    env: str | None = None,
    *,
    opponent: AgentLike | None = None,
    games: int | None = None,
    seed: int = 0,
    suite: str | None = None,
    positions: PathLike | None = None,
    options: Mapping[str, Any] | None = None,
    move_seconds: float | None = None,
) -> Evaluation:
    """Let an agent play, and report on its games.

    An agent that raises or plays illegally forfeits that game, with a `BrokenAgentWarning`. If it never
    makes a legal move, `UsageError` is raised. The other ways of judging an agent do the same.

    Args:
        agent: an `Agent`, or anything that `load` takes.
        env: an env id; by default, where the agent was trained. A network that fits several games needs it.
        opponent: for a game for two; by default the one that the id sets, or else "random".
        games: how many; by default 1,000.
        seed: for the starts and the agents' random choices.
        suite: fixed starts in place of `games`: "exact" for any solved game, "unreachable" or "heldout"
            for solitaire, or "proven" for Fox and Geese.
        positions: a file of positions, or a data set, in place of `games`.
        options: the env's options.
        move_seconds: run a user's code or file in a process of its own, with this limit for one position.

    Returns:
        A dict: `perfect`, `grades` and `blunders` for solitaire, `score` and `sides` for a game for two,
        `accuracy`, `converted` and `by_side` for "exact", or the conversions by side in `proven`.
    """
    agents = Loader(move_seconds=move_seconds).rivals([agent] if opponent is None else [agent, opponent])
    report = play_evaluation(agents, env, games, seed, suite, positions, options)[0]
    warn_of(report["failures"])
    return displayed(report, describe_evaluation)
