"""A game as a picture of a wooden board, also in a GIF or a notebook. It needs no display.

Everything is drawn here with Pillow, so there are no image files. The pieces and the empty board are cached.
"""

import base64
import functools
import html
import io
import math
from collections.abc import Iterable

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from marblegym.envs.core.arrays import GameArray, GameRow
from marblegym.envs.core.boards import Board, Move
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.files import PathLike, atomic_writer

Colour = tuple[int, int, int]
Point = tuple[float, float]

WIDTH, HEIGHT = 480, 512  # multiples of 16, which video encoders want
_SCALE = 2  # lines are drawn this much larger, then reduced
_SIZE = 256  # of the square on which a piece is drawn; its coordinates below are in these pixels
_INK = (40, 26, 18)
_TABLE = (34, 48, 44)
_ENGRAVING = (78, 44, 18)
_HIGHLIGHT = (255, 240, 150)
_CAPTION = (240, 232, 214)
_LAST_FRAME_MILLISECONDS = 3000
_MOST_SHOWN = 6  # in a notebook


def render_picture(rules: Rules, game: GameRow) -> Image.Image:
    notation = rules.notation
    pitch, centres, _ = layout(rules.board)
    image = empty_board(rules.board, rules.marked_holes).copy()
    caption = notation.in_own_words(notation.caption(game))
    last_action = game["last_action"]
    if last_action >= 0:
        image.alpha_composite(_last_move(rules.moves[last_action], pitch, centres))
        caption = f"{notation.move_names[last_action]}    {caption}"
    names = notation.piece_names()
    for symbol, centre in zip(notation.pieces(game), centres, strict=True):
        if symbol != ".":
            _stamp(image, piece(symbol, round(pitch), names.get(symbol, "")), centre)
    below_the_board = (WIDTH / 2, WIDTH + 12)
    ImageDraw.Draw(image).text(below_the_board, caption, _CAPTION, ImageFont.load_default(17), "mm")
    return image.convert("RGB")


