"""The env ids. Entry points are strings, so registering loads no game and compiles nothing."""

import functools
from typing import Any

import gymnasium as gym
import pettingzoo

_SOLITAIRE = "marblegym.envs.solitaire.env:Solitaire"
_SEATED = "marblegym.agents.seated.fox_and_geese:Seated"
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
    "marblegym/Fox-v0": (_SEATED, {"side": "fox"}, "play the fox against an opponent"),
    "marblegym/Geese-v0": (_SEATED, {"side": "geese"}, "play the geese against an opponent"),
    "marblegym/Fox13-v0": (_SEATED, {"side": "fox", **_FLOCK13}, "the fox against the 13-piece flock"),
    "marblegym/Geese13-v0": (_SEATED, {"side": "geese", **_FLOCK13}, "the 13-piece flock against a fox"),
    **{name: ("marblegym.agents.seated.fox_games:FoxGame", *rest) for name, rest in _FOX_GAMES.items()},
}
PETTINGZOO_IDS: dict[str, tuple[str, dict[str, Any], str]] = {
    "marblegym/FoxAndGeese-v0": (_BOTH_SIDES, {}, "both sides, for PettingZoo"),
    "marblegym/FoxAndGeese13-v0": (_BOTH_SIDES, _FLOCK13, "both sides from the 13-piece start"),
    **{name: ("marblegym.envs.fox_games.env:", *rest) for name, rest in _FOX_GAMES.items()},
}


def _for_pettingzoo(env_id: str, *args: Any, **options: Any) -> Any:
    from marblegym.envs.support.errors import UsageError

    own = PETTINGZOO_IDS[env_id][1]
    sides = (
        name
        for name, (entry, given, _) in GYMNASIUM_IDS.items()
        if entry == _SEATED and given == own | {"side": given["side"]}
    )
    raise UsageError(
        f'{env_id} has two agents, so make it with pettingzoo.make("aec", "{env_id}"). '
        f"For one side against an opponent in Gymnasium, use {' or '.join(sides)}"
    )


def register_envs() -> None:
    for env_id in (name for name in PETTINGZOO_IDS if name not in GYMNASIUM_IDS and name not in gym.registry):
        gym.register(env_id, functools.partial(_for_pettingzoo, env_id))
    for env_id, (entry, options, _) in GYMNASIUM_IDS.items():
        if env_id not in gym.registry:
            # The envs check their own actions and call order, and `make`'s wrappers would slow each step.
            unwrapped: dict[str, Any] = {"order_enforce": False, "disable_env_checker": True}
            vector = f"{entry}VectorEnv"
            gym.register(env_id, f"{entry}Env", vector_entry_point=vector, kwargs=options, **unwrapped)
    for kind, registry, name in (
        ("aec", pettingzoo.aec_registry, "env"),
        ("parallel", pettingzoo.parallel_registry, "parallel_env"),
    ):
        for env_id, (entry, options, _) in PETTINGZOO_IDS.items():
            if env_id not in registry:
                pettingzoo.register(kind, env_id, entry + name, kwargs=options)
