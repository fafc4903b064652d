"""Everything that the page shows about one game, apart from its analysis."""

from typing import Any

import numpy as np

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
    in_own_words = rules.notation.in_own_words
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
        "how_to_play": rules.notation.how_to_play(),
        "piece_names": teacher.piece_names(),
        "side_labels": teacher.side_labels(),
        "use_of_pass": teacher.use_of_pass(),
        "pieces": pieces,
        "position": game.position,
        "side": game.side,
        "caption": in_own_words(game.caption()),
        "puzzle_caption": in_own_words(teacher.puzzle_caption(game)),
        "notices": [in_own_words(notice) for notice in game.notices()],
        "legal": [_move(rules, action) for action in legal],
        "stuck": {
            hole: in_own_words(teacher.why_stuck(game.now, hole))
            for hole, piece in enumerate(pieces)
            if legal and piece != "." and hole not in movable
        },
        "history": [
            {**_move(rules, action), "side": side, "number": number, "event": rules.notation.event(action)}
            for action, side, number in zip(game.actions, game.sides(), game.move_numbers(), strict=True)
        ],
        "result": rules.result(state) if game.is_over else None,
        "winner": None if winner == NOBODY else rules.players[winner],
    }
