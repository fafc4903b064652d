"""What every agent is, and how a user's subclass gets its `States`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from marblegym.envs.adapters.methods import SingleEnvMethods, simulator_of
from marblegym.envs.adapters.states import States, snapshot, unwrap
from marblegym.envs.core.actions import check_actions, refuse_illegal
from marblegym.envs.core.arrays import Actions, Games
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError, WrongTypeError


class Agent:
    """Whatever picks a move. `load` gives one by name.

    For your own, subclass it and override `act`. Your `act` always gets `States` of unfinished games, whoever
    calls it, and returns an action for each. The agent then works wherever a name does.

    Attributes:
        name: what reports call it; by default, the name of the class.
        generator: NumPy's, for its random choices. Envs and evaluation seed it before each call.
    """

    name: str
    _generator: np.random.Generator | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if getattr(cls, "name", None) in (None, *(base.__name__ for base in cls.__bases__)):
            cls.name = cls.__name__
        if cls.act is not Agent.act and not hasattr(cls.act, "takes_envs"):
            cls.act = _taking_envs(cls.act)  # type: ignore[method-assign]

    def act(self, env: Any) -> Any:
        """Choose actions.

        Args:
            env: `States`, or any marblegym env, vector env or batch, wrapped or not.

        Returns:
            An int for a single env. Otherwise int64 (N,), with 0 for each finished game.
        """
        return _act_on(env, self._act)

    def _act(self, rules: Rules, games: Games, observation: str) -> Actions:
        raise WrongTypeError(f"{type(self).__name__} must override act(self, states)")

    @property
    def generator(self) -> np.random.Generator:
        """The source of the agent's random choices."""
        self._generator = self._generator or np.random.default_rng()
        return self._generator

    @generator.setter
    def generator(self, generator: np.random.Generator) -> None:
        self._generator = generator

    def seed(self, seed: int | None) -> None:
        """Make the random choices of `act` repeat.

        Args:
            seed: a whole number, or None for fresh entropy.
        """
        self._generator = np.random.default_rng(seed)

    def __repr__(self) -> str:
        return f"<agent {self.name}>"


def checked_reply(name: str, reply: Any, rules: Rules, games: Games) -> Actions:
    """The reply of a user's code, if it is one legal action for each game."""
    alone = np.isscalar(reply) or getattr(reply, "ndim", 1) == 0
    try:
        actions = check_actions(rules, [reply] if alone else reply, len(games))
        refuse_illegal(rules, games, actions)
    except (WrongTypeError, UsageError) as error:
        fits = not alone and hasattr(reply, "__len__") and len(reply) == len(games)
        batch = f". It gets a batch of {len(games):,} positions, one in each row, and must answer for each"
        raise UsageError(
            f"the agent {name} gave a bad reply: {error}{'' if fits or len(games) == 1 else batch}"
        ) from None
    return actions


def _act_on(env: Any, choose: Callable[[Rules, Games, str], Actions]) -> Any:
    """Ask `choose` about the unfinished games, and shape its answer as `env` wants it."""
    if isinstance(env, States):
        (rules, games), observation = unwrap(env), "flat"
    else:
        simulator = simulator_of(env)
        rules, games, observation = simulator.rules, simulator.games, simulator.observation
    rows = np.flatnonzero(games["ending"] == 0)
    single = isinstance(getattr(env, "unwrapped", env), SingleEnvMethods)
    if single and not len(rows):
        raise UsageError("the game is over, so there is no action to choose")
    actions = np.zeros(len(games), np.int64)
    if len(rows):
        actions[rows] = choose(rules, games.take(rows), observation)
    return int(actions[0]) if single else actions


def _taking_envs(own_act: Callable[..., Any]) -> Any:
    """A user's `act`, which takes `States`, made to take all that `Agent.act` does."""

    @functools.wraps(own_act)
    def act(self: Agent, env: Any, *args: Any, **kwargs: Any) -> Any:
        def choose(rules: Rules, games: Games, _: str) -> Actions:
            return checked_reply(
                self.name, own_act(self, snapshot(rules, games), *args, **kwargs), rules, games
            )

        return _act_on(env, choose)

    act.takes_envs = True  # type: ignore[attr-defined]
    return act
