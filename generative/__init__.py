"""Models of partly observed rows.

Models train with torch and predict with NumPy, so using a fitted one does not import torch.
The torch PointNet is in :mod:`generative.fitting.layers`.
"""

from generative.columns import Columns
from generative.data.rows import Rows
from generative.fitting.monitor import Monitor
from generative.mixtures.gaussian import GaussianMixture
from generative.pointnet.model import PointNetModel
from generative.settings import BinnedVAESettings, MixtureSettings, PredictorSettings, VAESettings
from generative.vae import binned as _binned  # noqa: F401 (PartialVAE.load opens its files too)
from generative.vae.model import PartialVAE

__all__ = [
    "BinnedVAESettings",
    "Columns",
    "GaussianMixture",
    "MixtureSettings",
    "Monitor",
    "PartialVAE",
    "PointNetModel",
    "PredictorSettings",
    "Rows",
    "VAESettings",
]
