"""How well a generator's samples pass for real rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acqenv.checks import check_choice
from acqenv.models.choice import Models
from acqenv.models.samples import draw_samples
from acqenv.models.threads import using_threads
from acqenv.problem.task import Task
from generative import Rows
from generative.data.rows import at_most
from generative.fidelity import boosted_trees, detection_auc, nearer_share, quality

_MOST_CELLS = 2**19  # a wide table is judged on fewer rows


class Effort(NamedTuple):
    """The most rows, and the most trees in all and rounds of a model, that a comparison uses."""

    held_out: int = 4000
    training: int = 20_000
    trees: int = 3000
    rounds: int = 100


def fidelity(task: Task, generator: Any = None, *, split: str = "test", seed: int = 0) -> dict[str, float]:
    """Judge a generator by three comparisons of its samples with real rows.

    Parameters
    ----------
    task : Task
    generator : Generator or str, optional
        Your own, or a family's name. By default :func:`acqenv.default_generator`.
    split : {"test", "val"}
        The held-out rows.
    seed : int

    Returns
    -------
    dict
        ``detection_auc``: how well boosted trees tell samples from held-out rows. 0.5 is ideal, and 1 is always.
        ``quality_on_samples`` and ``quality_on_real``: the accuracy, or the MAE in the target's units, on the held-out
        rows, of boosted trees that learn from samples alone or from as many training rows.
        ``nearer_to_train``: the share of the samples that lie nearer to a training row than to a held-out row, among
        equally many of each. 0.5 is ideal, and copies score more.

    Examples
    --------
    >>> import acqenv
    >>> fidelity(acqenv.load_task("Cube", n_train=200, n_test=300), "mixture")["detection_auc"] < 0.7
    True
    """
    check_choice("split", split, ("test", "val"))
    if len(task.rows(split)) < 2:
        raise ValueError(f"Fidelity needs at least 2 held-out rows, and the {split} split has {len(task.rows(split))}.")
    sampler = Models(task, generator=generator).generator()
    return compare_with_real(task.restored, sampler, task.restorations(split)[0], Effort(), seed)


def compare_with_real(task: Task, generator: Any, held_out: Rows, effort: Effort, seed: int) -> dict[str, float]:
    """Do the work of :func:`fidelity`."""
    most = max(1000, _MOST_CELLS // len(task.features))
    n_classes = task.target.n_classes
    rng = np.random.default_rng(seed)
    held_out = at_most(min(most, effort.held_out), held_out, rng)
    real = at_most(min(most, effort.training), task.train, rng)
    rounds = int(np.clip(effort.trees // max(n_classes, 1), 3, effort.rounds))
    learner, n = boosted_trees(real, rounds, is_class=n_classes > 0), len(held_out)
    unit, repeats = 1.0 if n_classes else task.target.span, min(-(-effort.held_out // (8 * n)), 8)
    lessons = int(np.clip(effort.training // (2 * len(real)), 1, 4))
    with using_threads():
        samples = draw_samples(task, generator, max(n * repeats, len(real) * lessons, 2000), rng)
        # With few real rows, a comparison is repeated on new samples.
        aucs = [detection_auc(samples[i * n : (i + 1) * n], held_out, effort.rounds) for i in range(repeats)]
        taught = [quality(learner, samples[i * len(real) : (i + 1) * len(real)], held_out) for i in range(lessons)]
        return {
            "detection_auc": float(np.mean(aucs)),
            "quality_on_samples": unit * float(np.mean(taught)),
            "quality_on_real": unit * quality(learner, real, held_out),
            "nearer_to_train": nearer_share(samples, task.train, held_out, task.schema.columns, rng),
        }
