"""Fox and Geese for PettingZoo, AEC and parallel. docs/fox-and-geese.md lists the options."""

from typing import Any

import numpy as np
from gymnasium import error, spaces
from pettingzoo import AECEnv, ParallelEnv

from marblegym.envs.face import SingleFace, observation_box
from marblegym.envs.fox_batch import FoxBatch
from marblegym.envs.options import position_option
from marblegym.envs.render.viewer import Viewer, render_metadata
from marblegym.envs.rules.fox_batch_kernels import step_one
from marblegym.envs.rules.fox_encoding import FLAT_HIGH
from marblegym.envs.rules.fox_tables import NOBODY
from marblegym.envs.rules.jit import Array

__all__ = ["env", "parallel_env", "raw_env"]
AGENTS = ("geese_0", "fox_0")
_FLAT_SIZE = len(FLAT_HIGH)


class _TwoPlayers(SingleFace):
    """What the two interfaces share."""

    _batch: FoxBatch

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._batch = batch = FoxBatch(1, **options)
        self._viewer = Viewer(render_mode)
        self.render_mode = render_mode
        self.possible_agents = list(AGENTS)
        self.agents: list[str] = []
        self._actions = batch.rules.num_actions
        self.action_spaces = {agent: spaces.Discrete(self._actions) for agent in AGENTS}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=observation_box(batch), action_mask=spaces.Box(0, 1, (self._actions,), np.int8)
            )
            for agent in AGENTS
        }
        self.state_space = observation_box(batch)
        self._acting: str | None = None
        # Filled by each step, and copied for every caller.
        self._flat, self._mask = np.zeros(_FLAT_SIZE, np.int8), np.zeros(self._actions, np.int8)

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete[np.int64]:
        return self.action_spaces[agent]

    def state(self) -> Array:
        """The game has no hidden information, so this is the observation of either agent."""
        if self._batch.observation == "flat":
            return self._flat.copy()
        planes: Array = self._batch.observe()[0][0]
        return planes

    def observe(self, agent: str) -> dict[str, Array]:
        if agent == self._acting:
            return {"observation": self.state(), "action_mask": self._mask.copy()}
        if agent not in AGENTS:
            raise ValueError(f"unknown agent {agent!r}; the agents are {' and '.join(AGENTS)}")
        return {"observation": self.state(), "action_mask": np.zeros(self._actions, np.int8)}

    def _restart(self, seed: int | None, options: dict[str, Any] | None) -> str:
        batch = self._batch
        batch.reset(seed, position_option(options))
        batch.rules.encode(batch.games, self._flat[None], self._mask[None])
        self.agents = list(AGENTS)
        self._acting = AGENTS[batch.games["phase"][0] & 1]
        if self.render_mode == "human":
            self.render()
        return self._acting

    def _play(self, action: object) -> None:
        batch = self._batch
        number = batch.rules.check_action(action)
        if batch.raises:
            batch.check([number])
        side = step_one(batch.games, number, self._flat, self._mask)
        self._acting = None if side == NOBODY else AGENTS[side]
        if self.render_mode == "human":
            self.render()

    def _outcome(
        self,
    ) -> tuple[dict[str, float], dict[str, bool], dict[str, bool], dict[str, dict[str, Any]]]:
        """Rewards, terminations, truncations and infos of a game that has just ended."""
        batch = self._batch
        rewards, terminated, truncated = batch.settle(np.ones(1, bool))
        return (
            dict(zip(AGENTS, rewards[0].tolist(), strict=True)),
            dict.fromkeys(AGENTS, bool(terminated[0])),
            dict.fromkeys(AGENTS, bool(truncated[0])),
            {agent: batch.rules.result(batch.games[0]) for agent in AGENTS},
        )


def _metadata() -> dict[str, Any]:
    return {**render_metadata(), "name": "fox_and_geese_v0", "is_parallelizable": False}


class FoxAndGeeseAEC(_TwoPlayers, AECEnv):  # type: ignore[misc]  # PettingZoo is untyped
    metadata = _metadata()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.agent_selection = self._restart(seed, options)
        self.rewards = dict.fromkeys(AGENTS, 0.0)
        self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0)
        self.terminations = dict.fromkeys(AGENTS, False)
        self.truncations = dict.fromkeys(AGENTS, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in AGENTS}
        self._skip_agent_selection = None

    def step(self, action: Any) -> None:
        mover = self._acting
        if mover is None:
            if not self.agents:
                raise error.ResetNeeded("the game is over or has not begun; call reset()")
            self._was_dead_step(action)
            return
        self._play(action)
        self._cumulative_rewards[mover] = 0.0
        if self._acting is not None:  # rewards come only at the end
            self.agent_selection = self._acting
            return
        self.rewards, self.terminations, self.truncations, self.infos = self._outcome()
        self.agent_selection = AGENTS[1 - AGENTS.index(mover)]
        self._accumulate_rewards()


class FoxAndGeeseParallel(_TwoPlayers, ParallelEnv):  # type: ignore[misc]  # PettingZoo is untyped
    """Only the action of `info["active_agent"]` is played; the other agent's may be left out."""

    metadata = _metadata()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        acting = self._restart(seed, options)
        return self._observe_both(), {agent: {"active_agent": acting} for agent in AGENTS}

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        if self._acting is None:
            raise error.ResetNeeded("the game is over or has not begun; call reset()")
        if not isinstance(actions, dict):
            raise TypeError(f"actions must be a dict by agent, not {type(actions).__name__}")
        if self._acting not in actions:
            raise ValueError(f"{self._acting} is to act, but actions has no entry for it")
        self._play(actions[self._acting])
        infos: dict[str, dict[str, Any]]
        if self._acting is None:
            self.agents = []
            rewards, terminations, truncations, infos = self._outcome()
        else:
            rewards, infos = dict.fromkeys(AGENTS, 0.0), {agent: {} for agent in AGENTS}
            terminations, truncations = dict.fromkeys(AGENTS, False), dict.fromkeys(AGENTS, False)
        for info in infos.values():
            info["active_agent"] = self._acting
        return self._observe_both(), rewards, terminations, truncations, infos

    def _observe_both(self) -> dict[str, dict[str, Array]]:
        return {agent: self.observe(agent) for agent in AGENTS}


# The env checks its own actions and call order, so `env` needs none of the usual wrappers.
env = raw_env = FoxAndGeeseAEC
parallel_env = FoxAndGeeseParallel
