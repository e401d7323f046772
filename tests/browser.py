"""Reports in Chromium, as a user without a network or a GPU opens them."""

import os
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

_FLAGS = ["--disable-gpu", "--disable-quic"]
# Only a failure waits this long.
_PATIENCE_MS = 120_000
expect.set_options(timeout=_PATIENCE_MS)


@contextmanager
def launched(chromium):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.fspath(chromium), args=_FLAGS)
        yield browser
        browser.close()


def new_window(browser, width=1340, height=1000, **options):
    """Its tabs share their storage."""
    size = {"width": width, "height": height}
    context = browser.new_context(offline=True, viewport=size, **options)
    context.set_default_timeout(_PATIENCE_MS)
    return context


def visit(page, path):
    """Surface views are drawn after the page has loaded, and move what lies below them."""
    page.goto(path.as_uri())
    page.locator(".view:not(:has(canvas))").first.wait_for(state="detached")
    return page


@contextmanager
def opened(browser, path):
    """The page, which must ask for nothing, log nothing and open no dialog."""
    context = new_window(browser)
    page, complaints, requests = context.new_page(), [], set()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.add(request.url))
    try:
        yield visit(page, path)
    finally:
        context.close()
        assert complaints == [], complaints
    assert {url for url in requests if not url.startswith(("data:", "blob:"))} == {path.as_uri()}


def saved(page, button, folder):
    """Click a button, and return the file that it downloads."""
    with page.expect_download() as waiting:
        button.click()
    path = Path(folder, waiting.value.suggested_filename)
    waiting.value.save_as(path)
    return path
