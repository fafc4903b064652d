"""`evaluate`: one agent's games, as the plain dict that `marblegym eval --json` prints.

This module chooses the task, and lists which game has which report and suites. The games are played in
solitaire.py, fox_and_geese.py, duels.py for any other game for two, and exact.py for the suite `exact`.
"""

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
from marblegym.training.evaluation.arena import MAX_PLAYED, Played, failures, forfeit_logs_of, warn_of
from marblegym.training.evaluation.duels import evaluate_duel
from marblegym.training.evaluation.exact import EXACT, ExactSuite, candidates, evaluate_exact, exact_suite
from marblegym.training.evaluation.fox_and_geese import evaluate_fox_and_geese, proven
from marblegym.training.evaluation.positions import Suite, stored_rules
from marblegym.training.evaluation.reports import Evaluation, describe_evaluation
from marblegym.training.evaluation.solitaire import evaluate_solitaire, heldout, unreachable, validation
from marblegym.training.evaluation.task import Request, Task, choose_task, common_task, refuse_other_rules

FORMAT_VERSION = 1

# It returns a game's own part of the report, and the games that were played for it.
GameEvaluation = Callable[[Task, Request], tuple[Evaluation, list[Played]]]
_EVALUATIONS: dict[type[Rules], GameEvaluation] = {
    Solitaire: evaluate_solitaire,
    FoxAndGeese: evaluate_fox_and_geese,
}
# By name, each stored suite's game and the function that reads it.
SUITES: dict[str, tuple[type[Rules], Callable[[], Suite]]] = {
    "unreachable": (Solitaire, unreachable),
    "heldout": (Solitaire, heldout),
    "proven": (FoxAndGeese, proven),
}


# What each game has


def evaluation_for(rules: Rules) -> GameEvaluation:
    return _EVALUATIONS.get(type(rules), evaluate_duel)


def suites_of(rules: Rules) -> list[Suite]:
    """The stored suites that training must keep away from in this game. They share one `canonical_key`."""
    if isinstance(rules, Solitaire) and rules.is_centre_game:
        return [heldout(), unreachable(), validation()]
    if isinstance(rules, FoxAndGeese):
        return [proven()]
    return []


def _may_have_exact(rules: Rules) -> bool:
    """The printed Fox and Geese is solved only in part."""
    return not isinstance(rules, FoxAndGeese)


def counted_in(rules: Rules) -> list[Suite]:
    """The suites for which a run counts the positions that it meets."""
    suites = suites_of(rules)
    if _may_have_exact(rules):
        suites.append(candidates(rules))
    return suites


def suite_for_exact(rules: Rules) -> ExactSuite:
    if not _may_have_exact(rules):
        raise UsageError(
            f"the suite exact needs a solved game, and the oracle knows only part of {rules.title}; "
            "use the suite proven"
        )
    return exact_suite(rules)


def load_suite(name: str, game: Game | None = None) -> Suite:
    """One of the suites that `evaluate` and `benchmark` use.

    Args:
        name: "unreachable" or "heldout" for solitaire, "proven" for Fox and Geese, or "exact".
        game: for "exact", a solved game from `load_game`; by default, the centre game on `cross33`.

    Returns:
        An object with the positions as `states`, its `version`, and the test `contains`.
    """
    if game is not None and not isinstance(game, Game):
        raise WrongTypeError(f"load_suite takes a game from load_game, not {quote(game)}")
    one_of("suite", name, [*SUITES, EXACT])
    if name == EXACT:
        if game is None:
            return suite_for_exact(Solitaire())
        rules, _ = unwrap(game.start(0))
        return suite_for_exact(rules)
    if game is not None:
        raise UsageError(f"the suite {name} has its own game; only exact takes one")
    _, read_suite = SUITES[name]
    return read_suite()


# Evaluating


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
    makes a legal move, `UsageError` is raised. `match`, `exploit` and `benchmark` do the same.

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
    given = [agent] if opponent is None else [agent, opponent]
    agents = Loader(move_seconds=move_seconds).rivals(given)
    report, _ = play_evaluation(agents, env, games, seed, suite, positions, options)
    warn_of(report["failures"])
    return displayed(report, describe_evaluation)


