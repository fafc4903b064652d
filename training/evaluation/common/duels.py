"""A game for two between two agents, from seeded random openings."""

from collections import Counter
from collections.abc import Iterable
from typing import cast

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.names import load_actor
from marblegym.envs.core.rules import results_of
from marblegym.envs.core.starts import RandomOpenings
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import counted, whole_number
from marblegym.training.evaluation.common.arena import MAX_PLAYED, Played, play_games, seeds_for
from marblegym.training.evaluation.common.blunders import find_blunders
from marblegym.training.evaluation.common.provenance import provenance
from marblegym.training.evaluation.common.reports import Evaluation, SideFigures
from marblegym.training.evaluation.common.statistics import rate
from marblegym.training.evaluation.common.subject import Request, Subject

PROTOCOL = "openings-v3"
_OPENINGS, _PLAY = 1, 2


def opening_text(subject: Subject) -> str:
    start, turns = subject.rules.notation.format_position(subject.rules.start[0]), subject.opening_turns
    return f"{counted(turns, 'random turn')} after {start}" if turns else start


def check_even(games: int) -> None:
    if whole_number("games", games, 1, MAX_PLAYED) % 2:
        raise UsageError(f"each opening is played from both sides, so games must be even, not {games}")


def play_side(subject: Subject, opponent: Actor, side: str, count: int, seed: int, turns: int) -> Played:
    """`count` games with the subject on one side. The same seed gives both sides the same openings."""
    rules, seat = subject.rules, subject.rules.players.index(side)
    seats = (subject.agent, opponent.with_observation(subject.simulator.observation))[:: 1 - 2 * seat]
    for name, seated in zip(rules.players, seats, strict=True):
        seated.check(rules, name)
    starts = RandomOpenings(rules, turns)(seeds_for(seed, count, _OPENINGS))
    return play_games(rules, starts, seats, seeds_for(seed, count, _PLAY + seat))


def is_sampled(rounds: Iterable[Played], turns: int) -> bool:
    """Whether chance had a part in these games, through their openings or their players."""
    return turns > 0 or any(played.by_chance for played in rounds)


def side_report(played: Played, side: str, sampled: bool) -> SideFigures:
    """Games that chance repeats are fair samples. Without chance there is only one game."""
    count = len(played.finals) if sampled else 1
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


def judge(subject: Subject, request: Request) -> tuple[Evaluation, list[Played]]:
    rules, sides, turns = subject.rules, subject.sides, subject.opening_turns
    if len(rules.players) != 2:
        raise UsageError(f"{rules.title} is not a game for two, and has no judge of its own")
    if request.positions is not None:
        raise UsageError(f"{subject.env} is judged from random openings, and takes no such positions")
    opponent, games = request.opponent or load_actor("random"), request.games or 1000
    if len(sides) == 2:
        check_even(games)
    rounds = {
        side: play_side(subject, opponent, side, games // len(sides), request.seed, turns) for side in sides
    }
    sampled = is_sampled(rounds.values(), turns)
    reports = {side: side_report(played, side, sampled) for side, played in rounds.items()}
    for side, played in rounds.items():
        if found := find_blunders(played):
            seat, count = rules.players.index(side), reports[side]["games"]
            reports[side]["blunders"] = found.rate(seat, count, sampled)
            reports[side]["opponent_blunders"] = found.rate(1 - seat, count, sampled)
    # Both sides play the same openings, so the samples are the openings and not the games.
    points = np.array([played.points(side)[: reports[side]["games"]] for side, played in rounds.items()])
    summary = {
        **provenance(rules, PROTOCOL, start=opening_text(subject), sides=sides),
        "opponent": opponent.name,
        "games": points.size,
        "repeats": games - points.size,
        "opening_turns": turns,
        "score": {**rate(points.mean(axis=0), sampled=sampled), "count": float(points.sum())},
        "sides": reports,
    }
    return cast(Evaluation, summary), list(rounds.values())
