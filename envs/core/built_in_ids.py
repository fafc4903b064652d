"""The ids that every installation has. Entry points are strings, so this loads no game."""

from typing import Any, NamedTuple


class BuiltInId(NamedTuple):
    # Its entry points add "Env" and "VectorEnv" for Gymnasium, or "env" and "parallel_env" for PettingZoo.
    entry_prefix: str
    options: dict[str, Any]
    description: str


_SOLITAIRE = "marblegym.envs.solitaire.env:Solitaire"
_ONE_SIDE = "marblegym.agents.single_agent:FoxAndGeese"
_BOTH_SIDES = "marblegym.envs.fox_and_geese_v0:"
_FLOCK13 = {"layout": "flock13"}


def _fox_game_ids(entry_prefix: str) -> dict[str, BuiltInId]:
    """Both libraries have these: Gymnasium for one side, and PettingZoo for both."""
    return {
        "marblegym/FoxGame-v0": BuiltInId(entry_prefix, {}, "any traditional fox game, by its variant"),
        "marblegym/FoxAndHounds-v0": BuiltInId(
            entry_prefix, {"variant": "hounds8"}, "four hounds against a fox, on a chessboard"
        ),
        "marblegym/Asalto-v0": BuiltInId(
            entry_prefix, {"variant": "asalto"}, "24 geese against two foxes in a fortress"
        ),
        "marblegym/Halatafl-v0": BuiltInId(
            entry_prefix, {"variant": "halatafl"}, "20 geese against two foxes in a fortress"
        ),
    }


GYMNASIUM_IDS = {
    "marblegym/Solitaire-v0": BuiltInId(_SOLITAIRE, {}, "the centre game on the 33-hole cross"),
    "marblegym/SolitaireRandom-v0": BuiltInId(
        _SOLITAIRE, {"marbles": (6, 24)}, "random solvable starts on the cross"
    ),
    "marblegym/Solitaire45-v0": BuiltInId(_SOLITAIRE, {"board": "cross45"}, "the 45-hole cross"),
    "marblegym/SolitaireHexagon-v0": BuiltInId(_SOLITAIRE, {"board": "hexagon61"}, "the 61-hole hexagon"),
    "marblegym/SolitaireEuropean-v0": BuiltInId(
        _SOLITAIRE, {"board": "european37"}, "the 37-hole board, c1 to e7"
    ),
    "marblegym/SolitaireTriangle-v0": BuiltInId(_SOLITAIRE, {"board": "triangle15"}, "the 15-hole triangle"),
    "marblegym/Fox-v0": BuiltInId(_ONE_SIDE, {"side": "fox"}, "play the fox against an opponent"),
    "marblegym/Geese-v0": BuiltInId(_ONE_SIDE, {"side": "geese"}, "play the geese against an opponent"),
    "marblegym/Fox13-v0": BuiltInId(
        _ONE_SIDE, {"side": "fox", **_FLOCK13}, "the fox against the 13-piece flock"
    ),
    "marblegym/Geese13-v0": BuiltInId(
        _ONE_SIDE, {"side": "geese", **_FLOCK13}, "the 13-piece flock against a fox"
    ),
    **_fox_game_ids("marblegym.agents.single_agent:FoxGame"),
}
PETTINGZOO_IDS = {
    "marblegym/FoxAndGeese-v0": BuiltInId(_BOTH_SIDES, {}, "both sides, for PettingZoo"),
    "marblegym/FoxAndGeese13-v0": BuiltInId(_BOTH_SIDES, _FLOCK13, "both sides from the 13-piece start"),
    **_fox_game_ids("marblegym.envs.fox_games.env:"),
}
# For the ids that only PettingZoo has: those that Gymnasium has in their place.
SINGLE_AGENT_IDS = {
    "marblegym/FoxAndGeese-v0": ("marblegym/Fox-v0", "marblegym/Geese-v0"),
    "marblegym/FoxAndGeese13-v0": ("marblegym/Fox13-v0", "marblegym/Geese13-v0"),
}
