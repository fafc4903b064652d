"""The rules of every fox game, for one game. `table` is the element that `state.build_tables` fills."""

from marblegym.envs.core.arrays import Array, Entry, State
from marblegym.envs.core.bits import below, nth_bit, only_if, scramble
from marblegym.envs.core.instructions import lowest_bit, popcount
from marblegym.envs.core.jit import inline
from marblegym.envs.fox_games import state as t


@inline
def _actions_on(by_byte: Array, points: int, bits: int, word: int) -> int:
    """Both loops have a fixed length, so they unroll. Most boards need only the first."""
    found = 0
    for byte in range(5):
        found |= by_byte[byte, bits >> 8 * byte & 0xFF, word]
    if points > 40:
        for byte in range(5, 8):
            found |= by_byte[byte, bits >> 8 * byte & 0xFF, word]
    return found


@inline
def _list_legal(table: Entry, game: State, movers: int, may_step: bool) -> None:
    empty, side, jumps = table.all_points & ~game.geese & ~game.foxes, game.side, 0
    for word in range(len(game.legal)):
        legal = _actions_on(table.leaving, table.points, movers, word)
        legal &= _actions_on(table.entering, table.points, empty, word)
        allowed = only_if(may_step, table.steps[side, word])
        if table.jumps[t.FOX, word]:
            allowed |= table.jumps[side, word] & _actions_on(table.crossing, table.points, game.geese, word)
        game.legal[word] = legal & allowed
        jumps |= game.legal[word] & table.jumps[side, word]
    game.choices = 0
    for word in range(len(game.legal)):
        game.legal[word] &= ~only_if(table.compulsory & (jumps != 0), table.steps[side, word])
        game.choices += popcount(game.legal[word])


@inline
def finish(game: State, ending: int) -> None:
    game.ending, game.choices = ending, 0
    for word in range(len(game.legal)):
        game.legal[word] = 0


@inline
def judge(table: Entry, game: State) -> None:
    """From the pieces, the side and the chain: whether that goes on, the legal actions and the ending."""
    too_few, at_goal = popcount(game.geese) <= table.too_few_geese, game.foxes & table.fox_goal
    if game.chain != t.NO_CHAIN:
        _list_legal(table, game, 1 << game.chain, False)
        if game.choices and not (too_few or at_goal):
            for word in range(len(game.legal)):
                game.legal[word] |= table.passes[word]
                game.choices += table.passes[word] != 0
            return
        game.chain, game.side, game.turns = t.NO_CHAIN, t.GEESE, game.turns + 1
    _list_legal(
        table, game, only_if(game.side == t.FOX, game.foxes) | only_if(game.side == t.GEESE, game.geese), True
    )
    if too_few or at_goal:
        finish(game, t.GEESE_CAPTURED if too_few else t.FOX_AT_GOAL)
    elif table.fortress and not table.fortress & ~game.geese:
        finish(game, t.FORTRESS_FILLED)
    elif not game.choices:
        finish(game, t.FOX_TRAPPED if game.side == t.FOX else t.GEESE_BLOCKED)
    elif game.turns >= table.max_turns:
        finish(game, t.TURN_LIMIT)


@inline
def apply(table: Entry, game: State, action: int) -> None:
    """Play a legal action."""
    moved, captured = table.moved[action], table.captured[action]
    game.foxes ^= only_if(game.side == t.FOX, moved)
    game.geese ^= only_if(game.side == t.GEESE, moved) | captured
    game.last_action = action
    if captured:
        game.chain = table.target[action]
    else:
        game.chain, game.side, game.turns = t.NO_CHAIN, 1 - game.side, game.turns + 1
    judge(table, game)


@inline
def is_legal(game: State, action: int) -> bool:
    return bool(game.legal[action >> 6] >> (action & 63) & 1)


@inline
def play(table: Entry, game: State, action: int) -> None:
    if is_legal(game, action):
        apply(table, game, action)
    else:
        finish(game, t.FORFEITED)


@inline
def nth_action(game: State, rank: int) -> int:
    """Legal action number `rank`, found without a branch."""
    bits, first, left = 0, 0, rank
    for word in range(len(game.legal)):
        count = popcount(game.legal[word])
        here = (rank >= 0) & (rank < count)
        bits, first, left = (
            bits | only_if(here, game.legal[word]),
            first | only_if(here, 64 * word),
            left - only_if(rank >= count, count),
        )
        rank -= count
    return first + nth_bit(bits, left)


@inline
def random_action(game: State, word: int) -> int:
    return nth_action(game, below(word, game.choices)) if game.choices else 0


@inline
def winner(game: State) -> int:
    return int(1 - game.side if game.ending == t.FORFEITED else t.WINNER[game.ending])


@inline
def _rank(table: Entry, bits: int) -> int:
    """Among the sets with as many points."""
    rank, count = 0, 0
    while bits:
        count += 1
        rank += table.binomials[lowest_bit(bits), count]
        bits &= bits - 1
    return rank


@inline
def position_key(table: Entry, geese: int, foxes: int, side: int, chain: int) -> int:
    """`chain` is a bitboard."""
    phase = 2 + popcount(foxes & (chain - 1)) if chain else side
    if table.keys_are_hashed:
        return scramble(scramble(scramble(geese) ^ foxes) ^ phase)
    rank = table.first_rank[popcount(geese)] + _rank(table, geese)
    return int((rank * table.fox_placements + _rank(table, foxes)) * table.phases + phase)
