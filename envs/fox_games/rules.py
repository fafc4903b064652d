"""One variant of the fox games: its settings, its `Rules` around the kernels, and its notation."""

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
from marblegym.envs.core.boards import Move
from marblegym.envs.core.rules import (
    Notation,
    Rules,
    Symmetry,
    count_by_row,
    draws_a_fox,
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

MAX_CYCLES = 1_000_000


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


# A fox game in words.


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
_CAPTION = re.compile(r"(?i)(?:(geese|fox) to move|fox on (\w+) captures again)( \(last: \S+\))?(?=\s*\Z)")
_STATUS = re.compile(r"(?i)(?<!and )(?<!= )(?<!=)(?:geese|fox)(?:\s+(?:chain|turns)=\w+)*(?=\s*\Z)")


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
        geese, foxes = int(game["geese"]), int(game["foxes"])
        return "".join(
            "G" if geese >> point & 1 else "F" if foxes >> point & 1 else "."
            for point in range(len(self.board))
        )

    def status(self, game: GameRow) -> list[str]:
        chain = [] if game["chain"] == kernels.NO_CHAIN else [f"chain={self.board.names[game['chain']]}"]
        return [SIDES[game["side"]], *chain, *([f"turns={game['turns']}"] if game["turns"] else [])]

    def position(self, pieces: str, status: list[str]) -> GameArray:
        at_start, games = self.rules.variant.pieces, np.zeros(1, self.rules.dtype)
        if not status:
            raise UsageError("after its rows, a position needs the side to act: geese or fox")
        if pieces.count("F") != at_start.count("F") or pieces.count("G") > at_start.count("G"):
            raise UsageError(
                f"a position of {self.board.label} has {at_start.count('F')} F "
                f"and up to {at_start.count('G')} G, "
                f"not {pieces.count('F')} and {pieces.count('G')}"
            )
        for field, symbol in (("geese", "G"), ("foxes", "F")):
            games[field] = bitboard(point for point, piece in enumerate(pieces) if piece == symbol)
        games["side"], games["last_action"], chain = (
            SIDES.index(one_of("side", status[0], SIDES)),
            -1,
            kernels.NO_CHAIN,
        )
        for field in status[1:]:
            if re.fullmatch(r"turns=\d{1,9}", field):
                games["turns"] = int(field.removeprefix("turns="))
            elif field.startswith("chain="):
                chain = self.board.hole(field.removeprefix("chain="))
            else:
                raise UsageError(
                    f"unknown field {quote(field)} in the position; the optional ones look like "
                    "chain=d4 and turns=12"
                )
        games["chain"] = chain
        in_chain = status[0] == "fox" and pieces[chain] == "F"
        if self.rules.with_endings(games)["chain"][0] != chain or (
            chain != kernels.NO_CHAIN and not in_chain
        ):
            raise UsageError(
                f"a chain needs the fox to act, and a fox on {self.board.names[chain]} that can capture"
            )
        return games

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
        variant, names = self.rules.variant, self.board.names
        geese, fox = variant.names.geese_name.many, variant.names.fox_name.one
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
        usual, own = Names(), self.rules.variant.names
        words = dict(zip(usual.geese_name + usual.fox_name, own.geese_name + own.fox_name, strict=True))
        words |= {word.capitalize(): name[0].upper() + name[1:] for word, name in words.items()}
        return re.sub(rf"\b({'|'.join(words)})\b", lambda found: words[found[0]], text)

    def caption(self, game: GameRow) -> str:
        if game["ending"]:
            verdict = {kernels.GEESE: "Geese win", kernels.FOX: "Fox wins", NOBODY: "No winner"}
            return f"{verdict[int(self.rules.winners(np.array([game]))[0])]}: {self.why_finished(game)}"
        if game["chain"] != kernels.NO_CHAIN:
            return f"Fox on {self.board.names[game['chain']]} captures again"
        return super().caption(game)

    def notices(self, game: GameRow) -> list[str]:
        compulsory = self.rules.variant.captures == "compulsory"
        if game["chain"] != kernels.NO_CHAIN and not game["ending"]:
            choice = "must capture again" if compulsory else "may capture again, or stop with a pass"
            return [f"Chain: the fox {choice}."]
        return ["Captures are compulsory: a fox must jump."] * (compulsory and self._can_capture(game))

    def _can_capture(self, game: GameRow) -> bool:
        return bool((game["legal"] & self.rules.tables[0]["jumps"][kernels.FOX]).any())

    def why_illegal(self, game: GameRow, action: int) -> str:
        pieces, names, side = self.pieces(game), self.board.names, game["side"]
        origin, over, target = move = self.rules.moves[action]
        if origin is None or target is None:
            return "one may pass only to stop a chain"
        if pieces[origin] != "GF"[side]:
            return f"the {('geese move, and none', 'fox is to move, and none')[side]} is on {names[origin]}"
        if move not in kernels.moves_by_side(self.rules.variant)[side]:
            return (
                "the geese never jump"
                if over is not None
                else f"the {SIDES[side]} cannot step in that direction"
            )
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
        if caption := _CAPTION.search(text):
            return caption, [caption[1].lower()] if caption[1] else ["fox", f"chain={caption[2].lower()}"]
        return (found, found[0].lower().split()) if (found := _STATUS.search(text)) else None

    @staticmethod
    def claims(text: str, rows: str) -> bool:
        return draws_a_fox(text, rows)

    def refuse_doubtful(self, pieces: str, status: list[str]) -> None:
        """With no turn counted, a flock that is nearly the start turned over is taken to be that."""
        rows = self.board.format_rows(pieces)
        flock = np.array(count_by_row(rows, "G"))
        at_start = np.array(count_by_row(self.board.format_rows(self.rules.variant.pieces), "G"))
        from_start, from_turned = abs(flock - at_start).sum(), abs(flock - at_start[::-1]).sum()
        starts_on_top = at_start[0] > at_start[-1]
        is_turned = from_turned < from_start and from_turned <= at_start.sum() // 4
        if starts_on_top and is_turned and "turns=" not in "".join(status):
            raise upside_down(rows)


# One variant of the fox games: its tables around the kernels.


_PLANES = 6


class FoxGame(Rules):
    name = "fox_game"
    title = "Fox game"
    env_id = "marblegym/FoxGame-v0"
    players = SIDES
    reasons = kernels.REASONS
    settings_type, notation_type = FoxGameSettings, FoxGameNotation

    def __init__(self, **settings: Unpack[FoxGameSettings]) -> None:
        given = with_defaults(options_of(FoxGameSettings), settings)
        self.variant = variant = find_variant(given["variant"])
        max_cycles = whole_number("max_cycles", given["max_cycles"], 1, MAX_CYCLES)
        self.settings = {"variant": variant.text, "max_cycles": max_cycles}
        self.board, self.moves = variant.board, kernels.list_moves(variant)
        self.marked_holes = variant.fortress + variant.fox_goal
        self.tables = kernels.build_tables(variant, max_cycles)
        self.dtype = kernels.game_dtype(self.tables["passes"].shape[1])
        sections = 2 if variant.captures == "none" else 3
        self._highs = {
            "flat": np.ones(sections * len(self.board) + 1, np.int8),
            "planes": np.ones((_PLANES, *self.board.shape), np.int8),
        }
        self._images = np.array([holes for holes in self.board.symmetries if self._is_kept_by(holes)])
        self.start = self.notation.position(variant.pieces, [variant.first])
        refuse_finished(self, self.start)

    @functools.cached_property
    def identity(self) -> Mapping[str, Any]:
        return {**self.settings, "variant": self.variant.text_without_names}

    def _is_kept_by(self, holes: tuple[int, ...]) -> bool:
        variant = self.variant
        return all(
            {holes[point] for point in own} == set(own) for own in (variant.fortress, variant.fox_goal)
        ) and all(
            {Move(*(None if point is None else holes[point] for point in move)) for move in moves}
            == set(moves)
            for moves in kernels.moves_by_side(variant)
        )

    def with_endings(self, games: GameArray) -> GameArray:
        """Games that have only their pieces and status, with what follows from them."""
        kernels.decide_endings(self.tables, games)
        return games

    def keys(self, games: GameArray, symmetric: bool) -> Keys:
        keys = np.empty(len(games), np.int64)
        kernels.fill_keys(self.tables, self._images[1 : None if symmetric else 1], games, keys)
        return keys

    def symmetries(self) -> list[Symmetry]:
        return [symmetry_of(self, holes) for holes in self._images.tolist()]

    def transform(self, games: GameArray, symmetry: Symmetry) -> GameArray:
        images = copy_games(games)
        for field in ("geese", "foxes"):
            filled = games[field][:, None] >> np.arange(len(self.board)) & 1
            images[field] = np.bitwise_or.reduce(filled << symmetry.holes, axis=1)
        images["chain"] = np.append(symmetry.holes, kernels.NO_CHAIN)[games["chain"]]
        images["last_action"] = np.append(symmetry.actions, -1)[games["last_action"]]
        return self.with_endings(images)

    def without_turn_limit(self, games: GameArray) -> GameArray:
        untimed = copy_games(games)
        untimed["turns"] = -MAX_CYCLES
        if (truncated := untimed["ending"] == kernels.TURN_LIMIT).any():
            untimed["ending"][truncated] = kernels.PLAYING
            kernels.decide_endings(self.tables, untimed)
        return untimed

    def observation_high(self, observation: str) -> Array:
        return self._highs[observation]

    def encode(self, games: GameArray, observations: Observations, masks: Masks) -> None:
        if observations.ndim == 2:
            kernels.encode_flat(self.tables, games, observations, masks)
            return
        points = len(self.board)
        flats, planes = (
            np.empty((len(games), 3 * points + 1), np.int8),
            np.zeros((len(games), _PLANES, points), np.int8),
        )
        kernels.encode_flat(self.tables, games, flats, masks)
        planes[:, :3], planes[:, 4] = flats[:, :-1].reshape(-1, 3, points), flats[:, -1:]
        planes[:, 3], planes[:, 5, list(self.marked_holes)] = 1 - planes[:, 0] - planes[:, 1], 1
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
        found = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, self.dtype)
        kernels.expand_all(self.tables, games, *found)
        return found

    def fill_samples(self, games: GameArray, streams: Seeds, actions: Actions) -> None:
        kernels.sample_all(games, streams, actions)
