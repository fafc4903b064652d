"""A report as sentences and tables, for the terminal, for Markdown and for Jupyter."""

import html
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

from marblegym.envs.support.terminal import printable, printable_line

Report = TypeVar("Report", bound=Mapping[str, Any])
Block = str | list[list[Any]]  # a sentence, or a table whose first row is its head
_LINE_WIDTH = 100


class Heading(str):
    __slots__ = ()


def wrapped(moves: list[str]) -> str:
    return textwrap.fill(" ".join(moves), _LINE_WIDTH, break_on_hyphens=False)


def _printable_cells(rows: Iterable[Sequence[object]]) -> list[list[str]]:
    return [[printable_line(str(cell)) for cell in row] for row in rows]


def table(rows: Iterable[Sequence[object]]) -> str:
    from tabulate import tabulate

    return tabulate(_printable_cells(rows), tablefmt="plain", disable_numparse=True, preserve_whitespace=True)


def as_text(blocks: Iterable[Block]) -> str:
    return "\n".join(block if isinstance(block, str) else table(block) for block in blocks)


def _without_markup(text: object) -> str:
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", shown)


def _markdown_of(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {_without_markup(block)}"
    if isinstance(block, str):
        return _without_markup(block)
    rows = [[_without_markup(cell) for cell in row] for row in block]
    rows.insert(1, ["---"] * len(rows[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_markdown_of, blocks))


def as_html(blocks: Iterable[Block]) -> str:
    from tabulate import tabulate

    def written(block: Block) -> str:
        if isinstance(block, str):
            tag = "h4" if isinstance(block, Heading) else "p"
            return f"<{tag}>{html.escape(printable(block))}</{tag}>"
        return tabulate(_printable_cells(block), "firstrow", "html", disable_numparse=True)

    return "\n".join(map(written, blocks))


class _Displayed(dict[str, Any]):
    describe: Callable[[Any], list[Block]]

    def _repr_html_(self) -> str:
        return as_html(self.describe(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """A stored report must open without marblegym."""
        return dict, (dict(self),)


def displayed(report: Report, describe: Callable[[Any], list[Block]]) -> Report:
    """The same dict, which Jupyter shows as tables."""
    shown = _Displayed(report)
    shown.describe = describe
    return cast(Report, shown)
