"""Positions with exact labels, as files for supervised learning."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from marblegym.agents.by_game import expert_for
from marblegym.agents.core.exact import Exact
from marblegym.agents.core.retrograde import TooLargeError
from marblegym.agents.core.solved_games import MAX_POSITIONS as MAX_SOLVED
from marblegym.agents.core.solved_games import table_size
from marblegym.agents.core.table_cache import cache_folder
from marblegym.envs.adapters.prompts import write_prompts
from marblegym.envs.core.arrays import Array, Games, Rows
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.registry import full_id
from marblegym.envs.core.rules import Rules, difference
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.ids import make_simulator
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, atomic_writer, require_new
from marblegym.envs.support.text import check_seed, flag, one_of, whole_number
from marblegym.training.evaluation.by_game import SUITES
from marblegym.training.evaluation.common.given_positions import LINES_VERSION, NPZ_VERSION
from marblegym.training.evaluation.common.reports import Dataset
from marblegym.training.evaluation.common.suite import KeySet
from marblegym.training.evaluation.exact_suite import DIFFICULTIES, SPLITS, TEST, hashed_splits
from marblegym.training.exports.labelled_positions import draw_pool, even_sample, every_position

REPORT_VERSION = 1
MAX_POSITIONS = 2_000_000
ALL = "all"  # in place of a number of positions
_MOST_WIDTH, _AT_ONCE = 1_000_000, 1 << 15
# JSON has no NaN, and null will not do: PyArrow shifts the values of a list that begins with one, and gives
# no type to a column that begins with many. Each of these lies below every real label.
_IN_PLACE_OF_NAN = {"action_values": -2.0, "distance": -1.0}


def _draw(
    oracle: Exact, simulator: Simulator, count: int, level: str | None, seed: int
) -> tuple[Games, Array]:
    """The walk widens until it meets enough positions."""
    generator, width = np.random.default_rng(seed), max(8, count // 12)
    while True:
        starts = (
            simulator.starts(random_words(generator, width)) if simulator.starts else simulator.rules.start
        )
        pool = draw_pool(oracle, starts, count, width, generator)
        rows = np.flatnonzero(
            pool.difficulties >= 0 if level is None else pool.difficulties == DIFFICULTIES.index(level)
        )
        if len(rows) >= count:
            rows = rows[even_sample(pool.difficulties[rows], count, generator)]
            return pool.games.take(rows), pool.difficulties[rows]
        if (pool.is_whole and not simulator.starts) or width >= min(_MOST_WIDTH, 64 * count):
            kind = f"{level} positions" if level else "positions"
            raise UsageError(
                f"found only {len(rows):,} unfinished {kind} that are not images of each other; "
                f"ask for fewer, or for {ALL}"
            )
        width *= 3


def _list_all(oracle: Exact, simulator: Simulator, level: str | None) -> tuple[Games, Array]:
    if simulator.starts:
        raise UsageError("all positions are those that one start reaches, and this env draws its starts")
    games, difficulties, _ = every_position(oracle, MAX_POSITIONS)
    if level is None:
        return games, difficulties
    rows = np.flatnonzero(difficulties == DIFFICULTIES.index(level))
    if not len(rows):
        raise UsageError(f"{oracle.rules.notation.summary()} has no {level} positions")
    return games.take(rows), difficulties[rows]


def _splits(rules: Rules, games: Games) -> Array:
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


def _columns(oracle: Exact, games: Games, difficulties: Array, observation: str) -> dict[str, Array]:
    rules = oracle.rules
    (observations, masks), (values, distances) = rules.observe(games, observation), oracle.judge(games)
    action_values = np.full(masks.shape, np.nan, np.float32)
    for at in range(0, len(games), _AT_ONCE):
        rows, actions, verdicts = oracle.judge_actions(games[at : at + _AT_ONCE])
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


def _write_lines(file: IO[bytes], columns: dict[str, Array], rules: Rules, games: Games, rows: Rows) -> None:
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


def _write_folder(path: Path, columns: dict[str, Array], rules: Rules, games: Games) -> None:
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


def _oracle_for(rules: Rules, large_table: bool) -> Exact:
    try:
        return expert_for(rules, build=large_table).oracle()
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
    seed, extension = check_seed(seed), path.suffix.lower().removeprefix(".")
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
