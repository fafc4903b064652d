import contextlib
import re

import numpy as np
import pytest
from drawing_styles import redrawn, symbols
from helpers import fox_and_geese_from, solitaire_from
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from marblegym.envs.core.boards import BOARDS, CROSS33
from marblegym.envs.core.history import GameRecord, History, format_record
from marblegym.envs.fox_and_geese.rules import STANDARD_LAYOUT, FoxAndGeese
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.fox_games.variant import VARIANTS
from marblegym.envs.render.viewer import render_text, understood
from marblegym.envs.solitaire.rules import PUZZLES, SolitaireNotation
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import tidy
from marblegym.envs.text.drawings import read_board
from marblegym.envs.text.positions import read_position
from marblegym.envs.text.records import parse_record, read_game
from marblegym.envs.text.symbols import alphabet_of, with_hints

START = "ooo/ooo/ooooooo/ooo.ooo/ooooooo/ooo/ooo"
PADDED = "##ooo##/##ooo##/ooooooo/ooo.ooo/ooooooo/##ooo##/##ooo##"
ROWS = PADDED.split("/")
SPACED = [" ".join(row).replace("#", " ") for row in ROWS]
DRAWN = {"diamond41": "####o/###ooo/##ooooo/#ooooooo/oooo.oooo/#ooooooo/##ooooo/###ooo/####o"}
SOLITAIRES = [solitaire_from(board=board) for board in (*BOARDS, *DRAWN.values())]
SOLITAIRES.append(solitaire_from(board="##ooo/oo.oo/#ooo", lattice="hex"))
spacings = {"pitch": st.integers(1, 5), "margin": st.integers(0, 5)}


def spelled(rows, symbols, between=""):
    return "\n".join(between.join(row.translate(str.maketrans("o.#", symbols))) for row in rows)


def played(rules, seed, actions):
    game, random = History(rules), np.random.default_rng(seed)
    while not game.is_over and len(game.actions) < actions:
        game.play(random.choice(np.flatnonzero(rules.masks(game.now)[0])))
    return game.states[-1 - game.is_over]


def outline(board):
    return board.cells, board.lattice, board.empty


STANDARD_CROSS = [
    START,
    START.replace("/", " / "),
    START.replace("/", "\n").upper(),
    "\n".join(" ".join(row) for row in START.split("/")),
    spelled(ROWS, "10 "),
    spelled(ROWS, "102", " "),
    spelled(ROWS, "#o."),
    spelled(ROWS, "#. ", " "),
    spelled(ROWS, "\u00b7o ", " "),
    spelled(ROWS, "PeN"),
    spelled([row.rstrip("#") for row in ROWS], "o.-"),
    START.replace("o", "#"),
    spelled(ROWS, "Oo "),
    spelled(ROWS, "o. ", "   "),
    spelled(ROWS, "x. ", "\t").replace(" ", ""),
    spelled(ROWS, "o. ", ",").replace(" ", ""),
    spelled(ROWS, "10 ", ";"),
    "\n".join(SPACED).replace("    ", "\t"),
    "\n".join(f"{row}  # a row" for row in ROWS),
    "\n".join(f'"{row}",' for row in ROWS),
    "\n".join(f"{n} {row}" for n, row in enumerate(SPACED, 1)),
    "\n".join([*(f"{7 - n} {row}" for n, row in enumerate(SPACED)), "  a b c d e f g"]),
    "  0 1 2 3 4 5 6\n" + "\n".join(f"{n} {row}" for n, row in enumerate(SPACED)),
    "+-------------+\n" + "\n".join(f"|{row}|" for row in SPACED) + "\n+-------------+",
    "\n    |   |   |\n".join(spelled([row], "o. ", "-").replace(" -", "  ").rstrip(" -") for row in ROWS),
    str([[{"#": -1, "o": 1, ".": 0}[mark] for mark in row] for row in ROWS]),
    str(np.array([[{"#": -1, "o": 1, ".": 0}[mark] for mark in row] for row in ROWS])),
    "```text\n" + "\n".join(ROWS) + "\n```",
    "The English board (1912)\n========\n\n" + "\n".join(ROWS) + "\nJump to the centre...",
    "# X = peg, o = empty hole\n" + spelled(ROWS, "Xo "),
    "marble=O empty=o\n" + spelled(ROWS, "Oo "),
    "marble=. empty=o none=- " + spelled(ROWS, ".o-").replace("\n", "/"),
    f"Position: {START}",
    *(spelled(ROWS, symbols, between) for symbols in ("o..", "X--", "100", "*..") for between in ("", " ")),
    "peg: .   empty: o\n" + spelled(ROWS, ".o ", " "),
    "Key: . is a peg, o means empty\n" + spelled(ROWS, ".o "),
    f"Finish on d4\n{PADDED}",
]


