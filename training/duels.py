"""Fox and Geese between two agents, from seeded random openings."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from marblegym.agents.base import Agent
from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.fox_and_geese import FoxAndGeese
from marblegym.envs.starts import RandomOpenings
from marblegym.training.arena import Played, play_games, seeds_for
from marblegym.training.env_ids import TWO_PLAYER_ID, make_batch
from marblegym.training.statistics import rate

OPENING_TURNS = 4
_OPENINGS, _PLAY = 1, 2


def duel_rules(options: Mapping[str, Any]) -> tuple[Rules, int]:
    """The rules that env options give, and the length of the random openings."""
    return make_batch(TWO_PLAYER_ID, 1, dict(options)).rules, options.get("opening_turns", OPENING_TURNS)


def play_side(
    agent: Agent, opponent: Agent, rules: Rules, side: str, count: int, seed: int, turns: int
) -> Played:
    """`count` games with `agent` on one side. The same seed gives both sides the same openings."""
    assert isinstance(rules, FoxAndGeese)
    seats = (agent, opponent) if side == "geese" else (opponent, agent)
    for seat, seated in zip(t.SIDES, seats, strict=True):
        seated.check(rules, seat)
    starts = RandomOpenings(rules, turns)(seeds_for(seed, count, _OPENINGS))
    return play_games(rules, starts, seats, seeds_for(seed, count, _PLAY + t.SIDES.index(side)))


def side_report(played: Played, side: str) -> dict[str, Any]:
    results, count = played.rules.results(played.finals), len(played.finals)
    winners = Counter(results["winner"])
    return {
        "games": count,
        "wins": rate(winners[side], count),
        "truncations": rate(winners[None], count),
        "losses": rate(count - winners[side] - winners[None], count),
        "endings": dict(Counter(results["reason"]).most_common()),
        "mean_turns": round(float(played.finals["turns"].mean()), 1),
        "forfeits": played.forfeit_list(),
    }


def judge_sides(
    agent: Agent, opponent: Agent, rules: Rules, sides: list[str], games: int, seed: int, turns: int
) -> tuple[dict[str, Any], list[Played]]:
    if games % len(sides):
        raise ValueError(f"each opening is played from both sides, so games must be even, not {games}")
    rounds = [play_side(agent, opponent, rules, side, games // len(sides), seed, turns) for side in sides]
    reports = {side: side_report(played, side) for side, played in zip(sides, rounds, strict=True)}
    points = sum(report["wins"]["count"] + report["truncations"]["count"] / 2 for report in reports.values())
    summary = {
        "opponent": opponent.name,
        "games": games,
        "opening_turns": turns,
        "score": rate(points, games),
    }
    return {**summary, "sides": reports}, rounds
