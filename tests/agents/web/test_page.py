"""The page of ``acqenv serve``, in Chromium."""

import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import anyio
import numpy as np
import pandas as pd
import pytest
import uvicorn
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import acqenv
import agents
from acqenv.problem.terms import Terms
from tests.agents.test_stakes import loan_task
from tests.browser import broken_words, is_in_view, wait_for
from tests.helpers import SURVEY_PRICES, scripted_model, survey_frame, survey_task

HOSTILE = "<img src=x onerror=alert(1)>"
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The column 'weight' was read")]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    frame = survey_frame().replace({"state": {"ill": HOSTILE}})
    task, folder = survey_task(SURVEY_PRICES, frame), tmp_path_factory.mktemp("served")
    policy = scripted_model(task, ["packs per day", "smoker", "metabolic panel", "biopsy", "ultrasound"]).policy
    model = agents.Acquirer(task.schema, policy, acqenv.fit_mixture(task), Terms())
    with serving(model, folder) as url:
        yield model, url


@contextmanager
def serving(model, folder):
    model.agent = "static"
    model.save(folder)
    command = [sys.executable, "-m", "acqenv_cli", "serve", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.terminate()
        assert server.stdout.read() == ""


def test_a_round_is_named_whole_and_a_doubtful_case_is_referred(browser, tmp_path):
    task = loan_task(referral_cost=60)
    policy = scripted_model(task, ["bureau", "bank"]).policy
    model = agents.Acquirer(task.schema, policy, acqenv.fit_mixture(task), Terms(cost_weight=1, rounds=1))
    with serving(model, tmp_path) as url:
        browser.get(url)
        for keys, place, text in [
            ((), "heading", "Start a case"),
            ((Keys.TAB, "5000", Keys.ENTER), "about", "Order it together with bank"),
            (("1", Keys.ENTER), "heading", "Next: bank"),
            (("1", Keys.ENTER), "belief-heading", "Answer"),
        ]:
            ActionChains(browser).send_keys(*keys).perform()
            wait_for(text, browser, lambda place=place: browser.find_element("id", place).text)
        assert browser.find_element("id", "answer").text.startswith("Refer to a person. Leaning to loan: ")


def test_a_whole_case_by_keyboard_on_a_phone(served, browser):
    model, url = served

    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()

    def shows(place, text):
        wait_for(text, browser, lambda: browser.find_element("id", place).text)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 390

    def use(button):
        for _ in range(20):
            if browser.switch_to.active_element.get_attribute("id") == button:
                return press(Keys.ENTER)
            press(Keys.TAB)
        pytest.fail(f"The keyboard does not reach {button}.")

    browser.get(url)
    shows("heading", "Start a case")
    press(Keys.TAB, "sixty", Keys.ENTER)
    shows("fields", "Enter a number, such as")
    press(*[Keys.BACKSPACE] * 5, "60", Keys.ENTER)
    shows("about", "Price 1.00. It is the policy's choice")
    shows("about", "The next best step would be metabolic panel.")
    shows("about", "It may open the way to packs per day.")
    press(Keys.SPACE, Keys.ENTER)  # the first choice is "no"
    shows("heading", "Next: metabolic panel")
    use("back")
    shows("heading", "Step 1: smoker")
    press(Keys.ARROW_DOWN, Keys.ENTER)
    shows("heading", "Next: packs per day")
    press("2.")
    browser.refresh()
    shows("heading", "Next: packs per day")
    press(Keys.END, "5", Keys.ENTER)
    shows("about", "Price 11.00, with the shared fee for lab.")
    press("5.1", Keys.ENTER)
    shows("fields", "Give a value, or say that there is no result")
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
    shows("bill", f"Spent: {case.spent:.2f}")
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert browser.find_element("id", "steps").text.split("\n") == [
        "Known at the start age: 60 0.00",
        "smoker yes 1.00",
        "packs per day 2.5 1.00",
        "metabolic panel glucose: 5.1",
        "sodium: no result 11.00",
        "ultrasound no result 60.00",
        "biopsy cannot be had 0.00",
        "Total 73.00",
    ]
    assert not browser.find_element("id", "print").is_displayed() and not browser.find_elements("tag name", "img")
    fetched = browser.execute_script("return performance.getEntriesByType('resource').map((one) => one.name)")
    assert set(fetched) == {f"{url}model", f"{url}step"}
    assert [entry for entry in browser.get_log("browser") if "422" not in entry["message"]] == []


ORDER = ["coma", "pH", "blood", "ward", "weight", "electroencephalography"]
PRICES = {"coma": 1, "pH": 12.5, "ward": 2, "weight": 3, "electroencephalography": 100.25}


def ward_model(target="state", order=ORDER, scale=1, **rules):
    """It has a long first form, and buys its tests in the given order."""
    rng, n = np.random.default_rng(0), 300
    known = {"age": rng.integers(20, 90, n), **{f"item {i}": rng.normal(5, 1, n).round(1) for i in range(9)}}
    known["fell"] = np.where(rng.random(n) < 0.3, 1, np.nan)
    frame = pd.DataFrame(known).assign(
        coma=rng.integers(3, 16, n),
        pH=rng.uniform(7, 7.6, n).round(3),
        sodium=rng.normal(140, 3, n).round(),
        urea=rng.normal(6, 1, n).round(1),
        ward=rng.choice([f"ward {letter}" for letter in "ABCDEFGH"], n),
        weight=[f"{one} kg" for one in rng.integers(50, 120, n)],
        electroencephalography=rng.choice(["unremarkable", "epileptiform"], n),
        **{target: rng.choice(["mild", "grave", "well"], n) if target == "state" else rng.gamma(5, 2, n).round(1)},
    )
    rows = [(name, 0, None) for name in known] + [(name, price, None) for name, price in PRICES.items()]
    rows += [("sodium", 7, "blood"), ("urea", 7, "blood")]
    prices = pd.DataFrame([(name, f"${scale * price}", test) for name, price, test in rows])
    task = acqenv.Task.from_frame(
        frame, target, prices=prices.set_axis(["feature", "price", "test"], axis=1), keep=True
    )
    return scripted_model(task, order, **rules) if order else task


class Site:
    """A server under the path /triage, whose model can be swapped and which can be made to hang."""

    def __init__(self):
        self.app, self.hangs = None, False

    async def __call__(self, scope, receive, send):
        while self.hangs:
            await anyio.sleep(0.02)
        await self.app(scope | {"root_path": "/triage"}, receive, send)


class Visitor:
    """Uses the page by what is written on it."""

    def __init__(self, browser, site, url):
        self.browser, self.site, self.url = browser, site, url

    def open(self, model):
        self.site.app = agents.create_app(model)
        self.browser.get(self.url)
        self.sees("heading", "Start a case")

    def text(self, place):
        return self.browser.find_element("id", place).text

    def sees(self, place, text):
        wait_for(text, self.browser, lambda: self.text(place))

    def field(self, name):
        return self.browser.find_element("xpath", f"//*[@class='field'][*[1][starts-with(., '{name}')]]")

    def input(self, name):
        return self.field(name).find_element("css selector", "input, select")

    def click(self, button):
        self.browser.find_element("id", button).click()

    def tick(self, name, label):
        self.field(name).find_element("xpath", f".//label[. = '{label}']").click()

    def enter(self, values, then=None):
        for name, value in values.items():
            if (field := self.input(name)).tag_name == "select":
                Select(field).select_by_visible_text(value)
            elif field.get_attribute("type") == "radio":
                self.tick(name, value)
            else:
                field.send_keys(Keys.CONTROL, "a", Keys.NULL, value)
        self.click("go")
        if then:
            self.sees(*then) if isinstance(then, tuple) else self.sees("heading", f"Next: {then}")

    def told(self, name, text):
        wait_for(text, self.browser, lambda: self.field(name).text)

    def bill(self):
        rows = self.browser.find_elements("css selector", "#steps tr")
        return [tuple(cell.text for cell in row.find_elements("css selector", "th, td")) for row in rows]

    def does_five_tests(self):
        self.enter({"age": "61"}, "coma")
        answers = [
            {"coma": "9"},
            {"pH": "7.395"},
            {"sodium": "141", "urea": "6,5"},
            {"ward": "ward G"},
            {"weight": "80"},
        ]
        for values, then in zip(answers, ORDER[1:], strict=True):
            self.enter(values, then)


@pytest.fixture(scope="module")
def site():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(site := Site(), lifespan="off", log_config=None, ws="none"))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        yield site, f"http://127.0.0.1:{listener.getsockname()[1]}/triage/"
        site.hangs, server.should_exit = False, True
        thread.join()


