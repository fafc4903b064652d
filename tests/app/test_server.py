import json
import mimetypes
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from marblegym.agents import Oracle, load, solve
from marblegym.agents.fox_and_geese import clean_wins
from marblegym.agents.names import PRETRAINED
from marblegym.envs.core.boards import BOARDS
from marblegym.envs.core.history import History
from marblegym.envs.fox_and_geese.rules import LAYOUTS, FoxAndGeese
from marblegym.web.analysis import _memory, analysis
from marblegym.web.server import listen, make_app

SOLITAIRE, FOX = {"kind": "solitaire"}, {"kind": "fox_and_geese"}
thinking, release = threading.Event(), threading.Event()
release.set()


def slow(observations, masks):
    thinking.set()
    release.wait(60)
    return masks.argmax(axis=1)


def broken(observations, masks):
    raise KeyError("oops")


@pytest.fixture(scope="module")
def client():
    with TestClient(make_app([load(slow), load(broken)]), base_url="http://127.0.0.1:8000") as client:
        yield client


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "127.0.0.1.elsewhere.example:8000"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:9999"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(client, headers, status):
    assert client.get("/", headers=headers).status_code == status
    assert client.post("/api/view", json={"game": SOLITAIRE}, headers=headers).status_code == status


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        *(
            ("agent", {"game": FOX, "agent": name}, "unknown agent")
            for name in ("os:getcwd", ".", "alphabeta:20", "mcts:99999", None)
        ),
        ("agent", {"game": FOX, "agent": "pretrained:solitaire"}, "solitaire plays Marble Solitaire"),
        ("agent", {"game": FOX, "agent": "broken"}, "broken failed: KeyError"),
        ("analysis", {"game": SOLITAIRE, "agent": "pretrained:fox"}, "plays Fox and Geese"),
        ("view", {}, "game: Field required"),
        ("view", {"game": {"kind": "chess"}}, "unknown game"),
        ("view", {"game": SOLITAIRE | {"settings": {"board": "README.md"}}}, "the board has no row of holes"),
        ("view", {"game": SOLITAIRE | {"settings": {"board": 5}}}, "must be text"),
        ("view", {"game": SOLITAIRE | {"settings": {"opponent": "os:getcwd"}}}, "unknown setting"),
        ("view", {"game": SOLITAIRE | {"actions": [10**30]}}, "outside the action space"),
        ("view", {"game": SOLITAIRE | {"actions": [0] * 5001}}, "at most 5000"),
        ("view", {"game": SOLITAIRE | {"start": "\ud800"}}, "unicode|no visible symbol"),
        ("view", {"game": SOLITAIRE, "move": "d1-d3"}, "d3 is not empty"),
        ("load", {"text": "d2-d4\nd2-d4"}, "line 2"),
        ("load", {"text": "x" * 200_001}, "limit of 200,000 bytes"),
        ("puzzle", {"game": FOX, "level": "fiendish"}, "level: Input should be"),
        ("puzzle", {"game": SOLITAIRE, "level": "easy", "side": "fox"}, "unknown side"),
        ("puzzle", {"game": FOX | {"settings": {"max_cycles": 2}}, "level": "easy"}, "no easy puzzle"),
        ("nowhere", {}, "Not"),
    ],
)
def test_a_bad_request_gets_a_4xx_with_the_cause(client, route, body, cause):
    response = client.post(
        f"/api/{route}", content=json.dumps(body), headers={"Content-Type": "application/json"}
    )
    assert 400 <= response.status_code < 500
    assert any(option in response.json()["error"] for option in cause.split("|"))


def test_long_searches_do_not_block_other_requests(client):
    # The first view calls each function once, to see whether it gives values.
    client.post("/api/view", json={"game": FOX})
    thinking.clear()
    release.clear()
    with ThreadPoolExecutor(50) as pool:  # more than the threads that serve ordinary requests
        searches = [
            pool.submit(client.post, "/api/agent", json={"game": FOX, "agent": "slow"}) for _ in range(50)
        ]
        try:
            assert thinking.wait(60)
            assert client.post("/api/view", json={"game": FOX}).status_code == 200
            assert not any(search.done() for search in searches)
        finally:
            release.set()
    assert all(len(search.result().json()["history"]) == 1 for search in searches)


