import numpy as np
import pytest
from sb3_contrib import MaskablePPO

from marblegym.envs.solitaire.kernels import count_marbles
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import held_out
from marblegym.training import Curriculum, SharedPolicy, make_vec_env
from marblegym.training.evaluation.arena import seeds_for

WIDE = {"first_marbles": 24, "window": 20, "scattered_share": 0.5, "standard_share": 0.0}


def attached(**settings):
    curriculum = Curriculum(**settings)
    curriculum.init_callback(MaskablePPO(SharedPolicy, make_vec_env("Solitaire-v0", 2)))
    return curriculum


def test_starts_can_be_played_and_are_never_held_out():
    starts = attached(**WIDE)(seeds_for(0, 2000))
    assert not starts["ending"].any()
    assert not held_out(Solitaire(), starts["marbles"]).any()


def test_the_candidates_in_doubt_are_preferred():
    def is_in_doubt(games):
        return count_marbles(games["marbles"]) % 4 == 0

    def share_in_doubt(candidates):
        curriculum = attached(**WIDE, candidates=candidates)
        curriculum.model.policy.position_values = lambda _, games: np.where(is_in_doubt(games), 0.5, 1.0)
        return is_in_doubt(curriculum(seeds_for(0, 1000))).mean()

    assert share_in_doubt(1) == pytest.approx(0.25, abs=0.05)
    assert 0.7 < share_in_doubt(8) < 0.95


def test_in_a_users_own_script_it_sets_the_first_games_and_goes_on_over_two_calls():
    env, curriculum = make_vec_env("Solitaire-v0", 64), Curriculum(promote_at=0.0, standard_share=0.0)
    model = MaskablePPO("MlpPolicy", env, n_steps=8, batch_size=512, n_epochs=1, seed=0)
    model.learn(512, curriculum)
    assert model.rollout_buffer.observations.sum(axis=-1).max() == 4
    model.learn(1024, curriculum, reset_num_timesteps=False)
    assert curriculum.marbles == 7


def test_mistakes_name_the_cause():
    with pytest.raises(ValueError, match="promote_at: it should be less than or equal to 1"):
        Curriculum(promote_at=2)
    with pytest.raises(ValueError, match="use ExploringStarts"):
        MaskablePPO("MlpPolicy", make_vec_env("Fox-v0", 2)).learn(1, Curriculum())
