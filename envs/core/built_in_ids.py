"""The ids that every installation has. Entry points are strings, so this loads no game."""

from typing import Any

_SOLITAIRE = "marblegym.envs.solitaire.env:Solitaire"
ONE_SIDE = "marblegym.agents.single_agent:FoxAndGeese"
_BOTH_SIDES = "marblegym.envs.fox_and_geese_v0:"
_FLOCK13 = {"layout": "flock13"}
# Both libraries have these: Gymnasium for one side, and PettingZoo for both.
_FOX_GAMES: dict[str, tuple[dict[str, Any], str]] = {
    "marblegym/FoxGame-v0": ({}, "any traditional fox game, by its variant"),
    "marblegym/FoxAndHounds-v0": ({"variant": "hounds8"}, "four hounds against a fox, on a chessboard"),
    "marblegym/Asalto-v0": ({"variant": "asalto"}, "24 geese against two foxes in a fortress"),
    "marblegym/Halatafl-v0": ({"variant": "halatafl"}, "20 geese against two foxes in a fortress"),
}
# id: (start of the entry point, default options, description)
GYMNASIUM_IDS: dict[str, tuple[str, dict[str, Any], str]] = {
    "marblegym/Solitaire-v0": (_SOLITAIRE, {}, "the centre game on the 33-hole cross"),
    "marblegym/SolitaireRandom-v0": (_SOLITAIRE, {"marbles": (6, 24)}, "random solvable starts on the cross"),
    "marblegym/Solitaire45-v0": (_SOLITAIRE, {"board": "cross45"}, "the 45-hole cross"),
    "marblegym/SolitaireHexagon-v0": (_SOLITAIRE, {"board": "hexagon61"}, "the 61-hole hexagon"),
    "marblegym/SolitaireEuropean-v0": (_SOLITAIRE, {"board": "european37"}, "the 37-hole board, c1 to e7"),
    "marblegym/SolitaireTriangle-v0": (_SOLITAIRE, {"board": "triangle15"}, "the 15-hole triangle"),
    "marblegym/Fox-v0": (ONE_SIDE, {"side": "fox"}, "play the fox against an opponent"),
    "marblegym/Geese-v0": (ONE_SIDE, {"side": "geese"}, "play the geese against an opponent"),
    "marblegym/Fox13-v0": (ONE_SIDE, {"side": "fox", **_FLOCK13}, "the fox against the 13-piece flock"),
    "marblegym/Geese13-v0": (ONE_SIDE, {"side": "geese", **_FLOCK13}, "the 13-piece flock against a fox"),
    **{name: ("marblegym.agents.single_agent:FoxGame", *rest) for name, rest in _FOX_GAMES.items()},
}
PETTINGZOO_IDS: dict[str, tuple[str, dict[str, Any], str]] = {
    "marblegym/FoxAndGeese-v0": (_BOTH_SIDES, {}, "both sides, for PettingZoo"),
    "marblegym/FoxAndGeese13-v0": (_BOTH_SIDES, _FLOCK13, "both sides from the 13-piece start"),
    **{name: ("marblegym.envs.fox_games.env:", *rest) for name, rest in _FOX_GAMES.items()},
}
