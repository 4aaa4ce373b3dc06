"""Debian's Chromium, on a page of this machine."""

import contextlib
import re
import shutil
from pathlib import Path

from tests.support import require

VIEWS = ("overview", "leaderboard", "benches", "ladder", "parameters", "time", "motor")
# What reaches past the window's right edge, or is clipped by a box that scrolls.
CUT_OFF = """() => [...document.querySelectorAll("main :is(td, th, p, li, dd, svg.marks, .scroll)")]
  .filter((it) => it.checkVisibility())
  .filter((it) => it.getBoundingClientRect().right > innerWidth + 1
    || it.scrollWidth > it.clientWidth + 1 && it.matches(".scroll"))
  .map((it) => it.textContent.trim().slice(0, 40))"""


@contextlib.contextmanager
def chromium():
    require(shutil.which("chromium"), "the report's tests need a browser: sudo apt install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextlib.contextmanager
def visiting(report):
    """Any error in the console, and any request, fails the test."""
    trouble, address = [], Path(report).absolute().as_uri()

    def open_page(where="", width=1400, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.on("console", lambda message: trouble.append(message.text) if message.type == "error" else None)
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: None if request.url.startswith(address) else trouble.append(request.url))
        page.set_default_timeout(120_000)
        page.goto(f"{address}#{where}")
        return drawn(page) if options.get("java_script_enabled", True) else page

    with chromium() as browser:
        yield open_page
    assert trouble == []


def read_on_a_phone(report, **options):
    """The text of each view, none of which may be cut off or have a stray word."""
    texts = {}
    with visiting(report) as visit:
        page = visit(width=400, **options)
        for view in VIEWS:
            page.click(f"[data-set-view={view}]")
            texts[view] = drawn(page).locator("main").inner_text()
            assert page.evaluate("document.documentElement.scrollWidth") <= 400, view
            assert page.evaluate(CUT_OFF) == [], view
            assert not re.search(r"\b(nan|inf|NaN|None|null|undefined)\b", texts[view]), view
    return texts


def drawn(page):
    """Wait until the page has followed its address."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    page.wait_for_selector("body[aria-busy=false]", timeout=120_000)
    return page
