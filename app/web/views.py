"""Everything that the page shows about one game."""

import math
from typing import Any

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.envs.core.arrays import NOBODY
from marblegym.envs.core.rules import Rules
from marblegym.envs.render.picture import WIDTH, layout
from marblegym.envs.text.history import History
from marblegym.web.by_game import teacher_for


def _board(rules: Rules) -> dict[str, Any]:
    """Lengths are in hundredths of the board's width."""
    board, scale = rules.board, 100 / WIDTH
    pitch, centres, labels = layout(board)
    return {
        "pitch": pitch * scale,
        "holes": [
            {"name": n, "x": x * scale, "y": y * scale}
            for n, (x, y) in zip(board.names, centres, strict=True)
        ],
        "labels": [{"name": name, "x": x * scale, "y": y * scale} for name, (x, y) in labels],
        "lines": [line for line in board.lines(2) if line[0] < line[1]],
        "goals": rules.marked_holes,
    }


def _move(rules: Rules, action: int) -> dict[str, Any]:
    return {"action": action, "name": rules.notation.move_names[action], **rules.moves[action]._asdict()}


def view(game: History) -> dict[str, Any]:
    rules, state = game.rules, game.now[0]
    teacher, pieces, winner = (
        teacher_for(rules),
        rules.notation.pieces(state),
        int(rules.winners(game.now)[0]),
    )
    legal = np.flatnonzero(rules.masks(game.now)[0]).tolist()
    movable = {rules.moves[action].origin for action in legal}
    return {
        "game": {
            "kind": rules.name,
            "settings": rules.settings,
            "start": game.start_position,
            "actions": game.actions,
        },
        "board": _board(rules),
        "start_name": teacher.start_name(game.states[0]),
        "terms": teacher.terms(),
        "pieces": pieces,
        "position": game.position,
        "side": game.side,
        "caption": game.caption(),
        "notices": game.notices(),
        "legal": [_move(rules, action) for action in legal],
        "stuck": {
            hole: teacher.why_stuck(game.now, hole)
            for hole, piece in enumerate(pieces)
            if legal and piece != "." and hole not in movable
        },
        "history": [
            {**_move(rules, a), "side": side, "event": rules.notation.event(a)}
            for a, side in zip(game.actions, game.sides(), strict=True)
        ],
        "result": rules.result(state) if game.is_over else None,
        "winner": None if winner == NOBODY else rules.players[winner],
    }


def _figure(number: float) -> float | None:
    """JSON has no NaN, which a network may give."""
    return float(number) if math.isfinite(number) else None


def analysis(game: History, analyst: Actor | None, prove: bool = False) -> dict[str, Any]:
    """The policy's priors and value and what is proved, each None where it does not apply."""
    rules = game.rules
    network = None if analyst is None or game.is_over else analyst.evaluator(rules.players.index(game.side))
    judged_by_network = network and network.has_values(rules) and network.priors_and_values(rules, game.now)
    priors, values = judged_by_network or (None, None)
    judged, moves = teacher_for(rules).judge(game, prove), []
    for child, action in enumerate(np.flatnonzero(rules.masks(game.now)[0]).tolist()):
        verdict, rounds = judged.marks[child] if judged.marks else (None, None)
        probability = None if priors is None else _figure(priors[0, action])
        safe = None if judged.winnable is None else verdict == "safe"
        figures = {"probability": probability, "safe": safe, "verdict": verdict, "rounds": rounds}
        moves.append(_move(rules, action) | figures)
    return {
        "value": None if values is None else _figure(values[0]),
        "moves": moves,
        "winnable": judged.winnable,
        "verdicts": judged.verdicts,
        "claim": judged.claim,
        "slips": [slip._asdict() for slip in judged.slips],
    }
