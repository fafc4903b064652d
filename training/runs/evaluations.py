"""The evaluations of a run's policy as it learns. Their keyword arguments are a recipe's `evaluation`."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from marblegym.agents.core.agent import Agent
from marblegym.agents.names import load_agent
from marblegym.agents.single_agent import SingleAgentSimulator
from marblegym.envs.core.arrays import NOBODY, join_games
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.simulator import RandomOpenings, Simulator
from marblegym.envs.solitaire.kernels import PERFECT, count_marbles
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of
from marblegym.training.evaluation.arena import Played, find_blunders, play_games, seat_agents, seeds_for
from marblegym.training.evaluation.evaluate import suite_for_exact
from marblegym.training.evaluation.exact import grade, joined, sides_with_positions
from marblegym.training.evaluation.exploits import DEFAULT_BUDGET, play_exploit
from marblegym.training.evaluation.solitaire import validation as validation_suite
from marblegym.training.evaluation.statistics import Proportion, Series, fit_ratings
from marblegym.training.evaluation.task import OPENING_TURNS, choose_task
from marblegym.training.sb3.arguments import Count

Figures = dict[str, float]
_MONITORING = 7  # keeps the games that watch a run apart from those of `marblegym eval`


def _blunder_rate(games_by_seat: Mapping[int, Played]) -> Figures:
    """Empty where no oracle knows the game."""
    blunders = chances = 0
    for seat, played in games_by_seat.items():
        found = find_blunders(played)
        if found:
            blunders += int(found.blunders[seat].sum())
            chances += int(found.chances[seat].sum())
    return {"eval/blunder_rate": Proportion(blunders / chances, chances)} if chances else {}


class ExactCurve:
    """The suite `exact`, on the sides that the run learns."""

    def __init__(self, rules: Rules, sides: Sequence[str], seed: int) -> None:
        self.suite = suite_for_exact(rules)
        self.seed = seed
        self.sides = sides_with_positions(self.suite, sides)

    def __call__(self, agent: Agent) -> Figures:
        grades = joined([grade(agent, self.suite, side, self.seed)[0] for side in self.sides])
        figures: Figures = {"eval/accuracy": Proportion.of(grades.accurate)}
        if grades.is_won.any():
            figures["eval/converted"] = Proportion.of(grades.converted[grades.is_won])
        return figures


class SolitaireEvaluation:
    """One game is enough: a greedy policy repeats itself from a fixed start."""

    def __init__(
        self,
        simulator: Simulator,
        seed: int,
        *,
        every: Count = 50_000,
        stop_when_perfect: bool = False,
        validation: bool = False,
        blunders: bool = False,
        exact: bool = False,
    ) -> None:
        rules = simulator.rules
        if validation and not (isinstance(rules, Solitaire) and rules.is_centre_game):
            raise UsageError("evaluation.validation is for cross33 with the goal d4")
        self.rules = rules
        self.every = every
        self.stop_when_perfect = stop_when_perfect
        self.blunders = blunders
        self.exact = ExactCurve(rules, rules.players, seed) if exact else None
        self.starts = join_games([rules.start, validation_suite().games]) if validation else rules.start
        self.seeds = seeds_for(seed, len(self.starts), _MONITORING)

    def __call__(self, agent: Agent) -> Figures:
        played = play_games(self.rules, self.starts, [agent], self.seeds)
        won = played.finals["ending"] == PERFECT
        figures: Figures = {
            "eval/marbles_left": int(count_marbles(played.finals["marbles"])[0]),
            "eval/perfect": bool(won[0]),
        }
        if self.blunders:
            figures |= _blunder_rate({0: played})
        if self.exact:
            figures |= self.exact(agent)
        if len(won) > 1:
            figures["eval/validation"] = Proportion.of(won[1:])
        return figures

    def ends_run(self, figures: Mapping[str, float]) -> bool:
        return self.stop_when_perfect and bool(figures["eval/perfect"])


class DuelEvaluation:
    """Games from random openings, shared among the sides that the run learns."""

    def __init__(
        self,
        simulator: Simulator,
        seed: int,
        *,
        every: Count = 50_000,
        games: Annotated[int, Field(ge=2, le=100_000, multiple_of=2)] = 200,
        opponent: str | None = None,
        ladder: Sequence[str] = (),
        stop_when_proved: str | None = None,
        blunders: bool = False,
        exact: bool = False,
    ) -> None:
        self.simulator = simulator
        self.rules = simulator.rules
        self.every = every
        self.stop_when_proved = stop_when_proved
        self.blunders = blunders
        if opponent and ladder:
            raise UsageError(
                "the last agent of the ladder is the evaluation's opponent, so give only one of them"
            )
        if stop_when_proved:
            one_of("side in evaluation.stop_when_proved", stop_when_proved, simulator.controlled)
        self.is_rated = bool(ladder)
        self.seats = [self.rules.players.index(side) for side in simulator.controlled]
        names = [opponent] if opponent else ladder
        # Loading the recipe has checked that the user trusts them.
        self.named = [load_agent(name, trust=True) for name in names]
        if not self.named and not isinstance(simulator, SingleAgentSimulator):
            search = load_agent("alphabeta:2")
            self.named = [search if search.plays(self.rules, None) else load_agent("random")]
        for rival, seat in itertools.product(self.named, self.seats):
            rival.check(self.rules, self.rules.players[1 - seat])
        self.seeds = seeds_for(seed, games // len(self.seats), _MONITORING)
        turns = min(OPENING_TURNS, self.rules.settings.get("max_cycles", OPENING_TURNS))
        self.starts = RandomOpenings(self.rules, turns)(self.seeds)
        self.exact = ExactCurve(self.rules, simulator.controlled, seed) if exact else None

    def _play(self, agent: Agent, seat: int, rival: Agent) -> Played:
        players = seat_agents(self.rules, seat, agent, rival)
        return play_games(self.rules, self.starts, players, self.seeds)

    def __call__(self, agent: Agent) -> Figures:
        rivals = self.named or [self.simulator.opponent]  # type: ignore[attr-defined]
        by_rival = [{seat: self._play(agent, seat, rival) for seat in self.seats} for rival in rivals]
        figures: Figures = {"eval/elo": self._rating(by_rival)} if self.is_rated else {}
        for seat, played in by_rival[-1].items():
            winners = self.rules.winners(played.finals)
            if len(self.seats) == 1 and not self.is_rated:
                figures["eval/wins"] = Proportion.of(winners == seat)
                figures["eval/truncations"] = Proportion.of(winners == NOBODY)
            else:
                figures[f"eval/{self.rules.players[seat]}_wins"] = Proportion.of(winners == seat)
        if self.blunders:
            figures |= _blunder_rate(by_rival[-1])
        if self.exact:
            figures |= self.exact(agent)
        if self.stop_when_proved:
            task = choose_task(agent, self.rules.env_id, self.rules.settings)
            report, _ = play_exploit(
                task._replace(sides=[self.stop_when_proved]), None, DEFAULT_BUDGET, 0, False
            )
            figures["eval/proved"] = bool(report["always_wins"])
        return figures

    def _series(self, first: int, second: int, played: Played) -> Series:
        """Between the agents with these numbers, in the first seat and the second."""
        return Series(second, first, float(played.points(self.rules.players[1]).sum()), len(self.seeds))

    @functools.cached_property
    def _ladder_results(self) -> list[Series]:
        pairs = itertools.permutations(range(len(self.named)), 2)
        results = []
        for first, second in pairs:
            played = self._play(self.named[first], 0, self.named[second])
            results.append(self._series(first, second, played))
        return results

    def _rating(self, by_rival: list[dict[int, Played]]) -> int:
        """Above the ladder's first agent."""
        learner = len(self.named)  # its number comes after the ladder's
        results = list(self._ladder_results)
        for rival, by_seat in enumerate(by_rival):
            for seat, played in by_seat.items():
                first, second = (learner, rival) if seat == 0 else (rival, learner)
                results.append(self._series(first, second, played))
        elo = fit_ratings(learner + 1, results).elo
        return round(float(elo[learner] - elo[0]))

    def ends_run(self, figures: Mapping[str, float]) -> bool:
        return bool(figures.get("eval/proved"))
