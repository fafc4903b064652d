"""Two agents in any game for two: an evaluation against an opponent, and `match`.

Games begin after a few random turns, or deterministic agents would repeat one game. The same seed gives both
sides the same openings.
"""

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
    FOR_STARTS,
    MAX_PLAYED,
    Played,
    failures,
    find_blunders,
    forfeit_logs_of,
    play_against,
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
from marblegym.training.evaluation.task import DEFAULT_GAMES, Request, Task, common_task, enter_task

PROTOCOL = "openings-v4"
_MATCH_PROTOCOL = "match-v3"
MATCH_FORMAT_VERSION = 1


# One side's games


def check_even(games: int) -> None:
    if whole_number("games", games, 1, MAX_PLAYED) % 2:
        raise UsageError(f"each opening is played from both sides, so games must be even, not {games}")


def opening_text(task: Task) -> str:
    start = task.rules.notation.format_position(task.rules.start[0])
    if not task.opening_turns:
        return start
    return f"{counted(task.opening_turns, 'random turn')} after {start}"


def _openings(rules: Rules, count: int, seed: int, turns: int) -> GameArray:
    return RandomOpenings(rules, turns)(seeds_for(seed, count, FOR_STARTS))


def _play_from(task: Task, opponent: Agent, side: str, starts: GameArray, seed: int) -> Played:
    opponent = opponent.with_observation(task.simulator.observation)
    return play_against(task.rules, starts, side, task.agent, opponent, seed)


def play_side(task: Task, opponent: Agent, side: str, count: int, seed: int, turns: int) -> Played:
    """`count` games with the task's agent on one side, each after `turns` random turns."""
    return _play_from(task, opponent, side, _openings(task.rules, count, seed, turns), seed)


def is_sampled(game_sets: Iterable[Played], turns: int) -> bool:
    """Whether chance had a part in these games, through their openings or their players."""
    return turns > 0 or any(played.by_chance for played in game_sets)


def count_endings(rules: Rules, finals: GameArray) -> dict[str, int]:
    """The commonest first."""
    return dict(Counter(results_of(rules, finals)["reason"]).most_common())


def side_report(played: Played, side: str, sampled: bool, starts_differ: bool = False) -> SideFigures:
    """Games that chance repeats are fair samples. Without chance there is only one game from one start."""
    count = len(played.finals) if sampled or starts_differ else 1
    finals = played.finals[:count]
    points = played.points(side)[:count]
    return {
        "games": count,
        "repeats": len(played.finals) - count,
        "wins": rate(points == 1, sampled=sampled),
        "truncations": rate(points == 0.5, sampled=sampled),
        "losses": rate(points == 0, sampled=sampled),
        "endings": count_endings(played.rules, finals),
        "mean_turns": round(float(finals["turns"].mean()), 1),
        "forfeits": played.forfeit_list(),
    }


# An evaluation


def _choose_starts(task: Task, request: Request) -> GameArray:
    """Each is played once from every side of the task."""
    if request.positions is not None:
        if request.games is not None:
            raise UsageError("give only one of games and positions: each position is played once a side")
        return given_positions(request.positions, task.rules)
    games = request.games or DEFAULT_GAMES
    if len(task.sides) == 2:
        check_even(games)
    return _openings(task.rules, games // len(task.sides), request.seed, task.opening_turns)


def evaluate_duel(task: Task, request: Request) -> tuple[Evaluation, list[Played]]:
    rules = task.rules
    if len(rules.players) != 2:
        raise UsageError(f"{rules.title} is not a game for two, and has no evaluation of its own")
    opponent = request.opponent or load_agent("random")
    starts = _choose_starts(task, request)
    starts_are_given = request.positions is not None
    turns = 0 if starts_are_given else task.opening_turns
    played_by_side = {side: _play_from(task, opponent, side, starts, request.seed) for side in task.sides}
    sampled = is_sampled(played_by_side.values(), turns)

    figures_by_side = {}
    points_by_side = []
    for side, played in played_by_side.items():
        figures = side_report(played, side, sampled, starts_are_given)
        if blunders := find_blunders(played):
            seat = rules.players.index(side)
            figures["blunders"] = blunders.rate(seat, figures["games"], sampled)
            figures["opponent_blunders"] = blunders.rate(1 - seat, figures["games"], sampled)
        figures_by_side[side] = figures
        points_by_side.append(played.points(side)[: figures["games"]])

    # Both sides play the same openings, so the samples are the openings and not the games.
    points = np.array(points_by_side)
    score = rate(points.mean(axis=0), sampled=sampled)
    score["count"] = float(points.sum())
    start_text = f"the positions in {request.positions}" if starts_are_given else opening_text(task)
    report = {
        **provenance(rules, PROTOCOL, start=start_text, sides=task.sides),
        "opponent": opponent.name,
        "games": points.size,
        "repeats": len(starts) * len(task.sides) - points.size,
        "opening_turns": turns,
        "score": score,
        "sides": figures_by_side,
    }
    if starts_are_given:
        report["starts"] = str(request.positions)
    return cast(Evaluation, report), list(played_by_side.values())


# A match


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
    agents = Loader(move_seconds=move_seconds).rivals([first, second])
    report, _ = play_match(agents, games, env, seed, options)
    warn_of(report["failures"])
    return displayed(report, describe_match)


def play_match(
    agents: Sequence[Agent], games: int, env: str | None, seed: int, options: Mapping[str, Any] | None
) -> tuple[Match, list[Played]]:
    """The report, and the games with the first agent as the fox and then as the geese."""
    check_even(games)
    common = common_task(agents, env, options)
    task = enter_task(common, agents[0], options)
    second = enter_task(common, agents[1], options).agent
    geese, fox = task.rules.players
    openings = games // 2
    as_fox = play_side(task, second, fox, openings, seed, task.opening_turns)
    as_geese = play_side(task, second, geese, openings, seed, task.opening_turns)

    lines: list[MatchGame] = []
    for opening in range(openings):
        lines.append(_match_game(len(lines) + 1, as_fox, opening, [fox, geese]))
        lines.append(_match_game(len(lines) + 1, as_geese, opening, [geese, fox]))
    names = [task.agent.name, second.name]
    points = [sum(line["points"][player] for line in lines) for player in range(2)]
    wins = [sum(line["winner"] == line["sides"][player] for line in lines) for player in range(2)]
    leader = points.index(max(points))
    report: Match = {
        "version": MATCH_FORMAT_VERSION,
        **provenance(task.rules, _MATCH_PROTOCOL, start=opening_text(task)),
        "players": names,
        "seed": seed,
        "points": points,
        "wins": wins,
        "winner": None if points[0] == points[1] else names[leader],
        "games": lines,
        "failures": failures(forfeit_logs_of([as_fox, as_geese])),
    }
    return report, [as_fox, as_geese]


def _match_game(number: int, played: Played, row: int, sides: list[str]) -> MatchGame:
    """`sides` are those of the first and the second agent."""
    result = played.rules.result(played.finals[row])
    points = []
    for side in sides:
        has_won = result["winner"] == side
        if result["illegal_action"] and not has_won:
            points.append(0)  # or a flock that forfeits at once would keep all its points
        elif "score" in result:
            points.append(result["score"][side])
        else:
            points.append(int(has_won))
    return {
        "game": number,
        "sides": sides,
        "points": points,
        "winner": result["winner"],
        "reason": result["reason"],
        "forfeit": played.forfeits.get(row),
    }
