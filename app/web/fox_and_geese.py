"""Fox and Geese on the page: what is proved about each move, and puzzles from the suite `proven`."""

import functools
from typing import ClassVar, NamedTuple

import numpy as np

from marblegym.agents.core.expert import GIVES_UP, LOSING, UNKNOWN, claim, verdict
from marblegym.agents.fox_and_geese import proofs
from marblegym.agents.fox_and_geese.clean_wins import no_table
from marblegym.envs.core.arrays import Games
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.fox_and_geese.settings import LAYOUTS
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.progress import progress_bar
from marblegym.envs.text.history import History
from marblegym.envs.text.positions import read_unfinished
from marblegym.training.evaluation.fox_and_geese.suites import Won, read_suite
from marblegym.web.teacher import Judgement, Level, Mark, Puzzle, Slip, Teacher

_ROUNDS: dict[str, dict[Level, tuple[int, ...]]] = {
    "geese": {"easy": (5,), "medium": (10,), "hard": (20, 35)},
    "fox": {"easy": (2,), "medium": (3,), "hard": (4,)},
}
_OWNERS = ("geese's", "fox's")


class _Proof(NamedTuple):
    winner: int
    rounds: int


@functools.cache
def _standard() -> FoxAndGeese:
    return FoxAndGeese()


@functools.cache
def _suite(side: str) -> Won:
    return read_suite(_standard(), side)


@functools.lru_cache(maxsize=20_000)
def _prove(game: bytes) -> _Proof:
    """A game's bytes hold its rules too. They are kept, because each move asks about the whole history."""
    found = proofs.prove(_standard(), np.frombuffer(game, t.GAME).copy(), quickest=True)
    return _Proof(int(found.winners[0]), int(found.rounds[0]))


def _judged(rules: Rules, game: Games) -> tuple[_Proof, list[_Proof]]:
    """A position's proof and those of its moves, which all count the turn in which the move is made.

    The proofs of the moves look further ahead than that of the position, so they may better it.
    """
    own, mover, after = _prove(game.tobytes()), int(rules.to_act(game)[0]), rules.children(game)[2]
    ends_turn = (rules.to_act(after) != mover) | (after["ending"] != t.PLAYING)
    options = [
        _Proof(winner, rounds + (winner == mover and ended))
        for (winner, rounds), ended in zip(
            (_prove(child.tobytes()) for child in after), ends_turn.tolist(), strict=True
        )
    ]
    if wins := [option for option in options if option.winner == mover]:
        return min(wins), options
    return max(options) if options and all(option.winner == 1 - mover for option in options) else own, options


def _proofs_along(game: History) -> list[_Proof]:
    """Each position has the winner that its own headline named, so that no later mark contradicts one."""
    found: list[_Proof] = []
    with progress_bar("Looking for proofs", len(game.states), shown=False) as report:
        for state in game.states:
            own = _prove(state.tobytes())
            found.append(_judged(game.rules, state)[0] if own.winner == t.NOBODY else own)
            report(len(found), "")
    return found


def _mark(mover: int, before: _Proof, after: _Proof) -> Mark:
    word = verdict(mover, before.winner, after.winner)
    if after.winner == t.NOBODY:
        return Mark(UNKNOWN if word == GIVES_UP else word)
    return Mark(word, after.rounds)


def _slips(game: History, line: list[_Proof], verdicts: list[str]) -> tuple[Slip, ...]:
    """The last move that gave up a proof, and the last that handed over a win."""
    movers = [t.SIDES.index(side) for side in game.sides()]
    gave_up = [ply for ply, mover in enumerate(movers) if line[ply].winner == mover != line[ply + 1].winner]
    lost = [ply for ply, word in enumerate(verdicts) if word == LOSING]
    slips = []
    for ply in sorted({*gave_up[-1:], *lost[-1:]}):
        deeds = [f"gave up the {_OWNERS[movers[ply]]} proof"] * (ply in gave_up)
        deeds += [f"handed the {t.SIDES[1 - movers[ply]]} a proved win"] * (ply in lost)
        text = f"Move {ply + 1}, {game.rules.notation.move_names[game.actions[ply]]}, {' and '.join(deeds)}."
        slips.append(Slip(ply, text if ply in lost else f"{text} That alone is not a loss."))
    return tuple(slips)


