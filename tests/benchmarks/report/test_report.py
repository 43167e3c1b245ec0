import re
import warnings
from html.parser import HTMLParser

import numpy as np
import pytest

import acqenv
import agents
from benchmarks import render_report
from benchmarks.report import curves, plots, summary
from tests.helpers import ECG, MARKER, Counting, Script, by_hand, clinic_frame, line_task


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def scripted(task, tests):
    return agents.Acquirer.from_policy(task, Script(task, tests), Counting(task))


def test_the_curve_agrees_with_evaluate_and_its_interval_with_the_binomial(clinic, clinic_model):
    curve = curves.quality_curve(clinic_model, clinic, clinic_model.replay(clinic.test.values))
    expected = [*summary.yardsticks(clinic_model, clinic).values(), acqenv.evaluate(clinic_model, clinic)]
    for point, scores in zip((curve.nothing, curve.everything, curve.policy), expected, strict=True):
        found = point.spent.value, point.quality["accuracy"].value, point.quality["AUROC"].value
        assert found == pytest.approx((scores["mean_spent"], scores["accuracy"], scores["auroc"]), abs=1e-3)
    assert (curve.nothing.spent.value, curve.everything.spent.value) == (0, pytest.approx(31.37))
    p, low, high = curve.nothing.quality["accuracy"]
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(p * (1 - p) / 120), rel=0.2)


def test_lower_caps_follow_the_policys_own_bills(clinic):
    model = scripted(clinic, [MARKER, 1, ECG])
    curve = curves.quality_curve(model, clinic, model.replay(clinic.test.values))
    assert [point.spent.value for point in curve.capped] == pytest.approx([7.27, 10.37])


def test_calibrated_probabilities_lie_on_the_diagonal():
    rng = np.random.default_rng(0)
    p = rng.random(20_000)
    bins = curves.reliability(p, rng.random(20_000) < p)
    assert len(bins) == 10 and all(abs(one.predicted - one.observed.value) < 0.03 for one in bins)


def test_the_heat_maps_show_what_was_bought(clinic):
    result = scripted(clinic, [ECG, MARKER]).replay(clinic.test.values)
    shares = [
        plot(clinic, result).axes[0].images[0].get_array().tolist()
        for plot in (plots.purchases_by_class, plots.purchases_by_step)
    ]
    assert shares == [[[1, 1], [0, 0], [1, 1], [0, 0]], [[0, 1], [0, 0], [1, 0], [0, 0]]]


def test_the_page_is_self_contained_and_users_text_stays_text():
    nasty = '<script>alert("$\\x{$")</script>'
    frame = (
        clinic_frame()
        .rename(columns={"marker": nasty, "state": f"{nasty}!"})
        .replace({"ill": "<i>病</i>"})
        .assign(**{"<u>": 1})
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        task = acqenv.Task.from_frame(frame, f"{nasty}!", name=nasty)
    page = Page(render_report(scripted(task, [1, 0]), task))
    assert not page.tags & {"script", "i", "u", "link"}
    assert len(page.links) == 3 and all(link.startswith("data:image/png;base64,") for link in page.links)
    assert all(
        text in page.text
        for text in (nasty, "<i>病</i>", "'<u>' is set aside", "buy nothing", "buy everything", "Calibration")
    )


@pytest.mark.parametrize("tests", [[], [0, 2]])
def test_a_regression_report_even_if_nothing_is_bought(tests):
    task = line_task()
    model = scripted(task, tests)
    text = Page(render_report(model, task)).text
    assert f"MAE is {acqenv.evaluate(model, task)['mae']:.3f}" in text and not re.search(r"\bnan\b", text)


@pytest.mark.slow
def test_an_image_tasks_report_and_rendering_show_the_pixels_bought():
    task = acqenv.load_task("Digits")
    model = agents.Acquirer.from_policy(task, Script(task, [27, 36]), Counting(task))
    assert "<h2>Where</h2>" in render_report(model, task)
    bought = plots.purchases_in_pictures(task, model.replay(task.test.values)).axes[10].images[0].get_array()
    assert np.argwhere(~np.ma.getmaskarray(bought)).tolist() == [[3, 3], [4, 4]]
    env = acqenv.AcquisitionEnv(**by_hand(task), render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(27)
    assert (before[80:360, 30:330] != env.render()[80:360, 30:330]).any(axis=2).mean() == pytest.approx(
        1 / 50, abs=0.006
    )
