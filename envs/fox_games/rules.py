"""One variant of the fox games: its settings, its notation, and its `Rules` around the kernels.

A position is written as its rows, the side to act, and then `chain` and `turns` where they apply.
"""

import functools
import itertools
import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, TypedDict, Unpack

import numpy as np

from marblegym.envs.core.arrays import (
    NOBODY,
    Actions,
    Array,
    GameArray,
    GameRow,
    Keys,
    Masks,
    Observations,
    Players,
    Rows,
    Seeds,
    copy_games,
)
from marblegym.envs.core.bits import bitboard
from marblegym.envs.core.rules import (
    MAX_CYCLES,
    Notation,
    Rules,
    Symmetry,
    count_by_row,
    draws_a_fox,
    images_of,
    listed,
    refuse_finished,
    symmetry_of,
    turn_limit_rule,
    upside_down,
)
from marblegym.envs.core.settings import Option, options_of, with_defaults
from marblegym.envs.fox_games import kernels
from marblegym.envs.fox_games.variant import (
    SIDES,
    STEPS,
    VARIANTS,
    Names,
    declared_in,
    find_variant,
    lines_in_words,
)
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike
from marblegym.envs.support.text import one_of, quote, whole_number

_PLANES = 6  # geese, foxes, the fox in a chain, empty points, whether the fox acts, and marked points
_RESULTS = {kernels.GEESE: "Geese win", kernels.FOX: "Fox wins", NOBODY: "No winner"}
_ENDINGS = (
    "",
    "too few geese are left",
    "the fox reached its goal",
    "the geese filled the fortress",
    "the fox is trapped",
    "the geese cannot move",
    "the turn limit is reached",
    "an illegal action forfeited the game",
)
# For finding the status in what people paste: a diagram's caption, or the words after a position's rows.
_SIDE_CALLED = {"geese": "geese", "hounds": "geese", "fox": "fox", "hare": "fox"}  # in our variants' captions
_CAPTION = re.compile(
    rf"(?i)(?:({'|'.join(_SIDE_CALLED)}) to move|fox on (\w+) captures again)( \(last: \S+\))?(?=\s*\Z)"
)
_STATUS = re.compile(r"(?i)(?<!and )(?<!= )(?<!=)(?:geese|fox)(?:\s+(?:chain|turns)=\w+)*(?=\s*\Z)")


class FoxGameSettings(TypedDict, total=False):
    variant: Annotated[
        PathLike | Mapping[str, Any],
        Option(
            "traditional13",
            'a name such as "hounds8" or "asalto", a TOML file, or a dict with its keys',
            names={name: name for name in VARIANTS},
            declared=declared_in,
        ),
    ]
    max_cycles: Annotated[int, Option(300, "turns of each side before a truncation", "limit")]


def _directions(steps: tuple[str, ...]) -> str:
    if len(steps) == len(STEPS):
        return "in any direction"
    ways = {"up": "up to a lower row number", "sideways": "sideways", "down": "down to a higher row number"}
    return "only " + listed([ways[step] for step in steps], "or")


