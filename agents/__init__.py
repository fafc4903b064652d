"""Whatever picks a move. `load` gives an agent by name; `Oracle` and `solve` know solitaire exactly."""

from marblegym.agents.base import Agent
from marblegym.agents.names import load
from marblegym.agents.oracle import Oracle
from marblegym.agents.solver import solve

__all__ = ["Agent", "Oracle", "load", "solve"]
