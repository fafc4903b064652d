"""One side of any game for two. A learner's step spans the opponent's whole reply, so it sees every loss."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypedDict

import numpy as np

from marblegym.agents.baselines import Random
from marblegym.agents.names import AgentLike, load_agent
from marblegym.envs.core.arrays import (
    NOBODY,
    Actions,
    Array,
    Flags,
    GameArray,
    Masks,
    Observations,
    Rewards,
    Rows,
)
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import Option
from marblegym.envs.core.simulator import Simulator, put_games
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of

_START_ATTEMPTS = 100


class SeatOptions(TypedDict, total=False):
    side: Annotated[str, Option("fox", 'the learner\'s side, "fox" or "geese"', "env")]
    opponent: Annotated[AgentLike, Option("random", "any agent, or what `load` takes", "env")]


class Seated(Simulator):
    """It goes before the game's own simulator among the bases."""

    onlooker: Callable[[GameArray], None] | None = None  # is shown every position in which the opponent acts
    replies: Callable[[Rows, GameArray], Actions] | None = None  # in place of one opponent for all games

    def __init__(self, size: int, **options: Any) -> None:
        super().__init__(size, **options)
        self.controlled = (one_of("side", self.options["side"], self.rules.players),)
        self.sides = np.full(self.size, self.rules.players.index(self.controlled[0]), np.int8)
        self.seat(self.options["opponent"])

    @classmethod
    def task_options(cls, rules: Rules, options: Mapping[str, Any]) -> dict[str, Any]:
        return super().task_options(rules, options) | ({"side": options["side"]} if "side" in options else {})

    def seat(self, agent: AgentLike) -> None:
        if self.replies:
            raise UsageError("a pool chooses the opponents of these games, so none can be set")
        opponent = load_agent(agent).with_observation(self.observation)
        opponent.check(self.rules, self.rules.players[1 - self.sides[0]])
        self.opponent, self.options = opponent, self.options | {"opponent": agent}

    def faces_random(self) -> bool:
        """Whether a game's own kernel may make the replies, since nobody else chooses or sees them."""
        return type(self.opponent) is Random and not self.onlooker and not self.replies

    def opponent_actions(self, rows: Rows, games: GameArray) -> Array:
        if self.onlooker:
            self.onlooker(games)
        if self.replies:
            return self.replies(rows, games)
        return self.opponent.choose_legal(self.rules, games, self.draw(rows))

    def reply(self, rows: Rows) -> None:
        """Let the opponent act in these games, until they are over or it is the learner's turn."""
        games = self.games.take(rows)
        while True:
            is_opponents_turn = self.rules.to_act(games) != self.sides[rows]
            kept = (is_opponents_turn & (games["ending"] == 0)).nonzero()[0]
            if not len(kept):
                return
            rows, games = rows[kept], games.take(kept)
            self.rules.play(games, self.opponent_actions(rows, games))
            put_games(self.games, rows, games)

    def restart(self, rows: Rows, position: GameArray | None = None) -> None:
        """The opponent may act first. A start from which it wins at once is drawn again."""
        for _ in range(_START_ATTEMPTS if position is None else 1):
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
        return np.where(self.sides, rewards[:, 1], rewards[:, 0]), terminated, truncated

    def play_one_round(self, action: int, flat: Observations, mask: Masks) -> bool:
        """`play_round` for a lone, unfinished game, with its encoding. Returns whether it has ended."""
        with self.undone_on_error(not self.opponent.trusted):
            acting = self.play_one(self.games, action, flat, mask)
            while acting != NOBODY and acting != self.sides[0]:
                replies = self.opponent_actions(self.every_row, self.games.take(self.every_row))
                acting = self.play_one(self.games, int(replies[0]), flat, mask)
        return acting == NOBODY

    def advance_one(self, action: int, flat: Observations, mask: Masks) -> tuple[float, bool, bool]:
        if not self.play_one_round(action, flat, mask):
            return 0.0, False, False
        rewards, terminated, truncated = self.settle(np.ones(1, bool))
        return float(rewards[0, self.sides[0]]), bool(terminated[0]), bool(truncated[0])
