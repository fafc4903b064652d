"""The figures that gather between two rows of a run's metrics."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from stable_baselines3.common.logger import KVWriter


class Tally(KVWriter):
    """Means over samples, such as episodes. As SB3's logger's output, it gets what callbacks log too."""

    def __init__(self, sums: Mapping[str, Sequence[float]]) -> None:
        self.sums = {key: list(pair) for key, pair in sums.items()}  # each a total and a count

    def add(self, key: str, figure: float | Sequence[float]) -> None:
        """Samples join the earlier ones, and a lone number replaces them."""
        if not isinstance(figure, Sequence):
            self.sums[key] = [float(figure), 1]
        elif figure:
            total, count = self.sums.get(key, (0.0, 0))
            self.sums[key] = [total + float(sum(figure)), count + len(figure)]

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0) -> None:
        for key, value in key_values.items():
            if isinstance(value, numbers.Real):  # a callback may log text too
                self.add(key, [float(value)] if key.startswith("train/") else float(value))

    def close(self) -> None:
        pass

    def take_means(self) -> dict[str, float]:
        sums, self.sums = self.sums, {}
        return {key: float(f"{total / count:.6g}") for key, (total, count) in sorted(sums.items())}
