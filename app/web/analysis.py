"""The analysis on the page: a policy's opinion, and the oracle's annotations in words."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from marblegym.agents.by_game import solver_for
from marblegym.agents.core.agent import Agent
from marblegym.agents.core.oracle import (
    DRAWN,
    GIVES_UP_THE_PROOF,
    GIVES_UP_THE_WIN,
    LOSING,
    MISTAKES,
    SAFE,
    UNKNOWN,
    Annotations,
    Choice,
    GameOracle,
    Outlook,
    Verdicts,
    annotate_game,
    outlook,
)
from marblegym.agents.core.solver import outlook_text
from marblegym.agents.search.search_agent import gives_probabilities
from marblegym.envs.core.arrays import Array, GameArray
from marblegym.envs.core.history import History
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.terminal import progress_bar
from marblegym.web.by_game import page_for

_MOST_REMEMBERED = 50_000
# A move that is yet to be played is listed by where it leads.
_LISTED_AS = {GIVES_UP_THE_PROOF: UNKNOWN, GIVES_UP_THE_WIN: DRAWN}
_NO_VERDICT: dict[str, Any] = {"verdict": None, "rounds": None, "safe": None}


@functools.lru_cache(maxsize=8)
def _memory(game: str) -> dict[int, tuple[float, float]]:
    """By a position's key, its value and its distance."""
    return {}


class _RememberingOracle(GameOracle):
    """Keeps the answers of an oracle that searches, because each request asks about the whole history."""

    is_complete = False

    def __init__(self, oracle: GameOracle) -> None:
        super().__init__(oracle.rules)
        self.oracle = oracle
        self.known = _memory(repr((self.rules.name, self.rules.identity)))
        if len(self.known) > _MOST_REMEMBERED:
            _memory.cache_clear()

    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
        keys = self.rules.keys(games, False).tolist()
        new_rows = [row for row, key in enumerate(keys) if key not in self.known]
        with progress_bar("Looking for proofs", len(new_rows), shown=False) as report:
            for done, row in enumerate(new_rows, 1):
                values, distances = self.oracle.evaluate(games[row : row + 1])
                self.known[keys[row]] = values[0], distances[0]
                report(done, "")
        values, distances = np.array([self.known[key] for key in keys]).T
        return Verdicts(values, distances)

    def _lengths(self, before: GameArray, after: GameArray) -> Array | int:
        return self.oracle._lengths(before, after)


def _oracle(game: History, prove: bool, large_table: bool) -> GameOracle | None:
    oracle = solver_for(game.rules, build=large_table).oracle_from(game.states[0])
    if oracle.is_complete:
        return oracle
    return _RememberingOracle(oracle) if prove else None


def _move_name(game: History, ply: int) -> str:
    return f"{game.move_numbers()[ply]}, {game.rules.notation.move_names[game.actions[ply]]}"


def _mistake_text(game: History, ply: int, played: Annotations) -> str:
    """About the action at index `ply`, which was a mistake."""
    move = _move_name(game, ply)
    had_win = played.before[ply] == 1
    if len(game.rules.players) == 1:
        return f"The game was lost at move {move}." if had_win else f"The game was lost by move {move}."
    mover = game.sides()[ply]
    if played.verdicts[ply] == GIVES_UP_THE_PROOF:
        return f"Move {move}, gave up the {mover}'s proof. That alone is not a loss."
    if played.verdicts[ply] == GIVES_UP_THE_WIN:
        return f"Move {move}, gave up the win."
    (other,) = set(game.rules.players) - {mover}
    return f"Move {move}, {'gave up the win and ' if had_win else ''}handed the {other} a proved win."


def _solitaire_claim(game: History, value: float, played: Annotations) -> str:
    if math.isnan(value):
        return "Unknown: a short search found no perfect game, and ruled none out."
    if value == 1:
        return "Every jump was safe." if game.is_over else "A perfect game is still possible."
    return "No perfect game is left." if LOSING in played.verdicts else "This game was lost from its start."


def _proved(game: History, oracle: GameOracle) -> tuple[dict[str, Any], list[Choice]]:
    """What is known of the game so far, and of each legal action."""
    in_own_words = game.rules.notation.in_own_words
    played, settled_later = annotate_game(oracle, game)
    if game.is_over:
        found = Outlook(float(oracle.evaluate(game.now).values[0]), [])
    else:
        found = outlook(oracle, game.now)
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
        {"ply": ply, "text": in_own_words(_mistake_text(game, ply, played))}
        for ply, verdict in enumerate(played.verdicts)
        if verdict in MISTAKES
    ]
    known = {"verdicts": played.verdicts, "settled_later": settled_later, "slips": slips}
    return known | {"claim": in_own_words(claim), "winnable": winnable}, found.choices


class _Opinion(NamedTuple):
    probabilities: Array  # of each action
    value: float


def _opinion(game: History, analyst: Agent | None) -> _Opinion | None:
    """What the analyst's network, if it has one, makes of the position."""
    rules = game.rules
    side = rules.players.index(game.side)
    network = None if analyst is None or game.is_over else analyst.evaluator(side)
    if network is None or not network.has_values(rules):
        return None
    priors, values = network.priors_and_values(rules, game.now)
    if gives_probabilities(network, rules, side):
        legal = np.where(rules.masks(game.now), network(rules, game.now).logits, 0)
        priors = legal / legal.sum()
    return _Opinion(priors[0], values[0])


def _figure(number: float) -> float | None:
    """JSON has no NaN, which a network may give."""
    return float(number) if math.isfinite(number) else None


def describe_action(rules: Rules, action: int) -> dict[str, Any]:
    """Its number, its name, and the holes that it touches."""
    return {"action": action, "name": rules.notation.move_names[action], **rules.moves[action]._asdict()}


def _verdict(choice: Choice, has_safety: bool) -> dict[str, Any]:
    """A move is safe or not only in solitaire, and only where the position's value is known."""
    return {
        "verdict": _LISTED_AS.get(choice.verdict, choice.verdict),
        "rounds": choice.rounds,
        "safe": choice.verdict == SAFE if has_safety else None,
    }


def analysis(
    game: History, analyst: Agent | None, prove: bool = False, large_table: bool = False
) -> dict[str, Any]:
    """Each part is None where it does not apply. The moves come in the oracle's order, the best first.

    With `prove` it searches, which in Fox and Geese builds tables. With `large_table` it builds the one
    that an earlier analysis offered.
    """
    rules = game.rules
    opinion = _opinion(game, analyst)
    known: dict[str, Any] = {
        "verdicts": None,
        "settled_later": [],
        "slips": [],
        "claim": "",
        "winnable": None,
    }
    oracle = _oracle(game, prove, large_table)
    if oracle is None:
        actions = np.flatnonzero(rules.masks(game.now)[0]).tolist()
        moves = [describe_action(rules, action) | _NO_VERDICT for action in actions]
    else:
        known, choices = _proved(game, oracle)
        has_safety = known["winnable"] is not None
        moves = [describe_action(rules, choice.action) | _verdict(choice, has_safety) for choice in choices]
    for move in moves:
        move["probability"] = None if opinion is None else _figure(opinion.probabilities[move["action"]])
    return known | {
        "value": None if opinion is None else _figure(opinion.value),
        "moves": moves,
        "table_offer": page_for(rules).table_offer() if prove and not large_table else None,
    }
