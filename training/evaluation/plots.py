"""What all of our plots share: their frame, their styles and their files.

Matplotlib is optional, so it is imported only when something is drawn. A plot is handed on as the list of
its axes.
"""

import importlib.util
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from marblegym.envs.support.files import write_file
from marblegym.envs.support.terminal import printable

_FORMATS = "png", "pdf", "svg"
_DOTS_PER_INCH = 90
_COLOURS = 10  # in Matplotlib's cycle
_MARKERS = "os^DvPX"
_LONGEST_LEGEND_LABEL = 60

# In inches
_LEAST_WIDTH = 7.0
_TITLE_HEIGHT = 0.4
_LEGEND_ROW_HEIGHT = 0.22
_LEGEND_MARK_WIDTH = 0.7
_LETTER_WIDTH = 0.075


def can_plot() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def plain(text: str) -> str:
    """A user's text as Matplotlib must get it to show it unchanged."""
    return printable(text).replace("$", r"\$")


def style_of(number: int) -> dict[str, str]:
    """Of the curve with this number, in every panel. When the colours run out, the marker changes."""
    cycle, colour = divmod(number, _COLOURS)
    return {"color": f"C{colour}", "marker": _MARKERS[cycle % len(_MARKERS)]}


def new_figure(title: str, width: float, height: float) -> Any:
    """`height` is that of what goes under the title."""
    from matplotlib.figure import Figure

    figure = Figure((max(_LEAST_WIDTH, width), height + _TITLE_HEIGHT), layout="constrained")
    figure.suptitle(plain(title))
    return figure


def panels(title: str, count: int, height: float = 2.8, width: float = 4.0) -> list[Any]:
    """The axes of a new figure, in up to three columns. The sizes are those of one panel."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = new_figure(title, width * columns, height * rows)
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axis in axes:
        axis.grid(alpha=0.3)
        axis.spines[["top", "right"]].set_visible(False)
    return axes


def label_steps(axis: Any, name: str) -> None:
    from matplotlib.ticker import EngFormatter

    axis.set(title=name, xlabel="steps")
    axis.xaxis.set_major_formatter(EngFormatter(sep=""))


def add_legend(axes: list[Any], marks: Mapping[str, Any]) -> None:
    """One for the whole figure, which grows to hold it."""
    figure = axes[0].figure
    labels = [plain(label[-_LONGEST_LEGEND_LABEL:]) for label in marks]
    column_width = _LEGEND_MARK_WIDTH + _LETTER_WIDTH * max(map(len, labels), default=0)
    columns = max(1, int(figure.get_figwidth() / column_width))
    rows = math.ceil(len(labels) / columns)
    figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_HEIGHT * rows)
    figure.legend(
        marks.values(), labels, loc="outside lower center", ncols=columns, fontsize="small", frameon=False
    )


def picture(axes: list[Any], kind: str = "png") -> bytes:
    import matplotlib

    figure = axes[0].figure
    file = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        figure.savefig(file, format=kind, dpi=_DOTS_PER_INCH)
    figure.set_layout_engine("none")  # the next format need not work it out again
    return file.getvalue()


def plot_names(stem: str) -> list[str]:
    """Of the files that `save_plot` writes."""
    return [f"{stem}.{kind}" for kind in _FORMATS]


def save_plot(axes: list[Any], stem: Path, replace: bool = False) -> None:
    for kind in _FORMATS:
        write_file(stem.with_suffix(f".{kind}"), picture(axes, kind), replace=replace)
