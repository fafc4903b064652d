"""Playing many games to their end between agents, and reporting an agent that fails."""

import traceback
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from marblegym.agents.by_game import solver_for
from marblegym.agents.core.agent import Agent
from marblegym.agents.core.oracle import annotate, lost_value
from marblegym.agents.core.retrograde import TooLargeError
from marblegym.envs.core import bits
from marblegym.envs.core.arrays import NOBODY, Array, Flags, GameArray, Seeds, copy_games
from marblegym.envs.core.history import GameRecord, History
from marblegym.envs.core.rules import Rules, ended_by
from marblegym.envs.support.errors import DroppedOutError, RemoteError, UsageError
from marblegym.envs.support.terminal import printable_line
from marblegym.envs.support.text import check_seed
from marblegym.training.evaluation.reports import Failure, Forfeit, Rate
from marblegym.training.evaluation.statistics import rate


Player = TypeVar("Player")


class BrokenAgentWarning(UserWarning):
    """An agent raised or played illegally in some games, and lost them by forfeit."""


class Fault(NamedTuple):
    cause: str  # one line
    traceback: str
    is_final: bool = False  # the agent ran out of time or its process ended, so it plays no more


@dataclass
class ForfeitLog:
    """How one agent behaved in one set of games."""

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
    return max((fault for fault in faults if fault), key=lambda fault: fault.is_final, default=None)


def disqualification(own: Collection[ForfeitLog]) -> str | None:
    """Why an agent with this conduct cannot be rated, if it cannot."""
    fault = _gravest(forfeit_log.fault for forfeit_log in own)
    if fault and not fault.is_final and not any(forfeit_log.legal_actions for forfeit_log in own):
        return f"it never made a legal move: {fault.cause}"
    return fault.cause if fault and fault.is_final else None


