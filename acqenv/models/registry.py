"""The families of models by name: fitting one to a task, and restoring a saved one."""

from __future__ import annotations

import inspect
import sys
from functools import partial
from typing import Any

from acqenv.models.cube_posterior import CubePosterior
from acqenv.models.memo import fit_once
from acqenv.models.threads import using_threads
from acqenv.problem.task import Task
from generative import GaussianMixture, Monitor, PartialVAE, PointNetModel, Rows
from generative.blend import Blend
from generative.copula.model import CopulaMixture
from generative.data.masks import Masks
from generative.encodings.model import StochasticEncodings
from generative.ensemble import Ensemble, member_states
from generative.fitting.weights import Arrays
from generative.linear.model import LinearModel
from generative.mixtures.histograms import HistogramMixture
from generative.piecewise.model import PiecewiseNetwork
from generative.subset import Subset
from generative.trees.chart import Chart
from generative.trees.forest import Forest
from generative.trees.model import BoostedTrees
from generative.vae.binned import BinnedVAE

#: :class:`generative.frozen.FrozenModel` says what a family provides.
FAMILIES: dict[str, Any] = {
    "pointnet": PointNetModel,
    "gaussian-pvae": PartialVAE,
    "binned-pvae": BinnedVAE,
    "network": PiecewiseNetwork,
    "mixture": GaussianMixture,
    "linear": LinearModel,
    "forest": Forest,
    "histograms": HistogramMixture,
    "trees": BoostedTrees,
    "encodings": StochasticEncodings,
    "copula": CopulaMixture,
    "chart": Chart,
    "blend": Blend,
    "subset": Subset,
    "ensemble": Ensemble,
    "true posterior": CubePosterior,
}
#: From this many training and validation rows on, a table can show the worth of the dearer families.
MANY_ROWS = 2000
FEW, MANY, ANY = range(MANY_ROWS), range(MANY_ROWS, sys.maxsize), range(sys.maxsize)
#: Those that ``predictor="auto"`` tries, each on tables with so many rows.
COMPETING = {"linear": FEW, "histograms": ANY, "network": MANY, "mixture": MANY}
#: Those that join them for the final answer, and are fitted to the masks that a trained policy visits.
FINISHING = {"forest": FEW, "trees": MANY, "linear": MANY}
#: A number tells more than a class does, so boosting pays from fewer rows.
FINISHING_NUMBERS = {"trees": range(100, ANY.stop)}


def families_that(*abilities: type) -> list[str]:
    """The names of the families that can be fitted and have any of these protocols."""
    return [name for name, kind in FAMILIES.items() if hasattr(kind, "fit") and issubclass(kind, abilities)]


def masks_of(task: Task, rows: Rows | None = None) -> Masks:
    """The masks that a task's models are fitted and compared under, which know its panels and known features."""
    return Masks.of(rows or task.train, task.schema.columns, task.target.n_classes, task.prices.test_of_feature)


def fit_family(name: str, task: Task, settings: Any = None, *, monitor: Monitor | None = None, **options: Any) -> Any:
    """Fit a model to the training rows. The family gets those of the `options` that its ``fit`` takes.

    The option `masks` is a function, which is called only if they are wanted.
    """
    family, task = FAMILIES[name], task.restored
    takes = inspect.signature(family.fit).parameters
    options["loss"] = task.target.loss
    options = {key: value for key, value in options.items() if key in takes and value is not None}
    options |= {"masks": options["masks"]()} if "masks" in options else {}
    options |= {"columns": task.schema.columns, "n_classes": task.target.n_classes}
    options["settings"] = settings or family.settings_class()
    shown = {"monitor": monitor} if "monitor" in takes else {}
    fit = partial(family.fit, task.train, task.val, **options, **shown)
    with using_threads():
        if not isinstance(options.get("masks"), Masks | None):  # those of a policy are met only once
            return fit()
        about = (getattr(options[key], "tobytes", options[key].__repr__)() for key in sorted(options))
        return fit_once((task.fingerprint, name, *about), fit)


def restore(config: dict[str, Any], weights: Arrays) -> Any:
    """Undo the ``state()`` of a model of any family."""
    by_class = {family.__name__: family for family in FAMILIES.values()}
    if (name := config.get("model", CubePosterior.__name__)) not in by_class:  # format 1 names every class but that
        raise ValueError(f"The model is a {name}, which this acqenv lacks. Upgrade acqenv.")
    if "members" in config:
        members = [restore(*state) for state in member_states(config, weights)]
        return by_class[name].of_members(members, weights)
    return by_class[name].restore(config, weights)
