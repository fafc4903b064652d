"""The PettingZoo adapters, AEC and parallel, for a game of two players."""

from typing import Any

import numpy as np
import pettingzoo
from gymnasium import error, spaces
from pettingzoo.utils.env_logger import EnvLogger

from marblegym.envs.adapters.methods import SingleEnvMethods, explained, position_option
from marblegym.envs.adapters.spaces import observation_box
from marblegym.envs.core.arrays import NOBODY, Array, Masks, Observations
from marblegym.envs.core.rules import check_action
from marblegym.envs.render.viewer import render_metadata
from marblegym.envs.support.errors import UsageError, WrongTypeError


def metadata_for(name: str) -> dict[str, Any]:
    return {**render_metadata(), "name": name, "is_parallelizable": False}


class TwoPlayerEnv(SingleEnvMethods):
    """What the two interfaces share."""

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        """One game, with an agent for each player.

        Args:
            render_mode: "ansi", "rgb_array" or "human".
        """
        simulator = self._simulate(1, options)
        self._view(render_mode)
        self._agent_names = tuple(f"{player}_0" for player in simulator.rules.players)
        self.possible_agents = list(self._agent_names)
        self.agents: list[str] = []
        self._num_actions = simulator.rules.num_actions
        self.action_spaces = {agent: spaces.Discrete(self._num_actions) for agent in self._agent_names}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=observation_box(simulator),
                action_mask=spaces.Box(0, 1, (self._num_actions,), np.int8),
            )
            for agent in self._agent_names
        }
        self.state_space = observation_box(simulator)
        self._acting: str | None = None  # None before the first reset and once the game is over
        # Filled by each step, and copied for every caller.
        flats, masks = simulator.rules.observe(simulator.games)
        self._flat: Observations = flats[0]
        self._mask: Masks = masks[0]
        self._is_flat = simulator.observation == "flat"

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.Discrete[np.int64]":  # not generic in Gymnasium 1.1
        return self.action_spaces[agent]

    def state(self) -> Array:
        """The game has no hidden information, so this is the observation of either agent."""
        if self._is_flat:
            return self._flat.copy()
        observations, _ = self._simulator.observe()
        planes: Observations = observations[0]
        return planes

    def observe(self, agent: str) -> dict[str, Array]:
        """The `observation`, and the `action_mask` of `agent`, which is all zero while it waits."""
        if agent == self._acting:
            return {"observation": self.state(), "action_mask": self._mask.copy()}
        if agent not in self._agent_names:
            raise UsageError(f"unknown agent {agent!r}; the agents are {' and '.join(self._agent_names)}")
        return {"observation": self.state(), "action_mask": np.zeros(self._num_actions, np.int8)}

    def _restart(self, seed: int | None, options: dict[str, Any] | None) -> str:
        """Begin a game, and return the agent that acts first."""
        simulator = self._simulator
        simulator.reset(seed, self._read(position_option(options)))
        simulator.rules.encode(simulator.games, self._flat[None], self._mask[None])
        self.agents = list(self._agent_names)
        side = int(simulator.rules.to_act(simulator.games)[0])
        self._acting = self._agent_names[side]
        if self.render_mode == "human":
            self.render()
        return self._acting

    def _play(self, action: object) -> None:
        simulator = self._simulator
        if not (type(action) is int and 0 <= action < self._num_actions):
            action = check_action(simulator.rules, action)
        if simulator.raises:
            simulator.check([action])
        side = simulator.play_one(simulator.games, action, self._flat, self._mask)
        self._acting = None if side == NOBODY else self._agent_names[side]
        if self.render_mode == "human":
            self.render()

    def _outcome(
        self,
    ) -> tuple[dict[str, float], dict[str, bool], dict[str, bool], dict[str, dict[str, Any]]]:
        """Rewards, terminations, truncations and infos of a game that has just ended."""
        simulator = self._simulator
        rewards, terminated, truncated = simulator.settle(np.ones(1, bool))
        return (
            dict(zip(self._agent_names, rewards[0].tolist(), strict=True)),
            dict.fromkeys(self._agent_names, bool(terminated[0])),
            dict.fromkeys(self._agent_names, bool(truncated[0])),
            {agent: explained(self._rules.result(simulator.games[0])) for agent in self._agent_names},
        )


class AecEnv(TwoPlayerEnv, pettingzoo.AECEnv):  # type: ignore[misc]  # PettingZoo is untyped
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Begin a game.

        Args:
            seed: makes random openings repeat.
            options: `{"position": ...}` begins from a text or from `States`.
        """
        self.agent_selection = self._restart(seed, options)
        self.rewards = dict.fromkeys(self._agent_names, 0.0)
        self._cumulative_rewards = dict.fromkeys(self._agent_names, 0.0)
        self.terminations = dict.fromkeys(self._agent_names, False)
        self.truncations = dict.fromkeys(self._agent_names, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self._agent_names}
        self._skip_agent_selection = None

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        """The selected agent before each step, `max_iter` times at most."""
        if not hasattr(self, "agent_selection"):
            EnvLogger.error_agent_iter_before_reset()
        return super().agent_iter(max_iter)

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """What the selected agent sees: its observation, reward, terminated, truncated and info."""
        agent = self._acting
        if agent is None or agent is not self.agent_selection or not (observe and self._is_flat):
            if not hasattr(self, "agent_selection"):  # as PettingZoo's `OrderEnforcingWrapper` says it
                raise AttributeError("agent_selection cannot be accessed before reset")
            return super().last(observe)  # type: ignore[no-any-return]
        # The usual case in one call, since calls are most of the cost of a step.
        seen = {"observation": self._flat.copy(), "action_mask": self._mask.copy()}
        return (
            seen,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def step(self, action: Any) -> None:
        """Play the selected agent's action.

        Args:
            action: an integer in the action space, or None once the game is over.
        """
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
        other_side = 1 - self._agent_names.index(mover)
        self.agent_selection = self._agent_names[other_side]
        self._accumulate_rewards()


class ParallelEnv(TwoPlayerEnv, pettingzoo.ParallelEnv):  # type: ignore[misc]  # PettingZoo is untyped
    """Only the action of `info["active_agent"]` is played; the other agent's may be left out."""

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        """Begin a game, as the AEC env does. Returns the observations and the infos, by agent."""
        acting = self._restart(seed, options)
        return self._observe_both(), {agent: {"active_agent": acting} for agent in self._agent_names}

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        """Play the active agent's entry of `actions`. Returns PettingZoo's five dicts by agent."""
        mover = self._acting
        if mover is None:
            raise error.ResetNeeded("the game is over or has not begun; call reset()")
        if not isinstance(actions, dict):
            raise WrongTypeError(f"actions must be a dict by agent, not {type(actions).__name__}")
        if mover not in actions:
            raise UsageError(f"{mover} is to act, but actions has no entry for it")
        self._play(actions[mover])
        infos: dict[str, dict[str, Any]]
        if self._acting is None:
            self.agents = []
            rewards, terminations, truncations, infos = self._outcome()
        else:
            rewards = dict.fromkeys(self._agent_names, 0.0)
            terminations = dict.fromkeys(self._agent_names, False)
            truncations = dict.fromkeys(self._agent_names, False)
            infos = {agent: {} for agent in self._agent_names}
        for info in infos.values():
            info["active_agent"] = self._acting
        return self._observe_both(), rewards, terminations, truncations, infos

    def _observe_both(self) -> dict[str, dict[str, Array]]:
        return {agent: self.observe(agent) for agent in self._agent_names}
