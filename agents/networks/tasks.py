"""Which task a network learnt. Its file or its SB3 space says so; failing that, its shapes may leave one."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.envs.core.registry import is_own, known_games, native_ids, own_ids, simulator_for, stored_id
from marblegym.envs.core.rules import Rules, difference
from marblegym.envs.core.settings import options_of
from marblegym.envs.ids import id_for, portable_task, rules_of
from marblegym.envs.support.errors import UsageError

_NAMED_AT_MOST = 4  # tasks, in the error about a network that fits several


class FittedTask(TrainingTask):
    """A task that only a network's shapes point to. The network may play any other game of those shapes."""

    __slots__ = ()


# What a network says of itself


def stored_task(env_id: str, rules: Rules, options: Mapping[str, Any]) -> TrainingTask:
    """Of the options that a file gives, only those that set the task are taken: others can name code."""
    env_id = stored_id(env_id)
    simulator_type, preset = simulator_for(env_id, options)
    return TrainingTask(env_id, simulator_type.task_options(rules, {**preset, **options}))


def require_rules(name: str, trained: Rules, rules: Rules) -> None:
    """Raise unless a network that learnt under `trained` can play under `rules`."""
    if trained.name != rules.name:
        raise UsageError(f"{name} plays {trained.title}, not {rules.title}")
    if how := difference(trained, rules, ("rule",)):
        raise UsageError(f"{name} was trained {how}")


# What its shapes say


def _named_tasks() -> Iterator[FittedTask]:
    """Our ids, each board, layout and variant that has a name, and the user's ids."""
    for env_id, _, _ in own_ids():
        yield FittedTask(env_id, {})
    for game in known_games().values():
        for option_name, option in options_of(game.settings_type).items():
            if option.role in ("board", "rule"):
                yield from (FittedTask(game.env_id, {option_name: name}) for name in option.names)
    for env_id, _, _ in native_ids():
        if not is_own(env_id):
            yield FittedTask(env_id, {})


def fitting_tasks(network: Evaluator) -> list[FittedTask]:
    """One task for each game that the network can play. Starts and turn limits make no other game."""
    tasks: list[FittedTask] = []
    games: list[Rules] = []
    for task in _named_tasks():
        with contextlib.suppress(UsageError):
            rules = rules_of(task.env, task.options)
            is_new_game = all(difference(rules, other, ("rule",)) for other in games)
            if is_new_game:
                network.check(rules)
                tasks.append(task)
                games.append(rules)
    return tasks


def _label(task: TrainingTask) -> str:
    settings = [f"{name}={value}" for name, value in task.options.items()]
    return " with ".join([task.env, *settings])


def only_fitting_task(name: str, fitting: list[FittedTask]) -> TrainingTask | None:
    """Raises if there are several, since a guess between them would give figures for the wrong game."""
    if not fitting:
        return None
    if len(fitting) > 1:
        labels = [_label(task) for task in fitting[:_NAMED_AT_MOST]]
        if len(fitting) > _NAMED_AT_MOST:
            labels.append(f"{len(fitting) - _NAMED_AT_MOST} more")
        raise UsageError(
            f"{name} does not say which game it learnt, and fits {' and '.join(labels)}; "
            "name one with --env (env=)"
        )
    # The task may be used in a process that lacks a user's id.
    return FittedTask(*portable_task(fitting[0].env, fitting[0].options))


# Where several networks meet


def shared_task(
    tasks: Mapping[str, TrainingTask | None], options: Mapping[str, Any] | None = None
) -> TrainingTask | None:
    """The game for two that these agents learnt, once the options apply. Their order never matters."""
    rules_by_agent: dict[str, Rules] = {}
    for name in sorted(tasks):
        task = tasks[name]
        if task is None:
            continue
        simulator_type, _ = simulator_for(task.env)
        if len(simulator_type.rules_type.players) == 2:
            rules_by_agent[name] = rules_of(task.env, {**task.options, **(options or {})})
    if not rules_by_agent:
        return None

    first_name, first = next(iter(rules_by_agent.items()))
    for name, other in rules_by_agent.items():
        if how := difference(other, first, ("rule",)):
            raise UsageError(
                f"{name} and {first_name} do not play one game: the former was made {how}; "
                "name the game with --env (env=)"
            )
    # Where their turn limits differ, the game's own applies.
    agreed = {
        setting: value
        for setting, value in first.settings.items()
        if all(other.settings[setting] == value for other in rules_by_agent.values())
    }
    env_id = id_for(first.name, agreed)
    if all(isinstance(tasks[name], FittedTask) for name in rules_by_agent):
        return FittedTask(env_id, agreed)
    return TrainingTask(env_id, agreed)
