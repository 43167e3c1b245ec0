"""Agents under requirements, overlapping panels, outages and new prices, on tasks whose best policy is known."""

import re

import numpy as np
import pytest

import acqenv
import agents
from acqenv.episode.rules import Rules
from agents.policies.requirements import with_what_they_open
from benchmarks import render_protocol, render_report
from tests.helpers import QUICK_MODELS, TINY, barely_trained, survey_frame, survey_task
from tools.measure.ordering import COST_WEIGHT, problems, twins

PROBLEMS = dict(problems(1500))
ADAPTIVE = ("skip logic", "the bundle for one ward, a part for the other")


def assert_optimal(title, agent, **arguments):
    problem = PROBLEMS[title]
    model = agents.train(task := problem.task(), agent, cost_weight=COST_WEIGHT, progress=False, **arguments)
    scores = acqenv.evaluate(model, task, illegal="raise")
    assert scores["accuracy"] == 1
    assert scores["mean_spent"] == pytest.approx(problem.best_bill, abs=0.25 if title in ADAPTIVE else 0)
    return model


@pytest.mark.parametrize("title", PROBLEMS)
def test_protocol_finds_the_best_policy(title):
    assert_optimal(title, "protocol")


@pytest.mark.parametrize("title", [title for title in PROBLEMS if title not in ADAPTIVE])
def test_static_finds_the_best_set(title):
    assert_optimal(title, "static", predictor="histograms")


@pytest.mark.slow
@pytest.mark.parametrize("title", ["two in a chain", "a bundle for 9, or its parts for 8", *ADAPTIVE])
def test_auto_finds_the_best_policy(title):
    assert_optimal(title, "auto", settings=QUICK_MODELS)


def test_a_printed_protocol_says_what_to_get_first_and_for_whom():
    text = re.sub("<[^>]+>", "", render_protocol(assert_optimal("two in a chain", "protocol")))
    assert "Get referral (1.00), then scan (2.00), then biopsy (5.00)" in text
    model = agents.train(survey_task(), "protocol", progress=False)
    assert "packs per day, only if smoker=yes (1.00)" in re.sub("<[^>]+>", "", render_protocol(model))


def test_a_protocol_tells_a_question_that_does_not_apply_from_one_that_failed():
    model, smokers = (
        agents.train(survey_task(), "protocol", cost_weight=0.002, progress=False),
        survey_frame().query("smoker == 'yes'"),
    )
    cases = [model.start(have={"smoker": answer}, unavailable="packs per day") for answer in ("yes", "no")]
    assert [case.probabilities["ill"] for case in cases] == pytest.approx(
        [(smokers["state"] == "ill").mean(), 0], abs=0.08
    )


def test_a_protocol_buys_no_gateway_to_a_test_that_it_cannot_get():
    model = assert_optimal("two in a chain", "protocol")
    with pytest.warns(UserWarning, match="trained with no budget"):
        assert model.start(budget=7.9).done
    assert model.start(unavailable="biopsy").done and model.start(have={"referral": 0}).next().test == "scan"


def test_exact_gains_credit_a_gateway_with_the_test_behind_it_less_the_way_there():
    task = PROBLEMS["two in a chain"].task()
    rules, index = Rules(task.schema), task.prices.index
    own = np.where(np.arange(5) == index["biopsy"], 1.0, 0.0)[None]

    def gain_of_referral(budget=9, **how):
        state = rules.start(task.test.values[:1], np.array([budget * 10**6]), **how)
        return with_what_they_open(state, rules, own, np.array([0.1]), np.ones(5))[0, index["referral"]]

    assert gain_of_referral() == pytest.approx(1 - 0.1 * (5 + 2))
    assert gain_of_referral(budget=7) == gain_of_referral(unavailable=[index["biopsy"]]) == 0


@pytest.mark.slow
@barely_trained
@pytest.mark.parametrize(
    "agent", [name for name in agents.agent_names() if name not in ("bayes", "auto", "stopping-rule")]
)
def test_every_agent_trains_saves_and_plays_within_the_rules(agent, tmp_path):
    few = {"network": {"max_steps": 20}}
    settings = {"odin": TINY, "odin-model-free": TINY, "protocol": {}, "eddi": few | {"vae": {"max_steps": 20}}}
    settings |= {name: few | {"n_rounds": 10} for name in ("dime", "gdfs", "cae", "dqn", "lookahead")}
    settings |= {"sefa": {"max_steps": 20}}
    outages = 0 if agent in ("static", "composite", "cae") else 0.1
    model = agents.train(
        task := survey_task(), agent, 470, settings=settings.get(agent, few), outages=outages, progress=False
    )
    model.save(tmp_path / "model") if agent != "aaco" else None
    loaded = model if agent == "aaco" else agents.load(tmp_path / "model")
    assert acqenv.evaluate(loaded, task, illegal="raise") == acqenv.evaluate(model, task, illegal="raise")
    trace, rows = loaded.acquire(survey_frame()), survey_frame()
    assert not any(
        "packs per day" in order for order, smoker in zip(trace.order, rows["smoker"], strict=True) if smoker == "no"
    )
    assert trace.spent.max() <= 470
    if agent == "static":
        assert "packs per day" in render_report(loaded, task)


@pytest.mark.parametrize("agent", ["static", "composite"])
def test_a_fixed_order_refuses_outages(agent, clinic):
    with pytest.raises(ValueError, match=f"'{agent}' cannot train for outages. Those that can are 'odin'"):
        agents.train(clinic, agent, outages=0.1)


def test_a_protocol_for_outages_turns_to_the_substitute():
    problem = twins((1, 1), noise=(0.1, 0.7))
    model = agents.train(problem.task(), "protocol", cost_weight=COST_WEIGHT, outages=0.1, progress=False)
    assert (model.start().next().test, model.start(unavailable="first").next().test) == ("first", "second")


@pytest.mark.slow
def test_with_the_best_test_out_auto_is_as_good_as_the_substitute_allows():
    problem = twins((1, 1), noise=(0.3, 0.7))
    model = agents.train(task := problem.task(), "auto", budget=1, outages=0.1, progress=False)
    rows = problem.frame.loc[task.test_table.index]
    trace = model.acquire(rows, sources={"first": lambda row: 1 / 0}, on_error="skip")
    assert (trace.predictions == rows["y"]).mean() > ((rows["second"] > 1) == rows["y"]).mean() - 0.02
    assert set(map(tuple, trace.order)) == {("first", "second")}


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["auto", "lookahead"])
def test_when_twins_swap_prices_the_cheaper_is_bought_also_after_saving(agent, tmp_path):
    old, new = twins((2, 10)), twins((10, 2))
    agents.train(old.task(), agent, cost_weight=COST_WEIGHT, progress=False).save(tmp_path / "old")
    (model := agents.load(tmp_path / "old")).with_prices(new.prices).save(tmp_path / "new")
    repriced = agents.load(tmp_path / "new")
    assert [one.start().next().test for one in (model, repriced, repriced.with_prices(old.prices))] == [
        "first",
        "second",
        "first",
    ]
    before, after = (acqenv.evaluate(one, old.task()) for one in (model, repriced))
    assert after["accuracy"] > before["accuracy"] - 0.02 and after["mean_spent"] < 4
    # When both twins become dear, the cheap and useless tests do not take their place.
    dear = model.with_prices(old.prices | {"first": 12, "second": 12}).acquire(old.frame[:300])
    assert np.mean([order[:1] in (["first"], ["second"]) for order in dear.order]) == 1
