import pytest
from browsing import TO_A_CHAIN

MINE = 'start = """\nGGG\n...\n.F.\n"""\nlines = ["rows", "columns", "a1-c3"]\ncaptures = "none"\n'


def test_the_hounds_are_played_analysed_and_kept(tab):
    tab.click("#pick-fox_game")
    tab.choose("#layout", "hounds6")
    tab.choose("#seat-fox", "")
    tab["#engraving circle"].to_have_count(3)
    tab.click("#analyse")
    tab["#verdict"].to_have_text("Proved: the fox wins within 13 moves.")
    tab.play("c6-b5 b1-a2")
    tab.reload()
    tab.has_moves("c6-b5✓ b1-a2")
    tab["#huffing"].to_be_hidden()


@pytest.mark.slow
def test_a_puzzle_a_pasted_variant_and_its_record(tab):
    tab.click("#pick-fox_game")
    tab.choose("#puzzle-side", "fox")
    tab.click("#deal")
    tab["#notices"].to_contain_text("Proved: the fox wins within")
    tab.paste(MINE)
    tab.choose("#seat-fox", "")
    tab.choose("#seat-geese", "")
    tab.play("a1-b2")
    record = tab.save()
    tab.choose("#layout", "asalto")
    tab.load(record)
    tab["#position"].to_have_text(".GG/.G./.F. fox turns=1")


@pytest.mark.slow
def test_how_to_play_is_that_of_the_variant_on_screen(tab):
    tab.paste(
        MINE + 'title = "Wolf and Sheep"\ngeese_name = ["sheep", "sheep"]\nfox_name = ["wolf", "wolves"]'
    )
    tab["#caption"].to_have_text("Sheep to move")
    tab["#pass"].to_be_hidden()
    tab.click("#help-open")
    for fact in ("This is Wolf and Sheep", "nothing is captured"):
        tab["#rules"].to_contain_text(fact)
    tab["#rules"].not_to_contain_text("never")


@pytest.mark.slow
def test_fox_and_hounds_is_found_by_its_title_and_has_hounds(tab):
    tab.click("#pick-fox_game")
    tab.page.select_option("#layout", label="Fox and Hounds (hounds8)")
    tab["#label-geese"].to_have_text("Hounds")
    tab["[data-hole=b1]"].to_have_attribute("aria-label", "b1, goal, hound")
    hound = tab.page.request.get(tab.page.locator("[data-hole=b1] img").evaluate("(image) => image.src"))
    assert hound.body() != tab.page.request.get(f"{tab.page.url}api/pieces/G.png").body()
    for key, neighbour in (("Up", "f3"), ("Right", "f5"), ("Down", "d5"), ("Left", "d3")):
        tab.page.focus("[data-hole=e4]")
        tab.page.keyboard.press(f"Arrow{key}")
        tab[f"[data-hole={neighbour}]"].to_be_focused()


@pytest.mark.slow
def test_a_large_table_is_offered_and_can_be_cancelled(tab):
    tab.click("#pick-fox_game", "#analyse")
    tab.choose("#layout", "hounds10")
    tab["#table-cost"].to_contain_text("3 GB of memory")
    tab["#verdict"].to_have_text("Unknown: no winner is proved.")
    tab.click("#build-table")
    tab["#analysis-wait"].to_contain_text("Solving the fox game hounds10")
    tab.click("#analysis-wait button")
    tab["#analysis-error"].to_contain_text("cancelled")
    assert tab.page.request.get(f"{tab.page.url}api/progress").json() == {"tasks": []}
    tab.click("#analysis-retry")
    tab["#build-table"].to_be_visible()
    tab.click("#deal")
    tab.has_seats(fox="alphabeta:6", geese="")


@pytest.mark.slow
def test_the_quickest_win_is_listed_first_and_a_chain_has_one_number(tab):
    tab.paste(
        'start = "GGGG/G..G/.F.#"\nlines = ["rows", "columns", "a1-c3", "d1-b3"]\ncaptures = "optional"\n'
    )
    tab.click("#analyse")
    tab["#verdict"].to_contain_text("Proved: the geese win")
    rounds = [int(text) for text in tab.page.locator("#opinions td.proved + td").all_inner_texts()]
    assert rounds == sorted(rounds) != rounds[::-1]
    assert f"within {rounds[0]} moves" in tab.text("#verdict")
    tab.fox_and_geese()
    tab.paste(f"{TO_A_CHAIN} d3xb5 a4-b4")
    numbers = tab.page.locator("#moves button").evaluate_all("(all) => all.map((one) => one.dataset.number)")
    assert numbers == list("1234556")
    assert "\n6. a4-b4" in tab.save()
