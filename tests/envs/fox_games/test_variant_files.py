import json

import pytest
from helpers import QUICK, ROOT

from marblegym.agents import load
from marblegym.envs import UsageError, load_game
from marblegym.envs.core.history import GameRecord, History, format_record
from marblegym.envs.core.rules import difference
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.text.records import read_game
from marblegym.training import evaluate, train

MINE = '''version = 1
start = """
G G G G
G . . G
. F . #
"""
lines = ["rows", "columns", "a1-c3"]
captures = "optional"
too_few_geese = 3
'''


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.toml").write_text(MINE)
    return tmp_path / "mine.toml"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 3", "line 1, version: this marblegym reads up to"),
        ("version = 1", 'title = "<b>"', "line 1, title: '<b>' is not a name"),
        ("version = 1", 'fox_name = "wolf"', "line 1, fox_name: it names one piece and several"),
        ("G . . G", "G . G", "line 2, start: row 2 has 3 places"),
        ("G . . G", "G . x G", "line 2, start: row 2 holds 'X'"),
        (". F .", ". . .", "needs a goose"),
        ("a1-c3", "a1-c2", "line 7, lines: a1-c2 does not run along"),
        ("a1-c3", "a1-d4", "line 7, lines: there is no hole 'd4'"),
        ('"rows", "columns", ', "", "line 7, lines: no line reaches b1"),
        ('"rows"', '"row"', "did you mean 'rows'"),
        ('"optional"', "optional", "line 8"),
        ('"optional"', '"none"', "line 9, too_few_geese: it has no effect"),
        ("= 3", "= 6", "line 9, too_few_geese: .* 0 to 5"),
        ("too_few_geese", "too_few", "line 9, too_few: .*did you mean 'too_few_geese'"),
        ("too_few_geese = 3", 'fortress = "a3"', "line 9, fortress: it must be a list"),
        ('captures = "optional"', "", "'captures' is missing"),
        ("G G G G\n", "G G G G\n" * 16, "3 to 64 points"),
    ],
)
def test_a_wrong_file_is_refused_with_the_line_and_the_cause(old, new, cause, mine):
    mine.write_text(MINE.replace(old, new))
    with pytest.raises(UsageError, match=f"mine.toml: .*{cause}"):
        load_game("FoxGame-v0", variant=mine)


def test_a_file_as_people_save_it_and_a_copy_of_ours(mine):
    clean = repr(load_game("FoxGame-v0", variant=mine))
    mine.write_bytes(MINE.upper().replace("G G", "g g").replace("\n", " \r\n\r\n").encode("utf-16"))
    assert repr(load_game("FoxGame-v0", variant=str(mine))) == clean
    assert "'asalto'" in repr(load_game("FoxGame-v0", variant=ROOT / "envs/fox_games/variants/asalto.toml"))


def test_records_and_runs_hold_the_variant_and_need_no_file(mine, command, tmp_path):
    flags = "--env", "FoxGame-v0", "--option", f"variant={mine}", "--records", tmp_path / "games"
    assert command("match", "greedy", "alphabeta:2", *flags)[0] == 0
    settings = QUICK | {"env_options.variant": str(mine), "evaluation.games": 2}
    train("asalto", tmp_path / "run", overrides=settings, progress=False)
    mine.unlink()
    replayed = json.loads(command("replay", tmp_path / "games/game-0001.txt", "--json", "--annotate")[1])
    assert (replayed["game"], replayed["finished"]) == ("fox_game", True)
    report = evaluate(load(tmp_path / "run"), games=4)
    assert (report["task"]["board"], list(report["sides"])) == ("your variant", ["fox"])
    train(
        tmp_path / "run/config.toml", tmp_path / "run", overrides={"steps": 4096}, resume=True, progress=False
    )


def test_a_record_cannot_name_a_file_but_a_variant_can_be_pasted(mine):
    with pytest.raises(UsageError, match="unknown variant"):
        read_game(f"marblegym record 1\ngame: fox_game\nvariant: {mine}\n")
    assert read_game(MINE).record.game.position == "GGGG/G..G/.F. geese"
    assert read_game("Hounds4").record.game.position == "GG/../../.F fox"


def test_names_travel_in_a_record_and_leave_the_game_the_same():
    names = 'title = "Le Loup, 4 by 3"\ngeese_name = ["chèvre", "chèvres"]\nfox_name = ["wolf", "wolves"]\n'
    named, plain = FoxGame(variant=MINE + names), FoxGame(variant=MINE)
    assert difference(named, plain) is None
    assert "title" not in plain.settings["variant"]
    rules = read_game(format_record(GameRecord(History(named)))).record.game.rules
    assert rules.notation.in_own_words("Geese win: the fox is trapped") == "Chèvres win: the wolf is trapped"
    assert rules.notation.how_to_play()[0].startswith("This is Le Loup, 4 by 3: the wolf (F)")


def test_a_copy_of_ours_from_before_it_had_names_is_still_ours():
    lines = (ROOT / "envs/fox_games/variants/hounds8.toml").read_text().splitlines()
    older = [line for line in lines if not line.startswith(("version", "title", "geese_name"))]
    assert FoxGame(variant="\n".join(["version = 1", *older])).settings["variant"] == "hounds8"