class FoxGameNotation(Notation):
    rules: "FoxGame"
    symbols = "G.F"
    symbol_words: ClassVar = {"goose": "G", "geese": "G", "hound": "G", "fox": "F"}

    def pieces(self, game: GameRow) -> str:
        geese = int(game["geese"])
        foxes = int(game["foxes"])
        symbols = []
        for point in range(len(self.board)):
            if geese >> point & 1:
                symbols.append("G")
            elif foxes >> point & 1:
                symbols.append("F")
            else:
                symbols.append(".")
        return "".join(symbols)

    def status(self, game: GameRow) -> list[str]:
        fields = [SIDES[game["side"]]]
        if game["chain"] != kernels.NO_CHAIN:
            fields.append(f"chain={self.board.names[game['chain']]}")
        if game["turns"]:
            fields.append(f"turns={game['turns']}")
        return fields

    def position(self, pieces: str, status: list[str]) -> GameArray:
        if not status:
            raise UsageError("after its rows, a position needs the side to act: geese or fox")
        self._check_counts(pieces)
        side = one_of("side", status[0], SIDES)
        turns, chain = self._parse_fields(status[1:])
        games = np.zeros(1, self.rules.dtype)
        games["geese"] = bitboard(point for point, piece in enumerate(pieces) if piece == "G")
        games["foxes"] = bitboard(point for point, piece in enumerate(pieces) if piece == "F")
        games["side"] = SIDES.index(side)
        games["turns"] = turns
        games["chain"] = chain
        games["last_action"] = -1
        self.rules.with_endings(games)
        if chain != kernels.NO_CHAIN:
            can_capture = games["chain"][0] == chain  # or the rules have ended the chain
            if not (side == "fox" and pieces[chain] == "F" and can_capture):
                raise UsageError(
                    f"a chain needs the fox to act, and a fox on {self.board.names[chain]} that can capture"
                )
        return games

    def _check_counts(self, pieces: str) -> None:
        at_start = self.rules.variant.pieces
        if pieces.count("F") != at_start.count("F") or pieces.count("G") > at_start.count("G"):
            raise UsageError(
                f"a position of {self.board.label} has {at_start.count('F')} F "
                f"and up to {at_start.count('G')} G, not {pieces.count('F')} and {pieces.count('G')}"
            )

    def _parse_fields(self, fields: list[str]) -> tuple[int, int]:
        """The turns, and the point of the fox in a chain."""
        turns = 0
        chain = kernels.NO_CHAIN
        for field in fields:
            if re.fullmatch(r"turns=\d{1,9}", field):
                turns = int(field.removeprefix("turns="))
            elif field.startswith("chain="):
                chain = self.board.hole(field.removeprefix("chain="))
            else:
                raise UsageError(
                    f"unknown field {quote(field)} in the position; the optional ones look like "
                    "chain=d4 and turns=12"
                )
        return turns, chain

    def parse_move(self, move: str) -> list[int]:
        if move in self.move_names or not re.fullmatch(r"[a-z]\d+([-x]?[a-z]\d+)+", move):
            return super().parse_move(move)
        points = [self.board.hole(name) for name in re.findall(r"[-x]??([a-z]\d+)", move)]
        jumps_only = len(points) > 2 or bool(re.search(r"\dx[a-z]", move))
        actions = {
            (own.origin, own.target): action
            for action, own in enumerate(self.rules.moves)
            if own.over is not None or not jumps_only
        }
        if not set(itertools.pairwise(points)) <= actions.keys():
            raise UsageError(f"{move} is neither a step nor a capture along a line that a piece may follow")
        return [actions[ends] for ends in itertools.pairwise(points)]

    def summary(self) -> str:
        return f"the fox game {self.board.label}"

    def how_to_play(self) -> list[str]:
        variant = self.rules.variant
        names = self.board.names
        geese = variant.names.geese_name.many
        fox = variant.names.fox_name.one
        title = self.summary() if variant.names.title == Names().title else variant.names.title
        foxes = variant.pieces.count("F")
        the_fox = f"the {fox}" if foxes == 1 else f"the {fox} side"
        a_fox = f"the {fox}" if foxes == 1 else f"a {fox}"
        beginner = f"The {geese} begin" if variant.first == "geese" else f"{the_fox.capitalize()} begins"
        paragraphs = [
            f"This is {title}: {the_fox} (F) plays against the {geese} (G). An empty point is a dot. "
            f"{beginner}, and the sides take turns.",
            f"Lines join the neighbouring points {lines_in_words(self.board)}.",
            f"In a turn, one piece steps along a line to a neighbouring empty point, as in "
            f"{self.move_names[0]}. The {geese} move {_directions(variant.geese_steps)}. "
            f"{a_fox.capitalize()} moves {_directions(variant.fox_steps)}.",
            self._capture_rule(a_fox, geese),
        ]
        geese_win = [f"when {the_fox} has no move"]
        if variant.fortress:
            geese_win.append(f"when they fill {listed([names[point] for point in variant.fortress])}")
        fox_wins = [f"when the {geese} have no move"]
        if self._jumps:
            few = f"they are down to {variant.too_few_geese}" if variant.too_few_geese else "none is left"
            fox_wins.append(f"when {few}")
        if variant.fox_goal:
            fox_wins.append(f"when it reaches {listed([names[point] for point in variant.fox_goal], 'or')}")
        return [
            *paragraphs,
            f"The {geese} win {listed(geese_win, 'or')}. "
            f"{the_fox.capitalize()} wins {listed(fox_wins, 'or')}.",
            turn_limit_rule(self.rules.settings["max_cycles"]),
        ]

    @property
    def _jumps(self) -> list[str]:
        return [move.written(self.board) for move in self.rules.moves if move.over is not None]

    def _capture_rule(self, a_fox: str, geese: str) -> str:
        if not self._jumps:
            return "Nothing jumps, and nothing is captured."
        rule = (
            f"In place of a step, {a_fox} can capture one of the {geese}: it jumps over that neighbour, "
            f"along a straight line, to the empty point directly beyond, as in {self._jumps[0]}. "
        )
        if self.rules.variant.captures == "compulsory":
            return rule + "Captures are compulsory, and the same piece goes on capturing while it can."
        return (
            rule + "While the same piece can capture again, it acts again: it captures, or stops with pass."
        )

    def in_own_words(self, text: str) -> str:
        usual = Names()
        own = self.rules.variant.names
        words = dict(zip(usual.geese_name + usual.fox_name, own.geese_name + own.fox_name, strict=True))
        words |= {word.capitalize(): name[0].upper() + name[1:] for word, name in words.items()}
        return re.sub(rf"\b({'|'.join(words)})\b", lambda found: words[found[0]], text)

    def piece_names(self) -> dict[str, str]:
        names = self.rules.variant.names
        return {"G": names.geese_name.one, "F": names.fox_name.one}

    def caption(self, game: GameRow) -> str:
        if game["ending"]:
            winner = int(self.rules.winners(np.array([game]))[0])
            return f"{_RESULTS[winner]}: {self.why_finished(game)}"
        if game["chain"] != kernels.NO_CHAIN:
            return f"Fox on {self.board.names[game['chain']]} captures again"
        return super().caption(game)

    def notices(self, game: GameRow) -> list[str]:
        compulsory = self.rules.variant.captures == "compulsory"
        if game["chain"] != kernels.NO_CHAIN and not game["ending"]:
            choice = "must capture again" if compulsory else "may capture again, or stop with a pass"
            return [f"Chain: the fox {choice}."]
        if compulsory and self._can_capture(game):
            return ["Captures are compulsory: a fox must jump."]
        return []

    def _can_capture(self, game: GameRow) -> bool:
        return bool((game["legal"] & self.rules.tables[0]["jumps"][kernels.FOX]).any())

    def why_illegal(self, game: GameRow, action: int) -> str:
        pieces = self.pieces(game)
        names = self.board.names
        side = game["side"]
        move = self.rules.moves[action]
        origin, over, target = move
        if origin is None or target is None:
            return "one may pass only to stop a chain"
        if side == kernels.GEESE and pieces[origin] != "G":
            return f"the geese move, and none is on {names[origin]}"
        if side == kernels.FOX and pieces[origin] != "F":
            return f"the fox is to move, and none is on {names[origin]}"
        if move not in kernels.moves_by_side(self.rules.variant)[side]:
            if over is not None:
                return "the geese never jump"
            return f"the {SIDES[side]} cannot step in that direction"
        if pieces[target] != ".":
            return f"{names[target]} is not empty"
        if over is not None and pieces[over] != "G":
            return f"there is no goose on {names[over]} to capture"
        if game["chain"] != kernels.NO_CHAIN:
            return f"in a chain, only another capture by the fox on {names[game['chain']]} is allowed"
        return "a capture is possible, and captures are compulsory"

    def why_finished(self, game: GameRow) -> str:
        return _ENDINGS[int(game["ending"])]

    @staticmethod
    def find_status(text: str) -> tuple[re.Match[str], list[str]] | None:
        caption = _CAPTION.search(text)
        if caption:
            side, chain = caption[1], caption[2]
            if side:
                return caption, [_SIDE_CALLED[side.casefold()]]
            return caption, ["fox", f"chain={chain.lower()}"]
        status = _STATUS.search(text)
        if status:
            return status, status[0].lower().split()
        return None

    @staticmethod
    def claims(text: str, rows: str) -> bool:
        return draws_a_fox(text, rows)

    def refuse_doubtful(self, pieces: str, status: list[str]) -> None:
        """With no turn counted, a flock that is nearly the start turned over is taken to be that."""
        rows = self.board.format_rows(pieces)
        flock = np.array(count_by_row(rows, "G"))
        at_start = np.array(count_by_row(self.board.format_rows(self.rules.variant.pieces), "G"))
        from_start = abs(flock - at_start).sum()
        from_turned = abs(flock - at_start[::-1]).sum()
        starts_on_top = at_start[0] > at_start[-1]
        is_turned = from_turned < from_start and from_turned <= at_start.sum() // 4
        if starts_on_top and is_turned and "turns=" not in "".join(status):
            raise upside_down(rows)


