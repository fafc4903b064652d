"""The page in real headless Chromium, against `marblegym serve`."""

import itertools
import os
import re
import shutil
import subprocess
import sys

import pytest
from helpers import SOLITAIRE_CASES
from playwright.sync_api import expect, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(
    not CHROMIUM, reason="no browser: install Chromium, or set CHROMIUM to its path"
)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=60_000)  # the first request may compile the rules


@pytest.fixture(scope="module")
def address():
    arguments = [sys.executable, "-m", "marblegym", "serve", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.terminate()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def open_page(browser, address):
    problems, contexts = [], []

    def opened(context=None, **options):
        contexts.append(context or browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: address.rstrip("/") in r.url or problems.append(r.url))
        page.goto(address)
        settle(page)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert problems == []


def settle(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def click(page, selector):
    page.click(selector)
    settle(page)


def choose(page, selector, value):
    page.select_option(selector, value)
    settle(page)


def play(page, moves):
    for move in moves.split():
        holes = re.findall(r"[a-g]\d", move)
        if move == "pass":
            click(page, "#pass")
        for pair in itertools.pairwise(holes) if len(holes) > 1 else [holes]:
            for hole in pair:
                click(page, f"[data-hole={hole}]")
        expect(page.locator("#error")).to_be_hidden()


def two_people(page):
    click(page, "#pick-fox_and_geese")
    choose(page, "#seat-fox", "")


def test_a_whole_game_of_solitaire(open_page):
    page = open_page()
    expect(page.locator(".movable")).to_have_count(4)
    page.click("[data-hole=d6]")
    expect(page.locator(".target")).to_have_attribute("data-hole", "d4")
    page.click("[data-hole=d6]")
    play(page, SOLITAIRE_CASES["bergholt_1912_in_18_moves"])
    expect(page.locator("#caption")).to_have_text("1 marble left, 18 moves: perfect")
    expect(page.locator("#moves li")).to_have_count(31)


def test_a_whole_game_of_fox_and_geese_with_a_huff_and_a_chain(open_page):
    page = open_page()
    two_people(page)
    play(page, "c3-c4 d4-d5")
    expect(page.locator("#notices")).to_contain_text("Huff:")
    play(page, "+c3")
    expect(page.locator("#notices")).to_contain_text("added a goose on c3")
    play(page, "d3-d4 d5xd3")
    expect(page.locator("#notices")).to_contain_text("Chain:")
    expect(page.locator("#pass")).to_be_visible()
    play(page, "d3xb5 a4-b4 b5-c5 e3-d3 c5-b5 a3-a4 b5-c5 d3-e3 c5xa3 f3-f4")
    expect(page.locator("#caption")).to_have_text("Geese win: the fox is trapped")
    click(page, "#swap")
    expect(page.locator("#match td")).to_have_text(["A: person", "geese", "3", "B: person", "fox", "21"])
    expect(page.locator("#moves li")).to_have_count(0)


def test_an_agent_replies_and_undo_returns_to_the_person(open_page):
    page = open_page()
    click(page, "#pick-fox_and_geese")
    play(page, "a5-b5")
    expect(page.locator("#moves li")).to_have_count(2)
    click(page, "#undo")
    expect(page.locator("#moves li")).to_have_count(0)
    page.click("[data-hole=a5]")
    click(page, "[data-hole=c5]")
    expect(page.locator("#error")).to_contain_text("the flock never jumps")


def test_watching_with_pause_and_step(open_page):
    page = open_page()
    choose(page, "#layout", "triangle15")
    choose(page, "#seat-player", "solver")
    expect(page.locator("#moves li").first).to_be_visible()
    click(page, "#pause")
    count = page.locator("#moves li").count()
    page.wait_for_timeout(900)
    click(page, "#step")
    expect(page.locator("#moves li")).to_have_count(count + 1)
    click(page, "#pause")
    expect(page.locator("#caption")).to_contain_text("perfect")


def test_analysis_shows_the_policy_and_where_the_game_was_lost(open_page):
    page = open_page()
    click(page, "#analyse")
    expect(page.locator(".badge.safe")).to_have_text(["\u271325%"] * 4)
    play(page, "d2-d4 d5-d3 f4-d4")
    expect(page.locator("#opinions tr", has_text="d3-d5")).to_contain_text("losing")
    play(page, "d3-d5")
    expect(page.locator("#verdict")).to_contain_text("lost at jump 4, d3-d5")
    click(page, "#to-blunder")
    expect(page.locator("#verdict")).to_contain_text("still possible")
    expect(page.locator("#value")).to_contain_text("Value for this position: ")


def test_a_reload_keeps_the_game_and_tabs_are_apart(open_page):
    first = open_page()
    second = open_page(first.context)
    play(first, "d2-d4")
    play(second, "b4-d4")
    for page, move in ((first, "d2-d4"), (second, "b4-d4")):
        page.reload()
        expect(page.locator("#moves li")).to_have_text([move])


def test_paste_copy_save_and_load(open_page, tmp_path):
    page = open_page(permissions=["clipboard-read", "clipboard-write"])
    page.fill("#position", "<b>ooo</b>")
    click(page, "#paste")
    expect(page.locator("#error")).to_contain_text("holds '<'")
    page.fill("#position", "cross")
    click(page, "#paste")
    play(page, "d3-f3")
    page.click("#copy")
    assert page.evaluate("navigator.clipboard.readText()") == ".../.o./..o..o./...o.../...o.../.../..."
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "saved.txt")
    (tmp_path / "saved.txt").write_text((tmp_path / "saved.txt").read_text(), "utf-16")
    two_people(page)
    page.set_input_files("#file", tmp_path / "saved.txt")
    expect(page.locator("#caption")).to_have_text("5 marbles left, 1 move")


def test_keyboard(open_page):
    page = open_page()
    page.focus("[data-hole=c1]")
    for key in ("ArrowRight", "ArrowDown", "Enter", "ArrowDown", "ArrowDown", "Space"):
        page.keyboard.press(key)
    expect(page.locator("#moves li")).to_have_text(["d2-d4"])
    expect(page.locator("[data-hole=d4]")).to_be_focused()


def test_touch_at_a_phones_width(open_page):
    page = open_page(viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
    page.tap("[data-hole=d2]")
    page.tap("[data-hole=d4]")
    expect(page.locator("#moves li")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
