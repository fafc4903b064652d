import itertools
import json
import re

import numpy as np
import pytest
from drawing_styles import redrawn
from helpers import SOLITAIRE_CASES
from hypothesis import given, settings
from hypothesis import strategies as st

from marblegym.envs.core.boards import BOARDS, CROSS33
from marblegym.envs.core.history import GameRecord, History, format_record
from marblegym.envs.fox_and_geese.rules import LAYOUTS, FoxAndGeese
from marblegym.envs.render.viewer import render_text
from marblegym.envs.solitaire.rules import PUZZLES, Solitaire
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.moves import read_action
from marblegym.envs.text.positions import read_unfinished
from marblegym.envs.text.records import parse_record, read_game, to_copy

BOOK = SOLITAIRE_CASES["bergholt_1912_in_18_moves"].split()
RULES = [*(Solitaire(board=board) for board in BOARDS), FoxAndGeese(), FoxAndGeese(nest_egg=False)]
SIX_ROWS = "     .\n    o o\n   o o o\n  o o o o\n o o o o o\no o o o o o"
RECORD = "marblegym record 1\n"


def as_digits(text):
    return re.sub(r"([a-i])(\d)", lambda hole: f"{ord(hole[1]) - 96}{hole[2]}", text)


def as_numbers(text, board=CROSS33, first=1):
    return re.sub(r"[a-i]\d", lambda hole: str(board.hole(hole[0]) + first), text)


def bracketed(move):
    holes = move.split("-")
    return move if len(holes) == 2 else f"({', '.join(map('-'.join, itertools.pairwise(holes)))})"


def random_game(rules, seed, actions=20):
    game, random = History(rules), np.random.default_rng(seed)
    while not game.is_over and len(game.actions) < actions:
        game.play(random.choice(np.flatnonzero(rules.masks(game.now)[0])))
    return game


@pytest.mark.parametrize("holes", [str, str.upper, as_digits, as_numbers])
@pytest.mark.parametrize(
    "text",
    [
        ", ".join(map(bracketed, BOOK)) + ".",
        " ".join(f"[{move.replace('-', ' ')}]" for move in BOOK),
        " ".join(re.sub(r"^(\w+)-(.*-.*)", r"\1 -> (\2)", move) for move in BOOK),
        ". ".join(BOOK).replace("-", " \u21d2 "),
        "\n".join(f"Move {n}: {move.replace('-', ' to ')}." for n, move in enumerate(BOOK, 1)),
        "\n".join(f"Jump #{n}: {move} (forced)" for n, move in enumerate(BOOK, 1)),
        "\n".join(f"{n} - {move}" for n, move in enumerate(BOOK, 1)),
        "\n".join(f"{n + 1}. {BOOK[n]}     {n + 10}. {BOOK[n + 9]}" for n in range(9)),
        "Bergholt, 1912\n2026-12-25\n=====\n" + " ".join(BOOK) + "\nThat is the shortest there is.",
        "n;move;note\n" + "\n".join(f"{n};{move};fine" for n, move in enumerate(BOOK)),
        "move,from,to\n"
        + "\n".join(f"1,{a},{b}" for m in BOOK for a, b in re.findall(r"(?=(\w\d)-(\w\d))", m)),
        json.dumps([move.split("-") for move in BOOK], indent=1),
        json.dumps({"moves": BOOK}),
    ],
    ids=range(13),
)
def test_a_list_in_the_styles_of_books(text, holes):
    assert parse_record(holes(text)).game.written_moves() == BOOK


