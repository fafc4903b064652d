"""Gumbel AlphaZero: play by search, then fit the network to what the search found. It knows no game."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from marblegym.agents.core.evaluator import Evaluator
from marblegym.agents.networks.torch_module import evaluating
from marblegym.agents.search.simulations import SearchResult, TreeSearch
from marblegym.envs.core.arrays import Array, Flags, Games, Rewards, copy_games, join_games, per_game
from marblegym.envs.core.rules import ended_by, outcomes, results_of
from marblegym.envs.support.errors import UsageError
from marblegym.training.learners.base import Learner, Setup
from marblegym.training.learners.raw_networks import RawNetwork
from marblegym.training.learners.settings import AlphaZeroSettings
from marblegym.training.sb3.muon import Muon
from marblegym.training.tasks.task import Figures


class Step(NamedTuple):
    """One action in every game. Values are for the side that acted."""

    games: Games
    action_weights: Array
    values: Array  # the search's
    rewards: Rewards
    carries: Array  # the factor from the next position's value to this one's; 0 at the end of a game
    truncated: Flags


def value_targets(steps: list[Step], trace: float) -> Array:
    """(steps, games): TD(λ) over the search's values. Where nothing follows, the search's value stands."""
    targets = np.array([step.values for step in steps])
    for number, step in reversed(list(enumerate(steps))):
        is_last = number == len(steps) - 1
        ahead = step.rewards + step.carries * (0 if is_last else targets[number + 1])
        unknown = step.truncated | ((step.carries != 0) & is_last)
        targets[number] += trace * ~unknown * (ahead - step.values)
    return targets


class AlphaZero(Learner):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert isinstance(setup.settings, AlphaZeroSettings)
        if setup.callbacks:
            raise UsageError("callbacks are Stable-Baselines3's, and alphazero takes none")
        self.settings, self.simulator, self.rules = setup.settings, setup.task.simulator, setup.task.rules
        torch.manual_seed(seed := setup.task.settings.seed)
        self.generator, self.network = np.random.default_rng(seed), RawNetwork(setup)
        self.take_weights(setup.weights)
        optimizer = Muon if self.settings.optimizer == "muon" else torch.optim.AdamW
        self.optimizer = optimizer(
            self.network.module.parameters(), weight_decay=self.settings.weight_decay, fused=True
        )
        self.simulator.reset(seed)
        self.lengths = np.zeros(self.simulator.size, np.int64)

    def iterate(self) -> Iterable[Figures]:
        endings: list[dict[str, Any]] = []
        rollout = self.settings.n_steps * self.simulator.size
        with (
            evaluating(self.network.module),
            ThreadPoolExecutor(threads := self.task.settings.threads) as pool,
        ):
            self.task.prepare(self.network.evaluate, rollout, self.generator)
            torch.set_num_threads(1)  # each thread searches its own games, which scales better
            steps = [self._play(self._search(pool, threads), endings) for _ in range(self.settings.n_steps)]
            torch.set_num_threads(threads)
        losses = self._fit(*self._examples(steps))
        self.steps += rollout
        lengths = [ending["episode"]["l"] for ending in endings]
        return [losses, {"rollout/length": lengths}, self.task.review(self.steps, endings)]

    def _search(self, pool: ThreadPoolExecutor, threads: int) -> SearchResult:
        settings, simulator = self.settings, self.simulator
        search = TreeSearch(
            self.rules,
            self.network.evaluate,
            settings.simulations,
            explore=True,
            discount=settings.gamma,
            stall_cost=settings.stall_cost,
            last_rewards=self.task.last_rewards,
        )
        parts = (
            np.array_split(column, threads)
            for column in (simulator.games, simulator.draw(simulator.every_row))
        )
        found = pool.map(search.__call__, *parts)
        return SearchResult(*map(np.concatenate, zip(*found, strict=True)))

    def _play(self, found: SearchResult, endings: list[dict[str, Any]]) -> Step:
        rules, settings, games = self.rules, self.settings, self.simulator.games
        before, movers = copy_games(games), rules.to_act(games)
        rules.play(games, found.actions)
        self.lengths += 1
        rows = np.flatnonzero(games["ending"])
        finished, results = games.take(rows), np.zeros(len(games), np.float32)
        shaped = self.task.last_rewards(finished)
        results[rows] = (
            outcomes(rules, finished)[np.arange(len(rows)), movers[rows]] if shaped is None else shaped
        )
        rewards = settings.stall_cost * (2 * movers - 1) + settings.gamma * results
        carries = settings.gamma * np.where(rules.to_act(games) == movers, 1, -1) * (games["ending"] == 0)
        cut_off = (self.lengths >= settings.max_actions) & (games["ending"] == 0)
        truncated = cut_off | ended_by(rules, games, "turn_limit")
        endings += per_game(results_of(rules, finished) | {"episode": {"l": self.lengths[rows]}})
        self.lengths[rows := np.flatnonzero(games["ending"] | cut_off)] = 0
        self.simulator.restart(rows)
        return Step(before, found.action_weights, found.values, rewards, carries, truncated)

    def _examples(self, steps: list[Step]) -> tuple[Tensor, ...]:
        """Each position under a random symmetry. Those of our suites are left out."""
        games, targets = (
            join_games([step.games for step in steps]),
            value_targets(steps, self.settings.gae_lambda).ravel(),
        )
        weights, symmetries = np.concatenate([step.action_weights for step in steps]), self.rules.symmetries()
        self.task.watch.note(games)
        kept = self.generator.permutation(np.flatnonzero(~self.task.watch.reserved(games)))
        parts = []
        for rows, symmetry in zip(np.array_split(kept, len(symmetries)), symmetries, strict=True):
            seen, masks = self.rules.observe(
                self.rules.transform(games.take(rows), symmetry), self.simulator.observation
            )
            own = [
                torch.as_tensor(array, device=self.network.device)
                for array in (seen, masks, weights[rows], targets[rows])
            ]
            own[2] = own[2][:, np.argsort(symmetry.actions)]
            parts.append(own)
        return tuple(map(torch.cat, zip(*parts, strict=True)))

    def _fit(self, observations: Tensor, masks: Tensor, weights: Tensor, targets: Tensor) -> Figures:
        settings, losses = self.settings, []
        # The rate holds for the first half of the run, and falls along a line in the second.
        last = (
            settings.learning_rate if settings.final_learning_rate is None else settings.final_learning_rate
        )
        rate = float(np.interp(self.steps / self.setup.steps, (0.5, 1), (settings.learning_rate, last)))
        self.optimizer.param_groups[0]["lr"] = rate
        for _ in range(settings.n_epochs if len(targets) > 1 else 0):
            order = torch.as_tensor(self.generator.permutation(len(targets)), device=targets.device)
            for batch in order.tensor_split(max(1, len(order) // settings.batch_size)):
                logits, values = self.network.module(observations[batch].float())
                policy_loss = torch.nn.functional.cross_entropy(
                    logits.masked_fill(masks[batch] == 0, -1e9), weights[batch]
                )
                value_loss = (values.flatten() - targets[batch]).square().mean()
                self.optimizer.zero_grad()
                (policy_loss + settings.value_weight * value_loss).backward()
                self.optimizer.step()
                losses.append(torch.stack([policy_loss, value_loss]).detach())
        policy, value = torch.stack(losses).T.tolist() if losses else ([], [])
        return {
            "train/policy_loss": policy,
            "train/value_loss": value,
            "train/loss": [*map(sum, zip(policy, value, strict=True))],
            "train/learning_rate": rate,
        }

    def parameters(self) -> dict[str, Tensor]:
        return self.network.module.state_dict()

    def description(self) -> dict[str, Any]:
        return {
            "network": self.network.kind,
            "discount": self.settings.gamma,
            "stall_cost": self.settings.stall_cost,
        }

    def evaluator(self) -> Evaluator | None:
        return self.network.evaluator() if self.network.kind == "module" else None

    def state(self) -> dict[str, Any]:
        own = {"optimizer": self.optimizer.state_dict(), "generator": self.generator.bit_generator.state}
        return own | {"parameters": self.parameters(), "arrays": {"lengths": self.lengths}}

    def restore(self, state: dict[str, Any]) -> None:
        self.network.module.load_state_dict(state["parameters"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.steps, self.lengths[:] = state["steps"], state["arrays"]["lengths"]
        self.generator.bit_generator.state = state["generator"]

    def finish(self) -> dict[str, bytes]:
        return self.network.files(self.settings.gamma, self.settings.stall_cost)
