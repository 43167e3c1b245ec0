import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import agents

MODELS = [Path(__file__).parents[2] / "fixtures" / "format-1-agents" / name for name in ("odin", "lookahead")]
#: Saves one model and loads whichever is there, 200 times. Each load must be all of one of the two.
ROUNDS = """
import sys
import agents

def parts(model):
    return model.details["agent"], type(model.policy), model.predictor.to_bytes()

def rounds(folder, own, other):
    models = agents.load(own), agents.load(other)
    whole = [parts(model) for model in models]
    for _ in range(200):
        models[0].save(folder)
        assert parts(agents.load(folder)) in whole

if __name__ == "__main__":
    rounds(*sys.argv[1:])
"""


def test_threads_always_find_one_whole_model(tmp_path):
    exec(ROUNDS, code := {"__name__": "rounds"})
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda pair: code["rounds"](tmp_path, *pair), (MODELS, MODELS[::-1])))
    assert agents.load(tmp_path).details["agent"] in ("odin", "lookahead") and len(list(tmp_path.iterdir())) == 3


@pytest.mark.slow
def test_processes_always_find_one_whole_model(tmp_path):
    children = [subprocess.Popen([sys.executable, "-c", ROUNDS, tmp_path, *pair]) for pair in (MODELS, MODELS[::-1])]
    assert [child.wait() for child in children] == [0, 0] and len(list(tmp_path.iterdir())) == 3
