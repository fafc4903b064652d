"""What every agent is."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.envs.adapters.methods import SingleEnvMethods, simulator_of
from marblegym.envs.adapters.states import States, snapshot, unwrap
from marblegym.envs.core.arrays import Actions, GameArray, Seeds
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.rules import Rules, check_action, check_actions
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
        if cls.act is not Agent.act and not hasattr(cls.act, "own_act"):
            cls.act = _taking_envs(cls.act)  # type: ignore[method-assign]

    def act(self, env: Any) -> Any:
        """Choose actions.

        Args:
            env: `States`, or any marblegym env, vector env or batch, wrapped or not.

        Returns:
            An int for a single env. Otherwise int64 (N,), with 0 for each finished game.
        """
        return _act_on(env, self._act)

    def _act(self, rules: Rules, games: GameArray, observation: str) -> Actions:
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


class Reply(NamedTuple):
    """What a user's code answered for a batch."""

    actions: Actions  # meaningless in the bad rows
    faults: dict[int, str]  # what is wrong with each bad row


class BadReplyError(UsageError):
    """Some rows of a reply are bad. It keeps the others, so that nobody needs to ask again."""

    def __init__(self, reply: Reply, games: GameArray | None) -> None:
        row, fault = next(iter(reply.faults.items()))
        super().__init__(fault if len(reply.faults) == len(reply.actions) else f"{fault} (in game {row})")
        self.reply = reply
        self.games = games  # those for which the other rows' actions stand, if any

    def __reduce__(self) -> tuple[Any, ...]:
        return UsageError, self.args


def illegal_moves(rules: Rules, games: GameArray, actions: Actions) -> dict[int, str]:
    """For each row whose action is illegal, why."""
    legal = rules.masks(games)[np.arange(len(games)), actions]
    faults = {}
    for row in np.flatnonzero(legal == 0).tolist():
        reason = rules.notation.why_illegal(games[row], actions[row])
        faults[row] = f"{rules.notation.move_names[actions[row]]} is illegal: {reason}"
    return faults


def _as_actions(answer: Any, rules: Rules, count: int) -> Reply:
    """Rows that hold no action of the action space are bad. All are, if the rows cannot be told apart."""
    alone = np.isscalar(answer) or getattr(answer, "ndim", 1) == 0
    try:
        return Reply(check_actions(rules, [answer] if alone else answer, count), {})
    except (WrongTypeError, UsageError) as error:
        fault = str(error)
    actions = np.zeros(count, np.int64)
    rows = answer if isinstance(answer, list | tuple) else np.atleast_1d(answer)
    if len(rows) != count:
        if count > 1:
            fault += f". It gets a batch of {count:,} positions, one in each row, and must answer for each"
        return Reply(actions, dict.fromkeys(range(count), fault))
    if isinstance(rows, np.ndarray) and (rows.ndim > 1 or rows.dtype.kind not in "iuO"):
        return Reply(actions, dict.fromkeys(range(count), fault))
    faults = {}
    for row, action in enumerate(rows):
        try:
            actions[row] = check_action(rules, action.item() if getattr(action, "ndim", 1) == 0 else action)
        except (WrongTypeError, UsageError) as error:
            faults[row] = str(error)
    return Reply(actions, faults)


def bad_reply(name: str, actions: Actions, faults: dict[int, str], games: GameArray | None) -> BadReplyError:
    named = {row: f"the agent {name} gave a bad reply: {faults[row]}" for row in sorted(faults)}
    return BadReplyError(Reply(actions, named), games)


def checked_reply(name: str, answer: Any, rules: Rules, games: GameArray) -> Actions:
    """The answer of a user's code, if it is one legal action for each game."""
    actions, unreadable = _as_actions(answer, rules, len(games))
    faults = illegal_moves(rules, games, actions) | unreadable
    if faults:
        raise bad_reply(name, actions, faults, games)
    return actions


def unchecked_act(agent: Agent, states: States) -> Any:
    """What a user's `act` itself returns."""
    own_act = getattr(agent.act, "own_act", None)
    # `functools.wraps` copies that attribute to a user's own wrapper, which must not be skipped.
    is_our_wrapper = getattr(agent.act, "__wrapped__", None) is own_act
    if own_act is not None and is_our_wrapper and getattr(agent.act, "__self__", None) is agent:
        return own_act(agent, states)
    return agent.act(states)


