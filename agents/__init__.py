"""Agents that learn which tests to buy, and the trained model that they return."""

from typing import TYPE_CHECKING, Any

from agents.networks import MaskedPolicy, PointNetExtractor
from agents.registry import agent_names, load, train
from agents.sb3.vec_env import make_vec_env
from agents.serving.acquirer import Acquirer
from agents.serving.case import Case, Request
from agents.serving.trace import SourceError, Trace

if TYPE_CHECKING:
    from agents.estimators import AcquisitionClassifier, AcquisitionRegressor

__all__ = [
    "Acquirer",
    "AcquisitionClassifier",
    "AcquisitionRegressor",
    "Case",
    "MaskedPolicy",
    "PointNetExtractor",
    "Request",
    "SourceError",
    "Trace",
    "agent_names",
    "load",
    "make_vec_env",
    "train",
]


def __getattr__(name: str) -> Any:
    # Importing scikit-learn takes a second, which a live case should not wait for.
    if name in ("AcquisitionClassifier", "AcquisitionRegressor"):
        from agents import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
