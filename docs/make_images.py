"""Draws the manual's pictures with the product itself. Run it with `make images`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from marblegym.agents import load
from marblegym.envs.core.boards import BOARDS
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.fox_games.variant import VARIANTS
from marblegym.envs.render.picture import HEIGHT, WIDTH, render_picture, save_gif
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.training.evaluation.arena import play_games, seeds_for

IMAGES = Path(__file__).with_name("images")
SHEET_SCALE = 0.6


def save_sheet(name, pictures, rows=1):
    columns = len(pictures) // rows
    sheet = Image.new("RGB", (WIDTH * columns, HEIGHT * rows))
    for number, picture in enumerate(pictures):
        row, column = divmod(number, columns)
        sheet.paste(picture, (column * WIDTH, row * HEIGHT))
    size = int(sheet.width * SHEET_SCALE), int(sheet.height * SHEET_SCALE)
    sheet.resize(size, Image.Resampling.LANCZOS).save(IMAGES / name)


def picture_of_start(rules):
    return render_picture(rules, rules.start[0])


def film(name, rules, *players):
    """Saves one game as a GIF, and returns a picture from its first half."""
    agents = [load(player) for player in players]
    game = play_games(rules, rules.start, agents, seeds_for(0, 1)).game(0)
    (IMAGES / name).unlink(missing_ok=True)
    save_gif(IMAGES / name, rules, [state[0] for state in game.states])
    return render_picture(rules, game.states[len(game.states) // 3][0])


def photograph_page():
    arguments = [sys.executable, "-m", "marblegym", "serve", "--port", "0"]
    with (
        subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            quiet = ["--disable-background-networking", "--disable-component-update"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.set_default_timeout(300_000)  # the analysis may have to build tables
            page.goto(server.stdout.readline().strip())
            page.click("#pick-fox_and_geese")
            page.fill("#text", "f3-f4 d4-c4 e3-e4 c4-c5 e2-e3 c5-d5")
            page.click("#paste")
            page.wait_for_selector("#moves li")
            page.fill("#text", "")
            page.click("#analyse")
            page.click("[data-hole=e3]")
            page.wait_for_selector("#board:has(.selected) .badge")
            page.screenshot(path=IMAGES / "page.png", animations="disabled")
        finally:
            server.terminate()


def draw_sweep():
    """By the very command that the manual shows."""
    manual = IMAGES.with_name("recipes.md").read_text("utf-8")
    words = next(line for line in manual.splitlines() if line.startswith("marblegym sweep")).split()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", *words], cwd=folder, check=True)
        shutil.copy(Path(folder, "runs/sweep/curves.png"), IMAGES / "sweep.png")


if __name__ == "__main__":
    save_sheet("boards.png", [picture_of_start(Solitaire(board=name)) for name in BOARDS])
    save_sheet("fox-games.png", [picture_of_start(FoxGame(variant=name)) for name in VARIANTS], rows=2)
    solitaire = film("solitaire.gif", Solitaire(), "pretrained:solitaire-v1")
    fox_and_geese = film("fox-and-geese.gif", FoxAndGeese(), "pretrained:geese-v1", "alphabeta:2")
    save_sheet("games.png", [solitaire, fox_and_geese])
    photograph_page()
    draw_sweep()