def _act_on(env: Any, choose: Callable[[Rules, GameArray, str], Actions]) -> Any:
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
        def choose(rules: Rules, games: GameArray, _: str) -> Actions:
            return checked_reply(
                self.name, own_act(self, snapshot(rules, games), *args, **kwargs), rules, games
            )

        return _act_on(env, choose)

    act.own_act = own_act  # type: ignore[attr-defined]
    return act


# An agent as envs, searches and evaluation drive it: on bare arrays of games, with a seed for each.


_MASK_ADVICE = "It learnt without masks; mask=True or --mask plays its best legal action"


class Actor(Agent, ABC):
    """Our own agents are actors. A user's is wrapped in one, so none of these names can clash with theirs."""

    game: type[Rules] | None = None  # where it is judged by default; `check` refuses any other
    trusted = True  # False for a user's code, whose actions are checked
    parts: tuple["Actor", ...] = ()  # the agents that it is made of

    @abstractmethod
    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        """An action for each unfinished game. It depends only on that game and its seed."""

    def reply(self, rules: Rules, games: GameArray, seeds: Seeds) -> Reply:
        """`choose`, with the rows that are bad. It raises only if the agent gave no reply."""
        faults: dict[int, str] = {}
        try:
            actions = self.choose(rules, games, seeds)
        except BadReplyError as error:
            # It may answer another question, as when a search asks its network.
            if self.trusted or error.games is not games:
                raise
            actions, faults = error.reply
        illegal = {} if self.trusted else illegal_moves(rules, games, actions)
        advised = {row: f"{fault}. {_MASK_ADVICE}" for row, fault in illegal.items()}
        return Reply(actions, advised | faults)

    def choose_legal(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        """`choose`, for a caller that cannot play an illegal action."""
        reply = self.reply(rules, games, seeds)
        if reply.faults:
            raise BadReplyError(reply, games)
        return reply.actions

    def _act(self, rules: Rules, games: GameArray, observation: str) -> Actions:
        for side in np.unique(rules.to_act(games)):
            self.check(rules, rules.players[side])
        return self.with_observation(observation).choose(
            rules, games, random_words(self.generator, len(games))
        )

    def check(self, rules: Rules, side: str | None = None) -> None:
        """Raise unless the agent can play this game, and this side of it."""
        if self.game and not isinstance(rules, self.game):
            raise UsageError(f"{self.name} plays {self.game.title}, not {rules.title}")

    def plays(self, rules: Rules, side: str | None) -> bool:
        """Whether `check` passes."""
        try:
            self.check(rules, side)
        except UsageError:
            return False
        return True

    def uses_seed(self, rules: Rules, side: int) -> bool:
        """Whether its choice may depend on more than the game."""
        return True

    def task(self) -> TrainingTask | None:
        """Where it is judged, unless the user says otherwise."""
        return None

    def evaluator(self, side: int) -> Evaluator | None:
        """The network that it plays this side by."""
        return None

    def with_evaluators(self, change: Callable[[Evaluator], Evaluator]) -> "Actor":
        if not self.parts:
            return self
        twin = copy.copy(self)
        twin.parts = tuple(part.with_evaluators(change) for part in self.parts)
        return twin

    def with_observation(self, observation: str) -> "Actor":
        return self.with_evaluators(lambda evaluator: evaluator.with_observation(observation))

    def masked(self) -> "Actor":
        """This agent, playing its best legal action even if it learnt without masks."""
        return self.with_evaluators(lambda evaluator: evaluator.changed(masked=True))

    def met(self, suite: str) -> set[int] | None:
        """Which of a suite's positions its training met; None if nobody counted."""
        counts = [part.met(suite) for part in self.parts] or [set() if self.trusted else None]
        return None if None in counts else {row for rows in counts for row in rows or ()}

    def user_modules(self) -> set[str]:
        return {name for part in self.parts for name in part.user_modules()}
