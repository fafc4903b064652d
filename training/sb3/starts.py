"""SB3 callbacks that choose where a learner's games begin.

From the standard start alone there is often nothing to learn from: random play never wins solitaire, and
seldom ends a game for two. `ExploringStarts` is for such a game, and curriculum.py has the callback for
solitaire.

Each start is a function of one seed. Its separate choices take different bits of that, by `split`.
"""

import functools
from abc import abstractmethod
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from marblegym.envs.core.arrays import Array, GameArray, Rows, Seeds, copy_games, join_games
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.rules import positions_of_random_games, random_actions
from marblegym.envs.core.simulator import Simulator, Starts, among, pick, split
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of
from marblegym.training.evaluation.beams import misjudged_positions
from marblegym.training.sb3.arguments import Count, Share, checked
from marblegym.training.sb3.vec_env import NativeVecEnv, native_env

_PLAYOUTS = 64
_PLAYOUT_ACTIONS = 64
_STEPS_FOR_A_LINE = 64  # of the beam, which then costs about a fifth as much as a rollout with search
_GAMES_FOR_ENDINGS = 32_768
_ACTIONS_BEFORE_THE_END = 4
_ENDINGS_FOR_A_SIDE = 16_384
_SURPRISE_POWER = 3  # on a position's error, for its weight: the few large errors are those that matter
_ONE_SURPRISE_IN = 40  # of a rollout's positions
_KEPT_SURPRISES = 8192


class StartsCallback(BaseCallback):
    """It is the `starts` of the env's simulator while the model learns."""

    env: NativeVecEnv
    _env_starts: Starts | None

    def _init_callback(self) -> None:
        env = native_env(self.training_env, type(self).__name__)
        if env is getattr(self, "env", None):  # SB3 asks again in each call of `learn`
            return
        earlier = env.simulator.starts
        self.env = env
        # A second callback of one kind takes the place of the first, and does not draw from it.
        self._env_starts = earlier._env_starts if type(earlier) is type(self) else earlier
        self._prepare()
        env.simulator.starts = self

    def _prepare(self) -> None:
        """Called once the env is known."""

    def _on_training_start(self) -> None:
        """SB3 resets the env before it tells the callbacks, so the first games begin again."""
        if self.model.num_timesteps == 0:
            self.model._last_obs = self.training_env.reset()  # type: ignore[assignment]

    def _on_step(self) -> bool:
        return True

    def env_starts(self, seeds: Seeds) -> GameArray:
        """Those that the env's options choose."""
        return self._env_starts(seeds) if self._env_starts else self.env.rules.start.repeat(len(seeds))

    @abstractmethod
    def __call__(self, seeds: Seeds) -> GameArray:
        """An unfinished game for each seed."""


def weighted_sample(weights: Array, count: int, random: np.random.Generator) -> Rows:
    """Without replacement: each row waits for a random time, whose mean is the inverse of its weight."""
    return np.argsort(random.exponential(1 / weights))[:count]


class Surprises(NamedTuple):
    """The positions of a rollout, and by how much each action's return differed from what was expected."""

    games: GameArray
    errors: Array


