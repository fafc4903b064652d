import io
import json
import re

import pytest
from helpers import ROOT, SOLITAIRE_CASES

from marblegym.envs.core.history import History, format_record
from marblegym.envs.core.registry import make_rules
from marblegym.envs.render.viewer import render_text
from marblegym.envs.support.blocks import table
from marblegym.envs.text.positions import read_position
from marblegym.envs.text.records import read_record


@pytest.fixture
def typing(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(lines, *arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines) + "\n"))
        status, out, errors = command(*arguments)
        assert status == 0, errors
        return out

    return run


def test_solitaire_with_mistakes_hint_undo_and_save(typing, tmp_path):
    (tmp_path / "mine.txt").write_text("precious")
    book = SOLITAIRE_CASES["bergholt_1912_in_18_moves"].split()
    lines = [
        "[bold]hello",
        "d1-d3",
        "undo",
        "hint",
        "d2-d4-d6",
        "D2 - D4",
        "undo",
        *book,
        "save mine.txt",
        "save",
    ]
    out = typing(lines, "play")
    for expected in (
        "'[bold]hello' is not a move",
        "d3 is not empty",
        "nothing to undo",
        "Hint: ",
        "exists already",
    ):
        assert expected in out
    assert "1 marble left, 18 moves: perfect" in out
    assert (tmp_path / "mine.txt").read_text() == "precious"
    assert read_record("game-1.txt").game.written_moves() == book


def test_undo_takes_back_the_opponents_reply_too(typing):
    out = typing(
        ["a5-b5", "undo", "g5-f5", "quit"],
        "play",
        "geese",
        "--opponent",
        "greedy",
        "--save",
        "g.txt",
        "--seed",
        0,
    )
    assert out.count("greedy plays") == 2
    record = read_record("g.txt")
    assert (record.game.written_moves()[0], record.notes) == ("g5-f5", {"fox": "greedy", "geese": "human"})
    assert render_text(record.game.rules, record.game.now[0]).splitlines()[5] in typing(
        [], "play", "geese", "--load", "g.txt"
    )


def test_two_people_are_told_about_chains_and_huffs(typing):
    position = ".E./.../......./FG.G.../......./.G./... fox 0"
    out = typing(["a4xc4", "pass", "hint", "+c1"], "play", "fox-and-geese", "--position", position)
    assert out.index("Chain:") < out.index("Huff:") < out.index("Hint: ") < out.index("added a goose on c1")


def test_watching(typing):
    assert typing([], "play", "--watch", "solver", "--board", "triangle15").rstrip().endswith("perfect")


def test_records_of_eval_and_match_replay_to_the_same_result(typing, command, tmp_path):
    report = json.loads(typing([], "match", "greedy", "random", "--games", 4, "--records", "games", "--json"))
    for line in report["games"]:
        replayed = json.loads(typing([], "replay", f"games/game-{line['game']:04d}.txt", "--json"))
        assert [replayed["result"]["score"][side] for side in line["sides"]] == line["points"]
        assert replayed["notes"][line["sides"][0]] == "greedy"
    assert "already holds game records" in command("eval", "random", "--records", "games")[2]
    (tmp_path / "large.txt").write_text("e3-e5")
    assert "1. e3-e5 (safe)" in command("replay", "large.txt", "--board", "cross45", "--annotate")[1]
    typing([], "eval", "random", "--games", 1, "--records", "solo")
    assert typing([], "replay", "solo/game-0001.txt", "--annotate").count("LOSING") == 1
    assert typing(["", "", "q"], "replay", "solo/game-0001.txt", "--step").count("marbles left") == 3


def test_a_bare_list_on_another_board_as_a_gif(typing, tmp_path):
    (tmp_path / "list.txt").write_text("a3-a1, c3-a3")
    assert "Every move is legal" in typing(
        [], "replay", "list.txt", "--board", "triangle15", "--gif", "out.gif"
    )
    assert (tmp_path / "out.gif").read_bytes().startswith(b"GIF")


@pytest.mark.parametrize("flags", [[], ["--annotate"], ["--json"]])
def test_what_replay_prints_is_the_same_game_again(typing, tmp_path, flags):
    def replayed(name):
        report = json.loads(typing([], "replay", name, "--json"))
        return report["start"], report["moves"]

    typing([], "eval", "random", "--games", 1, "--option", "start=diamond", "--records", "games")
    (tmp_path / "pasted.txt").write_text(typing([], "replay", "games/game-0001.txt", *flags))
    assert replayed("pasted.txt") == replayed("games/game-0001.txt")


def test_a_printed_game_of_fox_and_geese_is_the_same_game_again(typing, tmp_path):
    original = ROOT / "tests/cases/record-v1.txt"
    (tmp_path / "pasted.txt").write_text(typing([], "replay", original))
    assert read_record("pasted.txt").game.actions == read_record(original).game.actions


def test_a_drawing_is_shown_as_understood(command, tmp_path, caplog):
    corners = "..ooo../..ooo../ooooooo/ooo.ooo/ooooooo/..ooo../..ooo.."
    (tmp_path / "moves.txt").write_text("d2-d4")
    status, _, errors = command("replay", tmp_path / "moves.txt", "--board", corners)
    assert status == 0
    assert "33 holes, square), with the goal d4" in errors
    assert " 1     o o o" in errors
    assert "the rows of cross33" in caplog.text


def test_control_characters_never_reach_the_terminal(typing, command, tmp_path):
    evil = "\x1b]0;title\x07\x9b2J\u202e"
    (tmp_path / "game.txt").write_text(f"marblegym record 1\nplayer: {evil}\nd2-d4", "utf-8")
    shown = typing([], "replay", "game.txt") + typing([f"{evil}", f"save {evil}.txt"], "play")
    shown += table([[evil]]) + format_record(read_record("game.txt"))
    assert shown.lower().count(r"\x1b]0;title\x07\x9b2j\u202e") == 5
    assert all(mark == "\n" or mark.isprintable() for mark in shown)


def test_a_position_in_a_file_and_moves_as_numbers(typing, tmp_path):
    (tmp_path / "start.txt").write_text("My puzzle\nCross\n")
    assert "5 marbles left" in typing(["43 to 63"], "play", "--position", "start.txt")
    (tmp_path / "list.txt").write_text("a5-b5 d4-d5")
    assert " 5 . G . F . . G" in typing([], "play", "fox-and-geese", "--load", "list.txt")


def test_help_gives_the_rules_of_this_game(typing):
    assert "on c1" not in typing(["quit"], "play", "--option", "goal=c1")
    assert "left, on c1." in " ".join(typing(["help"], "play", "--option", "goal=c1").split())


def test_the_terminal_calls_the_pieces_as_the_variant_does_and_its_diagrams_read_back(typing):
    game = History(make_rules("fox_game", {"variant": "hare"}))
    game.play(game.rules.masks(game.now)[0].argmax())
    out = typing([game.written_moves()[0]], "play", "fox-game", "--option", "variant=hare")
    assert "Hounds to move\nhounds> " in out
    assert "Hare to move\nhare> " in out
    _, start, after, *_ = re.split(r"quit\.\n|\w+> ", out)
    assert read_position(game.rules, start).tobytes() == game.states[0].tobytes()
    assert game.rules.to_act(read_position(game.rules, after)) == game.rules.to_act(game.now)
