"""Each example really trains. On Cube, stopping at once returns -2.08, and buying everything about -1.08."""

import ast
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
LEAST_RETURN = {
    "sb3_ppo": -0.55,
    "maskable_ppo": -0.55,
    "cleanrl_ppo": -0.55,
    "sb3_a2c": -1.0,
    "sb3_dqn": -1.0,
    "maskable_ppo_subprocess": -1.0,
    "pytorch_loop": -1.0,
    "soft_selector": -0.7,
    "custom_reward": -1.0,
    "sklearn_predictor": -1.0,
    "tianshou_dqn": -1.0,
    "torchrl_ppo": -1.0,
}


def case(name):
    library = name.partition("_")[0]
    if library not in ("tianshou", "torchrl"):
        return name
    missing = pytest.mark.skipif(not find_spec(library), reason=f"needs {library}; `make test-wheel` runs it")
    return pytest.param(name, marks=[pytest.mark.other_library, missing])


@pytest.mark.slow
@pytest.mark.parametrize("name", [case(name) for name in LEAST_RETURN])
def test_an_example_learns(name, tmp_path):
    result = subprocess.run([sys.executable, EXAMPLES / f"{name}.py"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    scores = ast.literal_eval(result.stdout.splitlines()[-1])
    assert (scores["split"], scores["n_rows"], scores["cost_weight"]) == ("test", 10_000, 0.05)
    assert scores["mean_return"] >= LEAST_RETURN[name]


def test_no_example_is_left_out():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == {
        *LEAST_RETURN,
        "heart_table",
        "loan_tables",
        "loan_model",
        "my_agent",
    }  # the docs run those
