"""Models of partly observed rows.

Models train with torch and predict with NumPy, so using a fitted one does not import torch.
The torch PointNet is in :mod:`generative.layers`.
"""

from generative.columns import Columns
from generative.mixtures.gaussian import GaussianMixture
from generative.mixtures.histograms import HistogramMixture
from generative.monitor import Monitor
from generative.piecewise.model import PiecewiseNetwork
from generative.pointnet.model import PointNetModel
from generative.rows import Rows
from generative.settings import (
    HistogramSettings,
    MixtureSettings,
    NetworkSettings,
    PredictorSettings,
    TreeSettings,
    VAESettings,
)
from generative.trees.model import BoostedTrees
from generative.vae.model import PartialVAE

__all__ = [
    "BoostedTrees",
    "Columns",
    "GaussianMixture",
    "HistogramMixture",
    "HistogramSettings",
    "MixtureSettings",
    "Monitor",
    "NetworkSettings",
    "PartialVAE",
    "PiecewiseNetwork",
    "PointNetModel",
    "PredictorSettings",
    "Rows",
    "TreeSettings",
    "VAESettings",
]
