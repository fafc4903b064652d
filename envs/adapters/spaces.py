"""Observation spaces, which carry an env's task into the models that are trained on it.

An SB3 zip stores its space with every attribute, and names `FloatBox` by this module's path.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from marblegym.envs.core.simulator import Simulator

# The names of our attributes on a space
TASK = "marblegym_task"  # {"game": its name, "options": those that set the task}
REWARD = "marblegym_reward"  # the env's option `reward`, or None if it has none
SELF_PLAY = "marblegym_self_play"  # set by self-play: the "discount" and "stall_cost" of its values
RESCALED = "marblegym_rescaled"  # set once `VecNormalize` has rescaled this space's observations


class FloatBox(spaces.Box):
    """For SB3, whose buffers take the space's type and would cut rescaled observations to integers.

    It equals the int8 space of the same env, because SB3 compares the two when it loads a model.
    """

    def __eq__(self, other: Any) -> bool:
        same_bounds = isinstance(other, spaces.Box) and np.array_equal(self.low, other.low)
        return same_bounds and np.array_equal(self.high, other.high)


def observation_box(simulator: Simulator, floats: bool = False) -> spaces.Box:
    rules = simulator.rules
    high = rules.observation_high(simulator.observation).copy()
    box = FloatBox(0, high, dtype=np.float32) if floats else spaces.Box(0, high, dtype=np.int8)
    setattr(box, TASK, {"game": rules.name, "options": simulator.task_options(rules, simulator.options)})
    setattr(box, REWARD, simulator.options.get("reward"))
    return box
