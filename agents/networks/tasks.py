"""Which task a network learnt. Its file or its SB3 space says so; failing that, its shapes may leave one."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.agents.networks.policy_file import Description
from marblegym.envs.adapters.spaces import TASK
from marblegym.envs.core.registry import (
    is_own,
    known_games,
    make_rules,
    native_ids,
    own_ids,
    simulator_for,
    stored_id,
)
from marblegym.envs.core.rules import Rules, difference
from marblegym.envs.core.settings import options_of
from marblegym.envs.ids import id_for, portable_task, rules_of
from marblegym.envs.support.errors import UsageError

_NAMED_AT_MOST = 4


class FittedTask(TrainingTask):
    """One that only a network's shapes point to, so that it is no misfit in another game of those shapes."""

    __slots__ = ()


# What a network says of itself


def task_for(env_id: str, rules: Rules, options: Mapping[str, Any]) -> TrainingTask:
    """Of the options that a file gives, only those that set the task are taken: others can name code."""
    env_id = stored_id(env_id)
    simulator_type, preset = simulator_for(env_id, options)
    return TrainingTask(env_id, simulator_type.task_options(rules, {**preset, **options}))


def task_of_space(space: Any) -> TrainingTask | None:
    """Our envs write it on their observation space, which an SB3 model keeps."""
    task = getattr(space, TASK, None)
    return TrainingTask(id_for(task["game"], task["options"]), task["options"]) if task else None


def task_of_run(about: Description) -> TrainingTask:
    """For the SB3 zip beside this policy, from a release that wrote no task on the space."""
    options = task_for(about.env, make_rules(about.game, about.rules), about.env_options).options
    if len(about.sides) == 1:
        options["side"] = about.sides[0]
    return TrainingTask(id_for(about.game, options), options)


def task_of_rules(rules: Rules, side: str | None = None) -> TrainingTask:
    seat = {} if side is None else {"side": side}
    return TrainingTask(id_for(rules.name, {**rules.settings, **seat}), dict(rules.settings))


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
    """One for each game that the network can play. Starts and turn limits make no other game."""
    fitting: list[tuple[FittedTask, Rules]] = []
    for task in _named_tasks():
        with contextlib.suppress(UsageError):
            rules = rules_of(*task)
            if all(difference(rules, other, ("rule",)) for _, other in fitting):
                network.check(rules)
                fitting.append((task, rules))
    return [task for task, _ in fitting]


def _label(task: TrainingTask) -> str:
    settings = [f"{name}={value}" for name, value in task.options.items()]
    return " with ".join([task.env, *settings])


def only_fitting_task(name: str, fitting: list[FittedTask]) -> TrainingTask | None:
    if len(fitting) > 1:
        labels = [_label(task) for task in fitting[:_NAMED_AT_MOST]]
        if len(fitting) > _NAMED_AT_MOST:
            labels.append(f"{len(fitting) - _NAMED_AT_MOST} more")
        raise UsageError(
            f"{name} does not say which game it learnt, and fits {' and '.join(labels)}; "
            "name one with --env (env=)"
        )
    # It may be asked for in a process that lacks a user's id.
    return FittedTask(*portable_task(*fitting[0])) if fitting else None


# Where several meet


def shared_task(
    tasks: Mapping[str, TrainingTask | None], options: Mapping[str, Any] | None = None
) -> TrainingTask | None:
    """The game for two that these agents learnt, once the options apply. Their order never matters."""
    rules: dict[str, Rules] = {}
    for name in sorted(tasks):
        task = tasks[name]
        if task and len(simulator_for(task.env)[0].rules_type.players) == 2:
            rules[name] = rules_of(task.env, {**task.options, **(options or {})})
    if not rules:
        return None
    first_name, first = next(iter(rules.items()))
    for name, other in rules.items():
        if how := difference(other, first, ("rule",)):
            raise UsageError(
                f"{name} and {first_name} do not play one game: the former was made {how}; "
                "name the game with --env (env=)"
            )
    # Where their turn limits differ, the game's own applies.
    agreed = {
        setting: value
        for setting, value in first.settings.items()
        if all(other.settings[setting] == value for other in rules.values())
    }
    is_stated = any(not isinstance(tasks[name], FittedTask) for name in rules)
    return (TrainingTask if is_stated else FittedTask)(id_for(first.name, agreed), agreed)
