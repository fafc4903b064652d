"""Rewards for replies, and a language model as an agent."""

import json
import re

import numpy as np
import pytest
from helpers import first_legal
from hypothesis import given
from hypothesis import strategies as st

from marblegym.agents import Oracle, load, score_replies
from marblegym.agents.core.oracle import Verdicts
from marblegym.agents.language_models import _score_legal_actions
from marblegym.envs import States, UsageError, load_game
from marblegym.training import BrokenAgentWarning, benchmark, evaluate, match

SOLVED = {
    "hare": ("FoxGame-v0", {"variant": "hare"}),
    "hounds6": ("FoxGame-v0", {"variant": "hounds6"}),
    "triangle": ("Solitaire-v0", {"board": "triangle15"}),
    "chains": (
        "FoxGame-v0",
        {"variant": {"start": "GGGG/GG../..../.F..", "lines": ["rows", "columns"], "captures": "optional"}},
    ),
}
FORMS = ("<answer>{}</answer>", "\\boxed{{{}}}", "**{}**", "{}")


def random_line(game, seed):
    """The unfinished positions of one random game, up to its 40th action."""
    agent, line = load("random", seed=seed), [game.start()]
    while len(line) <= 40 and not line[-1].finished[0]:
        line.append(line[-1].step(agent.act(line[-1])))
    return States.concatenate(line[:-1])


def expected_score(oracle, state, action):
    if not state.masks()[0, action]:
        return -1
    value, action_value = oracle.values(state)[0], oracle.action_values(state)[0, action]
    if action_value < value:
        return -0.5
    is_nearer = oracle.distances(state.step(action))[0] < oracle.distances(state)[0]
    return -0.125 if value == 1 and not is_nearer else 0


@pytest.mark.parametrize("name", SOLVED)
@given(seed=st.integers(0, 1 << 32), thoughts=st.text(st.characters(exclude_characters="<")), data=st.data())
def test_scores_agree_with_the_oracle(name, seed, thoughts, data):
    env_id, options = SOLVED[name]
    game = load_game(env_id, **options)
    oracle, states = Oracle(game), random_line(game, seed)
    generator = np.random.default_rng(seed)
    any_actions = generator.integers(game.num_actions, size=len(states))
    actions = np.where(generator.random(len(states)) < 0.8, load("random", seed + 1).act(states), any_actions)
    form, case = data.draw(st.sampled_from(FORMS)), data.draw(st.sampled_from([str.lower, str.upper]))
    decoy = form.format(game.format_move(any_actions[0]))
    replies = [f"{thoughts} {decoy}\n{form.format(case(game.format_move(action)))}" for action in actions]
    expected = [expected_score(oracle, *pair) for pair in zip(states, actions, strict=True)]
    scores = score_replies(states, replies)
    assert scores.dtype == np.float32
    assert scores.tolist() == expected


def test_stalling_in_a_won_position_only_costs():
    game = load_game("FoxGame-v0", variant="hare")
    solver = load("solver")

    def total_and_result(pick_score):
        state, total = game.start(), 0
        while not state.finished[0]:
            (action,) = solver.act(state)
            if state.to_act[0] == 0:
                legal = np.flatnonzero(state.masks()[0])
                scores = score_replies(state[[0] * len(legal)], [game.format_move(own) for own in legal])
                chosen = np.argmin(np.abs(scores - pick_score))
                action, total = legal[chosen], total + scores[chosen]
            state = state.step(action)
        return total, state.rewards[0, 0]

    assert total_and_result(0) == (0, 1)
    total, result = total_and_result(-0.125)
    assert total < -10
    assert result == 0


def test_naming_every_move_earns_nothing():
    game = load_game("FoxGame-v0", variant="hounds6")
    states = random_line(game, 0)
    lists = [re.search("Legal moves: (.*)", prompt)[1] for prompt in states.prompts()]
    has_choice = states.masks().sum(axis=1) > 1
    for form in FORMS:
        assert (score_replies(states, [form.format(moves) for moves in lists])[has_choice] == -1).all()


@pytest.mark.parametrize(
    ("before", "after", "score"),
    [
        (np.nan, 1, 0),
        (-1, np.nan, 0),
        (1, -1, -0.5),
        (1, np.nan, None),
        (np.nan, -1, None),
        (np.nan, np.nan, None),
    ],
)
def test_an_oracle_that_knows_only_some_values_is_not_guessed_at(before, after, score):
    class Partial:
        def evaluate(self, games):
            return Verdicts(np.array([before]), np.array([5.0]))

        def evaluate_actions(self, games):
            return np.array([0]), np.array([7]), Verdicts(np.array([after]), np.array([5.0]))

    (found,) = _score_legal_actions(Partial(), [None], np.array([7]))
    assert (None if np.isnan(found) else found) == score


