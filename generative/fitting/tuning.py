"""Train a predictor further under given masks, and keep the version that is best on the validation rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from generative.data.rows import Rows, loss_by_row
from generative.fitting.checkpoints import Checkpoints
from generative.fitting.monitor import Monitor

_N_CHECKS = 20
_PATIENCE = 6
_VALIDATION_ROWS = 4096
_DRAWN_CELLS = 2**20  # masks are drawn for several minibatches at once


def tune(
    model: Any,
    train: Rows,
    val: Rows,
    masks: Any,
    steps: int,
    learning_rate: float,
    rng: np.random.Generator,
    device: str,
    monitor: Monitor | None,
    stage: str,
) -> Any:
    """The best version of a :class:`generative.protocols.Tunable` model. That may be the model itself.

    `masks` draws as :class:`generative.data.masks.Masks` does.
    """

    from generative.fitting.training import check_device, learning

    held_out, checkpoints = masks.draw(val, _VALIDATION_ROWS, rng), Checkpoints[Any]()
    size = 256 if len(train) < 30_000 else 512
    at_once = max(1, _DRAWN_CELLS // (size * train.values.shape[1]))

    def check(version: Any) -> float:
        predictions = version.predict(held_out.values, held_out.observed)
        loss = float(loss_by_row(predictions, held_out.targets, model.loss).mean())
        checkpoints.add(version, -loss)
        return loss

    check(model)
    check_device(device)
    with learning(), (monitor or Monitor()).stage(stage, steps) as log:
        tuner = model.tuner(learning_rate, steps, device)
        for step in range(steps):
            if not (place := step % at_once * size):
                drawn = masks.draw(train, size * min(at_once, steps - step), rng)
            tuner.step(*(part[place : place + size] for part in drawn))
            if (step + 1) * _N_CHECKS % steps < _N_CHECKS:
                log(step + 1, val_loss=check(tuner.current()))
                if checkpoints.checks_since_best >= _PATIENCE and step > steps / 2:
                    break
    return checkpoints.best()
