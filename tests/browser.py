"""Reports in Chromium, as a user without a network or a GPU opens them."""

import os
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

_FLAGS = ["--disable-gpu", "--disable-quic"]


@contextmanager
def launched(chromium):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.fspath(chromium), args=_FLAGS)
        yield browser
        browser.close()


@contextmanager
def opened(browser, path):
    """The page, which must ask for nothing, log nothing and open no dialog."""
    context = browser.new_context(offline=True, viewport={"width": 1340, "height": 1000})
    page, complaints, requests = context.new_page(), [], set()
    page.set_default_timeout(120_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.add(request.url))
    try:
        page.goto(path.as_uri())
        yield page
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
