"""Turn the `predictor` and `generator` arguments into models."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from acqenv.checks import check_choice, listing
from acqenv.episode.protocols import Generator, Predictor
from acqenv.models.cache import default_model, default_predictor
from acqenv.models.fitting import VAEGenerator
from acqenv.models.registry import COMPETING, families_that
from acqenv.models.selection import Candidates
from acqenv.models.torch_predictor import is_module
from acqenv.problem.task import Task
from generative.frozen import FrozenModel
from generative.protocols import Enumerable, RolloutSampler


class Models:
    """The predictor and generator of one env, evaluation or training run.

    A family's name stands for the task's default model of that family, unless `candidates` is given to fit a new one.
    `families` replaces the task's own, and the name "pvae" stands for the second of them.
    """

    def __init__(
        self,
        task: Task,
        predictor: Any = None,
        generator: Any = None,
        *,
        device: str = "cpu",
        candidates: Candidates | None = None,
        families: tuple[str, str] | None = None,
    ) -> None:
        for model in (predictor, getattr(generator, "vae", generator)):
            _check_fits(model, task)
        samplers = ["pvae", *families_that(Generator, RolloutSampler)]
        if isinstance(generator, str):
            check_choice("generator", generator, samplers)
        elif not (generator is None or isinstance(generator, Generator | RolloutSampler)):
            raise ValueError(
                f"generator must be {listing(samplers)} or have a sample(n, rng) method; got {generator!r}."
            )
        if isinstance(predictor, str):
            check_choice("predictor", predictor, predictor_names())
        elif hasattr(predictor, "get_params"):
            raise ValueError(
                f"{type(predictor).__name__} is a scikit-learn model, which cannot read partial rows. "
                "Pass acqenv.SklearnPredictor(model).fit(task)."
            )
        elif is_module(predictor) and not isinstance(predictor, Predictor):
            raise ValueError(f"{type(predictor).__name__} is a torch module. Pass acqenv.TorchPredictor(module).")
        elif predictor is not None and not isinstance(predictor, Predictor):
            raise ValueError(f"predictor must be a name or have a predict(values, observed) method; got {predictor!r}.")
        self.task, self._device, self._own, self._fits_anew = task, device, candidates, candidates is not None
        usual, self._vae = families or task.families
        self._predictor: Any = usual if predictor is None else predictor
        self._follows = predictor is None and families is None and task.schema.followed is not None
        self._generator: Any = "pvae" if generator is None else getattr(generator, "vae", generator)
        self.is_auto = predictor == "auto"
        self._named: dict[str, Any] = {"pvae": self._generator} if isinstance(self._generator, RolloutSampler) else {}
        if predictor == "pvae" and self._generator != "pvae" and not self._named:
            raise ValueError(f"predictor='pvae' needs a Partial VAE as the generator; got {generator!r}.")
        self._rollouts = generator if isinstance(generator, VAEGenerator) else None

    @cached_property
    def candidates(self) -> Candidates:
        """What fits new models."""
        return self._own or Candidates(self.task, device=self._device)

    def predictor(self) -> Predictor:
        """The predictor."""
        if isinstance(self._predictor, str) and self._follows:
            self._predictor = default_predictor(self.task)
        if isinstance(name := self._predictor, str):
            self._predictor = self.candidates.selection.predictors[0] if self.is_auto else self.named(name)
        return self._predictor

    def predictors(self) -> Sequence[Any]:
        """The predictor of each fold."""
        return self.candidates.selection.predictors if self.is_auto else [self.predictor()]

    def quick_predictor(self) -> Predictor:
        """The predictor or, in place of a blend, the best of the models that are quick to search with."""
        return self.candidates.quick if self.is_auto else self.predictor()

    def of_outcomes(self, fold: int | None) -> Any:
        """The model that gives exact gains in a fold or, for None, from all the rows."""
        name = self.candidates.selection.best_that(Enumerable) if self.is_auto else "histograms"
        return self.candidates.refitted(name) if fold is None else self.candidates.fit(name, fold)

    def generator(self) -> Generator:
        """The generator."""
        if isinstance(self._generator, str):
            self._generator = self.named(self._generator)
        if isinstance(self._generator, RolloutSampler):
            self._generator = self._rollouts or VAEGenerator(self._generator, self.task.restored.train)  # type: ignore[arg-type]
        return self._generator

    def named(self, name: str) -> Any:
        """The model of a family."""
        if name not in self._named:
            is_new = self._fits_anew or (self.is_auto and name in COMPETING)
            own = self._vae if name == "pvae" else name
            self._named[name] = self.candidates.fit(own) if is_new else default_model(own, self.task, self._device)
        return self._named[name]


def predictor_names() -> tuple[str, ...]:
    """What a `predictor` argument may name."""
    return (*families_that(Predictor), "pvae", "auto")


def model_name(model: Any) -> str:
    """What reports call a predictor or a generator."""
    return str(getattr(getattr(model, "vae", model), "name", type(model).__name__))


def _check_fits(model: Any, task: Task) -> None:
    if isinstance(model, FrozenModel) and (model.columns, model.n_classes) != (
        task.schema.columns,
        task.target.n_classes,
    ):
        raise ValueError(
            f"The {type(model).__name__} was fitted to other columns or classes than those of {task!r}: "
            f"it has {len(model.columns)} features and {model.n_classes} classes."
        )
