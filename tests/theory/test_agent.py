import numpy as np
import pandas as pd
import pytest

import acqenv
from tests.helpers import Counting, line_task
from theory import CompositeHypothesisAgent


@pytest.mark.parametrize("n_bins", [3, 5, 8])
@pytest.mark.parametrize("n_coins", [0, 10])
def test_cubes_informative_features_come_first(cube, n_bins, n_coins):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(cube.train.values).add_prefix("x").assign(y=cube.train.targets)
    coins = {f"coin{j}": rng.random(len(frame)) < rng.uniform(0.05, 0.5) for j in range(n_coins)}
    task = acqenv.Task.from_frame(frame.assign(**coins), "y")
    assert sorted(CompositeHypothesisAgent().order(task, n_bins)[:10]) == list(range(10))


def test_it_stops_where_the_return_peaks(cube):
    lengths = [CompositeHypothesisAgent().train(cube, cost_weight=weight).length for weight in (0.0001, 0.1, 5)]
    assert lengths[0] >= 9 and 3 <= lengths[1] <= 6 and lengths[2] == 0
    assert acqenv.evaluate(CompositeHypothesisAgent().train(cube, budget=5), cube, budget=5)["accuracy"] >= 0.85


def test_it_finds_the_symbols_of_the_anomaly_task_against_the_normal_class():
    task = acqenv.load_task("Anomaly", n_test=10)
    assert sorted(CompositeHypothesisAgent(normal="Normal").order(task)[:10]) == list(range(10))
    with pytest.raises(ValueError, match="'anomalous', 'normal'"):
        CompositeHypothesisAgent(normal="well").order(task)


def test_a_price_or_a_fee_pushes_a_test_back():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    frame = pd.DataFrame({name: rng.normal(shift * y) for name, shift in zip("abc", (2, 1.5, 1), strict=True)})
    fee = {"price": 0, "fee_group": "draw", "fee": 1}
    for prices, order in [((1, 1, 1), [0, 1, 2]), ((50, 1, 1), [1, 2, 0]), ((fee, 1, fee), [0, 2, 1])]:
        task = acqenv.Task.from_frame(frame.assign(y=y), "y", prices=dict(zip("abc", prices, strict=True)))
        assert CompositeHypothesisAgent().order(task) == order


def test_regression_by_quartiles():
    task = line_task()
    assert CompositeHypothesisAgent().train(task, predictor=Counting(task)).order[0] == 0
