"""What evaluation knows about one game only. Any other game for two is judged from random openings."""

from collections.abc import Callable

from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.text import one_of
from marblegym.training.evaluation.common import duels
from marblegym.training.evaluation.common.arena import Played
from marblegym.training.evaluation.common.reports import Evaluation
from marblegym.training.evaluation.common.subject import Request, Subject
from marblegym.training.evaluation.common.suite import Suite
from marblegym.training.evaluation.fox_and_geese import judge as fox_and_geese
from marblegym.training.evaluation.fox_and_geese.suites import proven
from marblegym.training.evaluation.solitaire import judge as solitaire
from marblegym.training.evaluation.solitaire.suites import heldout, unreachable, validation

Judge = Callable[[Subject, Request], tuple[Evaluation, list[Played]]]
_JUDGES: dict[type[Rules], Judge] = {Solitaire: solitaire.judge, FoxAndGeese: fox_and_geese.judge}
SUITES: dict[str, tuple[type[Rules], Callable[[], Suite]]] = {
    "unreachable": (Solitaire, unreachable),
    "heldout": (Solitaire, heldout),
    "proven": (FoxAndGeese, proven),
}


def judge_of(rules: Rules) -> Judge:
    return _JUDGES.get(type(rules), duels.judge)


def suites_of(rules: Rules) -> list[Suite]:
    """All that may grade an agent in this game. They share one `canonical_key`."""
    if isinstance(rules, Solitaire):
        return [heldout(), unreachable(), validation()] if rules.is_centre_game else []
    return [proven()] if isinstance(rules, FoxAndGeese) else []


def load_suite(name: str) -> Suite:
    """One of the suites on which `evaluate` and `benchmark` judge agents.

    Args:
        name: "unreachable" or "heldout" for solitaire, or "proven" for Fox and Geese.

    Returns:
        An object with the positions as `states`, its `version`, and the test `contains`.
    """
    return SUITES[one_of("suite", name, SUITES)][1]()
