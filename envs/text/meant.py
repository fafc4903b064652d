"""Which game, rules and start a text is meant for."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from marblegym.envs.core.registry import DEFAULT_GAME, all_options, find_game, known_games
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import Option, options_of, parse_setting
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.lines import is_row, without_comment
from marblegym.envs.text.notices import notices_if_read
from marblegym.envs.text.positions import WrongBoardError, make_rules, pieces_in, read_position, split_status
from marblegym.envs.text.symbols import with_hints

Settings = dict[str, Any]


class Meant(NamedTuple):
    game: type[Rules]
    settings: Settings
    position: str | None  # None for the start


def _is_written_for(game: type[Rules], picture: str) -> bool:
    """Whether it is a position in the exact notation of a game that has only one board."""
    board = getattr(game, "board", None)
    if board is None or board.parse_rows(picture, game.notation_type.symbols) is None:
        return False
    try:
        _rules(game.name).notation.parse_position(picture)
    except UsageError:
        return False
    return True


def games_for(settings: Mapping[str, Any], picture: str, shown: Sequence[Rules] = ()) -> list[type[Rules]]:
    """The likeliest first: those that a picture points to, and else those that have the settings."""
    rows = "".join(filter(is_row, map(without_comment, picture.lower().splitlines())))
    likely = [*(type(rules) for rules in shown), find_game(DEFAULT_GAME)]
    games = list(dict.fromkeys([*likely, *known_games().values()]))
    lacking = {game: len(settings.keys() - {"start", *options_of(game.settings_type)}) for game in games}
    fitting = [game for game in games if lacking[game] == min(lacking.values())]
    claimants = [game for game in fitting if game.notation_type.claims(picture, rows)]
    claimants += [game for game in fitting if game.notation_type.find_status(picture)]
    claimants += [game for game in fitting if _is_written_for(game, picture.strip())]
    return [*dict.fromkeys(claimants)] or [game for game in fitting if game in likely] or fitting


@functools.lru_cache(maxsize=64)
def _rules(game: str, *settings: tuple[str, Any]) -> Rules:
    return make_rules(game, dict(settings))


def _position(rules: Rules, picture: str) -> str:
    """A picture that does not say who acts can only be the start."""
    notation, start = rules.notation, rules.start[0]
    if notation.status(start) and not split_status(type(notation), picture)[1]:
        pieces = pieces_in(rules.board, type(notation), picture, {}, "position", ())
        picture = notation.format_position(start) if pieces == notation.pieces(start) else picture
    game = read_position(rules, picture)[0]
    notation.refuse_doubtful(notation.pieces(game), notation.status(game))
    return notation.format_position(game)


def _in_game(game: type[Rules], picture: str, given: Settings, shown: Sequence[Rules]) -> Meant:
    """Only what shows carries over from the game on screen: its board and switches, but no goal or limit."""
    options = options_of(game.settings_type)
    key, option = next((own for own in options.items() if own[1].names), ("", Option(None, "")))
    lasting = [n for n, own in options.items() if n == key or own.role == "board" or own.type is bool]
    kept = [{name: rules.settings[name] for name in lasting} for rules in shown if type(rules) is game]
    if option.drawn == "layout" and key not in given and not split_status(game.notation_type, picture)[1]:
        rules = make_rules(game.name, {**(kept[0] if kept else {}), **given, key: picture})
        rules.notation.refuse_doubtful(rules.notation.pieces(rules.start[0]), None)
        return Meant(game, dict(rules.settings), None)
    others = [] if key in given or option.drawn == "layout" else [{key: name} for name in option.names]
    fits, errors = dict[str, Meant](), list[UsageError]()
    usual = [Settings()] * (key in given or not option.declared) + kept
    for extra in usual + others:
        try:
            with notices_if_read():
                rules = make_rules(game.name, extra | given) if given else _rules(game.name, *extra.items())
                meant = fits[extra.get(key, "")] = Meant(game, extra | given, _position(rules, picture))
            if extra in usual or meant.position == rules.notation.format_position(rules.start[0]):
                return meant
        except UsageError as error:
            errors.append(error)
    if len(fits) > 1:
        raise UsageError(f"the position fits {' and '.join(fits)}; write '{key}: NAME' above it")
    if fits:
        return fits.popitem()[1]
    if others and option.drawn and all(isinstance(error, WrongBoardError) for error in errors):
        drawn = make_rules(game.name, {**given, key: picture}).settings
        return Meant(game, given | {name: drawn[name] for name in lasting}, None)
    raise min(errors, key=lambda error: isinstance(error, WrongBoardError))


def interpret(headers: dict[str, str], picture: str, given: Settings, shown: Sequence[Rules] = ()) -> Meant:
    """From the headers of a text and the picture of its start, if any, under the options that are `given`."""
    options = all_options()
    stated = {name: parse_setting(options[name], text) for name, text in headers.items() if name in options}
    for name in (name for name in stated.keys() & given.keys() if str(stated[name]) != str(given[name])):
        raise UsageError(f"the {name} is {given[name]} by the option, but {stated[name]} by the text")
    settings, shown = given | stated, () if stated else shown
    named = [find_game(re.sub(r"[\s-]+", "_", headers["game"].lower()))] if "game" in headers else []
    game = (named or games_for(settings, settings.get("start", ""), shown))[0]
    if "start" in settings and "start" not in options_of(game.settings_type):
        picture = settings.pop("start")
        if named and settings.keys() == options_of(game.settings_type).keys():  # as our records have it
            return Meant(game, settings, picture)

    def read(text: str) -> Meant:
        errors = {}
        for kind in named or games_for(settings, text, shown):
            try:
                with notices_if_read():
                    return _in_game(kind, text, settings, shown)
            except UsageError as error:
                errors[kind.name] = error
        raise errors.get(DEFAULT_GAME) or min(errors.values(), key=lambda e: isinstance(e, WrongBoardError))

    notations = [kind.notation_type for kind in known_games().values()]
    return with_hints(read, picture, notations) if picture.strip() else Meant(game, settings, None)