@pytest.fixture
def user(browser, site):
    (visitor := Visitor(browser, *site)).open(ward_model())
    return visitor


def test_each_wrong_field_has_its_message_beside_it_and_the_first_is_in_view(user):
    user.enter({"age": "sixty", "item 8": "x"})
    user.told("age", "Enter a number, such as")
    user.told("item 8", "Enter a number, such as")
    assert is_in_view(user.field("age").find_element("class name", "problem"))
    borders = [user.input(name).value_of_css_property("border-top-color") for name in ("age", "item 8", "item 0")]
    assert borders[0] == borders[1] == "rgba(197, 48, 48, 1)" != borders[2]


def test_the_form_asks_about_a_doubtful_value_and_the_summary_shows_what_was_used(user):
    user.enter({"age": "610", "fell": "0"})
    user.told("age", "Is 610 right? Usually from 20 to 89.")
    assert user.field("fell").find_element("class name", "problem").text == ""
    user.enter({"age": "61"}, "coma")
    for typed, said in [("none", "Enter a number"), ("20", "Is 20 right? Usually from 3 to 15."), ("-", "Enter a")]:
        user.enter({"coma": typed})
        user.told("coma", said)
        assert user.text("bill") == "Spent: $0.00"
    user.enter({"coma": "20"})
    user.told("coma", "Yes, this value is right")
    user.tick("coma", "Yes, this value is right")
    user.enter({}, "pH")
    user.enter({"pH": "7,395"})
    user.told("pH", "If you mean 7.395, write 7.3950.")
    user.enter({"pH": "7,39"}, "blood")
    assert user.bill() == [
        ("Known at the start", "age: 61\nfell: 0", "$0.00"),
        ("coma", "20", "$1.00"),
        ("pH", "7.39", "$12.50"),
        ("Total", "", "$13.50"),
    ]


