"""`Agent`, the interface of whatever picks a move, and the checks on what a user's code answers.

Users call `act`, on an env or on `States`. Envs, searches and evaluation call `choose`, on a bare array of
games with a seed for each. Our own agents implement `choose`, and inherit `act`. A user's subclass implements
`act`, and `SubclassAgent` gives it a `choose`.
"""

import copy
import functools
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

_MASK_ADVICE = "It learnt without masks; mask=True or --mask plays its best legal action"


class Reply(NamedTuple):
    """What an agent answered for a batch of games."""

    actions: Actions  # meaningless in the bad rows
    faults: dict[int, str]  # what is wrong with each bad row


class BadReplyError(UsageError):
    """Some rows of a reply are bad. It keeps the others, so that nobody needs to ask again."""

    def __init__(self, reply: Reply, question: object) -> None:
        row, fault = next(iter(reply.faults.items()))
        every_row_is_bad = len(reply.faults) == len(reply.actions)
        super().__init__(fault if every_row_is_bad else f"{fault} (in game {row})")
        self.reply = reply
        # The very object that the reply answers. An agent may itself ask a network or another agent, and a
        # bad reply to that is no answer to its caller.
        self.question = question

    def __reduce__(self) -> tuple[Any, ...]:
        return UsageError, self.args


