"""The environments. Most users reach them by id; `FoxAndGeeseBatch` is the batched two-player interface."""

from marblegym.envs.fox_batch import BatchStep, FoxAndGeeseBatch

__all__ = ["BatchStep", "FoxAndGeeseBatch"]
