"""Making what a recipe names: the env in its wrappers, the model, the callbacks and the evaluation."""

import hashlib
import os
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from marblegym.agents.core.agent import Agent
from marblegym.agents.names import CODE_NAME, import_callable, load_agent
from marblegym.envs.adapters.states import read_games
from marblegym.envs.core.arrays import Actions, GameArray, Seeds
from marblegym.envs.core.rules import Rules, refuse_finished
from marblegym.envs.core.simulator import ListedStarts
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.user_modules import loading
from marblegym.envs.text.positions import read_positions
from marblegym.training.afterstates.policy import AfterstatePolicy
from marblegym.training.algorithms.policy import SharedPolicy
from marblegym.training.runs.evaluations import DuelEvaluation, Figures, SolitaireEvaluation
from marblegym.training.runs.recipes import (
    ALGORITHMS,
    CALLBACKS,
    LearnerKeys,
    Recipe,
    algorithm_of,
    evaluation_for,
    plays_both_sides,
    shaping_for,
)
from marblegym.training.sb3.make_env import CHANGED_OBSERVATIONS, WrappedGames, make_wrapped_env
from marblegym.training.sb3.muon import Muon
from marblegym.training.sb3.vec_env import NativeVecEnv, native_env, seed_apart

_BFLOAT16 = {"float32": False, "bfloat16": True, "auto": "auto"}


@dataclass
class Training:
    """A recipe, ready for `model.learn`."""

    recipe: Recipe
    model: BaseAlgorithm
    env: VecEnv
    games: NativeVecEnv  # inside `env`
    callbacks: list[BaseCallback]
    evaluation: SolitaireEvaluation | DuelEvaluation
    starts_digest: str  # of the recipe's file of starts

    @property
    def steps(self) -> int:
        """In whole rollouts, and never more than the recipe says."""
        rollout: int = self.recipe.n_envs * getattr(self.model, "n_steps", 1)
        return self.recipe.steps // rollout * rollout

    @property
    def sides(self) -> tuple[str, ...]:
        """Those that the model learns, in a game for two."""
        return self.games.simulator.controlled if len(self.games.rules.players) > 1 else ()

    def evaluate(self, agent: Agent) -> Figures:
        """A callback that has `evaluate` adds its own figures."""
        figures = self.evaluation(agent)
        for callback in self.callbacks:
            if hasattr(callback, "evaluate"):
                figures |= callback.evaluate(agent)
        return figures


# The starts that a recipe names: a file of positions, or a function


def is_code(name: object) -> bool:
    """Whether a recipe's `starts` is `module:callable`, and not a file."""
    return isinstance(name, str) and bool(CODE_NAME.fullmatch(name)) and not os.path.exists(name)  # noqa: PTH110


class FunctionStarts:
    """Calls `function(count, generator)`. The games' own streams seed the generator, so a resume is exact."""

    def __init__(self, rules: Rules, name: str) -> None:
        self.rules = rules
        self.name = name
        self.function = import_callable(name, "starts")

    def __call__(self, seeds: Seeds) -> GameArray:
        positions = self.function(len(seeds), np.random.default_rng(seeds.view(np.uint64)))
        try:
            games = read_games(self.rules, positions)
            refuse_finished(self.rules, games)
        except (UsageError, WrongTypeError) as error:
            raise UsageError(f"the starts of {self.name}: {error}") from None
        if len(games) != len(seeds):
            raise UsageError(f"{self.name} was asked for {len(seeds)} starts, and gave {len(games)}")
        return games.copy()


def _named_starts(rules: Rules, name: str) -> FunctionStarts | ListedStarts:
    if is_code(name):
        return FunctionStarts(rules, name)
    if not Path(name).is_file():
        raise UsageError(f"starts is a file of positions or module:callable, and there is no file {name}")
    return ListedStarts(rules, read_positions(name, rules))


def _digest_of(starts: object) -> str:
    """Tells whether a file of starts has changed since a checkpoint."""
    return hashlib.sha256(starts.keys.tobytes()).hexdigest() if isinstance(starts, ListedStarts) else ""


# The env


