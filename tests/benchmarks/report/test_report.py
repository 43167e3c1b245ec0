import json
import re
import warnings
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import acqenv
import agents
from acqenv_cli import main
from benchmarks import render_report
from benchmarks.report import curves, plots
from benchmarks.report.comparison import EVERYTHING, NOTHING, POLICY, Comparison
from tests.browser import broken_words, printed, resize, show
from tests.helpers import (
    ECG,
    MARKER,
    SUGAR,
    Counting,
    Script,
    by_hand,
    clinic_frame,
    line_task,
    scripted_model,
    survey_frame,
    survey_task,
)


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


def text_of(model, task):
    return " ".join(Page(render_report(model, task)).text.split())


def test_the_points_agree_with_evaluate_and_an_interval_with_the_binomial(clinic, clinic_model):
    both = Comparison(clinic_model, clinic)
    expected = [*both.yardsticks.values(), acqenv.evaluate(clinic_model, clinic)]
    for name, scores in zip((NOTHING, EVERYTHING, POLICY), expected, strict=True):
        point = both.points[name]
        found = point.spent.value, point.quality["accuracy"].value, point.quality["AUROC"].value
        assert found == pytest.approx((scores["mean_spent"], scores["accuracy"], scores["auroc"]), abs=1e-3)
    assert (both.points[NOTHING].spent.value, both.points[EVERYTHING].spent.value) == (0, pytest.approx(31.37))
    p, low, high = both.points[NOTHING].quality["accuracy"]
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(p * (1 - p) / 120), rel=0.2)


def test_lower_caps_follow_the_policys_own_bills(clinic):
    model = scripted(clinic, [MARKER, 1, ECG])
    curve = curves.quality_curve(Comparison(model, clinic))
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
    assert page.links and all(link.startswith("data:image/png;base64,") for link in page.links)
    assert all(
        text in page.text
        for text in (nasty, "<i>病</i>", "'<u>' is set aside", "buy nothing", "buy everything", "Calibration")
    )


@pytest.mark.parametrize("tests", [[], [0, 2]])
def test_a_regression_report_even_if_nothing_is_bought(tests):
    task = line_task()
    model = scripted(task, tests)
    text = Page(render_report(model, task)).text
    assert f"average error is {acqenv.evaluate(model, task)['mae']:.3f}" in text and not re.search(r"\bnan\b", text)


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


def trained(folder, capsys, frame, prices, flags):
    """What ``acqenv train`` and ``evaluate`` print, and the report."""
    frame.to_csv(folder / "t.csv", index=False)
    (folder / "p.csv").write_text(prices, "utf-8")
    files = [folder / "t.csv", "--prices", folder / "p.csv", "--out", folder / "m"]
    assert not main(["train", *map(str, files), "--target", "state", *flags.split()])
    return capsys.readouterr().out, (folder / "m" / "report.html").read_text("utf-8")


