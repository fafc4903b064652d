"""A saved game comes back as it was."""

import io
import json

import pytest
from browsing import TO_A_CHAIN
from helpers import ROOT
from PIL import Image

pytestmark = pytest.mark.slow
RELEASED = ROOT / "tests/released/43ab662"


def test_a_game_loaded_on_an_agents_turn_waits(tab):
    tab.load("marblegym record 1\ngame: fox_and_geese\nfox: greedy\ngeese: Human\n\n1. a5-b5\n")
    tab.has_seats(fox="greedy", geese="")
    tab.is_held("greedy", "Resume")
    tab.click("#pause")
    tab.has_moves(2)
    tab.click("#undo")
    tab.has_moves(0)


def test_a_record_credits_who_really_played(tab):
    tab.fox_and_geese(fox="greedy")
    tab.play("a5-b5")
    tab.has_moves(2)
    tab.choose("#seat-fox", "")
    tab.choose("#seat-geese", "random")
    assert "fox: greedy\ngeese: human\n" in tab.save()
    tab.click("#step")
    tab.has_moves(3)
    record = tab.save()
    assert "fox: greedy\ngeese: human, then random\n" in record
    tab.click("#undo")
    assert "geese: human\n" in tab.save()
    tab.load(record)
    tab.has_seats(fox="greedy", geese="random")
    assert tab.save() == record


def test_a_player_that_is_not_offered_keeps_its_credit(tab):
    tab.load("marblegym record 1\ngame: fox_and_geese\nfox: <b>runs/mine</b>\n\na5-b5 d4-d5\n")
    tab["#message"].to_contain_text("<b>runs/mine</b> is no agent that is offered here, so a person takes")
    assert "fox: <b>runs/mine</b>\ngeese: unknown\n" in tab.save()


def test_the_box_takes_moves_records_and_positions_of_any_board(tab):
    tab.paste("My opening\n1. d2-d4\n2. d5-d3")
    tab.has_moves("d2-d4 d5-d3")
    tab["#message"].to_contain_text("as a list of moves")
    tab.paste((RELEASED / "fox-game.txt").read_text())
    tab["#caption"].to_contain_text("win")
    tab.paste("./oo/ooo/oooo/ooooo")
    tab[".hole"].to_have_count(15)
    tab.paste("GEG/GGG/GGGGGGG/...F.../......./.../... geese 0")
    tab["[data-piece=G]"].to_have_count(12)


def test_the_readers_notices_are_shown(tab):
    reply = tab.page.request.post(f"{tab.page.url}api/load", data={"text": "My best game\nd2-d4"}).json()
    (notice,) = reply["read"]["notices"]
    tab.load("My best game\nd2-d4")
    tab["#message"].to_contain_text(notice)


@pytest.mark.parametrize(("start", "moves", "holes"), [("cross", "d3-f3", 33), ("triangle15", "a3-a1", 15)])
def test_a_list_of_moves_is_played_on_the_board_and_puzzle_on_screen(tab, start, moves, holes):
    tab.choose("#layout", start)
    tab.load(f"{moves}\r\n".encode("utf-16"))
    tab.has_moves(moves)
    tab["#layout"].to_have_value(start)
    tab[".hole"].to_have_count(holes)


def test_a_bad_file_is_named_and_changes_nothing(tab):
    picture = io.BytesIO()
    Image.new("RGB", (9, 9)).save(picture, "PNG")
    tab.play("d2-d4")
    tab.load(picture.getvalue(), "holiday.png")
    tab["#record-message"].to_have_text("Cannot load holiday.png: it is not a text file.")
    tab.load("d2-d4\nd2-d4", "<i>twice.txt")
    tab["#record-message"].to_contain_text("Cannot load <i>twice.txt")
    tab["#record-message"].to_contain_text("line 2")
    tab.load("d2-d4\n" * 30_000, "long.txt")
    tab["#record-message"].to_have_text("Cannot load long.txt: it is larger than the limit of 150,000 bytes.")
    tab.paste(" ")
    tab["#record-message"].to_contain_text("The box is empty")
    tab.has_moves("d2-d4")


