"""The settings of Fox and Geese."""

from typing import Annotated, TypedDict

from marblegym.envs.core.settings import Option

STANDARD_LAYOUT = "GEG/GGG/GGGGGGG/G..F..G/G.....G/.../..."
LAYOUTS = {
    "standard": STANDARD_LAYOUT,
    "flock13": "GEG/GGG/GGGGGGG/...F.../......./.../...",
    "flock12": "G.G/GEG/GGGGGGG/...F.../......./.../...",
}
MAX_CYCLES = 1_000_000


class FoxAndGeeseSettings(TypedDict, total=False):
    layout: Annotated[
        str,
        Option(
            STANDARD_LAYOUT,
            '"flock13", "flock12", or the rows of a start, whose geese mark the home holes',
            "rule",
            "layout",
            LAYOUTS,
        ),
    ]
    nest_egg: Annotated[bool, Option(True, "False makes the egg one more goose")]
    huffing: Annotated[bool, Option(True, "False lets the fox pass up captures freely")]
    max_cycles: Annotated[int, Option(300, "turns of each side before a truncation", "limit")]
