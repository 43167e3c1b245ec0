from .cross_validation import CrossValidation as CrossValidation
from .cross_validation import cross_validate as cross_validate
from .estimators import AcquisitionClassifier as AcquisitionClassifier
from .estimators import AcquisitionRegressor as AcquisitionRegressor
from .networks import MaskedPolicy as MaskedPolicy
from .networks import PointNetExtractor as PointNetExtractor
from .registry import agent_names as agent_names
from .registry import load as load
from .registry import train as train
from .sb3.vec_env import make_vec_env as make_vec_env
from .serving.acquirer import Acquirer as Acquirer
from .serving.case import Case as Case
from .serving.guarantee import Guarantee as Guarantee
from .serving.reasons import Reason as Reason
from .serving.request import Request as Request
from .serving.trace import SourceError as SourceError
from .serving.trace import Trace as Trace
from .web import create_app as create_app

__all__ = [
    "Acquirer",
    "AcquisitionClassifier",
    "AcquisitionRegressor",
    "Case",
    "CrossValidation",
    "Guarantee",
    "MaskedPolicy",
    "PointNetExtractor",
    "Reason",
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
