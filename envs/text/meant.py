"""Which game and which rules a text is meant for, where nothing else says so."""

import contextlib

from marblegym.envs.core.arrays import Games
from marblegym.envs.core.boards import BOARDS
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.text.drawings import sole_name
from marblegym.envs.text.lines import is_prose, without_comment
from marblegym.envs.text.positions import WrongBoardError, make_rules, read_position, split_status


def claims(game: type[Rules], text: str) -> bool:
    """Whether a position, a name or a drawing can only be meant for this game."""
    lines = [without_comment(line).lower() for line in text.splitlines()]
    own_letters = dict.fromkeys(map(ord, game.notation_type.symbols.lower()))
    rows = "".join(line for line in lines if not is_prose(line.translate(own_letters)))
    return game.notation_type.claims(text, rows) or bool(split_status(game.notation_type, text)[1])


def interpret(rules: Rules, text: str) -> tuple[Rules, Games | None]:
    """The nearest rules that a text fits, and its game, finished or not.

    None stands for their start, where the text draws a board or a layout.
    """
    options = options_of(rules.settings_type)
    drawn = {option.drawn: name for name, option in options.items()}
    whole = drawn.get("layout") or next((name for name, option in options.items() if option.declared), None)
    if (
        whole
        and not split_status(rules.notation_type, text)[1]
        and ("layout" in drawn or claims(type(rules), text))
    ):
        return make_rules(rules.name, {**rules.settings, whole: text}), None
    if "board" not in drawn:
        return rules, read_position(rules, text)
    if not sole_name(text, "the board", BOARDS):
        for fitting in (rules, *(make_rules(rules.name, {drawn["board"]: name}) for name in BOARDS)):
            with contextlib.suppress(WrongBoardError):
                return fitting, read_position(fitting, text)
    return make_rules(rules.name, {drawn["board"]: text}), None
