"""`dataset`: positions with exact labels, as files for supervised learning.

The positions are all that the start reaches, or a sample from a walk that meets every value and difficulty.
The oracle labels them, a hash of each position gives its split, and they are written as NPZ or JSON Lines.
"""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from marblegym.agents.by_game import solver_for
from marblegym.agents.core.oracle import GameOracle
from marblegym.agents.core.retrograde import MAX_POSITIONS as MAX_SOLVED
from marblegym.agents.core.retrograde import KeyIndex, TooLargeError, table_size
from marblegym.agents.core.table_cache import cache_folder
from marblegym.envs.adapters.prompts import write_prompts
from marblegym.envs.core.arrays import Array, GameArray, Rows, join_games
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.registry import full_id
from marblegym.envs.core.rules import Rules, difference
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.ids import make_simulator
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, atomic_writer, require_new
from marblegym.envs.support.text import check_seed, flag, one_of, whole_number
from marblegym.training.evaluation.evaluate import SUITES
from marblegym.training.evaluation.exact import (
    DIFFICULTIES,
    SPLITS,
    TEST,
    difficulties_of,
    hashed_splits,
    layers,
    ranks_within,
)
from marblegym.training.evaluation.positions import LINES_VERSION, NPZ_VERSION, KeySet
from marblegym.training.evaluation.reports import Dataset

REPORT_VERSION = 1
MAX_POSITIONS = 2_000_000
ALL = "all"  # in place of a number of positions

_AT_ONCE = 1 << 15  # positions
_MOST_DEPTH = 400  # of the walk, in actions
_MOST_WIDTH = 1_000_000
_POOL_FACTOR = 3  # a partial oracle is slow, so its walk stops at this many times the positions wanted
_UNKNOWN_VALUE = 2  # in place of NaN, so that unknown positions are one group
# JSON has no NaN, and null will not do: PyArrow shifts the values of a list that begins with one, and gives
# no type to a column that begins with many. Each of these lies below every real label.
_IN_PLACE_OF_NAN = {"action_values": -2.0, "distance": -1.0}


# Choosing the positions


class Pool(NamedTuple):
    games: GameArray
    difficulties: Array  # indices into DIFFICULTIES
    is_whole: bool  # whether the game has no other positions


def even_sample(groups: Array, count: int, generator: np.random.Generator) -> Rows:
    """As many rows from each group as from any other, as far as the groups last, in random order."""
    order = generator.permutation(len(groups))
    ranks = ranks_within(groups[order])
    lowest_ranks = np.argsort(ranks, kind="stable")[:count]
    chosen: Rows = order[np.sort(lowest_ranks)]
    return chosen


def _expand(oracle: GameOracle, games: GameArray, seen: KeyIndex) -> tuple[Array, GameArray, Array]:
    """Each game's difficulty, or -1 if its value is unknown; and the new children, with their values."""
    rules = oracle.rules
    _, _, after = rules.children(games)
    after["last_action"] = -1
    rows, _, of_actions = oracle.evaluate_actions(games)
    difficulties = difficulties_of(oracle.evaluate(games).values, rows, of_actions.values)
    playing = np.flatnonzero(after["ending"] == 0)
    _, unseen = seen.add(rules.keys(after.take(playing), True))
    new = playing[unseen]
    return difficulties, after.take(new), np.nan_to_num(of_actions.values[new], nan=_UNKNOWN_VALUE)


def draw_pool(
    oracle: GameOracle, starts: GameArray, wanted: int, width: int, generator: np.random.Generator
) -> Pool:
    """A breadth-first walk that keeps `width` positions at each depth, with all values equally often."""
    seen = KeyIndex(wanted)
    _, distinct = seen.add(oracle.rules.keys(starts, True))
    games = starts.take(distinct)
    walked: list[GameArray] = []
    difficulties: list[Array] = []
    is_whole = True
    for _ in range(_MOST_DEPTH):
        parts = [_expand(oracle, games[at : at + _AT_ONCE], seen) for at in range(0, len(games), _AT_ONCE)]
        part_difficulties, children, values = zip(*parts, strict=True)
        walked.append(games)
        difficulties.extend(part_difficulties)

        games = join_games(children)
        is_whole &= len(games) <= width
        games = games.take(even_sample(np.concatenate(values), width, generator))
        if not len(games):
            break
        if not oracle.is_complete:
            labelled = sum((part >= 0).sum() for part in difficulties)
            if labelled > _POOL_FACTOR * wanted:
                break
    return Pool(join_games(walked), np.concatenate(difficulties), is_whole and not len(games))


