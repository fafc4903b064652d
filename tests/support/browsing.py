"""Using the page as a person does. Every step waits for a state of the page, and none for a time."""

import itertools
import re
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

LONG_NAME = "mcts-v0:20:pretrained:fox-v2+pretrained:geese-v1"
TO_A_CHAIN = "c3-c4 d4-d5 +c3 d3-d4 d5xd3"
TO_A_CHAIN_WITH_A_HUFF = "c3-c4 d4-d5 pass d3-d4 d5xd3"  # c3 stays empty, so a pass can be huffed
TO_A_TRAP = f"{TO_A_CHAIN} d3xb5 a4-b4 b5-c5 e3-d3 c5-b5 a3-a4 b5-c5 d3-e3 c5xa3 f3-f4"  # fox 3, geese 21


class Tab:
    def __init__(self, page):
        self.page = page

    def __getitem__(self, selector):
        """An expectation about what the selector finds."""
        return expect(self.page.locator(selector))

    def settle(self):
        self.page.wait_for_function("() => document.querySelector('main').ariaBusy === 'false'")
        return self

    def press(self, selector):
        """A click that does not wait for its answer, on a control that may be dimmed."""
        self.page.click(selector, force=True)

    def click(self, *selectors):
        for selector in selectors:
            self.press(selector)
            self.settle()

    def choose(self, selector, value):
        self.page.select_option(selector, value)
        self.settle()

    def holes(self, names):
        for name in names.split():
            self.press(f"[data-hole={name}]")

    def play(self, moves):
        for move in moves.split():
            if move == "pass":
                self.press("#pass")
            names = re.findall(r"[a-i]\d", move)
            for pair in itertools.pairwise(names) if len(names) > 1 else [names]:
                self.holes(" ".join(pair))
            self.settle()
        self["#message.error"].to_have_count(0)

    def centre(self, selector):
        box = self.page.locator(selector).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag(self, origin, target):
        self.page.mouse.move(*self.centre(f"[data-hole={origin}]"))
        self.page.mouse.down()
        self.page.mouse.move(*self.centre(target if "#" in target else f"[data-hole={target}]"), steps=3)
        self.page.mouse.up()
        self.settle()

    def slow_double_click(self, selector):
        """The page has answered the first click before the second comes, at the same spot."""
        self.page.locator(selector).scroll_into_view_if_needed()
        self.page.mouse.move(*self.centre(selector))
        for count in (1, 2):
            self.page.mouse.down(click_count=count)
            self.page.mouse.up(click_count=count)
            self.settle()

    def fox_and_geese(self, fox="", geese=""):
        self.click("#pick-fox_and_geese")
        self.choose("#seat-fox", fox)
        self.choose("#seat-geese", geese)

    def paste(self, text):
        self.page.fill("#text", text)
        self.click("#paste")

    def load(self, content, name="game.txt"):
        data = content.encode() if isinstance(content, str) else content
        self.page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": data})
        self.settle()

    def save(self):
        if self.page.context.browser.browser_type.name == "firefox":  # its driver reports no downloads
            self.page.evaluate("() => { URL.createObjectURL = (file) => ((window.saved = file), '#'); }")
            self.page.evaluate("() => { HTMLAnchorElement.prototype.click = () => {}; }")
            self.click("#save")
            return self.page.evaluate("window.saved.text()")
        with self.page.expect_download() as download:
            self.click("#save")
        return Path(download.value.path()).read_text()

    def copy(self):
        """What Copy hands to the clipboard, which not every browser lets a test read."""
        self.page.evaluate(
            "() => { navigator.clipboard.writeText = async (text) => { window.copied = text; }; }"
        )
        self.click("#copy")
        return self.page.evaluate("window.copied")

    def reload(self):
        self.page.reload()
        self.settle()

    def text(self, selector):
        return self.page.text_content(selector)

    def has_moves(self, moves):
        """Their number, or their names."""
        if isinstance(moves, int):
            self["#moves li"].to_have_count(moves)
        else:
            self["#moves li"].to_have_text(moves.split())

    def has_seats(self, **seats):
        for side, name in seats.items():
            self[f"#seat-{side}"].to_have_value(name)

    def is_held(self, agent, button):
        """No agent thinks, and the page says who waits for which button."""
        self["#hold"].to_contain_text(f"{agent} waits until you press {button}")
        self["#pause"].to_have_text(button)
        self["#wait"].to_be_hidden()

    @contextmanager
    def held_back(self, route):
        """Requests to this route reach the server only after the block."""
        held, is_open = [], False
        self.page.route(
            f"**/api/{route}", lambda request: request.fallback() if is_open else held.append(request)
        )
        yield
        is_open = True
        for request in held:
            request.fallback()

    @contextmanager
    def failing(self, route):
        self.page.route(f"**/api/{route}", lambda request: request.abort())
        yield
        self.page.unroute(f"**/api/{route}")
