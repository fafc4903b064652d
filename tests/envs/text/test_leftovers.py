"""A reading accounts for every character: what it did not take is refused, or told as a title."""

import contextlib
import re

import pytest
from drawing_styles import redrawn
from helpers import SOLITAIRE_CASES
from hypothesis import given, settings
from hypothesis import strategies as st

from marblegym.envs.core.boards import CROSS33
from marblegym.envs.core.history import GameRecord, format_record
from marblegym.envs.render.viewer import render_text
from marblegym.envs.solitaire.rules import PUZZLES, Solitaire
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.positions import read_positions
from marblegym.envs.text.records import parse_record, read_game

BOOK = SOLITAIRE_CASES["bergholt_1912_in_18_moves"].split()
NUMBERED = [re.sub(r"[a-g]\d", lambda hole: str(CROSS33.hole(hole[0]) + 1), move) for move in BOOK]
CROSS = ["  ooo", "  ooo", "ooooooo", "ooo.ooo", "ooooooo", "  ooo", "  ooo"]
TRIANGLE = ["    .", "   o o", "  o o o", " o o o o", "o o o o o"]
OBLONG = ["oo.o", "oooo", "oooo"]
KEY = "    1\n   2 3\n  4 5 6\n 7 8 9 10\n11 12 13 14 15\n"
TEXTS = [
    " ".join(BOOK[:4]),
    "\n".join(f"{number}. {move}" for number, move in enumerate(BOOK[:4], 1)),
    "\n".join(move.replace("-", " to ") for move in NUMBERED[:4]),
    format_record(GameRecord(parse_record(" ".join(BOOK[:2])).game)).replace("result", "# result"),
    "cross\nd3-f3",
    "cross",
    "goal: any\ntriangle15",
    PUZZLES["plus"],
    redrawn(CROSS33, "." * 9 + "oo" + "." * 22, {"o": "X", ".": "_"}, pitch=2),
    render_text(Solitaire(board="hexagon61"), Solitaire(board="hexagon61").start[0]),
    *("\n".join(rows) for rows in (CROSS, TRIANGLE, OBLONG)),
]
words = st.text("bcdfghklmnprstuwyz", min_size=3, max_size=8)
names = st.from_regex(r"[A-Z]|[1-9][0-9]?|[a-g]{1,2}[1-7]|ten|VI", fullmatch=True)
stray_moves = st.tuples(names, st.sampled_from(["-", " to ", " -> "]), names).map("".join)


def reading(text):
    _, record, notices = read_game(text)
    return (record.game.rules.settings, record.game.start_position, record.game.actions), notices


@pytest.mark.slow
@settings(max_examples=250)
@given(st.sampled_from(TEXTS), words | names | stray_moves, st.sampled_from(["\n", " "]), st.data())
def test_a_stray_piece_of_text_is_never_skipped_in_silence(text, stray, between, data):
    lines = text.splitlines()
    at = data.draw(st.sampled_from([n for n, line in enumerate(lines) if "#" not in line]))
    lines[at] = between.join(data.draw(st.permutations([lines[at], stray])))
    is_a_moves_number = stray.isdecimal() and between == " "
    with contextlib.suppress(UsageError):
        game, notices = reading("\n".join(lines))
        is_told = stray.lower() in " ".join(notices).lower()
        assert game != reading(text)[0] or is_told or is_a_moves_number


