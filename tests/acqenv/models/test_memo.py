import numpy as np

import acqenv
from acqenv.models.memo import reusing_models
from generative import PredictorSettings
from tests.helpers import clinic_task, line_task


def test_a_fit_is_reused_only_when_asked_and_only_for_the_same_rows_settings_and_seed(clinic):
    def fit(task=clinic, steps=11, seed=0):
        return acqenv.fit_predictor(task, PredictorSettings(max_steps=steps), seed=seed)

    with reusing_models() as spared:
        first = fit()
        others = [fit(steps=12), fit(seed=1), fit(line_task()), fit(clinic_task(seed=1))]
        assert not spared and all(other is not first for other in others)
        assert fit() is first and len(spared) == 1
    afresh = fit(seed=np.int64(0))
    assert afresh is not first and afresh.to_bytes() == first.to_bytes()
