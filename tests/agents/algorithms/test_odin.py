import dataclasses
import math

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import acqenv
import agents
from acqenv.problem.terms import Terms
from agents.algorithms.odin.callback import Validation
from agents.training.run import Run
from benchmarks import render_report
from generative import Rows
from tests.helpers import (
    MARKER,
    QUICK,
    QUICK_MODELS,
    TINY,
    Counting,
    Resampling,
    Script,
    barely_trained,
    line_task,
    need_data,
)

pytestmark = barely_trained


def weights(model):
    return model.policy.state()[1]


def test_odin_buys_the_planted_test_and_nothing_dear(clinic, clinic_model):
    scores = acqenv.evaluate(clinic_model, clinic)
    assert scores["accuracy"] > 0.95 and scores["mean_spent"] < 8.5
    assert scores["predictor"] == "the model's own blend"
    assert clinic_model.replay(clinic.test.values).state.attempted[:, MARKER].all()


def test_model_free_finds_the_planted_feature_of_a_regression_within_a_budget():
    task = line_task()
    model = agents.train(task, "odin-model-free", budget=1, settings=QUICK, progress=False)
    scores = acqenv.evaluate(model, task)
    assert scores["mae"] < 1 and (scores["mean_features"], scores["cost_weight"]) == (1, 0)


def test_the_order_reward_puts_the_best_test_first(clinic):
    model = agents.train(clinic, "odin-model-free", cost_weight=0, reward="order", settings=QUICK, progress=False)
    state = model.replay(clinic.test.values).state
    assert (state.position[:, MARKER] == 1).mean() > 0.95 and state.attempted.mean() > 0.9


def test_the_best_checkpoint_is_kept_and_every_stage_is_logged(clinic, tmp_path, capsys):
    erratic = {"total_timesteps": 3000, "learning_rate": 0.02}  # so the last is seldom best
    settings = {**TINY, **erratic, "network": QUICK["network"]}
    model = agents.train(clinic, "odin", predictor="network", generator="pvae", settings=settings, log_dir=tmp_path)
    tags = {
        "network": "network/val_loss",
        "partial_vae": "partial_vae/val_loss",
        "ppo": "train/entropy_loss",
        "policy": "policy/val_return",
    }
    logs = {name: EventAccumulator(str(tmp_path / name)).Reload().Scalars(tag) for name, tag in tags.items()}
    returns = [event.value for event in logs["policy"]]
    assert all(logs.values()) and len(set(returns)) > 1
    assert acqenv.evaluate(model, clinic, split="val")["mean_return"] == pytest.approx(max(returns), abs=1e-5)
    printed = capsys.readouterr()
    assert not printed.out and all(stage in printed.err for stage in ("network", "Partial VAE", "policy"))


def test_validation_scores_the_reward_that_was_named(clinic):
    run = Run(task=clinic, terms=Terms(), reward=lambda step: step.price)
    assert Validation(run, Counting(clinic))(Script(clinic, [MARKER]))["val_return"] == pytest.approx(7.27)


@pytest.mark.slow
def test_the_seed_decides_the_model_and_the_test_rows_do_not(clinic):
    spoiled = dataclasses.replace(clinic, test=Rows(np.full((1, 6), np.nan), [0]))
    first, again, other = (
        agents.train(task, "odin", seed=seed, settings=TINY, progress=False)
        for task, seed in ((clinic, 0), (spoiled, 0), (clinic, 1))
    )
    np.testing.assert_equal(weights(first), weights(again))
    assert first.predictor.to_bytes() == again.predictor.to_bytes() != other.predictor.to_bytes()


def test_only_model_based_training_uses_the_generator(clinic):
    class Watched(Resampling):
        calls = 0

        def sample(self, n, rng):
            self.calls += 1
            return super().sample(n, rng)

    for agent, used in (("odin-model-free", False), ("odin", True)):
        generator, predictor = Watched(clinic), Counting(clinic)
        model = agents.train(clinic, agent, generator=generator, predictor=predictor, settings=TINY, progress=False)
        assert bool(generator.calls) == used and model.predictor is predictor


@pytest.mark.parametrize(("generator", "name"), [(None, "pvae"), ("linear", "linear")])
def test_it_rolls_out_from_a_partial_vae_unless_another_generator_is_named(generator, name):
    task = acqenv.load_task("Cube", n_train=96, n_test=10)
    settings = {**TINY, "vae": {"max_steps": 10}}
    assert (
        agents.train(task, "odin", generator=generator, settings=settings, progress=False).details["fidelity"][
            "generator"
        ]
        == name
    )


