"""Marble Solitaire and Fox and Geese for reinforcement learning. Importing this registers the envs."""

from marblegym import stored_names
from marblegym.registration import register, register_envs

__version__ = "0.4.0"
__all__ = ["__version__", "register"]

register_envs()
stored_names.install()