def save_gif(path: PathLike, rules: Rules, games: Iterable[GameRow], seconds_per_frame: float = 0.45) -> None:
    """Written frame by frame, because Pillow's `save` would hold them all in memory."""
    positions = list(games)
    # One palette for all frames keeps the wood from flickering, and lets the GIF store only what changes.
    sample = Image.new("RGB", (2 * WIDTH, HEIGHT))
    sample.paste(render_picture(rules, positions[0]), (0, 0))
    sample.paste(render_picture(rules, positions[len(positions) // 2]), (WIDTH, 0))
    palette = sample.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    whole_frame = (0, 0, WIDTH, HEIGHT)
    with atomic_writer(path) as file:
        before = None
        for number, game in enumerate(positions, 1):
            frame = render_picture(rules, game).quantize(palette=palette, dither=Image.Dither.NONE)
            if before is None:
                header, _ = GifImagePlugin.getheader(frame.copy(), info={"loop": 0})
                file.writelines(header)
                changed = whole_frame
            else:
                changed = ImageChops.difference(frame, before).getbbox() or whole_frame
            duration = _LAST_FRAME_MILLISECONDS if number == len(positions) else 1000 * seconds_per_frame
            file.writelines(GifImagePlugin.getdata(frame.crop(changed), changed[:2], duration=duration))
            before = frame
        file.write(b";")  # ends a GIF


def boards_html(rules: Rules, games: GameArray, title: str) -> str:
    """Positions as Jupyter shows them."""
    pictures = []
    for game in games[:_MOST_SHOWN]:
        png = io.BytesIO()
        render_picture(rules, game).resize((WIDTH // 2, HEIGHT // 2)).save(png, "PNG")
        source = base64.b64encode(png.getvalue()).decode()
        text = html.escape(rules.notation.format_position(game))
        pictures.append(f'<img src="data:image/png;base64,{source}" alt="{text}" style="display:inline">')
    if len(games) > _MOST_SHOWN:
        title += f"; the first {_MOST_SHOWN} are shown"
    return f"<p>{html.escape(title)}</p>{' '.join(pictures)}"


# The board


@functools.lru_cache(maxsize=16)
def layout(board: Board) -> tuple[float, list[Point], list[tuple[str, Point]]]:
    """The spacing of the holes, their centres, and the coordinate labels, in pixels."""
    labels: dict[str, Point] = {}  # each stands before the first hole of its row or column
    for (row, column), (x, y) in zip(board.cells, board.points, strict=True):
        if board.lattice == "hex":
            number_at = (x - 0.78, y)
            letter_at = (x + 0.39, y - 0.68)
        else:
            number_at = (-0.78, y)
            letter_at = (x, -0.78)
        labels.setdefault(str(row + 1), number_at)
        labels.setdefault(chr(ord("a") + column), letter_at)
    points = np.array(board.points, float)
    low, high = points.min(axis=0), points.max(axis=0)
    middle = (low + high) / 2
    extent = (high - low).max() + 2.3  # with room for the labels
    pitch = min(76.0, (WIDTH - 40) / extent)

    def in_pixels(point: Point) -> Point:
        x, y = (point - middle) * pitch + WIDTH / 2
        return float(x), float(y)

    centres = [in_pixels(point) for point in board.points]
    return pitch, centres, [(name, in_pixels(point)) for name, point in labels.items()]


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
        x0, y0 = centres[origin]
        x1, y1 = centres[target]
        dx, dy = 0.29 * (x1 - x0), 0.29 * (y1 - y0)  # a line stops short of the holes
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
        _stamp(image, hollow(round(pitch)), centre)
    return image


def _wood() -> Image.Image:
    noise = np.random.default_rng(7)

    def streaks(rows: int, columns: int) -> np.ndarray:
        coarse = Image.fromarray(noise.standard_normal((rows, columns)).astype(np.float32))
        return np.asarray(coarse.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))

    y, x = np.mgrid[:HEIGHT, :WIDTH]
    rings = np.sin(y / 5.5 + 2.2 * streaks(7, 3)) ** 7
    tone = 1.06 + 0.035 * rings + 0.03 * streaks(260, 7) + 0.025 * streaks(12, 2) - (x + y) / 7000
    return Image.fromarray((tone[..., None] * (204, 150, 92)).clip(0, 255).astype(np.uint8))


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


def _overlay() -> tuple[Image.Image, ImageDraw.ImageDraw]:
    """A clear image, `_SCALE` times as large as the picture, and a pen for it."""
    image = Image.new("RGBA", (WIDTH * _SCALE, HEIGHT * _SCALE))
    return image, ImageDraw.Draw(image)


def _scaled(*numbers: float) -> list[float]:
    return [number * _SCALE for number in numbers]


def _stamp(image: Image.Image, sprite: Image.Image, centre: Point) -> None:
    image.alpha_composite(sprite, (round(centre[0] - sprite.width / 2), round(centre[1] - sprite.height / 2)))


# The pieces and the holes. In a drawing, `side` is -1 for its left half and 1 for its right.


def _ball(colour: Colour, radius: float, stretch: float = 1.0, gloss: float = 0.9) -> Image.Image:
    """A sphere lit from the upper left; a `stretch` above 1 makes it an egg."""
    y, x = (np.mgrid[:_SIZE, :_SIZE] / _SIZE - 0.5) / radius
    y /= stretch
    x *= 1 - (stretch - 1) * 0.6 * y
    depth = np.sqrt(np.clip(1 - x * x - y * y, 0, 1))
    lit = np.clip(-0.42 * x - 0.52 * y + 0.74 * depth, 0, 1)
    glow = np.clip(0.5 * x + 0.65 * y - 0.15, 0, 1) * depth  # light that passes through the glass
    shine = gloss * lit**70 + 0.1 * lit**8
    rgb = np.array(colour) * (0.45 + 0.6 * lit + 0.8 * glow)[..., None] + 255 * shine[..., None]
    return Image.fromarray(np.dstack([rgb.clip(0, 255), 255 * (depth > 0)]).astype(np.uint8))


def _marble() -> Image.Image:
    return _ball((26, 104, 190), 0.38)


def _goose() -> Image.Image:
    image = _ball((236, 238, 242), 0.39, gloss=0.4)
    pen = ImageDraw.Draw(image)
    slate = (62, 74, 92)
    pen.ellipse((72, 128, 168, 184), fill=slate)
    pen.polygon([(58, 122), (100, 134), (80, 168)], fill=slate)
    pen.line([(154, 156), (152, 120), (144, 88)], fill=slate, width=21, joint="curve")
    pen.ellipse((132, 66, 168, 98), fill=slate)
    pen.polygon([(164, 74), (194, 86), (164, 93)], fill=(238, 140, 24))
    pen.ellipse((149, 76, 157, 84), fill="white")
    pen.arc((90, 126, 146, 168), 20, 150, fill="white", width=5)
    return image


def _fox() -> Image.Image:
    image = Image.new("RGBA", (_SIZE, _SIZE))
    pen = ImageDraw.Draw(image)
    for side in (-1, 1):
        pen.polygon([(128 + side * x, y) for x, y in ((98, 8), (96, 112), (20, 50))], fill=(196, 78, 20))
        pen.polygon([(128 + side * x, y) for x, y in ((88, 30), (86, 90), (44, 56))], fill=_INK)
    image.alpha_composite(_ball((232, 98, 26), 0.39, gloss=0.4))
    for side in (-1, 1):
        cheek = ((0, 214), (46, 196), (86, 136), (40, 146), (0, 186))
        pen.polygon([(128 + side * x, y) for x, y in cheek], fill=(252, 244, 232))
        pen.ellipse((128 + side * 38 - 10, 110, 128 + side * 38 + 10, 132), fill=_INK)
    pen.ellipse((114, 176, 142, 198), fill=_INK)
    return image


def _hound() -> Image.Image:
    image = _ball((238, 226, 204), 0.39, gloss=0.4)
    pen = ImageDraw.Draw(image)
    tan = (120, 72, 36)
    for side in (-1, 1):
        pen.ellipse((128 + side * 80 - 30, 48, 128 + side * 80 + 30, 186), fill=tan)
        pen.ellipse((128 + side * 28 - 9, 100, 128 + side * 28 + 9, 120), fill=_INK)
        pen.arc((128 + side * 17 - 18, 164, 128 + side * 17 + 18, 196), 0, 180, fill=_INK, width=5)
    pen.ellipse((108, 144, 148, 172), fill=_INK)
    pen.line([(128, 168), (128, 182)], fill=_INK, width=5)
    return image


def _hare() -> Image.Image:
    image = Image.new("RGBA", (_SIZE, _SIZE))
    pen = ImageDraw.Draw(image)
    for side in (-1, 1):
        pen.ellipse((128 + side * 32 - 23, 2, 128 + side * 32 + 23, 140), fill=(140, 96, 56))
        pen.ellipse((128 + side * 32 - 10, 18, 128 + side * 32 + 10, 116), fill=(240, 176, 164))
    image.alpha_composite(_ball((168, 118, 70), 0.3, gloss=0.4), (0, 34))
    for side in (-1, 1):
        pen.ellipse((128 + side * 32 - 9, 138, 128 + side * 32 + 9, 160), fill=_INK)
        pen.ellipse((128 + side * 16 - 19, 182, 128 + side * 16 + 19, 214), fill=(252, 244, 232))
    pen.polygon([(114, 176), (142, 176), (128, 194)], fill=_INK)
    return image


def _egg() -> Image.Image:
    image = _ball((250, 200, 64), 0.32, stretch=1.3)
    pen = ImageDraw.Draw(image)
    for x, y in ((150, 84), (164, 128), (104, 150), (140, 168), (168, 176), (112, 194), (126, 122)):
        pen.ellipse((x - 5, y - 5, x + 5, y + 5), fill=(150, 98, 24))
    return image


def _lettered(symbol: str) -> Image.Image:
    """For a piece that has no drawing of its own."""
    image = _ball((236, 238, 242), 0.39, gloss=0.4)
    ImageDraw.Draw(image).text((_SIZE / 2, _SIZE / 2), symbol, _INK, ImageFont.load_default(130), "mm")
    return image


_BY_SYMBOL = {"G": _goose, "F": _fox, "E": _egg, "o": _marble}
NAMED = {"hound": _hound, "hare": _hare}


@functools.cache
def piece(symbol: str, size: int, name: str = "") -> Image.Image:
    """The piece with this symbol, over its shadow. A variant's `name` for it may have its own drawing."""
    draw = NAMED.get(name) or _BY_SYMBOL.get(symbol)
    body = draw() if draw else _lettered(symbol)
    shadow = Image.new("RGBA", body.size)
    shadow.paste((25, 12, 4, 150), (9, 12), body)
    shadow = shadow.filter(ImageFilter.GaussianBlur(7))
    shadow.alpha_composite(body)
    return shadow.resize((size, size), Image.Resampling.LANCZOS)


@functools.cache
def hollow(size: int) -> Image.Image:
    """An empty hole: dark under its upper rim, and lit along the lower one."""
    y, x = (np.mgrid[:_SIZE, :_SIZE] / _SIZE - 0.5) / 0.25
    distance = np.hypot(x, y)
    facing = 0.6 * x + 0.8 * y
    inside = distance < 1
    rim = (distance >= 1) & (distance < 1.12)
    rgb = np.where((rim & (facing > 0))[..., None], (255, 232, 190), (44, 20, 6))
    alpha = inside * (150 - 70 * facing) + rim * 130 * np.abs(facing)
    image = Image.fromarray(np.dstack([rgb, alpha]).astype(np.uint8))
    return image.resize((size, size), Image.Resampling.LANCZOS)
