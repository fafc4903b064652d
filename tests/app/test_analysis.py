"""What the page says about a game agrees with itself, with the terminal and with the record."""

import itertools
import json

import numpy as np
import pytest
from fastapi.testclient import TestClient

from marblegym.agents import load
from marblegym.agents.by_game import solver_for
from marblegym.agents.entrants import Loader
from marblegym.envs.core.history import GameRecord, History, format_record
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.text.records import read_game
from marblegym.web.analysis import analysis
from marblegym.web.api import view
from marblegym.web.by_game import page_for
from marblegym.web.server import make_app

MANUALS_VARIANT = {
    "start": "GGGG/G..G/.F.#",
    "lines": ["rows", "columns", "a1-c3", "d1-b3"],
    "captures": "optional",
    "too_few_geese": 3,
}


def played(rules, moves):
    game = History(rules)
    for move in moves.split():
        game.play_move(move)
    return game


def analysed(game):
    return analysis(game, None, prove=True)


def pasted(text):
    return read_game(text).record.game


def random_games(rules, count, longest):
    random = np.random.default_rng(0)
    for _ in range(count):
        game = History(rules)
        while not game.is_over and len(game.actions) < longest:
            game.play(random.choice(np.flatnonzero(rules.masks(game.now)[0])))
        yield game


def test_a_position_with_a_proved_move_is_proved():
    game = pasted("variant: asalto\nG.G/GGG/.GGG.../GGGGGG./GGGGGGG/FGG/F.G geese")
    found = analysed(game)
    assert found["claim"] == "Proved: the geese win within 4 moves."
    assert (found["moves"][0]["verdict"], found["moves"][0]["rounds"]) == ("proved", 4)
    assert solver_for(game.rules).hint(game.now) == f"Hint: {found['moves'][0]['name']}. {found['claim']}"


def rounds_against_every_defence(game, winner, known):
    """The winner always takes the first move of the list."""
    if game.is_over:
        assert game.rules.result(game.now[0])["winner"] == winner
        return 0
    key = game.position.partition(" turns")[0]
    if key not in known:
        moves, wins = analysed(History(game.rules, game.now))["moves"], game.side == winner
        rounds = []
        for move in moves[:1] if wins else moves:
            after = History(game.rules, game.now, [move["action"]])
            ends_own_turn = wins and (after.side != winner or after.is_over)
            rounds.append(ends_own_turn + rounds_against_every_defence(after, winner, known))
            assert rounds[-1] <= move["rounds"]
        known[key] = max(rounds)
    return known[key]


def test_the_top_move_wins_as_soon_as_is_claimed():
    game = History(FoxGame(variant=MANUALS_VARIANT))
    assert analysed(game)["claim"] == "Proved: the geese win within 8 moves."
    assert rounds_against_every_defence(game, "geese", {}) == 8


@pytest.mark.slow
def test_a_chain_of_captures_counts_as_one_move_of_the_win():
    rules, known = FoxGame(variant=MANUALS_VARIANT), {}
    positions = (History(rules, state) for game in random_games(rules, 30, 12) for state in game.states[:-1])
    won = [game for game in positions if "the fox wins" in analysed(game)["claim"]]
    assert any("chain" in game.position for game in won)
    for game in won:
        assert rounds_against_every_defence(game, "fox", known) == analysed(game)["moves"][0]["rounds"]


@pytest.mark.slow
def test_a_proof_that_only_a_deeper_look_finds_is_said_to_be_one():
    game = played(FoxAndGeese(layout="flock13"), "f3-f4 d4-e4 c3-c4 e4xg4 c2-c3 g4-g5 d2-c2 g5-f5")
    assert {move["name"]: move["verdict"] for move in analysed(game)["moves"]}["g3-g4"] == "unknown"
    game.play_move("g3-g4")
    found = analysed(game)
    assert (found["verdicts"][-1], found["settled_later"][-1]) == ("proved", 8)
    assert "A deeper look found this proof after g3-g4" in found["claim"]
    assert solver_for(game.rules, build=True).verdicts(game) == found["verdicts"]


@pytest.mark.parametrize("variant", ["hounds4", MANUALS_VARIANT], ids=["hounds4", "manual"])
def test_a_move_keeps_the_verdict_that_it_was_listed_with(variant):
    rules = FoxGame(variant=variant)
    for game in random_games(rules, 3, 10):
        verdicts = analysed(game)["verdicts"]
        assert verdicts == solver_for(rules).verdicts(game)
        for state, action, verdict in zip(game.states, game.actions, verdicts, strict=False):
            listed = {move["action"]: move["verdict"] for move in analysed(History(rules, state))["moves"]}
            assert listed[action] == verdict.replace("gives up the win", "drawn")


