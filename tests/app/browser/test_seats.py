"""Changing a seat, a puzzle or a match in the middle leaves the rest as it was."""

import pytest
from browsing import TO_A_TRAP

pytestmark = pytest.mark.slow
TWO_PEOPLE = "marblegym record 1\ngame: fox_and_geese\nfox: human\ngeese: human\n"


def test_step_asks_whoever_is_seated_and_does_not_repeat_the_old_move(tab):
    tab.paste("d2-d4 d5-d3 f4-d4 d3-d5")
    tab.click("#analyse")
    tab["#slips"].to_contain_text("lost at move 4, d3-d5")
    tab.click("#slips button")
    tab.choose("#seat-player", "solver")
    tab.click("#step")
    tab["#moves .safe"].to_have_count(4)


@pytest.mark.chromium
def test_a_failed_puzzle_gets_no_grade_and_can_be_tried_again(tab):
    tab["#next"].to_be_hidden()
    tab.page.route("**/api/puzzle", lambda r: r.fallback(post_data=r.request.post_data_json | {"seed": 1}))
    tab.click("#deal", "#analyse")
    dealt = tab.text("#position")
    while not tab.page.locator("#caption.over").count():
        tab.play(tab.page.locator("#opinions tr:last-child td:first-child").text_content())
    tab["#notices"].to_contain_text("try it again")
    assert tab.text("#caption").endswith(("move", "moves"))
    tab["#next"].to_have_text("Try again")
    tab.click("#next")
    tab["#position"].to_have_text(dealt)


def test_the_hint_for_pass_names_huffing_only_where_there_is_any(tab):
    tab.click("#pick-fox_and_geese", "#pass")
    tab["#message"].to_contain_text("huff")
    for selector in ("#huffing", "#pick-fox_game"):
        tab.click(selector, "#pass")
        tab["#message"].to_have_text("Pass only stops your chain of captures.")


def test_a_change_of_seat_in_a_puzzle_keeps_the_matchs_swap_of_sides(tab):
    tab.load(f"marblegym record 1\ngame: fox_and_geese\nfox: greedy\ngeese: human\n\n{TO_A_TRAP}")
    tab.choose("#puzzle-side", "geese")
    tab.click("#deal")
    tab.choose("#seat-fox", "random")
    tab.click("#restart")
    tab.has_seats(fox="", geese="greedy")


def test_a_loaded_turn_limit_ends_with_its_match(tab):
    tab.load(f"{TWO_PEOPLE}max_cycles: 1\n\nb3-b4 d4-d5")
    tab.click("#next")
    tab["#terms"].to_contain_text("stops after 1 turn")
    tab.play("b3-b4 d4-d5")
    tab["#next"].to_have_text("New match")
    tab.click("#next")
    tab["#terms"].to_be_empty()


def test_undo_never_puts_a_move_back(tab):
    tab.fox_and_geese()
    tab.play("b3-b4")
    tab.choose("#seat-fox", "greedy")
    tab.click("#pause")
    tab.has_moves(2)
    for fox in ("greedy", ""):
        tab.click("#undo")
        tab.has_moves(0)
        tab.has_seats(fox=fox)
    tab.click("#redo", "#redo")
    tab.has_moves(2)
