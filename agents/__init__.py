"""Agents that learn which tests to buy, and the trained model that they return."""

import importlib
from typing import TYPE_CHECKING, Any

from agents.registry import agent_names, load, train
from agents.serving.acquirer import Acquirer
from agents.serving.case import Case
from agents.serving.guarantee import Guarantee
from agents.serving.request import Request
from agents.serving.trace import SourceError, Trace

if TYPE_CHECKING:
    from agents.cross_validation import CrossValidation, cross_validate
    from agents.estimators import AcquisitionClassifier, AcquisitionRegressor
    from agents.networks import MaskedPolicy, PointNetExtractor
    from agents.sb3.vec_env import make_vec_env
    from agents.web import create_app

__all__ = [
    "Acquirer",
    "AcquisitionClassifier",
    "AcquisitionRegressor",
    "Case",
    "CrossValidation",
    "Guarantee",
    "MaskedPolicy",
    "PointNetExtractor",
    "Request",
    "SourceError",
    "Trace",
    "agent_names",
    "create_app",
    "cross_validate",
    "load",
    "make_vec_env",
    "train",
]


# These need torch, pandas or scikit-learn, which a live case should not wait for.
_LATE = {
    **dict.fromkeys(("AcquisitionClassifier", "AcquisitionRegressor"), "estimators"),
    **dict.fromkeys(("MaskedPolicy", "PointNetExtractor"), "networks"),
    **dict.fromkeys(("CrossValidation", "cross_validate"), "cross_validation"),
    "make_vec_env": "sb3.vec_env",
    "create_app": "web",
}


def __getattr__(name: str) -> Any:
    if name in _LATE:
        return getattr(importlib.import_module(f"{__name__}.{_LATE[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
