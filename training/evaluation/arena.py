"""Playing many games to their end between agents, and what can be said of those games afterwards.

`play_games` is the loop behind every evaluation. An agent that raises or plays illegally forfeits that game
and stops no other, and `failures` turns its forfeits into a report. `find_blunders` replays the games for
the oracle.
"""

import traceback
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from marblegym.agents.by_game import solver_for
from marblegym.agents.core.agent import Agent
from marblegym.agents.core.oracle import annotate, lost_value
from marblegym.agents.core.retrograde import TooLargeError
from marblegym.envs.core import bits
from marblegym.envs.core.arrays import NOBODY, Actions, Array, Flags, GameArray, Seeds, copy_games
from marblegym.envs.core.history import GameRecord, History
from marblegym.envs.core.rules import Rules, ended_by
from marblegym.envs.support.errors import DroppedOutError, RemoteError, UsageError
from marblegym.envs.support.terminal import printable_line
from marblegym.envs.support.text import check_seed
from marblegym.training.evaluation.reports import Failure, Forfeit, Rate
from marblegym.training.evaluation.statistics import rate

MAX_PLAYED = 1_000_000
# Purposes for `seeds_for`
FOR_STARTS = 1
_FOR_PLAY = 2  # plus the agent's seat

GoesOn = Callable[[GameArray], Flags]
Player = TypeVar("Player")


# Forfeits


class BrokenAgentWarning(UserWarning):
    """An agent raised or played illegally in some games, and lost them by forfeit."""


class Fault(NamedTuple):
    """Why an agent forfeited a game."""

    cause: str  # one line
    traceback: str
    is_final: bool = False  # the agent ran out of time or its process ended, so it plays no more


@dataclass
class ForfeitLog:
    """How often one agent failed in one set of games."""

    agent: str
    games: int
    legal_actions: int = 0
    forfeits: int = 0
    fault: Fault | None = None  # the first, unless a later one was final

    def note(self, asked: int, faults: Mapping[int, Fault]) -> None:
        self.legal_actions += asked - len(faults)
        self.forfeits += len(faults)
        self.fault = _gravest([self.fault, *faults.values()])


def _gravest(faults: Iterable[Fault | None]) -> Fault | None:
    """The first that is final, or else the first."""
    return max((fault for fault in faults if fault), key=lambda fault: fault.is_final, default=None)


def one_line(cause: str) -> str:
    return printable_line(" ".join(cause.split()))


def disqualification(logs: Collection[ForfeitLog]) -> str | None:
    """Why the agent of these logs cannot be rated, if it cannot."""
    fault = _gravest(log.fault for log in logs)
    if fault is None:
        return None
    if fault.is_final:
        return fault.cause
    if not any(log.legal_actions for log in logs):
        return f"it never made a legal move: {fault.cause}"
    return None


def failures(logs: Iterable[ForfeitLog]) -> list[Failure]:
    """The agents that forfeited. Raises for one that never made a legal move, whose figures mean nothing."""
    by_agent: dict[str, list[ForfeitLog]] = {}
    for log in logs:
        by_agent.setdefault(log.agent, []).append(log)
    found: list[Failure] = []
    for agent, own_logs in by_agent.items():
        fault = _gravest(log.fault for log in own_logs)
        if fault is None:
            continue
        legal_actions = sum(log.legal_actions for log in own_logs)
        if not legal_actions:
            error = UsageError(f"the agent {agent} never made a legal move: {fault.cause}")
            error.add_note(f"Its first failure:\n{fault.traceback}")
            raise error
        forfeits = sum(log.forfeits for log in own_logs)
        found.append(
            {
                "agent": agent,
                "forfeits": forfeits,
                "games": sum(log.games for log in own_logs),
                "legal": legal_actions / (legal_actions + forfeits),
                "cause": fault.cause,
            }
        )
    return found


def failure_text(failure: Failure) -> str:
    share = "" if failure["legal"] is None else f", with {failure['legal']:.1%} of its replies legal"
    return printable_line(
        f"the agent {failure['agent']} failed, and so forfeited {failure['forfeits']:,} of its "
        f"{failure['games']:,} games{share}: {failure['cause']}"
    )


def warn_of(found: list[Failure]) -> None:
    """For a public function to call: the warning points at its caller."""
    for failure in found:
        warnings.warn(failure_text(failure), BrokenAgentWarning, stacklevel=3)


# Asking an agent that may fail


