"""What evaluation knows about one game only. Any other game for two is judged from random openings."""

from collections.abc import Callable

from marblegym.envs.adapters.states import Game, unwrap
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import one_of, quote
from marblegym.training.evaluation.common import duels
from marblegym.training.evaluation.common.arena import Played
from marblegym.training.evaluation.common.reports import Evaluation
from marblegym.training.evaluation.common.subject import Request, Subject
from marblegym.training.evaluation.common.suite import Suite
from marblegym.training.evaluation.exact_suite import EXACT, ExactSuite, candidates, exact_suite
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
    """The stored suites that may grade an agent in this game. They share one `canonical_key`."""
    if isinstance(rules, Solitaire):
        return [heldout(), unreachable(), validation()] if rules.is_centre_game else []
    return [proven()] if isinstance(rules, FoxAndGeese) else []


def counted_in(rules: Rules) -> list[Suite]:
    """All whose positions training counts. The printed Fox and Geese is not solved, so it has no `exact`."""
    return suites_of(rules) if isinstance(rules, FoxAndGeese) else [*suites_of(rules), candidates(rules)]


def suite_for_exact(rules: Rules) -> ExactSuite:
    if isinstance(rules, FoxAndGeese):
        raise UsageError(
            f"the suite exact needs a solved game, and the oracle knows only part of {rules.title}; "
            "use the suite proven"
        )
    return exact_suite(rules)


def load_suite(name: str, game: Game | None = None) -> Suite:
    """One of the suites on which `evaluate` and `benchmark` judge agents.

    Args:
        name: "unreachable" or "heldout" for solitaire, "proven" for Fox and Geese, or "exact".
        game: for "exact", a solved game from `load_game`; by default, the centre game on `cross33`.

    Returns:
        An object with the positions as `states`, its `version`, and the test `contains`.
    """
    if game is not None and not isinstance(game, Game):
        raise WrongTypeError(f"load_suite takes a game from load_game, not {quote(game)}")
    if one_of("suite", name, [*SUITES, EXACT]) == EXACT:
        return suite_for_exact(Solitaire() if game is None else unwrap(game.start(0))[0])
    if game is not None:
        raise UsageError(f"the suite {name} has its own game; only exact takes one")
    return SUITES[name][1]()
