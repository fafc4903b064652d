"""Nothing is cut off, and what the page says fits the position."""

import pytest
from browsing import LONG_NAME, TO_A_CHAIN, TO_A_CHAIN_WITH_A_HUFF, TO_A_TRAP

pytestmark = pytest.mark.slow
SIZES = [(1280, 800), (1024, 768), (768, 1024), (375, 667), (320, 568), (667, 375)]
# A huff, in the geese's last turn.
TWO_NOTICES = ".GG/G../.GF.G../......./.....E./.../... geese 12 huff"
CUT_OFF = """() => [
    ...document.querySelectorAll('body *:not(svg *, option, wbr, .choice *, #holes *, #badges *)')
].filter((node) => {
    const { left, right } = node.getBoundingClientRect();
    const card = (node.parentNode.closest('.card') ?? document.body).getBoundingClientRect();
    const overflows = node.clientWidth && node.scrollWidth > node.clientWidth + 1;
    return node.checkVisibility() && (left < card.left || right > card.right + 0.5 || overflows);
}).map((node) => node.outerHTML.slice(0, 80))"""


@pytest.mark.parametrize(("width", "height"), SIZES)
def test_nothing_is_cut_off(open_tab, width, height):
    tab = open_tab(viewport={"width": width, "height": height})
    tab.click("#analyse")
    tab.choose("#layout", "hexagon61")
    tab["#verdict"].to_be_visible()
    assert tab.page.evaluate(CUT_OFF) == []
    tab.load(f"marblegym record 1\ngame: fox_and_geese\nfox: {LONG_NAME}\ngeese: {'x' * 90}\n\n{TO_A_TRAP}")
    tab.has_seats(fox=LONG_NAME)
    assert tab.page.evaluate(CUT_OFF) == []
    tab.choose("#seat-geese", "")
    tab.paste(TWO_NOTICES)
    tab.reload()
    tab.page.evaluate("scrollTo(0, 0)")
    tab["#notices p"].to_have_count(2)
    for part in ("#caption", "#board", "#buttons", "#notices"):
        tab[part].to_be_in_viewport(ratio=0.99)
    tab.click("#analyse")
    tab["#opinions tr:first-child"].to_be_visible()
    tab.click("#help-open")
    assert tab.page.evaluate(CUT_OFF) == []
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_huff_is_promised_only_when_a_home_hole_is_empty(tab):
    tab.fox_and_geese()
    tab.paste(TO_A_CHAIN_WITH_A_HUFF)
    tab["#notices"].to_contain_text("lets the geese add a goose")
    tab.paste(TO_A_CHAIN)
    tab["#notices"].to_have_text("Chain: the fox may capture again, or stop with a pass.")


def test_the_caption_never_counts_13_of_12(tab):
    rows = ".GG/G../.GF.G../......./.....E./.../..."
    tab.paste(f"{rows} geese 13")
    tab["#caption"].to_have_text("Geese to move, 13 captured")
    tab.click("#undo")
    tab.paste(f"{rows}\nGeese to move, 13 captured")
    tab["#position"].to_have_text(f"{rows} geese 13")