def board_in(text, lattice=None):
    return with_hints(
        lambda own: read_board(own, alphabet_of(SolitaireNotation), lattice),
        tidy(text, "the board"),
        [SolitaireNotation],
    )


@pytest.mark.parametrize("text", STANDARD_CROSS)
def test_the_standard_cross_as_a_board_and_as_a_position(text):
    assert board_in(text).name == PADDED
    assert SOLITAIRES[0].notation.format_position(read_position(SOLITAIRES[0], text)[0]) == START


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n".join([SPACED[0], SPACED[1][1:], *SPACED[2:]]), "row 2 of the board is not spaced"),
        ("Title here\n" + "\n".join([*SPACED[:3], "o o o .  o o o", *SPACED[4:]]), r"row 4 .* \(line 5\)"),
        ("\n".join([*SPACED[:2], "o oo o o o o", *SPACED[3:]]), "row 3 of the board is not spaced"),
        ("\n".join(SPACED).strip(), "row 1 of the board is not spaced as on cross33"),
        (spelled(ROWS, "o. ").replace("  ooo", " ooo", 1), "row 1 of the board is not spaced"),
        (spelled(ROWS, "o. ").replace("ooo", "0oo", 1), "row 1 of the board holds '0'"),
        (START.replace("o.o", "o."), "row 4 of the board has 6 holes, but on cross33 it has 7"),
        ("o/ooo/oo.oo/ooo/o", "on the left or be centred"),
        ("first: " + "\n".join(ROWS), "line 1: .* is not part of the drawing"),
        ("oo.o\noooo\nand the goal\n..o.\n....", r"row 3 of the board \(line 4\) begins a second drawing"),
        ("a a b\nb a a\na b a", "does not settle .* 'marble=a empty=b' or 'empty=a marble=b'$"),
        (
            "..o..\n.ooo.\noo.oo\n.ooo.\n..o..",
            "corners may be an empty hole or no hole; .* 'none=. marble=o'",
        ),
        ("o/.o/ooo/oooo/ooooo/oooooo", "six directions or four"),
        (f"The dots are pegs\n{PADDED}", "line 1: 'The dots are pegs' may change the meaning"),
        (f"Pegs show as . here\n{PADDED}", "write it as a legend"),
        (f"{PADDED}\nFinish on d1", "line 2: 'Finish on d1' may change the meaning"),
        (f"Diagonal jumps count\n{PADDED}", "may change the meaning"),
        ("marble=X empty=X\nX X X", "both marble and empty"),
    ],
)
def test_a_drawing_without_exactly_one_reading_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        board_in(text)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("ooooo/oo oo/oo.oo", "ooooo/oo#oo/oo.oo"),
        ("oo./o/o", "oo./o##/o##"),
        ("o\no\n.", "o/o/."),
        ("oo./###/ooo", "oo./###/ooo"),
        ("##.../##.o./.....", "##.../##.o./....."),
        ("XXXX\nX#0X\nXXXX", "oooo/o#.o/oooo"),
    ],
)
def test_other_shapes_stay_as_drawn(text, name):
    assert board_in(text).name == name


@pytest.mark.parametrize("symbols", ["o.#", "oo#", "o.-", "X0_"])
@pytest.mark.parametrize(
    "drawing",
    [
        DRAWN["diamond41"],  # its rows are as long as those of hexagon61
        "#oo/#oo/ooooooo/ooo.ooo/ooooooo/#oo/#oo",  # cross33
        "o/oo/#oo/#o.o/##ooo",  # triangle15
    ],
)
def test_padding_on_the_left_keeps_its_shape_at_a_known_boards_row_lengths(drawing, symbols):
    rows = drawing.split("/")
    board = board_in(spelled(rows, symbols))
    holes = [(y, x) for y, row in enumerate(rows) for x, mark in enumerate(row) if mark != "#"]
    assert (list(board.cells), board.lattice) == (holes, "square")


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (spelled(ROWS, "o.."), "has the rows of cross33"),
        (f"English board\n# a comment\n{PADDED}", "skipped line 1 ('English board')"),
        (spelled(ROWS, "X0-"), "marble=x empty=0"),
        ("  .\n o o\no o o", "lattice is taken to be hex"),
        ("./oo/ooo/oooo/ooooo", "rows of triangle15"),
    ],
)
def test_a_guess_or_a_skipped_line_is_told(text, notice, caplog):
    board_in(text)
    (record,) = caplog.records
    assert (record.name, record.levelname) == ("marblegym", "WARNING")
    assert notice in record.message


