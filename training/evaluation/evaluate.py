"""Judging one agent. The result is a plain dict, the same that `marblegym eval --json` prints."""

from collections.abc import Mapping
from typing import Any

from marblegym.agents.actor import Actor
from marblegym.agents.names import AgentLike, load_rivals
from marblegym.envs.ids import full_id, make_simulator, rules_of, simulator_for
from marblegym.envs.records.history import History
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.registry import GAMES
from marblegym.envs.rules.settings import options_of
from marblegym.envs.rules.text import one_of, whole_number
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike
from marblegym.envs.support.lazy import resolve
from marblegym.training.by_game import parts_for
from marblegym.training.evaluation.arena import MAX_GAMES, Played, conduct_in
from marblegym.training.evaluation.conduct import failures, warn_of
from marblegym.training.evaluation.request import Request
from marblegym.training.evaluation.suites import suite_games
from marblegym.training.reports import Evaluation

FORMAT_VERSION = 1


def home_env(agent: Actor, has_opponent: bool, suite: str | None) -> tuple[str, dict[str, Any]]:
    """Where an agent is judged unless the user says otherwise."""
    if home := agent.home():
        return home.env, dict(home.settings)
    if suite is not None:
        return GAMES[suite_games()[suite]].env_id, {}
    seats = 2 if has_opponent else 1
    fitting = (game for game in GAMES.values() if len(game.players) == seats)
    return (GAMES[agent.game] if agent.game else next(fitting)).env_id, {}


def with_options(env_id: str, settings: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """An agent's own settings under the user's options. A start among those replaces the agent's."""
    starts = {
        name for name, option in simulator_for(env_id)[0].accepted_options().items() if option.role == "start"
    }
    replaced = starts if starts & options.keys() else ()
    return {name: value for name, value in settings.items() if name not in replaced} | dict(options)


def refuse_other_task(agent: Actor, rules: Rules, options: Mapping[str, Any]) -> None:
    """A network may fit rules that it never learnt. It is judged on those only if the options ask for it."""
    if (home := agent.home()) and home.settings and any(agent.plays(rules, side) for side in rules.players):
        learnt = rules_of(home.env, home.settings)
        for name, option in options_of(learnt.settings_type).items():
            own, asked = learnt.settings.get(name), rules.settings.get(name)
            if option.role == "rule" and name not in options and own != asked:
                raise UsageError(
                    f"{agent.name} was trained with {name} {own}, not {asked}; "
                    f"name no env to judge it on its own task, or give the option {name}"
                )


def play_evaluation(
    agent: Actor,
    env: str | None,
    opponent: Actor | None,
    *,
    games: int | None,
    seed: int,
    suite: str | None,
    positions: PathLike | None,
    options: Mapping[str, Any],
    side: str | None = None,
) -> tuple[Evaluation, list[Played]]:
    """The report, and the games behind it. `side` leaves out the env's other sides.

    The report still lacks its `failures`: see `with_failures`.
    """
    suite = suite if suite is None else one_of("suite", suite, suite_games())
    env_id, settings = (full_id(env), {}) if env else home_env(agent, opponent is not None, suite)
    settings = with_options(env_id, settings, options)
    for name in options if suite or positions else ():
        if (option := simulator_for(env_id)[0].accepted_options().get(name)) and option.role == "start":
            raise UsageError(f"the option {name} would have no effect, because the positions are given")
    count = None if games is None else whole_number("games", games, 1, MAX_GAMES)
    simulator = make_simulator(env_id, 1, settings)
    refuse_other_task(agent, simulator.rules, options)
    if suite is not None and suite_games()[suite] != simulator.rules.name:
        raise UsageError(
            f"the suite {suite} is for {GAMES[suite_games()[suite]].title}, not {simulator.rules.title}"
        )
    if side in simulator.controlled:
        simulator.controlled = (side,)
    agent, opponent = agent.seeing(simulator.observation), opponent and opponent.seeing(simulator.observation)
    request = Request(agent, opponent, env_id, settings, simulator, count, seed, suite, positions)
    report, rounds = resolve(parts_for(simulator.rules.name).judge)(request)
    head: Evaluation = {"version": FORMAT_VERSION, "agent": agent.name, "env": env_id, "seed": seed}
    return {**head, **report}, rounds


def with_failures(report: Evaluation, rounds: list[Played]) -> Evaluation:
    return {**report, "failures": failures(conduct_in(rounds))}


def telling_game(report: Evaluation, played: Played) -> History:
    """The first game that the agent did not win, or else the first."""
    players = played.rules.players
    side = players.index(next(iter(report.get("sides") or report.get("proven") or players)))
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
) -> Evaluation:
    """Let an agent play, and report on its games.

    An agent that raises or plays illegally forfeits that game, with a `BrokenAgentWarning`. If it never
    makes a legal move, `UsageError` is raised. The other ways of judging an agent do the same.

    Args:
        agent: an `Agent`, or anything that `load` takes.
        env: an env id; by default, where the agent was trained.
        opponent: for Fox and Geese; by default "random".
        games: how many; by default 1,000.
        seed: for the starts and the agents' random choices.
        suite: fixed starts in place of `games`: "unreachable" or "heldout" for solitaire, or "proven".
        positions: a file of solitaire positions, in place of `games`.
        options: the env's options.

    Returns:
        A dict: `perfect`, `grades` and `blunders` for solitaire, `score` and `sides` for a game for two,
        or the conversions by side in `proven`.
    """
    player, *rivals = load_rivals([agent] if opponent is None else [agent, opponent])
    report, rounds = play_evaluation(
        player,
        env,
        rivals[0] if rivals else None,
        games=games,
        seed=seed,
        suite=suite,
        positions=positions,
        options=options or {},
    )
    report = with_failures(report, rounds)
    warn_of(report["failures"])
    return report
