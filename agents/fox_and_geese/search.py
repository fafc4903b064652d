"""Alpha-beta search for Fox and Geese. Depth counts turns, and a turn may be several actions.

Without `tables` it is the yardstick `alphabeta`, whose play must never change. Given them, it is a search for
proofs: it stops at what they know, and tells positions apart exactly. Numba compiles the other case away.

The search keeps its own stack of frames, because Numba cannot safely cache a recursive function.
"""

import numpy as np

from marblegym.agents.core.solver import MAX_DEPTH, UNLIMITED
from marblegym.agents.fox_and_geese.clean_wins import UNKNOWN, CleanWins, table_rounds
from marblegym.agents.fox_and_geese.heuristic import WIN, flock_score, sign_of
from marblegym.envs.core.arrays import Array, Entry, GameArray, GameRow, Seeds
from marblegym.envs.core.bits import below, popcount, scramble
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import kernels
from marblegym.envs.fox_and_geese.kernels import landings, neighbours, position_key, side_to_act, winner

Tables = tuple[CleanWins, CleanWins, CleanWins]

_MAX_PLIES = 4 * MAX_DEPTH + 64  # a huff and a pass in each round, and every piece captured
_INFINITY = 2 * WIN
_EXACT, _AT_LEAST, _AT_MOST = range(3)  # what a stored score says of the true one
# Actions are searched in falling order of rank: the best of an earlier search, captures, and then by history.
_RANK_OF_STORED_BEST = 1 << 29
_RANK_OF_CAPTURE = 1 << 28
_MOST_HISTORY = 1 << 27
_ROOT_RANKS = 1 << 20

# A position on the stack. Scores are for the side that acts in it.
_FRAME = np.dtype(
    [
        ("key", np.int64),  # 0 if its result is not to be stored
        ("depth", np.int64),
        ("alpha", np.int64),
        ("beta", np.int64),
        ("best", np.int64),
        ("best_action", np.int64),
        ("count", np.int64),  # of `actions`
        ("next", np.int64),  # how many of them have been taken
        ("actions", np.int16, kernels.MAX_CHOICES),
        ("ranks", np.int32, kernels.MAX_CHOICES),
    ]
)
# Of the transposition table
_ENTRY = np.dtype(
    [("key", np.int64), ("score", np.int32), ("action", np.int16), ("depth", np.int8), ("bound", np.int8)]
)


# What the tables of clean wins prove


@kernel
def _rounds_without(table: CleanWins, flock: int, fox: int, left_out: int) -> int:
    """Geese to move: the rounds of their quickest win that does not begin by making the flock `left_out`."""
    empty = kernels.BOARD & ~flock & ~fox
    best = UNKNOWN
    for shift_up, shift_down in ((8, 0), (1, 0), (0, 1)):  # of the bits, for a step forward, right and left
        targets = (flock << shift_up >> shift_down) & empty
        while targets:
            target = targets & -targets
            targets ^= target
            origin = target >> shift_up << shift_down
            after = flock ^ origin ^ target
            if after != left_out:
                best = min(best, 1 + table_rounds(table, after, fox))
    return best


@kernel
def clean_rounds(table: CleanWins, game: GameRow) -> int:
    """Fox to move: the most moves that the flock needs under its ban, or UNKNOWN.

    A quickest step never undoes the quickest step before it: the fox could step back as well, and the same
    position would then be two rounds nearer its own win. So the ban can only be in the way of the next move.
    """
    flock = game.flock
    rounds = table_rounds(table, flock, game.fox)
    if rounds == UNKNOWN or game.shuttles[kernels.GEESE] < kernels.SHUTTLE_LIMIT:
        return rounds
    step = game.last_step[kernels.GEESE]
    banned_flock = flock ^ (1 << kernels.ORIGIN[step]) ^ (1 << kernels.TARGET[step])
    fox_targets = neighbours(game.fox) & ~flock
    while fox_targets:
        fox = fox_targets & -fox_targets
        fox_targets ^= fox
        rounds = max(rounds, _rounds_without(table, flock, fox, banned_flock))
    return rounds