@pytest.mark.parametrize("between", ["", " ", "  "])
def test_one_space_more_or_less_never_makes_another_board(between):
    text, misread = spelled(ROWS, "o. ", between), []
    for at, mark in enumerate(text):
        for slipped in (f"{text[:at]} {text[at:]}", text[:at] + text[at + (mark == " ") :]):
            with contextlib.suppress(UsageError):
                misread += [slipped] * (board_in(slipped).name != PADDED)
    assert misread == []


def test_a_name_may_have_a_title_and_a_comment():
    assert solitaire_from(board="My board\nCross45  # the German one").board.name == "cross45"


def test_clean_texts_bring_no_notice(caplog):
    for rules in (solitaire_from(board=PADDED, start="plus"), fox_and_geese_from(layout="flock13")):
        read_position(rules, rules.notation.format_position(rules.start[0]))
    assert not caplog.records


def test_a_position_says_how_to_state_its_symbols():
    text, rules = PUZZLES["plus"].translate(str.maketrans("o.", "xo")), SOLITAIRES[0]
    with pytest.raises(UsageError, match=r"above the rows: 'marble=o empty=x' or 'empty=o marble=x'$"):
        read_position(rules, text)
    assert read_position(rules, f"marble=x\n{text}") == read_position(rules, "plus")
    assert read_position(rules, spelled(ROWS, "o..")) == rules.start
    with pytest.raises(UsageError, match="row 3 of the position holds 'x'"):
        read_position(rules, PUZZLES["cross"].replace("ooo", "oxo"))


def test_a_flock_at_the_bottom_is_refused_unless_it_has_walked_there():
    upside_down = "/".join(STANDARD_LAYOUT.split("/")[::-1])
    for read in (
        lambda: fox_and_geese_from(layout=upside_down.replace("/", "\n")),
        lambda: read_game(f"{upside_down} geese 0"),
        lambda: read_game(upside_down),
    ):
        with pytest.raises(UsageError, match=f"turned over, these rows are {STANDARD_LAYOUT}$"):
            read()
    assert read_position(FoxAndGeese(), f"{upside_down} geese 0 turns=200")["turns"] == 200
    stored = History(fox_and_geese_from(layout=upside_down))
    assert parse_record(format_record(GameRecord(stored))).game.position == stored.position


@pytest.mark.parametrize(
    "text",
    [
        "  OOO\n  OOO\nOOOOOOO\n___X___\n_______\n  ___\n  ___",
        spelled(ROWS, ".o ", " "),
        "o*o/ooo/ooooooo/...x.../......./.../...",
        "0,0,1,0,0\n0,1,1,1,0\n1,1,1,1,1\n0,1,1,1,0\n0,0,1,0,0",
        PUZZLES["plus"].translate(str.maketrans("o.", "xo")),
    ],
)
def test_every_hint_reads(text):
    with pytest.raises(UsageError, match="it reads with") as caught:
        read_game(text)
    hints = re.findall(r"'([^']*=[^']*)'", str(caught.value))
    assert len({read_game(f"{hint}\n{text}").record.game.position for hint in hints}) == len(hints) > 0


@pytest.mark.parametrize("name", VARIANTS)
def test_a_fox_game_is_known_by_its_name_its_drawing_and_its_moves(name):
    rules = FoxGame(variant=name)
    later = played(rules, 0, 3)
    position, drawn = rules.notation.format_position(later[0]), render_text(rules, rules.start[0])
    for text in (
        name,
        drawn,
        drawn.rpartition("\n")[0].rpartition("\n")[0].translate(str.maketrans("G", "g")),
    ):
        if name != "asalto" or text == name:  # it is drawn as halatafl is, unless its geese are counted
            assert read_game(text).record.game.rules.settings == rules.settings
    assert read_game(f"variant: {name}\n{position}").record.game.position == position
    move = rules.notation.move_names[rules.masks(rules.start)[0].argmax()]
    assert read_game(f"{name}\n{move.replace('-', ' steps to ')}").record.game.written_moves() == [move]