class FoxAndGeeseTeacher(Teacher):
    rules: FoxAndGeese
    starts: ClassVar = {name: (name, {"layout": name}) for name in LAYOUTS}

    def start_name(self, start: Games) -> str | None:
        """Its layout, which names the home holes wherever the game began."""
        own, egg = self.rules.settings["layout"], "E" if self.rules.nest_egg else "G"
        return next((name for name, rows in LAYOUTS.items() if rows.replace("E", egg) == own), None)

    def why_stuck(self, game: Games, hole: int) -> str:
        rules, state = self.rules, game[0]
        pieces, name = rules.notation.pieces(state), rules.board.names[hole]
        if state["phase"] == t.HUFF:
            return "The geese must first add a goose on a marked home hole, or pass."
        if rules.to_act(game)[0] == t.FOX:
            for action, move in enumerate(rules.moves):
                if (move.origin, move.over) == (pieces.index("F"), hole):
                    if rules.masks(game)[0, action]:
                        return f"The fox is to move. A click on {name} captures there."
                    return f"The fox cannot capture on {name}: {rules.notation.why_illegal(state, action)}."
            return f"The fox cannot capture on {name}: it jumps a neighbour, into the hole behind it."
        if pieces[hole] == "F":
            return "The geese are to move, not the fox."
        banned = rules.banned_step(state)
        if banned is not None and rules.moves[banned].origin == hole:
            return (
                f"{rules.notation.move_names[banned]} is banned: {rules.notation.why_illegal(state, banned)}."
            )
        piece = "egg" if pieces[hole] == "E" else "goose"
        return f"The {piece} on {name} cannot move: it needs an empty hole below it or beside it."

    def judge(self, game: History, prove: bool) -> Judgement:
        if not prove:
            return Judgement("")
        line, mover = _proofs_along(game), t.SIDES.index(game.side)
        verdicts = [
            verdict(t.SIDES.index(side), line[ply].winner, line[ply + 1].winner)
            for ply, side in enumerate(game.sides())
        ]
        slips = _slips(game, line, verdicts)
        if game.is_over:
            return Judgement("The game is over.", [], verdicts, slips)
        now, options = _judged(self.rules, game.now)
        text = (
            "Unknown: no winner is proved."
            if now.winner == t.NOBODY
            else f"Proved: {claim(t.SIDES[now.winner], now.rounds)}."
        )
        return Judgement(text, [_mark(mover, now, option) for option in options], verdicts, slips)

    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        """The suite is proved under the standard rules, so its position is proved again under these."""
        won, player, wanted = _suite(side), t.SIDES.index(side), _ROUNDS[side][level]
        for row in random.permutation(np.flatnonzero(np.isin(won.rounds, wanted))):
            try:
                start = read_unfinished(self.rules, _standard().notation.format_position(won.games[row]))
            except UsageError:
                continue
            if player == t.GEESE:
                depth, tables = (
                    proofs.TABLE_DEPTH,
                    proofs.only_table(int(proofs.count_pieces(start)[0]), True),
                )
            else:
                depth, tables = proofs.SEARCH_DEPTH, (no_table(), no_table(), no_table())
            (winner,), (rounds,), *_ = proofs.search_for_proofs(self.rules, start, depth[player], tables)[0]
            if winner == player and rounds in wanted:
                task = f"You play the {side}. With the right moves, {claim(side, int(rounds))}."
                return Puzzle(start, side, task)
        raise UsageError(f"no {level} puzzle for the {side} has a proof under these rules")