@pytest.mark.parametrize(
    "title",
    [
        "Go",
        "No. 1",
        "Central game (d4 to d4)",
        "Score: 7-1",
        "Author: me",
        "Solved: yes",
        "# 1-3",
    ],
)
def test_a_title_is_not_taken_for_a_move(title):
    assert parse_record(f"{title}\nd2-d4\nf3-d3").game.written_moves() == ["d2-d4", "f3-d3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((f"{first}\nd6-d4", "line 1") for first in ("d-d4", "d2-d", "2-d4", "dd2-d4", "d2", "d-d")),
        ("Move 1: d-d4\nMove 2: d6-d4", "line 1: 'Move 1: d-d4' .* is not a move"),
        ("First I moved d2\nd6-d4", "line 1: 'First I moved d2' may change the meaning"),
        ("Finish on d1\nd6-d4", "line 1: 'Finish on d1' may change the meaning"),
        ("End in the top hole\nd6-d4", "may change the meaning"),
        ("game: fox_and_geese\nThe fox starts\nc3-c4", "may change the meaning"),
        ("d2-d4 (or b4-d4)", "line 1: 'or' is not a move"),
        ("d2-d4 f3", "line 1, move 2: 'f3' is not a move"),
        ("5-17\nPeg 12 lands in hole 11", "line 2, move 2"),
        ("(3,5) to (3,3)", r"d6-d4 \(pairs of column and row from 0"),
        ("d2 to d9\nd6 to d4", "line 1, move 1: there is no hole 'd9'"),
        ("517\n29-17", "line 1: '517' .* is not a move"),
        ("1. 5-17 12. 10 3. 3-11", "12 is neither a hole nor"),
        ("5-17\n12-11", "line 2, move 2: read as numbered in reading order from 1, f3-e3 is not a jump"),
        ("d2-d4\nVariation: f3-d3", "line 2: 'variation' is not a move"),
        ("d2-d4, 63-433", "line 1: '63' is not a move"),
        (f"{RECORD}final hole: d1", "line 2: unknown header 'final hole'"),
        (f"{RECORD}game: fox_and_geese\nno nest egg", "line 3: 'no nest egg' may change the meaning"),
        ("bord: cross45\nd2-d4", "line 1: unknown header 'bord'"),
        (
            "game: fox and geese\nnest eg: false\nb3-b4",
            "line 2: unknown header 'nest eg'; did you mean 'nest_egg'",
        ),
        (f"{RECORD}d2-d4\n{RECORD}f3-d3", "line 3: .* one game"),
        (f"d2-d4\n{PUZZLES['plus']}\nf3-d3", "line 2: this is neither a move nor the position"),
        pytest.param("[" * 900 + "]" * 900, "holds no moves", id="deep"),
    ],
)
def test_what_might_be_data_is_never_skipped(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_record(text)


@pytest.mark.parametrize("holes", [str, as_digits, as_numbers, lambda text: as_numbers(text, first=0)])
@pytest.mark.parametrize(
    "style",
    [
        "{a} over {m} to {b}",
        "{n}) {a} jumps {m} into {b}.",
        "Move the peg from {a} to {b}, removing {m}",
        "Jump over {m} from {a} to {b}",
        "To {b} from {a}",
        "({a}, {m}, {b})",
        "{a} {b}",
        "{n}\t{a}\t{b}",
        "Step {n} - the marble in hole {a} lands in hole {b} ({left} marbles left)",
    ],
)
def test_the_holes_count_whatever_words_stand_between_them(style, holes):
    game = parse_record(" ".join(BOOK)).game
    jumps = ([holes(CROSS33.names[hole]) for hole in game.rules.moves[action]] for action in game.actions)
    lines = (style.format(n=n, a=a, m=m, b=b, left=32 - n) for n, (a, m, b) in enumerate(jumps, 1))
    assert parse_record("\n".join(["My solution", *lines, "Done!"])).game.actions == game.actions


def test_a_key_to_the_numbers_and_pairs_that_fit_one_way():
    key = "    0\n   1 2\n  3 4 5\n 6 7 8 9\n10 11 12 13 14\n"
    assert parse_record(f"triangle15\n{key}\n5 to 0\n3 to 5").game.written_moves() == ["c3-a1", "a3-c3"]
    assert parse_record("cross\n(2,3) -> (2,5)\n(4,3) -> (2,3)").game.written_moves() == ["d3-f3", "d5-d3"]


def test_numbers_that_fit_both_ways_are_refused():
    rules = Solitaire(start=".../.../.o...../.o...../..oo.../.../...")
    with pytest.raises(UsageError, match=r"may begin b3-b5 \(column.* or c5-e5 \(numbered"):
        read_game("23-25", rules)
    with pytest.raises(UsageError, match="may be b3-b5 or c5-e5"):
        read_action(rules, "23-25")
    assert read_action(rules, "42-44") == read_action(rules, "5 to 17") == read_action(rules, "d2-d4")


@pytest.mark.parametrize(
    "line",
    [
        "nest egg: false",
        "Nest-Egg = No",
        "nest_egg: false  # plain",
        'nestegg: "false"',
        "nest_egg\tfalse",
        "**Nest egg**: off",
    ],
)
@pytest.mark.parametrize("top", [f"{RECORD}game: Fox and Geese\n", ""])
def test_a_header_as_people_type_it(top, line):
    assert parse_record(f"{top}{line}\n1. b3-b4").game.rules.settings["nest_egg"] is False


def test_sides_may_label_moves_and_a_name_may_look_like_one():
    game = parse_record("game: fox_and_geese\nGeese: a5-b5\nFox: d4-d5").game
    assert game.written_moves() == ["a5-b5", "d4-d5"]
    record = parse_record(format_record(GameRecord(game, {"fox": "a5-b5", "geese": "1-2 #3"})))
    assert (record.game.actions, record.notes) == (game.actions, {"fox": "a5-b5", "geese": "1-2 #3"})


def test_a_drawing_above_the_moves_is_their_start():
    cross = Solitaire(start="cross")
    diagram = render_text(cross, cross.start[0])
    for top in (diagram, f"start:\n{diagram}", f"From {PUZZLES['cross']}", "Puzzle: cross"):
        assert parse_record(f"{top}\nd3-f3").game.start_position == PUZZLES["cross"]
    assert parse_record("board:\n oo.o\n oooo\n oooo\na1-c1").game.rules.board.name == "oo.o/oooo/oooo"


def test_skipped_lines_are_named(caplog):
    text = "My best game\n# a comment\nd2-d4\n\nWhat a game that was"
    notice = "skipped line 1 ('My best game'), line 5 ('What a game that was')"
    assert read_game(text).notices == [f"the text: {notice}"]
    assert not caplog.records
    parse_record(text, "mine.txt")
    assert caplog.messages == [f"mine.txt: {notice}"]


@pytest.mark.parametrize(
    ("text", "kind", "board", "position"),
    [
        ("Plus", "position", "cross33", PUZZLES["plus"]),
        ("triangle15", "board", "triangle15", "./oo/ooo/oooo/ooooo"),
        ("o/.o/ooo/oooo/ooooo", "position", "triangle15", "o/.o/ooo/oooo/ooooo"),
        ("1 1 0 1\n1 1 1 1", "board", "oo.o/oooo", "oo.o/oooo"),
        ("flock13", "board", "cross33", f"{LAYOUTS['flock13']} geese 0"),
        (LAYOUTS["flock12"], "board", "cross33", f"{LAYOUTS['flock12']} geese 0"),
        (f"{LAYOUTS['flock12']} fox 3", "position", "cross33", f"{LAYOUTS['flock12']} fox 3"),
        (f"{RECORD}board: triangle15\na3-a1", "record", "triangle15", "o/.o/.oo/oooo/ooooo"),
    ],
)
@pytest.mark.parametrize("rules", [None, RULES[1], RULES[-2]])
def test_pasted_text_brings_its_own_game(rules, text, kind, board, position):
    reading = read_game(text, rules)
    game = reading.record.game
    assert (reading.kind, game.rules.board.name, game.position) == (kind, board, position)


def test_pasted_text_keeps_the_rules_that_fit():
    rules = Solitaire(goal="any")
    assert read_game("plus", rules).record.game.rules.settings["goal"] == "d4"
    moved = read_game("d3-f3", rules, read_unfinished(rules, "cross"))
    assert (moved.kind, moved.record.game.rules, moved.record.game.start_position) == (
        "moves",
        rules,
        PUZZLES["cross"],
    )
    assert read_game("b3-b4", RULES[-1]).record.game.rules is RULES[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" ", "is empty"),
        ("[]\n0", "unknown|holes"),
        ("crss", "did you mean 'cross'"),
        ("Dear diary", "no row of holes"),
        ("d2-d4 d2-d4", "move 2"),
        ("5-17 5-17", "move 2"),
        ("33-11", "move 1"),
        (PUZZLES["cross"][:-1], "row 7"),
        (PUZZLES["cross"].replace("ooo", "oxo"), "row 3 of the position holds 'x'"),
        (".../.../......./...o.../......./.../...", "finished game"),
        (f"{LAYOUTS['flock12']} fox", "number of geese captured"),
    ],
)
def test_bad_pasted_text_gets_the_error_of_its_kind(text, cause):
    with pytest.raises(UsageError, match=cause):
        read_game(text)


