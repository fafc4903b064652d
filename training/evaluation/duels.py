"""A game for two between two agents, from seeded random openings."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np

from marblegym.agents.actor import Actor
from marblegym.agents.names import load_actor
from marblegym.envs.ids import make_simulator
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.text import counted
from marblegym.envs.starts.openings import RandomOpenings
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.arena import Played, play_games, seeds_for
from marblegym.training.evaluation.provenance import provenance
from marblegym.training.evaluation.request import Request
from marblegym.training.evaluation.statistics import rate
from marblegym.training.reports import Evaluation, SideFigures

OPENING_TURNS = 4
PROTOCOL = "openings-v3"
_OPENINGS, _PLAY = 1, 2


def duel_rules(env_id: str, options: Mapping[str, Any]) -> tuple[Rules, int]:
    """The rules that env options give, and the length of the random openings."""
    return make_simulator(env_id, 1, dict(options)).rules, options.get("opening_turns", OPENING_TURNS)


def seeing(agent: Actor, options: Mapping[str, Any]) -> Actor:
    """The agent, set up for the kind of observation that env options ask for."""
    return agent.seeing(options.get("observation", "flat"))


def opening_text(rules: Rules, turns: int) -> str:
    start = rules.format_position(rules.start[0])
    return f"{counted(turns, 'random turn')} after {start}" if turns else start


def play_side(
    agent: Actor, opponent: Actor, rules: Rules, side: str, count: int, seed: int, turns: int
) -> Played:
    """`count` games with `agent` on one side. The same seed gives both sides the same openings."""
    seats = (agent, opponent) if side == rules.players[0] else (opponent, agent)
    for seat, seated in zip(rules.players, seats, strict=True):
        seated.check(rules, seat)
    starts = RandomOpenings(rules, turns)(seeds_for(seed, count, _OPENINGS))
    return play_games(rules, starts, seats, seeds_for(seed, count, _PLAY + rules.players.index(side)))


def is_sampled(rounds: Iterable[Played], turns: int) -> bool:
    """Whether chance had a part in these games, through their openings or their players."""
    return turns > 0 or any(played.by_chance for played in rounds)


def side_report(played: Played, side: str, sampled: bool) -> SideFigures:
    """Games that chance repeats are fair samples. Without chance there is only one game."""
    count = len(played.finals) if sampled else 1
    finals, points = played.finals[:count], played.points(side)[:count]
    results = played.rules.results(finals)
    return {
        "games": count,
        "repeats": len(played.finals) - count,
        "wins": rate(points == 1, sampled=sampled),
        "truncations": rate(points == 0.5, sampled=sampled),
        "losses": rate(points == 0, sampled=sampled),
        "endings": dict(Counter(results["reason"]).most_common()),
        "mean_turns": round(float(finals["turns"].mean()), 1),
        "forfeits": played.forfeit_list(),
    }


def sides_of(request: Request) -> list[str]:
    """Those that the agent plays. If there are none, all, so that checking the agent says why."""
    seats = list(request.simulator.controlled)
    return [side for side in seats if request.agent.plays(request.simulator.rules, side)] or seats


def judge(request: Request) -> tuple[Evaluation, list[Played]]:
    agent, rules, sides = request.agent, request.simulator.rules, sides_of(request)
    if len(rules.players) != 2:
        raise UsageError(f"{rules.title} is not a game for two, and has no judge of its own")
    if request.suite is not None or request.positions is not None:
        raise UsageError(f"{request.env_id} is judged from random openings, and takes no such positions")
    if "opponent" in request.options:
        raise UsageError("name the opponent as an argument of its own, not among the env's options")
    opponent, games, seed = request.opponent or load_actor("random"), request.games or 1000, request.seed
    turns = request.options.get("opening_turns", OPENING_TURNS)
    if games % len(sides):
        raise UsageError(f"each opening is played from both sides, so games must be even, not {games}")
    rounds = [play_side(agent, opponent, rules, side, games // len(sides), seed, turns) for side in sides]
    by_side, sampled = dict(zip(sides, rounds, strict=True)), is_sampled(rounds, turns)
    reports = {side: side_report(played, side, sampled) for side, played in by_side.items()}
    # Both sides play the same openings, so the samples are the openings and not the games.
    points = np.array([played.points(side)[: reports[side]["games"]] for side, played in by_side.items()])
    summary = {
        **provenance(rules, PROTOCOL, agent, opponent, start=opening_text(rules, turns), sides=sides),
        "opponent": opponent.name,
        "games": points.size,
        "repeats": games - points.size,
        "opening_turns": turns,
        "score": {**rate(points.mean(axis=0), sampled=sampled), "count": float(points.sum())},
        "sides": reports,
    }
    return cast(Evaluation, summary), rounds
