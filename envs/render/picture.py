"""A game as a picture of a wooden board. It needs no display."""

import functools
import math
from collections.abc import Iterable

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from marblegym.envs.core.arrays import State
from marblegym.envs.core.boards import Board, Move
from marblegym.envs.core.rules import Rules
from marblegym.envs.render import sprites
from marblegym.envs.support.files import PathLike, atomic_writer

WIDTH, HEIGHT = 480, 512  # multiples of 16, which video encoders want
_SCALE = 2  # lines are drawn this much larger, then reduced
_TABLE, _ENGRAVING, _HIGHLIGHT = (34, 48, 44), (78, 44, 18), (255, 240, 150)
Point = tuple[float, float]


@functools.lru_cache(maxsize=16)
def layout(board: Board) -> tuple[float, list[Point], list[tuple[str, Point]]]:
    """The spacing of the holes, their centres, and the coordinate labels, in pixels."""
    points = np.array(board.points, float)
    slanted = board.lattice == "hex"
    labels: dict[str, Point] = {}
    for (row, column), (x, y) in zip(board.cells, board.points, strict=True):
        labels.setdefault(str(row + 1), (x - 0.78 if slanted else -0.78, y))
        labels.setdefault(chr(ord("a") + column), (x + 0.39, y - 0.68) if slanted else (x, -0.78))
    low, high = points.min(axis=0), points.max(axis=0)
    pitch = min(76.0, (WIDTH - 40) / ((high - low).max() + 2.3))

    def place(point: Point) -> Point:
        x, y = (point - (low + high) / 2) * pitch + WIDTH / 2
        return float(x), float(y)

    return pitch, [place(point) for point in board.points], [(name, place(at)) for name, at in labels.items()]


def _wood() -> Image.Image:
    noise = np.random.default_rng(7)

    def streaks(rows: int, columns: int) -> np.ndarray:
        coarse = Image.fromarray(noise.standard_normal((rows, columns)).astype(np.float32))
        return np.asarray(coarse.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))

    y, x = np.mgrid[:HEIGHT, :WIDTH]
    rings = np.sin(y / 5.5 + 2.2 * streaks(7, 3)) ** 7
    tone = 1.06 + 0.035 * rings + 0.03 * streaks(260, 7) + 0.025 * streaks(12, 2) - (x + y) / 7000
    return Image.fromarray((tone[..., None] * (204, 150, 92)).clip(0, 255).astype(np.uint8))


def _overlay() -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGBA", (WIDTH * _SCALE, HEIGHT * _SCALE))
    return image, ImageDraw.Draw(image)


def _scaled(*numbers: float) -> list[float]:
    return [number * _SCALE for number in numbers]


def _stamp(image: Image.Image, sprite: Image.Image, centre: Point) -> None:
    image.alpha_composite(sprite, (round(centre[0] - sprite.width / 2), round(centre[1] - sprite.height / 2)))


@functools.lru_cache(maxsize=16)
def empty_board(board: Board, goals: tuple[int, ...]) -> Image.Image:
    pitch, centres, labels = layout(board)
    image = Image.new("RGBA", (WIDTH, HEIGHT), _TABLE)
    slab, pen = _overlay()
    pen.rounded_rectangle(_scaled(10, 10, WIDTH - 10, WIDTH - 10), 36 * _SCALE, fill="black")
    slab = slab.reduce(_SCALE)
    image.alpha_composite(slab.filter(ImageFilter.GaussianBlur(5)), (1, 3))
    image.paste(_wood(), mask=slab)
    lines, pen = _overlay()
    for inset, colour in ((10, (255, 230, 185, 130)), (18, (*_ENGRAVING, 130)), (20, (255, 230, 185, 90))):
        corners = _scaled(inset, inset, WIDTH - inset, WIDTH - inset)
        pen.rounded_rectangle(corners, (46 - inset) * _SCALE, outline=colour, width=2 * _SCALE)
    for origin, target in board.lines(2):
        (x0, y0), (x1, y1) = centres[origin], centres[target]
        dx, dy = 0.29 * (x1 - x0), 0.29 * (y1 - y0)
        pen.line(_scaled(x0 + dx, y0 + dy, x1 - dx, y1 - dy), fill=(*_ENGRAVING, 110), width=2 * _SCALE)
    for goal in goals:
        pen.circle(
            _scaled(*centres[goal]), pitch * 0.45 * _SCALE, outline=(*_ENGRAVING, 200), width=2 * _SCALE
        )
    font = ImageFont.load_default(max(9, min(20, pitch * 0.36)) * _SCALE)
    for name, (x, y) in labels:
        pen.text((x * _SCALE, y * _SCALE), name, _ENGRAVING, font, "mm")
    image.alpha_composite(lines.reduce(_SCALE))
    for centre in centres:
        _stamp(image, sprites.hollow(round(pitch)), centre)
    return image


