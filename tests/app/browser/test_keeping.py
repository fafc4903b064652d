"""Nothing is discarded by accident."""

import pytest
from browsing import TO_A_CHAIN, TO_A_CHAIN_WITH_A_HUFF, TO_A_TRAP

pytestmark = pytest.mark.slow
BOXES = "[...document.querySelectorAll('#buttons button')].map((b) => b.getBoundingClientRect().toJSON())"


def finished_game(fox, geese):
    return f"marblegym record 1\ngame: fox_and_geese\nfox: {fox}\ngeese: {geese}\n\n{TO_A_TRAP}"


def test_whatever_replaces_a_game_or_a_match_can_be_undone(tab):
    tab.load(finished_game("human", "human"))
    tab.click("#next")
    tab.play("a5-b5")
    for replace in (
        lambda: tab.click("#restart"),
        lambda: tab.click("#new-match"),
        lambda: tab.click("#huffing"),
        lambda: tab.click("#nest_egg"),
        lambda: tab.choose("#layout", "flock13"),
        lambda: tab.load("marblegym record 1\ngame: fox_and_geese\nfox: random\nhuffing: false"),
        lambda: tab.paste("GEG/GGG/GGGGGGG/...F.../......./.../... geese 0"),
    ):
        replace()
        tab.has_moves(0)
        tab["#message"].to_contain_text("Undo brings back the last game")
        tab.click("#undo")
        tab.has_moves("a5-b5")
        tab["#match td"].to_have_text(["A: person", "geese", "3", "B: person", "fox", "21"])
        tab["#huffing:checked, #nest_egg:checked"].to_have_count(2)
        tab.has_seats(fox="", geese="")
    tab.click("#redo")
    tab["[data-piece=G]"].to_have_count(12)


def test_one_undo_takes_back_a_run_of_arrow_keys_in_the_list_of_boards(tab):
    tab.play("d2-d4")
    tab.page.focus("#layout")
    third = tab.page.locator("#layout option").nth(2).get_attribute("value")
    with tab.held_back("view"):
        for _ in range(2):
            tab.page.keyboard.press("ArrowDown")
    tab.settle()["#layout"].to_have_value(third)
    tab.click("#undo")
    tab.has_moves("d2-d4")
    tab["#layout"].to_have_value("cross33")


def test_a_rule_can_be_ticked_again(tab):
    tab.fox_and_geese()
    tab.choose("#layout", "flock12")
    tab.click("#nest_egg")
    tab["[data-piece=G]"].to_have_count(12)
    tab.click("#nest_egg")
    tab["[data-hole=d2]"].to_have_attribute("data-piece", "E")


def test_going_back_in_the_list_of_moves_can_be_undone(tab):
    tab.paste("d2-d4 d5-d3 f4-d4")
    tab.page.focus("#moves")
    for key in ("ArrowLeft", "ArrowLeft", "Enter"):
        tab.page.keyboard.press(key)
    tab.has_moves("d2-d4")
    tab["#moves"].to_be_focused()
    tab.click("#undo")
    tab.has_moves(3)


@pytest.mark.parametrize("size", [(1280, 800), (375, 667), (667, 375)], ids=str)
def test_no_button_moves_during_a_game(open_tab, size):
    tab = open_tab(viewport=dict(zip(("width", "height"), size, strict=True)))
    tab.fox_and_geese()

    def boxes():
        return tab.page.evaluate(f"scrollTo(0, 0), {BOXES}")

    first = boxes()
    for text in ("c3-c4 d4-d5", TO_A_CHAIN, TO_A_TRAP):
        tab.paste(text)
        assert boxes() == first
    tab.choose("#seat-geese", "greedy")
    tab.click("#restart", "#pause")
    assert boxes() == first


@pytest.mark.chromium
def test_a_double_click_counts_once_except_on_undo_redo_and_step(tab):
    tab.load(finished_game("human", "human"))
    tab.slow_double_click("#next")
    tab["#match"].to_contain_text("Game 2 of 2")
    tab["#message"].to_be_empty()
    tab.choose("#seat-fox", "greedy")
    tab.slow_double_click("#pause")
    tab.is_held("greedy", "Resume")
    tab.paste("a5-b5 d4-d5")
    tab.choose("#seat-fox", "")
    tab.play("b3-b4 d5-d6")
    tab.slow_double_click("#undo")
    tab.has_moves(2)
    tab.holes("g5")
    tab.slow_double_click("[data-hole=f5]")
    tab.has_moves(3)
    tab["#message"].to_be_empty()


