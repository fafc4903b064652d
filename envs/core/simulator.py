"""Many games of one kind, with their starts and random streams. Every env is a thin adapter over this.

`Rules` hold no game, and a `Simulator` does: it restarts games, plays actions in them and gives rewards.
Each game has its own random streams, so results depend neither on the other games nor on the threads.
"""

import contextlib
import copy
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeAlias, TypedDict, TypeGuard

import numpy as np

from marblegym.envs.core import bits
from marblegym.envs.core.arrays import (
    MAX_GAMES,
    NOBODY,
    Actions,
    Array,
    Flags,
    GameArray,
    Masks,
    Observations,
    Rewards,
    Rows,
    Seeds,
    copy_games,
)
from marblegym.envs.core.bits import scramble_all
from marblegym.envs.core.jit import kernel
from marblegym.envs.core.rules import (
    OBSERVATIONS,
    Rules,
    check_actions,
    ended_by,
    outcomes,
    refuse_finished,
    refuse_illegal,
    results_of,
)
from marblegym.envs.core.settings import Option, options_of, with_defaults
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import check_seed, one_of, whole_number

Starts: TypeAlias = Callable[[Seeds], GameArray]  # from one seed for each game to those games
Seed = int | Sequence[int | None] | None

MAX_THREADS = 64
MIN_GAMES_PER_THREAD = 65_536  # below this, waking a thread costs more than it saves
MAX_OPENING_TURNS = 100
MAX_EPISODE_STEPS = 10**18
_NO_SNAPSHOT = contextlib.nullcontext()


class EnvOptions(TypedDict, total=False):
    observation: Annotated[str, Option("flat", '"flat", or "planes" for convolutions', "env")]
    illegal_action: Annotated[
        str, Option("terminate", '"terminate", which loses the game, or "raise"', "env")
    ]
    threads: Annotated[int, Option(1, "for large batches; results do not depend on it", "env")]


class TwoPlayerOptions(EnvOptions, total=False):
    opening_turns: Annotated[int, Option(0, "random turns played at each reset", "start")]


class Ended(NamedTuple):
    """Games that have just ended, as they were before their restart."""

    results: dict[str, Any]
    observations: Observations
    masks: Masks


