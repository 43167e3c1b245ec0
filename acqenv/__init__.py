"""Active feature acquisition as Gymnasium environments.

Importing this package registers the ``FeatureAcquisition-*`` ids. It does not import torch.
"""

from acqenv.datasets import load_task, task_names
from acqenv.envs.dict_observation import DictObservation
from acqenv.envs.registration import register_envs as _register_envs
from acqenv.envs.reward_wrappers import OrderSensitiveReward, RewardWrapper, ShapedReward, TerminalReward
from acqenv.envs.single import AcquisitionEnv
from acqenv.envs.vector import AcquisitionVectorEnv
from acqenv.evaluation import evaluate
from acqenv.layout import Layout
from acqenv.models.defaults import default_generator, default_predictor
from acqenv.models.fitting import fit_generator, fit_mixture, fit_predictor
from acqenv.models.sklearn_predictor import SklearnPredictor
from acqenv.protocols import Agent, Generator, Policy, Predictor, Reward
from acqenv.step import Step
from acqenv.task import Task

__version__ = "0.1.0"

__all__ = [
    "AcquisitionEnv",
    "AcquisitionVectorEnv",
    "Agent",
    "DictObservation",
    "Generator",
    "Layout",
    "OrderSensitiveReward",
    "Policy",
    "Predictor",
    "Reward",
    "RewardWrapper",
    "ShapedReward",
    "SklearnPredictor",
    "Step",
    "Task",
    "TerminalReward",
    "default_generator",
    "default_predictor",
    "evaluate",
    "fit_generator",
    "fit_mixture",
    "fit_predictor",
    "load_task",
    "task_names",
]

_register_envs()
