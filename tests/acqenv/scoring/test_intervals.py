import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from acqenv.problem.encoding import Target
from acqenv.scoring.intervals import error_of_mean, interval, mean_interval
from acqenv.scoring.metrics import main_intervals, metrics


def test_students_interval_by_hand():
    assert mean_interval(np.array([0.0, 1.0] * 50)) == pytest.approx((0.5, 0.4003, 0.5997), abs=1e-4)  # t(99) * 0.05025
    assert mean_interval(np.array([0.0, 1.0, 2.0])) == pytest.approx((1, -1.484, 3.484), abs=1e-3)  # t(2) * 0.577


@pytest.mark.parametrize("hits", [0, 1, 100, 199, 200])
def test_the_interval_of_a_share_is_wilsons(hits):
    wilson = binomtest(hits, 200).proportion_ci(method="wilson")
    assert mean_interval(np.arange(200) < hits) == pytest.approx((hits / 200, *wilson), abs=2e-3)


def test_a_share_stays_a_share_however_much_the_seeds_disagree():
    _, low, high = interval(0.9, [error_of_mean(np.array([0.8, 1.0]))], share_of=50)
    assert 0 < low < 0.8 and 0.99 < high <= 1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_perfect_score_on_few_rows_is_not_certain(n_classes):
    targets = np.arange(20) % n_classes
    found = main_intervals(Target("y", tuple(range(n_classes))), np.eye(n_classes)[targets], targets)
    assert len(found) == 2 and all(value == high == 1 and 0.6 < low < 0.9 for value, low, high in found.values())


def test_the_metrics_agree_with_scikit_learn_where_scores_tie():
    rng = np.random.default_rng(0)
    probabilities, targets = rng.multinomial(5, [0.2, 0.3, 0.5], 300) / 5, rng.integers(3, size=300)
    found = metrics(Target("y", (0, 1, 2)), probabilities, targets)
    assert found["auroc"] == pytest.approx(roc_auc_score(targets, probabilities, multi_class="ovr"))
    assert found["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(targets, probabilities.argmax(axis=1)))
