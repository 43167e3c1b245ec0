"""Turn the `predictor` and `generator` arguments into models, at the moment they are first needed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

from acqenv.checks import check_choice
from acqenv.models.defaults import default_generator, default_predictor
from acqenv.models.fitting import VAEGenerator
from acqenv.protocols import Generator, Predictor
from acqenv.task import Task
from generative import PartialVAE, PointNetModel


class Models:
    """The predictor and generator of one env, evaluation or training run.

    `make_predictor` and `make_generator` supply those that the user has not; by default, the task's defaults.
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
    ) -> None:
        for model in (predictor, getattr(generator, "vae", generator)):
            _check_fits(model, task)
        if isinstance(generator, PartialVAE):
            generator = VAEGenerator(generator, task.train)
        if generator is not None and not isinstance(generator, Generator):
            raise ValueError(f"generator must have a sample(n, rng) method; got {generator!r}.")
        if isinstance(predictor, str):
            check_choice("predictor", predictor, ("pointnet", "pvae"))
            if predictor == "pvae" and not isinstance(generator, VAEGenerator | None):
                raise ValueError(f"predictor='pvae' needs a Partial VAE as the generator; got {generator!r}.")
        elif hasattr(predictor, "get_params"):
            raise ValueError(
                f"{type(predictor).__name__} is a scikit-learn model, which cannot read partial rows. "
                "Pass acqenv.SklearnPredictor(model).fit(task)."
            )
        elif predictor is not None and not isinstance(predictor, Predictor):
            raise ValueError(f"predictor must be 'pvae' or have a predict(values, observed) method; got {predictor!r}.")
        self._task, self._device = task, device
        self._predictor, self._make_predictor = predictor, make_predictor
        self._generator, self._make_generator = generator, make_generator

    def predictor(self) -> Predictor:
        """The predictor."""
        if self._predictor is None or isinstance(self._predictor, str):
            if self._predictor == "pvae":
                self._predictor = cast(VAEGenerator, self.generator()).vae
            else:
                self._predictor = self._make_predictor(self._task, device=self._device)
        return self._predictor

    def generator(self) -> Generator:
        """The generator."""
        if self._generator is None:
            self._generator = self._make_generator(self._task, device=self._device)
        return self._generator


def predictor_name(predictor: Predictor) -> str:
    """What reports call a predictor."""
    return str(getattr(predictor, "name", type(predictor).__name__))


def _check_fits(model: Any, task: Task) -> None:
    if not isinstance(model, PartialVAE | PointNetModel):
        return
    if (model.columns, model.n_classes) != (task.schema.columns, task.target.n_classes):
        raise ValueError(
            f"The {type(model).__name__} was fitted to other columns or classes than those of {task!r}: "
            f"it has {len(model.columns)} features and {model.n_classes} classes."
        )
