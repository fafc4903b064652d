"""One game with its history, for people to play, store and look through."""

from collections.abc import Iterable

import numpy as np

from marblegym.envs.core.arrays import GameArray
from marblegym.envs.core.rules import Rules, check_action, refuse_illegal
from marblegym.envs.render.viewer import render_text
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.moves import read_move


class History:
    def __init__(self, rules: Rules, start: GameArray | None = None, actions: Iterable[int] = ()) -> None:
        self.rules = rules
        self.states = [rules.start if start is None else start]  # each an array of one game
        self.actions: list[int] = []
        for action in actions:
            self.play(action)

    @property
    def now(self) -> GameArray:
        return self.states[-1]

    @property
    def is_over(self) -> bool:
        return bool(self.now["ending"][0])

    @property
    def side(self) -> str:
        """The name of the player who acts."""
        return self._side_in(self.now)

    def _side_in(self, state: GameArray) -> str:
        return self.rules.players[int(self.rules.to_act(state)[0])]

    def sides(self) -> list[str]:
        """Who made each action."""
        return [self._side_in(state) for state in self.states[:-1]]

    @property
    def start_position(self) -> str:
        return self.rules.notation.format_position(self.states[0][0])

    @property
    def position(self) -> str:
        return self.rules.notation.format_position(self.now[0])

    def play(self, action: int) -> None:
        actions = np.array([check_action(self.rules, action)])
        if self.is_over:
            name = self.rules.notation.move_names[action]
            raise UsageError(f"{name} is illegal: the game is over ({self.caption()})")
        refuse_illegal(self.rules, self.now, actions)
        after = self.now.copy()
        self.rules.play(after, actions)
        self.states.append(after)
        self.actions.append(int(action))

    def play_move(self, text: str) -> None:
        """Play a written move: all of its jumps, or none."""
        before = len(self.actions)
        try:
            for action in read_move(self.rules, text):
                self.play(action)
        except UsageError:
            self.rewind(before)
            raise

    def rewind(self, actions: int) -> None:
        """Keep only the first `actions` actions."""
        del self.actions[actions:], self.states[actions + 1 :]

    def move_numbers(self) -> list[int]:
        """For each action, its move's number in a record. Consecutive jumps of one piece are one move."""
        numbers, number, jumped_to = [], 0, None
        for action in self.actions:
            move = self.rules.moves[action]
            if move.over is None or move.origin != jumped_to:
                number += 1
            numbers.append(number)
            jumped_to = None if move.over is None else move.target
        return numbers

    def written_moves(self) -> list[str]:
        """The moves as books print them, with consecutive jumps of one piece joined."""
        written: list[str] = []
        for action, number in zip(self.actions, self.move_numbers(), strict=True):
            move, name = self.rules.moves[action], self.rules.notation.move_names[action]
            if number == len(written):
                written[-1] += name.removeprefix(self.rules.board.names[move.origin or 0])
            else:
                written.append(name)
        return written

    def caption(self) -> str:
        return self.rules.notation.caption(self.now[0])

    def notices(self) -> list[str]:
        return self.rules.notation.notices(self.now[0])

    def text(self) -> str:
        return render_text(self.rules, self.now[0])
