import os
import shutil
import subprocess
import sys

import pytest
from browsing import LONG_NAME, Tab
from playwright.sync_api import expect, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FIREFOX = os.environ.get("FIREFOX")  # its path, to use it in place of Chromium
PATIENCE = int(os.environ.get("PATIENCE", "240")) * 1000  # a request may compile kernels and build tables


@pytest.fixture(scope="package")
def browser():
    if not (FIREFOX or CHROMIUM):
        pytest.skip("no browser: install Chromium, or set CHROMIUM to its path")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        if FIREFOX:  # this channel drives a stock build, through WebDriver BiDi
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=FIREFOX)
        else:
            yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture(scope="package")
def address():
    arguments = [sys.executable, "-m", "marblegym", "serve", "--port", "0", LONG_NAME]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.kill()


@pytest.fixture
def open_tab(browser, address):
    """Each test fails if a script throws, or if the page asks for anything from elsewhere."""
    problems, contexts = [], []

    def opened(context=None, **options):
        if context is None:
            contexts.append(context := browser.new_context(**{"reduced_motion": "reduce", **options}))
            context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: address.rstrip("/") in r.url or problems.append(r.url))
        page.goto(address)
        return Tab(page).settle()

    yield opened
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def tab(open_tab):
    return open_tab()
