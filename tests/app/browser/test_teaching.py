"""The page explains itself, its analysis is never stale, and it teaches the solution."""

import re

import pytest
from browsing import TO_A_CHAIN, TO_A_TRAP
from helpers import SOLITAIRE_CASES

pytestmark = pytest.mark.slow
TO_A_QUICK_TRAP = "e3-e4 d4-c4 pass e2-e3 c4xe2 g5-f5"  # fox 1, geese 22


def test_a_whole_game_of_solitaire_counts_moves_and_not_jumps(tab):
    tab.play(SOLITAIRE_CASES["bergholt_1912_in_18_moves"])
    tab["#caption"].to_have_text("1 marble left, 18 moves: perfect")
    tab.has_moves(31)


def test_how_to_play_explains_the_game_on_screen(tab):
    for game, facts in (
        ("solitaire", ["a single marble is then left, on d4", "by one marble count as one move"]),
        ("fox_and_geese", ["with one last turn", "diagonally too", "the egg 7 points"]),
    ):
        tab.click(f"#pick-{game}", "#help-open")
        for fact in facts:
            tab["#help"].to_contain_text(fact, use_inner_text=True)
        tab.page.keyboard.press("Escape")
        tab["#help"].to_be_hidden()


@pytest.mark.parametrize(
    ("second_game", "outcome"),
    [(TO_A_TRAP, "The match is drawn, 24 all."), (TO_A_QUICK_TRAP, "A (person) wins the match, 25 to 22.")],
    ids=["drawn", "won"],
)
def test_a_match_ends_and_names_its_winner(tab, second_game, outcome):
    tab.load(f"marblegym record 1\ngame: fox_and_geese\nfox: human\ngeese: human\n\n{TO_A_TRAP}")
    tab["#notices"].to_have_text("Points: fox 3, geese 21. Next game swaps the sides.")
    tab.click("#next")
    tab.play(second_game)
    tab["#notices"].to_contain_text(outcome)
    tab["#next"].to_have_text("New match")
    tab.choose("#match-length", "4")
    tab["#next"].to_have_text("Next game")
    tab.click("#undo", "#next")
    tab["#match td"].to_have_text(["A: person", "fox", "0", "B: person", "geese", "0"])


def test_a_click_on_the_goose_captures_it_and_so_does_a_drop(tab):
    tab.fox_and_geese()
    tab.paste("c3-c4 d4-d5 +c3 d3-d4")
    tab.holes("a3")
    tab["#message"].to_contain_text("The fox cannot capture on a3")
    tab["[data-hole=d5].selected"].to_be_visible()
    tab.drag("d4", "e4")
    tab["#message"].to_have_text("The fox is to move. A click on d4 captures there.")
    tab.holes("d4")
    tab.has_moves(TO_A_CHAIN)
    tab.drag("d3", "c4")
    tab.has_moves(f"{TO_A_CHAIN} d3xb5")


def test_a_piece_dropped_in_the_wrong_place_goes_home_and_says_why(tab):
    home = tab.centre("[data-hole=d2] img")
    for target, cause in (("#caption", "on a green hole"), ("d5", "not a jump")):
        tab.drag("d2", target)
        tab["#message"].to_contain_text(cause)
        assert tab.centre("[data-hole=d2] img") == home
    tab.drag("d1", "d4")
    tab["#message"].to_contain_text("The marble on d1 cannot jump")
    tab.has_moves(0)


@pytest.mark.chromium
def test_a_finger_drags_a_piece_and_not_the_page(open_tab):
    tab = open_tab(viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True)
    device = tab.page.context.new_cdp_session(tab.page)
    for kind, hole in (("touchStart", "d6"), ("touchMove", "d5"), ("touchMove", "d4")):
        x, y = tab.centre(f"[data-hole={hole}]")
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    tab.has_moves("d6-d4")


def test_a_click_that_does_nothing_says_why(tab):
    def says(selector, cause):
        tab.click(selector if selector[0] == "#" else f"[data-hole={selector}]")
        tab["#message"].to_contain_text(cause)

    says("d4", "Pick a ringed marble first")
    says("d1", "The marble on d1 cannot jump")
    says("#undo", "nothing to undo")
    says("#redo", "nothing to redo")
    says("#step", "No agent is seated")
    says("#restart", "new already")
    tab.click("#pick-fox_and_geese")
    says("d4", "The geese are to move, not the fox")
    says("d1", "The egg on d1 cannot move")
    says("#pass", "Pass only stops")
    says("#next", "when this one is over")
    says("#step", "a person's turn")
    tab.holes("a5")
    says("c5", "the flock never jumps")
    with tab.held_back("agent"):
        tab.holes("b5")
        says("g5", "It is the turn of alphabeta:2")
    tab.has_moves(2)
    tab["#message"].to_be_empty()
    tab.paste("c3-c4 d4-d5")
    says("a5", "must first add a goose")
    tab.paste(TO_A_TRAP)
    says("d4", "The game is over")


def test_a_failed_analysis_shows_no_old_figures_and_can_be_tried_again(tab):
    tab.click("#analyse")
    tab["#opinions td.safe"].to_have_count(4)
    with tab.failing("analysis"):
        tab.play("d2-d4")
        tab["#analysis-error"].to_contain_text("The server does not answer")
    tab["#opinions tr, .badge, #value:visible, #verdict:visible"].to_have_count(0)
    tab.click("#analysis-retry")
    tab["#opinions td.safe"].to_have_count(3)