def near_endings(simulator: Simulator) -> GameArray:
    """The last positions of random games from scattered starts, with as many for each side that wins any.

    A side that seldom wins by chance would otherwise never be shown what its win looks like.
    """
    rules = simulator.rules
    random = np.random.default_rng(0)  # always the same, so that a resumed run has them too
    games = simulator.scattered(random_words(random, _GAMES_FOR_ENDINGS))
    recent: deque[GameArray] = deque(maxlen=_ACTIONS_BEFORE_THE_END)
    by_winner = [[games[:0]] for _ in rules.players]
    for _ in range(_PLAYOUT_ACTIONS):
        recent.append(copy_games(games))
        was_playing = games["ending"] == 0
        rules.play(games, random_actions(rules, games, random_words(random, len(games))))
        winners = rules.winners(games)
        for side, found in enumerate(by_winner):
            rows = np.flatnonzero(was_playing & (winners == side))
            found.extend(earlier.take(rows) for earlier in recent)
    pools = [join_games(found) for found in by_winner]
    samples = [random.choice(pool, _ENDINGS_FOR_A_SIDE) for pool in pools if len(pool)]
    return join_games([games[:0], *samples])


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
        ending_share: Share = 0.0,
        surprising_share: Share = 0.0,
        length: Count | None = None,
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
            ending_share: games that begin a few actions before the end of a random game, as often of one
                side's wins as of the other's.
            surprising_share: games that begin where an action has lately turned out far better or worse than
                the learner expected. This needs KLENT.
            length: games are cut off after so many actions, so that more of them begin.
        """
        super().__init__()
        self.branch_share = branch_share
        self.random_share = random_share
        self.scattered_share = scattered_share
        self.misjudged_share = misjudged_share
        self.misjudged_side = misjudged_side
        self.misjudged_from = misjudged_from
        self.ending_share = ending_share
        self.surprising_share = surprising_share
        self.length = length

    def _prepare(self) -> None:
        rules = self.env.rules
        if len(rules.players) != 2:
            raise UsageError(f"exploring starts are for a game for two; for {rules.title}, use Curriculum")
        if self.misjudged_share and not hasattr(self.model.policy, "evaluate_games"):
            raise UsageError("exploring_starts.misjudged_share needs a SharedPolicy")
        if self.misjudged_side is not None:
            one_of("misjudged_side", self.misjudged_side, rules.players)
        if self.surprising_share and not hasattr(self.model, "surprises"):
            raise UsageError("exploring_starts.surprising_share needs KLENT")
        self._random_play = self._misjudged = self._surprising = rules.start[:0]
        self._near_endings = near_endings(self.env.simulator) if self.ending_share else rules.start[:0]

    def _on_training_start(self) -> None:
        super()._on_training_start()
        self._env_limit = self.env.max_episode_steps
        if self.length is not None:
            self.env.max_episode_steps = min(self.length, self._env_limit or self.length)

    def _on_training_end(self) -> None:
        self.env.max_episode_steps = self._env_limit

    def _on_rollout_start(self) -> None:
        random = np.random.default_rng(np.random.randint(1 << 31))
        if self.random_share:
            starts = self.env_starts(random_words(random, _PLAYOUTS))
            self._random_play = positions_of_random_games(self.env.rules, starts, _PLAYOUT_ACTIONS, random)
        progress = 1 - self.model._current_progress_remaining
        if self.misjudged_share and progress >= self.misjudged_from:
            self._misjudged = self._find_misjudged(random)

    def _on_rollout_end(self) -> None:
        if not self.surprising_share:
            return
        learner: Any = self.model
        games, errors = learner.surprises
        random = np.random.default_rng(np.random.randint(1 << 31))
        weights = errors.astype(float) ** _SURPRISE_POWER + np.finfo(float).eps
        rows = weighted_sample(weights, 1 + len(games) // _ONE_SURPRISE_IN, random)
        self._surprising = join_games([self._surprising, games.take(rows)])[-_KEPT_SURPRISES:]

    def state_dict(self) -> dict[str, Any]:
        return {"surprising": self._surprising.view(np.uint8)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._surprising = np.frombuffer(state["surprising"].tobytes(), self._surprising.dtype)

    def _find_misjudged(self, random: np.random.Generator) -> GameArray:
        """One for each step of a rollout, drawn in proportion to the network's error."""
        rules = self.env.rules
        policy: Any = self.model.policy
        rollout = getattr(self.model, "n_steps", 1) * self.model.n_envs
        side = rules.players.index(self.misjudged_side) if self.misjudged_side else int(random.integers(2))
        evaluate = functools.partial(policy.evaluate_games, rules)
        width = max(1, rollout // _STEPS_FOR_A_LINE)
        games, errors = misjudged_positions(rules, evaluate, side, width, random)
        chances = errors / errors.sum(dtype=float)
        return games.take(random.choice(len(games), rollout, p=chances))

    def _branches(self, seeds: Seeds) -> GameArray:
        """One random action off a game in progress, which shows what follows a mistake."""
        rules = self.env.rules
        branches = self._sample(self.env.simulator.games, seeds)
        rules.play(branches, random_actions(rules, branches, split(seeds, 1)))
        return branches

    def _sample(self, pool: GameArray, seeds: Seeds) -> GameArray:
        return pool.take(pick(seeds, 0, len(pool) - 1))

    def _from_pool(self, share: float, pool: GameArray) -> tuple[float, Starts]:
        """An empty pool has no share."""
        return share if len(pool) else 0.0, functools.partial(self._sample, pool)

    def __call__(self, seeds: Seeds) -> GameArray:
        games = self.env_starts(seeds)
        kinds: list[tuple[float, Starts]] = [
            (self.branch_share, self._branches),
            self._from_pool(self.random_share, self._random_play),
            (self.scattered_share, self.env.simulator.scattered),
            self._from_pool(self.misjudged_share, self._misjudged),
            self._from_pool(self.ending_share, self._near_endings),
            self._from_pool(self.surprising_share, self._surprising),
        ]
        for number, (share, draw) in enumerate(kinds):
            if not share:
                continue
            rows = np.flatnonzero(among(split(seeds, 2 * number + 1), share))
            if len(rows):
                drawn = draw(split(seeds[rows], 2 * number + 2))
                unfinished = drawn["ending"] == 0
                games[rows[unfinished]] = drawn[unfinished]
        return games
