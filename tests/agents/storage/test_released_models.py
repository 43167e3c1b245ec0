"""Models of every agent in format 1, and in format 2 as released. Never rebuild these fixtures."""

import json
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3 import PPO

import agents
from tests.helpers import run_python

FOLDER = Path(__file__).parents[2] / "fixtures" / "format-1-agents"
SAVED = sorted(
    file.parent
    for name in ("1-agents", "2", "2-agents")
    for file in FOLDER.with_name(f"format-{name}").glob("*/manifest.json")
)


@pytest.mark.filterwarnings("ignore:The model in .* holds training rows")
@pytest.mark.parametrize("saved", SAVED, ids=lambda saved: f"{saved.parent.name}/{saved.name}")
def test_it_gives_its_recorded_answers_also_after_saving_again(saved, clinic, cube, tmp_path):
    expected = json.loads(saved.with_name("expected.json").read_text())[saved.name]
    agents.load(saved).save(tmp_path)
    for folder in (saved, tmp_path):
        state, predictions, _ = agents.load(folder).replay((cube if saved.name == "bayes" else clinic).test.values[:12])
        assert [state.order(row) for row in range(12)] == expected["order"]
        np.testing.assert_allclose(predictions, expected["predictions"], atol=1e-4)


def test_a_case_file_and_a_users_ppo_file_open(clinic):
    assert agents.load(FOLDER / "static").resume((FOLDER / "case.json").read_text()).values["age"] == 61
    assert PPO.load(FOLDER / "ppo.zip", device="cpu").policy.layout == clinic.layout


@pytest.mark.parametrize("name", ["case-1", "case-2"])
def test_a_released_case_file_resumes_and_is_written_in_the_newest_format(name):
    folder = FOLDER.with_name("format-2-agents")
    expected = json.loads((folder / "expected.json").read_text())[name]
    case = agents.load(folder / "static").resume((folder / f"{name}.json").read_text())
    assert (case.values, case.spent) == (expected["values"], expected["spent"])
    assert case.probabilities == pytest.approx(expected["probabilities"])
    assert json.loads(case.to_json())["format_version"] == 2


def test_a_released_guarantee_keeps_its_terms():
    promised = agents.load(FOLDER.with_name("format-2-agents") / "auto").guarantee
    assert (promised.measure, promised.rate, promised.budgets, promised.gaps) == (
        "sensitivity",
        0.8,
        (31.37,),
        ("sugar",),
    )


def test_a_missing_code_given_in_format_1_holds_in_a_live_case(tmp_path):
    agents.load(saved := FOLDER.with_name("format-1-codes")).save(tmp_path)  # trained with --na-values 77
    for folder in (saved, tmp_path):
        case = agents.load(folder).start()
        case.tell({"level": 77})
        assert (case.values, case.prediction) == ({"level": None}, "well")


def test_every_agent_serves_without_torch():
    code = """
import pathlib, sys
import pandas as pd
import acqenv_cli, agents

for folder in map(pathlib.Path, sys.argv[1:]):
    model = agents.load(folder)
    row = {feature.name: (feature.categories or [1.0])[0] for feature in model.schema.features}
    case = model.start()
    while request := case.next():
        case.tell({name: row[name] for name in request.features})
    model.resume(case.to_json()).prediction, model.acquire(pd.DataFrame([row]))
    assert acqenv_cli.main(["ask", str(folder), "--json"]) == 0
print(sorted({"torch", "stable_baselines3", "sklearn"} & set(sys.modules)))
"""
    *asked, imported = run_python(code, *SAVED).splitlines()
    assert (len(asked), imported) == (len(SAVED), "[]")
