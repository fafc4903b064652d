"""Convolutions for the observation "planes". SB3's own want a picture of at least 36 pixels a side."""

import itertools
from collections.abc import Sequence

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import whole_number

_LARGEST_COUNT = 16  # a plane's bound may lie far above any count that a game reaches


class PlanesExtractor(BaseFeaturesExtractor):
    """For any SB3 policy: `policy_kwargs={"features_extractor_class": PlanesExtractor}`.

    Its 3 by 3 convolutions keep the size of the board, and one linear layer follows them.
    """

    scale: Tensor

    def __init__(
        self, observation_space: spaces.Box, features_dim: int = 128, channels: Sequence[int] = (32, 32)
    ) -> None:
        """SB3 builds it from `features_extractor_kwargs`.

        Args:
            observation_space: of an env with `observation="planes"`.
            features_dim: the size of its output.
            channels: how many each convolution has.
        """
        if len(observation_space.shape or ()) != 3:
            raise UsageError(
                f'PlanesExtractor needs an env with observation="planes", not observations of the shape '
                f"{observation_space.shape}"
            )
        super().__init__(observation_space, whole_number("features_dim", features_dim, 1, 1 << 16))
        planes, rows, columns = observation_space.shape
        highest = torch.tensor(observation_space.high, dtype=torch.float32).amax(dim=(1, 2), keepdim=True)
        self.register_buffer("scale", 1 / highest.clamp(1, _LARGEST_COUNT))
        widths = [planes, *(whole_number("channels", count, 1, 4096) for count in channels)]
        self.layers = nn.Sequential()
        for sizes in itertools.pairwise(widths):
            self.layers.extend([nn.Conv2d(*sizes, kernel_size=3, padding=1), nn.ReLU()])
        self.layers.extend([nn.Flatten(), nn.Linear(widths[-1] * rows * columns, features_dim), nn.ReLU()])

    def forward(self, observations: Tensor) -> Tensor:
        """Work out the features.

        Args:
            observations: float (N, planes, rows, columns).

        Returns:
            float (N, features_dim).
        """
        features: Tensor = self.layers(observations * self.scale)
        return features
