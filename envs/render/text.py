"""A game as text, and its state in words."""

from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.jit import Record
from marblegym.envs.rules.solitaire import Solitaire

ENDINGS = {
    "nest_robbed": "the fox robbed the nest",
    "fox_trapped": "the fox is trapped",
    "geese_captured": "twelve geese are captured",
    "escaped": "the flock escaped with the egg",
    "geese_blocked": "the flock cannot move",
    "turn_limit": "the turn limit is reached",
    "illegal_action": "an illegal action forfeited the game",
}
_PHASES = ("Geese to move", "Fox to move", "Geese may add a goose", "Fox may capture again")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def caption(rules: Rules, game: Record) -> str:
    result = rules.result(game)
    if isinstance(rules, Solitaire):
        progress = f"{counted(result['marbles_left'], 'marble')} left, {counted(result['moves'], 'move')}"
        return f"{progress}: {result['grade']}" if game["ending"] else progress
    if not game["ending"]:
        return f"{_PHASES[game['phase']]}, {game['captured']} of {t.CAPTURES_TO_WIN} captured"
    verdict = {"fox": "Fox wins", "geese": "Geese win", None: "No winner"}[result["winner"]]
    return f"{verdict}: {ENDINGS[result['reason']]}"


def diagram(rules: Rules, game: Record) -> list[str]:
    """The board with its coordinates. On a hex board a letter names the line that slants down to the left."""
    board, pieces = rules.board, rules.pieces(game)
    slant = int(board.lattice == "hex")
    spots = {(row, 2 * column - slant * row): pieces[hole] for hole, (row, column) in enumerate(board.cells)}
    for column in {column for _, column in board.cells}:
        above = min(row for row, other in board.cells if other == column) - 1 if slant else -1
        spots[above, 2 * column - slant * above] = chr(ord("a") + column)
    left, right = min(x for _, x in spots), max(x for _, x in spots)
    return [
        f"{row + 1 or '':>2} " + "".join(spots.get((row, x), " ") for x in range(left, right + 1)).rstrip()
        for row in range(-1, board.shape[0])
    ]


def render_text(rules: Rules, game: Record) -> str:
    last = f" (last: {rules.move_names[game['last_action']]})" if game["last_action"] >= 0 else ""
    return "\n".join([*diagram(rules, game), caption(rules, game) + last, ""])
