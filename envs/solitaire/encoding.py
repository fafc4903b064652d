"""Observations of Marble Solitaire. docs/solitaire.md gives their layout."""

from marblegym.envs.core.arrays import Array, Games, Masks, Observations
from marblegym.envs.core.bits import spread
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.solitaire import kernels as rules
from marblegym.envs.solitaire.state import JumpTable, is_standard, jump_table, standard_table


@inline
def _encode(board: JumpTable, games: Games, flats: Observations, masks: Masks) -> None:
    for row in range(len(games)):
        spread(games[row].marbles, board.holes, flats[row], 0)
        rules.write_mask(board, games[row], masks[row])


@kernel
def encode_flat(tables: Array, games: Games, flats: Observations, masks: Masks) -> None:
    if is_standard(tables):
        _encode(standard_table(tables), games, flats, masks)
    else:
        _encode(jump_table(tables), games, flats, masks)


@kernel
def encode_planes(tables: Array, games: Games, planes: Observations, masks: Masks) -> None:
    """`planes` is (games, 3, cells): marbles, empty holes, goal."""
    table = tables[0]
    for row in range(len(games)):
        for plane in range(3):
            for cell in range(planes.shape[2]):
                planes[row, plane, cell] = 0
        for hole in range(table.holes):
            planes[row, 1 - (games[row].marbles >> hole & 1), table.cell[hole]] = 1
            planes[row, 2, table.cell[hole]] = table.goals >> hole & 1
        rules.write_mask(jump_table(tables), games[row], masks[row])
