"""What the histograms, the piecewise-linear network, the trees and their blend all have to do."""

import numpy as np
import pytest

from acqenv.models.registry import restore
from generative import Columns, Rows
from generative.blend import Blend
from generative.data.masks import Shown
from generative.fitting.weights import pack, unpack
from generative.mixtures.histograms import HistogramMixture
from generative.piecewise.model import PiecewiseNetwork
from generative.settings import NetworkSettings, TreeSettings
from generative.trees import boosting
from generative.trees.model import BoostedTrees

COLUMNS = Columns((0, 3, 0))
SETTINGS = {
    HistogramMixture: None,
    PiecewiseNetwork: NetworkSettings(max_steps=300),
    BoostedTrees: TreeSettings(max_rounds=40),
}


def rows(n, seed, numeric=False):
    """A spike at exactly 0 amid the first column, or else the last category, raises the target. The rest is noise."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=n) * (rng.random(n) < 0.7), rng.integers(3, size=n), rng.normal(size=n)])
    y = (x[:, 0] == 0) | (x[:, 1] == 2)
    x[rng.random(n) < 0.2, 2] = np.nan
    return Rows(x, 0.2 + 0.6 * y if numeric else y)


def fit(family, numeric=False, train=None, n_classes=2):
    how = {"columns": COLUMNS, "n_classes": 0 if numeric else n_classes, "settings": SETTINGS[family]}
    return family.fit(*((rows(2000, 0, numeric), rows(500, 1, numeric)) if train is None else (train, train)), **how)


@pytest.fixture(scope="module", params=SETTINGS, ids=lambda family: family.name)
def model(request):
    return fit(request.param)


def test_it_reads_a_spike_and_a_category(model):
    test = rows(1000, 2)
    assert (model.predict(test.values, test.present).argmax(axis=1) == test.targets).mean() > 0.94


def test_a_partial_row_gets_the_true_chance_whatever_its_hidden_cells_hold(model):
    values, seen = (
        np.array([[9, 0, 9], [-9, 0, np.nan], [1.5, 9, 9]], "f4"),
        np.array([[0, 1, 0], [0, 1, 1], [1, 0, 0]]),
    )
    chances = model.predict(values, seen)[:, 1]
    assert chances[0] == pytest.approx(chances[1]) and chances[1:] == pytest.approx([0.3, 1 / 3], abs=0.12)


def test_it_is_the_same_after_saving_and_alone_as_in_a_batch(model, tmp_path):
    model.save(tmp_path / "model")
    test = rows(50, 2)
    alone = [
        type(model).load(tmp_path / "model").predict(row[None].astype("f8"), ~np.isnan(row[None]))
        for row in test.values
    ]
    np.testing.assert_allclose(np.concatenate(alone), model.predict(test.values.astype("f8"), test.present), atol=1e-12)


@pytest.mark.parametrize("family", SETTINGS)
def test_a_numeric_target(family):
    model, test = fit(family, numeric=True), rows(500, 2, numeric=True)
    assert np.abs(model.predict(test.values, test.present) - test.targets).mean() < 0.06
    near, far = (model.log_prob(test.values, test.present, test.targets + miss).mean() for miss in (0, 0.3))
    assert near > far


@pytest.mark.parametrize("family", SETTINGS)
@pytest.mark.parametrize("absent", [(1,), (0, 2)])
def test_classes_that_the_training_rows_lack_are_unlikely(family, absent):
    train = rows(300, 0)
    labels = np.array([label for label in range(3) if label not in absent])
    chances = fit(family, train=Rows(train.values, labels[train.targets % len(labels)]), n_classes=3).predict(
        train.values, train.present
    )
    assert np.allclose(chances.sum(axis=1), 1) and not np.isin(chances.argmax(axis=1), absent).any()


def test_the_networks_shortcut_for_additions_gives_what_predicting_does():
    model, test, additions = fit(PiecewiseNetwork), rows(40, 2), np.array([[0, 0, 0], [1, 0, 1], [0, 1, 1]], bool)
    seen = test.present & [False, True, False]
    each = [model.predict(test.values, seen | added) for added in additions]
    np.testing.assert_allclose(model.predict_adding(test.values, seen, additions), np.stack(each, axis=1), atol=1e-5)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_trees_in_numpy_give_scikit_learns_own_predictions(n_classes, monkeypatch):
    from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting

    grown, own_fit = [], BaseHistGradientBoosting.fit
    monkeypatch.setattr(BaseHistGradientBoosting, "fit", lambda self, *a, **k: grown.append(own_fit(self, *a, **k)))
    train = rows(600, 0, numeric=not n_classes)
    targets = train.targets + (train.values[:, 0] > 1) * (n_classes == 3) * (2 - train.targets)
    shown = Shown(train.values, train.present & (np.random.default_rng(0).random((600, 3)) < 0.7), targets)
    forest = boosting.grow(shown, shown, COLUMNS, n_classes, boosting.Plan(600, 8, 12, 20, 0.3, True), 0)
    model = BoostedTrees(
        COLUMNS, n_classes, TreeSettings(), {"band_ends": np.zeros(0)} | {f"0/{k}": a for k, a in forest.items()}
    )
    theirs = (grown[0].predict_proba if n_classes else grown[0].predict)(boosting.tree_inputs(*shown[:2], forest))
    np.testing.assert_allclose(model.predict(*shown[:2]), theirs, atol=1e-5)
    leaves = np.concatenate([tree.nodes[tree.nodes["is_leaf"] > 0] for own in grown[0]._predictors for tree in own])
    assert leaves["count"].min() >= 20


@pytest.mark.parametrize("n_rows", [10, 1000, 30_000, 1_000_000])
def test_a_leaf_needs_the_least_number_of_different_rows_however_often_each_is_shown(n_rows):
    plan = boosting.plan_for(n_rows, 10, 2, TreeSettings(min_rows=7))
    assert plan.least_in_leaf / -(-plan.n_shown // n_rows) >= 7


class Fixed:
    columns, n_classes = Columns((0, 0)), 2


def test_a_blend_follows_whichever_member_is_right_at_that_count_and_drops_a_useless_one():
    rng = np.random.default_rng(0)
    y, many = rng.integers(2, size=(2, 4000))
    right = np.eye(2)[np.where(rng.random(4000) < 0.9, y, 1 - y)] * 0.8 + 0.1
    wrong, noise = np.eye(2)[rng.integers(2, size=(2, 4000))] * 0.8 + 0.1
    each = [np.where(many[:, None], right, wrong), np.where(many[:, None], wrong, right), noise]
    shown = Shown(np.zeros((4000, 2)), np.column_stack([many, many]) > 0, y)
    kept, _, blended = Blend.weigh(shown, each, 4000, "absolute", may_drop=True)
    assert kept == [0, 1] and np.abs(blended - right).mean() < 0.03


def test_a_blend_is_saved_with_its_members():
    members, test = [fit(HistogramMixture), fit(BoostedTrees)], rows(500, 2)
    shown = Shown(test.values, test.present, test.targets)
    each = [member.predict(*shown[:2]) for member in members]
    _, weights, blended = Blend.weigh(shown, each, 500, "absolute", may_drop=False)
    blend = Blend(members, weights)
    np.testing.assert_allclose(restore(*unpack(pack(*blend.state()))).predict(*shown[:2]), blended, atol=1e-5)


def test_trees_that_were_copied_wrongly_are_refused(clinic, monkeypatch):
    copy = boosting._flattened
    monkeypatch.setattr(boosting, "_flattened", lambda trees: (own := copy(trees)) | {"value": -own["value"]})
    with pytest.raises(RuntimeError, match="another form"):
        BoostedTrees.fit(clinic.train, clinic.val, columns=clinic.schema.columns, n_classes=2)
