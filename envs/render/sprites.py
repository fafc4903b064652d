"""The pieces, as RGBA images. They are drawn large and scaled down, for smooth edges."""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Colour = tuple[int, int, int]
_SIZE = 256
_INK = (40, 26, 18)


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
    pen, slate = ImageDraw.Draw(image), (62, 74, 92)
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
    pen, tan = ImageDraw.Draw(image), (120, 72, 36)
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


NAMED = {"hound": _hound, "hare": _hare}


@functools.cache
def piece(symbol: str, size: int, name: str = "") -> Image.Image:
    """The piece with this symbol, over its shadow. A variant's `name` for it may have its own drawing."""
    draw = NAMED.get(name) or {"G": _goose, "F": _fox, "E": _egg, "o": _marble}.get(symbol)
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
    distance, facing = np.hypot(x, y), 0.6 * x + 0.8 * y
    inside, rim = distance < 1, (distance >= 1) & (distance < 1.12)
    rgb = np.where((rim & (facing > 0))[..., None], (255, 232, 190), (44, 20, 6))
    alpha = inside * (150 - 70 * facing) + rim * 130 * np.abs(facing)
    image = Image.fromarray(np.dstack([rgb, alpha]).astype(np.uint8))
    return image.resize((size, size), Image.Resampling.LANCZOS)
