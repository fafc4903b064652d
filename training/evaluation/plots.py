"""The frame of every plot."""

import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from marblegym.envs.support.files import write_file
from marblegym.envs.support.terminal import printable
from marblegym.training.evaluation.reports import Rating

_FORMATS = "png", "pdf", "svg"


def plot_names(stem: str) -> list[str]:
    return [f"{stem}.{kind}" for kind in _FORMATS]


def style_of(number: int) -> dict[str, str]:
    """Of the agent or setting with this number, in every panel."""
    return {"color": f"C{number % 10}", "marker": "os^DvPX"[number // 10 % 7]}


def plain(text: str) -> str:
    """A user's text as Matplotlib must get it to show it unchanged."""
    return printable(text).replace("$", r"\$")


def panels(title: str, count: int, height: float = 2.8, width: float = 4.0) -> list[Any]:
    """The axes of a new figure, in up to three columns."""
    from matplotlib.figure import Figure

    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = Figure((max(7.0, width * columns), height * rows + 0.4), layout="constrained")
    figure.suptitle(plain(title))
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axis in axes:
        axis.grid(alpha=0.3)
        axis.spines[["top", "right"]].set_visible(False)
    return axes


def add_legend(axes: list[Any], marks: Mapping[str, Any]) -> None:
    """One for the whole figure, which grows to hold it."""
    figure, labels = axes[0].figure, [plain(label[-60:]) for label in marks]
    columns = max(1, int(figure.get_figwidth() / (0.7 + 0.075 * max(map(len, labels), default=0))))
    figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(labels) / columns))
    figure.legend(
        marks.values(), labels, loc="outside lower center", ncols=columns, fontsize="small", frameon=False
    )


def picture(axes: list[Any], kind: str = "png") -> bytes:
    import matplotlib

    with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        axes[0].figure.savefig(file := io.BytesIO(), format=kind, dpi=90)
    axes[0].figure.set_layout_engine("none")  # the next format need not work it out again
    return file.getvalue()


def save_plot(axes: list[Any], stem: Path, replace: bool = False) -> None:
    for kind in _FORMATS:
        write_file(stem.with_suffix(f".{kind}"), picture(axes, kind), replace=replace)


def label_steps(axis: Any, name: str) -> None:
    from matplotlib.ticker import EngFormatter

    axis.set(title=name, xlabel="steps")
    axis.xaxis.set_major_formatter(EngFormatter(sep=""))


def plot_ratings(ratings: list[Rating]) -> list[Any]:
    (axis,) = panels("Ratings with 95% intervals", 1, height=0.4 * len(ratings) + 0.8)
    for row, rating in enumerate(reversed(ratings)):
        margin = rating["interval"] and rating["interval"][1] - rating["elo"]
        axis.errorbar(rating["elo"], row, xerr=margin, fmt="oC0", capsize=4)
    axis.set_yticks(range(len(ratings)), [plain(rating["agent"][-40:]) for rating in reversed(ratings)])
    axis.set(xlabel="Elo", ylim=(-0.5, len(ratings) - 0.5))
    return [axis]
