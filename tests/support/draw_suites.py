"""How the fixed suites were drawn. Each function gives the text of a file, less its first line."""

import numpy as np

from marblegym.agents.fox_and_geese.clean_wins import ROWS, WINDOW, no_table
from marblegym.agents.fox_and_geese.solver import SEARCH_DEPTH, TABLE_DEPTH, only_table, search_for_proofs
from marblegym.agents.names import load_agent
from marblegym.agents.solitaire.oracle import CentreOracle, winning_layers
from marblegym.envs.core.arrays import Bitboards, Flags, GameArray, Rows, join_games
from marblegym.envs.core.bits import scramble_all
from marblegym.envs.core.simulator import RandomOpenings
from marblegym.envs.fox_and_geese import kernels as t
from marblegym.envs.fox_and_geese.kernels import decide_endings
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import held_out
from marblegym.training.evaluation.arena import play_games, seeds_for
from marblegym.training.evaluation.fox_and_geese import Won
from marblegym.training.evaluation.task import OPENING_TURNS

_ALL_HOLES = (1 << 33) - 1
DISTANCES, EACH = (5, 10, 20, 35), 250
_PIECES, _DRAWS_AT_ONCE, _GAMES_FOR_THE_FOX = 17, 200_000, 800


def draw_heldout() -> str:
    """The text of `heldout.txt`. A hash picks the sample and turns each position, so it never changes."""
    rules = Solitaire()
    lines = []
    layers, symmetries = winning_layers(), rules.symmetries()
    for size in (12, 16, 20, 24):
        candidates = layers[32 - size][held_out(rules, layers[32 - size])]
        hashes = candidates.copy()
        scramble_all(hashes)
        for row in np.argsort(hashes)[:250]:
            turned = rules.transform(rules.load(candidates[row : row + 1]), symmetries[hashes[row] % 8])
            lines.append(rules.notation.format_position(turned[0]))
    return "\n".join([*lines, ""])


def is_reachable(oracle: CentreOracle, marbles: Bitboards) -> Flags:
    """A game played backwards on the complement is a game too, so the oracle answers this as well."""
    return oracle.winnable(marbles ^ _ALL_HOLES)


def draw_unreachable() -> dict[str, str]:
    """The texts of both files: uniform among the held-out positions, which no start of ours is."""
    rules, oracle = Solitaire(), CentreOracle()
    marbles = np.random.default_rng(1).integers(_ALL_HOLES, size=1 << 22)
    marbles = marbles[oracle.winnable(marbles) & ~is_reachable(oracle, marbles) & held_out(rules, marbles)]
    marbles = marbles[np.sort(np.unique(rules.canonical(marbles), return_index=True)[1])]
    texts = {}
    for name, size in (("unreachable", 2000), ("unreachable-validation", 1000)):
        lines = [rules.notation.format_position(game) for game in rules.load(marbles[:size])]
        texts[name] = "\n".join([*lines, ""])
        marbles = marbles[size:]
    return texts


def _random_positions(rules: FoxAndGeese, random: np.random.Generator) -> GameArray:
    """Geese to move. Uniform over the flocks within five rows that the start can reach by its row counts."""
    rows, tops = t.SQUARE_OF_HOLE // 8, random.integers(ROWS - WINDOW + 1, size=(_DRAWS_AT_ONCE, 1))
    order = (random.random((_DRAWS_AT_ONCE, len(rows))) + ((rows < tops) | (rows >= tops + WINDOW))).argsort()
    squares = 1 << t.SQUARE_OF_HOLE[order]
    games = rules.start.repeat(_DRAWS_AT_ONCE)
    games["flock"], games["egg"] = squares[:, :_PIECES].sum(axis=1), squares[:, 0]
    games["fox"] = squares[
        np.arange(_DRAWS_AT_ONCE), random.integers(_PIECES, len(rows), size=_DRAWS_AT_ONCE)
    ]
    decide_endings(games)
    # A flock that fits several windows counts for the first alone.
    usable = (tops[:, 0] == 0) | (rows[order[:, :_PIECES]].max(axis=1) == tops[:, 0] + WINDOW - 1)
    for row in range(1, ROWS):
        above = (1 << 8 * row) - 1
        usable &= np.bitwise_count(games["flock"] & above) <= np.bitwise_count(rules.start["flock"] & above)
    return games.take(np.flatnonzero(usable & (games["ending"] == t.PLAYING)))


def _distinct(rules: FoxAndGeese, games: GameArray) -> Rows:
    return np.sort(np.unique(rules.keys(games, True), return_index=True)[1])


def draw_geese(rules: FoxAndGeese, seed: int, each: int = EACH) -> Won:
    random, games, rounds = np.random.default_rng(seed), rules.start[:0], np.empty(0, np.int64)
    while min(np.count_nonzero(rounds == distance) for distance in DISTANCES) < each:
        games = join_games(
            [games.take(np.flatnonzero(np.isin(rounds, DISTANCES))), _random_positions(rules, random)]
        )
        games = games.take(_distinct(rules, games))
        rounds = search_for_proofs(rules, games, TABLE_DEPTH[t.GEESE], only_table(_PIECES, True))[0].rounds
    rows = np.concatenate([np.flatnonzero(rounds == distance)[:each] for distance in DISTANCES])
    return Won(games.take(rows), rounds[rows])


def draw_fox(rules: FoxAndGeese, seed: int, count: int = EACH) -> Won:
    """From games between two depth-2 searches: each game's first forced win that depth 2 cannot see."""
    player, no_tables, found = load_agent("alphabeta-v0:2"), (no_table(),) * 3, []
    starts = RandomOpenings(rules, OPENING_TURNS)(seeds_for(seed, _GAMES_FOR_THE_FOX, 1))
    played = play_games(rules, starts, (player, player), seeds_for(seed, _GAMES_FOR_THE_FOX, 3))
    for row in range(_GAMES_FOR_THE_FOX):
        games = join_games(played.game(row).states)
        games["turns"] = 0
        games = games.take(np.flatnonzero((games["phase"] == t.FOX_MOVES) & (games["ending"] == t.PLAYING)))
        deep = search_for_proofs(rules, games, SEARCH_DEPTH[t.FOX], no_tables)[0]
        won = np.flatnonzero(deep.winners == t.FOX)
        missed = won[search_for_proofs(rules, games.take(won), 2, no_tables)[0].winners != t.FOX]
        found += [Won(games.take(missed[:1]), deep.rounds[missed[:1]])] * len(missed[:1])
        if len(found) >= count and len(_distinct(rules, join_games([won.games for won in found]))) == count:
            break
    games = join_games([won.games for won in found])
    rows = _distinct(rules, games)
    return Won(games.take(rows), np.concatenate([won.rounds for won in found])[rows])


def draw_proven() -> str:
    """The text of `proven.txt`."""
    rules = FoxAndGeese()
    lines = []
    for side, won in zip(rules.players, (draw_geese(rules, 1), draw_fox(rules, 1)), strict=True):
        lines += [
            f"{rules.notation.format_position(game)};{side};{rounds}"
            for game, rounds in zip(*won, strict=True)
        ]
    return "\n".join([*lines, ""])
