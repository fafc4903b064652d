"""Fox and Hounds on 8 by 8 squares, for Pgx. Run it to hold it against marblegym's `hounds8`.

It is written for the peer's speed. Boards are 32 bits, one for each dark square. There are 8 actions where
marblegym has 98, because mctx pays for every action, legal or not. The hounds' action `2 * n + direction`
moves the nth hound in reading order, and the fox's action is its direction.
"""

import json
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pgx
from pgx._src.struct import dataclass

from marblegym.envs import load_game

ENV_ID = "marblegym/FoxAndHounds-v0"
CASES = Path(__file__).parent.parent / "tests" / "cases" / "fox_games.json"
HOUNDS, FOX = 0, 1
SQUARES, ACTIONS, OBSERVATION_SIZE = 32, 8, 65

# Rows count from 1, at the top. An odd row ends at the right edge, and an even one begins at the left.
FIRST_ROW = np.uint32(0x0000000F)
ODD_ROWS, EVEN_ROWS = np.uint32(0x0F0F0F0F), np.uint32(0xF0F0F0F0)
ODD_OFF_EDGE, EVEN_OFF_EDGE = np.uint32(0x07070707), np.uint32(0xE0E0E0E0)
SQUARE_BITS = np.uint32(1) << np.arange(SQUARES, dtype=np.uint32)
BATCH = 1024  # of `in_batches`


class Position(NamedTuple):
    """All that the rules need, and so all that a search tree keeps."""

    hounds: jax.Array = FIRST_ROW
    fox: jax.Array = SQUARE_BITS[30]
    side: jax.Array = np.int32(FOX)


def _down_left(bits):
    return (bits & ODD_ROWS) << 4 | (bits & EVEN_OFF_EDGE) << 3


def _down_right(bits):
    return (bits & ODD_OFF_EDGE) << 5 | (bits & EVEN_ROWS) << 4


def _up_left(bits):
    return (bits & ODD_ROWS) >> 4 | (bits & EVEN_OFF_EDGE) >> 5


def _up_right(bits):
    return (bits & ODD_OFF_EDGE) >> 3 | (bits & EVEN_ROWS) >> 4


def square_of(bit):
    return jax.lax.population_count(bit - 1).astype(jnp.int32)