class FoxGame(Rules):
    name = "fox_game"
    title = "Fox game"
    env_id = "marblegym/FoxGame-v0"
    players = SIDES
    reasons = kernels.REASONS
    settings_type = FoxGameSettings
    notation_type = FoxGameNotation

    def __init__(self, **settings: Unpack[FoxGameSettings]) -> None:
        given = with_defaults(options_of(FoxGameSettings), settings)
        variant = find_variant(given["variant"])
        self.variant = variant
        max_cycles = whole_number("max_cycles", given["max_cycles"], 1, MAX_CYCLES)
        self.settings = {"variant": variant.text, "max_cycles": max_cycles}
        self.board = variant.board
        self.moves = kernels.list_moves(variant)
        self.marked_holes = variant.fortress + variant.fox_goal
        self.tables = kernels.build_tables(variant, max_cycles)
        words = len(self.tables[0]["passes"])  # of any set of actions
        self.dtype = kernels.game_dtype(words)
        boards = 2 if variant.captures == "none" else 3  # in a flat observation; the third shows a chain
        self._highs = {
            "flat": np.ones(boards * len(self.board) + 1, np.int8),
            "planes": np.ones((_PLANES, *self.board.shape), np.int8),
        }
        self._images = np.array([holes for holes in self.board.symmetries if self._is_kept_by(holes)])
        self.start = self.notation.position(variant.pieces, [variant.first])
        refuse_finished(self, self.start)

    @functools.cached_property
    def identity(self) -> Mapping[str, Any]:
        return {**self.settings, "variant": self.variant.text_without_names}

    def _is_kept_by(self, holes: tuple[int, ...]) -> bool:
        """Whether a symmetry of the board is also one of the rules."""
        for points in (self.variant.fortress, self.variant.fox_goal):
            if {holes[point] for point in points} != set(points):
                return False
        for moves in kernels.moves_by_side(self.variant):
            if {move.moved(holes) for move in moves} != set(moves):
                return False
        return True

    def with_endings(self, games: GameArray) -> GameArray:
        """Games that have only their pieces and status, with what follows from them."""
        kernels.decide_endings(self.tables, games)
        return games

    def keys(self, games: GameArray, symmetric: bool) -> Keys:
        keys = np.empty(len(games), np.int64)
        besides_identity = self._images[1:] if symmetric else self._images[:0]
        kernels.fill_keys(self.tables, besides_identity, games, keys)
        return keys

    def symmetries(self) -> list[Symmetry]:
        return [symmetry_of(self, holes) for holes in self._images.tolist()]

    def transform(self, games: GameArray, symmetry: Symmetry) -> GameArray:
        images = copy_games(games)
        for field in ("geese", "foxes"):
            filled = games[field][:, None] >> np.arange(len(self.board)) & 1
            images[field] = np.bitwise_or.reduce(filled << symmetry.holes, axis=1)
        images["chain"] = images_of(games["chain"], symmetry.holes)
        images["last_action"] = images_of(games["last_action"], symmetry.actions)
        return self.with_endings(images)

    def without_turn_limit(self, games: GameArray) -> GameArray:
        untimed = copy_games(games)
        untimed["turns"] = -MAX_CYCLES  # the limit is in the shared table, so the count is set far back
        truncated = untimed["ending"] == kernels.TURN_LIMIT
        if truncated.any():
            untimed["ending"][truncated] = kernels.PLAYING
            kernels.decide_endings(self.tables, untimed)
        return untimed

    def observation_high(self, observation: str) -> Array:
        return self._highs[observation]

    def encode(self, games: GameArray, observations: Observations, masks: Masks) -> None:
        if observations.ndim == 2:
            kernels.encode_flat(self.tables, games, observations, masks)
        else:
            self._encode_planes(games, observations, masks)

    def _encode_planes(self, games: GameArray, observations: Observations, masks: Masks) -> None:
        points = len(self.board)
        flats = np.empty((len(games), 3 * points + 1), np.int8)
        kernels.encode_flat(self.tables, games, flats, masks)
        planes = np.zeros((len(games), _PLANES, points), np.int8)
        planes[:, :3] = flats[:, :-1].reshape(-1, 3, points)  # geese, foxes, and the fox in a chain
        planes[:, 3] = 1 - planes[:, 0] - planes[:, 1]  # empty points
        planes[:, 4] = flats[:, -1:]  # whether the fox acts
        planes[:, 5, list(self.marked_holes)] = 1
        rows, columns = np.array(self.board.cells).T
        observations[:] = 0
        observations[:, :, rows, columns] = planes

    def play(self, games: GameArray, actions: Actions) -> None:
        kernels.play_all(self.tables, games, actions, np.empty(len(games), bool))

    def to_act(self, games: GameArray) -> Players:
        sides: Players = games["side"].copy()
        return sides

    def winners(self, games: GameArray) -> Players:
        winners = np.empty(len(games), np.int8)
        kernels.winners_all(games, winners)
        return winners

    def fill_successors(self, games: GameArray, actions: Actions, after: GameArray) -> bool:
        return kernels.successors(self.tables, games, actions, after)

    def children(self, games: GameArray) -> tuple[Rows, Actions, GameArray]:
        count = int(games["choices"].sum())
        parents = np.empty(count, np.int64)
        actions = np.empty(count, np.int64)
        children = np.empty(count, self.dtype)
        kernels.expand_all(self.tables, games, parents, actions, children)
        return parents, actions, children

    def fill_samples(self, games: GameArray, streams: Seeds, actions: Actions) -> None:
        kernels.sample_all(games, streams, actions)
