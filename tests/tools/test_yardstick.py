import importlib.util
import json

import pytest

from tests.helpers import run_python


@pytest.mark.skipif(importlib.util.find_spec("lightgbm") is None, reason="needs LightGBM")
def test_the_fixed_set_finds_the_telling_column_in_a_process_without_torch():
    code = """
import json, sys
import numpy as np, pandas as pd, acqenv
from tools.measure.yardstick import lightgbm as fixed_set
frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 4)), columns=list("abcd"))
found = [fixed_set(acqenv.Task.from_frame(frame.assign(y=y), "y", keep=True), [1]) for y in (frame.c > 0, 10 * frame.c)]
print(json.dumps([found[0]["accuracy"][0], found[1]["mae"][0], "torch" in sys.modules]))
"""
    accuracy, mae, has_torch = json.loads(run_python(code))
    assert accuracy > 0.97 and 0 < mae < 0.6 and not has_torch
