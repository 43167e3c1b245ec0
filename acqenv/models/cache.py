"""A task's default models: shipped in the package, found in the cache, or trained into it on first use."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from acqenv.files import cache_dir, write_whole
from acqenv.models.fitting import VAEGenerator, fit_generator, fit_predictor
from acqenv.problem.task import Task
from generative import Monitor, PartialVAE, PointNetModel

Model = TypeVar("Model", PartialVAE, PointNetModel)

SHIPPED = Path(__file__).parent / "cube"
_RECIPE = 1  # raise it when training changes in a way that the settings do not show


def default_predictor(task: Task, *, device: str = "cpu") -> PointNetModel:
    """The predictor that envs and :func:`acqenv.evaluate` use unless given another."""
    return _obtain(PointNetModel, task, lambda: fit_predictor(task, device=device, monitor=Monitor(progress=True)))


def default_generator(task: Task, *, device: str = "cpu") -> VAEGenerator:
    """The generator that envs use unless given another."""
    vae = _obtain(PartialVAE, task, lambda: fit_generator(task, device=device, monitor=Monitor(progress=True)).vae)
    return VAEGenerator(vae, task.train)


def _obtain(model: type[Model], task: Task, fit: Callable[[], Model]) -> Model:
    if task.fingerprint == json.loads((SHIPPED / "task.json").read_text())["fingerprint"]:
        return model.load(SHIPPED / f"{model.name}.safetensors")
    key = hashlib.sha256(f"{task.fingerprint} {model.settings_class()!r} {_RECIPE}".encode()).hexdigest()
    path = cache_dir() / "models" / f"{model.name}-{key[:32]}.safetensors"
    with suppress(OSError, ValueError):  # absent or damaged
        return model.load(path)

    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):  # an unwritable cache is reported below
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        with suppress(OSError, ValueError):  # another process may have trained it while this one waited
            return model.load(path)
        fitted = fit()
        try:
            write_whole(path, fitted.to_bytes())
        except OSError as error:
            warnings.warn(
                f"The trained {model.name} model could not be cached ({error}), so it will be trained again "
                "next time. Set ACQENV_CACHE to a writable folder.",
                stacklevel=3,
            )
        return fitted