class Simulator:
    """A game gets one by naming its `rules_type` in a subclass, and may replace methods for speed."""

    rules_type: ClassVar[type[Rules]]
    options_type: ClassVar[type] = EnvOptions  # the settings of the rules are options too
    description: ClassVar[str] = ""  # the spaces, rewards, starts and endings, for the `help()` of its envs

    def __init__(self, size: int, **options: Any) -> None:
        options = with_defaults(self.accepted_options(), options, "option")
        rules = self.make_rules(options)
        self.options = options
        self.rules = rules
        self.size = whole_number("num_envs", size, 1, MAX_GAMES)
        self.observation = one_of("observation", options["observation"], OBSERVATIONS)
        on_illegal_action = one_of("illegal_action", options["illegal_action"], ("terminate", "raise"))
        self.raises = on_illegal_action == "raise"
        self.threads = whole_number("threads", options["threads"], 1, MAX_THREADS)
        self.controlled = rules.players  # those whom the caller acts for
        self.starts = self.make_starts()
        self.games = np.zeros(self.size, rules.start.dtype)
        self.every_row = np.arange(self.size)
        self._observations_shape = (self.size, *rules.observation_high(self.observation).shape)
        self._masks_shape = (self.size, rules.num_actions)
        put_games(self.games, self.every_row, rules.start)
        # Row 0 drives starts and opponents and row 1 `sample_actions`, so that sampling changes no game.
        self.streams = bits.random_words(np.random.default_rng(), 2 * self.size).reshape(2, -1)

    @classmethod
    def accepted_options(cls) -> dict[str, Option]:
        return options_of(cls.rules_type.settings_type, cls.options_type)

    @classmethod
    def make_rules(cls, options: Mapping[str, Any]) -> Rules:
        settings = options_of(cls.rules_type.settings_type)
        return cls.rules_type(**{name: value for name, value in options.items() if name in settings})

    @classmethod
    def task_options(cls, rules: Rules, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options under which an agent that learnt with `options` is evaluated."""
        return dict(rules.settings)

    def make_starts(self) -> Starts | None:
        """None if every game begins at `rules.start`."""
        openings = RandomOpenings(self.rules, self.options.get("opening_turns", 0))
        return openings if openings.turns else None

    def scattered(self, seeds: Seeds) -> GameArray:
        """Positions that play need not reach, with the start's pieces placed at random. Some may be finished.

        By default a game has none, and gives its start.
        """
        return self.rules.start.repeat(len(seeds))

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    # Starting games

    def reset(self, seed: Seed = None, position: GameArray | None = None, rows: Rows | None = None) -> None:
        """Seed and restart the games in `rows`. Game i gets `seed + i`. An error changes nothing.

        `position` has one game for all, or one for each.
        """
        rows = self.every_row if rows is None else rows
        if seed is None and position is None:
            self.restart(rows)
            return
        loaded = None if position is None else self._load(position, rows)
        with self._snapshot():
            self.seed(seed, rows)
            self.restart(rows, loaded)

    def _load(self, games: GameArray, rows: Rows) -> GameArray:
        if len(games) not in (1, self.size):
            raise UsageError(f"got {len(games):,} positions for {self.size:,} games; give one, or one each")
        used = games if len(games) == 1 else games.take(rows)
        refuse_finished(self.rules, used)
        return used

    def undone_on_error(self, may_fail: bool) -> contextlib.AbstractContextManager[None]:
        """If the block raises, the games and their streams are put back. That takes a copy of them."""
        return self._snapshot() if may_fail else _NO_SNAPSHOT

    @contextlib.contextmanager
    def _snapshot(self) -> Iterator[None]:
        games = copy_games(self.games)
        streams = self.streams.copy()
        try:
            yield
        except BaseException:
            self.games[:] = games
            self.streams[:] = streams
            raise

    def seed(self, seed: Seed, rows: Rows | None = None) -> None:
        """Set the random streams of the games in `rows`, and leave the games as they are."""
        if seed is None:
            return
        rows = self.every_row if rows is None else rows
        if _is_list_of_seeds(seed):
            if len(seed) != self.size:
                raise UsageError(f"got {len(seed)} seeds for {self.size} games")
            rows = np.array([row for row in rows if seed[row] is not None], np.int64)
            words = np.array([_seed_word(seed[row]) for row in rows], np.int64)
        else:
            words = _seed_word(seed) + rows
        for stream in self.streams:
            bits.scramble_all(words)
            stream[rows] = words

    def draw(self, rows: Rows) -> Seeds:
        """The next random word of each of these games."""
        words = np.empty(len(rows), np.int64)
        bits.draw_rows(self.streams[0], rows, words)
        return words

    def restart(self, rows: Rows, position: GameArray | None = None) -> None:
        """Put new starts, or `position`, in these rows. Nothing is checked."""
        if position is None:
            position = self.rules.start if self.starts is None else self.starts(self.draw(rows))
        put_games(self.games, rows, position)

    # Playing them

    def check(self, actions: object) -> Actions:
        """A user's actions, as `play` and `advance` may be given them."""
        checked = check_actions(self.rules, actions, self.size)
        if self.raises:
            refuse_illegal(self.rules, self.games, checked)
        return checked

    def play(self, actions: Actions) -> Flags:
        """Play checked actions, and return which games were unfinished before them."""
        was_playing: Flags = self.games["ending"] == 0
        self.rules.play(self.games, actions)
        return was_playing

    def play_one(self, games: GameArray, action: int, flat: Observations, mask: Masks) -> int:
        """A whole step of a lone game, with its encoding. Returns who acts next, or NOBODY at the end."""
        self.rules.play(games, np.array([action]))
        self.rules.encode(games, flat[None], mask[None])
        return NOBODY if games["ending"][0] else int(self.rules.to_act(games)[0])

    def settle(self, was_playing: Flags) -> tuple[Rewards, Flags, Flags]:
        """Rewards (games, players), terminated and truncated, for the games that have just ended."""
        ended = was_playing & (self.games["ending"] != 0)
        truncated = ended & ended_by(self.rules, self.games, "turn_limit")
        terminated = ended & ~truncated
        rewards = outcomes(self.rules, self.games) * ended[:, None]
        return rewards, terminated, truncated

    def advance(self, actions: Actions) -> tuple[Rewards, Flags, Flags]:
        """One step of a lone learner, as Gymnasium and SB3 want it. Finished games are skipped."""
        rewards, terminated, truncated = self.settle(self.play(actions))
        return rewards[:, 0], terminated, truncated

    def advance_one(self, action: int, flat: Observations, mask: Masks) -> tuple[float, bool, bool]:
        """`advance` for a lone, unfinished game, with its encoding."""
        rewards, terminated, truncated = self.advance(np.array([action]))
        self.rules.encode(self.games, flat[None], mask[None])
        return float(rewards[0]), bool(terminated[0]), bool(truncated[0])

    def observe(self) -> tuple[Observations, Masks]:
        observations = np.empty(self._observations_shape, np.int8)
        masks = np.empty(self._masks_shape, np.int8)
        in_slices(self.threads, self.rules.encode, (), self.games, observations, masks)
        return observations, masks

    def sample_actions(self) -> Actions:
        """int64 (games,): a uniform legal action for each game."""
        actions = np.empty(self.size, np.int64)
        in_slices(self.threads, self.rules.fill_samples, (), self.games, self.streams[1], actions)
        return actions

    def finish(self, rows: Rows, restart: Callable[[Rows], None] | None = None) -> Ended:
        """Restart the games that have ended, within the same step."""
        last = self.games.take(rows)
        observations, masks = self.rules.observe(last, self.observation)
        ended = Ended(results_of(self.rules, last), observations, masks)
        restart = restart or self.restart
        restart(rows)
        return ended


def _is_list_of_seeds(seed: object) -> TypeGuard[Sequence[object]]:
    """A text is one wrong seed, and not a list of them."""
    return isinstance(seed, Sequence) and not isinstance(seed, str)


def _seed_word(seed: object) -> int:
    return bits.signed(check_seed(seed))


@kernel
def put_games(games: GameArray, rows: Rows, fresh: GameArray) -> None:
    """One fresh game for each of `rows`, or one for all."""
    for index in range(len(rows)):
        games[rows[index]] = fresh[min(index, len(fresh) - 1)]


# Starts


def split(seeds: Seeds, purpose: int) -> Seeds:
    """Other seeds for each `purpose`, so that several choices about one start do not depend on each other."""
    words = seeds + purpose
    scramble_all(words)
    return words


def pick(seeds: Seeds, low: int | Array, high: int | Array) -> Array:
    """A whole number from `low` to `high` for each seed."""
    numbers: Array = low + seeds % (high - low + 1)
    return numbers


def among(seeds: Seeds, share: float) -> Flags:
    """True for about that share of the seeds."""
    return seeds % 10_000 < share * 10_000


class ListedStarts:
    """One of the given games, each as likely."""

    def __init__(self, rules: Rules, games: GameArray) -> None:
        if not len(games):
            raise UsageError("give at least one position to start from")
        refuse_finished(rules, games)
        self.games = games
        self.keys = rules.keys(games, False)

    def __call__(self, seeds: Seeds) -> GameArray:
        return self.games.take(seeds % len(self.games))


class RandomOpenings:
    """The start, after some uniformly random turns."""

    def __init__(self, rules: Rules, turns: object) -> None:
        self.rules = rules
        turn_limit = 2 * rules.settings.get("max_cycles", MAX_OPENING_TURNS)
        longest = min(MAX_OPENING_TURNS, turn_limit - 1)
        self.turns = whole_number("opening_turns", turns, 0, longest)

    def __call__(self, seeds: Seeds) -> GameArray:
        games = self.rules.openings(self.turns, seeds)
        if games["ending"].any():
            raise UsageError(f"{self.turns} random opening turns keep finishing the game; use fewer")
        return games


# Threads


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(MAX_THREADS, "marblegym")


def in_slices(threads: int, work: Callable[..., None], shared: tuple[object, ...], *by_game: Array) -> None:
    """Call `work(*shared, *by_game)`. For a large batch, each thread gets a slice of the `by_game` arrays."""
    count = len(by_game[0])
    parts = min(threads, count // MIN_GAMES_PER_THREAD)
    if parts <= 1:
        work(*shared, *by_game)
        return
    edges = [count * part // parts for part in range(parts + 1)]
    slices = [[array[low:high] for array in by_game] for low, high in itertools.pairwise(edges)]
    futures = [_pool(os.getpid()).submit(work, *shared, *arrays) for arrays in slices[1:]]
    work(*shared, *slices[0])
    for future in futures:
        future.result()
