import numpy as np
import pytest

from marblegym.envs.solitaire.heldout import held_out
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.state import count_marbles
from marblegym.training.evaluation.common.arena import seeds_for
from marblegym.training.tasks.solitaire.curriculum import ReverseCurriculum
from marblegym.training.tasks.solitaire.settings import Curriculum

RULES = Solitaire()
WIDE = {"first_marbles": 24, "window": 20, "scattered_share": 0.5, "standard_share": 0.0}


def test_starts_can_be_played_and_are_never_held_out():
    starts = ReverseCurriculum(RULES, Curriculum(**WIDE))(seeds_for(0, 2000))
    assert not starts["ending"].any()
    assert not held_out(RULES, starts["marbles"]).any()


def test_the_candidates_in_doubt_are_preferred():
    def share_in_doubt(candidates):
        curriculum = ReverseCurriculum(RULES, Curriculum(**WIDE, candidates=candidates))
        curriculum.logits_of = lambda games: np.where(count_marbles(games["marbles"]) % 4 == 0, 0.0, 20.0)
        return (count_marbles(curriculum(seeds_for(0, 1000))["marbles"]) % 4 == 0).mean()

    assert share_in_doubt(1) == pytest.approx(0.25, abs=0.05)
    assert 0.7 < share_in_doubt(8) < 0.95