@inline
def known_score(tables: Tables, game: GameRow) -> int:
    """0, or for the geese WIN less the turn count by which they have won, or the negative for the fox."""
    if game.ending != kernels.PLAYING:
        # Robbing the nest ends the game in the middle of a turn, which still counts.
        score = WIN - game.turns - (game.ending == kernels.NEST_ROBBED)
        return 0 if winner(game) == kernels.NOBODY else int(score * sign_of(winner(game)))
    if game.phase != kernels.FOX_MOVES or landings(game.fox, game.flock):
        return 0
    # The fox moves only while fewer than twelve geese are captured, and a clean win loses no more.
    for table in tables:
        if table.pieces == popcount(game.flock) and game.captured <= table.most_captured:
            rounds = clean_rounds(table, game)
            if rounds < UNKNOWN and game.turns + 2 * rounds <= game.max_turns:
                return int(WIN - game.turns - 2 * rounds)
    return 0


# The search


@inline
def _key(game: GameRow, salt: int) -> int:
    """`salt` differs for each root, so no search sees the entries of another."""
    status = game.phase | game.captured << 2
    for side in range(2):
        if game.shuttles[side] > 1:
            status |= (game.last_step[side] << 2 | game.shuttles[side]) << (12 + 12 * side)
    return scramble(scramble(scramble(game.flock ^ salt) ^ game.fox ^ game.egg * 3) ^ status)


@inline
def _is_capture(action: int) -> bool:
    return kernels.FIRST_CAPTURE <= action < kernels.PASS


@inline
def _enter_horizon(game: GameRow, frame: Entry) -> None:
    """At the end of the game or of the depth. The fox may still capture, to the end of any chain."""
    side = side_to_act(game)
    frame.best = flock_score(game) * sign_of(side)
    if game.ending != kernels.PLAYING or side == kernels.GEESE or frame.best >= frame.beta:
        return
    for index in range(kernels.list_actions(game, frame.actions)):
        if _is_capture(frame.actions[index]):
            frame.actions[frame.count] = frame.actions[index]
            frame.ranks[frame.count] = 0
            frame.count += 1


@inline
def _settles(entry: Entry, frame: Entry) -> bool:
    """Whether a stored result makes it needless to search the frame."""
    if entry.depth < frame.depth:
        return False
    if entry.bound == _AT_LEAST:
        return bool(entry.score >= frame.beta)
    if entry.bound == _AT_MOST:
        return bool(entry.score <= frame.alpha)
    return True


@inline
def _enter(
    game: GameRow,
    frame: Entry,
    transpositions: Array,
    history: Array,
    salt: int,
    is_root: bool,
    tables: Tables | None,
) -> None:
    """List and rank the actions to search. With none listed, `frame.best` is already the score."""
    side = side_to_act(game)
    frame.key = 0
    frame.count = 0
    frame.next = 0
    frame.best = -_INFINITY
    frame.best_action = -1
    if tables is not None and not is_root:
        proved = known_score(tables, game)
        if proved:
            frame.best = proved * sign_of(side)
            return
    if game.ending != kernels.PLAYING or frame.depth <= 0:
        _enter_horizon(game, frame)
        return

    key = _key(game, salt)
    if tables is not None:
        key = scramble(scramble(scramble(position_key(game, False)) ^ salt) ^ game.turns)
    entry = transpositions[key & (len(transpositions) - 1)]
    is_stored = entry.key == key and not is_root
    if is_stored and _settles(entry, frame):
        frame.best = entry.score
        return

    frame.key = key
    frame.count = kernels.list_actions(game, frame.actions)
    for index in range(frame.count):
        action = frame.actions[index]
        if not is_root:
            rank = history[side, min(action, kernels.PASS)]
        elif tables is None:  # the first of equal actions is kept, so shuffling them breaks ties by the seed
            rank = below(scramble(salt + action), _ROOT_RANKS)
        else:  # one fixed order, steps forward first, keeps a whole strategy small
            rank = action
        rank += _RANK_OF_CAPTURE * _is_capture(action)
        rank += _RANK_OF_STORED_BEST * (is_stored and action == entry.action)
        frame.ranks[index] = rank


@inline
def _take_next(frame: Entry) -> int:
    """The best-ranked action that is left: one step of a selection sort."""
    first = frame.next
    top = first
    for index in range(first + 1, frame.count):
        if frame.ranks[index] > frame.ranks[top]:
            top = index
    action = frame.actions[top]
    frame.actions[top] = frame.actions[first]
    frame.ranks[top] = frame.ranks[first]
    frame.actions[first] = action
    frame.next += 1
    return int(action)


