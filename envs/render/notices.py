"""Explaining the special rules of Fox and Geese at the moment they apply."""

from marblegym.envs.game import Game
from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.fox_and_geese import FoxAndGeese


def notices(game: Game) -> list[str]:
    rules, state = game.rules, game.now[0]
    found: list[str] = []
    if not isinstance(rules, FoxAndGeese) or game.is_over:
        return found
    if game.actions and game.actions[-1] > t.PASS:
        found.append(
            f"The fox was huffed: the geese added a goose on {rules.move_names[game.actions[-1]][1:]}."
        )
    if state["phase"] == t.CHAIN:
        price = ", which lets the geese add a goose" if rules.huffing else ""
        found.append(f"Chain: the fox may capture again, or stop with a pass{price}.")
    elif state["phase"] == t.HUFF:
        found.append(
            "Huff: the fox passed up a capture, so the geese may add a goose on an empty home hole, "
            "or pass. Then they move as usual."
        )
    if (banned := rules.banned_step(state)) is not None:
        found.append(f"Shuttling: after three steps between two holes, {rules.move_names[banned]} is banned.")
    if state["captured"] >= t.CAPTURES_TO_WIN and game.side == "geese":
        found.append("Last turn: twelve geese are captured, and only trapping the fox now saves the flock.")
    return found
