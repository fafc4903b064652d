"""Alpha-beta search for Fox and Geese."""

import numpy as np

from marblegym.agents.core.solver import MAX_DEPTH, UNLIMITED
from marblegym.agents.fox_and_geese.clean_wins import UNKNOWN, CleanWins, table_rounds
from marblegym.agents.fox_and_geese.heuristic import WIN, flock_score
from marblegym.envs.core.arrays import Array, Entry, GameArray, GameRow, Seeds
from marblegym.envs.core.bits import below, popcount, scramble
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import kernels as fox
from marblegym.envs.fox_and_geese import kernels as t
from marblegym.envs.fox_and_geese.kernels import landings, neighbours, position_key, side_to_act, winner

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
def clean_rounds(table: CleanWins, game: GameRow) -> int:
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
def known_score(tables: Tables, game: GameRow) -> int:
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


# Alpha-beta search for Fox and Geese. Depth counts turns, and a turn may be several actions.
#
# The search keeps its own stack, because Numba cannot safely cache a recursive function.
#
# Given `tables`, it is a search for proofs: it stops at what they know, and tells positions apart exactly.
# Without them Numba compiles those branches away, and it is the yardstick `alphabeta`.


_MAX_PLIES = 4 * MAX_DEPTH + 64  # a huff and a pass in each round, and every piece captured
_INFINITY = 2 * WIN
_EXACT, _AT_LEAST, _AT_MOST = range(3)
_FRAME = np.dtype(
    [
        # Scores are for the side that acts in this frame.
        *(
            (name, np.int64)
            for name in ("key", "depth", "alpha", "beta", "best", "best_action", "count", "next")
        ),
        ("actions", np.int16, fox.MAX_CHOICES),
        ("order", np.int32, fox.MAX_CHOICES),
    ]
)
_ENTRY = np.dtype(
    [("key", np.int64), ("score", np.int32), ("action", np.int16), ("depth", np.int8), ("bound", np.int8)]
)


@inline
def _key(game: GameRow, salt: int) -> int:
    """`salt` differs for each root, so no search sees the entries of another."""
    status = game.phase | game.captured << 2
    for side in range(2):
        if game.shuttles[side] > 1:
            status |= (game.last_step[side] << 2 | game.shuttles[side]) << (12 + 12 * side)
    return scramble(scramble(scramble(game.flock ^ salt) ^ game.fox ^ game.egg * 3) ^ status)


@inline
def _enter(
    game: GameRow, frame: Entry, table: Array, history: Array, salt: int, is_root: bool, tables: Tables | None
) -> None:
    """List and rank the actions to search. With none listed, `frame.best` is already the score."""
    side = side_to_act(game)
    frame.count, frame.next, frame.best, frame.best_action, frame.key = 0, 0, -_INFINITY, -1, 0
    if tables is not None:
        frame.best = 0 if is_root else known_score(tables, game) * (1 - 2 * side)
        if frame.best:
            return
        frame.best = -_INFINITY
    if game.ending != t.PLAYING or frame.depth <= 0:
        frame.best = flock_score(game) * (1 - 2 * side)
        # Past the horizon the fox may stand still or capture, to the end of any chain.
        if game.ending != t.PLAYING or side == t.GEESE or frame.best >= frame.beta:
            return
        for index in range(fox.list_actions(game, frame.actions)):
            if t.FIRST_CAPTURE <= frame.actions[index] < t.PASS:
                frame.actions[frame.count], frame.order[frame.count] = frame.actions[index], 0
                frame.count += 1
        return
    key = _key(game, salt)
    if tables is not None:
        key = scramble(scramble(scramble(position_key(game, False)) ^ salt) ^ game.turns)
    entry = table[key & (len(table) - 1)]
    known = entry.key == key
    if known and entry.depth >= frame.depth and not is_root:
        too_good, too_bad = entry.score >= frame.beta, entry.score <= frame.alpha
        if entry.bound == _EXACT or (too_good if entry.bound == _AT_LEAST else too_bad):
            frame.best = entry.score
            return
    frame.key, frame.count = key, fox.list_actions(game, frame.actions)
    for index in range(frame.count):
        action = frame.actions[index]
        # The first of equal actions is kept, so shuffling the root breaks ties by the seed.
        order = below(scramble(salt + action), 1 << 20) if is_root else history[side, min(action, t.PASS)]
        if tables is not None and is_root:
            order = action  # one fixed order, steps forward first, keeps a whole strategy small
        order += (t.FIRST_CAPTURE <= action < t.PASS) << 28
        frame.order[index] = order + ((known and action == entry.action and not is_root) << 29)


