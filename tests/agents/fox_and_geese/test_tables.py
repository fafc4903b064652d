import io
import itertools
import subprocess
import sys

import numpy as np
import pytest
import reference
from table_checks import count_wins

from marblegym.agents.fox_and_geese import clean_wins
from marblegym.agents.fox_and_geese.clean_wins import (
    UNKNOWN,
    build_table,
    from_bytes,
    table_for,
    table_rounds,
    to_bytes,
)

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (17, (24_616_647, 59_739_942, 142_790_364, 57)),
        (13, (55_182_612, 56_093_496, 182_211_770, 88)),
        (12, (46_743_268, 28_301_849, 104_116_637, 98)),
    ],
)
@slow
def test_the_counts_equal_those_of_an_independent_program(pieces, expected):
    assert count_wins(table_for(pieces)) == expected


def test_a_small_table_equals_plain_backward_induction():
    def steps(cell, ways, flock):
        return [
            to for way in ways if (to := reference.shifted(cell, way)) in reference.CROSS and to not in flock
        ]

    def can_capture(fox, flock):
        return any(
            steps(reference.shifted(fox, way), [way], flock)
            for way in reference.EIGHT_WAYS
            if reference.shifted(fox, way) in flock
        )

    windows = ([cell for cell in reference.CROSS if top <= cell[0] < top + 5] for top in range(3))
    flocks = {frozenset(cells) for window in windows for cells in itertools.combinations(window, 24)}
    after = {f: [f - {a} | {b} for a in f for b in steps(a, reference.STRAIGHT[1:], f)] for f in flocks}
    positions, rounds = [(f, fox) for f in flocks for fox in reference.CROSS if fox not in f], {}
    quiet = [(f, fox, steps(fox, reference.STRAIGHT, f)) for f, fox in positions if not can_capture(fox, f)]
    for count in range(20):
        rounds |= {
            (f, fox): count
            for f, fox, moves in quiet
            if (f, fox) not in rounds and all(any((g, to) in rounds for g in after[f]) for to in moves)
        }
    table = table_for(24)
    for flock, (row, column) in positions:
        found = table_rounds(table, sum(1 << 8 * r + c for r, c in flock), 1 << 8 * row + column)
        assert found == rounds.get((flock, (row, column)), UNKNOWN)
    assert 10 < max(rounds.values()) < 19


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MARBLEGYM_CACHE", str(tmp_path))
    monkeypatch.setattr(clean_wins, "_loaded", {})
    return tmp_path


def test_a_table_is_mapped_and_a_damaged_one_is_rebuilt(empty_cache):
    assert table_for(22, build=False).pieces == 0
    whole = to_bytes(table_for(22))
    assert not table_for(22).rounds.flags.owndata
    (path,) = empty_cache.glob("*.bin")
    clean_wins._loaded.clear()
    damaged = bytearray(path.read_bytes())
    damaged[-5] ^= 1
    path.unlink()
    path.write_bytes(damaged)
    assert table_for(22, build=False).pieces == 0
    assert np.array_equal(to_bytes(table_for(22)), whole)
    assert path.read_bytes() != damaged


def test_it_needs_no_writable_folder(empty_cache, monkeypatch, caplog):
    (empty_cache / "file").touch()
    monkeypatch.setenv("MARBLEGYM_CACHE", str(empty_cache / "file/cache"))
    assert np.array_equal(table_for(22).rounds, from_bytes(build_table(22)).rounds)
    assert "so each process builds it" in caplog.text


def test_of_two_processes_only_one_builds(empty_cache):
    code = (
        "from marblegym.agents.fox_and_geese import clean_wins as tables; build = tables.build_table;"
        "tables.build_table = lambda pieces: print('built') or build(pieces);"
        "print(tables.table_for(20).rounds.sum())"
    )
    processes = [
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in "ab"
    ]
    printed = sorted(line for process in processes for line in process.communicate()[0].split())
    assert printed == [str(table_for(20, build=False).rounds.sum())] * 2 + ["built"]


def test_commands_that_never_needed_a_table_build_none(empty_cache, command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("hint\n"))
    assert "Type `prove`" in command("play", "geese")[1]
    records = empty_cache / "games"
    assert (
        command("eval", "greedy", "--opponent", "random", "--games", 2, "--show", "--records", records)[0]
        == 0
    )
    assert command("replay", records / "game-0001.txt")[0] == 0
    assert not list(empty_cache.glob("clean-wins*"))
