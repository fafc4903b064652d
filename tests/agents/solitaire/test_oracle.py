import functools
import subprocess
import sys

import numpy as np
import pytest
import reference
from draw_suites import draw_heldout
from helpers import ROOT
from helpers import SOLITAIRE_CASES as CASES
from hypothesis import given, settings
from hypothesis import strategies as st

from marblegym.agents import Oracle
from marblegym.agents.solitaire import oracle
from marblegym.agents.solitaire.oracle import winning_layers
from marblegym.envs.core.boards import CROSS33
from marblegym.envs.solitaire.kernels import count_marbles
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import expand, held_out, unjump
from marblegym.envs.text.positions import read_positions, read_unfinished

SUITE_FILE = ROOT / "training/evaluation/suites/heldout.txt"

FILE = "cross33-oracle-v1.bin"


@pytest.fixture(scope="module")
def built():
    table = np.zeros(1 << 26, np.uint8)
    return list(oracle.fill_table(table)), table


def test_published_counts_of_reachable_positions(built):
    assert built[0] == CASES["reachable_up_to_symmetry"]
    assert np.bitwise_count(built[1]).sum() == 23_475_688


@pytest.mark.slow
def test_published_counts_of_winning_positions_and_solutions():
    rules, layers = Solitaire(), list(winning_layers())
    assert [len(layer) for layer in layers] == CASES["winning_up_to_symmetry"]
    solutions = np.ones(1, np.int64)
    for layer, following in zip(layers[-2::-1], layers[:0:-1], strict=True):
        parents, _, children = expand(rules, layer)
        children = rules.canonical(children)
        places = following.searchsorted(children) % len(following)
        below, solutions = solutions[places] * (following[places] == children), np.zeros(len(layer), np.int64)
        np.add.at(solutions, parents, below)
    assert solutions.tolist() == [CASES["solutions"]]


@functools.cache
def brute_force(position):
    plain = reference.Solitaire(reference.CROSS, False, position)
    return plain.marbles == {(3, 3)} or any(brute_force(after(position, move)) for move in plain.legal())


def after(position, move):
    plain = reference.Solitaire(reference.CROSS, False, position)
    plain.play(move)
    return CROSS33.format_rows(plain.pieces())


@settings(max_examples=300)
@given(
    st.integers(0, 2**32),
    st.integers(2, 8),
    st.lists(st.integers(0, 75), max_size=2),
    st.sets(st.integers(0, 32), max_size=1),
)
def test_it_agrees_with_brute_force(seed, marbles, triples, holes):
    """Flipping three holes in a line keeps the class, so many of these are hard negatives."""
    rules = Solitaire()
    bits = unjump(rules, np.array([marbles]), np.array([seed]))
    for flips in [*rules.tables[0]["flips"][triples], *(1 << hole for hole in holes)]:
        bits ^= flips
    position = rules.notation.format_position(rules.load(bits)[0])
    assert Oracle().winnable(position).tolist() == [brute_force(position)]
    legal = reference.Solitaire(reference.CROSS, False, position).legal()
    safe = sorted(
        rules.notation.move_names[action] for action in np.flatnonzero(Oracle().safe_jumps(position)[0])
    )
    assert safe == [move for move in legal if brute_force(after(position, move))]


def test_it_takes_texts_observations_and_bitboards():
    rules, texts = Solitaire(), ["diamond", "ooo/ooo/ooooooo/ooooooo/ooooooo/ooo/oo."]
    games = np.concatenate([read_unfinished(rules, text) for text in texts])
    for positions in (texts, rules.observe(games)[0], games["marbles"]):
        assert Oracle().winnable(positions).tolist() == [True, False]
    for bad in ([-1], [1 << 33], np.ones((2, 34)), np.full((1, 33), 2), np.ones(33, np.int8), None):
        with pytest.raises(ValueError, match="positions must be"):
            Oracle().winnable(bad)


def test_the_shipped_suite_is_what_its_definition_gives():
    assert SUITE_FILE.read_text().partition("\n")[2] == draw_heldout()
    rules = Solitaire()
    marbles = read_positions(SUITE_FILE, rules)["marbles"].copy()
    assert count_marbles(marbles).tolist() == [12] * 250 + [16] * 250 + [20] * 250 + [24] * 250
    assert len(set(rules.canonical(marbles))) == 1000
    assert held_out(rules, marbles).all()
    assert Oracle().winnable(np.append(marbles, marbles ^ (1 << 33) - 1)).all()  # winnable, and reachable


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:999] + b"\xff" + data[1000:], lambda _: b""]
)
def test_a_damaged_file_is_rebuilt(tmp_path, monkeypatch, built, damage):
    monkeypatch.setattr(oracle, "_build_table", lambda: built[1])
    load = oracle.load_table.__wrapped__
    load(tmp_path)
    whole = (tmp_path / FILE).read_bytes()
    (tmp_path / FILE).write_bytes(damage(whole))
    (tmp_path / f".{FILE}.dead.partial").write_bytes(b"an interrupted build")
    assert (load(tmp_path) == built[1]).all()
    assert (tmp_path / FILE).read_bytes() == whole
    assert not list(tmp_path.glob("*.partial"))
    monkeypatch.setattr(oracle, "_build_table", lambda: pytest.fail("a whole file was built again"))
    assert (load(tmp_path) == built[1]).all()


def test_it_answers_without_a_writable_cache(tmp_path, monkeypatch, built, caplog):
    monkeypatch.setattr(oracle, "_build_table", lambda: built[1])
    (tmp_path / "file").touch()
    assert (oracle.load_table(tmp_path / "file" / "cache") == built[1]).all()
    assert f"cannot keep {FILE} in {tmp_path}" in caplog.text


@pytest.mark.slow
def test_two_processes_may_build_at_once(tmp_path, monkeypatch):
    monkeypatch.setenv("MARBLEGYM_CACHE", str(tmp_path))
    code = "from marblegym.agents import Oracle; print(Oracle().winnable(['cross', 'plus']).sum())"
    builders = [
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(2)
    ]
    assert [builder.communicate()[0] for builder in builders] == ["2\n", "2\n"]
