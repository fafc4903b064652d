"""A match of Fox and Geese, scored in points."""

from collections.abc import Mapping
from typing import Any

from marblegym.agents.actor import Actor
from marblegym.agents.names import AgentLike, load_rivals
from marblegym.envs.rules.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.rules.text import whole_number
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.arena import MAX_GAMES, Played, conduct_in
from marblegym.training.evaluation.conduct import failures, warn_of
from marblegym.training.evaluation.duels import duel_rules, opening_text, play_side, seeing
from marblegym.training.evaluation.provenance import provenance
from marblegym.training.reports import Match, MatchGame

FORMAT_VERSION = 1
_SEATINGS = (("fox", "geese"), ("geese", "fox"))


def check_even(games: int) -> None:
    if whole_number("games", games, 1, MAX_GAMES) % 2:
        raise UsageError(f"the players swap sides after each game, so games must be even, not {games}")


def play_match(
    first: Actor, second: Actor, games: int, seed: int, options: Mapping[str, Any]
) -> tuple[Match, list[Played]]:
    check_even(games)
    rules, turns = duel_rules(FoxAndGeese.env_id, options)
    first, second = seeing(first, options), seeing(second, options)
    for agent in (first, second):
        agent.check(rules)
    rounds = [play_side(first, second, rules, sides[0], games // 2, seed, turns) for sides in _SEATINGS]
    lines: list[MatchGame] = []
    for number in range(games):
        row, swapped = divmod(number, 2)
        sides, played = _SEATINGS[swapped], rounds[swapped]
        result = rules.result(played.finals[row])
        points = [result["score"][side] for side in sides]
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
        **provenance(rules, "match-v3", first, second, start=opening_text(rules, turns)),
        "players": [first.name, second.name],
        "seed": seed,
        "points": totals,
        "wins": [sum(line["winner"] == line["sides"][player] for line in lines) for player in range(2)],
        "winner": None if totals[0] == totals[1] else (first, second)[totals[1] > totals[0]].name,
        "games": lines,
        "failures": failures(conduct_in(rounds)),
    }
    return report, rounds


def match(
    first: AgentLike,
    second: AgentLike,
    games: int = 2,
    *,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
) -> Match:
    """Play Fox and Geese for points. Each opening is played twice, with the sides swapped.

    Args:
        first: the agent that begins as the fox.
        second: the other.
        games: an even number.
        seed: for the openings and the agents' random choices.
        options: the env's options.

    Returns:
        A dict with each player's `points` and `wins`, the `winner`, and a line for each of the `games`.
    """
    players = load_rivals([first, second])
    report = play_match(players[0], players[1], games, seed, options or {})[0]
    warn_of(report["failures"])
    return report