@pytest.mark.parametrize("actions", [0, 2, 400])
@pytest.mark.parametrize(
    "text",
    ["cross", "triangle15", "flock13", "standard", "hounds6", "traditional13", "goal: any\nplus", SIX_ROWS],
)
def test_whatever_is_copied_pastes_back_as_the_same_game(text, actions):
    game = random_game(read_game(text).record.game.rules, 0, actions)
    for shown in (None, Solitaire(empty="d2", goal="d2"), FoxAndGeese(huffing=False, max_cycles=9)):
        back = read_game(to_copy(game), shown).record.game
        assert back.position == game.position
        assert back.rules.settings | {"start": 0} == game.rules.settings | {"start": 0}


@settings(max_examples=120)
@given(
    rules=st.sampled_from(RULES),
    seed=st.integers(0, 2**32),
    holes=st.sampled_from(["names", "digits", "numbers"]),
    dash=st.sampled_from(["-", " - ", "\u2013", " -> ", "\u2192", " to "]),
    label=st.sampled_from(["", "{}. ", "{}) ", "Move {}: "]),
    between=st.sampled_from(["\n", ", ", ".\r\n\r\n", ";\t"]),
    colon=st.sampled_from([": ", " = ", ":\t", " : "]),
    pitch=st.integers(1, 4),
)
def test_a_rewritten_record_reads_back_the_same(rules, seed, holes, dash, label, between, colon, pitch):
    game = random_game(rules, seed)
    top, _, _ = format_record(GameRecord(game)).partition("\n\n")
    if len(rules.players) == 1:
        drawing = redrawn(rules.board, rules.notation.pieces(rules.start[0]), {"o": "X", ".": "_"}, pitch)
        top = re.sub(r"(?m)^start: .*", f"start:\n{drawing}", top)
    rename = {"names": str, "digits": as_digits, "numbers": lambda text: as_numbers(text, rules.board)}[holes]
    moves = (
        label.format(n) + rename(move).replace("-", dash) for n, move in enumerate(game.written_moves(), 1)
    )
    read = parse_record(f"{top.replace(': ', colon)}\n{between.join(moves)}").game
    assert (read.rules.settings, read.actions) == (rules.settings, game.actions)


@settings(max_examples=200)
@given(st.text('oo.#/\n\n -x1240dGF,:=[]"\t|e', max_size=40))
def test_any_text_is_read_or_refused(text):
    try:
        game = read_game(text).record.game
    except UsageError:
        return
    assert parse_record(format_record(GameRecord(game))).game.position == game.position
