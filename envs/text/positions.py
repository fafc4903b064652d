"""The door to the reader for positions and settings. Our own notation passes without loading the rest."""

import os
import re
from collections.abc import Mapping
from typing import Any

from marblegym.envs.core.arrays import GameArray
from marblegym.envs.core.boards import BOARDS, Board, find_board
from marblegym.envs.core.registry import find_game
from marblegym.envs.core.rules import Notation, Rules, refuse_finished
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.files import read_text
from marblegym.envs.support.text import MAX_TEXT_LENGTH, one_of, tidy
from marblegym.envs.text.leftovers import name_in
from marblegym.envs.text.lines import is_row, without_comment
from marblegym.envs.text.notices import notices_if_read
from marblegym.envs.text.symbols import alphabet_of, with_hints

Names = Mapping[str, str]


class WrongBoardError(UsageError):
    """The position has not this board's rows, and may be another's."""


def split_status(notation: type[Notation], text: str) -> tuple[str, list[str]]:
    """The rows, and the words that say who acts and so on."""
    lines = (without_comment(line).ljust(len(line)) for line in text.split("\n"))
    if not (found := notation.find_status("\n".join(lines) if "#" in text else text)):
        return text, []
    place, status = found
    return (text[: place.start()] + "\n" * place[0].count("\n") + text[place.end() :]).rstrip(" "), status


def pieces_in(board: Board, kind: type[Notation], rows: str, names: Names, what: str, goals: Any) -> str:
    """One symbol for each hole, from rows, a drawing, or one of `names`. A title may name the `goals`."""
    name = name_in(rows, f"the {what}", names) if names and "/" not in rows else ""
    if pieces := board.parse_rows(names.get(name, rows), kind.symbols):
        return pieces
    if name in names or (name.isidentifier() and not is_row(name)):
        rows = names[one_of(what, name, names)]
        home = next(own for own in BOARDS.values() if own.parse_rows(rows, kind.symbols))
        raise WrongBoardError(f"the {what} {name!r} is for {home.name}, not {board.label}")
    from marblegym.envs.text.drawings import read_drawing, read_pieces

    with notices_if_read():
        drawing = read_drawing(rows, "the position", alphabet_of(kind))
        return read_pieces(board, drawing, bool(names) and "1 marble" not in rows, goals)


def read_position(rules: Rules, text: str) -> GameArray:
    """An array of one game, finished or not."""
    notation, goal = rules.notation, [rules.settings.get("goal")]

    def read(text: str) -> GameArray:
        rows, status = split_status(type(notation), text)
        pieces = pieces_in(rules.board, type(notation), rows, notation.position_names, "puzzle", goal)
        if rows != rules.board.format_rows(pieces):  # stored files are in our notation, and must open
            notation.refuse_doubtful(pieces, status)
        return notation.position(pieces, status)

    return with_hints(read, tidy(text, "a position"), [type(notation)])


def read_unfinished(rules: Rules, text: str) -> GameArray:
    refuse_finished(rules, games := read_position(rules, text))
    return games


def with_files_read(game: type[Rules], settings: Mapping[str, Any]) -> dict[str, Any]:
    """For settings that the user gives. Those in a stored file or a request may name no file."""
    own = dict(settings)
    for name, option in options_of(game.settings_type).items():
        path: Any = own.get(name)
        is_name = isinstance(path, str) and "=" not in path and re.search(r"[./\\]", path)
        if option.declared and (is_name or isinstance(path, os.PathLike)):
            if not os.path.isfile(path):  # noqa: PTH113  (`Path` raises for a very long name)
                raise UsageError(f"there is no {name} file {path}")
            text = read_text(path, MAX_TEXT_LENGTH)
            try:
                own[name] = option.declared(text)
            except UsageError as error:
                raise UsageError(f"{path}: {error}") from None
    return own


def own_settings(game: type[Rules], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A user's settings, with their files read and their drawings in the game's own notation."""
    return _with_drawings_read(game, with_files_read(game, settings))


def _with_drawings_read(game: type[Rules], settings: Mapping[str, Any]) -> dict[str, Any]:
    own, notation = dict(settings), game.notation_type
    board, harmless = getattr(game, "board", None), [own[name] for name in ("goal", "empty") if own.get(name)]

    def read_board(text: str) -> Board:
        rectangle = re.fullmatch(r"[o.#/]+", text) and len(set(map(len, text.split("/")))) == 1
        name = name_in(text, "the board", BOARDS)
        if name in BOARDS or (rectangle and own.get("lattice") in ("square", "hex")):
            return find_board(name, own.get("lattice"))
        from marblegym.envs.text import drawings

        return drawings.read_board(text, alphabet_of(notation), own.get("lattice"), harmless)

    def read_rows(text: str) -> str:
        assert board is not None
        rows, status = split_status(notation, text)
        goal = harmless or [name for hole, name in enumerate(board.names) if hole == board.goal]
        pieces = pieces_in(board, notation, rows, option.names, str(option.drawn), goal)
        if rows != board.format_rows(pieces):
            notation.refuse_doubtful_layout(pieces)
        return " ".join([board.format_rows(pieces), *status])

    for name, option in options_of(game.settings_type).items():
        if option.drawn == "board":
            board = with_hints(read_board, tidy(own.get(name, option.default), name), [notation])
            own |= {name: board.name, "lattice": board.lattice}
        elif option.drawn and own.get(name) is not None:
            own[name] = with_hints(read_rows, tidy(own[name], name), [notation])
    return own


def make_rules(game: str, settings: Mapping[str, Any]) -> Rules:
    """From what a file or a user says; it inverts `rules.name` and `rules.settings`."""
    try:
        return find_game(game)(**_with_drawings_read(find_game(game), settings))
    except WrongTypeError as error:  # in a file, a wrong type is a wrong value
        raise UsageError(str(error)) from None
