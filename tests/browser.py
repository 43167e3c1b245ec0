"""Chromium, and what a reader would notice on a page."""

import base64
import io
import os
import shutil
import tempfile
from contextlib import contextmanager, suppress

import pytest
from pypdf import PdfReader
from selenium import webdriver
from selenium.common import StaleElementReferenceException, TimeoutException
from selenium.webdriver.support.wait import WebDriverWait


@contextmanager
def chromium():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        give_up = pytest.fail if os.environ.get("ACQENV_NEED_BROWSER") else pytest.skip
        give_up("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ["quic", "gpu", "background-networking", "component-update", "sync", "dev-shm-usage"]
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        for flag in (
            "headless",
            "no-first-run",
            f"user-data-dir={profile}",
            "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            *(f"disable-{one}" for one in quiet),
            *["no-sandbox"] * is_root,
        ):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
            resize(driver, 390)
            yield driver


def resize(browser, width, height=740):
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)


def show(browser, page, folder):
    (folder / "page.html").write_text(page, "utf-8")
    browser.get((folder / "page.html").as_uri())


def wait_for(text, browser, read):
    with suppress(TimeoutException):
        WebDriverWait(browser, 15, 0.02, [StaleElementReferenceException]).until(lambda _: text in read())
    assert text in read(), read()


def is_in_view(element):
    script = """const box = arguments[0].getBoundingClientRect();
    return arguments[0].contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));"""
    return element.parent.execute_script(script, element)


def broken_words(browser):
    """The words that run over two lines."""
    return browser.execute_script(r"""
    const found = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
    while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/\w+/g)) {
      range.setStart(walker.currentNode, word.index), range.setEnd(walker.currentNode, word.index + word[0].length);
      if (range.getClientRects().length > 1) found.push(word[0]);
    }
    return found;""")


def printed(browser):
    """The text of each A4 page."""
    paper = browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})["data"]
    pages = PdfReader(io.BytesIO(base64.b64decode(paper))).pages
    return [page.extract_text(extraction_mode="layout") for page in pages]
