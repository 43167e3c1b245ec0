"""Turn the `predictor` and `generator` arguments into models, at the moment they are first needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

from acqenv.checks import check_choice
from acqenv.episode.protocols import Generator, Predictor
from acqenv.models.cache import default_generator, default_predictor
from acqenv.models.fitting import VAEGenerator, fit_mixture
from acqenv.models.selection import Selection, select_predictor
from acqenv.problem.task import Task
from generative import GaussianMixture, PartialVAE
from generative.frozen import FrozenModel


class Models:
    """The predictor and generator of one env, evaluation or training run.

    `make_predictor` and `make_generator` supply a PointNet and a Partial VAE; by default, the task's defaults.
    `select` runs the choice behind ``predictor="auto"``.
    """

    def __init__(
        self,
        task: Task,
        predictor: Any = None,
        generator: Any = None,
        *,
        device: str = "cpu",
        make_predictor: Callable[..., Predictor] = default_predictor,
        make_generator: Callable[..., Generator] = default_generator,
        select: Callable[..., Selection] = select_predictor,
    ) -> None:
        for model in (predictor, getattr(generator, "vae", generator)):
            _check_fits(model, task)
        if isinstance(generator, str):
            check_choice("generator", generator, ("pvae", "mixture"))
        elif isinstance(generator, PartialVAE):
            generator = VAEGenerator(generator, task.train)
        elif generator is not None and not isinstance(generator, Generator):
            raise ValueError(f"generator must be 'pvae', 'mixture' or have a sample(n, rng) method; got {generator!r}.")
        if isinstance(predictor, str):
            check_choice("predictor", predictor, ("pointnet", "pvae", "mixture", "auto"))
            if predictor == "pvae" and generator != "pvae" and not isinstance(generator, VAEGenerator | None):
                raise ValueError(f"predictor='pvae' needs a Partial VAE as the generator; got {generator!r}.")
        elif hasattr(predictor, "get_params"):
            raise ValueError(
                f"{type(predictor).__name__} is a scikit-learn model, which cannot read partial rows. "
                "Pass acqenv.SklearnPredictor(model).fit(task)."
            )
        elif predictor is not None and not isinstance(predictor, Predictor):
            raise ValueError(f"predictor must be a name or have a predict(values, observed) method; got {predictor!r}.")
        self._task, self._device, self._select = task, device, select
        self._make_predictor, self._make_generator = make_predictor, make_generator
        self._predictor: Any = "pointnet" if predictor is None else predictor
        self._generator: Any = "pvae" if generator is None else generator
        self.selection: Selection | None = None

    def predictor(self) -> Predictor:
        """The predictor."""
        if not isinstance(name := self._predictor, str):
            return self._predictor
        if name == "auto":
            self.selection = self._select(self._task, device=self._device)
            self._predictor = self.selection.predictor
        elif name == "pvae":
            self._predictor = cast(VAEGenerator, self.generator()).vae
        else:
            self._predictor = (
                self._mixture if name == "mixture" else self._make_predictor(self._task, device=self._device)
            )
        return self._predictor

    def generator(self) -> Generator:
        """The generator."""
        if isinstance(name := self._generator, str):
            self._generator = (
                self._mixture if name == "mixture" else self._make_generator(self._task, device=self._device)
            )
        return self._generator

    @cached_property
    def _mixture(self) -> GaussianMixture:
        return fit_mixture(self._task) if self.selection is None else self.selection.mixture


def predictor_name(predictor: Predictor) -> str:
    """What reports call a predictor."""
    return str(getattr(predictor, "name", type(predictor).__name__))


def _check_fits(model: Any, task: Task) -> None:
    if not isinstance(model, FrozenModel):
        return
    if (model.columns, model.n_classes) != (task.schema.columns, task.target.n_classes):
        raise ValueError(
            f"The {type(model).__name__} was fitted to other columns or classes than those of {task!r}: "
            f"it has {len(model.columns)} features and {model.n_classes} classes."
        )
