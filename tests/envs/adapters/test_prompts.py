"""The rules as text, prompts, the reading of replies, and whole games through `as_text`."""

import copy
import re

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from marblegym.agents import load
from marblegym.envs import UsageError, as_text, fox_and_geese_v0, load_game
from marblegym.envs.adapters.prompts import NO_MOVE, read_replies
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.fox_games.variant import VARIANTS
from marblegym.envs.ids import rules_of

OWN_VARIANT = {
    "title": "Räven",
    "geese_name": ["sheep", "sheep"],
    "fox_name": ["wolf", "wolves"],
    "start": "GGG/.../.F.",
    "lines": ["columns", "a2-c2", "a1-c3"],
    "captures": "optional",
    "fox_steps": ["up", "sideways"],
}


def legal_in(prompt):
    return re.search(r"^Legal moves: (.*)", prompt, re.MULTILINE)[1].split(", ")


@pytest.mark.parametrize(
    ("env_id", "options", "said", "unsaid"),
    [
        ("Solitaire-v0", {}, ["never diagonally", "on d4"], ["six"]),
        (
            "Solitaire-v0",
            {"board": "triangle15", "goal": "any"},
            ["six directions", "on any hole"],
            ["never"],
        ),
        ("FoxAndGeese-v0", {}, ["capturing the egg", "Huffing", "a5 and g5", "300 turns"], []),
        ("FoxAndGeese-v0", {"nest_egg": False, "max_cycles": 7}, ["c1, d1, e1", "7 turns"], ["egg"]),
        ("FoxAndGeese-v0", {"huffing": False}, ["Shuttling"], ["Huffing", "home"]),
        ("FoxAndGeese-v0", {"layout": "flock12"}, ["f3 and g3."], [" a4"]),
        ("FoxGame-v0", {"variant": "traditional13"}, ["down to 3", "pass"], ["only", "compulsory", "fill"]),
        ("FoxGame-v0", {"variant": "asalto"}, ["compulsory", "down to 8", "fill c5"], ["pass"]),
        ("FoxGame-v0", {"variant": "hounds6"}, ["fox begins", "b1, d1 or f1", "Nothing jumps"], ["eese"]),
        ("FoxGame-v0", {"variant": "hare"}, ["Hounds to move", "sideways or down"], ["eese", "fox"]),
        ("FoxGame-v0", {"variant": OWN_VARIANT}, ["Räven", "Sheep to move", "wolf moves only up"], ["fox"]),
    ],
)
def test_the_rules_follow_the_settings(env_id, options, said, unsaid):
    (prompt,) = load_game(env_id, **options).start().prompts()
    assert [words for words in said if words not in prompt] == []
    assert [words for words in unsaid if words in prompt] == []


@pytest.mark.parametrize("variant", [*VARIANTS, OWN_VARIANT], ids=[*VARIANTS, "own"])
def test_the_lines_that_the_rules_name_are_those_of_the_board(variant):
    rules = FoxGame(variant=variant)
    (sentence,) = (text for text in rules.notation.how_to_play() if text.startswith("Lines join"))
    named = re.findall(r"rows|columns|diagonals|\w+-\w+", sentence)
    marks = dict(zip(rules.board.cells, rules.variant.pieces, strict=True))
    height, width = rules.board.shape
    rows = ["".join(marks.get((row, column), "#") for column in range(width)) for row in range(height)]
    rebuilt = FoxGame(variant={"start": "/".join(rows), "lines": named, "captures": "none"})
    assert rebuilt.board.joins == rules.board.joins


def test_a_prompt_has_the_board_the_side_and_the_legal_moves_unless_they_are_left_out():
    game = load_game("FoxAndGeese-v0")
    states = game.parse("GEG/GGG/GGGGGGG/G..F..G/G.....G/.../... fox 3")
    (prompt,), (bare,) = states.prompts(), states.prompts(legal_moves=False)
    assert "   a b c d e f g\n 1     G E G\n" in prompt
    assert "Fox to move, 3 of 12 captured" in prompt
    assert sorted(legal_in(prompt)) == ["d4-c4", "d4-d5", "d4-e4"]
    assert bare == re.sub("Legal moves: .*\n", "", prompt)