def failures(forfeit_logs: Iterable[ForfeitLog]) -> list[Failure]:
    """The agents that forfeited. Raises for one that never made a legal move, whose figures mean nothing."""
    by_agent: dict[str, list[ForfeitLog]] = {}
    for forfeit_log in forfeit_logs:
        by_agent.setdefault(forfeit_log.agent, []).append(forfeit_log)
    found: list[Failure] = []
    for agent, own in by_agent.items():
        fault = _gravest(forfeit_log.fault for forfeit_log in own)
        if fault is None:
            continue
        legal_actions = sum(forfeit_log.legal_actions for forfeit_log in own)
        if not legal_actions:
            error = UsageError(f"the agent {agent} never made a legal move: {fault.cause}")
            error.add_note(f"Its first failure:\n{fault.traceback}")
            raise error
        forfeits, games = sum(c.forfeits for c in own), sum(c.games for c in own)
        legal = legal_actions / (legal_actions + forfeits)
        found.append(
            {"agent": agent, "forfeits": forfeits, "games": games, "legal": legal, "cause": fault.cause}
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


# Playing many games to their end between agents, with every action kept.


MAX_PLAYED = 1_000_000


@dataclass
class Played:
    rules: Rules
    starts: GameArray
    finals: GameArray
    actions: list[list[int]]
    forfeits: dict[int, str]  # the cause, by game
    players: tuple[str, ...]  # the agents' names, in the order of `rules.players`
    forfeit_log: list[ForfeitLog] = field(default_factory=list)  # in the same order
    by_chance: bool = True  # whether the agents might play otherwise from the same starts

    def game(self, row: int) -> History:
        return History(self.rules, self.starts[row : row + 1], self.actions[row])

    def record(self, row: int) -> GameRecord:
        notes = dict(zip(self.rules.players, self.players, strict=True))
        return GameRecord(
            self.game(row), notes | ({"forfeit": self.forfeits[row]} if row in self.forfeits else {})
        )

    def points(self, side: str) -> Array:
        """For each game: 1 for a win, and a half where nobody won."""
        winners = self.rules.winners(self.finals)
        return np.where(winners == NOBODY, 0.5, winners == self.rules.players.index(side))

    def forfeit_list(self) -> list[Forfeit]:
        return [{"game": row + 1, "cause": cause} for row, cause in sorted(self.forfeits.items())]


def seeds_for(seed: int, count: int, purpose: int = 0) -> Seeds:
    return bits.random_words(np.random.default_rng([check_seed(seed), purpose]), count)


def forfeit_log_in(rounds: Iterable[Played]) -> list[ForfeitLog]:
    return [forfeit_log for played in rounds for forfeit_log in played.forfeit_log]


def ask(agent: Agent, rules: Rules, games: GameArray, seeds: Seeds) -> tuple[Array, dict[int, Fault]]:
    """An agent's actions. Where it fails there is a fault, and an illegal action, which forfeits the game.

    A reply stands, whatever is wrong with some of its rows.
    """
    try:
        actions, bad_rows = agent.reply(rules, games, seeds)
    except (Exception, SystemExit) as error:
        if agent.trusted:
            raise
        cause = str(error) if isinstance(error, RemoteError) else f"{type(error).__name__}: {error}"
        fault = Fault(_one_line(cause), traceback.format_exc(), isinstance(error, DroppedOutError))
    else:
        faults = {row: Fault(_one_line(cause), cause) for row, cause in bad_rows.items()}
        return _forfeiting(rules, games, actions, faults), faults
    if fault.is_final or len(games) == 1:
        actions = np.zeros(len(games), np.int64)
        faults = dict.fromkeys(range(len(games)), fault)
    else:
        actions, faults = _ask_one_by_one(agent, rules, games, seeds)
        # An error that does not come again is not forgiven. It costs one game, which the seeds draw.
        faults = faults or {int(seeds.argmin()): fault}
    return _forfeiting(rules, games, actions, faults), faults


def _one_line(cause: str) -> str:
    return printable_line(" ".join(cause.split()))


def _ask_one_by_one(
    agent: Agent, rules: Rules, games: GameArray, seeds: Seeds
) -> tuple[Array, dict[int, Fault]]:
    """An agent that raised gave no reply, and does not say which position was to blame."""
    actions = np.empty(len(games), np.int64)
    faults = {}
    for row in range(len(games)):
        alone = slice(row, row + 1)
        actions[alone], own_faults = ask(agent, rules, games[alone], seeds[alone])
        if own_faults:
            faults[row] = own_faults[0]
    return actions, faults


def _forfeiting(rules: Rules, games: GameArray, actions: Array, faults: dict[int, Fault]) -> Array:
    if not faults:
        return actions
    rows = np.array(list(faults))
    actions = actions.copy()  # the array may be the agent's own
    actions[rows] = rules.masks(games.take(rows)).argmin(axis=1)
    return actions


def _leave_to_chance(agents: Sequence[Agent], played: Played) -> bool:
    """Our agents say whether they do. A user's code does not if it played one game again and again."""
    seeded = [agent for side, agent in enumerate(agents) if agent.uses_seed(played.rules, side)]
    if not seeded or any(agent.trusted for agent in seeded):
        return bool(seeded)
    games = zip(played.rules.keys(played.starts, False).tolist(), map(tuple, played.actions), strict=True)
    return len(played.starts) == 1 or len(set(games)) > 1


def play_games(
    rules: Rules,
    starts: GameArray,
    agents: Sequence[Agent],
    seeds: Seeds,
    goes_on: Callable[[GameArray], Flags] | None = None,
) -> Played:
    """`agents` are in the order of `rules.players`. An agent that fails forfeits that game.

    `goes_on` is asked after each action, and may leave a game unfinished.
    """
    played = Played(rules, starts, starts.copy(), [[] for _ in starts], {}, tuple(a.name for a in agents))
    played.forfeit_log = [ForfeitLog(agent.name, len(starts)) for agent in agents]
    games, streams = played.finals, seeds.copy()
    is_going = games["ending"] == 0
    while is_going.any():
        for side, agent in enumerate(agents):
            rows = np.flatnonzero(is_going & (rules.to_act(games) == side))
            if not len(rows):
                continue
            words, current = np.empty(len(rows), np.int64), games.take(rows)
            bits.draw_rows(streams, rows, words)
            actions, faults = ask(agent, rules, current, words)
            played.forfeit_log[side].note(len(rows), faults)
            for index, (row, action) in enumerate(zip(rows.tolist(), actions.tolist(), strict=True)):
                if index in faults:
                    played.forfeits[row] = f"{agent.name}: {faults[index].cause}"
                else:
                    played.actions[row].append(action)
            rules.play(current, actions)
            games[rows] = current
            is_going[rows] = current["ending"] == 0
            if goes_on is not None:
                is_going[rows] &= goes_on(current)
    played.by_chance = _leave_to_chance(agents, played)
    return played


class Blunders(NamedTuple):
    """A blunder is an action after which its player's best result is worse than before.

    So is reaching the turn limit in a won position, unless the player made straight for that win.
    """

    start_values: Array  # (games,)
    blunders: Array  # (players, games)
    chances: Array  # (players, games): the actions in positions that were not already lost

    def rate(self, player: int, games: int, sampled: bool) -> Rate | None:
        blunders, chances = self.blunders[player, :games], self.chances[player, :games]
        return rate(blunders, chances, sampled=sampled) if chances.any() else None


def find_blunders(played: Played) -> Blunders | None:
    """None unless an oracle that knows every position is at hand, or quick to make."""
    rules, games = played.rules, copy_games(played.starts)
    if (oracle := solver_for(rules).complete_oracle()) is None:
        return None
    try:
        values = oracle.evaluate(games).values
    except TooLargeError:
        return None
    found = Blunders(values, *np.zeros((2, len(rules.players), len(games)), np.int64))
    put_off_win = np.zeros((len(rules.players), len(games)), bool)  # the one that each player now holds
    lengths = np.array([len(line) for line in played.actions])
    for number in range(lengths.max()):
        rows = np.flatnonzero(lengths > number)
        now = rules.without_turn_limit(games.take(rows))
        movers = rules.to_act(now)
        actions = np.array([played.actions[row][number] for row in rows.tolist()])
        annotations = annotate(oracle, now, actions)
        found.chances[movers, rows] += annotations.before > lost_value(rules)
        found.blunders[movers, rows] += annotations.blunders
        distances = oracle.evaluate(now).distances
        rules.play(now, actions)
        put_off_win[movers, rows] |= oracle.evaluate(now).distances >= distances
        put_off_win[movers, rows] &= annotations.after > 0
        games[rows] = now
    found.blunders[put_off_win & ended_by(rules, played.finals, "turn_limit")] += 1
    return found


def seat_agents(rules: Rules, seat: int, agent: Player, opponent: Player) -> list[Player]:
    """Agents, or their names, for `rules.players`: `agent` at that index, and `opponent` at any other."""
    return [agent if other == seat else opponent for other in range(len(rules.players))]
