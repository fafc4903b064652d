"""Whatever picks a move. `load` gives an agent by name."""

from marblegym.agents.base import Agent
from marblegym.agents.names import load

__all__ = ["Agent", "load"]
