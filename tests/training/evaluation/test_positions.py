import json

import numpy as np
import pytest
from drawing_styles import redrawn
from hypothesis import given, settings
from hypothesis import strategies as st

from marblegym.envs.core.boards import BOARDS
from marblegym.envs.fox_and_geese.rules import STANDARD_LAYOUT, FoxAndGeese
from marblegym.envs.render.viewer import render_text
from marblegym.envs.solitaire.rules import PUZZLES, Solitaire
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.positions import read_positions

CROSS, PLUS = PUZZLES["cross"], PUZZLES["plus"]
RULES = [Solitaire(board=board) for board in BOARDS]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("positions") / "mine.txt"

    def positions_in(text, rules=RULES[0]):
        path.write_text(text, "utf-8")
        return [rules.notation.format_position(game) for game in read_positions(path, rules)]

    return positions_in


@pytest.mark.parametrize(
    "text",
    [
        "cross (easy)\nplus [harder]",
        "cross, plus",
        "Cross Plus",
        f"{CROSS} {PLUS}",
        f"1. {CROSS}\n2) {PLUS}",
        f"1 {CROSS}\n2\t{PLUS}",
        "- cross\n* plus.",
        f"Puzzle 1: cross\nPuzzle 2: {PLUS}",
        "Puzzles\n---\ncross\nThe harder ones\nplus",
        "My cross puzzles\n25/12/2026\ncross#easy\nplus # 2",
        f"#{PLUS}\n# {PLUS}\n## {PLUS}\n##{PLUS}\n{CROSS} # {PLUS}\nplus",
        "# ...\n# .o.\n#...\ncross\nplus",
        f"position\n{CROSS}\n{PLUS}",
        f"{CROSS},easy,6\n{PLUS},harder,9",
        f"name;position\ndiamond;{CROSS}\n;\narrow;{PLUS}",
        f"| n | Position |\n|---|---|\n| 1 | {CROSS} |\n| 2 | plus |",
        f"1.\n{CROSS.replace('/', chr(10))}\n2.\n{PLUS.replace('/', chr(10))}",
        f"{CROSS}/{PLUS}".replace("/", "\n"),
        "marble=x empty=o\n" + CROSS.translate(str.maketrans("o.", "xo")) + "\nplus",
        json.dumps(["cross", PLUS]),
        f'// mine\n["cross",\n "{PLUS}",\n]',
        json.dumps({"positions": [{"position": CROSS, "note": "easy"}, PLUS.split("/")]}, indent=1),
    ],
)
def test_a_file_as_people_write_it(read, text):
    assert read(text) == [CROSS, PLUS]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cross easy\nplus", "line 1: 'cross easy' may be an entry"),
        ("crss (easy)\nplus", "line 1: unknown puzzle 'crss'"),
        ("Crss\nplus", "line 1: unknown puzzle"),
        ("star\nplus", "line 1: unknown puzzle"),
        ("Puzzle 1: Star\nplus", "line 1: unknown puzzle"),
        ("cross\nStar", "line 2: unknown puzzle"),
        ("cross, pluss", "line 1: unknown puzzle 'pluss'"),
        (f"diamond,{CROSS}", "line 1: a puzzle's name stands beside a position"),
        (f"{CROSS} is easy\nplus", "line 1"),
        (f"n,position\n1,{CROSS}\n2,,\n3,plus", "line 3"),
        (f"{CROSS[4:].replace('/', chr(10))}\nplus", "line 1: the position has 6 rows"),
        ('["cross", 4]', "item 2: 4 is not a position"),
    ],
)
def test_an_entry_is_never_lost(read, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(text)


def test_positions_of_fox_and_geese(read):
    rules = FoxAndGeese()
    start, later = (
        rules.notation.format_position(rules.start[0]),
        f"{STANDARD_LAYOUT} fox 0 geese_last=b5-a5:1 turns=1",
    )
    entries = [start, start.replace("/", "\n"), render_text(rules, rules.start[0]), f"4. {later} # ok"]
    assert read("Fox and Geese\n" + "\n".join(entries), rules) == [start] * 3 + [later]


def test_skipped_lines_are_named_once(read, caplog):
    read("Puzzles\n# mine\ncross\nThe harder ones\nplus")
    (message,) = caplog.messages
    assert message.endswith("mine.txt: skipped line 1 ('Puzzles'), line 4 ('The harder ones')")


@settings(max_examples=100)
@given(
    rules=st.sampled_from(RULES),
    seed=st.integers(0, 2**32),
    marks=st.sampled_from(["o.", "O.", "X_", "*.", "10", "\u25cf\u25cb"]),
    styles=st.lists(
        st.sampled_from(["line", "spaced", "drawn", "padded", "printed"]), min_size=1, max_size=4
    ),
    pitch=st.integers(1, 3),
    between=st.sampled_from(["\n", "\n\n", "\r\n# next\r\n"]),
)
def test_rewritten_positions_read_back_the_same(read, rules, seed, marks, styles, pitch, between):
    games = rules.load(np.random.default_rng(seed).integers(0, 1 << 62, 40))
    games, spelling = games[games["ending"] == 0][: len(styles)], dict(zip("o.", marks, strict=True))

    def written(game, style):
        line = rules.notation.format_position(game).translate(str.maketrans(spelling))
        if style in ("line", "spaced"):
            return line if style == "line" else (" " * pitch).join(line)
        if style == "printed":
            return render_text(rules, game)
        return redrawn(
            rules.board, rules.notation.pieces(game), spelling, pitch, pad="#" if style == "padded" else None
        )

    text = between.join(written(game, style) for game, style in zip(games, styles, strict=True))
    assert read(text, rules) == [rules.notation.format_position(game) for game in games]