def test_the_shuttling_ban_and_the_last_turn_are_explained(client):
    start = ".GG/G../.GF.G../......./.....E./.../... geese 12 geese_last=f3-e3:3"
    notices = client.post("/api/view", json={"game": FOX | {"start": start}}).json()["notices"]
    assert [notice.split(":")[0] for notice in notices] == ["Shuttling", "Last turn"]
    assert "e3-f3 is banned" in notices[0]


def test_every_offered_agent_can_move(client):
    for game in (SOLITAIRE, FOX):
        view = client.post("/api/view", json={"game": game}).json()
        for agent in set(view["agents"][view["side"]]) - {"slow", "broken"}:
            assert len(client.post("/api/agent", json={"game": game, "agent": agent}).json()["history"]) == 1


def post(client, route, **body):
    response = client.post(f"/api/{route}", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def after(client, game, moves):
    for move in moves.split():
        game = post(client, "view", game=game, move=move)["game"]
    return game


def test_the_server_sets_its_own_content_types(client, monkeypatch):
    mimetypes.init()
    for path, kind in {
        "index.html": "text/html",
        "page.css": "text/css",
        "app.js": "text/javascript",
    }.items():
        monkeypatch.setitem(mimetypes.types_map, path[path.index(".") :], "text/plain")
        assert mimetypes.guess_type(path)[0] == "text/plain"
        assert client.get(f"/{path}").headers["Content-Type"] == f"{kind}; charset=utf-8"
    assert client.get("/").headers["Content-Type"].startswith("text/html")


def test_the_first_releases_requests_get_its_keys(client):
    assert {"boards", "puzzles"} <= client.get("/api/catalog").json().keys()
    keys = {"game", "board", "pieces", "position", "side", "caption", "notices", "legal", "history", "result"}
    game = after(client, SOLITAIRE, "d2-d4 d5-d3 f4-d4")
    text = post(client, "save", game=game, players={"player": "human"})["text"]
    loaded = post(client, "load", text=text)
    assert loaded["game"] == game
    assert keys | {"agents", "policies"} <= loaded.keys()
    found = post(client, "analysis", game=game, agent="pretrained:solitaire")
    assert (found["winnable"], found["verdicts"]) == (True, ["safe"] * 3)
    assert [move["name"] for move in found["moves"] if not move["safe"]] == ["d3-d5"]
    assert sum(move["probability"] for move in found["moves"]) == pytest.approx(1, abs=1e-4)
    assert 0 <= found["value"] <= 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_shipped_policy_is_offered_or_refused_with_a_reason(client, layout):
    view = post(client, "view", game=FOX | {"settings": {"layout": layout}})
    assert view["start_name"] == layout
    for side, able in view["agents"].items():
        assert "solver" in able
        assert view["stand_ins"][side] in set(able) - {"solver"}
        for name in (f"pretrained:{name}" for name in PRETRAINED):
            assert (name in able) == (name in view["policies"][side]) == (name not in view["refusals"][side])


@pytest.fixture
def no_tables(tmp_path, monkeypatch):
    monkeypatch.setenv("MARBLEGYM_CACHE", str(tmp_path))
    _memory.cache_clear()


def test_no_table_is_built_unasked(client, no_tables, monkeypatch):
    monkeypatch.setattr(clean_wins, "build_table", lambda pieces: pytest.fail("a table was built"))
    game = post(client, "agent", game=FOX, agent="alphabeta:2")["game"]
    post(client, "load", text=post(client, "save", game=game, players={"fox": "solver"})["text"])
    found = post(client, "analysis", game=game, agent="pretrained:fox")
    assert found["verdicts"] is found["winnable"] is found["moves"][0]["safe"] is None


def test_the_progress_of_a_table_can_be_watched_while_it_is_built_once(client, no_tables, monkeypatch):
    halfway, go_on, fill, builds = threading.Event(), threading.Event(), clean_wins.fill_table, []

    def fill_with_a_stop(table):
        builds.append(table.pieces)
        yield 0.5
        halfway.set()
        go_on.wait(200)
        yield from fill(table)

    monkeypatch.setattr(clean_wins, "fill_table", fill_with_a_stop)
    game = FOX | {"start": "FG./.../.E...../......./......./.../... geese 0"}
    with ThreadPoolExecutor(2) as pool:
        asked = [pool.submit(post, client, "analysis", game=game, prove=True) for _ in range(2)]
        try:
            assert halfway.wait(200)
            tasks = client.get("/api/progress").json()["tasks"]
            assert {"title": "Solving Fox and Geese for 2 pieces, once", "share": 0.5} in tasks
        finally:
            go_on.set()
    assert asked[0].result() == asked[1].result()
    assert builds.count(2) == 1
    assert client.get("/api/progress").json() == {"tasks": []}


def test_each_first_move_is_marked_with_the_rounds_that_its_proof_needs(client):
    found = post(client, "analysis", game=FOX, prove=True)
    assert found["claim"] == "Proved: the geese win within 37 moves."
    rounds = {move["name"]: move["rounds"] for move in found["moves"] if move["verdict"] == "proved"}
    assert {name for name in rounds if rounds[name] == 37} >= {"b3-b4", "f3-f4", "a5-b5", "g5-f5"}
    assert min(rounds.values()) == 37


def test_only_a_move_that_hands_over_a_proved_win_is_called_losing(client):
    game = FOX | {"start": "GE./G../......./......./...F.../.../... geese 0"}
    game = after(client, game, "d1-d2 d5-d4 d2-d3")
    found = post(client, "analysis", game=game, prove=True)
    assert found["claim"] == "Proved: the fox wins within 1 move."
    assert found["verdicts"][-1] in ("losing", "already lost")
    assert "the fox a proved win" in found["slips"][-1]["text"]
    assert {move["name"]: move["rounds"] for move in found["moves"]}["d4xd2"] == 1


@given(seed=st.integers(0, 10**6), level=st.sampled_from(["easy", "medium", "hard"]))
def test_the_oracle_wins_every_puzzle_of_the_centre_game(client, seed, level):
    position = post(client, "puzzle", game=SOLITAIRE, level=level, seed=seed)["position"]
    assert position.count("o") == {"easy": 7, "medium": 12, "hard": 20}[level]
    assert Oracle().winnable(position).all()


@pytest.mark.slow
@pytest.mark.parametrize("board", BOARDS)
def test_the_solver_wins_a_puzzle_on_each_board(client, board):
    dealt = post(client, "puzzle", game=SOLITAIRE | {"settings": {"board": board}}, level="easy", seed=0)
    assert solve(dealt["position"], board=board)["solvable"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{}, {"nest_egg": False, "huffing": False}, {"layout": "flock13"}], ids=str
)
@pytest.mark.parametrize(
    ("side", "level"), [(s, d) for s in ("geese", "fox") for d in ("easy", "medium", "hard")]
)
def test_a_puzzle_of_fox_and_geese_is_proved_under_the_rules_on_screen(client, settings, side, level):
    dealt = post(client, "puzzle", game=FOX | {"settings": settings}, level=level, side=side, seed=0)
    solution = solve(dealt["position"], **settings)
    assert dealt["side"] == solution["winner"] == side
    assert f"within {solution['rounds']} moves" in dealt["puzzle"]["task"]


def test_replies_are_sent_without_delay():
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.mark.slow
def test_playing_only_proved_moves_keeps_every_promise():
    rules, random = FoxAndGeese(layout="flock13"), np.random.default_rng(0)
    for _ in range(6):
        game, promised = History(rules), 999
        while not game.is_over and len(game.actions) < 30:
            found = analysis(game, None, prove=True)
            rounds, moves = (
                int(re.search(r"the geese win within (\d+)", found["claim"])[1]),
                found["moves"],
            )
            assert (rounds <= promised, found["slips"]) == (True, [])
            if game.side == "geese":
                moves = [move for move in moves if move["verdict"] == "proved"]
            assert rounds == (min if game.side == "geese" else max)(move["rounds"] for move in moves)
            move, side = moves[random.integers(len(moves))], game.side
            game.play(move["action"])
            promised = move["rounds"] - (side == "geese" != game.side)
