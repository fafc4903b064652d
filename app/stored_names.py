"""Files of earlier releases name modules and classes that have moved since. Those names still import.

An SB3 zip names its policy's module, and a Minari data set names its env's entry point.
"""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "marblegym.agents.fox_and_geese_envs": "marblegym.agents.single_agent",
    "marblegym.agents.seated": "marblegym.agents.single_agent",
    "marblegym.agents.seated.fox_and_geese": "marblegym.agents.single_agent",
    "marblegym.agents.seated.fox_games": "marblegym.agents.single_agent",
    "marblegym.envs.adapters.solitaire": "marblegym.envs.solitaire.env",
    "marblegym.training.afterstate_policy": "marblegym.training.afterstates.policy",
    "marblegym.training.sb3.afterstate_policy": "marblegym.training.afterstates.policy",
}
# Classes of those modules that have a new name too.
RENAMED = {"SeatedEnv": "FoxAndGeeseEnv", "SeatedVectorEnv": "FoxAndGeeseVectorEnv"}


class _MovedModules(MetaPathFinder, Loader):
    """Imports an old name as an empty module, which looks up its members in the new one."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=True)  # other old names may lie under this one

    def exec_module(self, module: ModuleType) -> None:
        new_module = importlib.import_module(MOVED[module.__name__])

        def find_member(name: str) -> object:
            return getattr(new_module, RENAMED.get(name, name))

        vars(module)["__getattr__"] = find_member


def install() -> None:
    # It goes first, as an old folder that an upgrade left behind would import as an empty package.
    sys.meta_path.insert(0, _MovedModules())
