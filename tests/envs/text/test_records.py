import numpy as np
import pytest
from helpers import ROOT, SOLITAIRE_CASES
from hypothesis import given, settings
from hypothesis import strategies as st

from marblegym.envs.core.history import GameRecord, History, format_record
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.text.records import parse_record, read_record

BOOK = SOLITAIRE_CASES["bergholt_1912_in_18_moves"].split()


@pytest.mark.parametrize(
    "rules",
    [
        Solitaire(start="diamond", goal="any"),
        Solitaire(board="hexagon61"),
        Solitaire(board="##ooo/oo.oo/#ooo", lattice="hex"),
        FoxAndGeese(max_cycles=40),
        FoxAndGeese(layout="GEG/G.G/......./......./......./.F./...", nest_egg=False, huffing=False),
    ],
)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), name=st.text(min_size=1).filter(str.strip))
def test_a_record_survives_a_round_trip(rules, seed, name):
    game, random = History(rules), np.random.default_rng(seed)
    while not game.is_over and len(game.actions) < 80:
        game.play(random.choice(np.flatnonzero(rules.masks(game.now)[0])))
    later = History(rules, game.states[1], game.actions[1:]) if len(game.actions) > 1 else game
    for original in (game, later):
        read = parse_record(format_record(GameRecord(original, {"fox": f"{name}\n1. d2-d4"}))).game
        assert (read.actions, read.position) == (original.actions, original.position)


@pytest.mark.parametrize(
    "text",
    [
        " ".join(BOOK),
        ",".join(BOOK).upper(),
        "; ".join(BOOK).replace("-", " \u2013 ") + ".",
        "Bergholt's solution (1912), 18 moves\n\n" + "\n".join(f"{n}. {m}" for n, m in enumerate(BOOK, 1)),
        "Solution: " + " ".join(f"{n}){m}" for n, m in enumerate(BOOK, 1)).replace("-", "\u2014"),
        "\n".join(f"- {m}  # good" for m in BOOK),
        "\n".join(f'{n}\t"{m}"' for n, m in enumerate(BOOK, 1)),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_moves_as_books_print_them(text, encoding, tmp_path):
    (tmp_path / "book.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_record(tmp_path / "book.txt").game.written_moves() == BOOK


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("d2-d4\n\nd2-d4", "line 3, move 2: d2-d4 is illegal: there is no marble on d2"),
        ("d2-d4 d5-d4", "line 1, move 2: d5-d4 is not a jump"),
        ("d2-d4\nd5-", "line 2: 'd5-' .* is not a move"),
        ("d2-d4\nf3d", "line 2: 'f3d' .* is not a move"),
        ("marblegym record 1\nresult: 30 marbles left, 2 moves\nd2-d4", "may be cut short: its result is"),
        ("game: fox_and_geese\nresult: Fox wins\nc3-c4", "may be cut short"),
        ("a1-a3", "no hole 'a1'"),
        ("Dear diary", "holds no moves"),
        ("marblegym record 2", "format version is 2"),
        ("marblegym record 1\nbord: cross45", "line 2: unknown header 'bord'; did you mean 'board'"),
        ("marblegym record 1\ngame: chess", "unknown game"),
        ("marblegym record 1\ngame: solitaire\nd2-d4\ngame: solitaire", "one game"),
        ("game: fox and geese\nhuffing: maybe\nc3-c4", "huffing must be True or False"),
        (SOLITAIRE_CASES["quickest_dead_end"] + " d2-d4", "move 7: .* the game is over"),
    ],
)
def test_a_bad_record_names_the_line_and_the_reason(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_record(text)


def test_an_oversized_record_is_refused(tmp_path):
    (tmp_path / "big.txt").write_text(" " * 1_000_001)
    with pytest.raises(ValueError, match="limit of 1,000,000 bytes"):
        read_record(tmp_path / "big.txt")


def test_a_version_1_record_still_opens():
    record = read_record(ROOT / "tests/cases/record-v1.txt")
    assert record.notes == {"fox": "alphabeta:2", "geese": "greedy"}
    assert record.game.caption().startswith("Fox wins")