@inline
def _leave(game: GameRow, frame: Entry, transpositions: Array, history: Array) -> None:
    """Store the frame's result, and credit an action that caused a cut."""
    if frame.key == 0:
        return
    entry = transpositions[frame.key & (len(transpositions) - 1)]
    entry.key = frame.key
    entry.score = frame.best
    entry.action = frame.best_action
    entry.depth = frame.depth
    if frame.best >= frame.beta:
        entry.bound = _AT_LEAST
        side = side_to_act(game)
        action = min(frame.best_action, kernels.PASS)
        history[side, action] = min(history[side, action] + frame.depth * frame.depth, _MOST_HISTORY)
    elif frame.best <= frame.alpha:
        entry.bound = _AT_MOST
    else:
        entry.bound = _EXACT


@inline
def _root_noise(frame: Entry, salt: int, noise: int) -> int:
    """What is added to the score of the root's action that is being searched."""
    return below(scramble(~salt + frame.actions[frame.next - 1]), noise + 1)


@kernel
def _search(
    games: GameArray,
    frames: Array,
    transpositions: Array,
    history: Array,
    depth: int,
    salt: int,
    limit: int,
    noise: int,
    tables: Tables | None,
) -> int:
    """Search `games[0]`, and leave the answer in `frames[0]`. Returns the nodes, or -1 past `limit`."""
    ply = 0
    nodes = 1
    frames[0].depth = depth
    frames[0].alpha, frames[0].beta = -_INFINITY, _INFINITY
    _enter(games[0], frames[0], transpositions, history, salt, True, tables)
    while nodes <= limit:
        frame, game = frames[ply], games[ply]
        if frame.next < frame.count and frame.best < frame.beta:  # go down to the next child
            games[ply + 1] = game
            child, after = frames[ply + 1], games[ply + 1]
            kernels.apply(after, _take_next(frame))
            alpha = max(frame.alpha, frame.best)
            if ply == 0:
                alpha -= _root_noise(frame, salt, noise)
            if side_to_act(after) != side_to_act(game):
                child.depth = frame.depth - 1
                child.alpha, child.beta = -frame.beta, -alpha
            else:
                child.depth = frame.depth
                child.alpha, child.beta = alpha, frame.beta
            _enter(after, child, transpositions, history, salt, False, tables)
            ply += 1
            nodes += 1
            continue

        # The frame is done, so its score goes up to its parent.
        _leave(game, frame, transpositions, history)
        if ply == 0:
            return nodes
        ply -= 1
        parent = frames[ply]
        score = -frame.best if side_to_act(games[ply]) != side_to_act(game) else frame.best
        if ply == 0:
            score += _root_noise(parent, salt, noise)
        if score > parent.best:
            parent.best = score
            parent.best_action = parent.actions[parent.next - 1]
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
    games, frames, transpositions, history = workspace
    for row in range(len(roots)):
        games[0] = roots[row]
        salt = _key(roots[row], scramble(seeds[row])) ^ roots[row].turns
        for action in range(history.shape[1]):
            history[0, action] = history[1, action] = 0
        results[row, 2] = 0
        # Shallower searches, a round apart, fill the transpositions and the history, which order deeper ones.
        first_depth = 1 if depth % 2 else 2
        for shallower in range(first_depth, depth + 1, 2):
            nodes = _search(games, frames, transpositions, history, shallower, salt, limit, noise, tables)
            results[row, 2] += nodes
            if nodes < 0:
                break
        results[row, 0] = frames[0].best_action if nodes > 0 else -1
        results[row, 1] = frames[0].best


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
    stack = np.empty(_MAX_PLIES, kernels.GAME)
    frames = np.empty(_MAX_PLIES, _FRAME)
    index_bits = min(20, 6 + 3 * depth // 2)
    transpositions = np.zeros(1 << index_bits, _ENTRY)
    history = np.empty((2, kernels.PASS + 1), np.int64)  # by side and action: how often it has caused a cut
    workspace = stack, frames, transpositions, history
    results = np.empty((len(games), 3), np.int64)
    _search_all(games, seeds, depth, limit, noise, workspace, results, tables)
    return results


def alphabeta(rules: Rules, games: GameArray, seeds: Seeds, depth: int, limit: int, noise: int) -> Array:
    """`search` as an `AlphaBetaSearch`."""
    return search(games, seeds, depth, limit, noise=noise)
