"""A game for two between two agents: an evaluation against an opponent, and a match."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.entrants import Loader
from marblegym.agents.names import AgentLike, load_agent
from marblegym.envs.core.arrays import GameArray
from marblegym.envs.core.rules import Rules, results_of
from marblegym.envs.core.simulator import RandomOpenings
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import counted, whole_number
from marblegym.training.evaluation.arena import (
    MAX_PLAYED,
    Played,
    failures,
    find_blunders,
    forfeit_log_in,
    play_games,
    seeds_for,
    warn_of,
)
from marblegym.training.evaluation.positions import given_positions
from marblegym.training.evaluation.reports import (
    Evaluation,
    Match,
    MatchGame,
    SideFigures,
    describe_match,
    provenance,
)
from marblegym.training.evaluation.statistics import rate
from marblegym.training.evaluation.task import Request, Task, host_of, seated_beside

PROTOCOL = "openings-v4"
_OPENINGS, _PLAY = 1, 2


def opening_text(task: Task) -> str:
    start, turns = task.rules.notation.format_position(task.rules.start[0]), task.opening_turns
    return f"{counted(turns, 'random turn')} after {start}" if turns else start


def check_even(games: int) -> None:
    if whole_number("games", games, 1, MAX_PLAYED) % 2:
        raise UsageError(f"each opening is played from both sides, so games must be even, not {games}")


def _play_from(task: Task, opponent: Agent, side: str, starts: GameArray, seed: int) -> Played:
    rules, seat = task.rules, task.rules.players.index(side)
    rival = opponent.with_observation(task.simulator.observation)
    players = [task.agent if name == side else rival for name in rules.players]
    for name, player in zip(rules.players, players, strict=True):
        player.check(rules, name)
    return play_games(rules, starts, players, seeds_for(seed, len(starts), _PLAY + seat))


def _openings(rules: Rules, count: int, seed: int, turns: int) -> GameArray:
    return RandomOpenings(rules, turns)(seeds_for(seed, count, _OPENINGS))


def play_side(task: Task, opponent: Agent, side: str, count: int, seed: int, turns: int) -> Played:
    """`count` games with the subject on one side. The same seed gives both sides the same openings."""
    return _play_from(task, opponent, side, _openings(task.rules, count, seed, turns), seed)


def is_sampled(rounds: Iterable[Played], turns: int) -> bool:
    """Whether chance had a part in these games, through their openings or their players."""
    return turns > 0 or any(played.by_chance for played in rounds)


def side_report(played: Played, side: str, sampled: bool, starts_differ: bool = False) -> SideFigures:
    """Games that chance repeats are fair samples. Without chance there is only one game from one start."""
    count = len(played.finals) if sampled or starts_differ else 1
    finals, points = played.finals[:count], played.points(side)[:count]
    return {
        "games": count,
        "repeats": len(played.finals) - count,
        "wins": rate(points == 1, sampled=sampled),
        "truncations": rate(points == 0.5, sampled=sampled),
        "losses": rate(points == 0, sampled=sampled),
        "endings": dict(Counter(results_of(played.rules, finals)["reason"]).most_common()),
        "mean_turns": round(float(finals["turns"].mean()), 1),
        "forfeits": played.forfeit_list(),
    }


def _choose_starts(task: Task, request: Request) -> GameArray:
    """Each is played from every side of the subject's."""
    if request.positions is not None:
        if request.games is not None:
            raise UsageError("give only one of games and positions: each position is played once a side")
        return given_positions(request.positions, task.rules)
    games = request.games or 1000
    if len(task.sides) == 2:
        check_even(games)
    return _openings(task.rules, games // len(task.sides), request.seed, task.opening_turns)


def evaluate_task(task: Task, request: Request) -> tuple[Evaluation, list[Played]]:
    rules, sides, are_given = task.rules, task.sides, request.positions is not None
    if len(rules.players) != 2:
        raise UsageError(f"{rules.title} is not a game for two, and has no judge of its own")
    opponent, starts = request.opponent or load_agent("random"), _choose_starts(task, request)
    rounds = {side: _play_from(task, opponent, side, starts, request.seed) for side in sides}
    turns = 0 if are_given else task.opening_turns
    sampled = is_sampled(rounds.values(), turns)
    reports = {side: side_report(played, side, sampled, are_given) for side, played in rounds.items()}
    for side, played in rounds.items():
        if found := find_blunders(played):
            seat, count = rules.players.index(side), reports[side]["games"]
            reports[side]["blunders"] = found.rate(seat, count, sampled)
            reports[side]["opponent_blunders"] = found.rate(1 - seat, count, sampled)
    # Both sides play the same openings, so the samples are the openings and not the games.
    points = np.array([played.points(side)[: reports[side]["games"]] for side, played in rounds.items()])
    start = f"the positions in {request.positions}" if are_given else opening_text(task)
    summary = {
        **provenance(rules, PROTOCOL, start=start, sides=sides),
        "opponent": opponent.name,
        "games": points.size,
        "repeats": len(starts) * len(sides) - points.size,
        "opening_turns": turns,
        "score": {**rate(points.mean(axis=0), sampled=sampled), "count": float(points.sum())},
        "sides": reports,
    }
    if are_given:
        summary["starts"] = str(request.positions)
    return cast(Evaluation, summary), list(rounds.values())


# A match between two agents, scored in points.


FORMAT_VERSION = 1


def play_match(
    agents: Sequence[Agent], games: int, env: str | None, seed: int, options: Mapping[str, Any] | None
) -> tuple[Match, list[Played]]:
    check_even(games)
    host = host_of(agents, env, options)
    task, rival = (seated_beside(host, agent, options) for agent in agents)
    first, second, rules, turns = task.agent, rival.agent, task.rules, task.opening_turns
    seatings = rules.players[::-1], rules.players
    rounds = [play_side(task, second, sides[0], games // 2, seed, turns) for sides in seatings]
    lines: list[MatchGame] = []
    for number in range(games):
        row, swapped = divmod(number, 2)
        sides, played = seatings[swapped], rounds[swapped]
        result = rules.result(played.finals[row])
        points = [
            result["score"][side] if "score" in result else int(result["winner"] == side) for side in sides
        ]
        if result["illegal_action"]:  # or a flock that forfeits at once would keep all its points
            points[1 - sides.index(result["winner"])] = 0
        lines.append(
            {
                "game": number + 1,
                "sides": list(sides),
                "points": points,
                "winner": result["winner"],
                "reason": result["reason"],
                "forfeit": played.forfeits.get(row),
            }
        )
    totals = [sum(line["points"][player] for line in lines) for player in range(2)]
    report: Match = {
        "version": FORMAT_VERSION,
        **provenance(rules, "match-v3", start=opening_text(task)),
        "players": [first.name, second.name],
        "seed": seed,
        "points": totals,
        "wins": [sum(line["winner"] == line["sides"][player] for line in lines) for player in range(2)],
        "winner": None if totals[0] == totals[1] else (first, second)[totals[1] > totals[0]].name,
        "games": lines,
        "failures": failures(forfeit_log_in(rounds)),
    }
    return report, rounds


def match(
    first: AgentLike,
    second: AgentLike,
    games: int = 2,
    *,
    env: str | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    move_seconds: float | None = None,
) -> Match:
    """Play for points. Each opening is played twice, with the sides swapped.

    Args:
        first: the agent that begins as the fox.
        second: the other.
        games: an even number.
        env: the id of a game for two; by default, where the agents were trained, or else Fox and Geese.
            Agents that were trained in different games need it.
        seed: for the openings and the agents' random choices.
        options: the env's options.
        move_seconds: as for `evaluate`.

    Returns:
        A dict with each player's `points` and `wins`, the `winner`, and a line for each of the `games`.
    """
    report = play_match(Loader(move_seconds=move_seconds).rivals([first, second]), games, env, seed, options)[
        0
    ]
    warn_of(report["failures"])
    return displayed(report, describe_match)
