"""What is certain about one game of Fox and Geese without any search: it is over, or the tables win it.

The tables ignore the shuttling ban, the turn limit and the twelve captures, so those are checked here. The
fox's own ban only helps the geese.
"""

from marblegym.agents.fox_and_geese.clean_wins import UNKNOWN, CleanWins, table_rounds
from marblegym.agents.fox_and_geese.heuristic import WIN
from marblegym.envs.core.arrays import State
from marblegym.envs.core.instructions import popcount
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.kernels import landings, neighbours, winner

Tables = tuple[CleanWins, CleanWins, CleanWins]


@kernel
def _rounds_without(table: CleanWins, flock: int, fox: int, left_out: int) -> int:
    """Geese to move: the rounds of their quickest win that does not begin by making the flock `left_out`."""
    empty, best = t.BOARD & ~flock & ~fox, UNKNOWN
    for up, down in ((8, 0), (1, 0), (0, 1)):
        targets = flock << up >> down & empty
        while targets:
            target = targets & -targets
            targets ^= target
            after = flock ^ target ^ target >> up << down
            if after != left_out:
                best = min(best, 1 + table_rounds(table, after, fox))
    return best


@kernel
def clean_rounds(table: CleanWins, game: State) -> int:
    """Fox to move: the most moves that the flock needs under its ban, or UNKNOWN.

    A quickest step never undoes the quickest step before it: the fox could step back as well, and the same
    position would then be two rounds nearer its own win. So the ban can only be in the way of the next move.
    """
    flock, step = game.flock, game.last_step[t.GEESE]
    rounds = table_rounds(table, flock, game.fox)
    if rounds == UNKNOWN or game.shuttles[t.GEESE] < t.SHUTTLE_LIMIT:
        return rounds
    steps, banned = neighbours(game.fox) & ~flock, flock ^ 1 << t.ORIGIN[step] ^ 1 << t.TARGET[step]
    while steps:
        rounds = max(rounds, _rounds_without(table, flock, steps & -steps, banned))
        steps &= steps - 1
    return rounds


@inline
def known_score(tables: Tables, game: State) -> int:
    """0, or for the geese WIN less the turn count by which they have won, or the negative for the fox."""
    if game.ending != t.PLAYING:
        # Robbing the nest ends the game in the middle of a turn, which still counts.
        score = WIN - game.turns - (game.ending == t.NEST_ROBBED)
        return 0 if winner(game) == t.NOBODY else int(score * (1 - 2 * winner(game)))
    if game.phase != t.FOX_MOVES or landings(game.fox, game.flock):
        return 0
    # The fox moves only while fewer than twelve geese are captured, and a clean win loses no more.
    for table in tables:
        if table.pieces == popcount(game.flock) and game.captured <= table.most_captured:
            rounds = clean_rounds(table, game)
            if rounds < UNKNOWN and game.turns + 2 * rounds <= game.max_turns:
                return int(WIN - game.turns - 2 * rounds)
    return 0
