"""Active feature acquisition as Gymnasium environments.

Importing this package registers the ``FeatureAcquisition-*`` ids. It does not import torch.
"""

from acqenv.datasets import load_task, task_names
from acqenv.envs.dict_observation import DictObservation
from acqenv.envs.offline import to_minari
from acqenv.envs.registration import register_envs as _register_envs
from acqenv.envs.reward_wrappers import OrderSensitiveReward, RewardWrapper, ShapedReward, TerminalReward
from acqenv.envs.single import AcquisitionEnv
from acqenv.envs.vector import AcquisitionVectorEnv
from acqenv.episode.protocols import Agent, Generator, Policy, Predictor
from acqenv.episode.rewards import Reward
from acqenv.episode.step import Step
from acqenv.layout import Layout
from acqenv.models.cache import default_generator, default_predictor, torch_predictor
from acqenv.models.fitting import fit_generator, fit_mixture, fit_predictor
from acqenv.models.sklearn_predictor import SklearnPredictor
from acqenv.models.torch_predictor import TorchPredictor
from acqenv.problem.task import Task
from acqenv.scoring.evaluation import evaluate
from acqenv.scoring.fidelity import fidelity
from acqenv.scoring.practice import current_practice
from acqenv.scoring.refitting import refit_predictor

__version__ = "0.2.0"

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
    "TorchPredictor",
    "current_practice",
    "default_generator",
    "default_predictor",
    "evaluate",
    "fidelity",
    "fit_generator",
    "fit_mixture",
    "fit_predictor",
    "load_task",
    "refit_predictor",
    "task_names",
    "to_minari",
    "torch_predictor",
]

_register_envs()
