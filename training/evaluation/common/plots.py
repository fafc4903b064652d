"""The frame of every plot."""

import io
import math
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from marblegym.training.evaluation.common.reports import Rating


def plain(text: str) -> str:
    """A user's text as Matplotlib must get it to show it unchanged."""
    return text.replace("$", r"\$")


def panels(title: str, count: int, height: float = 2.8, width: float = 4.0) -> list[Any]:
    """The axes of a new figure, in up to three columns."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = Figure((max(7.0, width * columns), height * rows + 0.4), layout="constrained")
    figure.suptitle(plain(title))
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axis in axes:
        axis.grid(alpha=0.3)
        axis.spines[["top", "right"]].set_visible(False)
    return axes


def png(axes: list[Any]) -> bytes:
    file = io.BytesIO()
    axes[0].figure.savefig(file, format="png", dpi=90)
    return file.getvalue()


def label_steps(axis: Any, name: str) -> None:
    axis.set(title=name, xlabel="steps")
    axis.xaxis.set_major_formatter(EngFormatter(sep=""))


def plot_ratings(ratings: list[Rating]) -> bytes:
    (axis,) = panels("Ratings with 95% intervals", 1, height=0.4 * len(ratings) + 0.8)
    for row, rating in enumerate(reversed(ratings)):
        margin = rating["interval"] and rating["interval"][1] - rating["elo"]
        axis.errorbar(rating["elo"], row, xerr=margin, fmt="oC0", capsize=4)
    axis.set_yticks(range(len(ratings)), [plain(rating["agent"][-40:]) for rating in reversed(ratings)])
    axis.set(xlabel="Elo", ylim=(-0.5, len(ratings) - 0.5))
    return png([axis])
