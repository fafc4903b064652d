"""Positions with exact labels, as a file for supervised learning."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from marblegym.agents.by_game import expert_for
from marblegym.agents.core.exact import Exact
from marblegym.envs.core.arrays import Array, Games, join_games
from marblegym.envs.core.bits import random_words, scramble_all
from marblegym.envs.core.registry import full_id
from marblegym.envs.core.rules import Rules, difference
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.ids import make_simulator
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, atomic_writer, require_new
from marblegym.envs.support.text import check_seed, one_of, whole_number
from marblegym.training.evaluation.by_game import SUITES
from marblegym.training.evaluation.common.reports import Dataset
from marblegym.training.evaluation.common.suite import KeySet
from marblegym.training.exports.labelled_positions import DIFFICULTIES, draw_pool, even_sample

FORMAT_VERSION = 1
MAX_POSITIONS = 2_000_000
SPLITS = ("train", "validation", "test")
_MOST_WIDTH, _AT_ONCE = 1_000_000, 1 << 15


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
                f"found only {len(rows):,} unfinished {kind} that are not images of each other; ask for fewer"
            )
        width *= 3


def _splits(rules: Rules, games: Games) -> Array:
    """A hash of the position decides, so files of different seeds agree. Our suites are for testing."""
    suites = [
        load()
        for game, load in SUITES.values()
        if type(rules) is game and not difference(load().rules, rules, ("rule",))
    ]
    keys = suites[0].canonical_key(games) if suites else rules.keys(games, True)
    scramble_all(hashes := keys.copy())
    splits: Array = (hashes % 10 - 7).clip(0)
    for suite in suites:  # with their next positions, by which a network may choose its action
        splits[
            KeySet(suite.canonical_key(join_games([suite.games, rules.children(suite.games)[2]]))).holds(keys)
        ] = 2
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


def _write_lines(file: IO[bytes], columns: dict[str, Array]) -> None:
    for at in range(0, len(columns["split"]), _AT_ONCE):
        parts = (column[at : at + _AT_ONCE] for column in columns.values())
        lists = [
            (np.where(np.isnan(part), np.array(None), part) if part.dtype.kind == "f" else part).tolist()
            for part in parts
        ]
        rows = (
            {"version": FORMAT_VERSION, **dict(zip(columns, row, strict=True))}
            for row in zip(*lists, strict=True)
        )
        file.write("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode())


def dataset(
    env: str,
    positions: int,
    out: PathLike,
    *,
    difficulty: str | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
) -> Dataset:
    """Write distinct positions with the oracle's labels, split into train, validation and test.

    Args:
        env: the id of a game that has an oracle.
        positions: how many, up to 2,000,000.
        out: a new file, whose name ends in `.npz` or `.jsonl`.
        difficulty: "trivial", "easy", "medium" or "hard"; by default, all of them evenly.
        seed: for the choice of positions.
        options: the env's options.

    Returns:
        A dict that counts the positions of the `splits` and the `difficulties`.
    """
    path, count = Path(out), whole_number("positions", positions, 1, MAX_POSITIONS)
    level = None if difficulty is None else one_of("difficulty", difficulty, DIFFICULTIES)
    if path.suffix.lower() not in (".npz", ".jsonl"):
        raise UsageError(f"the name {path} must end in .npz or .jsonl")
    require_new(path)
    simulator = make_simulator(env, 1, options or {})
    oracle = expert_for(simulator.rules, build=True).oracle()
    columns = _columns(
        oracle, *_draw(oracle, simulator, count, level, check_seed(seed)), simulator.observation
    )
    with atomic_writer(path) as file:
        if path.suffix.lower() == ".npz":
            about = {
                "version": FORMAT_VERSION,
                "env": full_id(env),
                "rules": json.dumps(dict(simulator.rules.settings)),
            }
            np.savez_compressed(
                file,
                allow_pickle=False,
                **columns,
                **{name: np.array(value) for name, value in about.items()},
            )
        else:
            _write_lines(file, columns)
    return {
        "version": FORMAT_VERSION,
        "out": str(path),
        "env": full_id(env),
        "positions": count,
        "splits": {name: int((columns["split"] == name).sum()) for name in SPLITS},
        "difficulties": {name: int((columns["difficulty"] == name).sum()) for name in DIFFICULTIES},
    }
