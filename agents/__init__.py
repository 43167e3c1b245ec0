"""Agents that learn which tests to buy, and the trained model that they return."""

from agents.acquirer import Acquirer
from agents.networks import MaskedPolicy, PointNetExtractor
from agents.odin import OdinSettings
from agents.registry import agent_names, load, train
from agents.vec_env import make_vec_env

__all__ = [
    "Acquirer",
    "MaskedPolicy",
    "OdinSettings",
    "PointNetExtractor",
    "agent_names",
    "load",
    "make_vec_env",
    "train",
]
