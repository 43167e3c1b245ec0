"""A whole case through the page of ``acqenv serve``, in Chromium."""

import os
import re
import shutil
import subprocess
import sys
import tempfile

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

import acqenv
import agents
from tests.helpers import SURVEY_PRICES, scripted_model, survey_frame, survey_task

HOSTILE = "<img src=x onerror=alert(1)>"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    frame = survey_frame().replace({"state": {"ill": HOSTILE}})
    task, folder = survey_task(SURVEY_PRICES, frame), tmp_path_factory.mktemp("served")
    policy = scripted_model(task, ["packs per day", "smoker", "metabolic panel", "biopsy", "ultrasound"]).policy
    model = agents.Acquirer(task.schema, policy, acqenv.fit_mixture(task), None, 0.0, details={"agent": "static"})
    model.save(folder)
    command = [sys.executable, "-m", "acqenv_cli", "serve", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            yield model, re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.terminate()
        assert server.stdout.read() == ""


@pytest.fixture
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        (pytest.fail if os.environ.get("ACQENV_NEED_BROWSER") else pytest.skip)(
            "needs chromium and chromedriver on PATH"
        )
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
        options.add_experimental_option(
            "mobileEmulation", {"deviceMetrics": {"width": 360, "height": 740, "pixelRatio": 1}}
        )
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
            yield driver


def test_a_whole_case_by_keyboard_on_a_phone(served, browser):
    model, url = served

    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()

    def shows(place, text):
        WebDriverWait(browser, 30, 0.05).until(lambda _: text in browser.find_element("id", place).text, text)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360

    def use(button):
        for _ in range(20):
            if browser.switch_to.active_element.get_attribute("id") == button:
                return press(Keys.ENTER)
            press(Keys.TAB)
        pytest.fail(f"The keyboard does not reach {button}.")

    browser.get(url)
    shows("heading", "Start a case")
    press(Keys.TAB, "sixty", Keys.ENTER)
    shows("error", "'age' must be a finite number")
    press(*[Keys.BACKSPACE] * 5, "60", Keys.ENTER)
    shows("about", "Price 1. The model's preference for it is over 99%; next comes metabolic panel")
    shows("about", "It may open the way to packs per day.")
    press(Keys.SPACE, Keys.ENTER)  # the first choice is "no"
    shows("heading", "Next: metabolic panel")
    use("back")
    shows("heading", "Next: smoker")
    press(Keys.ARROW_DOWN, Keys.ENTER)
    shows("heading", "Next: packs per day")
    press("2.")
    browser.refresh()
    shows("heading", "Next: packs per day")
    press(Keys.END, "5", Keys.ENTER)
    shows("about", "Price 11, with the shared fee for lab.")
    press("5.1", Keys.ENTER)
    shows("error", "Give a value for sodium")
    press(Keys.TAB, Keys.SPACE, Keys.ENTER)
    shows("heading", "Next: ultrasound")
    use("no-result")
    shows("heading", "Next: biopsy")
    use("skip")
    shows("belief-heading", "Answer")

    case = model.start({"age": 60})
    for results in ({"smoker": "yes"}, {"packs per day": 2.5}, {"glucose": 5.1, "sodium": None}, {"ultrasound": None}):
        case.tell(results)
    case.skip()
    assert case.done and case.prediction == HOSTILE
    browser.refresh()
    shows("answer", f"state: {HOSTILE}")
    shows("bill", f"Spent: {case.spent:g}")
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert browser.find_element("id", "steps").text.split("\n") == [
        "Known at the start age: 60 0",
        "smoker yes 1",
        "packs per day 2.5 1",
        "metabolic panel glucose: 5.1",
        "sodium: no result 11",
        "ultrasound no result 60",
        "biopsy cannot be had 0",
        "Total 73",
    ]
    assert not browser.find_element("id", "print").is_displayed() and not browser.find_elements("tag name", "img")
    fetched = browser.execute_script("return performance.getEntriesByType('resource').map((one) => one.name)")
    assert set(fetched) == {f"{url}model", f"{url}step"}
    assert [entry for entry in browser.get_log("browser") if "422" not in entry["message"]] == []
