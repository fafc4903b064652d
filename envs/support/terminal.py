"""Text for the terminal."""

import re

# C0 and C1 but for the line end, the marks that reorder a line, and halves of surrogate pairs.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that cannot steer a terminal: each control character but the line end is spelled out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable_line(text: str) -> str:
    """The same for a name or a cell, in which a line end is spelled out too. It always encodes as UTF-8."""
    return printable(text).replace("\n", "\\n")
