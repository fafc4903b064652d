"""Varied starts for self-play in any game for two. From the start alone, often no game ever ends."""

import functools
from collections import deque
from typing import Any

import numpy as np

from marblegym.agents.search.simulations import Evaluate
from marblegym.envs.core.actions import random_actions
from marblegym.envs.core.arrays import Actions, Array, Games, Rows, Seeds, join_games
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.rules import Rules, outcomes
from marblegym.envs.core.starts import Starts, among, pick, split
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of
from marblegym.training.sb3.arguments import Share, checked
from marblegym.training.sb3.starts_callback import StartsCallback

_PLAYOUTS, _PLAYOUT_ACTIONS = 64, 64
_STEPS_FOR_A_LINE = 64  # of the beam, which then costs about a fifth as much as a rollout with search
_DEPTH = 120
_REMEMBERED_ACTIONS = 8  # positions this recent count as less even, or the beam would fill with shuffling
_NOISE = 0.05  # on a value, which keeps the beam varied
_BLAME = 0.8  # the share of a position's error that falls on the position before it
_LEAST_ERROR = 1e-6  # so that errors can serve as weights


def _judge(rules: Rules, evaluate: Evaluate, side: int, games: Games) -> tuple[Array, Actions]:
    """Each game's value for `side`, and the network's action in it."""
    values, actions = outcomes(rules, games)[:, side], np.zeros(len(games), np.int64)
    if len(rows := np.flatnonzero(games["ending"] == 0)):
        logits, own = evaluate(playing := games.take(rows))
        values[rows] = np.where(rules.to_act(playing) == side, own, -own)
        actions[rows] = logits.argmax(axis=1)
    return values, actions


def _successors(rules: Rules, side: int, games: Games, actions: Actions) -> tuple[Rows, Games]:
    """By its action where `side` acts, and by every action elsewhere. First come their parents' rows."""
    is_own = rules.to_act(games) == side
    own, others = np.flatnonzero(is_own), np.flatnonzero(~is_own)
    rules.play(moved := games.take(own), actions[own])
    rows, _, replies = rules.children(games.take(others))
    return np.append(own, others[rows]), join_games([moved, replies])


def misjudged_positions(
    rules: Rules, evaluate: Evaluate, side: int, width: int, random: np.random.Generator
) -> tuple[Games, Array]:
    """The positions of a beam from the start, and how far each one's value is from that of what follows.

    The network acts for `side`, and every reply is tried. The beam keeps the most even positions, so it
    follows the replies that trouble a network which is winning, and those that give a losing one a chance.
    """
    layers, errors, parents = list[Games](), list[Array](), list[Rows]()
    recent = deque([np.empty(0, np.int64)], _REMEMBERED_ACTIONS)
    games = rules.start
    values, actions = _judge(rules, evaluate, side, games)
    while len(games) and len(layers) < _DEPTH:
        sources, after = _successors(rules, side, games, actions)
        keys, distinct, twins = np.unique(rules.keys(after, False), return_index=True, return_inverse=True)
        after, worst = after.take(distinct), np.ones_like(values)
        next_values, next_actions = _judge(rules, evaluate, side, after)
        np.minimum.at(worst, sources, next_values[twins])
        layers.append(games)
        errors.append(np.abs(values - worst) + _LEAST_ERROR)

        noise = random.normal(size=len(keys)) + 2 * np.isin(keys, np.concatenate(recent))
        order = np.argsort(np.abs(next_values) + _NOISE * noise)
        kept = order[after["ending"][order] == 0][:width]
        games, values, actions = after.take(kept), next_values[kept], next_actions[kept]
        parents.append(sources[distinct[kept]])
        recent.append(keys)
    for number in reversed(range(len(layers) - 1)):
        np.maximum.at(errors[number], parents[number], _BLAME * errors[number + 1])
    return join_games(layers), np.concatenate(errors)


def random_play(rules: Rules, starts: Games, random: np.random.Generator) -> Games:
    """Every position of one uniformly random game from each start."""
    games, seen = starts.copy(), []
    for _ in range(_PLAYOUT_ACTIONS):
        seen.append(games.take(np.flatnonzero(games["ending"] == 0)))
        rules.play(games, random_actions(rules, games, random_words(random, len(games))))
    return join_games(seen)


