import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

from marblegym.envs.core.boards import BOARDS, find_board
from marblegym.envs.core.history import History
from marblegym.envs.render import picture
from marblegym.envs.render.picture import layout, save_gif
from marblegym.envs.solitaire.rules import Solitaire


def test_ansi():
    env = gym.make("marblegym/SolitaireTriangle-v0", render_mode="ansi")
    env.reset()
    env.step(env.unwrapped.parse_move("a3-a1"))
    assert env.render().splitlines() == [
        "        a",
        " 1     o b",
        " 2    . o c",
        " 3   . o o d",
        " 4  o o o o e",
        " 5 o o o o o",
        "13 marbles left, 1 move (last: a3-a1)",
    ]


@pytest.mark.parametrize("board", [*BOARDS, "oo.", "o" * 25 + ".", "oo.#o/#####/ooo.o"])
def test_the_picture_shows_a_marble_in_exactly_the_full_holes(board):
    env = gym.make("marblegym/Solitaire-v0", board=board, render_mode="rgb_array")
    observation, _ = env.reset()
    frame = env.render().astype(int)
    blue = [
        frame[round(y), round(x), 2] > frame[round(y), round(x), 0] for x, y in layout(find_board(board))[1]
    ]
    assert blue == observation.tolist()


def test_the_pieces_differ_in_outline():
    outlines = [np.array(picture.piece(symbol, 64))[..., 3] > 200 for symbol in "GEF"]
    assert all((outlines[index] != outlines[index - 1]).sum() > 100 for index in range(3))


def test_a_picture_draws_and_calls_the_pieces_as_the_variant_names_them():
    geese = {"start": "GGG/.../.F.", "lines": ["rows", "columns"], "captures": "none"}
    hounds = geese | {"geese_name": ["hound", "hounds"]}
    frames = []
    for variant in (geese, hounds):
        env = gym.make("marblegym/FoxGame-v0", variant=variant, side="geese", render_mode="rgb_array")
        env.reset()
        frames.append(env.render())
    differs = frames[0] != frames[1]
    board, caption = differs[: picture.WIDTH], differs[picture.WIDTH :]
    assert board.any()
    assert caption.any()


def test_a_gif_has_a_frame_for_each_state(tmp_path):
    game = History(Solitaire())
    game.play_move("d2-d4")
    save_gif(tmp_path / "game.gif", game.rules, [state[0] for state in game.states])
    with Image.open(tmp_path / "game.gif") as gif:
        assert gif.n_frames == 2


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r'pip install "\.\[window\]"'):
        gym.make("marblegym/Solitaire-v0", render_mode="human")