def move_of(position, action):
    """The bits of the squares that an action leaves and enters. The second is 0 off the board."""
    hounds = position.hounds
    for rank in range(1, 4):
        hounds = jnp.where(action // 2 >= rank, hounds & (hounds - 1), hounds)
    hound = hounds & -hounds
    fox = jnp.where(action < 4, position.fox, 0)

    is_fox, goes_right = position.side == FOX, action % 2 == 1
    source = jnp.where(is_fox, fox, hound)
    down = jnp.where(goes_right, _down_right(source), _down_left(source))
    up = jnp.where(goes_right, _up_right(source), _up_left(source))
    return source, jnp.where(is_fox & (action >= 2), up, down)


def play(position, action):
    source, target = move_of(position, action)
    moved, is_fox = source | target, position.side == FOX
    hounds = position.hounds ^ jnp.where(is_fox, 0, moved)
    fox = position.fox ^ jnp.where(is_fox, moved, 0)
    return Position(hounds, fox, 1 - position.side)


def _empty(position):
    return ~(position.hounds | position.fox)


def legal_actions(position):
    _, targets = move_of(position, jnp.arange(ACTIONS, dtype=jnp.uint32))
    return targets & _empty(position) != 0


def is_over(position):
    """The side that moved last has then won: the fox is on row 1, or the other side has no move."""
    pieces = jnp.where(position.side == FOX, position.fox, position.hounds)
    fox = jnp.where(position.side == FOX, position.fox, 0)
    targets = _down_left(pieces) | _down_right(pieces) | _up_left(fox) | _up_right(fox)
    return (targets & _empty(position) == 0) | (position.fox & FIRST_ROW != 0)


def observe(position):
    """As marblegym does: the hounds' squares, the fox's, and whether the fox acts."""
    # XLA's `concatenate` would make the whole env six times slower.
    part, square = np.divmod(np.arange(OBSERVATION_SIZE), SQUARES)
    boards = jnp.where(part == 0, position.hounds, position.fox)
    words = jnp.where(part == 2, jnp.uint32(position.side == FOX), boards)
    return words & SQUARE_BITS[square] != 0


def random_actions(key, masks):
    """One random number for each game, where `jax.random.categorical` draws one for each action."""
    counts = jnp.cumsum(masks, axis=1, dtype=jnp.int32)
    ranks = (jax.random.uniform(key, (len(masks),)) * counts[:, -1]).astype(jnp.int32)
    return (counts <= ranks[:, None]).sum(axis=1)


@dataclass
class State(pgx.State):
    current_player: jax.Array = jnp.int32(FOX)
    observation: jax.Array = jnp.zeros(OBSERVATION_SIZE, jnp.bool_)
    rewards: jax.Array = jnp.zeros(2, jnp.float32)
    terminated: jax.Array = jnp.bool_(False)
    truncated: jax.Array = jnp.bool_(False)
    legal_action_mask: jax.Array = legal_actions(Position())
    _step_count: jax.Array = jnp.int32(0)
    _x: Position = Position()

    @property
    def env_id(self):
        return FoxAndHounds.id


class FoxAndHounds(pgx.Env):
    id, version, num_players = "fox_and_hounds", "v0", 2

    def _init(self, key):
        return State()

    def _step(self, state, action, key):
        position = play(state._x, action)
        terminated = is_over(position)
        results = jnp.where(jnp.arange(2) == state.current_player, 1.0, -1.0)
        return state.replace(
            current_player=position.side,
            rewards=jnp.where(terminated, results, 0.0),
            terminated=terminated,
            legal_action_mask=legal_actions(position),
            _x=position,
        )

    def _observe(self, state, player_id):
        return observe(state._x)


# Between the two libraries


def positions_of(observations):
    hounds, fox = observations[:, :SQUARES], observations[:, SQUARES:-1]
    return Position(
        hounds.astype(np.uint32) @ SQUARE_BITS,
        fox.astype(np.uint32) @ SQUARE_BITS,
        observations[:, -1].astype(np.int32),
    )


def _actions_by_squares():
    squares = {}
    for square in range(SQUARES):
        row, place = divmod(square, 4)
        column = "abcdefgh"[2 * place + 1 - row % 2]
        squares[f"{column}{row + 1}"] = square

    game, table = load_game(ENV_ID), np.full((SQUARES, SQUARES), -1)
    for action in range(game.num_actions):
        source, target = game.format_move(action).split("-")
        table[squares[source], squares[target]] = action
    return jnp.asarray(table)


ACTIONS_BY_SQUARES = _actions_by_squares()


def marblegym_action(position, action):
    """The number that marblegym gives to a legal action."""
    source, target = move_of(position, action)
    return ACTIONS_BY_SQUARES[square_of(source), square_of(target)]


def in_batches(function, observations):
    """Call a jitted function of positions on any number of them, in the one shape that it compiles for."""
    count = len(observations)
    padded = np.pad(observations, ((0, -count % BATCH), (0, 0)), mode="edge")
    parts = [function(positions_of(batch)) for batch in np.split(padded, len(padded) // BATCH)]
    return jax.tree.map(lambda *columns: np.concatenate(columns)[:count], *parts)


# The check


@jax.jit
@jax.vmap
def _every_step(position):
    state = State(current_player=position.side, legal_action_mask=legal_actions(position), _x=position)
    actions = jnp.arange(ACTIONS)
    children = jax.vmap(FoxAndHounds().step, (None, 0))(state, actions)
    return state.legal_action_mask, marblegym_action(position, actions), children


def _check_lines_of_play():
    expected = json.loads(CASES.read_text())["variants"]["hounds8"]["lines_of_play"]
    observations = np.asarray(FoxAndHounds().init(None).observation)[None]
    for count in expected:
        legal, _, children = in_batches(_every_step, observations)
        assert legal.sum() == count, f"{legal.sum():,} lines of play in place of {count:,}"
        observations = children.observation[legal & ~children.terminated]


def _check_every_move():
    """Returns the number of positions. None can arise after two different numbers of actions."""
    states, positions = load_game(ENV_ID).start(1), 1
    while len(states):
        parents, actions, ours = states.expand()
        legal, numbers, theirs = in_batches(_every_step, states.observe())
        rows, slots = legal.nonzero()
        order = np.lexsort((numbers[rows, slots], rows))
        moves = rows[order], slots[order]
        assert np.array_equal(moves[0], parents), "the numbers of legal actions differ"
        assert np.array_equal(numbers[moves], actions), "the legal actions differ"
        assert np.array_equal(theirs.observation[moves], ours.observe()), "the observations differ"
        assert np.array_equal(theirs.terminated[moves], ours.finished), "the endings differ"
        assert np.array_equal(theirs.rewards[moves], ours.rewards), "the rewards differ"

        _, distinct = np.unique(ours.keys(), return_index=True)
        positions += len(distinct)
        states = ours[distinct[~ours.finished[distinct]]]
    return positions


def check():
    _check_lines_of_play()
    positions = _check_every_move()
    print(f"The game for Pgx has our counts of lines of play, and our moves in all {positions:,} positions.")


if __name__ == "__main__":
    check()