def test_a_file_dropped_on_the_page_is_loaded(tab):
    files = tab.page.evaluate_handle(
        "() => { const d = new DataTransfer(); d.items.add(new File(['b4-d4'], 'a.txt')); return d; }"
    )
    tab.page.dispatch_event("#board", "drop", {"dataTransfer": files})
    tab.has_moves("b4-d4")


def test_a_copied_position_can_be_pasted_back(open_tab):
    tab = open_tab()
    tab.fox_and_geese()
    tab.paste(TO_A_CHAIN)
    position = tab.copy()
    assert position == "GEG/GGG/GGGFGGG/G.G...G/G.....G/.../... fox 1 chain geese_last=d3-d4:1 turns=3"
    tab.click("#pick-solitaire")
    tab.paste(position)
    tab["#position"].to_have_text(position)


def test_a_reload_keeps_the_game_and_tabs_are_apart(open_tab):
    first = open_tab()
    second = open_tab(first.page.context)
    first.play("d2-d4")
    second.play("b4-d4")
    for tab, move in ((first, "d2-d4"), (second, "b4-d4")):
        tab.reload()
        tab.has_moves(move)


@pytest.mark.parametrize("route", ["catalog", "view"])
def test_a_failed_request_during_a_reload_erases_nothing(tab, route):
    tab.play("d2-d4")
    with tab.failing(route):
        tab.reload()
        tab["#message"].to_contain_text("The server does not answer")
    tab.reload()
    tab.has_moves("d2-d4")


def store(tab, key, text):
    tab.page.evaluate(
        "([key, text]) => { sessionStorage.clear(); sessionStorage.setItem(key, text); }", [key, text]
    )
    tab.reload()


@pytest.mark.chromium
def test_the_first_releases_storage_comes_back_and_asks_for_no_table(tab):
    def stored_game(kind, moves):
        body = {"text": f"marblegym record 1\ngame: {kind}\n\n{moves}"}
        return tab.page.request.post(f"{tab.page.url}api/load", data=body).json()["game"]

    asked = []
    tab.page.on(
        "request", lambda request: request.url.endswith("/analysis") and asked.append(request.post_data_json)
    )
    released = {
        "games": {
            "solitaire": stored_game("solitaire", "d2-d4"),
            "fox_and_geese": stored_game("fox_and_geese", "a5-b5 d4-d5 b3-b4"),
        },
        "kind": "fox_and_geese",
        "layout": "cross33",
        "seats": {"player": "", "fox": "", "geese": "greedy"},
        "match": {"games": 3, "points": [30, 41]},
        "paused": True,
        "analyse": True,
        "analyst": "",
    }
    store(tab, "marblegym-1", json.dumps(released))
    tab.has_moves("a5-b5 d4-d5 b3-b4")
    tab["#match td"].to_have_text(["A: greedy", "geese", "30", "B: person", "fox", "41"])
    tab["#match"].to_contain_text("Game 4 of 4")
    tab.is_held("greedy", "Resume")
    tab.click("#undo")
    tab.has_moves("a5-b5")
    tab.click("#pick-solitaire")
    tab["#verdict"].to_contain_text("still possible")
    tab["#moves li"].to_contain_text("d2-d4")
    assert [request["game"]["kind"] for request in asked] == ["solitaire"]


def test_damaged_storage_gives_a_page_that_works(tab):
    tab.play("d2-d4")
    kept = json.loads(tab.page.evaluate("sessionStorage.getItem('marblegym-2')"))
    for text in (
        "{",
        "[]",
        json.dumps(kept | {"kind": "chess"}),
        json.dumps(kept | {"desks": {"solitaire": {}}}),
    ):
        store(tab, "marblegym-2", text)
        tab["#caption"].to_have_text("32 marbles left, 0 moves")
    kept["desks"]["solitaire"]["table"]["game"]["actions"] = [9999]
    store(tab, "marblegym-2", json.dumps(kept))
    tab["#message"].to_contain_text("cannot be opened: action 9999")
    tab.play("b4-d4")
    tab.has_moves("b4-d4")
