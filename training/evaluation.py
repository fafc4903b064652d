"""Judging one agent. The result is a plain dict, the same that `marblegym eval --json` prints."""

from collections.abc import Mapping
from typing import Any

from marblegym.agents.base import Agent
from marblegym.agents.names import AgentLike, load
from marblegym.agents.policies import Policy
from marblegym.agents.seated import SeatedBatch
from marblegym.envs.files import PathLike
from marblegym.envs.game import Game
from marblegym.envs.rules.fox_tables import SIDES
from marblegym.envs.rules.notation import whole_number
from marblegym.envs.solitaire_batch import SolitaireBatch
from marblegym.training.arena import MAX_GAMES, Played
from marblegym.training.duels import OPENING_TURNS, judge_sides
from marblegym.training.env_ids import TWO_PLAYER_ID, full_id, make_batch
from marblegym.training.solitaire_judge import judge_solitaire

FORMAT_VERSION = 1


def _home_env(agent: Agent, has_opponent: bool) -> tuple[str, dict[str, Any]]:
    """Where an agent is judged unless the user says otherwise."""
    if isinstance(agent, Policy):
        return agent.description.env, dict(agent.description.rules)
    two_player = has_opponent or agent.game == "fox_and_geese"
    return TWO_PLAYER_ID if two_player else "marblegym/Solitaire-v0", {}


def play_evaluation(
    agent: Agent,
    env: str | None,
    opponent: Agent | None,
    *,
    games: int | None,
    seed: int,
    suite: str | None,
    positions: PathLike | None,
    options: Mapping[str, Any],
) -> tuple[dict[str, Any], list[Played]]:
    """The report, and the games behind it."""
    env_id, settings = (full_id(env), {}) if env else _home_env(agent, opponent is not None)
    if "marbles" in options or "empty" in options or env_id == "marblegym/SolitaireRandom-v0":
        settings.pop("start", None)
    settings |= options
    count = None if games is None else whole_number("games", games, 1, MAX_GAMES)
    batch = make_batch(env_id, 1, settings)
    head = {"version": FORMAT_VERSION, "agent": agent.name, "env": env_id, "seed": seed}
    if isinstance(batch, SolitaireBatch):
        if opponent is not None:
            raise ValueError(f"{env_id} is a solitaire game, so it takes no opponent")
        report, played = judge_solitaire(agent, batch, count, seed, suite, positions)
        return head | report, [played]
    if suite is not None or positions is not None:
        raise ValueError(f"suites and files of positions are for solitaire, not {env_id}")
    if "opponent" in options:
        raise ValueError("name the opponent as an argument of its own, not among the env's options")
    seats = [SIDES[batch.sides[0]]] if isinstance(batch, SeatedBatch) else list(SIDES)
    sides = [
        side for side in seats if agent.plays(batch.rules, side)
    ] or seats  # with none, the check says why
    turns = settings.get("opening_turns", OPENING_TURNS)
    report, rounds = judge_sides(
        agent, opponent or load("random"), batch.rules, sides, count or 1000, seed, turns
    )
    return head | report, rounds


def telling_game(report: dict[str, Any], played: Played) -> Game:
    """The first game that the agent did not win, or else the first."""
    results = played.rules.results(played.finals)
    won = results["winner"] == next(iter(report["sides"])) if "sides" in report else results["is_success"]
    return played.game(int(won.argmin()))


def evaluate(
    agent: AgentLike,
    env: str | None = None,
    *,
    opponent: AgentLike | None = None,
    games: int | None = None,
    seed: int = 0,
    suite: str | None = None,
    positions: PathLike | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Play greedy games and report on them. docs/evaluation.md explains the keys."""
    rival = None if opponent is None else load(opponent)
    return play_evaluation(
        load(agent),
        env,
        rival,
        games=games,
        seed=seed,
        suite=suite,
        positions=positions,
        options=options or {},
    )[0]