def test_a_prompt_depends_only_on_the_position():
    game = load_game("Solitaire-v0")
    played = game.start().step(game.parse_move("d2-d4"))
    assert played.prompts() == game.parse(played.positions).prompts()


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("I thought about f4-d4.\n<answer>d2-d4</answer>", "d2-d4"),
        ("<ANSWER> D2 \u2013 D4 </ANSWER> since f4-d4 loses.", "d2-d4"),
        ("<answer>\n**d2 to d4**\n</answer><|im_end|>", "d2-d4"),
        ("So <answer>d2-d4", "d2-d4"),
        ("$\\boxed{d2-d4}$", "d2-d4"),
        ("\\[\n\\boxed{\\text{d2} \\to \\text{d4}}\n\\]", "d2-d4"),
        ("<answer>\\boxed{d2-d4}</answer>", "d2-d4"),
        ("D2-D4", "d2-d4"),
        ("Let me see: f4-d4?\n\n  `d2-d4`.\n\n", "d2-d4"),
        ("```\nd2-d4\n```", "d2-d4"),
        ("Not f4-d4. I play **d2-d4**.", "d2-d4"),
        ("**Final answer:** d2→d4", "d2-d4"),
        ("<answer>f4-d4</answer> No, wait. <answer>d2-d4</answer>", "d2-d4"),
        ("<answer>f4-d4</answer> No, wait: **d2-d4**", "d2-d4"),
        ("<think><answer>f4-d4</answer></think>d2-d4", "d2-d4"),
        ("<answer>c1-e1</answer>", "c1-e1"),
        ("", None),
        ("I would never play d2-d4", None),
        ("d2-d4, f4-d4", None),
        ("<answer>d2-d4 or f4-d4</answer>", None),
        ("<answer>d2-d4\nf4-d4</answer>", None),
        ("<answer>d2-d4\nf4-d4", None),
        ("\\boxed{d2-d4, f4-d4}", None),
        ("<answer>d2-d4-f4</answer>", None),
        ("<answer>d2-d4</answer> No: <answer>I give up</answer>", None),
        ("<answer>z9-z7</answer>", None),
        ("<think>perhaps <answer>d2-d4</answer>", None),
        ("<think><answer>d2-d4</answer></think> I do not know.", None),
        pytest.param("<answer>" * 50_000 + "\\boxed{" * 50_000 + "*" * 50_000, None, id="endless marks"),
        pytest.param("<answer>" + " " * 200_000 + "<", None, id="endless space"),
        pytest.param("d2-d4 " * 50_000, None, id="endless line"),
    ],
)
def test_a_reply_is_read_from_its_end(reply, move):
    rules = rules_of("Solitaire-v0")
    (action,) = read_replies(rules, [reply])
    assert (None if action == NO_MOVE else rules.notation.move_names[action]) == move


@pytest.mark.parametrize("env_id", ["Solitaire-v0", "FoxAndGeese-v0", "FoxGame-v0"])
def test_every_move_is_read_back_and_a_prompt_answers_nothing(env_id):
    rules = rules_of(env_id)
    for form in ("<answer>{}</answer>", "\\boxed{{{}}}", "**{}**", "{}"):
        replies = [form.format(name.upper()) for name in rules.notation.move_names]
        assert read_replies(rules, replies).tolist() == list(range(rules.num_actions))
    assert read_replies(rules, load_game(env_id).start().prompts()).tolist() == [NO_MOVE]


@pytest.mark.parametrize("env_id", ["marblegym/SolitaireRandom-v0", "marblegym/Fox-v0"])
def test_a_game_in_text_is_the_game_in_numbers(env_id):
    plain, env, agent = gym.make(env_id), as_text(gym.make(env_id)), load("random", seed=0)
    plain.reset(seed=5)
    prompt, _ = env.reset(seed=5)
    terminated = truncated = False
    while not (terminated or truncated):
        assert prompt == plain.unwrapped.states.prompts()[0]
        action = agent.act(plain)
        prompt, reward, terminated, truncated, _ = env.step(f"<answer>{plain.unwrapped.format_move(action)}")
        assert (reward, terminated, truncated) == plain.step(action)[1:4]
        assert prompt in env.observation_space
    assert "<answer>" not in prompt


@pytest.mark.parametrize(("reply", "cause"), [("No idea", "must end with one move"), ("c1-e1", "not empty")])
def test_a_bad_reply_is_an_illegal_action(reply, cause):
    env = as_text(gym.make("marblegym/Solitaire-v0"))
    env.reset()
    _, reward, terminated, _, info = env.step(reply)
    assert (reward, terminated, info["illegal_action"]) == (-1, True, True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(reply)

    strict = as_text(gym.make("marblegym/Solitaire-v0", illegal_action="raise"))
    strict.reset()
    with pytest.raises(UsageError, match=cause):
        strict.step(reply)
    assert not strict.step("d2-d4")[2]


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
def test_the_text_env_keeps_to_gymnasium():
    env = as_text(gym.make("marblegym/FoxGame-v0", variant=OWN_VARIANT, side="geese"), legal_moves=False)
    check_env(env, skip_render_check=True)
    prompt, _ = env.reset(seed=0)
    assert "Legal moves" not in prompt
    assert copy.deepcopy(env).step("a1-a2")[0] == env.step("a1-a2")[0]
    assert gym.make(env.spec).reset(seed=0)[0] == prompt


def test_many_text_envs_step_together():
    envs = gym.make_vec("marblegym/SolitaireRandom-v0", 3, vectorization_mode="sync", wrappers=[as_text])
    prompts, _ = envs.reset(seed=0)
    _, rewards, *_ = envs.step([legal_in(prompts[0])[0], "", legal_in(prompts[2])[0]])
    assert (rewards == -1).tolist() == [False, True, False]


def test_what_cannot_be_text_is_refused():
    with pytest.raises(UsageError, match="wraps one env"):
        as_text(gym.make_vec("marblegym/Solitaire-v0", 2))
    with pytest.raises(TypeError, match="expected a Gymnasium env"):
        as_text(fox_and_geese_v0.env())
    with pytest.raises(TypeError, match="a reply must be text, not 3"):
        as_text(gym.make("marblegym/Solitaire-v0")).step(3)
