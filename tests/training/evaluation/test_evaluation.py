import csv
import json

import numpy as np
import pytest
from helpers import SOLITAIRE_CASES, first_legal
from stable_baselines3 import DQN, PPO

from marblegym.agents import load
from marblegym.agents.by_game import solver_for
from marblegym.envs.core.history import History
from marblegym.envs.fox_and_geese.rules import LAYOUTS
from marblegym.envs.solitaire.rules import PUZZLES, Solitaire
from marblegym.envs.text.moves import read_action
from marblegym.envs.text.positions import read_positions
from marblegym.training import BrokenAgentWarning, evaluate, make_vec_env, match, tournament
from marblegym.training.evaluation.statistics import Series, fit_ratings
from marblegym.training.evaluation.tournaments import save_tournament


def test_the_losing_jump_is_found():
    rules, line = Solitaire(), SOLITAIRE_CASES["quickest_dead_end"].split()

    def dead_end(observations, masks):
        return [read_action(rules, line[32 - observation.sum()]) for observation in observations]

    marks = solver_for(rules).verdicts(History(rules, None, [read_action(rules, move) for move in line]))
    number = marks.index("losing") + 1
    assert marks == ["safe"] * (number - 1) + ["losing"] + ["already lost"] * (6 - number)
    report = evaluate(dead_end, games=50)
    assert report["games"] == 1  # fifty copies of one game are one sample
    assert report["first_losing_jump"] == {str(number): 1}
    assert report["blunders"]["rate"] == round(1 / number, 4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_of_positions_as_people_save_it(tmp_path, encoding):
    diagram = PUZZLES["arrow"].replace("/", "\n")
    text = f'My favourite puzzles\n\n  {PUZZLES["cross"].upper()}  # easy\n"Plus",\n{diagram}\n\n'
    (tmp_path / "mine.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    games = read_positions(tmp_path / "mine.txt", Solitaire())
    assert [Solitaire().notation.format_position(game) for game in games] == [
        PUZZLES[n] for n in ("cross", "plus", "arrow")
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no positions"),
        ("cross\nooo/ooo", "line 2: the position has 2 rows"),
        ("crss", "line 1: unknown puzzle"),
    ],
)
def test_a_bad_file_of_positions(tmp_path, text, cause):
    (tmp_path / "mine.txt").write_text(text)
    with pytest.raises(ValueError, match=cause):
        evaluate("random", positions=tmp_path / "mine.txt")


def test_openings_give_deterministic_agents_real_samples():
    def last_legal(observations, masks):
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)

    report = evaluate(last_legal, opponent=last_legal, games=100)
    fox, geese = report["sides"]["fox"], report["sides"]["geese"]
    assert len(fox["endings"]) > 1
    assert (fox["wins"], fox["truncations"], report["score"]["rate"]) == (
        geese["losses"],
        geese["truncations"],
        0.5,
    )


def fragile(observations, masks):
    if observations[:, 66 + 14].any():
        raise RuntimeError("the fox is on b4")
    return np.where(
        observations[:, 66 + 18], masks.argmin(axis=1), masks.argmax(axis=1)
    )  # illegal with it on f4


def test_an_agent_that_fails_forfeits_only_that_game():
    with pytest.warns(BrokenAgentWarning):
        report = evaluate(fragile, "Geese-v0", games=60, options={"max_cycles": 8})["sides"]["geese"]
    causes = [forfeit["cause"] for forfeit in report["forfeits"]]
    assert 0 < len(causes) == report["endings"]["illegal_action"] < 60
    assert "fragile: RuntimeError: the fox is on b4" in causes
    assert any("is illegal" in cause for cause in causes)
    assert report["losses"]["count"] >= len(causes)


def test_match_scoring():
    report = match("alphabeta:2", "random", 4)
    assert [line["sides"][0] for line in report["games"]] == ["fox", "geese"] * 2
    assert report["points"] == np.sum([line["points"] for line in report["games"]], axis=0).tolist()
    assert report["winner"] == "alphabeta:2"
    # Without huffing no piece is added, so each game shares out 16 geese and the egg.
    assert {
        sum(line["points"]) for line in match("greedy", "random", 20, options={"huffing": False})["games"]
    } == {23}
    with pytest.raises(ValueError, match="must be even"):
        match("greedy", "random", 3)


