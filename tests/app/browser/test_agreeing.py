"""The page never contradicts itself, and keeps what the person has."""

import re

import pytest
from browsing import TO_A_TRAP

pytestmark = pytest.mark.slow
SIX_ROWS = "     .\n    o o\n   o o o\n  o o o o\n o o o o o\no o o o o o"
CROSS_SOLVED = "d3-f3 d5-d3 c3-e3 f3-d3 d2-d4"


def within(tab):
    tab["#analysis"].to_have_attribute("aria-busy", "false")
    return int(re.fullmatch(r"Proved: the geese win within (\d+) moves?\.", tab.text("#verdict"))[1])


def against_the_solver(tab, moves):
    """Yields after each of the fox's replies."""
    tab.fox_and_geese(fox="solver")
    tab.choose("#layout", "flock13")
    tab.click("#analyse")
    for move in moves.split():
        yield move
        tab.play(move)
        tab["#caption"].to_contain_text("Geese")


def test_a_move_listed_as_proved_keeps_its_count(tab):
    promised = 999
    for move in against_the_solver(tab, "g3-g4 c3-c4 e3-e4"):
        now = within(tab)
        listed = {row[0]: row for row in map(str.split, tab.page.locator("#opinions tr").all_inner_texts())}
        assert now == min(int(row[-1]) for row in listed.values() if "proved" in row) < promised
        promised = int(listed[move][-1]) if "proved" in listed[move] else 999
    assert promised < 999
    assert within(tab) < promised


def test_a_position_shown_as_proved_blames_no_move(tab):
    list(against_the_solver(tab, "f3-f4 g3-g4 f4-e4 a3-a4"))
    assert within(tab)
    assert "a3-a4" not in tab.text("#slips")
    assert "Move 8" not in tab.text("#slips")


@pytest.mark.parametrize(
    ("start", "moves"), [(SIX_ROWS, "a3-a1 c3-a3"), ("cross", CROSS_SOLVED)], ids=["six", "over"]
)
def test_a_copy_pastes_back_as_the_same_game_in_another_tab(open_tab, start, moves):
    first, second = open_tab(), open_tab()
    first.paste(start)
    first.play(moves)
    second.paste(first.copy())
    for selector in ("#position", "#caption"):
        second[selector].to_have_text(first.text(selector))
    assert second.page.inner_html("#engraving") == first.page.inner_html("#engraving")


def test_a_list_is_played_from_the_start_that_it_fits(tab):
    tab.click("#deal")
    tab.paste("d2-d4, f3-d3, e1-e3")
    tab.has_moves("d2-d4 f3-d3 e1-e3")
    tab["#message p"].to_contain_text(["as a list of moves", "do not fit the start on screen"])
    tab.choose("#layout", "cross")
    tab.paste("d2-d4 d2-d4")
    tab["#record-message"].to_contain_text("tried from the start on screen, and from the usual one")


def test_a_loaded_goal_or_limit_shows_and_does_not_outlast_its_game(tab):
    tab.paste("empty: d2\ngoal: d2\nd4-d2")
    tab["#terms"].to_have_text("The goal is d2.")
    tab.paste("cross")
    tab.play(CROSS_SOLVED)
    tab["#caption"].to_contain_text("perfect")
    tab.paste("max_cycles: 7\nc3-c4")
    tab["#terms"].to_contain_text("after 7 turns")
    tab.click("#restart")
    tab["#terms"].to_be_empty()
    assert "max_cycles: 300" in tab.save()


def test_a_record_that_is_cut_short_is_refused(tab):
    tab.play("d2-d4 f3-d3")
    tab.load(tab.save().removesuffix("2. f3-d3\n"))
    tab["#record-message"].to_contain_text("may be cut short")
    tab.has_moves(2)


