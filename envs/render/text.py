"""A game as text."""

from marblegym.envs.core.arrays import Games, State
from marblegym.envs.core.rules import Rules


def diagram(rules: Rules, game: State) -> list[str]:
    """The board with its coordinates. On a hex board a letter names the line that slants down to the left."""
    board, pieces = rules.board, rules.notation.pieces(game)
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


def render_text(rules: Rules, game: State) -> str:
    last = f" (last: {rules.notation.move_names[game['last_action']]})" if game["last_action"] >= 0 else ""
    return "\n".join([*diagram(rules, game), rules.notation.caption(game) + last, ""])


def understood(rules: Rules, games: Games) -> str:
    """The board, the goal and the first of `games`, as they were read. It can be pasted back."""
    which = "" if len(games) == 1 else f"{len(games):,} positions, beginning with this one, on "
    return "\n".join([f"Read as {which}{rules.notation.summary()}:", render_text(rules, games[0])])
