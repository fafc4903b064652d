"""The settings of a fox game."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from marblegym.envs.core.settings import Option
from marblegym.envs.fox_games.variant import VARIANTS, declared_in
from marblegym.envs.support.files import PathLike

MAX_CYCLES = 1_000_000


class FoxGameSettings(TypedDict, total=False):
    variant: Annotated[
        PathLike | Mapping[str, Any],
        Option(
            "traditional13",
            'a name such as "hounds8" or "asalto", a TOML file, or a dict with its keys',
            names={name: name for name in VARIANTS},
            declared=declared_in,
        ),
    ]
    max_cycles: Annotated[int, Option(300, "turns of each side before a truncation", "limit")]