def play_evaluation(
    agents: Sequence[Agent],
    env: str | None,
    games: int | None,
    seed: int,
    suite: str | None,
    positions: PathLike | None,
    options: Mapping[str, Any] | None,
) -> tuple[Evaluation, list[Played]]:
    """The report on the first agent, and the games behind it. A second agent is its opponent."""
    agent = agents[0]
    opponent = agents[1] if len(agents) > 1 else None
    options = options or {}
    if suite == EXACT:
        if opponent is not None or games is not None or positions is not None:
            raise UsageError("the suite exact fixes the positions and the opponent, so give no others")
        task = choose_task(agent, env, options)
        _refuse_options_beside_exact(task, options)
        figures, game_sets = evaluate_exact(task.agent, suite_for_exact(task.rules), task.sides, seed)
    else:
        if games is not None:
            games = whole_number("games", games, 1, MAX_PLAYED)
        stored_suite = None if suite is None else load_suite(suite)
        request = Request(seed, games, opponent, stored_suite, positions)
        task = _task_of_request(agent, env, options, request)
        _check_request(task, options, request)
        request = request._replace(opponent=_choose_opponent(task, options, request))
        figures, game_sets = evaluation_for(task.rules)(task, request)
    report: Evaluation = {"version": FORMAT_VERSION, "agent": agent.name, "env": task.env, "seed": seed}
    report.update(figures)
    report["failures"] = failures(forfeit_logs_of(game_sets))
    return report, game_sets


def _refuse_options_beside_exact(task: Task, options: Mapping[str, Any]) -> None:
    settings = options_of(task.rules.settings_type)
    for name in options:
        role = task.simulator.accepted_options()[name].role
        # A start that is part of the rules, such as solitaire's empty hole, does decide the suite.
        draws_starts = role in ("start", "subset") and name not in settings
        if draws_starts or role == "limit":
            raise UsageError(f"the option {name} would have no effect, because the suite exact is fixed")


def _task_of_request(agent: Agent, env: str | None, options: Mapping[str, Any], request: Request) -> Task:
    """An agent that learnt no task plays its opponent's game, or else that of the data set or the suite."""
    opponent = request.opponent
    suite_game = type(request.suite.rules) if request.suite else None
    data_set_rules = None if request.positions is None else stored_rules(request.positions)
    if env or agent.training_task():
        return choose_task(agent, env, options, game=suite_game)
    if opponent is not None and opponent.training_task():
        common = common_task([opponent], None, options)
        return choose_task(agent, common.env, common.options)
    if data_set_rules:
        return choose_task(agent, data_set_rules.env_id, {**data_set_rules.settings, **options})
    players = None if opponent is None else 2
    return choose_task(agent, None, options, players, suite_game)


def _check_request(task: Task, options: Mapping[str, Any], request: Request) -> None:
    suite = request.suite
    if suite and type(task.rules) is not type(suite.rules):
        raise UsageError(f"the suite {suite.name} is for {suite.rules.title}, not {task.rules.title}")
    if suite or request.positions:
        for name in options:
            if task.simulator.accepted_options()[name].role == "start":
                raise UsageError(f"the option {name} would have no effect, because the positions are given")


def _choose_opponent(task: Task, options: Mapping[str, Any], request: Request) -> Agent | None:
    """The one that is named, or else that of a user's id, unless a suite has its own."""
    opponent = request.opponent
    if opponent is None and task.opponent is not None and request.suite is None:
        opponent = load_agent(task.opponent)
    if opponent is not None and len(task.rules.players) == 2:
        refuse_other_rules(opponent, task.rules, options)
    return opponent


def telling_game(report: Evaluation, played: Played) -> History:
    """The first game that the agent did not win, or else the first."""
    seat = played.rules.players.index(report["task"]["sides"][0])
    is_won = played.rules.winners(played.finals) == seat
    return played.game(int(is_won.argmin()))