def ask(agent: Agent, rules: Rules, games: GameArray, seeds: Seeds) -> tuple[Actions, dict[int, Fault]]:
    """An agent's actions, and its faults by row. A row with a fault gets an illegal action, which forfeits.

    The good rows of a reply stand, whatever is wrong with the others.
    """
    try:
        actions, bad_rows = agent.reply(rules, games, seeds)
    except (Exception, SystemExit) as error:
        if agent.trusted:
            raise
        cause = str(error) if isinstance(error, RemoteError) else f"{type(error).__name__}: {error}"
        fault = Fault(one_line(cause), traceback.format_exc(), isinstance(error, DroppedOutError))
    else:
        faults = {row: Fault(one_line(cause), cause) for row, cause in bad_rows.items()}
        return _with_forfeits(rules, games, actions, faults), faults

    if fault.is_final or len(games) == 1:
        actions = np.zeros(len(games), np.int64)
        faults = dict.fromkeys(range(len(games)), fault)
    else:
        actions, faults = _ask_one_by_one(agent, rules, games, seeds)
        if not faults:  # an error that does not come again still costs one game, which the seeds draw
            faults = {int(seeds.argmin()): fault}
    return _with_forfeits(rules, games, actions, faults), faults


def _ask_one_by_one(
    agent: Agent, rules: Rules, games: GameArray, seeds: Seeds
) -> tuple[Actions, dict[int, Fault]]:
    """An agent that raised gave no reply, and does not say which position was to blame."""
    actions = np.empty(len(games), np.int64)
    faults = {}
    for row in range(len(games)):
        alone = slice(row, row + 1)
        action, own_faults = ask(agent, rules, games[alone], seeds[alone])
        actions[alone] = action
        if own_faults:
            faults[row] = own_faults[0]
    return actions, faults


def _with_forfeits(rules: Rules, games: GameArray, actions: Actions, faults: dict[int, Fault]) -> Actions:
    """The actions, with an illegal one in each row that has a fault."""
    if not faults:
        return actions
    rows = np.array(list(faults))
    actions = actions.copy()  # the array may be the agent's own
    actions[rows] = rules.masks(games.take(rows)).argmin(axis=1)
    return actions


# Playing


@dataclass
class Played:
    """A set of games between the same players."""

    rules: Rules
    starts: GameArray
    finals: GameArray
    actions: list[list[int]]  # by game
    forfeits: dict[int, str]  # the cause, by game
    players: tuple[str, ...]  # the agents' names, in the order of `rules.players`
    forfeit_logs: list[ForfeitLog]  # in the same order
    by_chance: bool  # whether the agents might play otherwise from the same starts

    def game(self, row: int) -> History:
        return History(self.rules, self.starts[row : row + 1], self.actions[row])

    def record(self, row: int) -> GameRecord:
        notes = dict(zip(self.rules.players, self.players, strict=True))
        if row in self.forfeits:
            notes["forfeit"] = self.forfeits[row]
        return GameRecord(self.game(row), notes)

    def lengths(self) -> Array:
        """The number of actions in each game."""
        return np.array([len(line) for line in self.actions])

    def points(self, side: str) -> Array:
        """For each game: 1 for a win, and a half where nobody won."""
        winners = self.rules.winners(self.finals)
        return np.where(winners == NOBODY, 0.5, winners == self.rules.players.index(side))

    def forfeit_list(self) -> list[Forfeit]:
        return [{"game": row + 1, "cause": cause} for row, cause in sorted(self.forfeits.items())]


def forfeit_logs_of(game_sets: Iterable[Played]) -> list[ForfeitLog]:
    return [log for played in game_sets for log in played.forfeit_logs]


def seeds_for(seed: int, count: int, purpose: int = 0) -> Seeds:
    """One seed for each of `count` games. Those for different purposes are independent."""
    return bits.random_words(np.random.default_rng([check_seed(seed), purpose]), count)


def seat_agents(rules: Rules, seat: int, agent: Player, opponent: Player) -> list[Player]:
    """Agents, or their names, for `rules.players`: `agent` at that index, and `opponent` at any other."""
    return [agent if other == seat else opponent for other in range(len(rules.players))]


