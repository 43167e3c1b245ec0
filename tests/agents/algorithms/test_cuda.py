"""Every torch model trains on a GPU, and what it saves serves on the CPU."""

import numpy as np
import pytest
import torch

import acqenv
import agents
from tests.helpers import CLINIC_PRICES, MARKER, QUICK, clinic_frame, clinic_task, line_task

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

SHORT = {"network": QUICK["network"]}
GAINS = {**SHORT, "n_rounds": 80}
SETTINGS = {
    "odin": QUICK,
    "odin-model-free": QUICK,
    "static": SHORT,
    "composite": SHORT,
    "aaco": SHORT,
    "eddi": {**SHORT, "vae": {"max_steps": 300}},
    **dict.fromkeys(("dime", "gdfs", "cae"), GAINS),
    "sefa": {"max_steps": 200},
    "dqn": {**SHORT, "n_rounds": 200},
    "lookahead": GAINS,
    "auto": SHORT,
}


@pytest.mark.parametrize("agent", SETTINGS)
def test_an_agent_learns_on_the_gpu_and_its_saved_model_agrees_on_the_cpu(agent, tmp_path, recwarn):
    task, before = clinic_task(), torch.cuda.get_rng_state()
    if agent in ("auto", "static"):  # on few rows they train no network
        task = acqenv.Task.from_frame(clinic_frame(4000), "state", prices=CLINIC_PRICES)
    torch.cuda.reset_peak_memory_stats()
    idle = torch.cuda.memory_allocated()
    model = agents.train(task, agent, settings=SETTINGS[agent], device="cuda", progress=False)
    assert torch.cuda.max_memory_allocated() > idle + 100_000
    assert torch.equal(torch.cuda.get_rng_state(), before)

    result = model.replay(task.test.values)
    assert result.state.attempted[:, MARKER].mean() > 0.9 and acqenv.evaluate(model, task)["accuracy"] > 0.9
    model.save(tmp_path / "model")
    again = agents.load(tmp_path / "model").replay(task.test.values)
    assert (again.state.position == result.state.position).all(axis=1).mean() > 0.97  # near ties may fall otherwise


def test_regression_models_train_on_the_gpu():
    task = line_task()
    for model in (acqenv.fit_predictor(task, device="cuda"), acqenv.fit_generator(task, device="cuda").vae):
        errors = task.target.span * (model.predict(task.test.values, task.test.present) - task.test.targets)
        assert np.abs(errors).mean() < 1.5


def test_training_on_the_cpu_leaves_the_gpus_random_state_alone():
    torch.cuda.manual_seed(123)
    before = torch.cuda.get_rng_state()
    agents.train(clinic_task(), "odin-model-free", settings=QUICK, progress=False)
    assert torch.equal(torch.cuda.get_rng_state(), before)
