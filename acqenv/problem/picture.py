"""Where the features of an image task lie in its picture."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv.problem.schema import Schema


@dataclass(frozen=True)
class Picture:
    """The height and width, each feature's pixel (counted row by row), and the raw value of a full pixel."""

    shape: tuple[int, int]
    pixels: tuple[int, ...]
    full: float = 1.0

    def spread(self, by_feature: np.ndarray) -> np.ndarray:
        """An image of one number per feature, with NaN at the pixels that are no feature."""
        image = np.full(self.shape, np.nan)
        image.flat[list(self.pixels)] = by_feature
        return image

    def ink(self, schema: Schema, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """An image of one encoded row, from 0 to 1, with NaN wherever it is not observed."""
        cells = zip(schema.features, values, observed, strict=True)
        return self.spread(np.array([one.decode(value) / self.full if seen else np.nan for one, value, seen in cells]))


def draw_seen(axes: Any, ink: np.ndarray) -> None:
    """Draw :meth:`Picture.ink` on Matplotlib axes: from black to white where seen, and pale blue elsewhere."""
    axes.set(facecolor="#a9c7e8", xticks=[], yticks=[])
    axes.imshow(ink, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
