"""One pass through each part of the page. The slow tests beside it try each part in depth."""

import pytest
from browsing import TO_A_CHAIN_WITH_A_HUFF


def test_a_game_of_solitaire_by_click_drag_and_key(open_tab):
    tab = open_tab(reduced_motion="no-preference")
    tab[".movable"].to_have_count(4)
    tab.choose("#layout", "cross")
    tab.holes("d3")
    tab[".target"].to_have_count(3)
    tab.holes("f3")
    tab.drag("d5", "d3")
    tab.page.focus("[data-hole=d3]")
    for key in ("ArrowLeft", "Enter", "ArrowRight", "ArrowRight", "Space"):
        tab.page.keyboard.press(key)
    tab.has_moves("d3-f3 d5-d3 c3-e3")
    tab["[data-hole=e3]"].to_be_focused()
    tab.play("f3-d3 d2-d4")
    tab["#caption"].to_have_text("1 marble left, 5 moves: perfect")


@pytest.mark.chromium
def test_a_huff_a_chain_and_a_double_click_on_pass(tab):
    tab.fox_and_geese()
    tab.play(TO_A_CHAIN_WITH_A_HUFF)
    tab["#notices"].to_contain_text("Chain:")
    tab.slow_double_click("#pass")
    tab.has_moves(f"{TO_A_CHAIN_WITH_A_HUFF} pass")
    tab["#notices"].to_contain_text("Huff:")
    tab["#pass"].to_be_focused()


def test_a_saved_game_comes_back_in_a_new_tab_on_the_same_turn(open_tab):
    first = open_tab()
    first.fox_and_geese(fox="", geese="alphabeta:2")
    first.click("#pause")
    first.has_moves(1)
    second = open_tab(first.page.context)
    second.load(first.save())
    second.has_seats(fox="", geese="alphabeta:2")
    second["[data-hole=d4].selected"].to_be_visible()
    second.play("d4-d5")
    second["[data-hole=d5].selected"].to_be_visible()  # the geese have replied
    second.click("#undo")
    second["#position"].to_have_text(first.text("#position"))


def test_new_game_can_be_undone_even_after_a_failed_reload(tab):
    tab.play("d2-d4")
    tab.click("#restart")
    tab.has_moves(0)
    with tab.failing("view"):
        tab.reload()
        tab["#message"].to_contain_text("Your game is kept")
    tab.click("#retry", "#undo")
    tab.has_moves("d2-d4")


@pytest.mark.chromium
def test_analysis_shows_every_jump_and_where_the_game_was_lost(tab):
    tab.click("#analyse")
    tab[".badge.safe"].to_have_text(["\u271325%"] * 4)
    tab.paste("d2-d4 d5-d3 f4-d4")
    tab["#tally"].to_have_text("7 safe, 1 losing (d3-d5)")
    tab["#opinions td.losing"].to_be_in_viewport(ratio=1)
    with tab.held_back("analysis"):
        tab.play("d3-d5")
        tab["#analysis-wait"].to_be_visible()
        tab["#opinions tr, .badge"].to_have_count(0)
    tab["#slips"].to_contain_text("lost at move 4, d3-d5")
    tab.slow_double_click("#slips button")
    tab["#verdict"].to_contain_text("still possible")
    tab["#value"].to_contain_text("Value for this position: ")
    tab.has_moves(3)
    tab["#message.error"].to_have_count(0)


@pytest.mark.chromium
def test_touch_at_a_phones_width(open_tab):
    tab = open_tab(viewport={"width": 320, "height": 568}, has_touch=True, is_mobile=True)
    tab.page.tap("[data-hole=d2]")
    tab.page.tap("[data-hole=d4]")
    tab.has_moves(1)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 320
