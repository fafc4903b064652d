"""The door to the reader for positions and settings. Our own notation passes without loading the rest."""

import os
import re
from collections.abc import Mapping
from typing import Any

from marblegym.envs.core.actions import refuse_finished
from marblegym.envs.core.arrays import Games
from marblegym.envs.core.boards import BOARDS, Board, find_board
from marblegym.envs.core.notation import Notation
from marblegym.envs.core.registry import find_game
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.files import read_text
from marblegym.envs.support.text import MAX_TEXT_LENGTH, one_of, tidy
from marblegym.envs.text.notices import notices_if_read, notify


class WrongBoardError(UsageError):
    """The position has not this board's rows, and may be another's."""


def split_status(notation: type[Notation], text: str) -> tuple[str, list[str]]:
    """The rows, and the words that say who acts and so on."""
    said = text
    if "#" in text:
        from marblegym.envs.text.lines import without_comment

        said = "\n".join(without_comment(line).ljust(len(line)) for line in text.split("\n"))
    if not (found := notation.find_status(said)):
        return text, []
    place, status = found
    return text[: place.start()] + "\n" * place[0].count("\n") + text[place.end() :], status


def pieces_in(board: Board, notation: type[Notation], rows: str, names: Mapping[str, str], what: str) -> str:
    """One symbol for each hole, from rows, a drawing, or one of `names`."""
    if (pieces := board.parse_rows(names.get(rows, rows), notation.symbols)) is not None:
        return pieces
    from marblegym.envs.text.drawings import sole_name
    from marblegym.envs.text.drawn_positions import read_pieces
    from marblegym.envs.text.symbols import alphabet_of

    with notices_if_read():
        word = sole_name(rows, f"the {what}", names) or rows.strip().lower()
        if not (names and re.fullmatch(r"[^\W\d]\w*", word) and word.strip(notation.symbols.lower())):
            return read_pieces(board, rows, alphabet_of(notation))
        rows = names[one_of(what, word, names)]
        if (pieces := board.parse_rows(rows, notation.symbols)) is None:
            home = next(name for name, own in BOARDS.items() if own.parse_rows(rows, notation.symbols))
            raise WrongBoardError(f"the {what} {word!r} is for {home}, not {board.label}")
    return pieces


def read_position(rules: Rules, text: str) -> Games:
    """An array of one game, finished or not."""
    notation = rules.notation
    rows, status = split_status(type(notation), tidy(text, "a position"))
    pieces = pieces_in(rules.board, type(notation), rows.rstrip(" "), notation.position_names, "puzzle")
    games = notation.position(pieces, status)
    doubt = not games["ending"][0] and notation.doubt(pieces, status)
    if doubt and text.strip() != notation.format_position(games[0]):  # our own notation means what it says
        notify(doubt)
    return games


def read_unfinished(rules: Rules, text: str) -> Games:
    games = read_position(rules, text)
    refuse_finished(rules, games)
    return games


def _own_board(text: str, lattice: object) -> Board:
    rectangle = re.fullmatch(r"[o.#/]+", text) and len(set(map(len, text.split("/")))) == 1
    if text in BOARDS or (rectangle and lattice in ("square", "hex")):
        return find_board(text, lattice)
    from marblegym.envs.text.drawn_boards import read_board

    return read_board(text, lattice)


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
    own, notation, board = dict(settings), game.notation_type, getattr(game, "board", None)
    for name, option in options_of(game.settings_type).items():
        if option.drawn is None or (text := own.get(name, option.default)) is None:
            continue
        if option.drawn == "board":
            board = _own_board(tidy(text, name), own.get("lattice"))
            own |= {name: board.name, "lattice": board.lattice}
            continue
        assert board is not None
        rows, status = split_status(notation, tidy(text, name))
        pieces = pieces_in(board, notation, rows, option.names, option.drawn)
        own[name] = " ".join([board.format_rows(pieces), *status])
        if doubt := notation.doubt(pieces, None):
            notify(doubt)
    return own


def make_rules(game: str, settings: Mapping[str, Any]) -> Rules:
    """From what a file or a user says; it inverts `rules.name` and `rules.settings`."""
    try:
        return find_game(game)(**_with_drawings_read(find_game(game), settings))
    except WrongTypeError as error:  # in a file, a wrong type is a wrong value
        raise UsageError(str(error)) from None