def play_games(
    rules: Rules, starts: GameArray, agents: Sequence[Agent], seeds: Seeds, goes_on: GoesOn | None = None
) -> Played:
    """`agents` are in the order of `rules.players`. An agent that fails forfeits that game.

    `goes_on` is asked after each action, and may leave a game unfinished.
    """
    games = starts.copy()
    streams = seeds.copy()  # each game draws the seeds of its actions from its own
    lines: list[list[int]] = [[] for _ in starts]
    forfeits: dict[int, str] = {}
    logs = [ForfeitLog(agent.name, len(starts)) for agent in agents]
    is_going = games["ending"] == 0
    while is_going.any():
        for seat, agent in enumerate(agents):
            rows = np.flatnonzero(is_going & (rules.to_act(games) == seat))
            if not len(rows):
                continue
            current = games.take(rows)
            action_seeds = np.empty(len(rows), np.int64)
            bits.draw_rows(streams, rows, action_seeds)
            actions, faults = ask(agent, rules, current, action_seeds)
            logs[seat].note(len(rows), faults)
            for index, (row, action) in enumerate(zip(rows.tolist(), actions.tolist(), strict=True)):
                if index in faults:
                    forfeits[row] = f"{agent.name}: {faults[index].cause}"
                else:
                    lines[row].append(action)
            rules.play(current, actions)
            games[rows] = current
            is_going[rows] = current["ending"] == 0
            if goes_on is not None:
                is_going[rows] &= goes_on(current)
    names = tuple(agent.name for agent in agents)
    by_chance = _played_by_chance(rules, agents, starts, lines)
    return Played(rules, starts, games, lines, forfeits, names, logs, by_chance)


def _played_by_chance(
    rules: Rules, agents: Sequence[Agent], starts: GameArray, lines: list[list[int]]
) -> bool:
    """Our agents say whether they are random. A user's code is taken to be, unless it repeated one game."""
    seeded = [agent for seat, agent in enumerate(agents) if agent.uses_seed(rules, seat)]
    if not seeded:
        return False
    if any(agent.trusted for agent in seeded) or len(starts) == 1:
        return True
    start_keys = rules.keys(starts, False).tolist()
    different_games = set(zip(start_keys, map(tuple, lines), strict=True))
    return len(different_games) > 1


def play_seeds(seed: int, count: int, seat: int = 0) -> Seeds:
    """For the games of an evaluation in which the agent has that seat."""
    return seeds_for(seed, count, _FOR_PLAY + seat)


def play_against(
    rules: Rules,
    starts: GameArray,
    side: str,
    agent: Agent,
    opponent: Agent,
    seed: int,
    goes_on: GoesOn | None = None,
) -> Played:
    """One game from each start, with `agent` on that side. Raises if either cannot play its side."""
    seat = rules.players.index(side)
    players = seat_agents(rules, seat, agent, opponent)
    for own_side, player in zip(rules.players, players, strict=True):
        player.check(rules, own_side)
    return play_games(rules, starts, players, play_seeds(seed, len(starts), seat), goes_on)


# Blunders


class Blunders(NamedTuple):
    """A blunder is an action after which its player's best result is worse than before.

    So is reaching the turn limit in a won position, unless the player made straight for that win.
    """

    start_values: Array  # (games,)
    blunders: Array  # (players, games)
    chances: Array  # (players, games): the actions in positions that were not already lost

    def rate(self, seat: int, games: int, sampled: bool) -> Rate | None:
        """In the first `games` games. None if that player never had anything to lose."""
        chances = self.chances[seat, :games]
        if not chances.any():
            return None
        return rate(self.blunders[seat, :games], chances, sampled=sampled)


def find_blunders(played: Played) -> Blunders | None:
    """None unless an oracle that knows every position is at hand, or quick to make."""
    rules = played.rules
    oracle = solver_for(rules).complete_oracle()
    if oracle is None:
        return None
    games = copy_games(played.starts)
    try:
        start_values = oracle.evaluate(games).values
    except TooLargeError:
        return None

    shape = len(rules.players), len(games)
    blunders = np.zeros(shape, np.int64)
    chances = np.zeros(shape, np.int64)
    delayed_win = np.zeros(shape, bool)  # the player holds a win, and has failed to bring it nearer
    lengths = played.lengths()
    for number in range(lengths.max()):
        rows = np.flatnonzero(lengths > number)
        current = rules.without_turn_limit(games.take(rows))
        movers = rules.to_act(current)
        actions = np.array([played.actions[row][number] for row in rows.tolist()])
        annotations = annotate(oracle, current, actions)
        chances[movers, rows] += annotations.before > lost_value(rules)
        blunders[movers, rows] += annotations.blunders

        distances_before = oracle.evaluate(current).distances
        rules.play(current, actions)
        delayed_win[movers, rows] |= oracle.evaluate(current).distances >= distances_before
        delayed_win[movers, rows] &= annotations.after > 0
        games[rows] = current
    blunders[delayed_win & ended_by(rules, played.finals, "turn_limit")] += 1
    return Blunders(start_values, blunders, chances)