def _last_move(move: Move, pitch: float, centres: list[Point]) -> Image.Image:
    """A ring where the piece landed, and an arrow from where it stood."""
    image, pen = _overlay()
    if move.target is not None:
        x, y = centres[move.target]
        pen.circle(_scaled(x, y), pitch * 0.48 * _SCALE, outline=_HIGHLIGHT, width=3 * _SCALE)
        if move.origin is not None:
            x0, y0 = centres[move.origin]
            angle = math.atan2(y - y0, x - x0)

            def back(distance: float, turn: float = 0.0) -> list[float]:
                reach = distance * pitch
                return _scaled(x - reach * math.cos(angle + turn), y - reach * math.sin(angle + turn))

            pen.line(_scaled(x0, y0) + back(0.7), fill=_HIGHLIGHT, width=4 * _SCALE)
            pen.circle(_scaled(x0, y0), 4 * _SCALE, fill=_HIGHLIGHT)
            pen.polygon(back(0.48) + back(0.76, 0.2) + back(0.76, -0.2), fill=_HIGHLIGHT)
    return image.reduce(_SCALE)


def render_picture(rules: Rules, game: State) -> Image.Image:
    pitch, centres, _ = layout(rules.board)
    image = empty_board(rules.board, rules.marked_holes).copy()
    words = rules.notation.caption(game)
    if game["last_action"] >= 0:
        image.alpha_composite(_last_move(rules.moves[game["last_action"]], pitch, centres))
        words = f"{rules.notation.move_names[game['last_action']]}    {words}"
    for symbol, centre in zip(rules.notation.pieces(game), centres, strict=True):
        if symbol != ".":
            _stamp(image, sprites.piece(symbol, round(pitch)), centre)
    ImageDraw.Draw(image).text(
        (WIDTH / 2, WIDTH + 12), words, (240, 232, 214), ImageFont.load_default(17), "mm"
    )
    return image.convert("RGB")


def save_gif(path: PathLike, rules: Rules, games: Iterable[State], seconds_per_frame: float = 0.45) -> None:
    """Written frame by frame, because Pillow's `save` would hold them all in memory."""
    states = list(games)
    # One palette for all frames keeps the wood from flickering, and lets the GIF store only what changes.
    sample = Image.new("RGB", (2 * WIDTH, HEIGHT))
    for column, game in enumerate((states[0], states[len(states) // 2])):
        sample.paste(render_picture(rules, game), (column * WIDTH, 0))
    palette = sample.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    with atomic_writer(path) as file:
        before = None
        for number, game in enumerate(states, 1):
            frame = render_picture(rules, game).quantize(palette=palette, dither=Image.Dither.NONE)
            if before is None:
                file.writelines(GifImagePlugin.getheader(frame.copy(), info={"loop": 0})[0])
            changed = (before and ImageChops.difference(frame, before).getbbox()) or (0, 0, WIDTH, HEIGHT)
            duration = 3000 if number == len(states) else 1000 * seconds_per_frame
            file.writelines(GifImagePlugin.getdata(frame.crop(changed), changed[:2], duration=duration))
            before = frame
        file.write(b";")