def test_the_text_the_table_the_chart_the_terminal_and_the_json_give_one_figure(tmp_path, capsys, monkeypatch):
    frame, drawn, draw = clinic_frame(900)[["age", "marker", "pulse", "state"]], [], plots.quality_against_spend
    frame["marker"] += np.random.default_rng(1).normal(0, 3, 900).round(2)
    monkeypatch.setattr(plots, "quality_against_spend", lambda *given: drawn.append(draw(*given)) or drawn[-1])
    flags = "--agent composite --setting network.max_steps=100 --error-cost ill=90 --error-cost well=40"
    flags += " --positive ill --sensitivity 0.8"
    arguments = tmp_path, capsys, frame, "feature,price\nage,£0\nmarker,£2\npulse,£300.50\n"
    (terminal, html), said = trained(*arguments, flags), json.loads(trained(*arguments, f"{flags} --json")[0])
    text = " ".join(Page(html.replace("><", "> <")).text.split())
    marks = {one.get_label(): one[0].get_ydata()[0] for axes in drawn[0].axes for one in axes.containers}
    for name, scores in {"this policy": said, **said["yardsticks"]}.items():
        name = {"regression": "plain regression on every test", "fixed_set": "the best fixed set of tests"}.get(
            name, name
        )
        name, total = name.replace("_", " "), f"{scores['mean_total_cost']:.2f}"
        brief = re.sub("^the | (on every test|of tests)$", "", name)
        assert re.search(rf"^{brief} .* {total}$", terminal, re.MULTILINE)
        assert re.search(rf"{name} £{scores['mean_spent']:.2f} (\([^)]*\) )?£{total} ", text)
        assert f"{marks[name.replace('buy', 'buying')]:.2f}" == total
    assert f"a case costs £{said['mean_total_cost']:.2f}" in text
    assert drawn[0].axes[0].get_xlim()[1] < 100  # buying everything stands apart
    ours = "blend|predictor|lookahead|static|MAE|AUC|cost weight|validation|\\+\\d"
    assert not re.search(ours, text[text.index("To predict") : text.index("Technical record")])


def test_the_saving_is_against_what_buying_everything_really_costs():
    task = survey_task()
    model = scripted_model(task, ["ultrasound"])
    everything = Comparison(model, task).yardsticks["buy_everything"]["mean_spent"]
    rows = survey_frame().loc[task.test_table.index]
    assert everything == pytest.approx(
        11 + 60 + 1 + (rows["smoker"] == "yes").mean() + 400 * (rows["age"] >= 50).mean()
    )
    assert f"{60 / everything:.0%} of the {everything:.2f} that buying everything costs" in text_of(model, task)


def test_a_report_claims_no_more_than_its_rows_show(clinic):
    text = text_of(scripted(clinic, [SUGAR]), clinic)  # it answers "ill" to all
    assert (
        "everything it spends 26.17 less, and its accuracy is worse" in text
        and "better" not in text.split("Quality")[0]
    )
    assert "0.000 to 0.000" not in text and "from 0.000 lower" not in text
    rows = clinic_frame().loc[clinic.test_table.index]
    n_ill, n_failed = (rows["state"] == "ill").sum(), rows["sugar"].isna().mean()
    assert re.search(rf"% of the cases with state = ill \(\d+ of {n_ill}\)", text)
    assert f"sugar is bought for 100% of the cases, and gave no result in {n_failed:.0%} of them" in text


@pytest.mark.slow
def test_the_rows_file_writes_a_number_as_the_table_did(tmp_path, capsys):
    frame = pd.DataFrame({"a": np.arange(200) % 17, "state": 100.5 + 0.7 * (np.arange(200) % 17) + np.arange(200) % 13})
    trained(
        tmp_path,
        capsys,
        frame := frame.round(1),
        "feature,price\na,1\n",
        "--agent protocol --cost-weight 0",
    )
    rows = pd.read_csv(tmp_path / "m-results" / "results.csv", dtype=str)
    assert rows["truth"].tolist() == [str(frame["state"][int(line) - 2]) for line in rows["line"]]


@pytest.mark.slow
def test_no_table_is_cut_off_on_a_phone_or_loses_its_header_on_paper(browser, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 55)).round(2)).add_prefix("immunoglobulin ")
    frame["state"] = rng.choice(["unremarkable", "borderline", "malignant"], 400)
    task = acqenv.Task.from_frame(frame, "state", error_costs=dict.fromkeys(frame["state"], 12_000))
    show(browser, render_report(scripted(task, range(55)), task), tmp_path)
    widths = "return [...document.querySelectorAll('table, html')].map((one) => one.scrollWidth)"
    assert max(browser.execute_script(widths)) <= 390 and not broken_words(browser)
    resize(browser, 1280)
    assert not broken_words(browser)
    pages = [page for page in printed(browser) if re.search(r"100% +0% +\d", page)]
    assert len(pages) > 1 and all("usual" in page for page in pages)
