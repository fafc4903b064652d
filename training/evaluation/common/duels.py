"""A game for two between two agents, from seeded random openings or from given positions."""

from collections import Counter
from collections.abc import Iterable
from typing import cast

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.names import load_actor
from marblegym.envs.core.arrays import Games
from marblegym.envs.core.rules import Rules, results_of
from marblegym.envs.core.starts import RandomOpenings
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import counted, whole_number
from marblegym.training.evaluation.common.arena import MAX_PLAYED, Played, play_games, seeds_for
from marblegym.training.evaluation.common.blunders import find_blunders
from marblegym.training.evaluation.common.given_positions import given_positions
from marblegym.training.evaluation.common.provenance import provenance
from marblegym.training.evaluation.common.reports import Evaluation, SideFigures
from marblegym.training.evaluation.common.statistics import rate
from marblegym.training.evaluation.common.subject import Request, Subject

PROTOCOL = "openings-v4"
_OPENINGS, _PLAY = 1, 2


def opening_text(subject: Subject) -> str:
    start, turns = subject.rules.notation.format_position(subject.rules.start[0]), subject.opening_turns
    return f"{counted(turns, 'random turn')} after {start}" if turns else start


def check_even(games: int) -> None:
    if whole_number("games", games, 1, MAX_PLAYED) % 2:
        raise UsageError(f"each opening is played from both sides, so games must be even, not {games}")


def _play_from(subject: Subject, opponent: Actor, side: str, starts: Games, seed: int) -> Played:
    rules, seat = subject.rules, subject.rules.players.index(side)
    rival = opponent.with_observation(subject.simulator.observation)
    players = [subject.agent if name == side else rival for name in rules.players]
    for name, player in zip(rules.players, players, strict=True):
        player.check(rules, name)
    return play_games(rules, starts, players, seeds_for(seed, len(starts), _PLAY + seat))


def _openings(rules: Rules, count: int, seed: int, turns: int) -> Games:
    return RandomOpenings(rules, turns)(seeds_for(seed, count, _OPENINGS))


def play_side(subject: Subject, opponent: Actor, side: str, count: int, seed: int, turns: int) -> Played:
    """`count` games with the subject on one side. The same seed gives both sides the same openings."""
    return _play_from(subject, opponent, side, _openings(subject.rules, count, seed, turns), seed)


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


def _choose_starts(subject: Subject, request: Request) -> Games:
    """Each is played from every side of the subject's."""
    if request.positions is not None:
        if request.games is not None:
            raise UsageError("give only one of games and positions: each position is played once a side")
        return given_positions(request.positions, subject.rules)
    games = request.games or 1000
    if len(subject.sides) == 2:
        check_even(games)
    return _openings(subject.rules, games // len(subject.sides), request.seed, subject.opening_turns)


def judge(subject: Subject, request: Request) -> tuple[Evaluation, list[Played]]:
    rules, sides, are_given = subject.rules, subject.sides, request.positions is not None
    if len(rules.players) != 2:
        raise UsageError(f"{rules.title} is not a game for two, and has no judge of its own")
    opponent, starts = request.opponent or load_actor("random"), _choose_starts(subject, request)
    rounds = {side: _play_from(subject, opponent, side, starts, request.seed) for side in sides}
    turns = 0 if are_given else subject.opening_turns
    sampled = is_sampled(rounds.values(), turns)
    reports = {side: side_report(played, side, sampled, are_given) for side, played in rounds.items()}
    for side, played in rounds.items():
        if found := find_blunders(played):
            seat, count = rules.players.index(side), reports[side]["games"]
            reports[side]["blunders"] = found.rate(seat, count, sampled)
            reports[side]["opponent_blunders"] = found.rate(1 - seat, count, sampled)
    # Both sides play the same openings, so the samples are the openings and not the games.
    points = np.array([played.points(side)[: reports[side]["games"]] for side, played in rounds.items()])
    start = f"the positions in {request.positions}" if are_given else opening_text(subject)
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
