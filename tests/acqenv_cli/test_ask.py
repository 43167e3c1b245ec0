import json
from pathlib import Path

import pytest

import acqenv
import agents
from acqenv.episode.policies import FixedOrder
from acqenv.problem.terms import Terms
from tests.helpers import CLINIC_PRICES, ECG, MARKER, SUGAR, WARD, clinic_frame

pytestmark = pytest.mark.filterwarnings("default")


def test_ask_at_a_prompt_repeats_a_question_after_a_wrong_value(run, saved):
    out, err = run("ask", saved, typed="61\nhigh\n16\n" + "/skip\n" * 3)
    assert "Next: marker, price 7.27\n  There is about a" in out and "'marker' must be a finite number" in err
    assert "Prediction: state = ill" in out and out.endswith("having spent 7.27\n")
    assert "Stopped early" in run("ask", saved, "--known", "age=61")[0]


def test_ask_with_json_goes_one_step_at_a_time(run, saved):
    first = run("ask", saved, "--known", "age=61", "--json", "--case", "case.json")[0]
    assert (first["request"]["features"], first["spent"], first["done"]) == (["marker"], 0, False)
    kept = Path("case.json").read_text()
    run("ask", saved, "--json", "--case", "case.json", "--known", "marker=high", status=2)
    run("ask", saved, "--json", "--case", "case.json", "--known", "age=62", status=2)
    assert Path("case.json").read_text() == kept
    second = run("ask", saved, "--json", "--case", "case.json", "--known", "marker=9")[0]
    assert (second["prediction"], second["spent"]) == ("well", 7.27)
    assert second == run("ask", saved, "--json", "--known", "age=61", "--known", "marker=9")[0]
    assert run("ask", saved, "--json", "--skip", "marker")[0]["order"] == ["marker"]
    assert "Not used" in run("ask", saved, "--json", "--known", "pulse=70")[1]


def train_into_the_folder(seed=0, prices=CLINIC_PRICES):
    """A model that asks for the marker, and then for the panel of pulse and rhythm."""
    task = acqenv.Task.from_frame(clinic_frame(), "state", prices=prices, seed=seed)
    policy = FixedOrder(task.schema, [MARKER, ECG, SUGAR, WARD], 2)
    agents.Acquirer(task.schema, policy, acqenv.fit_mixture(task), Terms(), agent="static").save("m")


@pytest.mark.parametrize("flags", [(), ("--json", "--known", "pulse=70")])
def test_a_half_answered_panel_is_kept(run, flags):
    train_into_the_folder()
    run("ask", "m", "--case", "case.json", "--known", "age=61", "--known", "marker=16", *flags, typed="70\n/quit\n")
    out = run("ask", "m", "--case", "case.json", typed="regular\n")[0]
    assert "pulse [" not in out and "Stopped early" not in out
    assert agents.load("m").resume(Path("case.json").read_text()).values["pulse"] == 70


def test_a_known_feature_that_was_not_answered_is_asked_again(run):
    train_into_the_folder()
    assert "Next:" not in run("ask", "m", "--case", "case.json", typed="/quit\n")[0]
    assert json.loads(Path("case.json").read_text())["known"] == {}
    run("ask", "m", "--case", "case.json", typed="61\n/quit\n")
    assert json.loads(Path("case.json").read_text())["known"] == {"age": 61}


def test_a_private_case_file_stays_private(run):
    train_into_the_folder()
    run("ask", "m", "--case", "case.json", typed="61\n")
    Path("case.json").chmod(0o600)
    run("ask", "m", "--case", "case.json", typed="16\n")
    assert "16" in Path("case.json").read_text() and Path("case.json").stat().st_mode & 0o777 == 0o600


def test_a_path_that_cannot_be_written_is_found_before_the_first_question(run):
    train_into_the_folder()
    out, err = run("ask", "m", "--case", "gone/case.json", typed="61\n", status=2)
    assert "age [" not in out and "gone/case.json cannot be written" in err


def test_after_retraining_a_case_goes_on_or_gives_its_paid_results_back(run):
    train_into_the_folder()
    run("ask", "m", "--case", "case.json", typed="61\n16\n70\n")
    kept = Path("case.json").read_text()
    train_into_the_folder(prices=CLINIC_PRICES | {"ward": 2})
    err = run("ask", "m", "--case", "case.json", status=2)[1]
    assert "other features or prices" in err and '"marker": 16.0, "pulse": 70.0' in err
    assert Path("case.json").read_text() == kept
    train_into_the_folder(seed=1)
    out, err = run("ask", "m", "--case", "case.json", typed="regular\n")
    assert "retrained on other rows" in err and out.endswith("having spent 27.27\n")