def test_every_mistake_is_summed_up_under_its_number_in_the_record(command, tmp_path):
    rules = FoxGame(variant=MANUALS_VARIANT | {"too_few_geese": 1})
    for game in random_games(rules, 300, 16):
        verdicts = solver_for(rules).verdicts(game)
        mistakes = [ply for ply, verdict in enumerate(verdicts) if verdict in ("losing", "gives up the win")]
        if len(mistakes) >= 3 and game.move_numbers()[mistakes[-1]] <= mistakes[-1]:
            break
    else:
        pytest.fail("no game has three mistakes, and a chain before the last")
    slips, record = analysed(game)["slips"], format_record(GameRecord(game))
    assert [slip["ply"] for slip in slips] == mistakes
    number, move = slips[-1]["text"].removeprefix("Move ").split(", ")[:2]
    assert f"\n{number}. {move}" in record
    (tmp_path / "game.txt").write_text(record)
    assert f"{number}. {move} (" in command("replay", tmp_path / "game.txt", "--annotate")[1]


@pytest.mark.slow
def test_the_turn_limit_is_blamed_on_no_move():
    game = History(FoxAndGeese(max_cycles=37))
    found = analysed(game)
    assert found["claim"] == "Proved: the geese win within 37 moves."
    game.play(next(move["action"] for move in found["moves"] if (move["rounds"] or 0) > 37))
    found = analysed(game)
    assert (found["verdicts"], found["slips"]) == (["proved"], [])
    assert found["claim"].endswith("The turn limit may stop the game before that.")


def test_a_puzzle_on_a_board_without_a_table_is_analysed():
    rules = Solitaire(board="european37")
    game = History(rules, page_for(rules).deal("easy", "player", np.random.default_rng(0)).start)
    found = analysed(game)
    assert (found["winnable"], game.position.count("o")) == (True, 7)
    assert [move["verdict"] for move in found["moves"]][:4] == ["safe", "safe", "safe", "losing"]
    game.play(found["moves"][-1]["action"])
    assert analysed(game)["slips"][0]["text"] == f"The game was lost at move 1, {found['moves'][-1]['name']}."


@pytest.mark.parametrize(
    ("text", "hole", "cause"),
    [
        ("traditional13", "c2", "The goose on c2 cannot move: no empty point lies next to it"),
        ("traditional13", "d4", "The geese are to move, not the fox."),
        ("hounds4", "b1", "The fox is to move, not the hounds."),
        ("variant: asalto\nGGG/GGG/GGGGGGG/GG.GGGG/GGG..GG/F../..F fox", "e7", "the fox on c6 must capture"),
    ],
)
def test_a_piece_that_cannot_move_gives_the_real_cause(text, hole, cause):
    game = pasted(text)
    assert cause in view(game)["stuck"][game.rules.board.hole(hole)]


@pytest.mark.slow
def test_the_fox_in_asalto_is_always_dealt_a_puzzle():
    rules = FoxGame(variant="asalto")
    for seed, level in itertools.product(range(8), ("easy", "hard")):
        puzzle = page_for(rules).deal(level, "fox", np.random.default_rng(seed))
        assert analysed(History(rules, puzzle.start))["claim"] in puzzle.task
        assert "Proved: the fox wins" in puzzle.task


def test_a_network_that_gives_probabilities_gets_no_second_softmax():
    def network(seen, masks):
        weights = masks * 9.0 ** (masks.cumsum(axis=1) == 1)
        return weights / weights.sum(axis=1, keepdims=True), np.zeros(len(seen))

    moves = analysis(History(Solitaire()), load(network))["moves"]
    assert sorted(move["probability"] for move in moves) == pytest.approx([1 / 12] * 3 + [9 / 12])


@pytest.mark.slow
def test_models_of_our_own_algorithms_play_and_analyse(tmp_path):
    from marblegym.training import SelfPlayPPO, train

    tiny = {"n_envs": 16, "n_steps": 8, "batch_size": 64, "env_kwargs": {"variant": "hounds4"}}
    SelfPlayPPO("MlpPolicy", "marblegym/FoxGame-v0", seed=0, **tiny).learn(128).save(tmp_path / "ppo.zip")
    settings = {"env": "marblegym/FoxGame-v0", "env_options.variant": "hounds4", "steps": 256, "n_envs": 16}
    settings |= {"learner.algorithm": "klent", "learner.batch_size": 64, "evaluation.games": 2}
    train("hounds-selfplay", tmp_path / "klent", overrides=settings, progress=False)
    agents = [Loader(trust=True).one(str(tmp_path / name)) for name in ("ppo.zip", "klent")]
    client = TestClient(make_app(agents), base_url="http://127.0.0.1:8000")
    for agent in agents:
        request = {"game": {"kind": "fox_game", "settings": {"variant": "hounds4"}}, "agent": agent.name}
        for side in ("fox", "geese"):
            found = client.post("/api/analysis", json=request | {"prove": True}).json()
            shown = client.post("/api/agent", json=request).json()
            assert agent.name in shown["policies"][side], json.dumps(shown["refusals"])
            assert sum(move["probability"] for move in found["moves"]) == pytest.approx(1, abs=1e-4)
            assert found["value"] is not None
            assert shown["history"][-1]["name"] == max(found["moves"], key=lambda m: m["probability"])["name"]
            request["game"] = shown["game"]
