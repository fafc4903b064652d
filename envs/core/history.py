"""One game with every position that it went through, and the text record that stores it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from marblegym.envs.core.arrays import GameArray
from marblegym.envs.core.rules import Rules, check_action, refuse_illegal
from marblegym.envs.core.settings import format_setting
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import printable

RECORD_VERSION = 1
_LONGEST_NOTE = 1000


class History:
    """A game that is played action by action, and can be taken back. Every action is checked."""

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

    def play_move(self, move: str) -> None:
        """Play a move in the game's own notation: all of its jumps, or none."""
        before = len(self.actions)
        try:
            for action in self.rules.notation.parse_move(move):
                self.play(action)
        except UsageError:
            self.rewind(before)
            raise

    def rewind(self, count: int) -> None:
        """Keep only the first `count` actions."""
        del self.actions[count:]
        del self.states[count + 1 :]

    def move_numbers(self) -> list[int]:
        """For each action, its move's number in a record. Consecutive jumps of one piece are one move."""
        numbers = []
        number = 0
        jumped_to = None
        for action in self.actions:
            move = self.rules.moves[action]
            is_jump = move.over is not None
            if not (is_jump and move.origin == jumped_to):
                number += 1
            numbers.append(number)
            jumped_to = move.target if is_jump else None
        return numbers

    def written_moves(self) -> list[str]:
        """The moves as books print them, with consecutive jumps of one piece joined."""
        written: list[str] = []
        for action, number in zip(self.actions, self.move_numbers(), strict=True):
            name = self.rules.notation.move_names[action]
            origin = self.rules.moves[action].origin
            if number == len(written) and origin is not None:
                written[-1] += name.removeprefix(self.rules.board.names[origin])
            else:
                written.append(name)
        return written

    def caption(self) -> str:
        return self.rules.notation.caption(self.now[0])

    def notices(self) -> list[str]:
        return self.rules.notation.notices(self.now[0])


@dataclass
class GameRecord:
    game: History
    notes: dict[str, str] = field(default_factory=dict)  # who played, a puzzle's task, the cause of a forfeit


def format_record(record: GameRecord) -> str:
    """The text of a record, for any game: the version, the headers, a blank line, and the numbered moves."""
    game = record.game
    headers = {"game": game.rules.name, **game.rules.settings, "start": game.start_position, **record.notes}
    headers["result"] = game.caption()
    lines = [f"marblegym record {RECORD_VERSION}"]
    for name, value in headers.items():
        text = printable(" ".join(format_setting(value).split()))
        if name in record.notes:
            text = text[:_LONGEST_NOTE]
        lines.append(f"{name}: {text}")
    lines.append("")
    for number, move in enumerate(game.written_moves(), 1):
        lines.append(f"{number}. {move}")
    return "\n".join(lines) + "\n"