class Agent:
    """Whatever picks a move. `load` gives one by name.

    For your own, subclass it and override `act`. Your `act` always gets `States` of unfinished games, whoever
    calls it, and returns an action for each. The agent then works wherever a name does.

    `act`, `seed`, `name` and `generator` are for users. The other members are how marblegym drives its own
    agents. They may change, and marblegym never uses them on your subclass, so their names are free for you.

    Attributes:
        name: what reports call it; by default, the name of the class.
        generator: NumPy's, for its random choices. Envs and evaluation seed it before each call.
    """

    name: str
    game: type[Rules] | None = None  # the game that it plays by default; `check` refuses any other
    trusted = True  # False if it runs a user's code or network, whose actions are checked
    parts: tuple["Agent", ...] = ()  # the agents that it is made of
    _generator: np.random.Generator | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        default_names = [None, *(base.__name__ for base in cls.__bases__)]
        if getattr(cls, "name", None) in default_names:
            cls.name = cls.__name__

        # `MyAgent().act(env)` must work as it does for any agent, though that `act` is written for `States`.
        author = next(base for base in cls.__mro__ if "act" in vars(base))
        if author is cls or not issubclass(author, Agent):  # the latter is a mixin
            cls.act = _accepting_envs(cls.act)  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return f"<agent {self.name}>"

    # What users call

    def act(self, env: Any) -> Any:
        """Choose actions.

        Args:
            env: `States`, or any marblegym env, vector env or batch, wrapped or not.

        Returns:
            An int for a single env. Otherwise int64 (N,), with 0 for each finished game.
        """

        def choose(rules: Rules, games: GameArray, observation: str) -> Actions:
            for side in np.unique(rules.to_act(games)):
                self.check(rules, rules.players[side])
            seeds = random_words(self.generator, len(games))
            return self.with_observation(observation).choose(rules, games, seeds)

        return _act_on(env, choose)

    @property
    def generator(self) -> np.random.Generator:
        """The source of the agent's random choices."""
        if self._generator is None:
            self._generator = np.random.default_rng()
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

    # How marblegym asks for actions

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        """An action for each game, which depends only on that game and its seed.

        Args:
            rules: those of the games.
            games: unfinished ones, which it leaves as they are.
            seeds: one for each game.
        """
        raise WrongTypeError(f"{type(self).__name__} must override act(self, states)")

    def reply(self, rules: Rules, games: GameArray, seeds: Seeds) -> Reply:
        """The actions of `choose`, and which of them are bad. It raises only if the agent gave no reply.

        Args:
            rules: those of the games.
            games: unfinished ones.
            seeds: one for each game.
        """
        faults: dict[int, str] = {}
        try:
            actions = self.choose(rules, games, seeds)
        except BadReplyError as error:
            if self.trusted or error.question is not games:
                raise
            actions, faults = error.reply
        if self.trusted:
            return Reply(actions, faults)
        illegal = illegal_moves(rules, games, actions)
        advised = {row: f"{fault}. {_MASK_ADVICE}" for row, fault in illegal.items()}
        return Reply(actions, advised | faults)

    def choose_legal(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        """The actions of `choose`, for a caller that cannot play a bad one. It raises if there is any.

        Args:
            rules: those of the games.
            games: unfinished ones.
            seeds: one for each game.
        """
        reply = self.reply(rules, games, seeds)
        if reply.faults:
            raise BadReplyError(reply, games)
        return reply.actions

    # What marblegym asks about an agent

    def check(self, rules: Rules, side: str | None = None) -> None:
        """Raise `UsageError` unless the agent can play here.

        Args:
            rules: those of the game.
            side: the side that it is to play, or None for every side.
        """
        if self.game and not isinstance(rules, self.game):
            raise UsageError(f"{self.name} plays {self.game.title}, not {rules.title}")

    def plays(self, rules: Rules, side: str | None) -> bool:
        """Whether `check` passes.

        Args:
            rules: those of the game.
            side: the side that it is to play, or None for every side.
        """
        try:
            self.check(rules, side)
        except UsageError:
            return False
        return True

    def uses_seed(self, rules: Rules, side: int) -> bool:
        """Whether its choice may depend on more than the position.

        Args:
            rules: those of the game.
            side: an index into `rules.players`.
        """
        return True

    def training_task(self) -> TrainingTask | None:
        """The task that it learnt, where it is evaluated unless the user says otherwise."""
        return None

    def evaluator(self, side: int) -> Evaluator | None:
        """The network that it plays by, if it has one.

        Args:
            side: an index into `rules.players`.
        """
        return None

    def met(self, suite: str) -> set[int] | None:
        """The rows of the positions that its training met, or None if nobody counted.

        Args:
            suite: the name of the suite that holds the positions.
        """
        if not self.parts:
            return set() if self.trusted else None
        rows: set[int] = set()
        for part in self.parts:
            own_rows = part.met(suite)
            if own_rows is None:
                return None
            rows |= own_rows
        return rows

    def user_modules(self) -> set[str]:
        """The modules of its user-written code, which must travel with it to another machine."""
        return {name for part in self.parts for name in part.user_modules()}

    # Changed copies

    def with_evaluators(self, change: Callable[[Evaluator], Evaluator]) -> "Agent":
        """This agent with other networks.

        Args:
            change: gives the network that takes the place of each.
        """
        if not self.parts:
            return self
        changed = copy.copy(self)
        changed.parts = tuple(part.with_evaluators(change) for part in self.parts)
        return changed

    def with_observation(self, observation: str) -> "Agent":
        """This agent as it plays in some env.

        Args:
            observation: the env's kind, which a user's function then gets.
        """
        return self.with_evaluators(lambda evaluator: evaluator.with_observation(observation))

    def masked(self) -> "Agent":
        """This agent, playing its best legal action even if it learnt without masks."""
        return self.with_evaluators(lambda evaluator: evaluator.changed(masked=True))


def _act_on(env: Any, choose: Callable[[Rules, GameArray, str], Actions]) -> Any:
    """Ask `choose` about the unfinished games of an env or of `States`, and answer as `Agent.act` says."""
    if isinstance(env, States):
        rules, games = unwrap(env)
        observation = "flat"
    else:
        simulator = simulator_of(env)
        rules, games, observation = simulator.rules, simulator.games, simulator.observation

    unfinished = np.flatnonzero(games["ending"] == 0)
    is_single_env = isinstance(getattr(env, "unwrapped", env), SingleEnvMethods)
    if is_single_env and not len(unfinished):
        raise UsageError("the game is over, so there is no action to choose")
    actions = np.zeros(len(games), np.int64)
    if len(unfinished):
        actions[unfinished] = choose(rules, games.take(unfinished), observation)
    return int(actions[0]) if is_single_env else actions


# A user's subclass


def _accepting_envs(act: Callable[..., Any]) -> Any:
    """Decorate an `act` that takes `States` of unfinished games, so that it takes what `Agent.act` does."""

    @functools.wraps(act)
    def act_on_env(self: Agent, env: Any, *args: Any, **kwargs: Any) -> Any:
        def choose(rules: Rules, games: GameArray, observation: str) -> Actions:
            answer = act(self, snapshot(rules, games), *args, **kwargs)
            return checked_reply(self.name, answer, rules, games, question=env)

        return _act_on(env, choose)

    return act_on_env


class SubclassAgent(Agent):
    """Plays by a user's subclass, of which it touches only `act`, `name` and `generator`."""

    trusted = False

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.name = agent.name

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        self.agent.generator = np.random.default_rng(seeds.view(np.uint64))
        states = snapshot(rules, games)
        try:
            answer = self.agent.act(states)
        except BadReplyError as error:
            if error.question is states:
                error.question = games
            raise
        return checked_reply(self.name, answer, rules, games, question=games)

    def user_modules(self) -> set[str]:
        return {type(self.agent).__module__}


def is_built_in(agent: Agent) -> bool:
    """False for a user's subclass, in which every member but the public ones may mean something else."""
    return type(agent).__module__.startswith("marblegym.")


def as_built_in(agent: Agent) -> Agent:
    return agent if is_built_in(agent) else SubclassAgent(agent)


# Checking a reply


def illegal_moves(rules: Rules, games: GameArray, actions: Actions) -> dict[int, str]:
    """For each row whose action is illegal, why."""
    is_legal = rules.masks(games)[np.arange(len(games)), actions]
    faults = {}
    for row in np.flatnonzero(is_legal == 0).tolist():
        move = rules.notation.move_names[actions[row]]
        reason = rules.notation.why_illegal(games[row], actions[row])
        faults[row] = f"{move} is illegal: {reason}"
    return faults


def _read_actions(answer: Any, rules: Rules, count: int) -> Reply:
    """Rows that hold no action of the action space are bad. All are, if the rows cannot be told apart."""
    is_one_number = np.isscalar(answer) or getattr(answer, "ndim", 1) == 0
    try:
        return Reply(check_actions(rules, [answer] if is_one_number else answer, count), {})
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
        is_array_scalar = getattr(action, "ndim", 1) == 0
        try:
            actions[row] = check_action(rules, action.item() if is_array_scalar else action)
        except (WrongTypeError, UsageError) as error:
            faults[row] = str(error)
    return Reply(actions, faults)


def bad_reply(name: str, actions: Actions, faults: dict[int, str], question: object) -> BadReplyError:
    named = {row: f"the agent {name} gave a bad reply: {faults[row]}" for row in sorted(faults)}
    return BadReplyError(Reply(actions, named), question)


def checked_reply(name: str, answer: Any, rules: Rules, games: GameArray, question: object) -> Actions:
    """The answer of a user's code, if it is one legal action for each game."""
    actions, unreadable = _read_actions(answer, rules, len(games))
    faults = illegal_moves(rules, games, actions) | unreadable
    if faults:
        raise bad_reply(name, actions, faults, question)
    return actions
