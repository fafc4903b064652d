"""Single-agent Gymnasium envs for games of two players: the learner has one side, and an opponent the other.

A step is a round: the learner's action and the opponent's whole reply. So the learner sees every loss.
`SingleAgentSimulator` does this for any game. Each of ours adds kernels that reply at random, for speed.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypedDict

import numpy as np

from marblegym.agents.baselines import Random
from marblegym.agents.names import AgentLike, load_agent
from marblegym.envs.adapters.gymnasium_env import SingleEnv, VectorEnv
from marblegym.envs.core.arrays import NOBODY, Actions, Flags, GameArray, Masks, Observations, Rewards, Rows
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import Option
from marblegym.envs.core.simulator import Simulator, in_slices, put_games
from marblegym.envs.fox_and_geese import kernels as fox_and_geese_kernels
from marblegym.envs.fox_and_geese.env import FoxAndGeeseOptions, FoxAndGeeseSimulator
from marblegym.envs.fox_games import kernels as fox_game_kernels
from marblegym.envs.fox_games.env import FoxGameOptions, FoxGameSimulator
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of

_START_ATTEMPTS = 100


class SingleAgentOptions(TypedDict, total=False):
    side: Annotated[str, Option("fox", 'the learner\'s side, "fox" or "geese"', "env")]
    opponent: Annotated[AgentLike, Option("random", "any agent, or what `load` takes", "env")]


class SingleAgentSimulator(Simulator):
    """Plays the opponent's side of any game for two. It goes before the game's simulator among the bases."""

    # If set, it is called with every position in which the opponent acts.
    on_opponent_turn: Callable[[GameArray], None] | None = None
    # If set, it acts in place of `opponent`. It gets the games' rows, so each may have its own opponent.
    choose_replies: Callable[[Rows, GameArray], Actions] | None = None

    def __init__(self, size: int, **options: Any) -> None:
        super().__init__(size, **options)
        side = one_of("side", self.options["side"], self.rules.players)
        self.controlled = (side,)
        self.sides = np.full(self.size, self.rules.players.index(side), np.int8)  # the learner's, by game
        self.set_opponent(self.options["opponent"])

    @classmethod
    def task_options(cls, rules: Rules, options: Mapping[str, Any]) -> dict[str, Any]:
        task = super().task_options(rules, options)
        if "side" in options:
            task["side"] = options["side"]
        return task

    def set_opponent(self, agent: AgentLike) -> None:
        if self.choose_replies:
            raise UsageError("a pool chooses the opponents of these games, so none can be set")
        opponent = load_agent(agent).with_observation(self.observation)
        opponent.check(self.rules, self.rules.players[1 - self.sides[0]])
        self.opponent = opponent
        self.options = self.options | {"opponent": agent}

    def faces_random(self) -> bool:
        """Whether a game's own kernel may make the replies, since nobody else chooses or sees them."""
        return type(self.opponent) is Random and not self.on_opponent_turn and not self.choose_replies

    def opponent_actions(self, rows: Rows, games: GameArray) -> Actions:
        if self.on_opponent_turn:
            self.on_opponent_turn(games)
        if self.choose_replies:
            return self.choose_replies(rows, games)
        return self.opponent.choose_legal(self.rules, games, self.draw(rows))

    def reply(self, rows: Rows) -> None:
        """Let the opponent act in these games, until they are over or it is the learner's turn."""
        games = self.games.take(rows)
        while True:
            is_opponents_turn = self.rules.to_act(games) != self.sides[rows]
            kept = (is_opponents_turn & (games["ending"] == 0)).nonzero()[0]
            if not len(kept):
                return
            rows = rows[kept]
            games = games.take(kept)
            self.rules.play(games, self.opponent_actions(rows, games))
            put_games(self.games, rows, games)

    def restart(self, rows: Rows, position: GameArray | None = None) -> None:
        """The opponent may act first. A start from which it wins at once is drawn again."""
        attempts = _START_ATTEMPTS if position is None else 1
        for _ in range(attempts):
            with self.undone_on_error(not self.opponent.trusted):
                super().restart(rows, position)
                self.reply(rows)
            rows = rows[self.games["ending"][rows] != 0]
            if not len(rows):
                return
        reason = self.rules.reasons[self.games["ending"][rows[0]]]
        raise UsageError(f"from this position the opponent ends the game before the learner acts: {reason}")

    def play_round(self, actions: Actions) -> Flags:
        """The learner's actions and the replies. Returns which games were unfinished before them."""
        with self.undone_on_error(not self.opponent.trusted):
            was_playing = self.play(actions)
            self.reply(self.every_row)
        return was_playing

    def advance(self, actions: Actions) -> tuple[Rewards, Flags, Flags]:
        rewards, terminated, truncated = self.settle(self.play_round(actions))
        learners_rewards = np.where(self.sides, rewards[:, 1], rewards[:, 0])
        return learners_rewards, terminated, truncated

    def play_one_round(self, action: int, flat: Observations, mask: Masks) -> bool:
        """`play_round` for a lone, unfinished game, with its encoding. Returns whether it has ended."""
        with self.undone_on_error(not self.opponent.trusted):
            acting = self.play_one(self.games, action, flat, mask)
            while acting != NOBODY and acting != self.sides[0]:
                replies = self.opponent_actions(self.every_row, self.games.take(self.every_row))
                acting = self.play_one(self.games, int(replies[0]), flat, mask)
        return acting == NOBODY

    def advance_one(self, action: int, flat: Observations, mask: Masks) -> tuple[float, bool, bool]:
        has_ended = self.play_one_round(action, flat, mask)
        if not has_ended:
            return 0.0, False, False
        rewards, terminated, truncated = self.settle(np.ones(1, bool))
        return float(rewards[0, self.sides[0]]), bool(terminated[0]), bool(truncated[0])