@pytest.mark.parametrize(
    "text",
    [
        f"Fox and Geese\n{STANDARD_LAYOUT.replace('/', chr(10))}\nGeese 0  # not fox 3",
        f'"{STANDARD_LAYOUT.lower()} GEESE 0"',
        f"{STANDARD_LAYOUT}geese\n0\nturns=0",
        f"{STANDARD_LAYOUT.replace('G', 'o').replace('.', '_')} geese 0",
        f"egg=* fox=X\n{STANDARD_LAYOUT.translate(str.maketrans('GEF', 'o*X'))} geese 0",
    ],
)
def test_fox_and_geese_in_other_styles(text):
    assert read_position(FoxAndGeese(), text) == FoxAndGeese().start
    if "turns" not in text:
        assert fox_and_geese_from(layout=text).settings["layout"] == STANDARD_LAYOUT


@settings(max_examples=200)
@given(st.sampled_from(SOLITAIRES), symbols(3), st.booleans(), st.booleans(), st.tuples(*spacings.values()))
def test_a_redrawn_board_reads_back_the_same(rules, marks, padded, stated, spacing):
    board, (marble, empty, pad) = rules.board, marks
    text = redrawn(
        board, rules.notation.pieces(rules.start[0]), {"o": marble, ".": empty}, *spacing, padded and pad
    )
    # Our own symbols keep their meaning, unless a legend says otherwise.
    stated |= set(marks[: 2 + padded]) <= set("o.#")
    legend = f"marble={marble} empty={empty} none={pad}\n" if stated else ""
    try:
        assert outline(board_in(legend + text, board.lattice)) == outline(board)
    except UsageError as error:
        assert not stated
        assert padded and board.name not in BOARDS
        assert "it reads with" in str(error)


@settings(max_examples=200)
@given(
    st.sampled_from(SOLITAIRES), symbols(3), st.booleans(), st.integers(0, 999), st.tuples(*spacings.values())
)
def test_a_redrawn_position_reads_back_the_same(rules, marks, padded, seed, spacing):
    game, (marble, empty, pad) = played(rules, seed, seed % 25), marks
    text = redrawn(
        rules.board, rules.notation.pieces(game[0]), {"o": marble, ".": empty}, *spacing, padded and pad
    )
    for legend in (f"marble={marble} empty={empty} none={pad}\n", f"{marble} = peg, {empty} = hole\n"):
        assert read_position(rules, legend + text)["marbles"] == game["marbles"]
    if marble in "x*+@\u25cf\u26ab" and empty in "._-\u25cb\u26aa":
        assert read_position(rules, text)["marbles"] == game["marbles"]


@settings(max_examples=100)
@given(symbols(4), st.integers(0, 999), st.tuples(*spacings.values()))
def test_a_redrawn_game_of_fox_and_geese_reads_back_the_same(marks, seed, spacing):
    rules = FoxAndGeese()
    game = played(rules, seed, seed % 60)
    position = rules.notation.format_position(game[0])
    drawing = redrawn(
        CROSS33, rules.notation.pieces(game[0]), dict(zip("GEF.", marks, strict=True)), *spacing
    )
    legend = "goose={} egg={} fox={} empty={}".format(*marks)
    text = f"{legend}\n{drawing}\n{position.partition(' ')[2]}"
    assert rules.notation.format_position(read_position(rules, text)[0]) == position
    shown = read_position(rules, render_text(rules, game[0]))
    assert rules.notation.format_position(shown[0]).split()[:3] == position.split()[:3]
    assert shown["phase"] == game["phase"]


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.sampled_from(["square", "hex"]), st.integers(1, 3), st.booleans())
def test_the_diagram_of_any_board_can_be_pasted_back(seed, lattice, stretch, wide):
    random = np.random.default_rng(seed)
    shape = (random.integers(1, 4), random.integers(3, 21)) if wide else random.integers(1, 9, 2)
    try:
        drawing = "/".join(map("".join, random.choice(list("oooo.#"), shape)))
        rules = solitaire_from(board=f"marble=o empty=. none=# {drawing}", lattice=lattice)
    except UsageError:
        assume(False)
    assert solitaire_from(**rules.settings).settings == rules.settings
    printed = render_text(rules, rules.start[0]).splitlines()
    respaced = [line[:3] + (" " * (stretch - 1)).join(line[3:]) for line in printed[:-1]]
    for text in (understood(rules, rules.start), "\n".join(respaced)):
        assert outline(board_in(text)) == outline(rules.board)
        assert read_position(rules, text) == rules.start
