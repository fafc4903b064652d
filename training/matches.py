"""A match of Fox and Geese, scored in points."""

from collections.abc import Mapping
from typing import Any

from marblegym.agents.base import Agent
from marblegym.agents.names import AgentLike, load
from marblegym.envs.rules.notation import whole_number
from marblegym.training.arena import MAX_GAMES, Played
from marblegym.training.duels import duel_rules, play_side

FORMAT_VERSION = 1
_SEATINGS = (("fox", "geese"), ("geese", "fox"))


def check_even(games: int) -> None:
    if whole_number("games", games, 1, MAX_GAMES) % 2:
        raise ValueError(f"the players swap sides after each game, so games must be even, not {games}")


def play_match(
    first: Agent, second: Agent, games: int, seed: int, options: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Played]]:
    check_even(games)
    rules, turns = duel_rules(options)
    for agent in (first, second):
        agent.check(rules)
    rounds = [play_side(first, second, rules, sides[0], games // 2, seed, turns) for sides in _SEATINGS]
    lines: list[dict[str, Any]] = []
    for number in range(games):
        row, swapped = divmod(number, 2)
        sides, played = _SEATINGS[swapped], rounds[swapped]
        result = rules.result(played.finals[row])
        points = [result["score"][side] for side in sides]
        if result["illegal_action"]:  # or a flock that forfeits at once would keep all its points
            points[1 - sides.index(result["winner"])] = 0
        line = {"game": number + 1, "sides": list(sides), "points": points}
        lines.append(
            line | {key: result[key] for key in ("winner", "reason")} | {"forfeit": played.forfeits.get(row)}
        )
    totals = [sum(line["points"][player] for line in lines) for player in range(2)]
    report = {
        "version": FORMAT_VERSION,
        "players": [first.name, second.name],
        "seed": seed,
        "points": totals,
        "wins": [sum(line["winner"] == line["sides"][player] for line in lines) for player in range(2)],
        "winner": None if totals[0] == totals[1] else (first, second)[totals[1] > totals[0]].name,
        "games": lines,
    }
    return report, rounds


def match(
    first: AgentLike,
    second: AgentLike,
    games: int = 2,
    *,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`first` begins as the fox. Each opening is played twice, with the sides swapped."""
    return play_match(load(first), load(second), games, seed, options or {})[0]