# Fox and Geese: `Fox-v0` and `Geese-v0`


class SingleAgentFoxAndGeeseOptions(FoxAndGeeseOptions, SingleAgentOptions, total=False):
    pass


class SingleAgentFoxAndGeese(SingleAgentSimulator, FoxAndGeeseSimulator):
    options_type = SingleAgentFoxAndGeeseOptions

    def play_round(self, actions: Actions) -> Flags:
        if not self.faces_random():
            return super().play_round(actions)
        was_playing = np.empty(self.size, bool)
        by_game = self.games, actions, self.sides, self.streams[0], was_playing
        in_slices(self.threads, fox_and_geese_kernels.rounds_against_random, (), *by_game)
        return was_playing

    def play_one_round(self, action: int, flat: Observations, mask: Masks) -> bool:
        if not self.faces_random():
            return super().play_one_round(action, flat, mask)
        return fox_and_geese_kernels.one_round_against_random(
            self.games, action, self.sides, self.streams, flat, mask
        )


class FoxAndGeeseEnv(SingleEnv):
    """One side of Fox and Geese. A step includes the opponent's whole reply."""

    simulator_type = SingleAgentFoxAndGeese


class FoxAndGeeseVectorEnv(VectorEnv):
    """One side of many games of Fox and Geese, against one opponent."""

    simulator_type = SingleAgentFoxAndGeese


# The traditional fox games


class SingleAgentFoxGameOptions(FoxGameOptions, SingleAgentOptions, total=False):
    pass


class SingleAgentFoxGame(SingleAgentSimulator, FoxGameSimulator):
    options_type = SingleAgentFoxGameOptions

    def reply(self, rows: Rows) -> None:
        if not self.faces_random():
            super().reply(rows)
            return
        shared = self.rules.tables, self.games, self.sides, self.streams[0]
        in_slices(self.threads, fox_game_kernels.reply_at_random, shared, rows)

    def play_one_round(self, action: int, flat: Observations, mask: Masks) -> bool:
        if not self.faces_random():
            return super().play_one_round(action, flat, mask)
        return fox_game_kernels.one_round_against_random(
            self.rules.tables, self.games, action, self.sides, self.streams, flat, mask
        )


class FoxGameEnv(SingleEnv):
    """One side of a fox game. A step includes the opponent's whole reply."""

    simulator_type = SingleAgentFoxGame


class FoxGameVectorEnv(VectorEnv):
    """One side of many fox games, against one opponent."""

    simulator_type = SingleAgentFoxGame
