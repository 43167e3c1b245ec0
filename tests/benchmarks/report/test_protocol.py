import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import agents
from acqenv import Task
from benchmarks import render_protocol
from tests.browser import broken_words, resize, show
from tests.helpers import CLINIC_PRICES, clinic_frame


@pytest.fixture(scope="module")
def frame():
    frame, rng = clinic_frame(1500), np.random.default_rng(0)
    ill = (frame["age"] > 50) & ((frame["ward"] == "east") | (frame["marker"] > frame["marker"].median()))
    return frame.assign(state=np.where(ill, "<ill>", "well"), marker=frame["marker"].mask(rng.random(1500) < 0.1))


@pytest.fixture(scope="module")
def model(frame, tmp_path_factory):
    prices = CLINIC_PRICES | {"ward": {"price": 1, "test": "admission form"}}
    task, folder = Task.from_frame(frame, "state", prices=prices), tmp_path_factory.mktemp("protocol")
    agents.train(task, "protocol", progress=False).save(folder)
    return agents.load(folder)


def chart_of(model):
    return ElementTree.fromstring(re.search(r'<div class="chart">.*?</div>', render_protocol(model), re.DOTALL)[0])


def words(element):
    return " ".join("".join(element.itertext()).split())


def fits(label, row):
    name, condition = re.fullmatch(r"(\w+):? (.*)", label).groups()
    if pd.isna(value := row[name]) or condition == "no result":
        return pd.isna(value) and condition == "no result"
    if number := re.fullmatch(r"above (\S+)|(\S+) or less", condition):
        return value > float(number[1]) if number[1] else value <= float(number[2])
    return str(value) in condition.removeprefix("is ").split(" or ")


def follow(box, row):
    """Do as a person does, by the labels alone. Return the answer, and the prices on the way."""
    bill = 0
    while (answer := box.find("./span/b[@data-answer]")) is None:
        bill += sum(float(re.match(r"\(([\d.]+)", one.text)[1]) for one in box.findall("./span/small[@data-price]"))
        (box,) = (line for line in box.findall("./ul/li") if fits(words(line[0]), row))
    return answer.text, bill


def test_the_printed_chart_leads_to_the_models_own_answers_and_bills(frame, model):
    chart, trace = chart_of(model), model.acquire(frame)
    answers, bills = zip(*(follow(chart, row) for row in frame.to_dict("records")), strict=True)
    assert list(answers) == trace.predictions.tolist() and bills == pytest.approx(trace.spent)
    assert (trace.predictions == frame["state"]).mean() > 0.95 and len(set(bills)) > 2
    assert all(text in words(chart) for text in ("age above 50", "Get admission form (1.00), and read ward"))


def test_each_answer_says_how_many_cases_stand_behind_it(model):
    answers = {words(line[0]): line[1] for line in chart_of(model).iter("li") if line.find("ul") is None}
    assert re.fullmatch(
        r"Answer well Too few cases: none took this path. Without this result: \d+% chance of well, from 900 cases.",
        words(answers["age: no result"]),
    )
    assert "doubtful" in answers["age: no result"].get("class") and answers["age 50 or less"].get("class") == "answer"
    assert re.fullmatch(r"Answer well over 99% chance of well, from \d{3} cases", words(answers["age 50 or less"]))


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
def test_a_line_runs_from_each_box_to_each_of_its_branches(model, browser, tmp_path, width):
    resize(browser, width)
    show(browser, render_protocol(model), tmp_path)
    gaps = browser.execute_script("""return [...document.querySelectorAll(".chart li")].map((line) => {
      const above = line.previousElementSibling ?? line.parentElement.previousElementSibling;
      const [own, theirs] = [line, above].map((one) => one.getBoundingClientRect());
      const isDrawn = parseFloat(getComputedStyle(line, "::before").borderBottomWidth) > 0;
      return isDrawn && theirs.left <= own.left && own.left < theirs.right ? own.top - theirs.bottom : 99;
    })""")
    assert len(gaps) >= 9 and max(gaps) < 1 and not broken_words(browser)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
