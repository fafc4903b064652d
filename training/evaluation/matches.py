"""A match between two agents, scored in points."""

from collections.abc import Mapping, Sequence
from typing import Any

from marblegym.agents.core.actor import Actor
from marblegym.agents.entrants import Loader
from marblegym.agents.names import AgentLike
from marblegym.envs.support.blocks import displayed
from marblegym.training.evaluation.common.arena import Played, conduct_in
from marblegym.training.evaluation.common.conduct import failures, warn_of
from marblegym.training.evaluation.common.duels import check_even, opening_text, play_side
from marblegym.training.evaluation.common.provenance import provenance
from marblegym.training.evaluation.common.report_text import describe_match
from marblegym.training.evaluation.common.reports import Match, MatchGame
from marblegym.training.evaluation.common.subject import host_of, seated_beside

FORMAT_VERSION = 1


def play_match(
    agents: Sequence[Actor], games: int, env: str | None, seed: int, options: Mapping[str, Any] | None
) -> tuple[Match, list[Played]]:
    check_even(games)
    host = host_of(agents, env, options)
    subject, rival = (seated_beside(host, agent, options) for agent in agents)
    first, second, rules, turns = subject.agent, rival.agent, subject.rules, subject.opening_turns
    seatings = rules.players[::-1], rules.players
    rounds = [play_side(subject, second, sides[0], games // 2, seed, turns) for sides in seatings]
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
        **provenance(rules, "match-v3", start=opening_text(subject)),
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
