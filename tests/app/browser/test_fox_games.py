import pytest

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
