"""The library names options as code does, and the page has checkboxes for some."""

import re

_CHECKBOXES = {"nest_egg": "Nest Egg", "huffing": "Huffing"}
_NAMES = "|".join(_CHECKBOXES)


def for_the_page(message: str) -> str:
    def box(found: re.Match[str]) -> str:
        return f"{_CHECKBOXES[found[1]]} {'ticked' if found[2].lower() == 'true' else 'unticked'}"

    return re.sub(rf"\b({_NAMES})[ =](?i:(true|false))(, not (True|False))?", box, message)