@pytest.mark.parametrize("button", ["#restart", "#deal"])
def test_a_finished_game_keeps_its_points(tab, button):
    tab.fox_and_geese()
    tab.paste(TO_A_TRAP)
    tab.choose("#puzzle-side", "fox")
    tab.click(button)
    tab.has_moves(0)
    tab["#match td:last-child"].to_have_text(["3", "21"])
    tab.click("#restart")
    tab["#match"].to_contain_text("Game 2 of 2")
    tab["#match td:last-child"].to_have_text(["3", "21"])


def test_undo_after_resume_returns_to_the_persons_turn(tab):
    tab.fox_and_geese()
    tab.play("a5-b5")
    tab.choose("#seat-fox", "greedy")
    tab.click("#pause")
    tab.has_moves(2)
    tab.click("#undo")
    tab.has_moves(0)
    tab["#hold"].to_be_empty()
    tab.click("#redo")
    tab.has_moves(2)


def test_a_pasted_solution_is_stepped_through(tab):
    tab.paste(f"cross\n{CROSS_SOLVED}")
    tab.click("#moves button >> nth=0")
    for count, button in enumerate(["#redo", "#step", "#redo"], 1):
        tab.click(button)
        tab.has_moves(" ".join(CROSS_SOLVED.split()[:count]))
    tab.click("#moves button >> nth=1", *["#redo"] * 4)
    tab["#caption"].to_contain_text("perfect")


def test_an_agents_huff_is_explained_until_the_person_moves(tab):
    tab.fox_and_geese()
    tab.paste("c3-c4 d4-d5")
    tab.choose("#seat-geese", "greedy")
    tab.click("#pause")
    tab["#caption"].to_contain_text("Fox to move")
    tab.click("#pause")
    tab["#notices"].to_contain_text("The fox was huffed")
    tab.click(".target >> nth=0")
    tab["#notices"].not_to_contain_text("was huffed")


def test_the_goal_is_named_and_a_near_miss_is_explained(tab):
    tab["[data-hole=d4]"].to_have_attribute("aria-label", re.compile("goal"))
    tab["#terms"].to_have_text("The goal is d4.")
    tab.paste(".../.../......./.oo..../......./.../...")
    tab.play("c4-a4")
    tab["#notices"].to_contain_text("A game is perfect only if its last marble ends on d4.")


def test_escape_cancels_a_drag(tab):
    tab.page.mouse.move(*tab.centre("[data-hole=d2]"))
    tab.page.mouse.down()
    tab.page.mouse.move(*tab.centre("[data-hole=d4]"), steps=3)
    tab.page.keyboard.press("Escape")
    tab[".dragged"].to_have_count(0)
    tab.page.mouse.up()
    tab.settle().has_moves(0)


def test_a_name_that_is_no_agents_seats_a_person(tab):
    tab.load("marblegym record 1\nplayer: Grandma\n\nd2-d4\n")
    tab.has_seats(player="")
    assert "player: Grandma\n" in tab.save()


def test_each_side_has_its_own_policy_and_the_tables_size_is_told_first(tab):
    tab.fox_and_geese()
    tab["#analysis-offer p:visible"].to_contain_text("700 MB")
    tab.click("#analyse")
    tab.choose("#analyst", "pretrained:geese-taught")
    tab.play("a5-b5")
    tab.choose("#analyst", "pretrained:geese")
    tab.play("d4-d5")
    tab["#analyst"].to_have_value("pretrained:geese-taught")


def test_a_saved_puzzle_keeps_its_task(tab):
    tab.click("#deal")
    task, record = tab.text("#notices"), tab.save()
    tab.choose("#layout", "plus")
    tab.load(record)
    tab["#notices"].to_have_text(task)
    assert "Leave one of these" in task


def test_advice_names_the_checkboxes(tab):
    tab.fox_and_geese(fox="pretrained:fox")
    tab.paste("nest_egg: true\nG.G/GGG/GGGGGGG/...F.../......./.../... geese 0")
    tab["#record-message"].to_contain_text("Nest Egg unticked plays without one")
    tab.click("#huffing")
    tab["#stand-ins"].to_contain_text("with Huffing ticked")
