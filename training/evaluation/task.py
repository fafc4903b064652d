"""Which env, options and sides an agent is evaluated in. Every report has its task chosen here.

An env that the user names comes first, then the task that the agent was trained on, and then a default game.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from marblegym.agents.baselines import Random
from marblegym.agents.core.agent import Agent
from marblegym.agents.core.evaluator import TrainingTask
from marblegym.agents.names import AgentLike
from marblegym.agents.networks.tasks import FittedTask, shared_task
from marblegym.envs.core.registry import full_id, known_games, simulator_for
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.ids import make_simulator, portable_task, rules_of
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike
from marblegym.envs.support.text import counted
from marblegym.training.evaluation.positions import Suite

OPENING_TURNS = 4
DEFAULT_GAMES = 1000


class Task(NamedTuple):
    """An agent, with the env and the sides that it is to play."""

    agent: Agent
    env: str  # as reports name it; it may be a user's id, which a worker process lacks
    options: dict[str, Any]  # with those that the id sets
    simulator: Simulator  # of one game, with those options
    sides: list[str]  # those of the env that the agent plays; if none, all, so that its `check` says why
    opponent: AgentLike | None = None  # the one that a user's id sets

    @property
    def rules(self) -> Rules:
        return self.simulator.rules

    @property
    def opening_turns(self) -> int:
        return int(self.options.get("opening_turns", OPENING_TURNS))


class Request(NamedTuple):
    """The arguments of `evaluate` that choose which games of a task are played."""

    seed: int
    games: int | None = None
    opponent: Agent | None = None
    suite: Suite | None = None
    positions: PathLike | None = None


def choose_task(
    agent: Agent,
    env: str | None,
    options: Mapping[str, Any] | None,
    players: int | None = None,
    game: type[Rules] | None = None,
) -> Task:
    """The env that is named, or else the agent's training task, or else `game` or the default game.

    With `players`, it must be a game for so many. A network that fits several games and names none is
    refused without an env.
    """
    base = TrainingTask(full_id(env), {}) if env else _default_task(agent, players, game)
    options = dict(options or {})
    if "opponent" in options:
        raise UsageError("name the opponent as an argument of its own, not among the env's options")
    simulator_type, _ = simulator_for(base.env)
    start_options = {
        name for name, option in simulator_type.accepted_options().items() if option.role == "start"
    }
    inherited = dict(base.options)
    if start_options & options.keys():  # the user's starts replace those of the agent's training
        inherited = {name: value for name, value in inherited.items() if name not in start_options}
    task = _make_task(agent, base.env, inherited | options)
    if players and len(task.rules.players) != players:
        raise UsageError(f"this takes a game for {counted(players, 'player')}, not {task.rules.title}")
    refuse_other_rules(task.agent, task.rules, options)
    return task


def _default_task(agent: Agent, players: int | None, game: type[Rules] | None) -> TrainingTask:
    def has_the_players(kind: type[Rules]) -> bool:
        return players is None or len(kind.players) == players

    trained_on = agent.training_task()
    if trained_on:
        simulator_type, _ = simulator_for(trained_on.env)
        if has_the_players(simulator_type.rules_type):
            return trained_on
    preferred = [game, agent.game, *known_games().values()]
    chosen = next(kind for kind in preferred if kind and has_the_players(kind))
    return TrainingTask(chosen.env_id, {})


def _make_task(agent: Agent, env_id: str, options: dict[str, Any]) -> Task:
    base_id, options = portable_task(env_id, options)
    opponent = options.pop("opponent", None)
    simulator = make_simulator(base_id, 1, options)
    agent = agent.with_observation(simulator.observation)
    sides = [side for side in simulator.controlled if agent.plays(simulator.rules, side)]
    return Task(agent, env_id, options, simulator, sides or list(simulator.controlled), opponent)


def refuse_other_rules(agent: Agent, rules: Rules, options: Mapping[str, Any]) -> None:
    """A network may fit rules that it never learnt. It plays by those only if the options ask for it."""
    for part in agent.parts:
        refuse_other_rules(part, rules, options)
    if agent.parts or not any(agent.plays(rules, side) for side in rules.players):
        return
    try:
        trained_on = agent.training_task()
    except UsageError:  # it fits several games
        return
    if trained_on is None or isinstance(trained_on, FittedTask):  # it does not say what it learnt
        return
    learnt_rules = rules_of(trained_on.env, trained_on.options)
    for name, option in options_of(learnt_rules.settings_type).items():
        learnt = learnt_rules.identity.get(name)
        asked = rules.identity.get(name)
        if option.role == "rule" and name not in options and learnt != asked:
            raise UsageError(
                f"{agent.name} was trained with {name} {learnt}, not {asked}; "
                f"name no env to evaluate it on its own task, or give the option {name}"
            )


def common_task(agents: Sequence[Agent], env: str | None, options: Mapping[str, Any] | None) -> Task:
    """The game for two in which agents meet: the env, or else the one that those who learnt any have learnt.

    Its agent is only a placeholder, so one that cannot play the game stops no other. See `enter_task`.
    """
    if env is None:
        shared = shared_task({agent.name: agent.training_task() for agent in agents}, options)
        if shared:
            env = shared.env
            options = {**shared.options, **(options or {})}
    return choose_task(Random(), env, options, players=2)


def enter_task(common: Task, agent: Agent, options: Mapping[str, Any] | None) -> Task:
    """The game of `common_task`, with this agent on both sides. Raises if it cannot play them."""
    rules = common.rules
    simulator_type, _ = simulator_for(rules.env_id)
    accepted = simulator_type.accepted_options()
    env_options = {name: value for name, value in common.options.items() if name in accepted}
    task = _make_task(agent, rules.env_id, {**rules.settings, **env_options})
    task.agent.check(rules)
    refuse_other_rules(task.agent, rules, options or {})
    return task
