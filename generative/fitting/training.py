"""The masked training loop that the predictor and the Partial VAE share."""

from __future__ import annotations

import math
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar, cast

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from generative.data.masks import random_masks
from generative.data.rows import Rows
from generative.fitting.checkpoints import Checkpoints
from generative.fitting.monitor import Monitor
from generative.fitting.networks import Batch, Trainable
from generative.settings import BinnedVAESettings, ModelSettings

_VALIDATION_ROWS = 4096  # validation rows are repeated or thinned to this many, each under a mask of its own
_AVERAGING = 0.98  # the kept weights are a running average over about 50 minibatches
_TURNS = threading.RLock()


Network = TypeVar("Network", bound=torch.nn.Module)


class Learner(Generic[Network]):
    """AdamW with a learning rate that falls to 0 over `max_steps`, and a running `average` of the network."""

    def __init__(self, network: Network, learning_rate: float, weight_decay: float, max_steps: int) -> None:
        self._averaged = AveragedModel(network, multi_avg_fn=_average)
        self.network, self.average = network, cast(Network, self._averaged.module)
        self._weights = list(network.parameters())
        self._optimizer = torch.optim.AdamW(self._weights, learning_rate, weight_decay=weight_decay, fused=True)
        self._rate, self._max_steps, self._steps = learning_rate, max_steps, 0

    def step(self, loss: torch.Tensor) -> None:
        """Take one step down the gradient of `loss`."""
        self._optimizer.zero_grad()
        loss.backward()
        self.follow_gradients()

    def follow_gradients(self) -> None:
        """The same for the gradients that the weights hold, which are then cleared."""
        self._steps += 1
        self._optimizer.param_groups[0]["lr"] = self._rate * _schedule(self._steps, self._max_steps)
        torch.nn.utils.clip_grad_norm_(self._weights, 5.0, foreach=True)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self._averaged.update_parameters(self.network)


def _average(means: Any, weights: Any, n_averaged: Any) -> None:
    """A plain mean at first, and then an exponential one."""
    get_ema_multi_avg_fn(min(_AVERAGING, 1 - 1 / (int(n_averaged) + 1)))(means, weights, None)


def check_device(device: str) -> torch.device:
    """Return the torch device, or say why it cannot be used."""
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"device={device!r} cannot be used here ({reason}). Try 'cpu'.") from error


@contextmanager
def learning() -> Iterator[None]:
    """Turn gradients on, and hold torch to one thread: networks this small gain nothing from more."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def isolated(seed: int, device: str) -> Iterator[None]:
    """Run seeded and on one thread, then give the caller's random state and thread count back.

    The random state is global, so only one thread at a time is within it.
    """
    seed = int(seed)  # neither torch nor random takes NumPy's integers
    with _TURNS, learning(), _seeded_torch(seed, check_device(device)):
        python_state = random.getstate()
        numpy_state = np.random.get_state()  # noqa: NPY002 (Stable-Baselines3 draws from the global generator)
        try:
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


@contextmanager
def _seeded_torch(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the CPU and `device` for a while. ``torch.manual_seed`` would also reseed every GPU, for good."""
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield


def fit_masked(
    build: Callable[[], Trainable],
    train: Rows,
    val: Rows,
    settings: ModelSettings | BinnedVAESettings,
    seed: int,
    device: str,
    monitor: Monitor | None,
    stage: str,
) -> dict[str, np.ndarray]:
    """Train a network on rows with features hidden at random, and return its best weights.

    Each row gets a missing rate from U(0, 1), on top of the values it really lacks. Training stops early
    when the loss on the validation rows, under masks that stay fixed, has stopped falling.
    """
    where = check_device(device)
    with isolated(seed, device), (monitor or Monitor()).stage(stage, settings.max_steps) as log:
        network = build().to(where)
        learner = Learner(network, settings.learning_rate, settings.weight_decay, settings.max_steps)
        rows = _to_batch(train, where)
        chosen = torch.randperm(max(len(val), _VALIDATION_ROWS))[:_VALIDATION_ROWS] % len(val)
        held_out = _hide(_to_batch(val, where), chosen)
        checkpoints = Checkpoints[dict[str, np.ndarray]]()
        for step in range(1, settings.max_steps + 1):
            batch = _hide(rows, torch.randint(len(train), (settings.batch_size,)))
            loss = network.loss(batch, step / settings.max_steps)
            learner.step(loss)
            if step % settings.check_every and step < settings.max_steps:
                continue
            val_loss = _validate(learner.average, held_out, where)
            log(step, train_loss=loss.item(), val_loss=val_loss)
            checkpoints.add(learner.average.export(), -val_loss)
            if checkpoints.checks_since_best >= settings.patience:
                break
    return checkpoints.best()


def _schedule(step: int, total: int) -> float:
    """A short warm-up, then half a cosine."""
    return min(1.0, step / 20) * 0.5 * (1 + math.cos(math.pi * (step - 1) / total))


def _to_batch(rows: Rows, device: torch.device) -> Batch:
    present = torch.tensor(rows.present, device=device)
    values = torch.tensor(np.nan_to_num(rows.values), device=device)
    return Batch(values, present, present, torch.tensor(rows.targets, device=device))


def _hide(rows: Batch, index: torch.Tensor) -> Batch:
    index = index.to(rows.values.device)
    values, present = rows.values[index], rows.present[index]
    return Batch(values, present, random_masks(present, partial(torch.rand, device=values.device)), rows.targets[index])


@torch.no_grad()
def _validate(network: Trainable, rows: Batch, device: torch.device) -> float:
    # The same latent noise at every look, so that only the weights move the loss.
    with _seeded_torch(0, device):
        chunks = zip(*(part.split(512) for part in rows), strict=True)
        return float(np.mean([network.loss(Batch(*chunk)).item() for chunk in chunks]))
