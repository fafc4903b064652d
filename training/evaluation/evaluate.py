"""Evaluating one agent. The result is a plain dict, the same that `marblegym eval --json` prints."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from marblegym.agents.core.agent import Agent
from marblegym.agents.entrants import Loader
from marblegym.agents.names import AgentLike, load_agent
from marblegym.envs.adapters.states import Game, unwrap
from marblegym.envs.core.history import History
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.files import PathLike
from marblegym.envs.support.text import one_of, quote, whole_number
from marblegym.training.evaluation import duels, exact
from marblegym.training.evaluation import fox_and_geese as fox_and_geese
from marblegym.training.evaluation import solitaire as solitaire
from marblegym.training.evaluation.arena import MAX_PLAYED, Played, failures, forfeit_log_in, warn_of
from marblegym.training.evaluation.exact import EXACT, ExactSuite, candidates, exact_suite
from marblegym.training.evaluation.fox_and_geese import proven
from marblegym.training.evaluation.positions import Suite, stored_rules
from marblegym.training.evaluation.reports import Evaluation, describe_evaluation
from marblegym.training.evaluation.solitaire import heldout, unreachable, validation
from marblegym.training.evaluation.task import Request, Task, choose_task, host_of, refuse_other_task

EvaluateTask = Callable[[Task, Request], tuple[Evaluation, list[Played]]]
_JUDGES: dict[type[Rules], EvaluateTask] = {
    Solitaire: solitaire.evaluate_task,
    FoxAndGeese: fox_and_geese.evaluate_task,
}
SUITES: dict[str, tuple[type[Rules], Callable[[], Suite]]] = {
    "unreachable": (Solitaire, unreachable),
    "heldout": (Solitaire, heldout),
    "proven": (FoxAndGeese, proven),
}


def evaluation_for(rules: Rules) -> EvaluateTask:
    return _JUDGES.get(type(rules), duels.evaluate_task)


def suites_of(rules: Rules) -> list[Suite]:
    """The stored suites that may grade an agent in this game. They share one `canonical_key`."""
    if isinstance(rules, Solitaire):
        return [heldout(), unreachable(), validation()] if rules.is_centre_game else []
    return [proven()] if isinstance(rules, FoxAndGeese) else []


def counted_in(rules: Rules) -> list[Suite]:
    """All whose positions training counts. The printed Fox and Geese is not solved, so it has no `exact`."""
    return suites_of(rules) if isinstance(rules, FoxAndGeese) else [*suites_of(rules), candidates(rules)]


def suite_for_exact(rules: Rules) -> ExactSuite:
    if isinstance(rules, FoxAndGeese):
        raise UsageError(
            f"the suite exact needs a solved game, and the oracle knows only part of {rules.title}; "
            "use the suite proven"
        )
    return exact_suite(rules)


def load_suite(name: str, game: Game | None = None) -> Suite:
    """One of the suites on which `evaluate` and `benchmark` judge agents.

    Args:
        name: "unreachable" or "heldout" for solitaire, "proven" for Fox and Geese, or "exact".
        game: for "exact", a solved game from `load_game`; by default, the centre game on `cross33`.

    Returns:
        An object with the positions as `states`, its `version`, and the test `contains`.
    """
    if game is not None and not isinstance(game, Game):
        raise WrongTypeError(f"load_suite takes a game from load_game, not {quote(game)}")
    if one_of("suite", name, [*SUITES, EXACT]) == EXACT:
        return suite_for_exact(Solitaire() if game is None else unwrap(game.start(0))[0])
    if game is not None:
        raise UsageError(f"the suite {name} has its own game; only exact takes one")
    return SUITES[name][1]()


# Judging one agent. The result is a plain dict, the same that `marblegym eval --json` prints.


FORMAT_VERSION = 1


def _task_among(
    agents: Sequence[Agent], env: str | None, options: Mapping[str, Any] | None, game: type[Rules] | None
) -> Task:
    """An agent that learnt no task is judged in its opponent's game."""
    player, *rivals = agents
    if env or not rivals or player.training_task():
        return choose_task(player, env, options, game=game)
    if rivals[0].training_task() is None:
        return choose_task(player, None, options, players=2, game=game)
    host = host_of(rivals, None, options)
    return choose_task(player, host.env, host.options)


def _play_exact(
    player: Agent, env: str | None, seed: int, options: Mapping[str, Any]
) -> tuple[Task, Evaluation, list[Played]]:
    task = choose_task(player, env, options)
    for name in options:
        role = task.simulator.accepted_options()[name].role
        # A start that is part of the rules, such as solitaire's empty hole, does decide the suite.
        draws_starts = role in ("start", "subset") and name not in options_of(task.rules.settings_type)
        if draws_starts or role == "limit":
            raise UsageError(f"the option {name} would have no effect, because the suite exact is fixed")
    report, rounds = exact.evaluate_task(task.agent, suite_for_exact(task.rules), task.sides, seed)
    return task, report, rounds


def _play_request(
    agents: Sequence[Agent], env: str | None, options: Mapping[str, Any], request: Request
) -> tuple[Task, Evaluation, list[Played]]:
    fixed, positions = request.suite, request.positions
    game = type(fixed.rules) if fixed else None
    stored = None if positions is None else stored_rules(positions)
    if stored and not env and not any(agent.training_task() for agent in agents):
        task = choose_task(agents[0], stored.env_id, {**stored.settings, **options})
    else:
        task = _task_among(agents, env, options, game)
    if fixed and type(task.rules) is not game:
        raise UsageError(f"the suite {fixed.name} is for {fixed.rules.title}, not {task.rules.title}")
    for name in options if fixed or positions else ():
        if task.simulator.accepted_options()[name].role == "start":
            raise UsageError(f"the option {name} would have no effect, because the positions are given")
    opponent = request.opponent
    if opponent is None and task.opponent is not None and fixed is None:
        opponent = load_agent(task.opponent)
    if opponent is not None and len(task.rules.players) == 2:
        refuse_other_task(opponent, task.rules, options)
    report, rounds = evaluation_for(task.rules)(task, request._replace(opponent=opponent))
    return task, report, rounds


def play_evaluation(
    agents: Sequence[Agent],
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
        task, report, rounds = _play_exact(player, env, seed, options or {})
    else:
        count = None if games is None else whole_number("games", games, 1, MAX_PLAYED)
        fixed = None if suite is None else load_suite(suite)
        request = Request(seed, count, rivals[0] if rivals else None, fixed, positions)
        task, report, rounds = _play_request(agents, env, options or {}, request)
    head: Evaluation = {"version": FORMAT_VERSION, "agent": player.name, "env": task.env, "seed": seed}
    return {**head, **report, "failures": failures(forfeit_log_in(rounds))}, rounds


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