def every_position(oracle: GameOracle, most: int) -> Pool:
    """All the unfinished ones that the start reaches, up to symmetry."""
    too_many = f"{oracle.rules.notation.summary()} has more than {most:,} positions; ask for a number"
    if not oracle.is_complete:
        raise UsageError(too_many)
    parts: list[GameArray] = []
    difficulties: list[Array] = []
    count = 0
    for layer in layers(oracle.rules, most):
        count += len(layer)
        if count > most:
            raise UsageError(too_many)
        rows, _, of_actions = oracle.evaluate_actions(layer)
        difficulties.append(difficulties_of(oracle.evaluate(layer).values, rows, of_actions.values))
        parts.append(layer)
    return Pool(join_games(parts), np.concatenate(difficulties), is_whole=True)


def _draw(
    oracle: GameOracle, simulator: Simulator, count: int, level: str | None, seed: int
) -> tuple[GameArray, Array]:
    """The walk widens until it meets enough positions."""
    generator = np.random.default_rng(seed)
    width = max(8, count // 12)  # a first guess
    widest = min(_MOST_WIDTH, 64 * count)
    while True:
        starts = simulator.rules.start
        if simulator.starts:
            starts = simulator.starts(random_words(generator, width))
        pool = draw_pool(oracle, starts, count, width, generator)
        if level is None:
            rows = np.flatnonzero(pool.difficulties >= 0)
        else:
            rows = np.flatnonzero(pool.difficulties == DIFFICULTIES.index(level))
        if len(rows) >= count:
            rows = rows[even_sample(pool.difficulties[rows], count, generator)]
            return pool.games.take(rows), pool.difficulties[rows]
        has_met_all = pool.is_whole and not simulator.starts
        if has_met_all or width >= widest:
            kind = f"{level} positions" if level else "positions"
            raise UsageError(
                f"found only {len(rows):,} unfinished {kind} that are not images of each other; "
                f"ask for fewer, or for {ALL}"
            )
        width *= 3


def _list_all(oracle: GameOracle, simulator: Simulator, level: str | None) -> tuple[GameArray, Array]:
    if simulator.starts:
        raise UsageError("all positions are those that one start reaches, and this env draws its starts")
    games, difficulties, _ = every_position(oracle, MAX_POSITIONS)
    if level is None:
        return games, difficulties
    rows = np.flatnonzero(difficulties == DIFFICULTIES.index(level))
    if not len(rows):
        raise UsageError(f"{oracle.rules.notation.summary()} has no {level} positions")
    return games.take(rows), difficulties[rows]


# Labelling and writing them


def _splits(rules: Rules, games: GameArray) -> Array:
    """A hash of the position decides, so files of different seeds agree. Our suites are for testing."""
    suites = [
        load()
        for game, load in SUITES.values()
        if type(rules) is game and not difference(load().rules, rules, ("rule",))
    ]
    keys = suites[0].canonical_key(games) if suites else rules.keys(games, True)
    splits = hashed_splits(keys)
    for suite in suites:
        splits[KeySet(suite.keys_with_children).holds(keys)] = TEST
    return splits


def _columns(oracle: GameOracle, games: GameArray, difficulties: Array, observation: str) -> dict[str, Array]:
    rules = oracle.rules
    observations, masks = rules.observe(games, observation)
    values, distances = oracle.evaluate(games)
    action_values = np.full(masks.shape, np.nan, np.float32)
    for at in range(0, len(games), _AT_ONCE):
        rows, actions, verdicts = oracle.evaluate_actions(games[at : at + _AT_ONCE])
        action_values[at + rows, actions] = verdicts.values
    return {
        "position": np.array([rules.notation.format_position(game) for game in games]),
        "observation": observations,
        "mask": masks,
        "value": values,
        "distance": distances,
        "action_values": action_values,
        "difficulty": np.array(DIFFICULTIES)[difficulties],
        "split": np.array(SPLITS)[_splits(rules, games)],
    }


def _write_npz(path: Path, columns: dict[str, Array], env: str, rules: Rules) -> None:
    about = {"version": NPZ_VERSION, "env": env, "rules": json.dumps(dict(rules.settings))}
    arrays = columns | {name: np.array(value) for name, value in about.items()}
    with atomic_writer(path) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def _write_lines(
    file: IO[bytes], columns: dict[str, Array], rules: Rules, games: GameArray, rows: Rows
) -> None:
    """These have the texts too, which at a fixed width would make an NPZ file huge."""
    move_names = np.array(rules.notation.move_names)
    for at in range(0, len(rows), _AT_ONCE):
        chunk = rows[at : at + _AT_ONCE]
        part = {name: column[chunk] for name, column in columns.items()}
        for name, filler in _IN_PLACE_OF_NAN.items():
            part[name] = np.nan_to_num(part[name], nan=filler)
        for index, prompt in enumerate(write_prompts(rules, games.take(chunk), legal_moves=True)):
            legal = np.flatnonzero(part["mask"][index])
            row = {
                "version": LINES_VERSION,
                **{name: column[index].tolist() for name, column in part.items()},
                "prompt": prompt,
                "moves": move_names[legal].tolist(),
                "move_values": part["action_values"][index, legal].tolist(),
            }
            file.write(json.dumps(row, separators=(",", ":"), allow_nan=False).encode() + b"\n")


def _write_folder(path: Path, columns: dict[str, Array], rules: Rules, games: GameArray) -> None:
    """JSON Lines, in files whose names Hugging Face takes for the splits. The folder appears when whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", f".{path.name}.", path.parent) as scratch:
        folder = Path(scratch) / path.name  # the scratch folder itself is closed to other users
        for split in SPLITS:
            rows = np.flatnonzero(columns["split"] == split)
            if len(rows):  # the loader refuses an empty file
                with atomic_writer(folder / f"{split}.jsonl") as file:
                    _write_lines(file, columns, rules, games, rows)
        require_new(path)
        folder.rename(path)


def _oracle_for(rules: Rules, large_table: bool) -> GameOracle:
    try:
        return solver_for(rules, build=large_table).oracle()
    except TooLargeError as error:
        if large_table:
            raise
        raise UsageError(
            f"{rules.notation.summary()} is too large to solve unasked. --large-table (large_table=True) "
            f"tries it, with a table of up to {table_size(MAX_SOLVED)} in {cache_folder()}"
        ) from error


def dataset(
    env: str,
    positions: int | Literal["all"],
    out: PathLike,
    *,
    difficulty: str | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    large_table: bool = False,
) -> Dataset:
    """Write distinct positions with the oracle's labels, split into train, validation and test.

    Args:
        env: the id of a game that has an oracle.
        positions: how many, up to 2,000,000, or "all" that the start of a small game reaches.
        out: a new `.npz` file, or a new folder, which gets a JSON Lines file for each split.
        difficulty: "trivial", "easy", "medium" or "hard"; by default, all of them evenly.
        seed: for the choice of positions.
        options: the env's options.
        large_table: solve a game of over 3 million positions, whose table takes up to 1.5 GB in the cache.

    Returns:
        A dict that counts the positions of the `splits` and the `difficulties`.
    """
    path = Path(out)
    count = None if positions == ALL else whole_number("positions", positions, 1, MAX_POSITIONS)
    level = None if difficulty is None else one_of("difficulty", difficulty, DIFFICULTIES)
    seed = check_seed(seed)
    extension = path.suffix.lower().removeprefix(".")
    if extension != "npz" and extension.isalpha():
        raise UsageError(
            f"cannot write {path}: name a .npz file, or a folder such as {path.with_suffix('')}, "
            "which gets a .jsonl file for each split"
        )
    require_new(path)
    simulator = make_simulator(env, 1, options or {})
    oracle = _oracle_for(simulator.rules, flag("large_table", large_table))
    if count is None:
        games, difficulties = _list_all(oracle, simulator, level)
    else:
        games, difficulties = _draw(oracle, simulator, count, level, seed)
    columns = _columns(oracle, games, difficulties, simulator.observation)
    if extension == "npz":
        _write_npz(path, columns, full_id(env), simulator.rules)
    else:
        _write_folder(path, columns, simulator.rules, games)
    return {
        "version": REPORT_VERSION,
        "out": str(path),
        "env": full_id(env),
        "positions": len(games),
        "splits": {name: int((columns["split"] == name).sum()) for name in SPLITS},
        "difficulties": {name: int((columns["difficulty"] == name).sum()) for name in DIFFICULTIES},
    }
