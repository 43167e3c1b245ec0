"""A saved model does not hold the cells of its training rows."""

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import acqenv
import agents


@pytest.mark.parametrize("predictor", ["auto", pytest.param("pvae", marks=pytest.mark.slow)])
@pytest.mark.parametrize("is_class", [True, False])
def test_hardly_a_training_value_is_among_the_saved_numbers(predictor, is_class, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    target = frame["a"] + frame["b"] + frame.pop("c") / 2
    task = acqenv.Task.from_frame(frame.assign(y=target > 0 if is_class else target), "y", keep=True)
    model = agents.train(task, "static", budget=2, predictor=predictor, progress=False)
    model.save(tmp_path)
    saved = np.concatenate([one.ravel() for file in tmp_path.glob("*.safetensors") for one in load_file(file).values()])
    assert np.isin(task.train.values, saved).mean() < 0.15
    assert acqenv.evaluate(agents.load(tmp_path), task) == acqenv.evaluate(model, task)
