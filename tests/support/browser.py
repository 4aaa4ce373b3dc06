"""Debian's Chromium, on a page of this machine."""

import contextlib
import shutil

from tests.support import require


@contextlib.contextmanager
def chromium():
    require(shutil.which("chromium"), "the report's tests need a browser: sudo apt install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def drawn(page):
    """Wait until the page has followed its address."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    page.wait_for_selector("body[aria-busy=false]", timeout=120_000)
    return page
