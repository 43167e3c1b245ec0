"""What a task's builder hands over."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from acqenv.checks import check_count
from acqenv.problem.picture import Picture
from acqenv.problem.task import FAMILIES

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Table:
    """A built-in task's raw rows and what is known about them."""

    frames: Mapping[str, pd.DataFrame]  # "train", and whichever of "val" and "test" are fixed
    target: str
    kind: str = "classification"
    prices: Mapping[str, Any] | None = None
    cost_weight: float | None = None  # the ODIN paper's, on its tasks
    held_out: float = 0.2  # the share of "train" that goes to each split that is not fixed
    draw: Callable[[int, np.random.Generator], pd.DataFrame] | None = None  # more rows, on a synthetic task
    picture: Picture | None = None
    families: tuple[str, str] = FAMILIES  # of its default models, which are part of its env id
    metric: str = ""  # the one that tells methods apart, if that is not the accuracy or the MAE
    posterior: Callable[[pd.DataFrame], np.ndarray] | None = None  # the true class probabilities of whole rows


def with_categories(frame: pd.DataFrame, categories: Mapping[str, Mapping[Any, Any]]) -> pd.DataFrame:
    """Replace the codes in some columns by the categories that they stand for."""
    return frame.assign(**{name: frame[name].map(names).astype("category") for name, names in categories.items()})


def shuffled_splits(frame: pd.DataFrame, rng: np.random.Generator, held_out: float = 0.2) -> dict[str, pd.DataFrame]:
    """The rows in random order, cut without regard to class, as the published runs on these tasks have them."""
    n = len(frame)
    parts = np.split(rng.permutation(n), [round(n * (1 - 2 * held_out)), round(n * (1 - held_out))])
    return {split: frame.iloc[rows] for split, rows in zip(("train", "val", "test"), parts, strict=True)}


def drawn_table(
    draw: Callable[[int, np.random.Generator], dict[str, np.ndarray]],
    rng: np.random.Generator,
    sizes: tuple[int, int, int],
    **details: Any,
) -> Table:
    """A synthetic task's rows, of the given training, validation and test sizes. The target is ``class``."""
    import pandas as pd

    def draw_frame(n: int, rng: np.random.Generator) -> pd.DataFrame:
        return pd.DataFrame(draw(n, rng))

    check_count("n_test", sizes[2])
    frames = {split: draw_frame(n, rng) for split, n in zip(("train", "val", "test"), sizes, strict=True)}
    return Table(frames, "class", draw=draw_frame, **details)