def test_the_late_analysis_of_an_earlier_position_is_never_shown(tab):
    tab.page.evaluate(
        """() => { window.shown = new Set(); const tally = document.getElementById('tally');
        new MutationObserver(() => shown.add(tally.textContent)).observe(tally, { childList: true }); }"""
    )
    with tab.held_back("analysis"):
        tab.click("#analyse")
        tab.play("d2-d4")
    tab["#tally"].to_have_text("3 safe")
    assert tab.page.evaluate("[...shown]") == ["3 safe"]


@pytest.mark.parametrize(
    ("route", "shown"), [("analysis", "#analysis-wait"), ("agent", "#wait"), ("puzzle", "#wait")]
)
def test_whatever_waits_for_a_table_shows_its_progress(tab, route, shown):
    tasks = [{"title": "Solving Fox and Geese for 17 pieces, once", "share": 0.4}]
    tab.page.route("**/api/progress", lambda request: request.fulfill(json={"tasks": tasks}))
    tab.fox_and_geese(geese="solver")
    with tab.held_back(route):
        tab.press({"analysis": "#analyse", "agent": "#pause", "puzzle": "#deal"}[route])
        tab[f"{shown} span"].to_have_text("Solving Fox and Geese for 17 pieces, once: 40%")
        tab[f"{shown} progress"].to_have_js_property("value", 0.4)
    tab[shown].to_be_hidden()


def test_analysis_of_solitaire_does_not_turn_on_that_of_fox_and_geese(tab):
    tab.click("#analyse", "#pick-fox_and_geese")
    tab["#analyse"].not_to_be_checked()
    tab["#analysis"].to_be_hidden()


@pytest.mark.parametrize(("layout", "rounds"), [("standard", 37), ("flock13", 55), ("flock12", 71)])
def test_solver_keeps_the_proof_from_each_start(tab, layout, rounds):
    tab.fox_and_geese(geese="solver")
    tab.choose("#layout", layout)
    tab.click("#analyse")
    tab["#verdict"].to_have_text(f"Proved: the geese win within {rounds} moves.")
    tab.click("#pause")
    tab["#verdict"].to_have_text(f"Proved: the geese win within {rounds - 1} moves.")
    tab["#moves .safe"].to_have_count(1)


def test_analysis_marks_each_move_and_names_the_one_that_gave_the_proof_up(tab):
    tab.fox_and_geese()
    tab.choose("#layout", "flock12")
    tab.click("#analyse")
    tab["#tally"].to_have_text(re.compile(r"6 proved, 2 unknown \((c3-c4, e3-e4|e3-e4, c3-c4)\)"))
    tab["#opinions tr:has-text('c1-d1') td"].to_have_text(["c1-d1", "proved", "73"])
    tab.play("c3-c4")
    tab["#slips span"].to_have_text("Move 1, c3-c4, gave up the geese's proof. That alone is not a loss.")
    tab["#verdict"].to_have_text("Unknown: no winner is proved.")
    tab.click("#slips button")
    tab["#verdict"].to_contain_text("within 71 moves")


def follow_analysis(tab, verdict):
    """Plays the quickest move with that verdict until the game ends. Returns how many that took."""
    for count in range(40):
        tab.page.wait_for_selector("#caption.over, #table:has(.movable, .target) ~ * #opinions tr")
        if tab.page.locator("#caption.over").count():
            return count
        rows = [row.split() for row in tab.page.locator(f"#opinions tr:has(td.{verdict})").all_inner_texts()]
        tab.play(min(rows, key=lambda row: int(row[-1]) if row[-1].isdecimal() else 0)[0])
    raise AssertionError("the game does not end")


@pytest.mark.parametrize(("side", "rounds"), [("geese", 5), ("fox", 2)])
@pytest.mark.chromium
def test_a_puzzle_of_fox_and_geese_is_won_against_solver_and_gives_the_seats_back(tab, side, rounds):
    tab.page.route("**/api/puzzle", lambda r: r.fallback(post_data=r.request.post_data_json | {"seed": 1}))
    tab.click("#pick-fox_and_geese")
    tab.choose("#puzzle-side", side)
    tab.click("#deal", "#analyse")
    tab["#notices"].to_contain_text(f"within {rounds} moves")
    tab.has_seats(**{"fox": "solver", "geese": "solver", side: ""})
    dealt = tab.text("#position")
    follow_analysis(tab, "proved")
    tab["#notices"].to_have_text("Puzzle solved.")
    tab["#match td:last-child"].to_have_text(["0", "0"])
    tab.click("#next")
    tab["#position"].to_have_text(dealt)
    tab.click("#restart")
    tab.has_seats(fox="alphabeta:2", geese="")


@pytest.mark.chromium
def test_a_puzzle_of_solitaire_has_the_chosen_difficulty_and_can_be_won_or_undone(tab):
    tab.page.route("**/api/puzzle", lambda r: r.fallback(post_data=r.request.post_data_json | {"seed": 1}))
    tab.play("d2-d4")
    tab.choose("#level", "hard")
    tab.click("#deal")
    tab["[data-piece=o]"].to_have_count(20)
    tab.click("#undo")
    tab.has_moves("d2-d4")
    tab.choose("#level", "easy")
    tab.click("#deal", "#analyse")
    assert follow_analysis(tab, "safe") == 6
    tab["#notices"].to_have_text("Puzzle solved.")