def test_a_saved_model_keeps_the_belief_that_its_policy_reads(clinic, tmp_path):
    settings = {"total_timesteps": 2000, "n_envs": 32, "tuning_steps": 20, **QUICK_MODELS}
    model = agents.train(clinic, "odin-model-free", settings=settings, progress=False)
    model.save(tmp_path / "model")
    seen = model.replay(clinic.test.values, 6).state, model.rules
    with_another = agents.load(tmp_path / "model", predictor=Counting(clinic))
    np.testing.assert_array_equal(with_another.policy.scores(*seen), model.policy.scores(*seen))
    assert acqenv.evaluate(agents.load(tmp_path / "model"), clinic) == acqenv.evaluate(model, clinic)


def test_a_report_on_sampled_rows_shows_their_fidelity_also_after_saving(clinic, tmp_path):
    how = {"generator": "mixture", "settings": TINY, "progress": False}
    agents.train(clinic, "odin", **how).save(tmp_path / "model")
    model = agents.load(tmp_path / "model")
    found, page = model.details["fidelity"], render_report(model, clinic)
    assert f"<span>{found['detection_auc']:.2f}</span>" in page and "Histograms of real and sampled values" in page
    ward = next(column for column in found["columns"] if column["name"] == "ward")
    assert ward["sampled"] == pytest.approx(ward["real"], abs=0.06) and sum(ward["real"]) == pytest.approx(1, abs=1e-3)
    assert "The sampled rows" not in render_report(agents.train(clinic, "odin-model-free", **how), clinic)


def test_the_paper_preset_has_the_papers_sizes(clinic):
    short = {"predictor": {"max_steps": 10}, "vae": {"max_steps": 10}}
    model = agents.train(clinic, "odin", settings={"preset": "paper", **TINY, **short}, progress=False)
    shapes = {key: value.shape for key, value in weights(model).items()}
    assert shapes["features_extractor.points.shared.bias"] == (20,)
    assert shapes["features_extractor.trunk.2.weight"] == (200, 500)
    assert (model.predictor.settings.set_size, model.predictor.settings.hidden) == (20, (500, 200))


def test_a_policy_that_buys_nothing_is_reported(clinic):
    with pytest.warns(UserWarning, match="buys nothing.*cost weight of 5"):
        agents.train(
            clinic, "odin-model-free", cost_weight=5, settings={**QUICK, "total_timesteps": 8000}, progress=False
        )
    with pytest.warns(UserWarning, match="cheapest test, which costs 1"):
        agents.train(clinic, "odin", budget=0.5, settings=TINY, progress=False)


def test_evaluation_uses_the_trained_budget_unless_told_otherwise(clinic):
    model = agents.Acquirer.from_policy(clinic, Script(clinic, range(4)), Counting(clinic), budget=8)
    assert [acqenv.evaluate(model, clinic, budget=cap)["mean_spent"] for cap in (None, 1, math.inf)] == pytest.approx(
        [7.27, 1, 31.37]
    )
    with pytest.raises(ValueError, match="another encoding"):
        acqenv.evaluate(model, line_task())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agent": "odinn"}, "Did you mean 'odin'"),
        ({"settings": {"n_env": 4}}, "Did you mean 'n_envs'"),
        ({"settings": {"binned_vae": {"max_steps": -1}}}, "max_steps"),
        ({"settings": {"vae": 3}}, "VAESettings"),
        ({"settings": "huge"}, "preset"),
        ({"budget": -1}, "budget"),
        ({"reward": "best"}, "reward"),
        ({"missing": "ignore"}, "missing"),
        ({"device": "abacus"}, "device"),
        ({"seed": -1}, "seed"),
    ],
)
def test_mistakes_surface_before_any_training(clinic, arguments, message, capsys):
    with pytest.raises(ValueError, match=message):
        agents.train(clinic, **{"agent": "odin", **arguments})
    assert not capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "at_least", "at_most"),
    [
        ("Cube", {"accuracy": 0.945, "mean_return": -0.40}, {}),
        ("Thyroid", {"accuracy": 0.975}, {"mean_spent": 32}),
        ("Boston", {}, {"mae": 3.2, "mean_features": 6}),
    ],
)
def test_default_odin(name, at_least, at_most):
    need_data(name)
    task = acqenv.load_task(name)
    scores = acqenv.evaluate(agents.train(task, "odin", progress=False), task)
    assert all(scores[key] >= bound for key, bound in at_least.items()), scores
    assert all(scores[key] <= bound for key, bound in at_most.items()), scores