@inline
def _take_next(frame: Entry) -> int:
    top = frame.next
    for index in range(top + 1, frame.count):
        if frame.order[index] > frame.order[top]:
            top = index
    action, first = frame.actions[top], frame.next
    frame.actions[top], frame.order[top] = frame.actions[first], frame.order[first]
    frame.actions[first] = action
    frame.next += 1
    return int(action)


@inline
def _leave(game: GameRow, frame: Entry, table: Array, history: Array) -> None:
    if frame.key == 0:
        return
    entry = table[frame.key & (len(table) - 1)]
    entry.key, entry.score, entry.action, entry.depth = frame.key, frame.best, frame.best_action, frame.depth
    entry.bound = (
        _AT_LEAST if frame.best >= frame.beta else (_AT_MOST if frame.best <= frame.alpha else _EXACT)
    )
    if frame.best >= frame.beta:
        side, action = side_to_act(game), min(frame.best_action, t.PASS)
        history[side, action] = min(history[side, action] + frame.depth * frame.depth, 1 << 27)


@inline
def _root_noise(frame: Entry, salt: int, noise: int) -> int:
    """What is added to the score of the root's action that is being searched."""
    return below(scramble(~salt + frame.actions[frame.next - 1]), noise + 1)


@kernel
def _search(
    games: GameArray,
    frames: Array,
    table: Array,
    history: Array,
    depth: int,
    salt: int,
    limit: int,
    noise: int,
    tables: Tables | None,
) -> int:
    """Search `games[0]`, and leave the answer in `frames[0]`. Returns the nodes, or -1 past `limit`."""
    ply, nodes = 0, 1
    frames[0].depth, frames[0].alpha, frames[0].beta = depth, -_INFINITY, _INFINITY
    _enter(games[0], frames[0], table, history, salt, True, tables)
    while nodes <= limit:
        frame, game = frames[ply], games[ply]
        if frame.next < frame.count and frame.best < frame.beta:
            games[ply + 1] = game
            child, after = frames[ply + 1], games[ply + 1]
            fox.apply(after, _take_next(frame))
            alpha = max(frame.alpha, frame.best) - (0 if ply else _root_noise(frame, salt, noise))
            if side_to_act(after) != side_to_act(game):
                child.depth, child.alpha, child.beta = frame.depth - 1, -frame.beta, -alpha
            else:
                child.depth, child.alpha, child.beta = frame.depth, alpha, frame.beta
            _enter(after, child, table, history, salt, False, tables)
            ply, nodes = ply + 1, nodes + 1
            continue
        _leave(game, frame, table, history)
        if ply == 0:
            return nodes
        ply -= 1
        parent = frames[ply]
        score = -frame.best if side_to_act(games[ply]) != side_to_act(game) else frame.best
        score += 0 if ply else _root_noise(parent, salt, noise)
        if score > parent.best:
            parent.best, parent.best_action = score, parent.actions[parent.next - 1]
    return -1


@kernel
def _search_all(
    roots: GameArray,
    seeds: Seeds,
    depth: int,
    limit: int,
    noise: int,
    workspace: tuple[Array, ...],
    results: Array,
    tables: Tables | None,
) -> None:
    """A row of `results` is the action (-1 past `limit`), its score for the mover, and the nodes searched."""
    games, frames, table, history = workspace
    for row in range(len(roots)):
        games[0] = roots[row]
        salt = _key(roots[row], scramble(seeds[row])) ^ roots[row].turns
        for action in range(history.shape[1]):
            history[0, action] = history[1, action] = 0
        results[row, 2] = 0
        # Shallower searches fill the table and the history, which order the deeper ones.
        for shallower in range(2 - depth % 2, depth + 1, 2):
            nodes = _search(games, frames, table, history, shallower, salt, limit, noise, tables)
            results[row, 2] += nodes
            if nodes < 0:
                break
        results[row, 0], results[row, 1] = frames[0].best_action if nodes > 0 else -1, frames[0].best


def search(
    games: GameArray,
    seeds: Seeds,
    depth: int,
    limit: int = UNLIMITED,
    tables: Tables | None = None,
    noise: int = 0,
) -> Array:
    """int64 (games, 3): the best action, its score for the side that acts, and the nodes searched.

    With `noise`, the seed adds up to that many points to the score of each first action.
    """
    workspace = (
        np.empty(_MAX_PLIES, t.GAME),
        np.empty(_MAX_PLIES, _FRAME),
        np.zeros(1 << min(20, 6 + 3 * depth // 2), _ENTRY),
        np.empty((2, t.PASS + 1), np.int64),
    )
    results = np.empty((len(games), 3), np.int64)
    _search_all(games, seeds, depth, limit, noise, workspace, results, tables)
    return results


def best_actions(rules: Rules, games: GameArray, seeds: Seeds, depth: int, limit: int, noise: int) -> Array:
    return search(games, seeds, depth, limit, noise=noise)
