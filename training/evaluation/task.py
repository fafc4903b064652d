"""An agent with the task that it is evaluated in, and the suites of positions that it may be asked."""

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

# An agent with the game that it is judged in. Every report chooses that game here.


OPENING_TURNS = 4


class Task(NamedTuple):
    agent: Agent
    env: str  # as reports name it; it may be a user's id, which a worker process lacks
    options: dict[str, Any]  # with those that the id sets
    simulator: Simulator  # of one game, with those options
    sides: list[str]  # those of the env that the agent plays; if none, all, so that its `check` says why
    opponent: AgentLike | None = None  # that of a user's id, unless another is named

    @property
    def rules(self) -> Rules:
        return self.simulator.rules

    @property
    def opening_turns(self) -> int:
        return int(self.options.get("opening_turns", OPENING_TURNS))


def _task(agent: Agent, env_id: str, options: dict[str, Any]) -> Task:
    own_id, options = portable_task(env_id, options)
    opponent = options.pop("opponent", None)
    simulator = make_simulator(own_id, 1, options)
    agent = agent.with_observation(simulator.observation)
    sides = [side for side in simulator.controlled if agent.plays(simulator.rules, side)]
    return Task(agent, env_id, options, simulator, sides or list(simulator.controlled), opponent)


def _default_task(agent: Agent, players: int | None, game: type[Rules] | None) -> TrainingTask:
    stated = agent.training_task()
    if stated and players in (None, len(simulator_for(stated.env)[0].rules_type.players)):
        return stated
    fitting = [kind for kind in (game, agent.game, *known_games().values()) if kind]
    return TrainingTask(next(kind for kind in fitting if players in (None, len(kind.players))).env_id, {})


def choose_task(
    agent: Agent,
    env: str | None,
    options: Mapping[str, Any] | None,
    players: int | None = None,
    game: type[Rules] | None = None,
) -> Task:
    """The env that is named, or else the agent's own task, or else `game` or the default game.

    A network that fits several games and names none is refused without an env.
    """
    env_id, own = TrainingTask(full_id(env), {}) if env else _default_task(agent, players, game)
    if "opponent" in (options := dict(options or {})):
        raise UsageError("name the opponent as an argument of its own, not among the env's options")
    starts = {
        name for name, option in simulator_for(env_id)[0].accepted_options().items() if option.role == "start"
    }
    replaced = starts if starts & options.keys() else ()  # a start among the options replaces the agent's
    task = _task(agent, env_id, {name: own[name] for name in own if name not in replaced} | options)
    if players and len(task.rules.players) != players:
        raise UsageError(f"this takes a game for {counted(players, 'player')}, not {task.rules.title}")
    refuse_other_task(task.agent, task.rules, options)
    return task


def _stated_task(agent: Agent) -> TrainingTask | None:
    try:
        stated = agent.training_task()
    except UsageError:  # it fits several games
        return None
    return None if isinstance(stated, FittedTask) else stated


def refuse_other_task(agent: Agent, rules: Rules, options: Mapping[str, Any]) -> None:
    """A network may fit rules that it never learnt. It is judged on those only if the options ask for it."""
    for part in agent.parts:
        refuse_other_task(part, rules, options)
    if agent.parts or not any(agent.plays(rules, side) for side in rules.players):
        return
    if (stated := _stated_task(agent)) is None:
        return
    learnt = rules_of(*stated)
    for name, option in options_of(learnt.settings_type).items():
        own, asked = learnt.identity.get(name), rules.identity.get(name)
        if option.role == "rule" and name not in options and own != asked:
            raise UsageError(
                f"{agent.name} was trained with {name} {own}, not {asked}; "
                f"name no env to judge it on its own task, or give the option {name}"
            )


def host_of(agents: Sequence[Agent], env: str | None, options: Mapping[str, Any] | None) -> Task:
    """The game for two in which agents meet: the env, or else the one that all who learnt any have learnt.

    Nobody is seated in it yet, so no agent's misfit can stop the others.
    """
    if env is None and (
        stated := shared_task({agent.name: agent.training_task() for agent in agents}, options)
    ):
        env, options = stated.env, {**stated.options, **(options or {})}
    return choose_task(Random(), env, options, players=2)


def seated_beside(host: Task, agent: Agent, options: Mapping[str, Any] | None) -> Task:
    """An agent that plays both sides of the host's game."""
    accepted = simulator_for(host.rules.env_id)[0].accepted_options()
    shared = dict(host.rules.settings) | {
        key: value for key, value in host.options.items() if key in accepted
    }
    task = _task(agent, host.rules.env_id, shared)
    task.agent.check(host.rules)
    refuse_other_task(task.agent, host.rules, options or {})
    return task


class Request(NamedTuple):
    """What `evaluate` asks of a game's judge."""

    seed: int
    games: int | None = None
    opponent: Agent | None = None
    suite: Suite | None = None
    positions: PathLike | None = None
