"""One game as text or as a GIF."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marblegym.cli.common import Report, start_lines, stated_options, tell
from marblegym.envs.support.blocks import table, wrapped

if TYPE_CHECKING:
    from marblegym.agents.core.expert import Expert
    from marblegym.envs.text.history import History


def describe_game(game: "History", expert: "Expert | None") -> dict[str, Any]:
    return {
        "options": stated_options(game.rules),
        "start": game.start_position,
        "moves": game.written_moves(),
        "actions": [game.rules.notation.move_names[action] for action in game.actions],
        "move_numbers": game.move_numbers(),
        "verdicts": expert and expert.verdicts(game),
        "board": game.text(),
    }


def game_text(game: Report) -> str:
    from marblegym.agents.core.annotations import MISTAKES

    moves = wrapped(game["moves"])
    if game["verdicts"]:
        marked = zip(game["move_numbers"], game["actions"], game["verdicts"], strict=True)
        cells = [
            f"{number:>2}. {jump} ({verdict.upper() if verdict in MISTAKES else verdict})"
            for number, jump, verdict in marked
        ]
        height = max(8, -(-len(cells) // 4))
        moves = table(
            itertools.zip_longest(
                *(cells[top : top + height] for top in range(0, len(cells), height)), fillvalue=""
            )
        )
    return "\n".join([*start_lines(game["options"], game["start"]), moves, "", game["board"]])


def write_gif(path: Path, game: "History") -> None:
    from marblegym.envs.render.picture import save_gif

    save_gif(path, game.rules, [state[0] for state in game.states])
    tell(f"Saved {path}")


def record_text(report: Report) -> str:
    notes = [f"{name}: {text}" for name, text in report["notes"].items()]
    return "\n".join([*notes, game_text(report).rstrip(), "Every move is legal."])