def test_two_quick_presses_of_pass_do_not_waive_the_other_players_huff(tab):
    tab.fox_and_geese()
    tab.paste(TO_A_CHAIN_WITH_A_HUFF)
    tab.page.focus("#pass")
    with tab.held_back("view"):
        tab.page.keyboard.press("Enter")
        tab.page.keyboard.down("Enter")
    tab.settle().page.keyboard.down("Enter")  # still held
    tab.settle().has_moves(f"{TO_A_CHAIN_WITH_A_HUFF} pass")
    tab.page.keyboard.up("Enter")
    tab.page.keyboard.press("Enter")
    tab.has_moves(f"{TO_A_CHAIN_WITH_A_HUFF} pass pass")
    tab["#pass"].to_be_focused()


def test_clicks_during_a_request_are_played_in_order(tab):
    with tab.held_back("view"):
        tab.holes("d2 d4 d5 d3 f4 d4")
        tab.press("#undo")
        tab.holes("b4 d4")
        tab["#wait"].to_have_text("Waiting for the server…")
        tab.has_moves(0)
    tab.has_moves("d2-d4 d5-d3 b4-d4")


def test_a_failed_move_changes_nothing(tab):
    with tab.failing("view"):
        tab.holes("d2 d4")
        tab["#message"].to_contain_text("The server does not answer")
    tab.has_moves(0)
    tab.holes("d4")
    tab.has_moves("d2-d4")


def test_an_agents_moves_leave_typed_text_alone(tab):
    tab.choose("#layout", "cross")
    tab.choose("#seat-player", "solver")
    with tab.held_back("agent"):
        tab.click("#pause")
        tab.page.fill("#text", "d2-")
    tab["#caption"].to_contain_text("perfect")
    tab.page.keyboard.type("d4")
    tab["#text"].to_have_value("d2-d4")


def test_an_opponent_that_cannot_play_has_a_stand_in_and_returns(tab):
    tab.load(finished_game("pretrained:fox", "human"))
    with tab.held_back("agent"):
        tab.click("#next")
        stand_in = tab.page.input_value("#seat-geese")
        assert stand_in.startswith("pretrained:")
        tab["#message"].to_have_text(f"pretrained:fox plays only the fox, so {stand_in} stands in.")
        tab["#match td"].to_have_text(
            [f"A: pretrained:fox, then {stand_in}", "geese", "3", "B: person", "fox", "21"]
        )
    tab.has_moves(1)
    tab.click("#undo", "#huffing")
    tab.has_seats(fox="alphabeta:4", geese="")
    tab["#stand-ins"].to_contain_text("pretrained:fox was trained with Huffing ticked")
    tab.click("#huffing")
    tab.has_seats(fox="pretrained:fox")
    tab["#stand-ins"].to_be_empty()


def test_undo_returns_to_the_person_and_leaves_the_opponent_playing(tab):
    tab.fox_and_geese(fox="greedy")
    for _ in range(2):
        tab.play("a5-b5")
        tab.has_moves(2)
        tab.click("#undo")
        tab.has_moves(0)
        tab["#hold"].to_be_empty()


def test_an_undo_that_holds_the_opponent_says_so_and_ends_with_the_game(tab):
    tab.fox_and_geese(geese="greedy")
    tab.click("#pause")
    tab.has_moves(1)
    tab.click("#undo")
    tab.is_held("greedy", "Start")
    tab.click("#restart")
    tab.has_moves(1)
    tab.click("#pause")
    tab["#hold"].to_contain_text("Paused")
    tab.click("#restart")
    tab["#hold"].to_be_empty()
    tab.has_moves(1)


def test_choosing_the_opponent_first_does_not_start_the_game(tab):
    tab.click("#pick-fox_and_geese")
    tab.choose("#seat-geese", "greedy")
    tab.is_held("greedy", "Start")
    tab.choose("#seat-fox", "")
    tab.reload()
    tab.is_held("greedy", "Start")
    tab.has_moves(0)


def test_the_late_move_of_a_paused_agent_is_dropped_and_step_plays_one(tab):
    tab.choose("#layout", "triangle15")
    tab.choose("#seat-player", "solver")
    with tab.held_back("agent"):
        with tab.page.expect_request("**/api/agent"):
            tab.click("#pause")
        tab["#wait"].to_have_text("solver is thinking…")
        tab.click("#pause")
    tab.click("#step", "#step")
    tab.has_moves(2)
    tab.is_held("solver", "Resume")
    tab.has_moves(2)
    with tab.failing("agent"):
        tab.click("#pause")
        tab["#message"].to_contain_text("The server does not answer")
        tab.is_held("solver", "Resume")
    tab.click("#pause")
    tab["#caption"].to_contain_text("perfect")