class ExploringStarts(StartsCallback):
    """An SB3 callback that begins some games away from the env's own starts. It knows no game or side."""

    @checked
    def __init__(
        self,
        *,
        branch_share: Share = 0.6,
        random_share: Share = 0.0,
        scattered_share: Share = 0.3,
        misjudged_share: Share = 0.0,
        misjudged_side: str | None = None,
        misjudged_from: Share = 0.0,
    ) -> None:
        """Give it to `learn`, on an env from `make_vec_env`. Each share is taken out of those before it.

        Args:
            branch_share: games that begin one random action off a game in progress.
            random_share: games that begin in a position of random play.
            scattered_share: games that begin with the start's pieces placed at random.
            misjudged_share: games that begin where the network's value differs most from that of the
                positions which follow, on the lines that its play allows against every reply.
            misjudged_side: the side that the network plays on those lines; by default, each in turn.
            misjudged_from: the share of `learn` that passes before such games begin.
        """
        super().__init__()
        self.branch_share = branch_share
        self.random_share = random_share
        self.scattered_share = scattered_share
        self.misjudged_share = misjudged_share
        self.misjudged_side = misjudged_side
        self.misjudged_from = misjudged_from

    def _prepare(self) -> None:
        rules = self.env.rules
        if len(rules.players) != 2:
            raise UsageError(f"exploring starts are for a game for two; for {rules.title}, use Curriculum")
        if self.misjudged_share and not hasattr(self.model.policy, "evaluate_games"):
            raise UsageError("exploring_starts.misjudged_share needs a SharedPolicy")
        if self.misjudged_side is not None:
            one_of("misjudged_side", self.misjudged_side, rules.players)
        self._random_play = self._misjudged = rules.start[:0]

    def _on_rollout_start(self) -> None:
        rules, random = self.env.rules, np.random.default_rng(np.random.randint(1 << 31))
        if self.random_share:
            self._random_play = random_play(rules, self.env_starts(random_words(random, _PLAYOUTS)), random)
        progress = 1 - self.model._current_progress_remaining
        if self.misjudged_share and progress >= self.misjudged_from:
            self._misjudged = self._find_misjudged(random)

    def _find_misjudged(self, random: np.random.Generator) -> Games:
        rules, model = self.env.rules, self.model
        policy: Any = model.policy
        rollout = getattr(model, "n_steps", 1) * model.n_envs
        side = rules.players.index(self.misjudged_side) if self.misjudged_side else int(random.integers(2))
        evaluate = functools.partial(policy.evaluate_games, rules)
        games, errors = misjudged_positions(
            rules, evaluate, side, max(1, rollout // _STEPS_FOR_A_LINE), random
        )
        return games.take(random.choice(len(games), rollout, p=errors / errors.sum(dtype=float)))

    def _branches(self, seeds: Seeds) -> Games:
        """One random action off a game in progress, which shows what follows a mistake."""
        rules, in_progress = self.env.rules, self.env.simulator.games
        branches = in_progress.take(pick(seeds, 0, len(in_progress) - 1))
        rules.play(branches, random_actions(rules, branches, split(seeds, 1)))
        return branches

    def _sample(self, pool: Games, seeds: Seeds) -> Games:
        return pool.take(pick(seeds, 0, len(pool) - 1))

    def __call__(self, seeds: Seeds) -> Games:
        games = self.env_starts(seeds)
        random_share = self.random_share if len(self._random_play) else 0.0
        misjudged_share = self.misjudged_share if len(self._misjudged) else 0.0
        kinds: list[tuple[float, Starts]] = [
            (self.branch_share, self._branches),
            (random_share, functools.partial(self._sample, self._random_play)),
            (self.scattered_share, self.env.simulator.scattered),
            (misjudged_share, functools.partial(self._sample, self._misjudged)),
        ]
        for number, (share, draw) in enumerate(kinds):
            rows = np.flatnonzero(among(split(seeds, 2 * number + 1), share))
            if len(rows):
                drawn = draw(split(seeds[rows], 2 * number + 2))
                unfinished = drawn["ending"] == 0
                games[rows[unfinished]] = drawn[unfinished]
        return games