@pytest.mark.slow
def test_in_the_printed_game_only_proofs_count():
    game = load_game("FoxAndGeese-v0", layout="flock12")
    legal = np.flatnonzero(game.start().masks()[0])
    is_unproved = np.isnan(Oracle(game).action_values(game.start())[0, legal])
    assert 0 < is_unproved.sum() < len(legal)
    scores = score_replies(game.start(len(legal)), [game.format_move(action) for action in legal])
    assert np.isnan(scores).tolist() == is_unproved.tolist()
    robbery = load_game("FoxAndGeese-v0").parse("G.G/GEG/G..F..G/G.....G/G.....G/.../... fox 6")
    assert score_replies(robbery[[0, 0]], ["d3xd1", "c1-d1"]).tolist() == [0, -1]


def test_bad_input_is_refused():
    game = load_game("Solitaire-v0", board="triangle15")
    with pytest.raises(UsageError, match="got 1 replies for 2 positions"):
        score_replies(game.start(2), ["a3-a1"])
    with pytest.raises(TypeError, match="a reply must be text"):
        score_replies(game.start(), [[{"role": "assistant", "content": "a3-a1"}]])
    with pytest.raises(TypeError, match="expected States"):
        score_replies(game.start().positions, ["a3-a1"])
    with pytest.raises(UsageError, match="finished game"):
        score_replies(game.parse("o/../.../..../....."), ["a3-a1"])
    assert score_replies(game.start(0), []).shape == (0,)


def first_listed(prompts):
    return [
        f"<answer>{re.search('Legal moves: ([^,]*?)(,|$)', prompt, re.MULTILINE)[1]}" for prompt in prompts
    ]


def test_a_language_model_plays_as_the_same_policy_on_numbers_does():
    task = {"env": "FoxGame-v0", "options": {"variant": "hounds6"}}
    as_words = match(load(first_listed, observation="text"), "random", 20, **task)
    as_numbers = match(first_legal, "random", 20, **task)
    assert as_words["failures"] == []
    assert json.dumps(as_words).replace("first_listed", "first_legal") == json.dumps(as_numbers)


REPORTS = {
    "evaluate": lambda agent: evaluate(agent, "Solitaire-v0", games=10),
    "match": lambda agent: match(agent, "random", 10, env="FoxGame-v0", options={"variant": "hounds6"}),
    "benchmark": lambda agent: benchmark(agent, env="Solitaire-v0", quick=True),
}


@pytest.mark.parametrize("report", ["evaluate", "match", pytest.param("benchmark", marks=pytest.mark.slow)])
def test_reports_give_the_share_of_legal_replies(report):
    was_legal = []

    def forgetful(prompts):
        replies = first_listed(prompts)
        for row in range(len(prompts)):
            was_legal.append(len(was_legal) % 5 != 4)
            if not was_legal[-1]:
                replies[row] = "Hm."
        return replies

    with pytest.warns(BrokenAgentWarning, match="of its replies legal.*must end with one move.*'Hm.'"):
        (failure,) = REPORTS[report](load(forgetful, observation="text"))["failures"]
    assert failure["legal"] == pytest.approx(np.mean(was_legal))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda prompts: "d2-d4", "got 1 replies for 2 positions"),
        (lambda prompts: None, "must be a list of texts"),
        (lambda prompts: ["d2-d4", "c1-e1"], r"c1-e1 is illegal: .* \(in game 1\)"),
    ],
)
def test_a_bad_answer_names_its_cause(model, cause):
    with pytest.raises(UsageError, match=cause):
        load(model, observation="text").act(load_game("Solitaire-v0").start(2))


@pytest.mark.parametrize("agent", ["random", "pretrained:solitaire", first_legal])
def test_only_a_function_of_prompts_reads_text(agent):
    with pytest.raises(UsageError, match=r"observation.* is for a function"):
        load(agent, observation="text")


def test_a_language_model_cannot_guide_a_search():
    with pytest.raises(UsageError, match="first_listed"):
        load("mcts:4", guide=first_listed, observation="text").act(load_game("FoxAndGeese-v0").start())


def test_the_commands_take_a_language_model_from_a_file(command, tmp_path):
    (tmp_path / "model.py").write_text(
        "from marblegym.agents import load\n"
        "agent = load(lambda prompts: ['d2-d4'] * len(prompts), observation='text')\n"
    )
    status, _, errors = command("eval", tmp_path / "model.py", "--env", "Solitaire-v0", "--games", 4)
    assert status == 1
    assert "with 50.0% of its replies legal" in errors