def test_a_forfeit_scores_nothing():
    replies = iter([first_legal])
    with pytest.warns(BrokenAgentWarning, match="forfeited 2 of its 2 games"):
        report = match(lambda observations, masks: next(replies)(observations, masks), "random")
    assert report["points"][0] == 0


def test_ratings_recover_known_strengths():
    elo, advantage, random, inside = np.array([-150, 0, 150]), 100, np.random.default_rng(0), []
    for _ in range(200):
        results = [
            Series(
                fox,
                geese,
                random.binomial(100, 1 / (1 + 10 ** ((elo[geese] - elo[fox] - advantage) / 400))),
                100,
            )
            for fox in range(3)
            for geese in range(3)
            if fox != geese
        ]
        fitted = fit_ratings(3, results)
        inside += [
            *(abs(fitted.elo - elo) < fitted.margins),
            abs(fitted.fox_advantage - advantage) < fitted.fox_margin,
        ]
    assert 0.92 < np.mean(inside) < 0.98


def test_a_tournament_and_its_files(tmp_path):
    formula = load(first_legal)
    formula.name = "=SUM($A$1)"
    report = tournament(["random", "alphabeta:2", formula], 20)
    assert report["ratings"][0]["agent"] == "alphabeta:2"
    assert (
        report["cross_table"]["random"]["alphabeta:2"] + report["cross_table"]["alphabeta:2"]["random"] == 1
    )
    save_tournament(tmp_path, report)
    assert json.loads((tmp_path / "tournament.json").read_text()) == report
    assert "'=SUM($A$1)" in next(csv.reader((tmp_path / "ratings.csv").read_text().splitlines()))
    assert (tmp_path / "ratings.png").exists()


@pytest.mark.parametrize(
    ("agents", "cause"),
    [
        (["random"], "2 to 64"),
        (["random"] * 2, "twice"),
        (["random", "pretrained:solitaire"], "solitaire plays Marble"),
    ],
)
def test_bad_tournaments(agents, cause):
    with pytest.raises(ValueError, match=cause):
        tournament(agents)


@pytest.mark.parametrize(("algorithm", "settings"), [(PPO, {}), (DQN, {"buffer_size": 10})])
def test_an_sb3_zip_needs_trust_and_the_right_game(tmp_path, command, algorithm, settings):
    path = tmp_path / "model.zip"
    algorithm("MlpPolicy", make_vec_env("marblegym/Fox-v0"), seed=0, **settings).save(path)
    assert "--trust" in command("eval", path)[2]
    assert (
        "was not made for"
        in command("eval", path, "--trust", "--move-seconds", "inf", "--env", "Solitaire-v0")[2]
    )
    report = json.loads(
        command("eval", path, "--trust", "--move-seconds", "inf", "--mask", "--games", 10, "--json")[1]
    )
    assert report["sides"]["fox"]["forfeits"] == []


def test_the_reports_as_text(command, tmp_path):
    assert "LOSING" in command("eval", "random", "--games", 5, "--show")[1]
    assert "wins the match" in command("match", "alphabeta:2", "random")[1]
    arguments = "tournament", "greedy", "random", "--games", 10, "--workers", 1, "--out", tmp_path
    assert "Playing the fox is worth" in command(*arguments)[1]
    assert "tournament.json exists already" in command(*arguments)[2]


@pytest.mark.parametrize(
    "arguments",
    [
        ("eval", "random", "--games", 2, "--option", "board=oo./ooo/ooo"),
        ("match", "random", "greedy", "--option", f"layout={LAYOUTS['flock13']}"),
        (
            "tournament",
            "random",
            "greedy",
            "--games",
            2,
            "--workers",
            1,
            "--option",
            f"layout={LAYOUTS['flock13']}",
        ),
        ("exploit", "random", "--budget", 10, "--position", f"{LAYOUTS['standard']} fox 0"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_what_the_user_drew_is_shown_as_it_was_read(command, arguments):
    status, out, errors = command(*arguments, "--json")
    assert (status, errors.startswith("Read as")) == (0, True)
    assert json.loads(out)
    assert command(*arguments[:-2])[2] == ""
