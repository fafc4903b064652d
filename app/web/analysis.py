"""The analysis on the page: a policy's opinion, and the oracle's annotations in words."""

import functools
import math
from typing import Any

import numpy as np

from marblegym.agents.by_game import solver_for
from marblegym.agents.core import oracle as a
from marblegym.agents.core.agent import Agent
from marblegym.agents.core.oracle import GameOracle, Verdicts
from marblegym.agents.core.solver import outlook_text
from marblegym.agents.search.guides import gives_probabilities
from marblegym.envs.core.arrays import Array, GameArray
from marblegym.envs.core.history import History
from marblegym.envs.support.terminal import progress_bar
from marblegym.web.by_game import teacher_for

_MOST_REMEMBERED = 50_000
# A move that is yet to be played is listed by where it leads.
_LISTED_AS = {a.GIVES_UP_THE_PROOF: a.UNKNOWN, a.GIVES_UP_THE_WIN: a.DRAWN}


@functools.lru_cache(maxsize=8)
def _memory(game: str) -> dict[int, tuple[float, float]]:
    """By a position's key, its value and its distance."""
    return {}


class _Remembering(GameOracle):
    """Around an oracle that searches, because each request asks about the whole history."""

    is_complete = False

    def __init__(self, oracle: GameOracle) -> None:
        super().__init__(oracle.rules)
        self.oracle, self.known = oracle, _memory(repr((self.rules.name, self.rules.identity)))
        if len(self.known) > _MOST_REMEMBERED:
            _memory.cache_clear()

    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
        keys = self.rules.keys(games, False).tolist()
        new_rows = [row for row, key in enumerate(keys) if key not in self.known]
        with progress_bar("Looking for proofs", len(new_rows), shown=False) as report:
            for done, row in enumerate(new_rows, 1):
                (value,), (distance,) = self.oracle.evaluate(games[row : row + 1])
                self.known[keys[row]] = value, distance
                report(done, "")
        return Verdicts(*np.array([self.known[key] for key in keys]).T)

    def _lengths(self, before: GameArray, after: GameArray) -> Array | int:
        return self.oracle._lengths(before, after)


def _oracle(game: History, prove: bool, large_table: bool) -> GameOracle | None:
    oracle = solver_for(game.rules, build=large_table).oracle_from(game.states[0])
    if oracle.is_complete:
        return oracle
    return _Remembering(oracle) if prove else None


def _move_name(game: History, ply: int) -> str:
    return f"{game.move_numbers()[ply]}, {game.rules.notation.move_names[game.actions[ply]]}"


def _slip_text(game: History, ply: int, played: a.Annotations) -> str:
    move, had_win = _move_name(game, ply), played.before[ply] == 1
    if len(game.rules.players) == 1:
        return f"The game was lost at move {move}." if had_win else f"The game was lost by move {move}."
    mover = game.sides()[ply]
    if played.verdicts[ply] == a.GIVES_UP_THE_PROOF:
        return f"Move {move}, gave up the {mover}'s proof. That alone is not a loss."
    if played.verdicts[ply] == a.GIVES_UP_THE_WIN:
        return f"Move {move}, gave up the win."
    (other,) = set(game.rules.players) - {mover}
    return f"Move {move}, {'gave up the win and ' if had_win else ''}handed the {other} a proved win."


def _solitaire_claim(game: History, value: float, played: a.Annotations) -> str:
    if math.isnan(value):
        return "Unknown: a short search found no perfect game, and ruled none out."
    if value == 1:
        return "Every jump was safe." if game.is_over else "A perfect game is still possible."
    return "No perfect game is left." if a.LOSING in played.verdicts else "This game was lost from its start."


def _proved(game: History, oracle: GameOracle) -> tuple[dict[str, Any], list[a.Choice]]:
    """What is known of the game so far, and of each legal action."""
    in_own_words = game.rules.notation.in_own_words
    played, settled_later = a.annotate_game(oracle, game)
    if game.is_over:
        found = a.Outlook(float(oracle.evaluate(game.now).values[0]), [])
    else:
        found = a.outlook(oracle, game.now)
    winnable = None
    if len(game.rules.players) == 1:
        claim = _solitaire_claim(game, found.value, played)
        winnable = None if math.isnan(found.value) else found.value == 1
    else:
        claim = "The game is over." if game.is_over else outlook_text(oracle, game.now, found)
    if len(game.actions) - 1 in settled_later:
        last = game.rules.notation.move_names[game.actions[-1]]
        claim += f" A deeper look found this proof after {last}, which was listed as unknown."
    slips = [
        {"ply": ply, "text": in_own_words(_slip_text(game, ply, played))}
        for ply, verdict in enumerate(played.verdicts)
        if verdict in a.MISTAKES
    ]
    known = {"verdicts": played.verdicts, "settled_later": settled_later, "slips": slips}
    return known | {"claim": in_own_words(claim), "winnable": winnable}, found.choices


def _opinion(game: History, analyst: Agent | None) -> tuple[Array, float] | None:
    """A network's probability for each action, and its value."""
    rules = game.rules
    side = rules.players.index(game.side)
    network = None if analyst is None or game.is_over else analyst.evaluator(side)
    if network is None or not network.has_values(rules):
        return None
    priors, values = network.priors_and_values(rules, game.now)
    if gives_probabilities(network, rules, side):
        legal = np.where(rules.masks(game.now), network(rules, game.now).logits, 0)
        priors = legal / legal.sum()
    return priors[0], values[0]


def _figure(number: float) -> float | None:
    """JSON has no NaN, which a network may give."""
    return float(number) if math.isfinite(number) else None


def analysis(
    game: History, analyst: Agent | None, prove: bool = False, large_table: bool = False
) -> dict[str, Any]:
    """Each part is None where it does not apply. The moves come in the oracle's order, the best first.

    With `prove` it searches, which in Fox and Geese builds tables. With `large_table` it builds the one
    that an earlier analysis offered.
    """
    rules, opinion = game.rules, _opinion(game, analyst)
    known: dict[str, Any] = {
        "verdicts": None,
        "settled_later": [],
        "slips": [],
        "claim": "",
        "winnable": None,
    }
    choices: dict[int, a.Choice | None] = dict.fromkeys(np.flatnonzero(rules.masks(game.now)[0]).tolist())
    if oracle := _oracle(game, prove, large_table):
        known, ranked = _proved(game, oracle)
        choices = {choice.action: choice for choice in ranked}
    moves = [
        {
            "action": action,
            "name": rules.notation.move_names[action],
            **rules.moves[action]._asdict(),
            "probability": opinion and _figure(opinion[0][action]),
            "verdict": choice and _LISTED_AS.get(choice.verdict, choice.verdict),
            "rounds": choice and choice.rounds,
            "safe": None if choice is None or known["winnable"] is None else choice.verdict == a.SAFE,
        }
        for action, choice in choices.items()
    ]
    offer = teacher_for(rules).table_offer() if prove and not large_table else None
    return known | {"value": opinion and _figure(opinion[1]), "moves": moves, "table_offer": offer}
