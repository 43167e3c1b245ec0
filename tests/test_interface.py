"""A change that would break users' programs shows here."""

import json

import pytest

import acqenv
from tests.helpers import Script
from tests.interface import RECORD, extends, interface, trajectory

TRAJECTORIES = json.loads(RECORD.with_name("cube-v0.json").read_text())


def test_the_public_names_and_signatures_are_those_on_record():
    recorded, now = set(RECORD.read_text().splitlines()), set(interface())
    gone = [old for old in recorded - now if not any(extends(old, new) for new in now)]
    assert sorted(gone) == [], "These have changed or gone. Programs that use them must keep working."
    assert sorted(now - recorded) == [], "These are new. Record them with: python -m tests.interface"


@pytest.mark.parametrize(
    ("new", "holds"),
    [
        ("f(a, b=1, d=3, *, c=2)", True),
        ("f(a, b=1, *, d=3, c=2)", True),
        ("f(a, d=3, b=1, *, c=2)", False),
        ("f(a, b=1, *, c=2, d)", False),
        ("f(a, b=2, *, c=2)", False),
        ("g(a, b=1, *, c=2)", False),
    ],
)
def test_a_signature_may_only_gain_optional_arguments(new, holds):
    assert extends("f(a, b=1, *, c=2)", new) == holds


@pytest.mark.parametrize("recorded", TRAJECTORIES, ids=lambda recorded: str(recorded["arguments"]))
def test_cube_v0_plays_as_on_record(recorded):
    """If this fails, the dynamics have changed, and they need a new id: Cube-v1."""
    for now, then in zip(trajectory(**recorded["arguments"]), recorded["episodes"], strict=True):
        for key, values in then.items():
            assert now[key] == pytest.approx(values, abs=1e-3), key


def test_the_keys_of_evaluate(cube):
    quality = {"accuracy", "balanced_accuracy", "auroc", "log_loss"}
    spending = {"mean_spent", "mean_features", "illegal_rate", "mean_return", "cost_weight"}
    assert set(acqenv.evaluate(Script(cube, [0]), cube, split="val")) >= quality | spending | {"predictor", "split"}
