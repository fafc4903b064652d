"""The page's requests and their answers. Each carries the whole game, so the server keeps none."""

import contextlib
import functools
import io
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import anyio
import numpy as np
from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from marblegym.agents.core.agent import Agent
from marblegym.envs.core.arrays import NOBODY
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.boards import BOARDS
from marblegym.envs.core.history import GameRecord, History, format_record
from marblegym.envs.core.rules import Rules
from marblegym.envs.render import picture
from marblegym.envs.render.picture import WIDTH, layout
from marblegym.envs.solitaire.rules import PUZZLES
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import cancel_tasks, running_tasks
from marblegym.envs.support.text import one_of
from marblegym.envs.text.moves import read_move
from marblegym.envs.text.positions import read_rules, read_unfinished
from marblegym.envs.text.records import read_game, to_copy
from marblegym.web.analysis import analysis, describe_action
from marblegym.web.by_game import PAGES, Level, page_for
from marblegym.web.roster import Roster

MAX_ACTIONS = 5000
_SEARCHES_AT_ONCE = 4
_SPRITE_PIXELS = 192
Side = Literal["player", "fox", "geese"]
Name = Annotated[str, Field(max_length=500)]


# Requests


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class GameSpec(Body):
    kind: Name
    settings: dict[Name, Any] = {}
    start: str | None = None
    actions: Annotated[list[int], Field(max_length=MAX_ACTIONS)] = []

    def replay(self) -> History:
        rules = read_rules(self.kind, self.settings)
        start = None if self.start is None else read_unfinished(rules, self.start)
        return History(rules, start, self.actions)


class ViewRequest(Body):
    game: GameSpec
    move: Name | None = None  # played first, if given


class AgentRequest(Body):
    game: GameSpec
    agent: Name | None = None


class AnalysisRequest(AgentRequest):
    prove: bool = False  # whether it may search, and build the tables that a search needs
    large_table: bool = False  # whether the person has agreed to the table that was offered


class CancelRequest(Body):
    title: Name  # of a task, as /progress gave it


class PuzzleRequest(Body):
    game: GameSpec  # gives the board and the rules
    level: Level
    side: Side | None = None  # by default, the one that begins
    seed: Annotated[int, Field(ge=0)] | None = None


class SaveRequest(Body):
    game: GameSpec
    players: dict[Side, Name] = {}
    task: Name | None = None  # of a puzzle


class LoadRequest(Body):
    text: str
    game: GameSpec | None = None  # the one on screen, whose start bare moves are played from


# The view of a game, from which the page draws it


def _board(rules: Rules) -> dict[str, Any]:
    """Lengths are in hundredths of the board's width."""
    board = rules.board
    scale = 100 / WIDTH
    pitch, centres, labels = layout(board)
    holes = dict(zip(board.names, centres, strict=True))
    return {
        "pitch": pitch * scale,
        "holes": [{"name": name, "x": x * scale, "y": y * scale} for name, (x, y) in holes.items()],
        "labels": [{"name": name, "x": x * scale, "y": y * scale} for name, (x, y) in labels],
        "lines": [line for line in board.lines(2) if line[0] < line[1]],
        "goals": rules.marked_holes,
    }


def view(game: History) -> dict[str, Any]:
    rules = game.rules
    state = game.now[0]
    page = page_for(rules)
    pieces = rules.notation.pieces(state)
    winner = int(rules.winners(game.now)[0])
    legal = np.flatnonzero(rules.masks(game.now)[0]).tolist()
    movable = {rules.moves[action].origin for action in legal}
    in_own_words = rules.notation.in_own_words
    return {
        "game": {
            "kind": rules.name,
            "settings": rules.settings,
            "start": game.start_position,
            "actions": game.actions,
        },
        "board": _board(rules),
        "start_name": page.start_name(game.states[0]),
        "terms": page.terms(),
        "how_to_play": rules.notation.how_to_play(),
        "piece_names": page.piece_names(),
        "side_labels": page.side_labels(),
        "use_of_pass": page.use_of_pass(),
        "pieces": pieces,
        "position": game.position,
        "side": game.side,
        "caption": in_own_words(game.caption()),
        "puzzle_caption": in_own_words(page.puzzle_caption(game)),
        "notices": [in_own_words(notice) for notice in game.notices()],
        "legal": [describe_action(rules, action) for action in legal],
        "stuck": {
            hole: in_own_words(page.why_stuck(game.now, hole))
            for hole, piece in enumerate(pieces)
            if legal and piece != "." and hole not in movable
        },
        "history": [
            {
                **describe_action(rules, action),
                "side": side,
                "number": number,
                "event": rules.notation.event(action),
            }
            for action, side, number in zip(game.actions, game.sides(), game.move_numbers(), strict=True)
        ],
        "result": rules.result(state) if game.is_over else None,
        "winner": None if winner == NOBODY else rules.players[winner],
    }


# The routes


