"""CONTRIBUTING.md's new family of models and new agent work as it says: one module, and one line in a registry."""

from pathlib import Path

import numpy as np
import pytest

import acqenv
import agents
from acqenv.models.registry import FAMILIES
from agents.registry import AGENTS
from tests.helpers import barely_trained
from tests.test_docs import blocks

FAMILY, AGENT = blocks(Path(__file__).parents[1] / "CONTRIBUTING.md", "python")


def module(code):
    exec(code, names := {"__name__": __name__})
    return names


@barely_trained
def test_a_new_family_serves_envs_agents_and_saved_models(clinic, monkeypatch, tmp_path):
    monkeypatch.setitem(FAMILIES, "blind", module(FAMILY)["Blind"])
    env = acqenv.TerminalReward(acqenv.AcquisitionEnv(clinic, predictor="blind", transitions="data"))
    env.reset(seed=0)
    shares = (np.bincount(clinic.train.targets) + 1) / (len(clinic.train) + 2)
    assert env.step(len(clinic.tests))[4]["probabilities"] == pytest.approx(shares)
    agents.train(clinic, "random", predictor="blind", progress=False).save(tmp_path)
    assert list(agents.load(tmp_path).start().probabilities.values()) == pytest.approx(shares)


def test_a_new_agent_trains_saves_and_loads(clinic, monkeypatch, tmp_path):
    monkeypatch.setitem(AGENTS, "cheapest", module(AGENT)["Cheapest"])
    agents.train(clinic, "cheapest", predictor="mixture", settings={"n_tests": 3}, progress=False).save(tmp_path)
    assert agents.load(tmp_path).replay(clinic.test.values).state.order(0) == [3, 1, 0]
