"""Minari data sets."""

import numpy as np
import pytest

import acqenv
import agents
from tests.helpers import Script

minari = pytest.importorskip("minari", reason="needs the extra minari")


@pytest.fixture(autouse=True)
def _own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def test_minari_reads_back_episodes_that_its_recovered_env_repeats(cube):
    acqenv.to_minari(Script(cube, [2, 7]), "Cube", "acqenv/cube/expert-v0", episodes=5, seed=3, budget=4)
    found = minari.load_dataset("acqenv/cube/expert-v0")
    assert (found.total_episodes, found.total_steps) == (5, 15)
    env = found.recover_environment()
    for number, episode in enumerate(found.iterate_episodes()):
        first, steps = env.reset(seed=None if number else 3)[0], [env.step(action) for action in (2, 7, 20)]
        assert episode.actions.tolist() == [2, 7, 20] and episode.terminations.tolist() == [False, False, True]
        np.testing.assert_array_equal(episode.observations, [first, *(step[0] for step in steps)])
        np.testing.assert_allclose(episode.rewards, [step[1] for step in steps])
        assert episode.infos["action_mask"][:3, 2].tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="already has a data set"):
        acqenv.to_minari(Script(cube, [2]), cube, "acqenv/cube/expert-v0")


def test_a_model_plays_its_own_table_under_its_own_terms(clinic):
    model = agents.train(clinic, "static", budget=8, progress=False)
    how = {"transitions": "data", "predictor": model.predictor}
    found = acqenv.to_minari(model, clinic, "clinic/static-v0", episodes=4, **how)
    for episode in found.iterate_episodes():
        assert clinic.tests[episode.actions[0]].name == model.start().next().test
        assert clinic.layout.split(episode.observations[0]).budget_left == pytest.approx(8 / clinic.prices.total)


@pytest.mark.parametrize("name", ["mine", "my data-v0", "a/mine-v0", "../mine-v0"])
def test_an_id_that_minari_could_not_list_is_refused_before_it_is_written(name, cube):
    with pytest.raises(ValueError, match="must end in a version"):
        acqenv.to_minari(Script(cube, [2]), cube, name, episodes=1)
    assert not minari.list_local_datasets()


def test_pictures_are_stored_exactly():
    task = acqenv.load_task("Digits")
    found = acqenv.to_minari(Script(task, [27]), task, "digits/one-v0", episodes=2, observation="image")
    assert (found[0].observations[1][1] == 255).sum() == 25 and found[0].observations.shape == (3, 4, 40, 40)
