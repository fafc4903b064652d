"""Files of earlier releases name modules that have moved since. Those names still import.

An SB3 zip names its policy's module, and a Minari data set names its env's entry point.
"""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "marblegym.agents.fox_and_geese_envs": "marblegym.agents.seated.fox_and_geese",
    "marblegym.envs.adapters.solitaire": "marblegym.envs.solitaire.env",
    "marblegym.training.afterstate_policy": "marblegym.training.afterstates.policy",
    "marblegym.training.sb3.afterstate_policy": "marblegym.training.afterstates.policy",
}


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])


def install() -> None:
    sys.meta_path.append(_MovedModules())