class _UsersWrappers(VecEnvWrapper):
    """Checks what comes out of the user's code."""

    def __init__(self, venv: VecEnv, games: NativeVecEnv) -> None:
        super().__init__(venv)
        self._games = games

    def reset(self) -> Any:
        return self.venv.reset()

    def step_async(self, actions: Actions) -> None:
        self._actions = np.array(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        bad_rewards = rewards[~np.isfinite(rewards)]
        if len(bad_rewards):
            raise UsageError(f"the recipe's env or one of its wrappers paid the reward {bad_rewards[0]}")
        own_observations, _ = self._games.simulator.observe()
        same_observations = np.array_equal(own_observations, np.asarray(observations))
        same_actions = np.array_equal(self._actions, self._games.last_step.actions)
        if not (same_observations and same_actions):
            raise UsageError(CHANGED_OBSERVATIONS)
        return observations, rewards, dones, infos


def _make_env(recipe: Recipe, both_sides: bool) -> VecEnv:
    options = dict(recipe.env_options)
    if both_sides:
        options["side"] = "both"
    if "opponent" in options:  # loading the recipe has checked that the user trusts it
        options["opponent"] = load_agent(options["opponent"], trust=True)
    wrappers = [import_callable(name, "wrapper") for name in recipe.wrappers]
    env = make_wrapped_env(recipe.env, recipe.n_envs, options, wrappers)
    games = native_env(env, "a recipe's last wrapper")
    if wrappers or isinstance(games, WrappedGames):
        env = _UsersWrappers(env, games)
    shaping = shaping_for(type(games.rules))
    return shaping(env, **recipe.shaping)


# The model and its callbacks


def _policy(recipe: Recipe, games: NativeVecEnv, algorithm: Any) -> tuple[Any, dict[str, Any]]:
    """With its `policy_kwargs`."""
    network = recipe.network
    policy: Any = "MlpPolicy"
    if network["kind"] == "module":
        settings = {"module": import_callable(network["module"], "module")}
    else:
        settings = {"net_arch": network["layers"], "activation_fn": torch.nn.ReLU}
    if "precision" in network:
        settings["bfloat16"] = _BFLOAT16[network["precision"]]
    if network["kind"] == "afterstate":
        if games.simulator.observation != "flat":
            raise UsageError("afterstate networks need flat observations")
        policy = AfterstatePolicy
        settings |= {name: network[name] for name in ("features", "temperature")}
        settings |= {"game": games.rules.name, "rules": games.rules.settings}
    elif network["kind"] != "mlp" and not plays_both_sides(algorithm):
        policy = SharedPolicy
    policy = recipe.learner.get("policy", policy)
    if ":" in str(policy):
        policy = import_callable(policy, "policy")
    return policy, settings


def _optimizer(learner: dict[str, Any], bfloat16: Any) -> dict[str, Any]:
    """As `policy_kwargs`. Where a recipe names none, the policy keeps its own."""
    decay = {"weight_decay": learner["weight_decay"]} if "weight_decay" in learner else {}
    if "optimizer" not in learner:
        return {"optimizer_kwargs": decay} if decay else {}
    settings = {"eps": 1e-5, "fused": True, "weight_decay": 0.0} | decay
    if learner["optimizer"] == "muon":
        return {"optimizer_class": Muon, "optimizer_kwargs": settings | {"bfloat16": bfloat16}}
    adam = torch.optim.AdamW if settings["weight_decay"] else torch.optim.Adam
    return {"optimizer_class": adam, "optimizer_kwargs": settings}


def _learning_rate(learner: dict[str, Any], algorithm: Any) -> dict[str, Any]:
    """The arguments that make the rate fall to the recipe's `final_learning_rate`."""
    if "final_learning_rate" not in learner:
        return {}
    final = learner["final_learning_rate"]
    if plays_both_sides(algorithm):  # they have a schedule of their own
        return {"final_learning_rate": final}
    if "learning_rate" not in learner:
        raise UsageError("learner.final_learning_rate needs learner.learning_rate")
    return {"learning_rate": LinearSchedule(learner["learning_rate"], final, 1.0)}


def _make_model(recipe: Recipe, algorithm: Any, env: VecEnv, games: NativeVecEnv) -> BaseAlgorithm:
    learner = recipe.learner
    policy, policy_kwargs = _policy(recipe, games, algorithm)
    policy_kwargs |= _optimizer(learner, policy_kwargs.get("bfloat16", False))
    policy_kwargs |= learner.get("policy_kwargs", {})
    arguments = {key: value for key, value in learner.items() if key not in LearnerKeys.model_fields}
    arguments |= _learning_rate(learner, algorithm)
    arguments |= {"policy_kwargs": policy_kwargs, "seed": recipe.seed, "device": recipe.device}
    if learner["algorithm"] in ALGORITHMS:
        model: BaseAlgorithm = algorithm(policy, env, **arguments)
    else:
        with loading(f"the algorithm {learner['algorithm']}"):
            model = algorithm(policy, env, **arguments)
    seed_apart(env, recipe.seed)
    return model


def _section_callbacks(recipe: Recipe) -> list[BaseCallback]:
    callbacks = []
    for section, kind in CALLBACKS.items():
        arguments = getattr(recipe, section)
        if arguments:
            callbacks.append(pkgutil.resolve_name(kind)(**arguments))
    return callbacks


def _users_callbacks(recipe: Recipe) -> list[BaseCallback]:
    callbacks = []
    for name in recipe.callbacks:
        make = import_callable(name, "callback")
        with loading(f"the callback {name}"):
            callbacks.append(make())
    return callbacks


def assemble(recipe: Recipe, callbacks: Sequence[BaseCallback] = ()) -> Training:
    """Everything that can refuse a recipe happens here, before a folder is touched."""
    algorithm = algorithm_of(recipe.learner["algorithm"])
    env = _make_env(recipe, plays_both_sides(algorithm))
    games = native_env(env, "a recipe")
    games.suites.add({})  # whichever the algorithm, a run counts the suites' positions that it meets
    starts = None
    if recipe.starts:
        starts = _named_starts(games.rules, recipe.starts)
        games.simulator.starts = starts
    model = _make_model(recipe, algorithm, env, games)

    ours = _section_callbacks(recipe)
    users = [*_users_callbacks(recipe), *callbacks]
    if not all(isinstance(callback, BaseCallback) for callback in users):
        raise WrongTypeError("callback must be an SB3 BaseCallback, or a list of them")
    for callback in ours:  # before the evaluation, as they may change which sides the model learns
        callback.init_callback(model)

    evaluation_type = evaluation_for(type(games.rules))
    evaluation = evaluation_type(games.simulator, recipe.seed, **recipe.evaluation)
    return Training(recipe, model, env, games, ours + users, evaluation, _digest_of(starts))
