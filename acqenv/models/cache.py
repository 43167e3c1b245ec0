"""A task's default models: shipped in the package, found in the cache, or trained into it on first use."""

from __future__ import annotations

import hashlib
import inspect
import json
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from acqenv.files import cache_dir, locked
from acqenv.models.completions import Completions
from acqenv.models.fitting import VAEGenerator
from acqenv.models.registry import FAMILIES, fit_family, masks_of
from acqenv.problem.task import Task
from generative import Monitor
from generative.protocols import Differentiable

#: By :func:`problem_key`, the file and the checksum of each model that is part of a built-in id.
FROZEN_INDEX = Path(__file__).parents[1] / "datasets" / "frozen" / "index.json"
_RECIPE = 2  # raise it when training changes in a way that the settings do not show


def default_predictor(task: Task, *, device: str = "cpu") -> Any:
    """The predictor that envs and :func:`acqenv.evaluate` use unless given another.

    Parameters
    ----------
    task : Task
    device : str
        Where it is trained, if it is not in the cache.

    Returns
    -------
    Predictor
        A piecewise-linear network or, on Cube, a PointNet. A task that follows a model asks that about completions.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> default_predictor(task).n_classes
    8
    """
    if _checked(task).schema.followed is not None:
        return Completions.fit(task.schema, task.train)
    return default_model(task.families[0], task, device)


def torch_predictor(task: Task, *, device: str = "cpu") -> Any:
    """The task's default predictor as a torch module, through which gradients reach a soft mask.

    Call it as ``module(values, observed)``, with float tensors of shape (B, n_features). `values` are encoded rows, in
    which a NaN is unseen, and `observed` has shares from 0 to 1. It gives logits (B, C) or the scaled target (B,).
    With bits it agrees with :func:`default_predictor`. Its weights are a copy, and need no gradient until you call
    ``requires_grad_()``.

    Parameters
    ----------
    task : Task
    device : str

    Returns
    -------
    torch.nn.Module

    Examples
    --------
    >>> import acqenv, torch
    >>> task = acqenv.load_task("Cube")
    >>> mask = torch.full((1, 20), 0.3, requires_grad=True)
    >>> torch_predictor(task)(torch.tensor(task.val.values[:1]), mask)[0, 0].backward()
    >>> mask.grad.shape
    torch.Size([1, 20])
    """
    if not isinstance(predictor := default_predictor(task, device=device), Differentiable):
        raise ValueError("The default predictor of a task that follows a model asks that model, so it has no gradient.")
    return predictor.module().requires_grad_(False).to(device).eval()


def default_generator(task: Task, *, device: str = "cpu") -> VAEGenerator:
    """The generator that envs use unless given another.

    Parameters
    ----------
    task : Task
    device : str
        Where it is trained, if it is not in the cache.

    Returns
    -------
    Generator
        Its ``.vae`` is the Partial VAE.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> default_generator(task).vae.n_classes
    8
    """
    return VAEGenerator(default_model(_checked(task).families[1], task, device), task.restored.train)


def _checked(task: Task) -> Task:
    if not isinstance(task, Task):
        raise ValueError(f"task must be a Task, such as acqenv.load_task(NAME) or env.unwrapped.task; got {task!r}.")
    return task


def default_model(name: str, task: Task, device: str) -> Any:
    """A family's model with default settings and seed 0. A cached file that fails its checksum is trained again."""
    family, key = FAMILIES[name], problem_key(name, task := task.restored)
    if (entry := json.loads(FROZEN_INDEX.read_text()).get(key)) is not None:
        if hashlib.sha256((path := FROZEN_INDEX.with_name(entry["file"])).read_bytes()).hexdigest() != entry["sha256"]:
            raise ValueError(f"{path} is damaged. Install acqenv again.")
        return family.load(path)
    recipe = hashlib.sha256(f"{key} {family.settings_class()!r} {_RECIPE}".encode()).hexdigest()
    path = cache_dir() / "models" / f"{name}-{recipe[:32]}.safetensors"
    with locked(path.with_suffix(".lock")):  # of several processes, only the first trains
        with suppress(OSError, ValueError):  # absent or damaged
            return family.load(path)
        fitted = fit_default(name, task, device)
        try:
            fitted.save(path)
        except OSError as error:
            warnings.warn(
                f"The trained {name} model could not be cached ({error}), so it will be trained again "
                "next time. Set ACQENV_CACHE to a writable folder.",
                stacklevel=3,
            )
        return fitted


def fit_default(name: str, task: Task, device: str = "cpu") -> Any:
    """Train what :func:`default_model` gives."""
    return fit_family(name, task, seed=0, masks=partial(masks_of, task), device=device, monitor=Monitor(progress=True))


def problem_key(name: str, task: Task) -> str:
    """A hash of the family and of all that it learns from."""
    tests = task.prices.test_of_feature.tolist() if "masks" in inspect.signature(FAMILIES[name].fit).parameters else ""
    return hashlib.sha256(f"{name} {task.fingerprint} {tests} {task.target.loss}".encode()).hexdigest()
