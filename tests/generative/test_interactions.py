import numpy as np
import pytest

from generative import Columns, Rows
from generative.data.interactions import screen
from generative.data.masks import Masks
from tools.measure.puzzles import parity


def interactions_of(rows, columns, n_classes):
    return [np.flatnonzero(interaction).tolist() for interaction in screen(rows, columns, n_classes)[1]]


@pytest.mark.parametrize("order", [2, 3, 4])
def test_a_parity_is_found(order):
    task = parity(order, n_bits=14)
    assert interactions_of(task.train, task.schema.columns, 2) == [list(range(order))]


def test_a_map_is_found_in_a_numeric_target_though_it_is_no_product():
    rng = np.random.default_rng(0)
    x, heights = rng.random((6000, 6)), rng.random((8, 8))
    y = heights[(8 * x[:, 1]).astype(int), (8 * x[:, 4]).astype(int)]
    assert interactions_of(Rows(x, y), Columns((0,) * 6), 0) == [[1, 4]]


def test_a_copy_of_the_class_tells_its_entropy_and_noise_tells_nothing():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(2000, 12))
    alone, interactions = screen(Rows(x, x[:, 3]), Columns((2,) * 12), 2)
    assert (
        alone[3] == pytest.approx(np.log(2), abs=0.01) and np.delete(alone, 3).max() < 0.003 and not len(interactions)
    )


def test_masks_keep_panels_whole_show_known_features_and_hide_gaps():
    values = np.zeros((500, 5), "f4")
    values[::2, 4] = np.nan
    masks = Masks(np.array([-1, 0, 0, 1, 2]), np.ones(5), np.zeros((0, 5), bool))
    shown = masks.over(values, np.random.default_rng(0))
    assert shown[:, 0].all() and (shown[:, 1] == shown[:, 2]).all() and not shown[::2, 4].any()
    assert 0.2 < shown[:, 3].mean() < 0.8