@contextlib.contextmanager
def _blamed_on(agent: Agent | None) -> Iterator[None]:
    """The failure of a user's own agent is theirs to see, and no fault of the server."""
    try:
        yield
    except Exception as error:
        if agent is None or agent.trusted:
            raise
        raise UsageError(f"{agent.name} failed: {type(error).__name__}: {error}") from error


@functools.cache
def _sprite(symbol: str, name: str) -> bytes:
    image = io.BytesIO()
    picture.piece(symbol, _SPRITE_PIXELS, name).save(image, "PNG")
    return image.getvalue()


def make_router(extra_agents: Sequence[Agent]) -> APIRouter:
    router = APIRouter(prefix="/api")
    roster = Roster(extra_agents)
    # Work that may take long queues for its own few threads, so it never starves the other routes.
    searches = anyio.CapacityLimiter(_SEARCHES_AT_ONCE)
    proofs = anyio.CapacityLimiter(_SEARCHES_AT_ONCE)

    def full_view(game: History) -> dict[str, Any]:
        return view(game) | roster.offers(game.rules)

    def agent_acts(request: AgentRequest) -> dict[str, Any]:
        game = request.game.replay()
        if game.is_over:
            raise UsageError("the game is over")
        agent = roster.agent_to_act(request.agent, game)
        seeds = random_words(np.random.default_rng(), 1)
        with _blamed_on(agent):
            game.play(agent.choose(game.rules, game.now, seeds)[0])
        return full_view(game)

    def analyse(request: AnalysisRequest) -> dict[str, Any]:
        game = request.game.replay()
        analyst = None if request.agent is None else roster.agent_to_act(request.agent, game)
        with _blamed_on(analyst):
            return analysis(game, analyst, request.prove, request.large_table)

    def deal(request: PuzzleRequest) -> dict[str, Any]:
        rules = request.game.replay().rules
        side = one_of("side", request.side or rules.players[0], rules.players)
        puzzle = page_for(rules).deal(request.level, side, np.random.default_rng(request.seed))
        about = {"side": side, "task": rules.notation.in_own_words(puzzle.task), "opponent": puzzle.opponent}
        return full_view(History(rules, puzzle.start)) | {"puzzle": about}

    @router.get("/catalog")
    def catalog() -> dict[str, Any]:
        starts = {}
        for kind, page in PAGES.items():
            starts[kind] = [{"name": name, **start._asdict()} for name, start in page.starts.items()]
        return {"boards": list(BOARDS), "puzzles": list(PUZZLES), "starts": starts}

    @router.get("/progress")
    async def progress() -> dict[str, Any]:
        return {"tasks": [{"title": title, "share": share} for title, share in running_tasks()]}

    @router.post("/cancel")
    async def cancel(request: CancelRequest) -> dict[str, Any]:
        cancel_tasks(request.title)
        return {}

    @router.get("/pieces/{symbol}.png")
    def piece(symbol: Literal["o", "G", "E", "F"], name: Name = "") -> Response:
        image = _sprite(symbol, name if name in picture.NAMED else "")
        return Response(image, media_type="image/png", headers={"Cache-Control": "max-age=3600"})

    @router.post("/view")
    def show(request: ViewRequest) -> dict[str, Any]:
        game = request.game.replay()
        if request.move is not None:
            try:
                game.play_move(read_move(game.rules, request.move))
            except UsageError as error:
                raise UsageError(game.rules.notation.in_own_words(str(error))) from None
        return full_view(game)

    @router.post("/agent")
    async def agent_move(request: AgentRequest) -> dict[str, Any]:
        return await anyio.to_thread.run_sync(agent_acts, request, limiter=searches)

    @router.post("/analysis")
    async def show_analysis(request: AnalysisRequest) -> dict[str, Any]:
        return await anyio.to_thread.run_sync(analyse, request, limiter=proofs)

    @router.post("/puzzle")
    async def deal_puzzle(request: PuzzleRequest) -> dict[str, Any]:
        return await anyio.to_thread.run_sync(deal, request, limiter=proofs)

    @router.post("/save")
    def save(request: SaveRequest) -> dict[str, str]:
        notes: dict[str, str] = dict(request.players.items())
        if request.task:
            notes["task"] = request.task
        return {"text": format_record(GameRecord(request.game.replay(), notes))}

    @router.post("/copy")
    def copy(request: ViewRequest) -> dict[str, str]:
        return {"text": to_copy(request.game.replay())}

    @router.post("/load")
    def load_record(request: LoadRequest) -> dict[str, Any]:
        if request.game is None:
            reading = read_game(request.text)
        else:
            shown = request.game.replay()
            reading = read_game(request.text, shown.rules, shown.states[0])
        game = reading.record.game
        if len(game.actions) > MAX_ACTIONS:
            raise UsageError(f"the page takes games of at most {MAX_ACTIONS:,} actions")
        read = {"kind": reading.kind, "notes": reading.record.notes, "notices": reading.notices}
        return full_view(game) | {"read": read}

    return router
