"""A game in words. It parses only what it writes; the reader in envs/text turns other styles into that."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from marblegym.envs.core.arrays import Array, Bitboards, Games, State, join_games
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import counted, quote

if TYPE_CHECKING:
    from marblegym.envs.core.rules import Rules


def draws_a_fox(text: str, rows: str) -> bool:
    """By its legend, or by our own letters."""
    in_legend = re.search(r"(?i)fox ?(=|: ?\S(?!\S))|(=|:| is) ?(a |the )?fox", text)
    return bool(in_legend or (rows.count("g") > 1 and "f" in rows))


def bitboards_of(pieces: Sequence[str], symbol: str, bits: Array) -> Bitboards:
    """Where `symbol` stands in each of these positions. `bits` has the bit of each hole."""
    codes = np.frombuffer("".join(pieces).encode(), np.uint8).reshape(len(pieces), len(bits))
    bitboards: Bitboards = (codes == ord(symbol)) @ bits
    return bitboards


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """As in "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def turn_limit_rule(max_cycles: int) -> str:
    return f"After {counted(max_cycles, 'turn')} of each side, the game stops without a winner."


def upside_down(rows: str) -> UsageError:
    """Other programs draw the flock at the bottom, moving up."""
    turned = "/".join(reversed(rows.split("/")))
    return UsageError(
        f"the flock stands at the bottom, but here it starts at the top; turned over, these rows are {turned}"
    )


def count_by_row(rows: str, symbols: str) -> list[int]:
    return [sum(map(row.count, symbols)) for row in rows.split("/")]


class Notation(ABC):
    """A position is its rows, joined by `/`, and then perhaps words of status, such as who acts."""

    symbols: ClassVar[str]  # of `pieces`, the commonest first
    symbol_words: ClassVar[Mapping[str, str]] = {}  # what a drawing's legend may call them
    position_names: ClassVar[Mapping[str, str]] = {}
    jump_sign: ClassVar[str] = "x"

    def __init__(self, rules: "Rules") -> None:
        self.rules, self.board = rules, rules.board
        self.move_names = tuple(move.written(self.board, self.jump_sign) for move in rules.moves)

    @abstractmethod
    def pieces(self, game: State) -> str:
        """One symbol for each hole."""

    @abstractmethod
    def position(self, pieces: str, status: list[str]) -> Games:
        """An array of one game, finished or not."""

    def status(self, game: State) -> list[str]:
        return []

    def format_position(self, game: State) -> str:
        return " ".join([self.board.format_rows(self.pieces(game)), *self.status(game)])

    def parse_position(self, text: str) -> Games:
        return self.position(*self._split(text))

    def _split(self, text: str) -> tuple[str, list[str]]:
        """The pieces and the words of status."""
        rows, *status = self.position_names.get(text, text).split(" ")
        pieces = self.board.parse_rows(rows, self.symbols)
        has_status = type(self).status is not Notation.status
        if pieces is None or (status and not has_status):
            raise UsageError(f"{quote(text)} is not a position on {self.board.label}")
        return pieces, status

    # The same for many positions. A game that wants speed replaces `format_positions` and `positions`.

    def format_positions(self, games: Games) -> list[str]:
        return [self.format_position(game) for game in games]

    def positions(self, pieces: Sequence[str], statuses: Sequence[list[str]]) -> Games:
        return join_games(list(map(self.position, pieces, statuses)))

    def parse_positions(self, texts: Sequence[str]) -> Games:
        """Of at least one text."""
        pieces, statuses = zip(*map(self._split, texts), strict=True)
        return self.positions(pieces, statuses)

    # Moves

    def parse_move(self, move: str) -> list[int]:
        """The actions of one move, which may join several jumps."""
        if move not in self.move_names:
            raise UsageError(f"{quote(move)} is not a move; write one like {self.move_names[0]}")
        return [self.move_names.index(move)]

    # For people

    def summary(self) -> str:
        """The board and what to play for, in a few words."""
        return f"{self.rules.title} on {self.board.label}"

    def how_to_play(self) -> list[str]:
        """The rules under these settings, in short paragraphs, for prompts, the page and the terminal."""
        return [f"This is {self.summary()}."]

    def in_own_words(self, text: str) -> str:
        """A text about the game, with its pieces called what the players of this variant call them."""
        return text

    def caption(self, game: State) -> str:
        """The state of play in a few words."""
        if not game["ending"]:
            return f"{self.rules.players[self.rules.to_act(np.array([game]))[0]].capitalize()} to move"
        winner = self.rules.result(game)["winner"]
        return f"{f'{winner.capitalize()} wins' if winner else 'No winner'}: {self.why_finished(game)}"

    def notices(self, game: State) -> list[str]:
        """The special rules that apply just now."""
        return []

    def event(self, action: int) -> str | None:
        """What happened, if the action's name does not say it."""
        return None

    def why_illegal(self, game: State, action: int) -> str:
        return "the rules forbid it in this position"

    def why_finished(self, game: State) -> str:
        return str(self.rules.reasons[game["ending"]])

    # For the reader

    @staticmethod
    def find_status(text: str) -> tuple[re.Match[str], list[str]] | None:
        """Where a position or a diagram says who acts and so on, and that as words of status."""
        return None

    @staticmethod
    def claims(text: str, rows: str) -> bool:
        """Whether a text can only be meant for this game. `rows` are its lines that are not words."""
        return False

    def refuse_doubtful(self, pieces: str, status: list[str]) -> None:
        """Raise if a drawn position is unlikely to be what was meant."""
        return

    @staticmethod
    def refuse_doubtful_layout(pieces: str) -> None:
        """The same for the drawing of a start, before any rules are made of it."""
        return