@pytest.mark.parametrize("pause", [0, 0.25])
def test_a_double_click_is_one_step(user, pause):
    user.enter({}, "coma")
    ActionChains(user.browser, 0).click(user.browser.find_element("id", "no-result")).pause(pause).click().perform()
    user.sees("heading", "Next: pH")
    user.browser.refresh()
    user.sees("heading", "Next: pH")
    assert user.bill() == [("coma", "no result", "$1.00"), ("Total", "", "$1.00")]


def test_going_back_keeps_what_was_paid_for(user):
    user.does_five_tests()
    bill = user.bill()
    assert [row[1] for row in bill[1:-1]] == ["9", "7.395", "sodium: 141\nurea: 6.5", "ward G", "80 kg"]
    for step in range(5, 0, -1):
        user.browser.back() if step % 2 else user.click("back")
        user.sees("heading", f"Step {step}: {ORDER[step - 1]}")
    user.enter({}, ORDER[-1])
    assert user.bill() == bill
    user.browser.back()
    user.sees("heading", "Step 5: weight")
    user.enter({"weight": "90 kg"}, ORDER[-1])
    assert user.bill() == [*bill[:-2], ("weight", "90 kg", "$3.00"), bill[-1]]


@pytest.mark.parametrize("reloads", [True, False])
@pytest.mark.parametrize(("order", "then"), [(ORDER, "ward"), (["pH", "blood", "weight"], "weight")])
def test_a_case_outlives_its_server_with_its_budget_refusals_and_bill(user, reloads, order, then):
    user.browser.find_element("xpath", "//summary[. = 'Budget']").click()
    user.enter({"The most to spend": "40"}, "coma")
    user.enter({"coma": "9"}, "pH")
    user.click("skip")
    user.sees("heading", "Next: blood")
    footer = user.text("footer")
    user.enter({"sodium": "141", "urea": "6"}, "ward")
    user.site.app = agents.create_app(ward_model(order=order, scale=2))
    user.browser.refresh() if reloads else user.click("skip")
    user.sees("notices", "The model or its prices have changed.")
    user.sees("heading", f"Next: {then if reloads else 'weight'}")
    assert user.text("bill") == "Spent: $8.00 of at most $40.00"
    assert re.search(r"Model \w+", footer)[0] not in user.text("footer")
    user.click("no-result")
    user.sees("bill", "Spent: $12.00" if reloads and then == "ward" else "Spent: $14.00")
    *rows, total = (float(row[2][1:]) for row in user.bill())
    assert sum(rows) == total and ("pH", "cannot be had", "$0.00") in user.bill()


def test_a_value_and_no_result_clear_each_other(user):
    user.open(ward_model(order=["blood"]))
    user.enter({}, "blood")
    user.enter({"sodium": "high"})
    user.told("sodium", "Enter a number")
    user.told("urea", "Give a value, or say that there is no result.")
    user.tick("sodium", "no result")
    user.tick("urea", "no result")
    assert user.input("sodium").get_attribute("value") == ""
    user.enter({"urea": "6"}, ("belief-heading", "Answer"))
    assert user.bill()[0] == ("blood", "sodium: no result\nurea: 6", "$7.00")


def test_a_server_that_hangs_shows_and_can_be_tried_again(user):
    user.enter({}, "coma")
    user.site.hangs = True
    user.enter({"coma": "9"}, ("busy", "Try again"))
    ActionChains(user.browser).send_keys("1").perform()
    assert user.browser.execute_script("return document.querySelector('.field input').value") == "9"
    user.click("retry")
    user.site.hangs = False
    user.sees("heading", "Next: pH")
    assert user.text("busy") == "" and user.bill() == [("coma", "9", "$1.00"), ("Total", "", "$1.00")]


def test_three_classes_in_whole_words_and_none_of_ours(user):
    user.does_five_tests()
    seen = user.browser.find_element("tag name", "body").text
    user.enter({"electroencephalography": "unremarkable"}, ("belief-heading", "Answer"))
    assert user.text("chances").split() == ["grave", "90%", "mild", "5%", "well", "5%"]
    assert not broken_words(user.browser) and not re.search("training|finite|preference", seen)


@pytest.mark.filterwarnings("ignore:The trained policy buys nothing")
def test_an_interval_has_a_label(user):
    task = ward_model("stay", order=None)
    how = {"interval": 0.9, "progress": False, "budget": 0}
    user.open(agents.train(task, "protocol", **how))
    user.enter({"age": "61", **{f"item {i}": "5" for i in range(9)}}, ("belief-heading", "Answer"))
    assert re.fullmatch(
        r"Likely range: \S+ to \S+\. Such a range holds the truth for 90% of cases.", user.text("interval")
    )