@settings(max_examples=100)
@given(st.sampled_from([BOOK, NUMBERED]), stray_moves, st.integers(0, 3))
def test_a_line_in_the_shape_of_a_move_is_played_or_refused(moves, stray, at):
    with contextlib.suppress(UsageError):
        game = parse_record("\n".join([*moves[:at], stray, *moves[at:3]])).game
        assert game.actions != parse_record(" ".join(moves[:3])).game.actions


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((f"4 to 1\n{line}", f"line 3: {line!r}") for line in ("A to 4", "six to four", "VI-IV", "6 left")),
        ("4 to 1, A to 4", "line 2: 'a' is not a move"),
        ("a3-a1\n\u04413-\u04303", "line 3"),  # in Cyrillic letters
        ("a3-a1, then mirror it", "line 2: 'mirror' is not a move"),
        ("a3-a1 (taken back)", "line 2: 'back' is not a move"),
        ("a3-a1 6-4", "line 2: '6' is not a move"),
        ("a3-a1 cc3-a3 a1-c3", "line 2: 'cc3' is not a move"),
        ("a3-a1-", "line 2: 'a1-' is not a move; it breaks off at a dash"),
        ("1. a3-a1\n3. c3-a3", "line 3: 3 is neither a hole nor the next number"),
        ("4-1 6-4 1-66", "move 3: read as numbered in reading order from 1, there is no hole '66'"),
        (f"{KEY}\n3 to 0", "line 2: the moves do not fit these numbers"),
    ],
)
def test_what_is_left_of_a_list_is_refused_with_its_line(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_record(f"triangle15\n{text}")


@pytest.mark.parametrize(
    "text",
    [
        "a3-a1 => c3-a3",
        "a3-a1 {good} // the usual start\nc3-a3!",
        "Zug 1: a3 nach a1\nZug 2: c3 nach a3",
        "Peg 4 jumps peg 2 and lands in hole 1.\nPeg 6 jumps over peg 5, landing in hole 4.",
        f"Solution 2\n{KEY}\n04-01\n06-04\nDone, 12 left",
        '{"board": "triangle15", "moves": [{"from": "a3", "to": "a1"}, {"to": "a3", "from": "c3"}]}',
    ],
)
def test_lists_whose_words_are_all_accounted_for(text):
    top = "" if text.startswith("{") else "triangle15\n"
    assert parse_record(top + text).game.written_moves() == ["a3-a1", "c3-a3"]


@pytest.mark.parametrize("rows", [CROSS, [" ".join(row) for row in CROSS], TRIANGLE, OBLONG])
@pytest.mark.parametrize("gap", ["  ", "     ", "  |  "])
def test_a_start_and_a_goal_are_never_one_board(rows, gap):
    goal, width = [row.translate(str.maketrans("o.", ".o")) for row in rows], max(map(len, rows))
    with pytest.raises(UsageError, match="side by side"):
        read_game("\n".join(left.ljust(width) + gap + right for left, right in zip(rows, goal, strict=True)))
    for divider in ("", "Goal", "-" * width):
        with pytest.raises(UsageError):
            read_game("\n".join([*rows, divider, *goal]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n".join(CROSS) + "?", r"line 7: '\?' is not part of the drawing"),
        ("\n".join(TRIANGLE) + " 5", "line 5: '5' is not part of the drawing"),
        ("\n".join(CROSS).replace("o.ooo", "o.ooo <- centre"), "line 4: .* is not part of the drawing"),
        ("| o | o | - | o |\n| - | - | - | - |\n| o | o | o | o |", "line 2: .* is not part of the drawing"),
        ("cross\n" + "\n".join(CROSS), "both a start and a drawing"),
        ("cross\nFinish on d1", "line 2: 'Finish on d1' may change the meaning"),
        ("```\n```", "is empty"),
        ('start = "GGG/.../.F."\ncaptures = "none"', "the key 'lines' is missing"),
    ],
)
def test_what_is_left_of_a_drawing_is_refused_with_its_line(text, cause):
    with pytest.raises(UsageError, match=cause):
        read_game(text)


def test_padding_that_moves_holes_makes_another_board():
    shifted = "#ooo###/#ooo###/ooooooo/ooo.ooo/ooooooo/##ooo##/##ooo##"
    assert read_game(shifted).record.game.rules.board.name == shifted


def test_a_blank_cell_is_the_empty_hole():
    table = "\n".join(f"| {' | '.join(row.ljust(7).replace('.', ' '))} |" for row in CROSS)
    assert reading(table)[0] == reading("\n".join(CROSS))[0]


def test_a_remark_beside_an_entry_is_accounted_for(tmp_path):
    (tmp_path / "list.txt").write_text("plus\ncross (finish on d1)")
    with pytest.raises(UsageError, match=r"line 2: .*finish on d1.* may change the meaning"):
        read_positions(tmp_path / "list.txt", Solitaire())


def test_a_typo_is_blamed_on_its_own_move_whatever_is_on_screen():
    moves = [*BOOK[:13], "d1-d2", *BOOK[14:]]
    with pytest.raises(UsageError, match="move 14: d1-d2 is not a jump"):
        read_game(" ".join(moves), Solitaire(start="cross"))
